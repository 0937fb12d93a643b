//! Gathers changes into writes, with the catalog's always ahead of the messages that need them.

use std::mem;

use bytes::Bytes;
use smallvec::SmallVec;
use towline_store::{Change, Error, Place};

use super::Committer;
use crate::directory::Parcel;

impl Committer {
    /// Writes the catalog's changes so far, ahead of the pending ones.
    pub(super) fn write_catalog(&mut self) -> Result<(), Error> {
        for changes in self.shared.mailbox.collect_catalog() {
            let deleted =
                |key: &Bytes| changes.iter().any(|change| matches!(change, Change::Delete(other) if other == key));
            self.owed.retain(|owed| !matches!(owed, Change::Put { key, .. } if deleted(key)));
            let pending = mem::replace(&mut self.changes, changes.clone());
            let is_written = self.try_write()?;
            self.changes = pending;
            // A pending change may add to a list that was cleared only now.
            if !self.changes.is_empty() {
                self.changes.extend(changes.iter().filter(|change| matches!(change, Change::Clear(_))).cloned());
            }
            if !is_written {
                self.owed.extend(changes);
            }
            self.group.needs_sync = true;
        }
        Ok(())
    }

    /// Counts and closed producers are only an economy: on a disk without room even for them, they are left out.
    pub(super) fn write_bookkeeping(&mut self) -> Result<(), Error> {
        self.try_write().map(drop)
    }

    pub(super) fn write(&mut self) -> Result<(), Error> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let written = self.store.write(&self.changes);
        self.changes.clear();
        self.is_unsynced |= written.is_ok();
        self.has_written_since_tick |= written.is_ok();
        written
    }

    /// Returns false, having written nothing, if the disk has no room.
    pub(super) fn try_write(&mut self) -> Result<bool, Error> {
        if !self.owed.is_empty() {
            match self.store.write(&self.owed) {
                Ok(()) => (self.owed, self.is_unsynced) = (Vec::new(), true),
                Err(Error::Full) if self.changes.iter().any(adds_message) => {
                    self.changes.clear();
                    return Ok(false);
                }
                Err(Error::Full) => {}
                Err(failure) => return Err(failure),
            }
        }
        match self.write() {
            Err(Error::Full) => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// Adds a parcel of the committer's own to the next write. A message that is `stored_at` is not written again.
    pub(super) fn stage(&mut self, parcel: Parcel, stored_at: Option<Place>) {
        let sequence = self.shared.next_sequence();
        let slots = || parcel.targets.iter().filter_map(|target| target.slot(sequence));
        match stored_at {
            Some(from) => self.changes.extend(slots().map(|to| Change::Link { from, to })),
            None => self.changes.extend(insert(&parcel, sequence)),
        }
        self.changes.extend(recounts(&parcel, sequence));
        self.staged_entries += parcel.targets.len();
        self.staged.push((parcel, sequence));
    }

    /// Drops the pending changes, and the parcels with them.
    pub(super) fn unstage(&mut self) {
        self.changes.clear();
        self.staged.clear();
        self.staged_entries = 0;
    }

    /// Writes the pending changes, and has the staged parcels arrive once that is synced. Returns false, having changed
    /// nothing, if the disk is full.
    pub(super) fn write_staged(&mut self) -> Result<bool, Error> {
        // The parcels may be for queues that were made only now.
        self.write_catalog()?;
        let is_written = self.try_write()?;
        self.group.needs_sync |= is_written;
        self.group.arrivals.extend(self.staged.drain(..).filter(|_| is_written));
        self.unstage();
        Ok(is_written)
    }
}

fn adds_message(change: &Change) -> bool {
    matches!(change, Change::Insert { .. } | Change::Link { .. })
}

pub(super) fn recounts(parcel: &Parcel, sequence: u64) -> impl Iterator<Item = Change> {
    let (redeliveries, targets) = (parcel.redeliveries, if parcel.redeliveries > 0 { &*parcel.targets } else { &[] });
    targets.iter().filter_map(move |target| Some(Change::Recount { place: target.slot(sequence)?.place, redeliveries }))
}

pub(super) fn insert(parcel: &Parcel, sequence: u64) -> Option<Change> {
    let slots = SmallVec::from_iter(parcel.targets.iter().filter_map(|target| target.slot(sequence)));
    (!slots.is_empty()).then(|| Change::Insert { message: parcel.message.clone(), slots })
}
