use std::sync::Arc;

use towline_message::Millis;
use towline_store::{Entry, Position};

use super::ConsumerKey;
use crate::committer::Job;
use crate::effects::Effects;
use crate::queue::{Queue, Role, Waiting};

/// A message that has left its queue for a consumer.
pub(crate) struct Loan {
    pub(crate) queue: Arc<Queue>,
    pub(crate) position: Position,
    pub(crate) expiration: Millis,
    redeliveries: u32,
    stored: bool,
}

impl Loan {
    pub(super) fn new(queue: Arc<Queue>, position: Position, waiting: &Waiting) -> Self {
        let (expiration, redeliveries) = (waiting.message.expiration, waiting.redeliveries);
        Self { queue, position, expiration, redeliveries, stored: waiting.is_stored() }
    }

    /// Takes out a stored message that no consumer has.
    pub(crate) fn claim(queue: Arc<Queue>, entry: &Entry) -> Option<Self> {
        queue.claim(entry).then(|| Self::new(queue, entry.position, &Waiting::read(entry.clone())))
    }

    /// Whether the store has to remove the message once it is consumed.
    pub(crate) fn is_stored(&self) -> bool {
        self.stored && self.queue.role != Role::Browser
    }

    pub(crate) fn is_tracked(&self) -> bool {
        self.queue.role.may_redeliver(self.stored)
    }

    /// Forgets the message. If it is stored, the store must have removed it.
    pub(crate) fn settle(&self) {
        if self.is_tracked() {
            self.queue.settle(self.position);
        }
    }

    pub(crate) fn give_back(self, was_seen: bool, except: Option<ConsumerKey>, effects: &mut Effects) {
        if !self.is_tracked() {
            return;
        }
        let redeliveries = was_seen.then(|| self.redeliveries.saturating_add(1));
        self.queue.give_back(self.position, redeliveries, self.expiration, except, effects);
        if let Some(redeliveries) = redeliveries.filter(|_| self.stored) {
            effects.submit(Job::Recount(self.queue, self.position, redeliveries));
        }
    }
}
