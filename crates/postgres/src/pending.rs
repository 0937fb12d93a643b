//! The writes since the last commit, reduced to their net effect, so that the database can apply them in any order.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use bytes::Bytes;
use towline_message::Message;
use towline_store::{Change, List, Place, Position, Query, Slot, append_message, stored_bytes};

use crate::entries::Item;

#[derive(Default)]
pub(crate) struct Pending {
    /// These are cleared before any of the edits.
    pub(crate) cleared: BTreeSet<List>,
    pub(crate) edits: BTreeMap<Place, Edit>,
    /// None deletes.
    pub(crate) records: BTreeMap<Bytes, Option<Bytes>>,
    /// Where each new message lies in `bodies`. They are numbered from `first_message` on.
    pub(crate) messages: Vec<Range<usize>>,
    pub(crate) bodies: Vec<u8>,
    pub(crate) first_message: i64,
}

#[derive(Clone, Copy)]
pub(crate) enum Edit {
    Set { item: Item, volatile: bool },
    Recount(u32),
    Remove,
}

/// Entries of the database that links start from, each with whether it is volatile.
pub(crate) type Sources = HashMap<Place, (Item, bool)>;

impl Pending {
    pub(crate) fn numbering_from(first_message: i64) -> Self {
        Self { first_message, ..Self::default() }
    }

    /// What follows this once it is committed.
    pub(crate) fn successor(&self) -> Self {
        Self::numbering_from(self.first_message + self.messages.len() as i64)
    }

    /// Whether a query's answer could depend on this.
    pub(crate) fn affects(&self, query: &Query) -> bool {
        let [start, end] = [query.range.start, query.range.end].map(|position| Place { list: query.list, position });
        self.cleared.contains(&query.list) || start < end && self.edits.range(start..end).next().is_some()
    }

    /// The places that these changes link from, and that only the database knows.
    pub(crate) fn unknown_sources(&self, changes: &[Change]) -> Vec<Place> {
        let is_unknown = |from: &Place| {
            !self.cleared.contains(&from.list) && matches!(self.edits.get(from), None | Some(Edit::Recount(_)))
        };
        let sources = changes.iter().filter_map(|change| match change {
            Change::Link { from, .. } => Some(*from),
            _ => None,
        });
        sources.filter(is_unknown).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn add(&mut self, change: &Change, sources: &Sources) {
        match change {
            Change::Insert { slots, .. } if slots.is_empty() => {}
            Change::Insert { message, slots } => {
                let item = self.add_message(message);
                slots.iter().for_each(|slot| self.set(*slot, item));
            }
            &Change::Link { from, to } => {
                if let Some((item, volatile)) = self.get(from, sources) {
                    // The source is written anew, to be marked as sharing its message.
                    self.set(Slot { place: from, volatile }, item);
                    self.set(to, Item { redeliveries: 0, ..item });
                }
            }
            &Change::Recount { place, redeliveries } => match self.edits.entry(place).or_insert(Edit::Recount(0)) {
                Edit::Set { item: Item { redeliveries: count, .. }, .. } | Edit::Recount(count) => {
                    *count = redeliveries
                }
                Edit::Remove => {}
            },
            &Change::Remove(place) => _ = self.edits.insert(place, Edit::Remove),
            &Change::Clear(list) => {
                let [start, end] = [Position::START, Position::END].map(|position| Place { list, position });
                self.edits.extract_if(start..=end, |_, _| true).for_each(drop);
                self.cleared.insert(list);
            }
            Change::Put { key, value } => _ = self.records.insert(key.clone(), Some(value.clone())),
            Change::Delete(key) => _ = self.records.insert(key.clone(), None),
        }
    }

    fn add_message(&mut self, message: &Message) -> Item {
        let (id, start) = (self.first_message + self.messages.len() as i64, self.bodies.len());
        append_message(message, &mut self.bodies);
        self.messages.push(start..self.bodies.len());
        Item {
            position: Position::START,
            message: id,
            expiration: message.expiration.max(0),
            bytes: stored_bytes(message),
            redeliveries: 0,
            checksum: crc32fast::hash(&self.bodies[start..]),
        }
    }

    fn set(&mut self, Slot { place, volatile }: Slot, item: Item) {
        self.edits.insert(place, Edit::Set { item: Item { position: place.position, ..item }, volatile });
    }

    fn get(&self, place: Place, sources: &Sources) -> Option<(Item, bool)> {
        let stored = sources.get(&place).copied().filter(|_| !self.cleared.contains(&place.list));
        match self.edits.get(&place) {
            Some(&Edit::Set { item, volatile }) => Some((item, volatile)),
            Some(&Edit::Recount(redeliveries)) => {
                stored.map(|(item, volatile)| (Item { redeliveries, ..item }, volatile))
            }
            Some(Edit::Remove) => None,
            None => stored,
        }
    }
}
