//! Local transactions. Nothing of one reaches the store before its commit, which is a single write.

use std::mem;
use std::sync::Arc;

use towline_message::{Message, ProducerId};
use towline_store::MAX_WRITE_ENTRIES;

use super::Client;
use super::hold::Step;
use super::produce::{entries, missing};
use crate::committer::{Acknowledgements, Job, Lifecycle, Send};
use crate::directory::Parcel;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::memory::{Budget, Charge};
use crate::outbox::Receipt;
use crate::queue::resident_bytes;

/// Names a transaction within its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TransactionId(pub i64);

pub(super) struct Transaction {
    messages: Vec<Arc<Message>>,
    charge: Charge,
    pub(super) acknowledgements: Acknowledgements,
    /// What is to be recorded once it has ended.
    pub(super) afterwards: Vec<Lifecycle>,
    /// Why it can no longer commit.
    failure: Option<Error>,
}

impl Transaction {
    pub(super) fn senders(&self) -> impl Iterator<Item = &ProducerId> {
        self.messages.iter().map(|message| &message.id.producer)
    }

    pub(super) fn is_of_session(&self, session: i64) -> bool {
        self.senders().next().is_some_and(|sender| sender.session == session)
    }

    /// Its messages arrive all at once, so no queue would see in time that they are too many for memory.
    fn must_spill(&self, memory: &Budget) -> bool {
        self.charge.bytes() > resident_bytes(memory)
    }

    pub(super) fn fail(&mut self, cause: &Error) {
        self.failure.get_or_insert_with(|| cause.clone());
        self.messages = Vec::new();
        self.charge.set(0);
    }

    pub(super) fn roll_back(self, effects: &mut Effects) {
        self.acknowledgements.undo(effects);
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
    /// Begins a transaction, unless it has begun.
    pub fn begin(&mut self, id: TransactionId) {
        self.transactions.entry(id).or_insert_with(|| Transaction {
            messages: Vec::new(),
            charge: Charge::new(&self.shared.transaction_memory),
            acknowledgements: Acknowledgements::default(),
            afterwards: Vec::new(),
            failure: None,
        });
    }

    /// Commits a transaction. The receipt is answered once that is on disk; any error means that it was rolled back.
    pub fn commit(&mut self, id: TransactionId, receipt: Receipt) {
        let Some(mut transaction) = self.transactions.remove(&id) else {
            return self.answer(receipt, Err(Error::new(ErrorKind::RolledBack, not_begun(id).to_string())));
        };
        let afterwards = mem::take(&mut transaction.afterwards);
        match transaction.failure.take() {
            None => self.take_step(Step::Commit(Box::new(transaction), receipt)),
            Some(cause) => self.refuse_commit(transaction.acknowledgements, receipt, &cause),
        }
        afterwards.into_iter().for_each(|event| self.take_step(Step::Record(event)));
    }

    /// Rolls a transaction back, if it has begun. Its consumers keep their messages, and redeliver them themselves.
    pub fn roll_back(&mut self, id: TransactionId) {
        if let Some(mut transaction) = self.transactions.remove(&id) {
            transaction.afterwards.drain(..).for_each(|event| self.take_step(Step::Record(event)));
            transaction.roll_back(&mut self.batch.effects);
        }
    }

    pub(super) fn send_in(&mut self, id: TransactionId, message: Arc<Message>, receipt: Receipt) {
        let outcome = self.transactions.get_mut(&id).ok_or_else(|| not_begun(id)).and_then(|transaction| {
            let route = self.routes.get(&message.destination, &self.shared, &mut self.batch.effects);
            let added = route.and_then(|route| match &route.missing {
                Some(gone) => Err(missing(gone)),
                None => transaction.add(message),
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

    /// A transaction that consumes may pass the store's limit: it could be the only way to make room.
    pub(super) fn adds_to_store(&mut self, transaction: &Transaction) -> bool {
        let spill = transaction.must_spill(&self.shared.memory);
        let needs_store =
            |message| self.address(message, spill).is_ok_and(|(parcels, _)| parcels.iter().any(Parcel::needs_store));
        transaction.acknowledgements.count() == 0 && transaction.messages.iter().any(needs_store)
    }

    /// Messages are addressed only now, so they go to whoever subscribes at the time of the commit.
    pub(super) fn submit_commit(&mut self, transaction: Transaction, receipt: Receipt) {
        let spill = transaction.must_spill(&self.shared.memory);
        let Transaction { messages, charge, acknowledgements, .. } = transaction;
        let mut size = acknowledgements.count();
        let mut sends = Vec::with_capacity(messages.len());
        for message in messages {
            // Its destination was checked when it was sent. A temporary one may have gone since, and with it the need.
            let parcels = self.address(&message, spill).map(|(parcels, _)| parcels).unwrap_or_default();
            size += entries(&parcels);
            if let Err(cause) = check_size(size) {
                return self.refuse_commit(acknowledgements, receipt, &cause);
            }
            sends.push(Send { parcels, stamp: self.stamp(&message, &Receipt::None), receipt: Receipt::None });
        }
        let (ticket, connection) = (self.ticket(charge.bytes()), self.connection_id());
        self.submit(Job::Commit { ticket, connection, sends, acknowledgements, receipt });
    }

    fn refuse_commit(&mut self, acknowledgements: Acknowledgements, receipt: Receipt, cause: &Error) {
        acknowledgements.undo(&mut self.batch.effects);
        self.answer(receipt, Err(Error::new(ErrorKind::RolledBack, format!("rolled back because {cause}"))));
    }
}

/// A transaction is one write, so it has to fit in one.
pub(super) fn check_size(entries: usize) -> Result<(), Error> {
    let problem =
        || format!("a transaction may add or remove at most {MAX_WRITE_ENTRIES} messages, counted once for each queue");
    if entries <= MAX_WRITE_ENTRIES { Ok(()) } else { Err(Error::new(ErrorKind::NoRoom, problem())) }
}

pub(super) fn not_begun(id: TransactionId) -> Error {
    Error::new(ErrorKind::IllegalState, format!("transaction {} has not begun", id.0))
}
