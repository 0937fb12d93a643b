//! Checks, exports, imports and copies any [`Store`], in bounded memory. `docs/backups.md` describes the format.
//!
//! A store that is read must stand still meanwhile, as a snapshot does. One that is filled must be empty, and its owner
//! makes the whole of it count or none.

mod format;
mod loader;
mod walk;

use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;
use towline_message::Message;

pub use self::format::Export;
use self::format::Writer;
pub use self::loader::Loader;
use self::walk::Census;
use crate::{List, Place, Store};

/// Progress is logged each time that messages of this size have passed.
const PROGRESS_BYTES: u64 = 1 << 30;

/// Why an export or an import failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] crate::Error),
    /// An export would lack a message.
    #[error("the store has a damaged or lost message")]
    DamagedStore,
    /// The input refused.
    #[error("cannot read the export: {0}")]
    Read(io::Error),
    /// The output refused.
    #[error("cannot write the export: {0}")]
    Write(io::Error),
    /// The input is something else.
    #[error("this is not an export of Towline; if it is compressed or encoded, undo that first")]
    NotAnExport,
    /// A later release wrote the export.
    #[error("the export has format version {found}, which is newer than version {known} that this release reads")]
    NewerFormat {
        /// The version that it states.
        found: u32,
        /// The version that this release reads.
        known: u32,
    },
    /// The export lacks its end.
    #[error("the export is cut short: it ends after {0} bytes")]
    Truncated(u64),
    /// The export is not as it was written.
    #[error("the export is damaged at offset {offset}: {cause}")]
    Damaged {
        /// Where the damaged frame starts.
        offset: u64,
        /// What is wrong there.
        cause: &'static str,
    },
}

/// How much a store or an export holds, without what is damaged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Keyed records.
    pub records: u64,
    /// Entries of all the lists, of which several may hold the same message.
    pub entries: u64,
}

/// What reading a store has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// This entry's message cannot be read back.
    Message(Place),
    /// The list has this many entries fewer than the store has counted.
    Shortfall(List, u64),
}

/// What an export is made of.
enum Part {
    Record { key: Bytes, value: Bytes },
    Message { message: Arc<Message>, holders: Holders },
}

/// The entries that hold one message, each with its redeliveries.
type Holders = SmallVec<[(Place, u32); 1]>;

impl Totals {
    fn count(&mut self, part: &Part) {
        match part {
            Part::Record { .. } => self.records += 1,
            Part::Message { holders, .. } => self.entries += holders.len() as u64,
        }
    }
}

/// Reads every message, and tells of each damage.
pub fn check(store: &mut dyn Store, mut damaged: impl FnMut(Damage)) -> Result<Totals, crate::Error> {
    let mut totals = Totals { records: store.records(b"")?.len() as u64, entries: 0 };
    walk::each_entry(store, |found| {
        match found {
            Ok(_) => totals.entries += 1,
            Err(damage) => damaged(damage),
        }
        Ok::<_, crate::Error>(())
    })?;
    Ok(totals)
}

/// Writes all that `store` holds. Nothing is written if a message is damaged.
pub fn export(store: &mut dyn Store, output: impl Write) -> Result<Totals, Error> {
    let census = Census::take(store, |_| Err(Error::DamagedStore))?;
    let mut writer = Writer::start(output)?;
    census.each_part(store, |part| writer.write(&part))?;
    writer.finish()
}

/// Gives `loader` all that `store` holds, and tells of each damage, which is left out.
pub fn copy(store: &mut dyn Store, loader: &mut Loader, mut damaged: impl FnMut(Damage)) -> Result<(), crate::Error> {
    let census = Census::take(store, |damage| {
        damaged(damage);
        Ok::<_, crate::Error>(())
    })?;
    census.each_part(store, |part| loader.add(part))
}

/// Writes all that `export` holds to `store`. Damage may show only at the end, when the rest has been written.
pub fn import(mut export: Export<impl Read>, store: &mut dyn Store) -> Result<Totals, Error> {
    let mut loader = Loader::new(store);
    while let Some(part) = export.next_part()? {
        loader.add(part)?;
    }
    Ok(loader.finish()?)
}

struct Progress {
    activity: &'static str,
    bytes: u64,
}

impl Progress {
    fn new(activity: &'static str) -> Self {
        Self { activity, bytes: 0 }
    }

    fn pass(&mut self, message: &Message) {
        let before = self.bytes / PROGRESS_BYTES;
        self.bytes += message.memory_bytes() as u64;
        if self.bytes / PROGRESS_BYTES > before {
            tracing::info!("{} messages: {} GiB so far", self.activity, self.bytes >> 30);
        }
    }
}
