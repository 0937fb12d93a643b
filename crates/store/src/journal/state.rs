//! The log with the lists and records that it amounts to, and how writes and replay change them.

use super::directory::Directory;
use super::edit::Edit;
use super::error::{JournalError, Result};
use super::index::Index;
use super::log::{BUFFER_BYTES, Log};
use super::options::JournalOptions;
use super::page::{IndexPage, Item, Stored};
use super::record::{HEADER_BYTES, Kind, MAX_PAYLOAD_BYTES};
use super::records::Records;
use crate::{Change, Disk, Place, Slot, encoding};

/// What one more entry can add to a checkpoint: it may start a page.
const ENTRY_BYTES: usize = 2 * Item::MAX_BYTES + IndexPage::OVERHEAD_BYTES + Stored::MAX_BYTES;
/// What a segment takes in a checkpoint, at most.
const SEGMENT_BYTES: usize = 40;
/// Covers a checkpoint's header and counts, and the empty commits of a few restarts.
const SLACK_BYTES: usize = 512;

pub(super) struct State<D: Disk> {
    pub(super) log: Log<D>,
    pub(super) index: Index,
    pub(super) records: Records,
    /// Holds the head of the message being encoded.
    scratch: Vec<u8>,
}

/// No less than the room that a write takes: in the log now, and in the next checkpoint.
pub(super) fn room_for(changes: &[Change]) -> Result<u64> {
    let (mut messages, mut edits, mut growth) = (0, 0, 0);
    for change in changes {
        let (entries, other_bytes) = match change {
            Change::Insert { message, slots } => {
                messages += HEADER_BYTES + within_limit(encoding::encoded_bytes(message))?;
                (slots.len(), 0)
            }
            Change::Link { .. } | Change::Recount { .. } => (1, 0),
            Change::Remove(_) | Change::Clear(_) => (0, 0),
            Change::Put { key, value } => {
                growth += Records::log_bytes_of(key, value);
                (0, key.len() + value.len())
            }
            Change::Delete(key) => (0, key.len()),
        };
        edits += entries.max(1) * Edit::MAX_BYTES + entries * Item::MAX_BYTES + other_bytes;
        growth += entries * ENTRY_BYTES;
    }
    within_limit(edits + 2 * BUFFER_BYTES)?;
    Ok((messages + edits + growth) as u64)
}

fn within_limit(bytes: usize) -> Result<usize> {
    if bytes <= MAX_PAYLOAD_BYTES { Ok(bytes) } else { Err(JournalError::TooLarge(bytes)) }
}

impl<D: Disk> State<D> {
    pub(super) fn new(log: Log<D>, options: JournalOptions) -> Self {
        let index = Index { directory: Directory::new(options) };
        Self { log, index, records: Records::default(), scratch: Vec::new() }
    }

    /// Drops every entry and record, but not their claims on segments, which a snapshot has no use for.
    pub(super) fn forget(&mut self, options: JournalOptions) {
        (self.index.directory, self.records) = (Directory::new(options), Records::default());
    }

    /// No less than the room that a checkpoint takes, even if every page has changed by then.
    pub(super) fn checkpoint_room(&self) -> u64 {
        let segments = self.log.segments.table.len() * SEGMENT_BYTES;
        (self.index.directory.log_bytes() + self.records.log_bytes() + segments + SLACK_BYTES) as u64
    }

    /// Evicts index pages, but not into the room for a checkpoint or the room that has been promised.
    pub(super) fn trim(&mut self, promised_bytes: u64) -> Result<()> {
        let kept_bytes = promised_bytes + self.checkpoint_room();
        self.index.directory.trim(&mut self.log, kept_bytes)
    }

    /// Applies a write, for which the log has `room_bytes`, and returns the number of entries and records it touched.
    pub(super) fn write(&mut self, changes: &[Change], room_bytes: u64) -> Result<u64> {
        let mut touched = 0;
        for change in changes {
            self.apply(change, room_bytes)?;
            self.trim(room_bytes)?;
            touched += if let Change::Insert { slots, .. } = change { slots.len() as u64 } else { 1 };
        }
        self.log.commit_beyond(BUFFER_BYTES / 4)?;
        Ok(touched)
    }

    pub(super) fn replay(&mut self, edit: Edit) -> Result<()> {
        match edit {
            Edit::Set(list, item) => _ = self.index.set(&mut self.log, list, item)?,
            Edit::Remove(place) => _ = self.index.remove(&mut self.log, place)?,
            Edit::Clear(list) => _ = self.index.clear(&mut self.log, list)?,
            Edit::Put(key, value) => self.records.put(key, value),
            Edit::Delete(key) => _ = self.records.delete(key),
        }
        self.trim(0)
    }

    fn apply(&mut self, change: &Change, room_bytes: u64) -> Result<()> {
        match change {
            Change::Insert { slots, .. } if slots.is_empty() => {}
            Change::Insert { message, slots } => {
                let extent = self.log.append(Kind::Message, &encoding::encode(message, &mut self.scratch))?;
                let item = Item {
                    address: extent.address,
                    bytes: extent.bytes,
                    weight: (extent.bytes as usize).div_ceil(slots.len()) as u32,
                    expiration: message.expiration.max(0),
                    ..Item::default()
                };
                for slot in slots {
                    self.set(*slot, item)?;
                    self.trim(room_bytes)?;
                }
            }
            Change::Link { from, to } => {
                if let Some(item) = self.index.get(&mut self.log, *from)? {
                    self.set(*to, Item { redeliveries: 0, ..item })?;
                }
            }
            &Change::Recount { place, redeliveries } => {
                if let Some(item) = self.index.get(&mut self.log, place)? {
                    self.set(Slot { place, volatile: item.is_volatile }, Item { redeliveries, ..item })?;
                }
            }
            Change::Remove(place) => {
                let removed = self.index.remove(&mut self.log, *place)?;
                self.note_removal(*place, removed);
            }
            Change::Clear(list) => {
                if self.index.clear(&mut self.log, *list)? {
                    self.log.note(Edit::Clear(*list));
                }
            }
            Change::Put { key, value } => {
                self.records.put(key, value);
                self.log.note(Edit::Put(key, value));
            }
            Change::Delete(key) => {
                if self.records.delete(key) {
                    self.log.note(Edit::Delete(key));
                }
            }
        }
        Ok(())
    }

    /// Volatile entries leave no edits, so writing only those gives a sync nothing to do.
    fn set(&mut self, Slot { place, volatile }: Slot, item: Item) -> Result<()> {
        let item = Item { position: place.position, is_volatile: volatile, ..item };
        let replaced = self.index.set(&mut self.log, place.list, item)?;
        if volatile {
            self.note_removal(place, replaced);
        } else {
            self.log.note(Edit::Set(place.list, item));
        }
        Ok(())
    }

    fn note_removal(&mut self, place: Place, removed: Option<Item>) {
        if removed.is_some_and(|item| !item.is_volatile) {
            self.log.note(Edit::Remove(place));
        }
    }
}
