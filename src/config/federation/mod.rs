//! `[[federation]]` and `[[downstream-grant]]`.

mod clashes;
mod deployment;
mod links;
mod peers;
mod policies;
pub(super) mod schema;
#[cfg(test)]
mod tests;
mod transformers;

use std::collections::{BTreeMap, BTreeSet};

use towline_broker::VirtualTopic;
use towline_federation::{DownstreamGrant, Federation, Role, Settings};
use towline_message::{Destination, DestinationKind, Text};
use towline_server::{Accounts, Endpoint};

pub(crate) use self::deployment::read_deployment;
use self::links::{Entry, Login};
use self::policies::Catalog;
use super::problem::Problem;
use super::table::Table;
use super::{access, values};

pub(super) fn read(
    file: &Table,
    listeners: &BTreeSet<Endpoint>,
    virtual_topics: &[VirtualTopic],
    accounts: &Accounts,
) -> Result<Settings, Problem> {
    let (mut federations, mut entries, mut names) = (Vec::new(), Vec::new(), BTreeMap::new());
    for table in file.tables("federation")? {
        let name = new_name(&table, "federation", &names)?;
        names.insert(name.clone(), ());
        let own = links(&table, listeners)?;
        federations.push(Federation { name, links: own.iter().map(|entry| entry.link.clone()).collect() });
        entries.extend(own);
    }
    clashes::check(&entries, virtual_topics)?;
    Ok(Settings { federations, downstream_grants: downstream_grants(file, accounts)? })
}

fn links<'a>(federation: &Table<'a>, listeners: &BTreeSet<Endpoint>) -> Result<Vec<Entry<'a>>, Problem> {
    let (catalog, login) = (Catalog::read(federation)?, Login::read(federation, &Login::default())?);
    let mut entries = Vec::new();
    for role in [Role::Upstream, Role::Downstream, Role::Push] {
        let mut names = BTreeMap::new();
        for table in federation.tables(&role.to_string())? {
            let name = new_name(&table, &format!("{role} link"), &names)?;
            names.insert(name.clone(), ());
            let entry = Entry::read(table, name, role, &login, &catalog)?;
            if let Some(listener) = listeners.iter().find(|listener| entry.peer.includes(listener)) {
                let message = format!("a broker cannot link to itself, and this one listens for {listener}");
                return Err(entry.table.blame("url", message));
            }
            entries.push(entry);
        }
    }
    Ok(entries)
}

fn downstream_grants(file: &Table, accounts: &Accounts) -> Result<Vec<DownstreamGrant>, Problem> {
    let groups = access::groups(file, accounts)?;
    let grant = |table: &Table| {
        table.require_list("groups", values::name)?;
        Ok(DownstreamGrant {
            users: access::holders(table, "groups", &groups)?,
            destinations: table.require_list("destinations", |text| not_advisory(values::lasting_pattern(text)?))?,
        })
    };
    file.tables("downstream-grant")?.iter().map(grant).collect()
}

/// A table's `name`, which none of those before it may have.
fn new_name<T>(table: &Table, what: &str, taken: &BTreeMap<Text, T>) -> Result<Text, Problem> {
    let name = table.require("name", values::name)?;
    if taken.contains_key(&name) {
        return Err(table.blame("name", format_args!("another {what} is already named {name:?}")));
    }
    Ok(name)
}

fn look_up<'a, T>(known: &'a BTreeMap<Text, T>, what: &str, name: &str) -> Result<(&'a Text, &'a T), String> {
    let unknown = || access::unknown(what, name, &Vec::from_iter(known.keys().map(Text::as_str)));
    known.get_key_value(&Text::from(name)).ok_or_else(unknown)
}

fn not_advisory(pattern: Destination) -> Result<Destination, String> {
    let advisories = Destination { kind: DestinationKind::Topic, name: "ActiveMQ.Advisory.>".into() };
    if advisories.includes(&pattern) {
        return Err("advisories are each broker's own, and never cross a link".into());
    }
    Ok(pattern)
}
