//! Where messages wait: the [`Store`] trait, and the [`Journal`] behind it.

pub mod backup;
mod codec;
mod contract;
mod disk;
mod encoding;
mod journal;
mod sorter;
mod stored;

pub use contract::{
    Change, Entry, Error, List, ListSummary, MAX_WRITE_ENTRIES, Page, Place, Position, Query, Slot, Store, Usage,
};
#[cfg(feature = "simulation")]
pub use disk::FaultyDisk;
pub use disk::{Disk, DiskFile, RealDisk, Task};
pub use journal::{Activity, Flaw, Journal, JournalError, JournalOptions, Loss, Snapshot, stored_bytes};
pub use stored::{MessageDecoder, append_message};
