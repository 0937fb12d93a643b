//! Where messages wait: the [`Store`] trait, and the [`Journal`] behind it.

mod codec;
mod contract;
mod disk;
mod encoding;
mod journal;

pub use contract::{
    Change, Entry, Error, List, ListSummary, MAX_WRITE_ENTRIES, Page, Place, Position, Query, Slot, Store, Usage,
};
#[cfg(feature = "simulation")]
pub use disk::FaultyDisk;
pub use disk::{Disk, DiskFile, RealDisk, Task};
pub use journal::{Activity, Journal, JournalError, JournalOptions, stored_bytes};
