//! Frees the room of removed rows as they pile up. Autovacuum looks once a minute, which is gigabytes too late.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Notify;

use crate::connection::Connection;
use crate::error::Result;
use crate::lease::Terms;

/// A pass reads every index whole, so it waits for garbage in proportion to what is live, and for at least this much.
const BUSY_BYTES: u64 = 32 << 20;
const IDLE_BYTES: u64 = 1 << 20;

/// Asks for passes, and makes them.
#[derive(Default)]
pub(crate) struct Vacuum {
    asked: Notify,
    /// Giving room back to the file system locks a table, so it is done only while the store is idle.
    may_shrink: AtomicBool,
}

impl Vacuum {
    pub(crate) async fn serve(&self, terms: &Terms) -> Infallible {
        let mut idle = None;
        loop {
            self.asked.notified().await;
            // A connection that has waited may be dead, which says nothing about a new one.
            let was_connected = idle.is_some();
            match self.pass(terms, &mut idle).await {
                Ok(()) => {}
                Err(_) if was_connected => self.asked.notify_one(),
                Err(error) => tracing::warn!("cannot vacuum the store: {error}"),
            }
        }
    }

    async fn pass(&self, terms: &Terms, idle: &mut Option<Connection>) -> Result<()> {
        let connection = terms.reuse(idle).await?;
        let options = format!("SKIP_LOCKED, INDEX_CLEANUP true, TRUNCATE {}", self.may_shrink.load(Relaxed));
        connection.run(&format!("VACUUM ({options}) head, shelves, records, entries, messages")).await?;
        *idle = Some(connection);
        Ok(())
    }
}

/// Counts the bytes of removed rows.
#[derive(Default)]
pub(crate) struct Garbage {
    since_pass: u64,
    since_shrinking: u64,
}

impl Garbage {
    pub(crate) fn add(&mut self, bytes: u64) {
        self.since_pass += bytes;
        self.since_shrinking += bytes;
    }

    /// Asks for a pass if one is due.
    pub(crate) fn review(&mut self, vacuum: &Vacuum, live_bytes: u64, is_idle: bool) {
        let shrinks = is_idle && self.since_shrinking > IDLE_BYTES.max(live_bytes / 4);
        if shrinks || self.since_pass > BUSY_BYTES.max(live_bytes / 4) {
            self.since_pass = 0;
            self.since_shrinking *= u64::from(!shrinks);
            vacuum.may_shrink.store(shrinks, Relaxed);
            vacuum.asked.notify_one();
        }
    }
}
