//! Reads the tables of a parsed file, and keeps track of where each value stands.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::slice;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::problem::{PEM_START, Place, Problem, likeliest};
use super::schema;
use super::variables::{Lookup, substitute};

type Value<'a> = Spanned<DeValue<'a>>;

/// What a file's values are read against.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) folder: &'a Path,
    pub(super) lookup: Lookup<'a>,
}

/// A table with no unknown keys.
///
/// Every value goes to its parser as text. So a key reads as its flag does, and a variable can stand for a number.
pub(super) struct Table<'a> {
    name: String,
    header: Option<Place>,
    entries: &'a DeTable<'a>,
    context: Context<'a>,
}

impl<'a> Table<'a> {
    pub(super) fn root(entries: &'a DeTable<'a>, context: Context<'a>) -> Result<Self, Problem> {
        Self { name: String::new(), header: None, entries, context }.without_unknown_keys()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.entries.keys().map(|key| key.get_ref().as_ref())
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    pub(super) fn get<T, E: Display>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Problem> {
        self.value(key).map(|value| self.parse(key, value, parse)).transpose()
    }

    pub(super) fn require<T, E: Display>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, Problem> {
        self.get(key, parse)?.ok_or_else(|| self.lacks(key))
    }

    /// A single value counts as a list of one.
    pub(super) fn list<T, E: Display>(
        &self,
        key: &str,
        mut parse: impl FnMut(&str) -> Result<T, E>,
    ) -> Result<Vec<T>, Problem> {
        self.items(key).iter().map(|item| self.parse(key, item, &mut parse)).collect()
    }

    pub(super) fn require_list<T, E: Display>(
        &self,
        key: &str,
        parse: impl FnMut(&str) -> Result<T, E>,
    ) -> Result<Vec<T>, Problem> {
        Some(self.list(key, parse)?).filter(|list| !list.is_empty()).ok_or_else(|| self.lacks(key))
    }

    /// A value as TOML has it, where its type counts.
    pub(super) fn literal(&self, key: &str) -> Option<&'a DeValue<'a>> {
        self.value(key).map(Spanned::get_ref)
    }

    /// A relative path starts from the config file's folder.
    pub(super) fn path(&self, key: &str) -> Result<Option<PathBuf>, Problem> {
        self.get(key, |text| if text.is_empty() { Err("give a path") } else { Ok(self.context.folder.join(text)) })
    }

    /// The contents of the file that a key names.
    pub(super) fn file(&self, key: &str) -> Result<Vec<u8>, Problem> {
        let path = self.path(key)?.ok_or_else(|| self.lacks(key))?;
        super::read(&path).map_err(|error| {
            // What was taken for a path may be the private key itself, so no variable's value is shown.
            let written = self.value(key).and_then(|value| value.get_ref().as_str()).unwrap_or_default();
            if path.to_string_lossy().contains(PEM_START) {
                self.blame(key, format_args!("`{key}` takes the path of a file, not its contents"))
            } else {
                self.blame(key, format_args!("cannot read {}: {error}", self.context.folder.join(written).display()))
            }
        })
    }

    pub(super) fn table(&self, key: &str) -> Result<Option<Self>, Problem> {
        self.value(key).map(|value| self.open(key, value, ["[", "]"])).transpose()
    }

    pub(super) fn tables(&self, key: &str) -> Result<Vec<Self>, Problem> {
        self.items(key).iter().map(|item| self.open(key, item, ["[[", "]]"])).collect()
    }

    /// Points at a key's value, or at the table if it has none.
    pub(super) fn blame(&self, key: &str, message: impl Display) -> Problem {
        Problem::new(self.value(key).map(|value| place(key, value)).or(self.header.clone()), message)
    }

    /// Fails if any of these keys is there, since it would have no effect.
    pub(super) fn forbid(&self, keys: &[&str], reason: &str) -> Result<(), Problem> {
        keys.iter().find(|key| self.has(key)).map_or(Ok(()), |key| Err(self.blame(key, format!("`{key}` {reason}"))))
    }

    pub(super) fn lacks(&self, key: &str) -> Problem {
        self.blame(key, format_args!("this `{}` needs `{key}`", self.name))
    }

    fn value(&self, key: &str) -> Option<&'a Value<'a>> {
        debug_assert!(schema::keys(&self.name).is_none_or(|keys| keys.contains(&key)), "{key} is not in the schema");
        self.entries.get(key)
    }

    fn items(&self, key: &str) -> &'a [Value<'a>] {
        self.value(key).map_or(&[], |value| value.get_ref().as_array().map_or(slice::from_ref(value), |items| items))
    }

    fn parse<T, E: Display>(
        &self,
        key: &str,
        value: &Value,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, Problem> {
        let text = match value.get_ref() {
            DeValue::String(text) => substitute(text, self.context.lookup),
            DeValue::Integer(number) => Ok(number.to_string()),
            DeValue::Float(number) => Ok(number.to_string()),
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            other => Err(format!("expected a single value, found this {}", other.type_str())),
        };
        let parsed = text.and_then(|text| parse(&text).map_err(|error| error.to_string()));
        parsed.map_err(|cause| Problem::new(Some(place(key, value)), format_args!("wrong `{key}`: {cause}")))
    }

    fn open(&self, key: &str, value: &'a Value<'a>, [left, right]: [&str; 2]) -> Result<Self, Problem> {
        let name = if self.name.is_empty() { key.to_owned() } else { format!("{}.{key}", self.name) };
        let header = Some(place(key, value));
        let Some(entries) = value.get_ref().as_table() else {
            return Err(Problem::new(header, format_args!("`{key}` is a table, written {left}{name}{right}")));
        };
        Self { name, header, entries, context: self.context }.without_unknown_keys()
    }

    fn without_unknown_keys(self) -> Result<Self, Problem> {
        let Some(known) = schema::keys(&self.name) else { return Ok(self) };
        let unknown = self.entries.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
        let Some(first) = unknown.min_by_key(|key| key.span().start) else { return Ok(self) };
        let key = first.get_ref().as_ref();
        let help = match (likeliest(key, known.iter().copied()), schema::home(key)) {
            (_, Some("")) => "it belongs at the top of the file, before any table".into(),
            (Some(meant), _) => format!("did you mean `{meant}`?"),
            (None, Some(table)) => format!("it belongs in the table `{table}`"),
            (None, None) => format!("the keys here are {}", known.join(", ")),
        };
        let place = Place { span: first.span(), is_secret: false };
        Err(Problem::new(Some(place), format_args!("unknown key `{key}`")).help(help))
    }
}

/// An inline table may have a password anywhere within.
fn place(key: &str, value: &Value) -> Place {
    let is_nested = value.get_ref().is_table() || value.get_ref().is_array();
    Place { span: value.span(), is_secret: schema::is_secret(key) || is_nested }
}
