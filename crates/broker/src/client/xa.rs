//! Two-phase commit, as a transaction manager drives it.

use super::hold::Step;
use super::transaction::Ending;
use super::{Client, TransactionId};
use crate::branches::Xid;
use crate::committer::{Decision, Job};
use crate::error::{Error, ErrorKind};
use crate::outbox::Receipt;

/// XA itself allows 64.
const MAX_XID_PART_BYTES: usize = 1024;

impl Client {
    pub(super) fn enter_branch(&mut self, xid: &Xid) -> Result<(), Error> {
        if xid.global.len().max(xid.branch.len()) > MAX_XID_PART_BYTES {
            let problem = format!("each part of an Xid may have at most {MAX_XID_PART_BYTES} bytes");
            return Err(Error::new(ErrorKind::IllegalState, problem));
        }
        let (empty, limit) = (self.new_transaction(), self.rules.limits.transactions_per_connection);
        self.shared.branches.lock().enter(xid, &self.key, empty, limit, &mut self.batch.effects);
        Ok(())
    }

    /// Ends or suspends this connection's work in a branch. [`begin`](Self::begin) resumes it.
    pub fn end(&mut self, xid: &Xid) -> Result<(), Error> {
        let Some(work) = self.take_transaction(&TransactionId::Xa(xid.clone().into())) else { return Ok(()) };
        let Some(unwanted) = self.shared.branches.lock().step_out(xid, &self.key, work) else { return Ok(()) };
        unwanted.roll_back(&mut self.batch.effects);
        Err(Error::new(ErrorKind::RolledBack, format!("branch {xid} was rolled back by another connection")))
    }

    /// Prepares a branch. Success is a vote to commit, and comes once the branch is on disk. A branch with no work
    /// ends here, with [`ReadOnly`](crate::Event::ReadOnly).
    pub fn prepare(&mut self, xid: &Xid, receipt: Receipt) {
        match self.end(xid).and_then(|()| self.shared.branches.lock().complete(xid, true)) {
            Ok(Some(work)) => self.take_step(Step::commit(work, Ending::Prepare(xid.clone()), receipt, self.now())),
            Ok(None) => self.decide(xid, Decision::Prepare, false, receipt),
            Err(error) => self.answer(receipt, Err(error)),
        }
    }

    pub(super) fn commit_in_one_phase(&mut self, xid: &Xid, receipt: Receipt) {
        match self.end(xid).and_then(|()| self.shared.branches.lock().complete(xid, false)) {
            Ok(Some(work)) => self.take_step(Step::commit(work, Ending::OnePhase, receipt, self.now())),
            Ok(None) => self.decide(xid, Decision::Commit, false, receipt),
            Err(error) => self.answer(receipt, Err(error)),
        }
    }

    /// Commits a prepared branch, whichever connection prepared it.
    pub fn commit_prepared(&mut self, xid: &Xid, receipt: Receipt) {
        let is_open = self.shared.branches.lock().contains(xid);
        self.decide(xid, Decision::Commit, is_open, receipt);
    }

    pub(super) fn roll_back_branch(&mut self, xid: &Xid, receipt: Receipt) {
        let was_in_it = self.end(xid).is_err();
        let was_open = self.shared.branches.lock().roll_back(xid, &mut self.batch.effects);
        self.decide(xid, Decision::RollBack, was_open || was_in_it, receipt);
    }

    /// Rolls back what a connection that ends has left open. The branches that it is still in cannot commit without it.
    pub(super) fn abandon_transactions(&mut self, is_lost: bool) {
        let mut branches = self.shared.branches.lock();
        for (id, mut work) in self.transactions.drain() {
            work.fail(&Error::new(ErrorKind::RolledBack, "a connection ended while it was in it"));
            let unwanted = match id {
                TransactionId::Xa(xid) => branches.step_out(&xid, &self.key, work),
                TransactionId::Local(_) => Some(work),
            };
            unwanted.into_iter().for_each(|work| work.roll_back(&mut self.batch.effects));
        }
        branches.leave(&self.key, is_lost, &mut self.batch.effects);
    }

    /// Asks for the prepared branches, which come in [`InDoubt`](crate::Event::InDoubt).
    pub fn recover(&mut self, receipt: Receipt) {
        let ticket = self.ticket(0);
        self.submit(Job::Recover { ticket, receipt });
    }

    /// Only the committer knows which branches are prepared.
    fn decide(&mut self, xid: &Xid, decision: Decision, was_open: bool, receipt: Receipt) {
        let (ticket, connection, xid) = (self.ticket(0), self.key.clone(), Box::new(xid.clone()));
        self.submit(Job::Decide { ticket, connection, xid, decision, was_open, receipt });
    }
}
