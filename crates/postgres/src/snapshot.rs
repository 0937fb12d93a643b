//! Reads a store without its lease.

use bytes::Bytes;
use towline_store::{Change, Error, ListSummary, Page, Query, Store, Usage};

use crate::connection::Connection;
use crate::error::{DamagedRow, PostgresError, Result};
use crate::runtime::Runtime;
use crate::shelves::Shelves;
use crate::{PostgresUrl, reading, schema};

/// A group's store at one moment, as the next holder would find it: with no volatile entries.
///
/// It takes no lease and changes nothing, so a broker may go on serving. While it is open, PostgreSQL keeps every row
/// that the broker removes.
pub struct Snapshot {
    connection: Connection,
    shelves: Shelves,
    records: Vec<(Bytes, Bytes)>,
    damaged: Vec<DamagedRow>,
    runtime: Runtime,
}

impl Snapshot {
    /// Fails with [`PostgresError::NoStore`] if the group has never been opened.
    pub fn open(url: &PostgresUrl) -> Result<Self> {
        let runtime = Runtime::new()?;
        let (connection, (shelves, mut damaged), records) = runtime.block_on(async {
            let mut connection = Connection::open(url).await?;
            connection.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
            let has_lease = schema::owner(&mut connection, url).await?.is_some();
            if !has_lease || schema::state(&mut connection).await?.version == 0 {
                return Err(PostgresError::NoStore(url.group.clone()));
            }
            let shelves = Shelves::fetch_lasting(&mut connection).await?;
            let records = reading::records(&mut connection, b"").await?;
            Ok((connection, shelves, records))
        })?;
        damaged.extend(records.damaged);
        Ok(Self { connection, shelves, records: records.sound, damaged, runtime })
    }

    /// What would keep a broker from starting. A damaged record is left out, and a damaged shelf is counted anew.
    pub fn damaged_rows(&self) -> &[DamagedRow] {
        &self.damaged
    }
}

impl Store for Snapshot {
    fn write(&mut self, _: &[Change]) -> Result<(), Error> {
        Err(PostgresError::ReadOnly.into())
    }

    fn sync(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn read(&mut self, query: &Query) -> Result<Page, Error> {
        Ok(self.runtime.block_on(reading::page(&mut self.connection, &self.shelves, query))?)
    }

    fn lists(&mut self) -> Result<Vec<ListSummary>, Error> {
        Ok(self.runtime.block_on(reading::lists(&mut self.connection, &self.shelves))?)
    }

    fn records(&mut self, prefix: &[u8]) -> Result<Vec<(Bytes, Bytes)>, Error> {
        Ok(self.records.iter().filter(|(key, _)| key.starts_with(prefix)).cloned().collect())
    }

    fn maintain(&mut self, _: bool) -> Result<bool, Error> {
        Ok(false)
    }

    fn usage(&self) -> Usage {
        Usage { live_bytes: self.shelves.live_bytes, full: false }
    }

    fn close(&mut self) -> Result<(), Error> {
        Ok(self.runtime.block_on(self.connection.run("COMMIT"))?)
    }
}
