//! Recognises the sends that a client repeats after a reconnect or a restart.
//!
//! Each connection has a [`Trail`], written together with its messages. The committer alone keeps the ledger, so the
//! check and the write cannot be parted.

use std::collections::BTreeSet;
use std::time::Duration;

use towline_message::{Millis, Text};
use towline_store::{Change, Error, Store};

use super::trail::{ProducerKey, Trail};
use crate::HashMap;
use crate::config::millis;
use crate::record::{Reader, Table};

/// Past this many lost connections, the trail of the one lost longest ago is dropped before its time.
const MAX_LOST: usize = 100_000;

/// Names a send within its connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub(crate) producer: ProducerKey,
    pub(crate) sequence: i64,
}

/// What happened to a connection or to a part of it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Lifecycle {
    Connected,
    ProducerOpened(ProducerKey),
    /// A send was refused before it reached the store, so a repeat of it is not to be confirmed.
    Refused(Stamp),
    ProducerClosed(ProducerKey),
    SessionClosed(i64),
    /// It may come back.
    Lost,
    Closed,
}

impl Lifecycle {
    /// The one session whose sends it must not overtake, if it is only one.
    pub(crate) fn session(self) -> Option<i64> {
        match self {
            Self::ProducerOpened((session, _)) | Self::ProducerClosed((session, _)) | Self::SessionClosed(session) => {
                Some(session)
            }
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    trails: HashMap<Text, Trail>,
    /// The connections that are away, by when they were lost.
    lost: BTreeSet<(Millis, Text)>,
}

impl Ledger {
    /// Reads the ledger back. Connections that were there when the broker ended count as lost from `now`.
    pub(super) fn load(store: &mut dyn Store, now: Millis, changes: &mut Vec<Change>) -> Result<Self, Error> {
        let mut ledger = Self::default();
        for (key, value) in store.records(&[Table::Connection as u8])? {
            ledger.trails.insert(Reader::key(&key).text()?, Trail::load(&value)?);
        }
        for (key, value) in store.records(&[Table::Producer as u8])? {
            ledger.trail(&Reader::key(&key).text()?).load_mark(key, &value)?;
        }
        for (key, value) in store.records(&[Table::Resolved as u8])? {
            let mut names = Reader::key(&key);
            ledger.trail(&names.text()?).resolved.load(names, &value)?;
        }
        let mut connections: Vec<Text> = ledger.trails.keys().cloned().collect();
        connections.sort();
        for connection in connections {
            ledger.record(&connection, Lifecycle::Lost, now, changes);
        }
        Ok(ledger)
    }

    pub(super) fn trail(&mut self, connection: &Text) -> &mut Trail {
        self.trails.entry(connection.clone()).or_default()
    }

    pub(super) fn existing_trail(&mut self, connection: &Text) -> Option<&mut Trail> {
        self.trails.get_mut(connection)
    }

    pub(super) fn record(&mut self, connection: &Text, event: Lifecycle, now: Millis, changes: &mut Vec<Change>) {
        let trail = self.trails.entry(connection.clone()).or_default();
        match event {
            Lifecycle::Connected => {
                if let Some(lost_at) = trail.resume() {
                    self.lost.remove(&(lost_at, connection.clone()));
                }
            }
            Lifecycle::ProducerOpened(producer) => trail.open_producer(producer),
            Lifecycle::Refused(stamp) => {
                if trail.admit(stamp) {
                    trail.withdraw(stamp);
                }
            }
            Lifecycle::ProducerClosed(producer) => trail.close_producer(producer, changes),
            Lifecycle::SessionClosed(session) => trail.close_session(session, changes),
            Lifecycle::Lost if trail.has_sent() => drop(self.lost.insert((trail.suspend(now), connection.clone()))),
            Lifecycle::Lost | Lifecycle::Closed => return self.forget(connection, changes),
        }
        trail.save(connection, changes);
    }

    /// Drops the trails of connections that have been away for `window`.
    pub(super) fn expire(&mut self, now: Millis, window: Duration, changes: &mut Vec<Change>) {
        let cutoff = now.saturating_sub(millis(window));
        let mut early = 0;
        while let Some(&(lost_at, _)) = self.lost.first()
            && (lost_at <= cutoff || self.lost.len() > MAX_LOST)
            && let Some((_, connection)) = self.lost.pop_first()
        {
            early += usize::from(lost_at > cutoff);
            self.forget(&connection, changes);
        }
        if early > 0 {
            tracing::warn!(
                "over {MAX_LOST} connections were lost: repeated sends of the oldest {early} will not be recognised"
            );
        }
    }

    fn forget(&mut self, connection: &Text, changes: &mut Vec<Change>) {
        if let Some(trail) = self.trails.remove(connection) {
            trail.erase(connection, changes);
        }
    }
}
