//! Transactions. Nothing of one reaches the store before its commit or its prepare, which is a single write.

use std::mem;
use std::sync::Arc;

use towline_message::{Message, Millis, ProducerId};
use towline_store::MAX_WRITE_ENTRIES;

use super::Client;
use super::hold::Step;
use super::produce::{check_reply_to, entries, missing};
use super::room::Verdict;
use crate::branches::Xid;
use crate::committer::{Acknowledgements, Job, Lifecycle, Proposal, Send};
use crate::directory::Routes;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::memory::Charge;
use crate::outbox::Receipt;
use crate::queue::resident_bytes;
use crate::schedule::Plan;

/// Names a transaction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TransactionId {
    /// One that its connection runs alone.
    Local(i64),
    /// A branch of a distributed one.
    Xa(Arc<Xid>),
}

pub(crate) struct Transaction {
    messages: Vec<Arc<Message>>,
    charge: Charge,
    pub(super) acknowledgements: Acknowledgements,
    /// What is to be recorded once it has ended.
    pub(super) afterwards: Vec<Lifecycle>,
    /// Why it can no longer commit.
    failure: Option<Error>,
}

pub(super) enum Ending {
    Local,
    OnePhase,
    Prepare(Xid),
}

/// A transaction on its way to the store.
pub(super) struct Commit {
    pub(super) work: Transaction,
    pub(super) ending: Ending,
    pub(super) asked_at: Millis,
}

impl Transaction {
    pub(super) fn senders(&self) -> impl Iterator<Item = &ProducerId> {
        self.messages.iter().map(|message| &message.id.producer)
    }

    pub(super) fn session(&self) -> Option<i64> {
        self.senders().next().map(|sender| sender.session)
    }

    pub(crate) fn consumes(&self) -> bool {
        self.acknowledgements.count() > 0
    }

    pub(crate) fn fail(&mut self, cause: &Error) {
        self.failure.get_or_insert_with(|| cause.clone());
        self.messages = Vec::new();
        self.charge.set(0);
    }

    pub(crate) fn roll_back(self, effects: &mut Effects) {
        self.acknowledgements.undo(effects);
    }

    /// Adds the work that was done after this.
    pub(crate) fn absorb(&mut self, mut later: Self) {
        self.acknowledgements.append(later.acknowledgements);
        self.messages.append(&mut later.messages);
        self.charge.add(later.charge.bytes());
        if let Some(cause) = self.failure.take().or(later.failure) {
            self.fail(&cause);
        }
    }

    fn add(&mut self, message: Arc<Message>) -> Result<(), Error> {
        let (bytes, budget) = (message.memory_bytes(), self.charge.budget());
        if budget.used() + bytes > budget.limit() {
            let problem = format!("open transactions would hold more than their limit of {} bytes", budget.limit());
            return Err(Error::new(ErrorKind::NoRoom, problem));
        }
        if self.failure.is_none() {
            self.charge.add(bytes);
            self.messages.push(message);
        }
        Ok(())
    }
}

impl Client {
    /// Begins a transaction, unless it has begun. An XA branch may be one that is suspended, or another connection's.
    pub fn begin(&mut self, id: TransactionId) -> Result<(), Error> {
        if !self.transactions.contains_key(&id) {
            let limit = self.rules.limits.transactions_per_connection;
            Error::check_limit(self.transactions.len(), limit, "open transactions for a connection")?;
            if let TransactionId::Xa(xid) = &id {
                self.enter_branch(xid)?;
            }
            self.transactions.insert(id, self.new_transaction());
        }
        Ok(())
    }

    /// Commits in one phase. The receipt is answered once that is on disk; any error means that it was not committed.
    pub fn commit(&mut self, id: &TransactionId, receipt: Receipt) {
        if let TransactionId::Xa(xid) = id {
            return self.commit_in_one_phase(xid, receipt);
        }
        let Some(mut work) = self.transactions.remove(id) else {
            return self.answer(receipt, Err(Error::new(ErrorKind::RolledBack, not_begun(id).to_string())));
        };
        let afterwards = mem::take(&mut work.afterwards);
        self.take_step(Step::commit(work, Ending::Local, receipt, self.now()));
        afterwards.into_iter().for_each(|event| self.take_step(Step::Record(event)));
    }

    /// Rolls back. The consumers keep the messages that they had acknowledged, and redeliver them themselves.
    pub fn roll_back(&mut self, id: &TransactionId, receipt: Receipt) {
        if let TransactionId::Xa(xid) = id {
            return self.roll_back_branch(xid, receipt);
        }
        if let Some(work) = self.take_transaction(id) {
            work.roll_back(&mut self.batch.effects);
        }
        self.answer(receipt, Ok(()));
    }

    pub(super) fn new_transaction(&self) -> Transaction {
        Transaction {
            messages: Vec::new(),
            charge: Charge::new(&self.shared.transaction_memory),
            acknowledgements: Acknowledgements::default(),
            afterwards: Vec::new(),
            failure: None,
        }
    }

    /// Removes a transaction whose sends will not be recorded under their producers.
    pub(super) fn take_transaction(&mut self, id: &TransactionId) -> Option<Transaction> {
        let mut work = self.transactions.remove(id)?;
        work.afterwards.drain(..).for_each(|event| self.take_step(Step::Record(event)));
        Some(work)
    }

    pub(super) fn send_in(&mut self, id: &TransactionId, message: Arc<Message>, receipt: Receipt) {
        let outcome = self.transactions.get_mut(id).ok_or_else(|| not_begun(id)).and_then(|transaction| {
            let route = check_reply_to(&message)
                .and_then(|()| self.routes.get(&message.destination, &self.shared, &mut self.batch.effects));
            let added = route.and_then(|route| match &route.missing {
                Some(gone) => Err(missing(gone)),
                None => Plan::check(&message, &self.shared.clock).and_then(|()| transaction.add(message)),
            });
            // An application that is not told of the failure must not commit the rest.
            added.inspect_err(|error| {
                if !matches!(receipt, Receipt::Reply(_)) {
                    transaction.fail(error);
                }
            })
        });
        self.outbox.answer(receipt, outcome, &mut self.batch.effects);
    }

    /// Hands a transaction to the committer, or returns it if it has to wait for room.
    pub(super) fn try_commit(&mut self, commit: Box<Commit>, receipt: Receipt, may_wait: bool) -> Option<Step> {
        let sends = self.address_all(&commit).and_then(|sends| {
            // A transaction that consumes may pass a limit: it could be the only way to make room.
            if !may_wait || commit.work.consumes() {
                return Ok(Some(sends));
            }
            match self.verdict(sends.iter().flat_map(|send| &send.parcels), &receipt, commit.asked_at) {
                Verdict::Go => Ok(Some(sends)),
                Verdict::Wait => Ok(None),
                Verdict::Refuse(error) => Err(error),
            }
        });
        let Some(sends) = sends.transpose() else { return Some(Step::Commit(commit, receipt)) };
        let sends = sends.map_err(|cause| Error::new(ErrorKind::RolledBack, format!("rolled back because {cause}")));

        let Commit { work: Transaction { messages, charge, acknowledgements, .. }, ending, .. } = *commit;
        let (ticket, connection) = (self.ticket(charge.bytes()), self.key.clone());
        match (ending, sends) {
            (Ending::Prepare(xid), sends) => {
                let sends = self.shared.branches.lock().end_preparing(&xid).and(sends);
                let (client_id, messages) = (self.identity.client_id.clone(), sends.map(|_| messages));
                let proposal = Proposal { xid, connection, client_id, messages, acknowledgements };
                self.submit(Job::Prepare { ticket, proposal: Box::new(proposal), receipt });
            }
            (_, Ok(sends)) => {
                self.submit(Job::Commit { ticket, connection, sends, acknowledgements, notes: Vec::new(), receipt })
            }
            (_, Err(error)) => {
                acknowledgements.undo(&mut self.batch.effects);
                self.answer(receipt, Err(error));
            }
        }
        None
    }

    /// Messages are addressed only now, so they go to whoever subscribes at the time of the commit.
    fn address_all(&mut self, Commit { work, ending, .. }: &Commit) -> Result<Vec<Send>, Error> {
        work.failure.clone().map_or(Ok(()), Err)?;
        // They arrive all at once, so no queue would see in time that they are too many for memory.
        let spill = work.charge.bytes() > resident_bytes(&self.shared.memory);
        // A branch's sends were checked against the rights of whoever made them.
        let (is_local, mut unchecked) = (matches!(ending, Ending::Local), Routes::default());
        let mut size = work.acknowledgements.count();
        let mut sends = Vec::with_capacity(work.messages.len());
        for message in &work.messages {
            // A temporary destination may have gone since the send, and with it the need.
            let routes = if is_local { &mut self.routes } else { &mut unchecked };
            let route = routes.get(&message.destination, &self.shared, &mut self.batch.effects)?;
            let parcels = route.address_or_schedule(message, &self.identity.client_id, spill, &self.shared)?;
            size += entries(&parcels).max(1);
            check_size(size)?;
            // Branches end in any order, so a producer's mark cannot stand for their sends.
            let stamp = self.stamp(message, &Receipt::None).filter(|_| is_local);
            sends.push(Send { parcels, stamp, receipt: Receipt::None });
        }
        Ok(sends)
    }
}

/// A transaction is one write, so it has to fit in one.
pub(super) fn check_size(entries: usize) -> Result<(), Error> {
    let problem =
        || format!("a transaction may add or remove at most {MAX_WRITE_ENTRIES} messages, counted once for each queue");
    if entries <= MAX_WRITE_ENTRIES { Ok(()) } else { Err(Error::new(ErrorKind::NoRoom, problem())) }
}

pub(super) fn not_begun(id: &TransactionId) -> Error {
    let problem = match id {
        TransactionId::Local(number) => format!("transaction {number} has not begun"),
        TransactionId::Xa(xid) => format!("this connection is not in branch {xid}"),
    };
    Error::new(ErrorKind::IllegalState, problem)
}
