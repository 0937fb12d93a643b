//! Users and their groups, and `<simpleAuthenticationPlugin>`.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::{Table, Value};
use crate::report::{Item, Setting};
use crate::secret;
use crate::xml::Element;

pub(super) enum Proof {
    Password(String),
    Subject(String),
}

pub(super) struct User<'a> {
    pub(super) proof: Proof,
    pub(super) groups: BTreeSet<String>,
    origin: Item<'a>,
}

pub(super) struct Accounts<'a> {
    pub(super) plugin: Element<'a>,
    pub(super) users: BTreeMap<String, User<'a>>,
    /// The group of those who give no login, if they are let in.
    pub(super) guests: Option<String>,
}

impl<'a> Accounts<'a> {
    pub(super) fn new(plugin: Element<'a>) -> Self {
        Self { plugin, users: BTreeMap::new(), guests: None }
    }

    pub(super) fn of_simple_plugin(plugin: Element<'a>) -> Self {
        let mut accounts = Self::new(plugin);
        for user in plugin.within(&["users"]).filter(|child| child.name() == "authenticationUser") {
            let groups = names(&user.identity("groups").unwrap_or_default());
            let Some((name, password)) = user.require("username").zip(user.require("password")) else {
                user.unsupported("its name or password is not known");
                continue;
            };
            accounts.add(name, Proof::Password(password), groups, user.item());
        }
        let group = plugin.identity("anonymousGroup").unwrap_or("anonymous".into());
        plugin.attribute("anonymousUser").inspect(|it| it.ignored("an anonymous client has no name in Towline"));
        if let Some((is_allowed, attribute)) = plugin.flag("anonymousAccessAllowed") {
            attribute.mapped(format_args!("allow-anonymous = {is_allowed}"));
            accounts.guests = is_allowed.then_some(group);
        }
        accounts.check_not_empty();
        accounts
    }

    /// As in ActiveMQ, it replaces a user of the same name.
    pub(super) fn add(&mut self, name: String, proof: Proof, groups: BTreeSet<String>, origin: Item<'a>) {
        if let Proof::Password(password) = &proof {
            origin.check(secret::plain(password.clone()));
        }
        if let Some(earlier) = self.users.insert(name, User { proof, groups, origin }) {
            earlier.origin.ignored("a later user has the same name");
        }
    }

    pub(super) fn check_not_empty(&self) {
        if self.users.is_empty() && self.guests.is_none() {
            self.plugin.part("users").refused("there are none, and with no users Towline would let everyone in");
        }
    }

    pub(super) fn write_users(&self, config: &mut Table) {
        if self.guests.is_some() {
            config.put("allow-anonymous", true, &self.plugin);
        }
        for (name, User { proof, origin, .. }) in &self.users {
            let mut table = Table::default();
            origin.mapped(format_args!("the user {}", Value::from(name.as_str())));
            table.put("name", name.as_str(), origin);
            match proof {
                Proof::Password(password) => table.put("password-hash", Value::Password(password.clone()), origin),
                Proof::Subject(subject) => table.put("certificate-subject", subject.as_str(), origin),
            }
            config.push("user", table);
        }
    }
}

/// A list of groups.
pub(super) fn names(list: &str) -> BTreeSet<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
}
