//! Two-phase commit, as a transaction manager drives it.

use super::hold::Step;
use super::transaction::Ending;
use super::{Client, TransactionId};
use crate::branches::Xid;
use crate::committer::{Decision, Job};
use crate::error::{Error, ErrorKind};
use crate::outbox::{Event, Receipt};

/// XA itself allows 64.
const MAX_XID_PART_BYTES: usize = 1024;

impl Client {
    pub(super) fn enter_branch(&mut self, xid: &Xid) -> Result<(), Error> {
        if xid.global.len().max(xid.branch.len()) > MAX_XID_PART_BYTES {
            let problem = format!("each part of an Xid may have at most {MAX_XID_PART_BYTES} bytes");
            return Err(Error::new(ErrorKind::IllegalState, problem));
        }
        let mut branches = self.shared.branches.lock();
        if !branches.has_joined(xid, &self.key) {
            let local = self.transactions.keys().filter(|id| matches!(id, TransactionId::Local(_))).count();
            self.check_transactions(local + branches.joined_by(&self.key))?;
        }
        branches.enter(xid, &self.key, self.new_transaction());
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
    /// ends here, with [`Event::ReadOnly`].
    pub fn prepare(&mut self, xid: &Xid, receipt: Receipt) {
        match self.end(xid).and_then(|()| self.shared.branches.lock().complete(xid)) {
            Ok(Some(work)) if work.is_empty() => self.outbox.push(Event::ReadOnly(receipt), &mut self.batch.effects),
            Ok(Some(work)) => self.take_step(Step::commit(work, Ending::Prepare(xid.clone()), receipt, self.now())),
            Ok(None) => self.decide(xid, Decision::Prepare, false, receipt),
            Err(error) => self.answer(receipt, Err(error)),
        }
    }

    pub(super) fn commit_in_one_phase(&mut self, xid: &Xid, receipt: Receipt) {
        match self.end(xid).and_then(|()| self.shared.branches.lock().complete(xid)) {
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
        let work = self.shared.branches.lock().remove(xid);
        let was_open = work.map(|work| work.roll_back(&mut self.batch.effects)).is_some();
        self.decide(xid, Decision::RollBack, was_open || was_in_it, receipt);
    }

    /// Asks for the prepared branches, which come in [`Event::InDoubt`].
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
