//! A federation that comes by HTTP. Its sender may administer the broker, but not read the machine's secrets.

use std::collections::BTreeSet;
use std::env::VarError;
use std::path::Path;

use percent_encoding::percent_decode_str;
use toml::de::{DeTable, DeValue};
use towline_broker::VirtualTopic;
use towline_federation::{Federation, Role};
use towline_server::Endpoint;

use super::links::Entry;
use super::peers::Peer;
use super::{clashes, links};
use crate::config::problem::Problem;
use crate::config::table::{Context, Table};
use crate::config::values;

const FILE_KEYS: [&str; 3] = ["tls-roots", "tls-certificate", "tls-key"];
const FILE_OPTIONS: [&str; 4] = ["tls.caFile", "tls.certFile", "tls.keyFile", "updateURIsURL"];
const ONLY_IN_FILE: &str = "can be used only in the config file";

/// Reads one `[[federation]]`, and checks it as if it stood in a file with those that are deployed.
pub(crate) fn read_deployment(
    text: &str,
    deployed: &[Federation],
    listeners: &BTreeSet<Endpoint>,
    virtual_topics: &[VirtualTopic],
) -> Result<Federation, String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let read = || {
        let document = DeTable::parse(text).map_err(|error| Problem::syntax(&error))?;
        forbid_variables(document.get_ref().values().map(|value| value.get_ref()))?;
        let context = Context { folder: Path::new(""), lookup: &|_| Err(VarError::NotPresent) };
        let file = Table::root(document.get_ref(), context)?;
        let table = only_federation(&file)?;
        forbid_files(&table)?;

        let (name, mut entries) = (table.require("name", values::name)?, links(&table, listeners)?);
        let federation = Federation { name, links: entries.iter().map(|entry| entry.link.clone()).collect() };
        for link in deployed.iter().filter(|other| other.name != federation.name).flat_map(|other| &other.links) {
            let Ok(uri) = link.remote.url.parse() else { continue };
            // A link that runs has forgotten what its policies were called.
            let policy_names = (1..=link.policies.len()).map(|at| format!("number {at} of {}", link.name).into());
            let (policy_names, table) = (policy_names.collect(), only_federation(&file)?);
            entries.push(Entry { link: link.clone(), peer: Peer::at(&uri), policy_names, table });
        }
        clashes::check(&entries, virtual_topics).map(|()| federation)
    };
    read().map_err(|problem: Problem| match problem.offset() {
        Some(at) => format!("line {}: {}", text[..text.floor_char_boundary(at)].split('\n').count(), problem.summary()),
        None => problem.summary(),
    })
}

fn only_federation<'a>(file: &Table<'a>) -> Result<Table<'a>, Problem> {
    let only = <[_; 1]>::try_from(file.tables("federation")?).ok().filter(|_| file.keys().count() == 1);
    only.map(|[table]| table).ok_or_else(|| Problem::new(None, "give one [[federation]], and nothing else"))
}

fn forbid_variables<'a>(values: impl Iterator<Item = &'a DeValue<'a>>) -> Result<(), Problem> {
    let mut left = Vec::from_iter(values);
    while let Some(value) = left.pop() {
        match value {
            DeValue::String(text) if text.replace("$${", "").contains("${") => {
                return Err(Problem::new(None, format_args!("a variable {ONLY_IN_FILE}; $${{ stands for a plain ${{")));
            }
            DeValue::Array(items) => left.extend(items.iter().map(|item| item.get_ref())),
            DeValue::Table(entries) => left.extend(entries.values().map(|entry| entry.get_ref())),
            _ => {}
        }
    }
    Ok(())
}

fn forbid_files(federation: &Table) -> Result<(), Problem> {
    federation.forbid(&FILE_KEYS, ONLY_IN_FILE)?;
    for role in [Role::Upstream, Role::Downstream, Role::Push] {
        for link in federation.tables(&role.to_string())? {
            link.forbid(&FILE_KEYS, ONLY_IN_FILE)?;
            link.get("url", |url| {
                let url = percent_decode_str(url).decode_utf8_lossy();
                let option = FILE_OPTIONS.into_iter().find(|option| url.contains(option));
                option.map_or(Ok(()), |option| Err(format!("`{option}` {ONLY_IN_FILE}")))
            })?;
        }
    }
    Ok(())
}
