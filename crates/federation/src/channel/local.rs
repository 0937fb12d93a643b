//! This broker's end of a channel: a client, and one write at a time.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use towline_broker::{Broker, Client, Event, Handover, Identity, Note, Outbox, Peer, Receipt};
use towline_message::Text;

use crate::names::ChannelKey;

/// How long after a refused write the next is tried.
const RETRY: Duration = Duration::from_secs(1);

/// Collects the broker's events, and wakes the channel's task.
#[derive(Default)]
pub(crate) struct Bell {
    events: Mutex<Vec<Event>>,
    notify: Notify,
}

impl Bell {
    pub(crate) async fn rung(&self) {
        self.notify.notified().await;
    }
}

impl Peer for Bell {
    fn flush(&self, outbox: &Outbox) {
        let mut events = self.events.lock();
        outbox.take(usize::MAX, &mut events);
        if !events.is_empty() {
            self.notify.notify_one();
        }
    }

    fn wake(&self) {
        self.notify.notify_one();
    }
}

type Notes = BTreeMap<Text, Option<Bytes>>;

pub(super) struct Local {
    pub(super) client: Client,
    pub(super) bell: Arc<Bell>,
    /// The notes for the next write, and those of the write under way.
    pending: Notes,
    writing: Option<Notes>,
    retry_at: Option<Instant>,
}

impl Local {
    /// Returns once whatever an earlier task of this channel had asked for is on disk, so that its notes can be read.
    pub(super) async fn connect(broker: &Broker, key: &ChannelKey) -> Self {
        let bell = Arc::<Bell>::default();
        let mut attempt = 0;
        let mut client = loop {
            let id = Text::from(format!("{}-here-{attempt}", key.connection_id(broker.site())));
            let identity = Identity { connection_id: id.clone(), client_id: id, is_link: true, ..Identity::default() };
            // Only a client that has taken this very name can be in the way.
            match broker.connect(identity, bell.clone()).await {
                Ok(client) => break client,
                Err(_) => attempt += 1,
            }
        };
        client.hand_over(Handover::default(), Receipt::Reply(0));
        client.flush();
        while mem::take(&mut *bell.events.lock()).is_empty() {
            bell.rung().await;
        }
        Self { client, bell, pending: Notes::new(), writing: None, retry_at: None }
    }

    pub(super) fn take_events(&self) -> Vec<Event> {
        mem::take(&mut self.bell.events.lock())
    }

    pub(super) fn note(&mut self, note: Note) {
        self.pending.insert(note.key, note.value);
    }

    /// Whether a note with this key has yet to reach the disk.
    pub(super) fn owes(&self, key: &Text) -> bool {
        self.pending.contains_key(key) || self.writing.as_ref().is_some_and(|notes| notes.contains_key(key))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty() && self.writing.is_none()
    }

    pub(super) fn has_notes(&self) -> bool {
        !self.pending.is_empty()
    }

    pub(super) fn may_write(&self, now: Instant) -> bool {
        self.writing.is_none() && self.retry_at.is_none_or(|time| now >= time)
    }

    /// Adds the pending notes, which are tried again if the write fails. The hand-over's own are not.
    pub(super) fn write(&mut self, mut handover: Handover) {
        handover.notes.splice(..0, self.pending.clone().into_iter().map(|(key, value)| Note { key, value }));
        self.writing = Some(mem::take(&mut self.pending));
        self.client.hand_over(handover, Receipt::Reply(0));
    }

    pub(super) fn end_write(&mut self, is_done: bool, now: Instant) {
        let mut notes = self.writing.take().unwrap_or_default();
        self.retry_at = (!is_done).then_some(now + RETRY);
        if !is_done {
            notes.append(&mut self.pending);
            self.pending = notes;
        }
    }
}
