//! Fills a store in batches.

use std::sync::Arc;

use smallvec::smallvec;
use towline_message::Message;

use super::{Part, Progress, Totals};
use crate::{Change, Error, Place, Slot, Store};

const BATCH_BYTES: usize = 1 << 20;

/// Writes to a store that is being filled. It never syncs, so the store may make one transaction of it all.
pub struct Loader<'a> {
    store: &'a mut dyn Store,
    changes: Vec<Change>,
    bytes: usize,
    totals: Totals,
    progress: Progress,
}

impl<'a> Loader<'a> {
    /// Starts to fill `store`.
    pub fn new(store: &'a mut dyn Store) -> Self {
        let (totals, progress) = (Totals::default(), Progress::new("storing"));
        Self { store, changes: Vec::new(), bytes: 0, totals, progress }
    }

    /// Adds a keyed record.
    pub fn put(&mut self, key: Vec<u8>, value: Vec<u8>) -> Result<(), Error> {
        self.add(Part::Record { key: key.into(), value: value.into() })
    }

    /// Adds a message with one entry.
    pub fn insert(&mut self, place: Place, message: Message) -> Result<(), Error> {
        self.add(Part::Message { message: Arc::new(message), holders: smallvec![(place, 0)] })
    }

    /// Writes what is left, and says how much was added in all.
    pub fn finish(mut self) -> Result<Totals, Error> {
        self.flush().map(|()| self.totals)
    }

    pub(super) fn add(&mut self, part: Part) -> Result<(), Error> {
        self.totals.count(&part);
        match part {
            Part::Record { key, value } => {
                self.bytes += size_of::<Change>() + key.len() + value.len();
                self.changes.push(Change::Put { key, value });
            }
            Part::Message { message, holders } => {
                self.progress.pass(&message);
                self.bytes += message.memory_bytes() + holders.len() * size_of::<Change>();
                let slots = holders.iter().map(|&(place, _)| Slot { place, volatile: false }).collect();
                self.changes.push(Change::Insert { message, slots });
                let returned = holders.into_iter().filter(|&(_, redeliveries)| redeliveries > 0);
                self.changes.extend(returned.map(|(place, redeliveries)| Change::Recount { place, redeliveries }));
            }
        }
        if self.bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.store.write(&self.changes)?;
        self.changes.clear();
        self.bytes = 0;
        self.store.maintain(false).map(drop)
    }
}
