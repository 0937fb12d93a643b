//! What links keep in the store.

use std::collections::BTreeMap;

use bytes::Bytes;
use towline_message::Text;
use towline_store::{Change, Error, Store};

use crate::record::{Reader, Table, Writer};

/// Sets or removes a record of a link's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Its key.
    pub key: Text,
    /// Its new value, if it is to have one.
    pub value: Option<Bytes>,
}

impl Note {
    pub(crate) fn change(&self) -> Change {
        let key = Writer::key(Table::Note).text(&self.key).finish();
        match &self.value {
            Some(value) => Change::Put { key, value: value.clone() },
            None => Change::Delete(key),
        }
    }
}

/// The notes as they were last written.
pub(crate) struct Notes(BTreeMap<Text, Bytes>);

impl Notes {
    pub(crate) fn load(store: &mut dyn Store) -> Result<Self, Error> {
        let records = store.records(&[Table::Note as u8])?.into_iter();
        records.map(|(key, value)| Ok((Reader::key(&key).text()?, value))).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn apply(&mut self, notes: Vec<Note>) {
        for Note { key, value } in notes {
            match value {
                Some(value) => self.0.insert(key, value),
                None => self.0.remove(&key),
            };
        }
    }

    pub(crate) fn under(&self, prefix: &str) -> Vec<(Text, Bytes)> {
        let found = self.0.range(Text::from(prefix)..).take_while(|(key, _)| key.starts_with(prefix));
        found.map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

/// The store's site, which is taken from the id of the first run.
pub(crate) fn site(store: &mut dyn Store, run: &Text) -> Result<Text, Error> {
    let key = Writer::key(Table::Site).finish();
    if let Some((_, value)) = store.records(&key)?.first() {
        return Ok(Reader::value(value).text()?);
    }
    let site = Text::from(run.strip_prefix("ID:").unwrap_or(run));
    store.write(&[Change::Put { key, value: Writer::default().text(&site).finish() }])?;
    store.sync().map(|()| site)
}
