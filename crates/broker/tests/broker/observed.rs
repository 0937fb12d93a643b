use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use towline_store::{Activity, Change, Error, FaultyDisk, Journal, ListSummary, Page, Query, Store, Usage};

/// A journal that shows its housekeeping to the test after the committer has taken it.
pub(crate) struct Observed(pub(crate) Journal<FaultyDisk>, pub(crate) Arc<Mutex<Activity>>);

impl Store for Observed {
    fn write(&mut self, changes: &[Change]) -> Result<(), Error> {
        self.0.write(changes)
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.0.sync()
    }

    fn read(&mut self, query: &Query) -> Result<Page, Error> {
        self.0.read(query)
    }

    fn lists(&mut self) -> Result<Vec<ListSummary>, Error> {
        self.0.lists()
    }

    fn records(&mut self, prefix: &[u8]) -> Result<Vec<(Bytes, Bytes)>, Error> {
        self.0.records(prefix)
    }

    fn maintain(&mut self, idle: bool) -> Result<bool, Error> {
        self.0.maintain(idle).inspect(|_| *self.1.lock() = self.0.activity())
    }

    fn usage(&self) -> Usage {
        self.0.usage()
    }

    fn close(&mut self) -> Result<(), Error> {
        self.0.close()
    }
}
