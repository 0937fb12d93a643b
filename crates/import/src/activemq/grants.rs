//! `<authorizationPlugin>`, and the groups that it names.

use std::collections::{BTreeMap, BTreeSet};

use towline_message::{Destination, DestinationKind};

use super::accounts::{self, Accounts};
use super::destinations::{self, everything};
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::xml::Element;

const EVERYONE: &str = "*";
const ANONYMOUS: &str = "anonymous";
const GROUP_CLASS: &str = "org.apache.activemq.jaas.GroupPrincipal";
const RIGHTS: [&str; 3] = ["read", "write", "admin"];

struct Grant<'a> {
    entry: Element<'a>,
    patterns: Vec<Destination>,
    /// The groups that have each right.
    holders: [BTreeSet<String>; 3],
}

/// Writes the users, the groups and, if there is a plugin, the grants.
pub(super) fn write<'a>(plugin: Option<Element<'a>>, accounts: Accounts<'a>, config: &mut Table) {
    let grants = plugin.map(read).unwrap_or_default();
    let mut groups = BTreeMap::<&str, Vec<&str>>::new();
    for (name, user) in &accounts.users {
        user.groups.iter().for_each(|group| groups.entry(group).or_default().push(name));
    }
    // Towline knows only groups that are declared.
    let guests = accounts.guests.as_deref();
    for group in grants.iter().flat_map(|grant| &grant.holders).flatten().filter(|it| Some(it.as_str()) != guests) {
        groups.entry(group).or_default();
    }
    groups.remove(EVERYONE);
    // In Towline that name stands for those without a login, and in ActiveMQ it is a group like any other.
    let mut stand_in = String::from("anonymous-users");
    while groups.contains_key(stand_in.as_str()) {
        stand_in.push('_');
    }
    let renamed = |group: &str| if group == ANONYMOUS { stand_in.clone() } else { group.to_owned() };

    accounts.write_users(config);
    let mut table = Table::default();
    groups.iter().for_each(|(name, users)| table.put(&renamed(name), Value::list(users.clone()), &accounts.plugin));
    config.nest("groups", table);
    for Grant { entry, patterns, holders } in &grants {
        let mut table = Table::default();
        entry.mapped(format_args!("a grant on {}", Value::list(patterns)));
        table.put("destination", Value::list(patterns), entry);
        for (right, holders) in RIGHTS.into_iter().zip(holders) {
            let declared = holders.iter().filter(|group| *group == EVERYONE || groups.contains_key(group.as_str()));
            let anonymous = guests.filter(|guests| holders.contains(*guests)).map(|_| ANONYMOUS.to_owned());
            table.put(right, Value::list(declared.map(|group| renamed(group)).chain(anonymous)), entry);
        }
        config.push("grant", table);
    }
    if let Some(plugin) = plugin.filter(|_| grants.is_empty()) {
        config.put("grant", Value::empty_list(), &plugin);
        config.remark("As on ActiveMQ, nobody has any right.");
    }
}

fn read(plugin: Element) -> Vec<Grant> {
    let Some(map) = plugin.opened().open(&["map", "authorizationMap"]) else {
        plugin.refused("Towline takes rights only from an <authorizationMap> within it, and not from LDAP or a bean");
        return Vec::new();
    };
    check_group_class(map);
    let mut grants = Vec::new();
    for entry in map.within(&["authorizationEntries"]).filter(|child| child.name() == "authorizationEntry") {
        let mut patterns = destinations::of_entry(entry);
        patterns.retain(|pattern| !pattern.kind.is_temporary());
        if patterns.is_empty() {
            entry.ignored("for temporary destinations, ActiveMQ asks only <tempDestinationAuthorizationEntry>");
        } else {
            grants.push(grant(entry, patterns));
        }
    }
    const TEMPORARY: &str = "tempDestinationAuthorizationEntry";
    for (holder, name, kinds) in [
        ("defaultEntry", "authorizationEntry", [DestinationKind::Queue, DestinationKind::Topic]),
        (TEMPORARY, TEMPORARY, [DestinationKind::TempQueue, DestinationKind::TempTopic]),
    ] {
        let Some(entry) = map.open(&[holder]).and_then(|holder| holder.child(name)) else { continue };
        for unused in ["queue", "topic", "tempQueue", "tempTopic"].into_iter().filter_map(|it| entry.attribute(it)) {
            unused.ignored("ActiveMQ applies this entry whatever it names");
        }
        grants.push(grant(entry, kinds.map(everything).into()));
    }
    grants
}

fn grant(entry: Element, patterns: Vec<Destination>) -> Grant {
    check_group_class(entry);
    let holders = RIGHTS.map(|right| accounts::names(&entry.identity(right).unwrap_or_default()));
    let [read, write, admin] = &holders;
    let all_may_create = admin.contains(EVERYONE) || read.union(write).all(|group| admin.contains(group));
    if !all_may_create && patterns.iter().any(|pattern| pattern.kind == DestinationKind::Topic) {
        entry.part("first use").unsupported("whoever may read or write a topic can be its first user, without admin");
    }
    Grant { entry, patterns, holders }
}

fn check_group_class(element: Element) {
    match element.text("groupClass") {
        Some((class, attribute)) if class == GROUP_CLASS => attribute.ignored("it is the default"),
        Some((_, attribute)) => attribute.refused("Towline grants rights only to groups"),
        None => {}
    }
}
