//! The TOML that is written.

use std::fmt::{self, Display, Write};
use std::time::Duration;

use towline_message::{Destination, DestinationKind};

use crate::report::{Place, Setting};

/// Settings that are ready but for the hashes of their passwords.
pub struct Config(Table);

/// A config file.
#[derive(Default)]
pub struct Toml {
    /// Its text, which has only printable characters and line ends.
    pub text: String,
    origins: Vec<Option<Place>>,
}

impl Config {
    pub(crate) fn new(table: Table) -> Self {
        Self(table)
    }

    /// Calls `hash` once for each user's password.
    pub fn to_toml<E>(&self, mut hash: impl FnMut(&str) -> Result<String, E>) -> Result<Toml, E> {
        let mut toml = Toml::default();
        toml.line("# Made by `towline config import`, whose report says what is left out.", None);
        toml.table(&self.0, "", &mut hash)?;
        Ok(toml)
    }
}

impl Toml {
    /// The setting that gave the line with this byte.
    pub fn origin(&self, offset: usize) -> Option<&Place> {
        self.origins.get(self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count())?.as_ref()
    }

    fn line(&mut self, text: impl Display, origin: Option<&Place>) {
        writeln!(self.text, "{text}").expect("a string takes any text");
        self.origins.push(origin.cloned());
    }

    fn table<E>(
        &mut self,
        table: &Table,
        path: &str,
        hash: &mut impl FnMut(&str) -> Result<String, E>,
    ) -> Result<(), E> {
        for Entry { key, value, origin, remark } in &table.entries {
            remark.inspect(|remark| self.line(format_args!("# {remark}"), None));
            match value {
                Value::Literal(text) => self.line(format_args!("{} = {text}", Key(key)), Some(origin)),
                Value::Password(text) => {
                    self.line(format_args!("{} = {}", Key(key), Value::from(hash(text)?)), Some(origin));
                }
            }
        }
        for Section { name, is_listed, table } in &table.sections {
            let path = if path.is_empty() { (*name).to_owned() } else { format!("{path}.{name}") };
            let origin = table.entries.first().map(|entry| &entry.origin);
            self.line("", None);
            self.line(if *is_listed { format!("[[{path}]]") } else { format!("[{path}]") }, origin);
            self.table(table, &path, hash)?;
        }
        Ok(())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Table {
    entries: Vec<Entry>,
    sections: Vec<Section>,
}

#[derive(Clone)]
struct Entry {
    key: String,
    value: Value,
    origin: Place,
    remark: Option<&'static str>,
}

#[derive(Clone)]
struct Section {
    name: &'static str,
    is_listed: bool,
    table: Table,
}

impl Table {
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.sections.is_empty()
    }

    /// Adds a key, and reports that as what the setting became.
    pub(crate) fn set<'a>(&mut self, key: &str, value: impl Into<Value>, setting: &impl Setting<'a>) {
        let value = value.into();
        setting.mapped(format_args!("{} = {value}", Key(key)));
        self.put(key, value, setting);
    }

    /// The same, but the report has only the key.
    pub(crate) fn set_secret<'a>(&mut self, key: &str, value: impl Into<Value>, setting: &impl Setting<'a>) {
        setting.mapped(key);
        self.put(key, value, setting);
    }

    /// Adds a key, and gives no verdict.
    pub(crate) fn put<'a>(&mut self, key: &str, value: impl Into<Value>, setting: &impl Setting<'a>) {
        self.entries.push(Entry { key: key.into(), value: value.into(), origin: setting.place(), remark: None });
    }

    /// Puts a comment above the last key.
    pub(crate) fn remark(&mut self, text: &'static str) {
        if let Some(entry) = self.entries.last_mut() {
            entry.remark = Some(text);
        }
    }

    /// Adds `[name]`, unless it is empty.
    pub(crate) fn nest(&mut self, name: &'static str, table: Self) {
        if !table.is_empty() {
            self.sections.push(Section { name, is_listed: false, table });
        }
    }

    /// Adds `[[name]]`.
    pub(crate) fn push(&mut self, name: &'static str, table: Self) {
        self.sections.push(Section { name, is_listed: true, table });
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.sections.extend(other.sections);
    }
}

#[derive(Clone)]
pub(crate) enum Value {
    /// As TOML has it.
    Literal(String),
    /// A user's, of which only the hash is written.
    Password(String),
}

impl Value {
    pub(crate) fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::Literal(format!("[{}]", Vec::from_iter(items.into_iter().map(|it| it.into().to_string())).join(", ")))
    }

    pub(crate) fn empty_list() -> Self {
        Self::Literal("[]".into())
    }

    /// In the largest unit that keeps it exact, and at least the 1 KiB that any size must be.
    pub(crate) fn size(bytes: u64) -> Self {
        let bytes = bytes.max(1 << 10);
        let mut units = [("GiB", 30), ("MiB", 20), ("KiB", 10)].into_iter();
        let (unit, shift) = units.find(|(_, shift)| bytes.trailing_zeros() >= *shift).unwrap_or(("B", 0));
        format!("{}{unit}", bytes >> shift).into()
    }

    /// Java's way to say "never" is the largest number, which becomes 99 years.
    pub(crate) fn milliseconds(count: u64) -> Self {
        const YEAR_SECONDS: u64 = 31_557_600;
        let time = Duration::from_millis(count).min(Duration::from_secs(99 * YEAR_SECONDS));
        humantime::format_duration(time).to_string().into()
    }

    /// At most what a Java `int` holds.
    pub(crate) fn count(count: u64) -> Self {
        i64::from(i32::try_from(count).unwrap_or(i32::MAX)).into()
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Literal(text) = self { text } else { "****" })
    }
}

impl From<&str> for Value {
    /// Towline would take `${` for a variable.
    fn from(text: &str) -> Self {
        Self::Literal(Quoted(&text.replace("${", "$${")).to_string())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Destination> for Value {
    fn from(destination: &Destination) -> Self {
        if destination.kind == DestinationKind::Queue && !destination.name.contains("://") {
            destination.name.as_str().into()
        } else {
            destination.to_string().into()
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Literal(flag.to_string())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Literal(number.to_string())
    }
}

struct Key<'a>(&'a str);

impl Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_bare = !self.0.is_empty() && self.0.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        if is_bare { f.write_str(self.0) } else { Quoted(self.0).fmt(f) }
    }
}

/// A string on one line. It escapes more than TOML asks, since it may be printed on a terminal.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for letter in self.0.chars() {
            match letter {
                '"' | '\\' | '\n' | '\r' | '\t' => letter.escape_default().fmt(f),
                _ if letter == '\'' || letter.escape_debug().len() == 1 => f.write_char(letter),
                ..='\u{ffff}' => write!(f, "\\u{:04X}", u32::from(letter)),
                _ => write!(f, "\\U{:08X}", u32::from(letter)),
            }?;
        }
        f.write_char('"')
    }
}
