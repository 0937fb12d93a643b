//! The store that keeps its data in a folder. `docs/journal.md` describes the format and the reasons for it.

mod checkpoint;
mod compaction;
mod control;
mod directory;
mod edit;
mod error;
mod housekeeping;
mod import;
mod index;
mod inspection;
mod loaded;
mod log;
mod options;
mod page;
mod reading;
mod record;
mod records;
mod recovery;
mod reserve;
mod scan;
mod segments;
mod snapshot;
mod state;
mod supply;
mod victims;

use std::path::Path;

use bytes::Bytes;

use self::control::CONTROL_FILE;
pub use self::error::JournalError;
use self::error::{Result, unusable};
pub use self::housekeeping::Activity;
use self::housekeeping::Housekeeper;
pub use self::inspection::{Flaw, Loss};
pub use self::options::JournalOptions;
use self::reading::Reader;
pub use self::snapshot::Snapshot;
use self::state::State;
use crate::{Change, Disk, Error, ListSummary, Page, Query, RealDisk, Store, Usage};

/// A [`Store`] on an append-only log. It holds its folder's lock until it is dropped.
pub struct Journal<D: Disk = RealDisk> {
    // Dropped first, so that its work on the disk has ended before the lock is given up.
    housekeeper: Housekeeper,
    state: State<D>,
    reader: Reader,
    /// Why no more calls are taken.
    stopped: Option<String>,
}

impl Journal {
    /// Opens the journal in `folder`, or starts one there. The folder is made if need be.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Self::open_on(RealDisk::new(folder).map_err(unusable(folder))?, JournalOptions::default())
    }
}

impl<D: Disk> Journal<D> {
    /// Opens the journal on `disk`, or starts one there.
    pub fn open_on(mut disk: D, options: JournalOptions) -> Result<Self, Error> {
        options.check()?;
        recovery::lock(&mut disk)?;
        if import::discard_unfinished(&disk)? {
            tracing::warn!("removed what an unfinished import had left in {}", disk.folder().display());
        }
        Ok(Self::open_locked(disk.clone(), options, CONTROL_FILE).map_err(|error| error.advised(disk.folder()))?)
    }

    fn open_locked(disk: D, options: JournalOptions, control_file: &'static str) -> Result<Self> {
        let (state, checkpoint) = recovery::recover(disk, options, control_file)?;
        let housekeeper = Housekeeper::new(&state, checkpoint, options, control_file)?;
        Ok(Self { housekeeper, state, reader: Reader::default(), stopped: None })
    }

    /// What housekeeping has done since the journal was opened.
    pub fn activity(&self) -> Activity {
        self.housekeeper.activity
    }

    /// After a failure, memory and disk may disagree, so only recovery can say what holds.
    fn unless_stopped<T>(&mut self, call: impl FnOnce(&mut Self) -> Result<T>) -> Result<T, Error> {
        if let Some(cause) = &self.stopped {
            return Err(JournalError::Stopped(cause.clone()).into());
        }
        Ok(call(self).inspect_err(|error| self.stopped = Some(error.to_string()))?)
    }
}

impl<D: Disk> Store for Journal<D> {
    fn write(&mut self, changes: &[Change]) -> Result<(), Error> {
        let was_admitted = self.unless_stopped(|Self { housekeeper, state, .. }| {
            let room_bytes = state::room_for(changes)?;
            let is_admitted = changes.is_empty() || housekeeper.admit(state, changes, room_bytes)?;
            if is_admitted {
                let touched = state.write(changes, room_bytes)?;
                housekeeper.note_write(state, touched);
            }
            Ok(is_admitted)
        })?;
        if was_admitted { Ok(()) } else { Err(Error::Full) }
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.unless_stopped(|journal| journal.state.log.sync())
    }

    fn read(&mut self, query: &Query) -> Result<Page, Error> {
        self.unless_stopped(|journal| journal.reader.read(&mut journal.state, query))
    }

    fn lists(&mut self) -> Result<Vec<ListSummary>, Error> {
        self.unless_stopped(|journal| Ok(journal.state.index.summaries()))
    }

    fn records(&mut self, prefix: &[u8]) -> Result<Vec<(Bytes, Bytes)>, Error> {
        self.unless_stopped(|journal| Ok(journal.state.records.copies(prefix)))
    }

    fn maintain(&mut self, idle: bool) -> Result<bool, Error> {
        self.unless_stopped(|journal| journal.housekeeper.maintain(&mut journal.state, idle))
    }

    fn usage(&self) -> Usage {
        Usage { live_bytes: self.state.index.directory.live_bytes, full: self.housekeeper.is_full() }
    }

    fn close(&mut self) -> Result<(), Error> {
        self.unless_stopped(|journal| journal.housekeeper.close(&mut journal.state))?;
        self.stopped = Some("it was closed".into());
        Ok(())
    }
}

/// What a message counts for in [`ListSummary::bytes`] and [`Usage::live_bytes`].
pub fn stored_bytes(message: &towline_message::Message) -> u32 {
    (record::HEADER_BYTES + crate::encoding::encoded_bytes(message)).try_into().unwrap_or(u32::MAX)
}
