//! Local transactions.
//!
//! A transaction stays in the client until its commit. It is then *staged*: its sends and acknowledgements go out, each
//! asking for a reply, since Artemis would only log a failure and commit the rest. The commit itself follows the last
//! reply. Until it has been written, a transaction that only sends can simply be staged again on another link.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;
use towline_message::{Message, MessageId};
use towline_openwire::{Command, Envelope, LocalTransactionId, TransactionId, TransactionInfo, TransactionOperation};

use super::{Answer, Caller, Key, Link, Purpose, Refusal, Session, tell};
use crate::{Error, ErrorKind, Outcome, Result};

pub(super) struct Transactions {
    open: BTreeMap<i64, Transaction>,
    last_number: i64,
    spare_producers: Vec<Producer>,
    bytes: usize,
    max_bytes: usize,
}

/// Brokers take a sequence below a producer's newest stored one for a repeat, so no two open transactions share one.
struct Producer {
    key: Key,
    last_sequence: i64,
    refusal: Refusal,
}

struct Transaction {
    phase: Phase,
    producer: Option<Producer>,
    messages: Vec<Arc<Message>>,
    bytes: usize,
    /// The consumers whose messages it acknowledges.
    consumers: Vec<Key>,
    /// Why it can no longer commit.
    failure: Option<Error>,
    caller: Option<Caller>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    AwaitingLink,
    Staging {
        unanswered: usize,
    },
    /// The commit has been written, so only the broker can say how it ends.
    Committing,
}

impl Transactions {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { open: BTreeMap::new(), last_number: 0, spare_producers: Vec::new(), bytes: 0, max_bytes }
    }

    fn numbers(&self, is_wanted: impl Fn(&Transaction) -> bool) -> Vec<i64> {
        self.open.iter().filter(|(_, transaction)| is_wanted(transaction)).map(|(&number, _)| number).collect()
    }

    fn get(&mut self, number: i64) -> &mut Transaction {
        self.open.get_mut(&number).expect("a transaction lasts until its handle commits or is dropped")
    }
}

impl Session {
    pub(crate) fn begin(&mut self) -> i64 {
        self.transactions.last_number += 1;
        let (messages, consumers) = (Vec::new(), Vec::new());
        let transaction = Transaction {
            phase: Phase::Open,
            producer: None,
            messages,
            bytes: 0,
            consumers,
            failure: None,
            caller: None,
        };
        self.transactions.open.insert(self.transactions.last_number, transaction);
        self.transactions.last_number
    }

    /// The id for a transaction's next message.
    pub(crate) fn next_id_in(&mut self, number: i64) -> MessageId {
        let own = self.transactions.get(number).producer.take();
        let mut producer = own.or_else(|| self.transactions.spare_producers.pop()).unwrap_or_else(|| {
            let refusal = Refusal::default();
            Producer { key: self.open_own_producer(refusal.clone()), last_sequence: 0, refusal }
        });
        producer.last_sequence += 1;
        let id = MessageId { producer: self.producer_id(producer.key), sequence: producer.last_sequence, text: None };
        self.transactions.get(number).producer = Some(producer);
        id
    }

    pub(crate) fn send_in(&mut self, number: i64, message: Arc<Message>) -> Result<()> {
        self.check_open()?;
        let (bytes, limit) = (message.memory_bytes(), self.transactions.max_bytes);
        if self.transactions.bytes + bytes > limit {
            let problem = format_args!("the connection's open transactions would be over their limit of {limit} bytes");
            return Err(Error::new(ErrorKind::TooLarge, problem));
        }
        self.transactions.bytes += bytes;
        let transaction = self.transactions.get(number);
        transaction.bytes += bytes;
        transaction.messages.push(message);
        Ok(())
    }

    pub(crate) fn acknowledge_in(&mut self, number: i64, key: Key, serial: u64) -> Result<()> {
        let enrolled = self.change(key, |subscription, _| subscription.enrol(serial, number));
        let enrolled = enrolled.unwrap_or_else(|| Err(Error::closed("consumer")));
        let transaction = self.transactions.get(number);
        match &enrolled {
            Ok(()) if !transaction.consumers.contains(&key) => transaction.consumers.push(key),
            // The message will come again, so what the transaction made of it must not be committed.
            Err(error) if error.kind() != ErrorKind::AlreadySettled => transaction.failure = Some(error.clone()),
            _ => {}
        }
        enrolled
    }

    pub(crate) fn commit(&mut self, number: i64, now: Instant) -> Answer {
        let (caller, answer) = oneshot::channel();
        let transaction = self.transactions.get(number);
        (transaction.phase, transaction.caller) = (Phase::AwaitingLink, Some(caller));
        match transaction.failure.take().or_else(|| self.end.clone()) {
            Some(cause) => self.abort(number, &cause, now),
            None => self.stage(number),
        }
        answer
    }

    /// Rolls a transaction back, unless it is too late for that.
    pub(crate) fn roll_back(&mut self, number: i64, now: Instant) -> Outcome {
        match self.transactions.open.get(&number).map(|transaction| transaction.phase) {
            None | Some(Phase::Committing) => Outcome::Unknown,
            Some(_) => {
                self.abort(number, &Error::closed("transaction"), now);
                Outcome::NotDone
            }
        }
    }

    fn stage(&mut self, number: i64) {
        let transaction = self.transactions.get(number);
        if transaction.messages.is_empty() && transaction.consumers.is_empty() {
            return self.finish(number, Ok(()));
        }
        let (messages, consumers) = (transaction.messages.clone(), transaction.consumers.clone());
        let producer_id = transaction.producer.as_ref().map(|producer| producer.key).map(|key| self.producer_id(key));
        if self.link != Link::Up {
            return;
        }
        let id = self.transaction_id(number);
        let mut commands = vec![self.transaction_info(number, TransactionOperation::Begin)];
        for key in consumers {
            self.change(key, |subscription, _| commands.extend(subscription.stage(number, &id).map(Command::from)));
        }
        for message in messages {
            let (producer_id, transaction_id) = (producer_id.clone(), Some(id.clone()));
            commands.push(Envelope { producer_id, transaction_id, ..Envelope::new(message) }.into());
        }
        self.transactions.get(number).phase = Phase::Staging { unanswered: commands.len() };
        commands.into_iter().for_each(|command| self.queue(command, Some(Purpose::Stage(number))));
    }

    pub(super) fn staged(&mut self, number: i64, outcome: Result<()>, now: Instant) {
        let Some(Transaction { phase: Phase::Staging { unanswered }, .. }) = self.transactions.open.get_mut(&number)
        else {
            return;
        };
        *unanswered -= 1;
        if let Err(cause) = outcome {
            self.abort(number, &cause, now);
        } else if *unanswered == 0 {
            let commit = self.transaction_info(number, TransactionOperation::CommitOnePhase);
            self.queue(commit, Some(Purpose::Commit(number)));
        }
    }

    /// Notes that a commit is being written. False if its transaction has been rolled back since it was queued.
    pub(super) fn pass_point_of_no_return(&mut self, number: i64) -> bool {
        self.transactions.open.get_mut(&number).map(|transaction| transaction.phase = Phase::Committing).is_some()
    }

    pub(super) fn commit_answered(&mut self, number: i64, outcome: Result<()>, now: Instant) {
        if let Err(cause) = outcome {
            // A cause of no known kind may be a store's failure, and ActiveMQ reports one even after the commit is stored.
            let is_in_doubt = cause.kind() == ErrorKind::Refused;
            if let Some(caller) = self.transactions.get(number).caller.take_if(|_| is_in_doubt) {
                tell(caller, Err(cause.clone().with_outcome(Outcome::Unknown)));
            }
            return self.abort(number, &cause, now);
        }
        for key in self.transactions.get(number).consumers.clone() {
            self.change(key, |subscription, _| subscription.committed(number));
        }
        self.finish(number, Ok(()));
    }

    fn abort(&mut self, number: i64, cause: &Error, now: Instant) {
        if matches!(self.transactions.get(number).phase, Phase::Staging { .. }) {
            self.unstage(number);
        }
        for key in self.transactions.get(number).consumers.clone() {
            self.change(key, |subscription, random| subscription.rolled_back(number, now, random));
        }
        self.finish(number, Err(rolled_back(cause)));
    }

    /// Takes back what has not been written, since no limit counts it any more, and rolls back the rest.
    fn unstage(&mut self, number: i64) {
        let mut has_begun = true;
        self.outbox.retain(|(command, purpose)| {
            let is_staged = matches!(purpose, Some(Purpose::Stage(of)) if *of == number);
            has_begun &= !(is_staged && matches!(command, Command::TransactionInfo(_)));
            !is_staged
        });
        if has_begun {
            self.queue(self.transaction_info(number, TransactionOperation::Rollback), None);
        }
    }

    fn finish(&mut self, number: i64, outcome: Result<()>) {
        let Some(transaction) = self.transactions.open.remove(&number) else { return };
        self.transactions.bytes -= transaction.bytes;
        self.transactions.spare_producers.extend(transaction.producer.filter(|it| it.refusal.get().is_none()));
        for key in transaction.consumers {
            if self.resources.get(&key).is_some_and(|slot| slot.is_released) {
                self.release(key);
            }
        }
        if let Some(caller) = transaction.caller {
            tell(caller, outcome);
        }
        // A close may be waiting for this.
        self.wake_task();
    }

    pub(super) fn interrupt_transactions(&mut self, error: &Error) {
        for number in self.transactions.numbers(|_| true) {
            let transaction = self.transactions.get(number);
            let survives = self.replays && transaction.consumers.is_empty();
            match transaction.phase {
                Phase::Committing => self.finish(number, Err(error.clone().with_outcome(Outcome::Unknown))),
                Phase::Open if survives => {}
                Phase::Open => transaction.failure = Some(error.clone()),
                _ if survives => transaction.phase = Phase::AwaitingLink,
                _ => self.finish(number, Err(rolled_back(error))),
            }
        }
    }

    pub(super) fn resume_commits(&mut self) {
        let waiting = self.transactions.numbers(|transaction| transaction.phase == Phase::AwaitingLink);
        waiting.into_iter().for_each(|number| self.stage(number));
    }

    /// The broker has taken a consumer's messages back, so no transaction can acknowledge them any more.
    pub(super) fn fail_transactions_of(&mut self, key: Key, error: &Error, now: Instant) {
        for number in self.transactions.numbers(|transaction| transaction.consumers.contains(&key)) {
            let transaction = self.transactions.get(number);
            match transaction.phase {
                Phase::Committing => {}
                Phase::Open => transaction.failure = Some(error.clone()),
                _ => self.abort(number, error, now),
            }
        }
    }

    pub(super) fn is_enrolled(&self, key: Key) -> bool {
        self.transactions.open.values().any(|transaction| transaction.consumers.contains(&key))
    }

    pub(super) fn is_committing(&self) -> bool {
        self.transactions.open.values().any(|transaction| transaction.phase != Phase::Open)
    }

    fn transaction_id(&self, number: i64) -> TransactionId {
        LocalTransactionId { value: number, connection_id: self.connection_id().clone() }.into()
    }

    fn transaction_info(&self, number: i64, operation: TransactionOperation) -> Command {
        let (connection_id, transaction_id) = (self.connection_id().clone(), Some(self.transaction_id(number)));
        TransactionInfo { connection_id, transaction_id, operation }.into()
    }
}

fn rolled_back(cause: &Error) -> Error {
    Error::new(ErrorKind::RolledBack, format_args!("the transaction was rolled back: {cause}"))
}
