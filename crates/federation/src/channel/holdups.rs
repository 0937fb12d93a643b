//! Keeps a flow for which the other broker has no room from holding up the rest.
//!
//! Batches are stored in order, so all wait behind one that cannot be prepared, even those that would make room for it.

use std::time::Duration;

use tokio::time::Instant;
use towline_openwire::TransactionOperation;

use super::Channel;
use super::batch::{Batch, Stage};
use super::flow::{Direction, FlowId};
use super::planning::is_resting;
use super::visit::Purpose;

/// How long a batch may wait for room while others wait for it.
const PATIENCE: Duration = Duration::from_secs(3);
/// A flow that was in the way rests as if it had failed this often, which is about as long as it was in the way.
const FAILURES: u32 = 4;

/// The oldest batch that awaits an answer, if it sends.
pub(super) struct Holdup {
    /// Its visit and number, and how far it has got.
    progress: (u64, u64, Stage, usize),
    senders: Vec<FlowId>,
    since: Instant,
    has_probed: bool,
}

impl Channel {
    /// A prepare is refused for the whole batch. Unless the cause names a destination, all that it sends are rested.
    pub(super) fn rest_refused_senders(&mut self, now: Instant) {
        for index in 0..self.batches.open.len() {
            let batch = &self.batches.open[index];
            let is_blamed = || batch.shares.iter().any(|share| is_resting(&self.flows[share.flow], now));
            let Some(cause) = batch.failure.clone().filter(|_| !is_blamed()) else { continue };
            let is_named = |id: &FlowId| cause.contains(&format!("{} ", self.flows[*id].key.source.0));
            let (named, others): (Vec<_>, _) = self.senders(batch).into_iter().partition(is_named);
            for id in if named.is_empty() { others } else { named } {
                self.fail(id, &cause, now);
            }
        }
    }

    /// A broker that is full says nothing. It is told from a slow line by answering a request that was made later.
    pub(super) fn watch_holdup(&mut self, now: Instant) {
        let before = self.holdup.take();
        let Some(visit) = &self.visit else { return };
        let is_probing = visit.awaited.values().any(|purpose| matches!(purpose, Purpose::Attempt));
        let batch = self.batches.open.iter().find(|batch| batch.awaited > 0);
        let progress = batch.map(|batch| (visit.number, batch.number, batch.stage, batch.awaited));
        let mut holdup = match (before, progress.zip(batch)) {
            (Some(same), _) if Some(same.progress) == progress => same,
            (_, None) => return,
            (_, Some((progress, batch))) => {
                Holdup { progress, senders: self.senders(batch), since: now, has_probed: false }
            }
        };
        if !holdup.senders.is_empty() && now - holdup.since >= PATIENCE {
            if !holdup.has_probed {
                holdup.has_probed = true;
                self.transact(TransactionOperation::Recover, None, Purpose::Attempt);
            } else if !is_probing {
                self.make_way(&holdup.senders, now);
            }
        }
        self.holdup = Some(holdup);
    }

    /// Only a new connection takes the batch back. A flow that is in nobody's way goes on waiting.
    fn make_way(&mut self, senders: &[FlowId], now: Instant) {
        const CAUSE: &str = "the other broker has no room, and holds a batch back";
        let busy = self.flows.iter().filter(|(_, flow)| flow.unsettled > 0 || !flow.held.is_empty());
        if busy.count() == 1 && self.is_carrying() {
            return self.blame_all(CAUSE);
        }
        for &id in senders {
            self.flows[id].failures = self.flows[id].failures.max(FAILURES);
            self.fail(id, CAUSE, now);
        }
        self.abandon(CAUSE);
    }

    fn senders(&self, batch: &Batch) -> Vec<FlowId> {
        let flows = batch.shares.iter().map(|share| share.flow);
        flows.filter(|id| self.flows[*id].key.direction == Direction::Out).collect()
    }
}
