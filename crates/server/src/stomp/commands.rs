//! From the frames of a connection that is logged in to calls on the broker.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use towline_broker::{Client, Clock, Error, ErrorKind, LastDelivered, Receipt, TransactionId};
use towline_message::{ConsumerId, MessageId, ProducerId, Text};
use towline_stomp::{Command, Frame, Version};

use super::ledger::{Answer, Sequel, SharedLedger, Taken};
use super::names::Names;
use super::{illegal, incoming, required, subscriptions};

/// The one session of a STOMP connection has this number in ActiveMQ, and message ids show it.
const SESSION: i64 = -1;

pub(super) struct Commands {
    pub(super) client: Client,
    pub(super) ledger: SharedLedger,
    pub(super) version: Version,
    pub(super) names: Names,
    /// The consumers of each subscription id. ActiveMQ lets a client use one twice.
    pub(super) consumers: HashMap<Text, Vec<i64>>,
    pub(super) last_consumer: i64,
    pub(super) transactions: HashMap<Box<str>, Transaction>,
    last_transaction: i64,
    last_message: i64,
    /// The next frame has been put off once.
    has_waited: bool,
    clock: Clock,
    max_message_bytes: usize,
}

pub(super) struct Transaction {
    pub(super) id: TransactionId,
    pub(super) acknowledged: Vec<Taken>,
    /// The broker rejects nothing within a transaction, so these wait here for its commit.
    pub(super) rejected: Vec<Taken>,
    /// Why it can no longer commit.
    failure: Option<Error>,
}

impl Commands {
    pub(super) fn new(client: Client, ledger: SharedLedger, version: Version, clock: Clock, max_bytes: usize) -> Self {
        Self {
            client,
            names: Names::new(ledger.clone()),
            ledger,
            version,
            consumers: HashMap::new(),
            last_consumer: 0,
            transactions: HashMap::new(),
            last_transaction: 0,
            last_message: 0,
            has_waited: false,
            clock,
            max_message_bytes: max_bytes,
        }
    }

    /// Returns false if the frame is put off, to be brought again when the ledger is ready.
    ///
    /// As in ActiveMQ, a frame that is refused gets an `ERROR` and leaves the connection open.
    pub(super) fn handle(&mut self, frame: &Frame) -> bool {
        // It must see what this connection has sent just before, which may still be on its way to the disk.
        if subscriptions::looks_back(frame) && !mem::take(&mut self.has_waited) {
            self.has_waited = true;
            let receipt = self.ledger.lock().fall_behind();
            self.client.answer(receipt, Ok(()));
            return false;
        }
        let outcome = match frame.command {
            Command::Send => self.send(frame),
            Command::Ack | Command::Nack => self.acknowledge(frame),
            Command::Subscribe => self.subscribe(frame),
            Command::Unsubscribe => self.unsubscribe(frame),
            Command::Begin => self.begin(frame),
            Command::Commit => self.commit(frame),
            Command::Abort => self.abort(frame),
            Command::Disconnect => self.disconnect(frame),
            Command::Connect => Err(illegal("already connected")),
        };
        if let Err(failure) = outcome {
            self.answer_in_turn(frame, Answer { failure: Some(failure), ..Answer::default() });
        }
        true
    }

    /// A receipt to pass to the broker, unless nothing would come of it.
    pub(super) fn receipt(&self, frame: &Frame, answer: Answer) -> Receipt {
        let answer = Answer { receipt_id: frame.header("receipt").map(Into::into), ..answer };
        match answer {
            Answer { receipt_id: None, failure: None, sequel: Sequel::Nothing, .. } => Receipt::None,
            answer => self.ledger.lock().owe(answer),
        }
    }

    /// Answers after all that went before. Many clients stop reading at an `ERROR`, so it must not overtake a receipt.
    pub(super) fn answer_in_turn(&mut self, frame: &Frame, answer: Answer) {
        let receipt = self.receipt(frame, answer);
        self.client.answer(receipt, Ok(()));
    }

    pub(super) fn consumer_id(&self, value: i64) -> ConsumerId {
        ConsumerId { connection: self.client.identity().connection_id.clone(), session: SESSION, value }
    }

    /// The transaction that a frame is part of.
    pub(super) fn transaction(&mut self, frame: &Frame) -> Result<Option<&mut Transaction>, Error> {
        let Some(name) = frame.header("transaction") else { return Ok(None) };
        self.transactions.get_mut(name).map(Some).ok_or_else(|| not_begun(name))
    }

    fn send(&mut self, frame: &Frame) -> Result<(), Error> {
        let transaction = self.transaction(frame)?.map(|transaction| transaction.id.clone());
        self.last_message += 1;
        let connection = self.client.identity().connection_id.clone();
        let producer = ProducerId { connection, session: SESSION, value: 1 };
        let id = MessageId { producer, sequence: self.last_message, text: None };
        let message = incoming::message(frame, id, self.clock.now(), |text| self.names.resolve(text, &mut self.client))
            .and_then(|message| self.check_size(message.payload_bytes()).map(|()| message));
        let Some(transaction) = transaction else {
            let message = Arc::new(message?);
            let receipt = self.receipt(frame, Answer::default());
            self.client.send(message, None, receipt);
            return Ok(());
        };
        // A client that does not wait for this refusal must not commit the rest.
        if let (Err(cause), None, Some(open)) = (&message, frame.header("receipt"), self.transaction(frame)?) {
            open.failure.get_or_insert_with(|| cause.clone());
        }
        let message = Arc::new(message?);
        let receipt = self.receipt(frame, Answer { comes_early: true, ..Answer::default() });
        self.client.send(message, Some(&transaction), receipt);
        Ok(())
    }

    /// Text can grow on its way into Java's form, and no OpenWire consumer could then take it.
    fn check_size(&self, bytes: usize) -> Result<(), Error> {
        let limit = self.max_message_bytes;
        let problem = || format!("the message takes {bytes} bytes in OpenWire, over the limit of {limit}");
        if bytes <= limit { Ok(()) } else { Err(Error::new(ErrorKind::NoRoom, problem())) }
    }

    fn begin(&mut self, frame: &Frame) -> Result<(), Error> {
        let name = required(frame, "transaction")?;
        if self.transactions.contains_key(name) {
            return Err(illegal(format!("transaction {name:?} has already begun")));
        }
        self.last_transaction += 1;
        let id = TransactionId::Local(self.last_transaction);
        self.client.begin(id.clone())?;
        let transaction = Transaction { id, acknowledged: Vec::new(), rejected: Vec::new(), failure: None };
        self.transactions.insert(name.into(), transaction);
        self.answer_in_turn(frame, Answer::default());
        Ok(())
    }

    fn commit(&mut self, frame: &Frame) -> Result<(), Error> {
        let mut transaction = self.take_transaction(frame)?;
        if let Some(cause) = transaction.failure.take() {
            self.roll_back(transaction, Receipt::None);
            return Err(Error::new(ErrorKind::RolledBack, format!("rolled back because {cause}")));
        }
        let Transaction { id, acknowledged, rejected, .. } = transaction;
        rejected.iter().for_each(|taken| self.reject(taken, Receipt::None));
        let sequel = if acknowledged.is_empty() { Sequel::Nothing } else { Sequel::Restore(acknowledged) };
        let receipt = self.receipt(frame, Answer { sequel, ..Answer::default() });
        self.client.commit(&id, receipt);
        Ok(())
    }

    fn abort(&mut self, frame: &Frame) -> Result<(), Error> {
        let transaction = self.take_transaction(frame)?;
        self.roll_back(transaction, self.receipt(frame, Answer::default()));
        Ok(())
    }

    /// As in ActiveMQ, nothing is delivered again: the client still holds its messages, and may acknowledge them anew.
    fn roll_back(&mut self, Transaction { id, mut acknowledged, rejected, .. }: Transaction, receipt: Receipt) {
        acknowledged.extend(rejected);
        self.ledger.lock().restore(acknowledged);
        self.client.roll_back(&id, receipt);
    }

    fn take_transaction(&mut self, frame: &Frame) -> Result<Transaction, Error> {
        let name = required(frame, "transaction")?;
        self.transactions.remove(name).ok_or_else(|| not_begun(name))
    }

    fn disconnect(&mut self, frame: &Frame) -> Result<(), Error> {
        let consumers = Vec::from_iter(self.ledger.lock().subscriptions.keys().copied());
        consumers.into_iter().for_each(|consumer| self.close_consumer(consumer));
        self.client.close(LastDelivered::Unknown);
        self.answer_in_turn(frame, Answer::default());
        Ok(())
    }
}

fn not_begun(name: &str) -> Error {
    illegal(format!("transaction {name:?} has not begun"))
}
