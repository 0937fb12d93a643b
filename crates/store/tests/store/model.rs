//! What a store should hold, worked out in the plainest way.

use std::collections::BTreeMap;

use bytes::Bytes;
use towline_store::{Change, Entry, Error, Page, Place, Position, Query, Slot, Store};

use crate::support::everything;

#[derive(Clone, Default)]
pub(crate) struct Model {
    /// Each entry, and whether it is volatile.
    pub(crate) entries: BTreeMap<Place, (Entry, bool)>,
    records: BTreeMap<Bytes, Bytes>,
}

/// All that can be read from a store.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Contents {
    pub(crate) entries: BTreeMap<Place, Entry>,
    pub(crate) damaged: Vec<Place>,
    pub(crate) records: Vec<(Bytes, Bytes)>,
}

impl Contents {
    /// Reads a store, and checks its summaries against what was read.
    pub(crate) fn of(store: &mut impl Store) -> Result<Self, Error> {
        let mut contents = Self { records: store.records(b"")?, ..Self::default() };
        let lists = store.lists()?;
        assert_eq!(store.usage().live_bytes, lists.iter().map(|summary| summary.bytes).sum::<u64>());
        for summary in lists {
            let Page { entries, damaged, .. } = store.read(&everything(summary.list.0))?;
            if damaged.is_empty() {
                let expirations = entries.iter().map(|entry| entry.message.expiration).filter(|&at| at > 0);
                assert_eq!(summary.entries, entries.len() as u64);
                assert_eq!(summary.next_expiration, expirations.min());
                assert_eq!(Some(summary.last_sequence), entries.iter().map(|entry| entry.position.sequence).max());
                let sizes = entries.iter().map(|entry| u64::from(towline_store::stored_bytes(&entry.message)));
                assert_eq!(summary.bytes, sizes.sum::<u64>());
            }
            let place = |position| Place { list: summary.list, position };
            contents.damaged.extend(damaged.into_iter().map(place));
            contents.entries.extend(entries.into_iter().map(|entry| (place(entry.position), entry)));
        }
        Ok(contents)
    }
}

impl Model {
    pub(crate) fn write(&mut self, changes: &[Change]) {
        for change in changes.iter().cloned() {
            let mut set = |Slot { place, volatile }, message| {
                self.entries.insert(place, (Entry { position: place.position, redeliveries: 0, message }, volatile));
            };
            match change {
                Change::Insert { message, slots } => slots.into_iter().for_each(|slot| set(slot, message.clone())),
                Change::Link { from, to } => {
                    if let Some((entry, _)) = self.entries.get(&from) {
                        let entry = Entry { position: to.place.position, redeliveries: 0, ..entry.clone() };
                        self.entries.insert(to.place, (entry, to.volatile));
                    }
                }
                Change::Recount { place, redeliveries } => {
                    self.entries.entry(place).and_modify(|(entry, _)| entry.redeliveries = redeliveries);
                }
                Change::Remove(place) => drop(self.entries.remove(&place)),
                Change::Clear(list) => self.entries.retain(|place, _| place.list != list),
                Change::Put { key, value } => drop(self.records.insert(key, value)),
                Change::Delete(key) => drop(self.records.remove(&key)),
            }
        }
    }

    pub(crate) fn reopened(&self) -> Self {
        let mut model = self.clone();
        model.entries.retain(|_, (_, volatile)| !*volatile);
        model
    }

    pub(crate) fn contents(&self) -> Contents {
        Contents {
            entries: self.entries.iter().map(|(place, (entry, _))| (*place, entry.clone())).collect(),
            damaged: Vec::new(),
            records: self.records.clone().into_iter().collect(),
        }
    }

    /// Panics unless the contract allows `page` as the answer to `query`.
    pub(crate) fn check(&self, query: &Query, page: &Page) {
        let before = |end: Position| {
            let range = query.range.start..end;
            let covered =
                self.entries.iter().filter(move |(at, _)| at.list == query.list && range.contains(&at.position));
            covered.map(|(_, (entry, _))| entry.clone())
        };
        let is_wanted = |entry: &Entry| query.expired_by.is_none_or(|now| entry.message.is_expired(now));
        let (wanted, passed_over): (Vec<_>, Vec<_>) = before(page.end).partition(is_wanted);
        assert_eq!(page.entries, wanted, "{query:?}");
        let expirations = passed_over.iter().map(|entry| entry.message.expiration).filter(|&at| at > 0);
        assert_eq!(page.next_expiration, expirations.min(), "{query:?}");

        let sizes: Vec<_> = page.entries.iter().map(|entry| entry.message.memory_bytes()).collect();
        assert!(sizes.len() <= 1 || sizes[..sizes.len() - 1].iter().sum::<usize>() < query.max_bytes, "{query:?}");
        if page.end != query.range.end {
            assert!(!sizes.is_empty() && sizes.iter().sum::<usize>() >= query.max_bytes, "{query:?} ended early");
            assert!(before(query.range.end).count() > before(page.end).count(), "{query:?} had nothing left");
        }
    }
}
