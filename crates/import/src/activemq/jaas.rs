//! The JAAS plugins, with the login modules that keep users and groups in files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::accounts::{Accounts, Proof};
use super::login_config::{self, Module};
use super::spring;
use crate::properties::{self, Property};
use crate::report::{Item, Setting};
use crate::xml::Element;

const PASSWORDS: &str = "org.apache.activemq.jaas.PropertiesLoginModule";
const CERTIFICATES: &str = "org.apache.activemq.jaas.TextFileCertificateLoginModule";
const GUESTS: &str = "org.apache.activemq.jaas.GuestLoginModule";

pub(super) fn read(plugin: Element) -> Accounts {
    let mut accounts = Accounts::new(plugin);
    let domain = plugin.identity("configuration").unwrap_or("activemq-domain".into());
    plugin.attribute("discoverLoginConfig").inspect(|it| it.ignored("login.config is always looked for"));
    let path = spring::defined_path(plugin, "java.security.auth.login.config");
    let Some(mut modules) = plugin.check(login_config::read(&path)) else { return accounts };
    modules.retain(|module| *module.domain == domain);
    let logins = Vec::from_iter(modules.iter().map(|module| Login::new(plugin, module, &path)));
    let files = if plugin.name() == "jaasAuthenticationPlugin" { PASSWORDS } else { CERTIFICATES };
    let is_sufficient = |login: &Login| login.module.flag == "sufficient";
    let (users, guests) = match &logins[..] {
        [] => {
            plugin.refused(format_args!("{} has no login module in the domain {domain}", path.display()));
            return accounts;
        }
        [only] if only.is(files) => (Some(only), None),
        [only] if only.is(GUESTS) && files == PASSWORDS => (None, Some(only)),
        [first, last] if files == PASSWORDS && is_sufficient(first) && first.is(files) && last.is(GUESTS) => {
            (Some(first), Some(last))
        }
        [first, last] if files == PASSWORDS && is_sufficient(first) && first.spares_logins() && last.is(files) => {
            (Some(last), Some(first))
        }
        _ => {
            for login in &logins {
                login.item.refused(if [files, GUESTS].contains(&login.module.class.as_str()) {
                    "Towline has one file of users, with or without guests, and cannot combine modules in this way"
                } else {
                    "Towline cannot run this module for this plugin; it takes users from properties files alone"
                });
            }
            return accounts;
        }
    };
    accounts.guests = guests.map(Login::guest_group);
    if users.is_none_or(|login| login.add_users(&mut accounts).is_some()) {
        accounts.check_not_empty();
    }
    accounts
}

struct Login<'a, 'm> {
    plugin: Element<'a>,
    module: &'m Module,
    login_config: &'m Path,
    item: Item<'a>,
}

impl<'a, 'm> Login<'a, 'm> {
    fn new(plugin: Element<'a>, module: &'m Module, login_config: &'m Path) -> Self {
        let subject = module.class.rsplit('.').next().unwrap_or_default().into();
        Self {
            plugin,
            module,
            login_config,
            item: Item { report: plugin.report(), place: module.place.clone(), subject },
        }
    }

    fn is(&self, class: &str) -> bool {
        self.module.class == class
    }

    /// Whether it makes guests only of those who give no password.
    fn spares_logins(&self) -> bool {
        self.is(GUESTS) && self.option("credentialsInvalidate").is_some_and(|it| it.eq_ignore_ascii_case("true"))
    }

    fn option(&self, name: &str) -> Option<String> {
        let (_, value) = self.module.options.iter().rfind(|(known, _)| known == name)?;
        self.item.check(self.plugin.source.placeholders.borrow().replace(value))
    }

    fn refuse_options_but(&self, known: &[&str]) {
        for (name, _) in &self.module.options {
            let item = self.item.part(format_args!("option {name}"));
            match name.as_str() {
                "debug" => item.ignored("it is for ActiveMQ's log"),
                "reload" => item.ignored("Towline reloads its users on SIGHUP"),
                "decrypt" | "algorithm" => item.ignored("an encrypted password is refused where it stands"),
                name if known.contains(&name) => {}
                _ => item.refused("the import does not know this option, and security may depend on it"),
            }
        }
    }

    fn guest_group(&self) -> String {
        const GROUP: &str = "org.apache.activemq.jaas.guest.group";
        self.refuse_options_but(&[GROUP, "org.apache.activemq.jaas.guest.user", "credentialsInvalidate"]);
        self.item.mapped("allow-anonymous = true; a wrong login is refused, and does not make a guest");
        self.option(GROUP).unwrap_or("guests".into())
    }

    /// None if a file cannot be read.
    fn add_users(&self, accounts: &mut Accounts<'a>) -> Option<()> {
        let family = if self.is(PASSWORDS) { "properties" } else { "textfiledn" };
        let [user_option, group_option] = ["user", "group"].map(|it| format!("org.apache.activemq.jaas.{family}.{it}"));
        self.refuse_options_but(&[&user_option, &group_option, "baseDir"]);
        let (users, groups) = (self.file(&user_option, "user")?, self.file(&group_option, "group")?);
        self.item.mapped("its users and groups");
        for Property { key, value, place } in users {
            // A line without a separator may be a stray password, so the key is not named here.
            let item = Item { place, subject: "user".into(), ..self.item.clone() };
            if !key.is_ascii() || !value.is_ascii() {
                item.part("encoding").mapped("as in ActiveMQ, the file's bytes are read as ISO 8859-1, not as UTF-8");
            }
            if self.is(CERTIFICATES) && value.len() > 2 && value.starts_with('/') && value.ends_with('/') {
                item.refused("Towline compares whole subjects, and takes no regular expression");
            }
            let proof = if self.is(PASSWORDS) { Proof::Password(value) } else { Proof::Subject(unquoted(&value)) };
            accounts.add(key, proof, BTreeSet::new(), item);
        }
        self.add_groups(groups, accounts);
        Some(())
    }

    fn add_groups(&self, groups: Vec<Property>, accounts: &mut Accounts) {
        let mut latest = BTreeMap::new();
        for Property { key, value, place } in groups {
            let item = Item { place, subject: "group".into(), ..self.item.clone() };
            if let Some((_, earlier)) = latest.insert(key, (value, item)) {
                earlier.ignored("a later group has the same name");
            }
        }
        for (group, (members, item)) in latest {
            item.mapped(format_args!("the group \"{group}\""));
            for member in members.split(',').filter(|member| !member.is_empty()) {
                if let Some(user) = accounts.users.get_mut(member) {
                    user.groups.insert(group.clone());
                } else {
                    let reason = "there is no such user; as in ActiveMQ, spaces count as part of the name";
                    item.part(format_args!("member \"{member}\"")).ignored(reason);
                }
            }
        }
    }

    fn file(&self, option: &str, default: &str) -> Option<Vec<Property>> {
        let beside = || self.login_config.parent().unwrap_or(self.login_config).to_owned();
        let folder = self.option("baseDir").map_or_else(beside, PathBuf::from);
        // Java puts even an absolute path under the folder.
        let name = self.option(option).unwrap_or(default.into());
        self.item.check(properties::read(&folder.join(name.trim_start_matches('/'))))
    }
}

/// Java puts quotes around a subject's value that has special signs, where RFC 4514 escapes each of them.
fn unquoted(subject: &str) -> String {
    let (mut result, mut letters, mut is_quoted) = (String::new(), subject.chars(), false);
    while let Some(letter) = letters.next() {
        match letter {
            '"' => is_quoted = !is_quoted,
            '\\' => result.extend([letter].into_iter().chain(letters.next())),
            ',' | '+' | ';' | '<' | '>' | '#' if is_quoted => result.extend(['\\', letter]),
            _ => result.push(letter),
        }
    }
    result
}
