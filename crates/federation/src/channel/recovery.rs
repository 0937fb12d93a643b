//! Ends the branches that earlier visits left on the other broker.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;
use towline_openwire::{DataStructure, TransactionOperation};

use super::Channel;
use super::batch::MAX_UNSTORED;
use super::marks::{Branch, Marks};
use super::visit::{Phase, Product, Purpose};

/// A dead connection's last prepare can take effect late, so the other broker is asked again now and then.
const PERIOD: Duration = Duration::from_secs(30);

/// Artemis frees a lost connection's client id before it takes back that connection's messages.
pub(super) fn pause(product: Product, marks: &Marks) -> Duration {
    Duration::from_millis(if product == Product::Artemis && marks.latest().is_some() { 200 } else { 0 })
}

impl Channel {
    pub(super) fn recover(&mut self, now: Instant) {
        if let Some(visit) = &mut self.visit {
            (visit.next_recovery, visit.unresolved) = (now + PERIOD, 1);
        }
        self.transact(TransactionOperation::Recover, None, Purpose::Recover);
    }

    /// Commits and rolls back in the order that keeps the messages in theirs.
    pub(super) fn resolve(&mut self, prepared: &[DataStructure]) {
        let Some(visit) = &self.visit else { return };
        let ours = prepared.iter().filter_map(|xid| match xid {
            DataStructure::TransactionId(xid) => self.marks.recognise(xid),
            _ => None,
        });
        let prepared = BTreeSet::from_iter(ours.filter(|branch| branch.visit != visit.number));
        let (stored, mut unstored): (BTreeSet<_>, _) =
            prepared.iter().partition(|&&branch| self.marks.is_stored(branch));
        // Artemis keeps a lost connection's open branches, with their messages, for minutes, and does not list them.
        if let Some((visit, mark)) = self.marks.latest().filter(|(_, mark)| {
            (visit.phase, visit.product()) == (Phase::Recovering, Product::Artemis) && !mark.is_settled
        }) {
            unstored.extend((1..=MAX_UNSTORED as u64).map(|ahead| Branch { visit, number: mark.stored + ahead }));
        }
        if let Some(visit) = &mut self.visit {
            visit.unresolved += stored.len() + unstored.len();
        }
        for branch in stored {
            self.transact(TransactionOperation::CommitTwoPhase, Some(self.marks.xid(branch)), Purpose::Resolve);
        }
        // Artemis puts a branch's messages at the head of their queue.
        for branch in unstored.into_iter().rev() {
            let purpose = if prepared.contains(&branch) { Purpose::Resolve } else { Purpose::Sweep };
            self.transact(TransactionOperation::Rollback, Some(self.marks.xid(branch)), purpose);
        }
        self.batches.in_doubt_there = prepared.len() as u64;
        self.resolved_one();
    }

    pub(super) fn resolved_one(&mut self) {
        let Some(visit) = &mut self.visit else { return };
        visit.unresolved -= 1;
        if visit.unresolved > 0 {
            return;
        }
        self.batches.in_doubt_there = 0;
        if visit.phase == Phase::Recovering {
            (visit.phase, visit.number) = (Phase::Marking, self.marks.next_visit(self.context.broker.clock().now()));
        }
    }
}
