//! Sends that wait for room on disk, while the rest of their connection goes on.

use std::collections::VecDeque;
use std::sync::Arc;

use towline_message::{Message, ProducerId};

use super::Client;
use super::transaction::Transaction;
use crate::HashMap;
use crate::committer::Lifecycle;
use crate::outbox::Receipt;

/// A connection with this much held is not read from. Only sends with callbacks, or a huge window, get there.
const HOLD_LIMIT_BYTES: usize = 16 << 20;

/// Something that a producer does, and that has to keep its order.
pub(super) enum Step {
    Send(Arc<Message>, Receipt),
    Commit(Box<Transaction>, Receipt),
    Record(Lifecycle),
    ConfirmWithRoom(Receipt),
}

impl Step {
    fn bytes(&self) -> usize {
        size_of::<Self>() + if let Self::Send(message, _) = self { message.memory_bytes() } else { 0 }
    }

    fn is_one_way(&self) -> bool {
        matches!(self, Self::Send(_, Receipt::None) | Self::Commit(_, Receipt::None))
    }
}

#[derive(Default)]
pub(super) struct Hold {
    steps: VecDeque<Step>,
    /// How many of the steps are sends of each producer.
    producers: HashMap<ProducerId, usize>,
    bytes: usize,
    one_way: usize,
}

impl Hold {
    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }
    /// A client that neither waits for a reply nor has a window can be slowed down in no other way.
    pub(super) fn stops_reading(&self) -> bool {
        self.one_way > 0 || self.bytes >= HOLD_LIMIT_BYTES
    }

    fn is_ahead_of(&self, step: &Step) -> bool {
        !self.steps.is_empty()
            && match step {
                Step::Send(message, _) => self.producers.contains_key(&message.id.producer),
                Step::Commit(transaction, _) => transaction.senders().any(|sender| self.producers.contains_key(sender)),
                Step::Record(_) | Step::ConfirmWithRoom(_) => true,
            }
    }

    fn count_in(&mut self, step: &Step) {
        self.bytes += step.bytes();
        self.one_way += usize::from(step.is_one_way());
        if let Step::Send(message, _) = step {
            *self.producers.entry(message.id.producer.clone()).or_default() += 1;
        }
    }

    fn count_out(&mut self, step: &Step) {
        self.bytes -= step.bytes();
        self.one_way -= usize::from(step.is_one_way());
        if let Step::Send(message, _) = step
            && let Some(count) = self.producers.get_mut(&message.id.producer)
        {
            *count -= 1;
            if *count == 0 {
                self.producers.remove(&message.id.producer);
            }
        }
    }
}

impl Client {
    pub(super) fn take_step(&mut self, step: Step) {
        let waiting = if self.hold.is_ahead_of(&step) { Some(step) } else { self.try_step(step, true) };
        let Some(step) = waiting else { return };
        let was_reading = !self.hold.stops_reading();
        self.hold.count_in(&step);
        self.hold.steps.push_back(step);
        if was_reading && self.hold.stops_reading() {
            tracing::warn!(client = ?self.identity.client_id, "paused: it sends without waiting, and the store has no room");
        }
    }

    /// Lets held steps go on, in order, while there is room. A connection that ends has them all taken `regardless`.
    pub(super) fn release_held(&mut self, regardless: bool) {
        while let Some(step) = self.hold.steps.pop_front() {
            self.hold.count_out(&step);
            if let Some(step) = self.try_step(step, !regardless) {
                self.hold.count_in(&step);
                return self.hold.steps.push_front(step);
            }
        }
    }

    /// Returns the step if it has to wait.
    fn try_step(&mut self, step: Step, may_wait: bool) -> Option<Step> {
        match step {
            Step::Send(ref message, ref receipt) => {
                return (!self.try_send(message, receipt, may_wait)).then_some(step);
            }
            Step::Commit(ref transaction, ref receipt)
                if may_wait && self.lacks_room(receipt) && self.adds_to_store(transaction) =>
            {
                return Some(step);
            }
            Step::Commit(transaction, receipt) => self.submit_commit(*transaction, receipt),
            Step::Record(event) => self.record(event),
            Step::ConfirmWithRoom(ref receipt) if self.lacks_room(receipt) => return Some(step),
            Step::ConfirmWithRoom(receipt) => self.confirm(receipt),
        }
        None
    }
}
