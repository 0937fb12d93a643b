//! The store of the lease's holder. Writes gather in memory, and a sync sends them in one round trip.

use std::mem;

use bytes::Bytes;
use towline_store::{Change, Error, ListSummary, Page, Position, Query, Store, Usage};

use crate::entries::Item;
use crate::error::{PostgresError, Result};
use crate::keeper::Keeper;
use crate::pending::{Pending, Sources};
use crate::reading::Records;
use crate::session::Session;
use crate::shelves::Shelves;
use crate::step::Step;
use crate::vacuum::Garbage;
use crate::{Lease, reading};

/// Writes that have gathered to either size are sent without waiting for a sync.
const GATHERED_BYTES: usize = 16 << 20;
const GATHERED_EDITS: usize = 50_000;
/// Leaves room for the other parameters within the 1 GiB that a statement may take.
const MAX_MESSAGE_BYTES: usize = 1_000_000_000;
/// How many entries of a discarded shelf one step of housekeeping removes. It takes a few milliseconds.
const PURGE_ENTRIES: usize = 500;

/// A [`Store`] in PostgreSQL. It holds its group's lease until it is closed or dropped, or cannot renew it.
pub struct PostgresStore {
    // Dropped first, so that an open transaction has ended before the lease is free.
    session: Session,
    keeper: Keeper,
    pending: Pending,
    shelves: Shelves,
    /// No entry in the database has a higher one.
    last_sequence: u64,
    /// The discarded shelf that is being emptied, and how far that has come.
    purged_to: (i64, Position),
    garbage: Garbage,
}

impl PostgresStore {
    pub(crate) fn open(keeper: Keeper) -> Result<Self> {
        let mut session = Session::open(keeper.lease.clone())?;
        let (shelves, lists, last_message) = session.read(async |connection| {
            let shelves = Shelves::from_rows(&Shelves::fetch(connection).await?);
            let lists = reading::lists(connection, &shelves).await?;
            // The head has no checksum, and an id that is taken would fail every write.
            let last_message = "SELECT greatest(last_message, (SELECT max(id) FROM messages)) FROM head";
            Ok((shelves, lists, connection.run_for_number(last_message).await?))
        })?;
        Ok(Self {
            session,
            keeper,
            pending: Pending::numbering_from(last_message.unwrap_or(0) + 1),
            shelves,
            last_sequence: lists.iter().map(|list| list.last_sequence).max().unwrap_or(0),
            purged_to: (0, Position::START),
            garbage: Garbage::default(),
        })
    }

    /// The lease, which a thread of the store's renews.
    pub fn lease(&self) -> &Lease {
        &self.keeper.lease
    }

    /// Puts all writes from here to the next [`sync`](Store::sync) or [`close`](Store::close) into one transaction,
    /// however large. If the store fails or is dropped before that, none of them is kept.
    pub fn begin(&mut self) -> Result<(), Error> {
        self.sync()?;
        self.session.read(async |connection| connection.run("BEGIN").await)?;
        self.session.begun_at = Some(self.session.step);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if self.lease().is_held() { Ok(()) } else { Err(self.lease().lapse()) }
    }

    /// Sends what has gathered. Outside [`begin`](Self::begin), that commits it.
    fn flush(&mut self) -> Result<()> {
        self.check()?;
        let successor = self.pending.successor();
        let pending = mem::replace(&mut self.pending, successor);
        let steps = Step::plan(&pending, &mut self.shelves, &mut self.last_sequence);
        if steps.is_empty() { Ok(()) } else { self.send(&steps) }
    }

    fn send(&mut self, steps: &[Step]) -> Result<()> {
        let (epoch, first) = (self.lease().epoch(), self.session.step + 1);
        let needs_transaction = steps.len() > 1 && self.session.begun_at.is_none();
        let (rows, is_whole_table) =
            self.session.run(steps.iter().map(Step::may_take).sum(), async |connection, last_committed| {
                if last_committed >= first {
                    // Only the reply was lost.
                    return Ok((Shelves::fetch(connection).await?, true));
                }
                if needs_transaction {
                    connection.run("BEGIN").await?;
                }
                let mut changed = Vec::new();
                for (number, step) in (first..).zip(steps) {
                    changed = step.apply(connection, epoch, number).await?;
                }
                if needs_transaction {
                    connection.run("COMMIT").await?;
                }
                Ok((changed, false))
            })?;
        self.session.step += steps.len() as i64;

        let with_additions = self.shelves.live_bytes + steps.iter().map(Step::added_bytes).sum::<u64>();
        if is_whole_table {
            self.shelves = Shelves::from_rows(&rows);
        } else {
            rows.iter().for_each(|row| self.shelves.update(row));
        }
        let removed_bytes = with_additions.saturating_sub(self.shelves.live_bytes);
        self.garbage.add(removed_bytes + steps.iter().map(Step::garbage_bytes).sum::<u64>());
        Ok(())
    }

    /// Removes some entries of a discarded shelf.
    fn purge(&mut self, shelf: i64) -> Result<()> {
        // Starting over each time would walk all those already removed.
        let start = if self.purged_to.0 == shelf { self.purged_to.1 } else { Position::START };
        let range = start..Position::END;
        let items =
            self.session.read(async |connection| Item::first(connection, shelf, &range, PURGE_ENTRIES).await)?;
        let Some(last) = items.last() else {
            self.shelves.discarded.remove(&shelf);
            return Ok(());
        };
        self.purged_to = if items.len() < PURGE_ENTRIES { (0, Position::START) } else { (shelf, last.position) };
        self.garbage.add(items.iter().map(|item| u64::from(item.bytes)).sum());
        self.send(&[Step::purge(shelf, &items)])
    }
}

impl Store for PostgresStore {
    fn write(&mut self, changes: &[Change]) -> Result<(), Error> {
        self.check()?;
        for change in changes {
            if let Change::Insert { message, .. } = change
                && message.memory_bytes() > MAX_MESSAGE_BYTES
            {
                let failure = PostgresError::TooLarge(message.memory_bytes());
                self.lease().end(&failure.to_string());
                return Err(failure.into());
            }
        }
        let (unknown, shelves) = (self.pending.unknown_sources(changes), &self.shelves);
        let sources = if unknown.is_empty() {
            Sources::new()
        } else {
            self.session.read(async |connection| reading::find(connection, shelves, &unknown).await)?
        };
        changes.iter().for_each(|change| self.pending.add(change, &sources));
        if self.pending.bodies.len() >= GATHERED_BYTES || self.pending.edits.len() >= GATHERED_EDITS {
            self.flush()?;
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.flush()?;
        Ok(self.session.commit()?)
    }

    fn read(&mut self, query: &Query) -> Result<Page, Error> {
        self.check()?;
        if self.pending.affects(query) {
            self.flush()?;
        }
        Ok(self.session.read(async |connection| reading::page(connection, &self.shelves, query).await)?)
    }

    fn lists(&mut self) -> Result<Vec<ListSummary>, Error> {
        self.flush()?;
        Ok(self.session.read(async |connection| reading::lists(connection, &self.shelves).await)?)
    }

    fn records(&mut self, prefix: &[u8]) -> Result<Vec<(Bytes, Bytes)>, Error> {
        self.flush()?;
        Ok(self.session.read(async |connection| {
            let Records { sound, mut damaged } = reading::records(connection, prefix).await?;
            damaged.pop().map_or(Ok(sound), |row| Err(row.into()))
        })?)
    }

    fn maintain(&mut self, idle: bool) -> Result<bool, Error> {
        self.check()?;
        if let Some(&shelf) = self.shelves.discarded.first() {
            self.purge(shelf)?;
        }
        let has_more = !self.shelves.discarded.is_empty();
        self.garbage.review(&self.keeper.vacuum, self.shelves.live_bytes, idle && !has_more);
        Ok(has_more)
    }

    /// A removal counts from the sync that follows it.
    fn usage(&self) -> Usage {
        Usage { live_bytes: self.shelves.live_bytes + self.pending.bodies.len() as u64, full: false }
    }

    fn close(&mut self) -> Result<(), Error> {
        self.sync()?;
        self.keeper.release();
        Ok(())
    }
}
