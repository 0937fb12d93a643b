//! Sends that wait for room, while the rest of their connection goes on.

use std::mem;
use std::sync::Arc;

use towline_message::{Message, Millis, ProducerId};

use super::Client;
use super::transaction::{Commit, Ending, Transaction};
use crate::committer::Lifecycle;
use crate::outbox::Receipt;

/// A connection with this much held is not read from. Only sends with callbacks, or a huge window, get there.
const HOLD_LIMIT_BYTES: usize = 16 << 20;

/// Something that a producer does, and that has to keep its order.
pub(super) enum Step {
    Send(Arc<Message>, Receipt),
    Commit(Box<Commit>, Receipt),
    Record(Lifecycle),
    ConfirmWithRoom(Receipt),
}

impl Step {
    pub(super) fn commit(work: Transaction, ending: Ending, receipt: Receipt, asked_at: Millis) -> Self {
        Self::Commit(Box::new(Commit { work, ending, asked_at }), receipt)
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + if let Self::Send(message, _) = self { message.memory_bytes() } else { 0 }
    }

    fn is_one_way(&self) -> bool {
        matches!(self, Self::Send(_, Receipt::None) | Self::Commit(_, Receipt::None))
    }
}

#[derive(Default)]
pub(super) struct Hold {
    steps: Vec<Step>,
    /// Whose sends are among the steps.
    producers: foldhash::HashSet<ProducerId>,
    sessions: foldhash::HashSet<i64>,
    bytes: usize,
    has_one_way: bool,
}

impl Hold {
    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// A client that neither waits for a reply nor has a window can be slowed down in no other way.
    pub(super) fn stops_reading(&self) -> bool {
        self.has_one_way || self.bytes >= HOLD_LIMIT_BYTES
    }

    fn is_ahead_of(&self, step: &Step) -> bool {
        !self.steps.is_empty()
            && match step {
                Step::Send(message, _) => self.producers.contains(&message.id.producer),
                Step::Commit(commit, _) => commit.work.senders().any(|sender| self.producers.contains(sender)),
                Step::Record(event) => event.session().is_none_or(|session| self.sessions.contains(&session)),
                Step::ConfirmWithRoom(_) => true,
            }
    }

    fn push(&mut self, step: Step) {
        self.bytes += step.bytes();
        self.has_one_way |= step.is_one_way();
        match &step {
            Step::Send(message, _) => self.note_sender(&message.id.producer),
            Step::Commit(commit, _) => commit.work.senders().for_each(|sender| self.note_sender(sender)),
            Step::Record(_) | Step::ConfirmWithRoom(_) => {}
        }
        self.steps.push(step);
    }

    fn note_sender(&mut self, producer: &ProducerId) {
        if !self.producers.contains(producer) {
            self.producers.insert(producer.clone());
            self.sessions.insert(producer.session);
        }
    }
}

impl Client {
    pub(super) fn take_step(&mut self, step: Step) {
        let was_reading = !self.hold.stops_reading();
        self.take_or_hold(step, true);
        if was_reading && self.hold.stops_reading() {
            tracing::warn!(client = ?self.identity.client_id, "paused: it sends without waiting, and there is no room");
        }
    }

    /// Lets go on, in order, the held steps that now have room. A connection that ends has them all taken `regardless`.
    pub(super) fn release_held(&mut self, regardless: bool) {
        mem::take(&mut self.hold).steps.into_iter().for_each(|step| self.take_or_hold(step, !regardless));
    }

    fn take_or_hold(&mut self, step: Step, may_wait: bool) {
        if let Some(step) = if self.hold.is_ahead_of(&step) { Some(step) } else { self.try_step(step, may_wait) } {
            self.hold.push(step);
        }
    }

    /// Returns the step if it has to wait.
    fn try_step(&mut self, step: Step, may_wait: bool) -> Option<Step> {
        match step {
            Step::Send(ref message, ref receipt) => {
                return (!self.try_send(message, receipt, may_wait)).then_some(step);
            }
            Step::Commit(commit, receipt) => return self.try_commit(commit, receipt, may_wait),
            Step::Record(event) => self.record(event),
            Step::ConfirmWithRoom(ref receipt) if self.store_lacks_room(receipt) => return Some(step),
            Step::ConfirmWithRoom(receipt) => self.confirm(receipt),
        }
        None
    }
}
