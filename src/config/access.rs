//! `[[user]]`, `[groups]` and `[[grant]]`.

use std::collections::{BTreeMap, BTreeSet};

use towline_broker::{Grant, Users};
use towline_message::Text;
use towline_server::{Accounts, PasswordHash, Subject};

use super::problem::{Problem, likeliest};
use super::table::Table;
use super::{Flags, values};

const EVERYONE: &str = "*";
const ANONYMOUS: &str = "anonymous";

type Groups<'a> = BTreeMap<&'a str, Vec<Text>>;

pub(super) fn accounts(file: &Table, flags: &Flags) -> Result<Accounts, Problem> {
    let allow_anonymous = flags.allow_anonymous.or(file.get("allow-anonymous", values::boolean)?).unwrap_or(false);
    let (mut accounts, mut names) = (Accounts { allow_anonymous, ..Accounts::default() }, BTreeSet::new());
    for user in file.tables("user")? {
        let name = user.require("name", values::name)?;
        if !names.insert(name.clone()) {
            return Err(user.blame("name", format_args!("there is already a user {name:?}")));
        }
        let hash = user.get("password-hash", |text| text.trim().parse::<PasswordHash>());
        let hash = hash.map_err(|problem| problem.help("`towline hash-password` makes a hash"))?;
        let subjects = user.list("certificate-subject", |text| {
            let subject = text.parse::<Subject>().map_err(|error| error.to_string())?;
            let holder = accounts.subjects.insert(subject, name.clone());
            holder.map_or(Ok(()), |holder| Err(format!("user {holder:?} already has this subject")))
        })?;
        if hash.is_none() && subjects.is_empty() {
            return Err(user.blame("name", "a user needs a `password-hash` or a `certificate-subject`"));
        }
        accounts.passwords.extend(hash.map(|hash| (name, hash)));
    }
    Ok(accounts)
}

/// None if the file grants nothing, so that everything is allowed.
pub(super) fn grants(file: &Table, accounts: &Accounts) -> Result<Option<Vec<Grant>>, Problem> {
    let (groups, mut grants) = (groups(file, accounts)?, Vec::new());
    for table in file.tables("grant")? {
        let patterns = table.require_list("destination", values::pattern)?;
        if !["read", "write", "admin"].iter().any(|right| table.has(right)) {
            return Err(table.blame("destination", "a grant needs `read`, `write` or `admin`"));
        }
        let holders = |right| holders(&table, right, &groups);
        let (read, write, admin) = (holders("read")?, holders("write")?, holders("admin")?);
        let grant = |pattern| Grant { pattern, read: read.clone(), write: write.clone(), admin: admin.clone() };
        grants.extend(patterns.into_iter().map(grant));
    }
    Ok(file.has("grant").then_some(grants))
}

pub(super) fn groups<'a>(file: &Table<'a>, accounts: &Accounts) -> Result<Groups<'a>, Problem> {
    let Some(table) = file.table("groups")? else { return Ok(Groups::new()) };
    let users = BTreeSet::from_iter(accounts.passwords.keys().chain(accounts.subjects.values()).map(Text::as_str));
    let member = |name: &str| users.get(name).map(|&user| user.into()).ok_or_else(|| unknown("user", name, &users));
    let group = |name| {
        if [EVERYONE, ANONYMOUS].contains(&name) {
            return Err(table.blame(name, format_args!("the group {name:?} is built in")));
        }
        Ok((name, table.list(name, member)?))
    };
    table.keys().map(group).collect()
}

pub(super) fn holders(grant: &Table, right: &str, groups: &Groups) -> Result<Users, Problem> {
    let mut users = Users::default();
    grant.list(right, |name| {
        match (name, groups.get(name)) {
            (EVERYONE, _) => users.everyone = true,
            (ANONYMOUS, _) => users.anonymous = true,
            (_, Some(members)) => users.names.extend(members.iter().cloned()),
            (_, None) => return Err(unknown("group", name, groups.keys().chain(&[ANONYMOUS]))),
        }
        Ok(())
    })?;
    Ok(users)
}

pub(super) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a &'a str>) -> String {
    let hint = likeliest(name, known.into_iter().copied()).map(|meant| format!("; did you mean {meant:?}?"));
    format!("there is no {what} {name:?}{}", hint.unwrap_or_default())
}
