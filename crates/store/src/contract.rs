//! What every store promises.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;
use towline_message::{Message, Millis};

/// The most entries that one write may make, change or remove, besides those of a [`Change::Clear`].
pub const MAX_WRITE_ENTRIES: usize = 5_000_000;

/// Ordered lists of messages, and small keyed records, changed together atomically.
///
/// A store has one owner, which calls it from a thread that may block. That owner makes the group commit: it writes
/// whatever has arrived, syncs once, and only then confirms.
///
/// - A write is visible to reads at once, and durable after the next successful [`sync`](Self::sync).
/// - A crash keeps a prefix of the writes, each whole, that includes all those synced.
/// - Memory does not grow with the length of a list. Records are few and small, and may all be held in memory.
/// - After [`Error::Failed`], every further call that would write fails too.
pub trait Store: Send {
    /// Applies all of the changes, in order, or none of them.
    ///
    /// On a full disk, a write with a [`Change::Insert`] fails with [`Error::Full`] and changes nothing. Other writes
    /// go on, in room that was kept for them, so that consumers can drain the store. If that runs low too, those that
    /// only remove are the last to be refused.
    fn write(&mut self, changes: &[Change]) -> Result<(), Error>;

    /// Makes every earlier write durable. It costs nothing if they already are.
    fn sync(&mut self) -> Result<(), Error>;

    /// Reads the first entries that the query covers, in order of position.
    fn read(&mut self, query: &Query) -> Result<Page, Error>;

    /// Describes every list that has entries.
    fn lists(&mut self) -> Result<Vec<ListSummary>, Error>;

    /// The records whose keys start with `prefix`, in order of key.
    fn records(&mut self, prefix: &[u8]) -> Result<Vec<(Bytes, Bytes)>, Error>;

    /// Does one short step of housekeeping, if any is due, and returns whether more is.
    ///
    /// The owner calls this after every group commit, so it must cost nothing when nothing is due. It also calls it
    /// about once a second with `idle` set, when no write has come for that long or the store is full.
    fn maintain(&mut self, idle: bool) -> Result<bool, Error>;

    /// How much room the store takes. Cheap enough to ask after every group commit.
    fn usage(&self) -> Usage;

    /// Syncs, and leaves the store so that it opens quickly. No call may follow.
    fn close(&mut self) -> Result<(), Error>;
}

/// Names a list: the backlog of a queue or subscription, a schedule, or the sends of a prepared transaction.
/// A list exists while it has entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct List(pub u64);

/// Where an entry stands in its list. Entries may be added and removed at any position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    /// Orders before the sequence: 0 in a first-in, first-out list, else a priority class or a due time.
    pub rank: u64,
    /// The order of arrival.
    pub sequence: u64,
}

impl Position {
    /// At or before every entry.
    pub const START: Self = Self { rank: 0, sequence: 0 };
    /// After every entry.
    pub const END: Self = Self { rank: u64::MAX, sequence: u64::MAX };

    /// The position straight after this one.
    #[must_use]
    pub fn next(self) -> Self {
        match self.sequence.checked_add(1) {
            Some(sequence) => Self { sequence, ..self },
            None => self.next_rank(),
        }
    }

    /// The first position after all of this rank.
    #[must_use]
    pub fn next_rank(self) -> Self {
        self.rank.checked_add(1).map_or(Self::END, |rank| Self { rank, sequence: 0 })
    }
}

/// Names one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    /// Its list.
    pub list: List,
    /// Its position there.
    pub position: Position,
}

/// An entry to be made. It replaces any that is in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Where it goes.
    pub place: Place,
    /// A volatile entry only relieves memory: it is gone when the store is next opened.
    pub volatile: bool,
}

/// One part of a write. A change to an entry or a record that does not exist does nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Stores a message once, and makes an entry for it in each slot.
    Insert {
        /// The message.
        message: Arc<Message>,
        /// The entries that hold it.
        slots: SmallVec<[Slot; 1]>,
    },
    /// Makes one more entry for a message that is already stored, with no redeliveries.
    Link {
        /// An entry that holds the message.
        from: Place,
        /// The new entry.
        to: Slot,
    },
    /// Sets an entry's redelivery count.
    Recount {
        /// The entry.
        place: Place,
        /// Its new count.
        redeliveries: u32,
    },
    /// Removes an entry.
    Remove(Place),
    /// Removes every entry of a list.
    Clear(List),
    /// Sets a record.
    Put {
        /// Its key.
        key: Bytes,
        /// Its new value.
        value: Bytes,
    },
    /// Removes the record with this key.
    Delete(Bytes),
}

/// Asks for part of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    /// The list.
    pub list: List,
    /// The positions wanted.
    pub range: Range<Position>,
    /// Keeps only messages that have expired by this time. The others are passed over without being read.
    pub expired_by: Option<Millis>,
    /// The page ends with the entry that takes its messages' memory to this size, so it always makes progress.
    pub max_bytes: usize,
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// The entries found, in order.
    pub entries: Vec<Entry>,
    /// Entries whose message failed its checksum. The store has logged where each lies, and keeps them.
    pub damaged: Vec<Position>,
    /// The page is complete up to, but not including, this position: the end of the range, if nothing is left in it.
    pub end: Position,
    /// With [`Query::expired_by`], the earliest expiration among the entries that were passed over.
    pub next_expiration: Option<Millis>,
}

/// A message in a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Where it stands.
    pub position: Position,
    /// How often it was delivered and came back.
    pub redeliveries: u32,
    /// The message.
    pub message: Arc<Message>,
}

/// What a list holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListSummary {
    /// The list.
    pub list: List,
    /// How many entries it has.
    pub entries: u64,
    /// The stored size of their messages.
    pub bytes: u64,
    /// The highest sequence among them.
    pub last_sequence: u64,
    /// The earliest expiration among them.
    pub next_expiration: Option<Millis>,
}

/// How much room a store takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The stored size of the messages that have entries, counted once for each entry. It falls as soon as one is
    /// removed, though the disk space comes back later.
    pub live_bytes: u64,
    /// Whether inserts are being refused for lack of disk space. Housekeeping clears it when there is room again.
    pub full: bool,
}

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no room for more messages. Nothing was changed, and the store can still be used.
    #[error("the disk is full")]
    Full,
    /// The store cannot be used any further. The cause names the file or server.
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
}
