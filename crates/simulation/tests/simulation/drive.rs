//! The journal as a broker sees it: its syncs take time, and a test can have it betray the broker.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use towline_federation::PATH_PROPERTY;
use towline_store::{Change, Error, FaultyDisk, Journal, ListSummary, Page, Query, Store, Usage};

use crate::trace;

/// A fault of the product, put in on purpose to show that the checks find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sabotage {
    /// The committer goes on to confirm while the sync has yet to happen.
    ConfirmBeforeSync,
    /// The marks that recognise a producer's repeats never reach the disk.
    ForgetDuplicateRecords,
    /// The same as the first, but only for a sync whose messages have all come over a link.
    LinkAcknowledgesBeforeStoring,
}

pub(crate) struct Drive {
    journal: Journal<FaultyDisk>,
    wait_for_disk: Box<dyn Fn() + Send>,
    live_bytes: Arc<AtomicU64>,
    sabotage: Option<Sabotage>,
    owes_sync: bool,
    /// For each message written since the last sync, whether a link has brought it.
    unsynced: Vec<bool>,
}

impl Drive {
    pub(crate) fn new(
        journal: Journal<FaultyDisk>,
        wait_for_disk: impl Fn() + Send + 'static,
        live_bytes: Arc<AtomicU64>,
        sabotage: Option<Sabotage>,
    ) -> Self {
        live_bytes.store(journal.usage().live_bytes, Relaxed);
        Self {
            journal,
            wait_for_disk: Box::new(wait_for_disk),
            live_bytes,
            sabotage,
            owes_sync: false,
            unsynced: Vec::new(),
        }
    }

    fn sync_now(&mut self) -> Result<(), Error> {
        (self.wait_for_disk)();
        self.journal.sync()
    }

    /// A sync that was put off happens before the very next write or step of housekeeping.
    fn catch_up(&mut self) -> Result<(), Error> {
        if mem::take(&mut self.owes_sync) { self.sync_now() } else { Ok(()) }
    }
}

impl Store for Drive {
    fn write(&mut self, changes: &[Change]) -> Result<(), Error> {
        self.catch_up()?;
        let forgets = self.sabotage == Some(Sabotage::ForgetDuplicateRecords);
        let is_forgotten = |change: &Change| forgets && matches!(change, Change::Put { key, .. } if key[0] == b'p');
        let written = self.journal.write(&Vec::from_iter(changes.iter().filter(|it| !is_forgotten(it)).cloned()));
        self.unsynced.extend(changes.iter().filter_map(|change| match change {
            Change::Insert { message, .. } => Some(message.properties.get(PATH_PROPERTY).is_some()),
            _ => None,
        }));
        let live_bytes = self.journal.usage().live_bytes;
        self.live_bytes.store(live_bytes, Relaxed);
        trace::absorb((changes.len(), live_bytes));
        if let Err(Error::Full) = written {
            trace::note("write refused", "the disk is full");
        }
        written
    }

    fn sync(&mut self) -> Result<(), Error> {
        let unsynced = mem::take(&mut self.unsynced);
        self.owes_sync = match self.sabotage {
            Some(Sabotage::ConfirmBeforeSync) => true,
            Some(Sabotage::LinkAcknowledgesBeforeStoring) => !unsynced.is_empty() && !unsynced.contains(&false),
            _ => false,
        };
        if self.owes_sync { Ok(()) } else { self.sync_now() }
    }

    fn read(&mut self, query: &Query) -> Result<Page, Error> {
        self.journal.read(query)
    }

    fn lists(&mut self) -> Result<Vec<ListSummary>, Error> {
        self.journal.lists()
    }

    fn records(&mut self, prefix: &[u8]) -> Result<Vec<(Bytes, Bytes)>, Error> {
        self.journal.records(prefix)
    }

    fn maintain(&mut self, idle: bool) -> Result<bool, Error> {
        self.catch_up()?;
        self.journal.maintain(idle)
    }

    fn usage(&self) -> Usage {
        self.journal.usage()
    }

    fn close(&mut self) -> Result<(), Error> {
        self.journal.close()
    }
}
