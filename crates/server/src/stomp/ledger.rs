//! What a connection's task shares with the threads that write to it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use towline_broker::{AckKind, Error, Event, Receipt};
use towline_message::{Destination, MessageId, Text};

/// A connection is not read from while its unwritten answers take this much.
const ANSWER_LIMIT_BYTES: usize = 1 << 20;

/// Its lock is taken under the link's, so it must not be held during a call on the broker, which may write.
pub(super) type SharedLedger = Arc<Mutex<Ledger>>;

#[derive(Default)]
pub(super) struct Ledger {
    /// By the number of their consumer. Events for any other are dropped.
    pub(super) subscriptions: BTreeMap<i64, Subscription>,
    /// The client's own names for its temporary destinations.
    pub(super) aliases: HashMap<Destination, Text>,
    /// Events that wait until the frames before them are written. A frame can be far larger than its event.
    pub(super) deferred: VecDeque<Event>,
    answers: BTreeMap<u64, Answer>,
    last_answer: u64,
    answer_bytes: usize,
    /// A frame is put off until the broker has caught up with those before it.
    is_behind: bool,
    /// The connection's task waits for room, or for that.
    is_awaited: bool,
    /// What is to be acknowledged on the client's behalf, once its frame is written.
    settlements: Vec<Settlement>,
    written_settlements: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AckMode {
    Auto,
    Cumulative,
    Individual,
}

pub(super) struct Subscription {
    /// STOMP 1.0 needs none.
    pub(super) id: Option<Text>,
    pub(super) destination: Destination,
    pub(super) mode: AckMode,
    pub(super) is_browser: bool,
    pub(super) transformation: Option<Text>,
    /// What came ahead of its receipt, while that is awaited. It was in memory already, and waits for one commit.
    pub(super) early: Option<Vec<Event>>,
    /// What the client has yet to acknowledge, by the number of its delivery.
    pub(super) pending: BTreeMap<u64, Pending>,
    pub(super) deliveries: u64,
}

pub(super) struct Pending {
    pub(super) id: MessageId,
    /// The broker's number for the message.
    pub(super) sequence: u64,
}

/// A delivery that the client has acknowledged or rejected.
pub(super) struct Taken {
    pub(super) consumer: i64,
    pub(super) number: u64,
    pub(super) message: Pending,
}

pub(super) struct Settlement {
    pub(super) consumer: i64,
    pub(super) id: MessageId,
    pub(super) kind: AckKind,
}

/// The `RECEIPT` or `ERROR` that a frame is owed.
#[derive(Default)]
pub(super) struct Answer {
    pub(super) receipt_id: Option<Box<str>>,
    pub(super) failure: Option<Error>,
    /// Whether the broker reports its success at once, ahead of earlier frames'. It does so with every failure.
    pub(super) comes_early: bool,
    /// It has its outcome, and waits only for the answers before it.
    pub(super) is_concluded: bool,
    pub(super) sequel: Sequel,
}

#[derive(Default)]
pub(super) enum Sequel {
    #[default]
    Nothing,
    /// This consumer's messages may follow.
    Start(i64),
    /// If the commit fails, these are the client's to acknowledge again.
    Restore(Vec<Taken>),
    /// The frame that was put off may follow.
    CatchUp,
}

impl Answer {
    fn bytes(&self) -> usize {
        let failure_bytes = self.failure.as_ref().map_or(0, |failure| failure.to_string().len());
        size_of::<Self>() + self.receipt_id.as_deref().map_or(0, str::len) + failure_bytes
    }
}

impl Ledger {
    /// Keeps an answer until the broker reports on the receipt.
    pub(super) fn owe(&mut self, answer: Answer) -> Receipt {
        self.last_answer += 1;
        self.keep(self.last_answer, answer);
        Receipt::Reply(self.last_answer)
    }

    /// The answer to an outcome, unless it has to [wait its turn](Self::next_in_turn).
    pub(super) fn conclude(&mut self, receipt: &Receipt, outcome: Result<(), Error>) -> Option<Answer> {
        let &Receipt::Reply(key) = receipt else { return Some(Answer { failure: outcome.err(), ..Answer::default() }) };
        let mut answer = self.release(key)?;
        let is_early = answer.comes_early || outcome.is_err();
        answer.failure = answer.failure.or(outcome.err());
        if is_early {
            self.keep(key, Answer { is_concluded: true, ..answer });
            return None;
        }
        Some(answer)
    }

    pub(super) fn next_in_turn(&mut self) -> Option<Answer> {
        let (&key, _) = self.answers.first_key_value().filter(|(_, answer)| answer.is_concluded)?;
        self.release(key)
    }

    fn release(&mut self, key: u64) -> Option<Answer> {
        self.answers.remove(&key).inspect(|answer| self.answer_bytes -= answer.bytes())
    }

    fn keep(&mut self, key: u64, answer: Answer) {
        self.answer_bytes += answer.bytes();
        self.answers.insert(key, answer);
    }

    /// Returns the receipt that lets the connection's frames go on.
    pub(super) fn fall_behind(&mut self) -> Receipt {
        self.is_behind = true;
        self.owe(Answer { sequel: Sequel::CatchUp, ..Answer::default() })
    }

    pub(super) fn catch_up(&mut self) {
        (self.is_behind, self.is_awaited) = (false, true);
    }

    /// Whether more frames may be handled. If not, the connection's task is woken when that may have changed.
    pub(super) fn is_ready(&mut self) -> bool {
        self.is_awaited = self.is_behind || self.answer_bytes >= ANSWER_LIMIT_BYTES;
        !self.is_awaited
    }

    pub(super) fn restore(&mut self, taken: Vec<Taken>) {
        for Taken { consumer, number, message } in taken {
            if let Some(subscription) = self.subscriptions.get_mut(&consumer) {
                subscription.pending.insert(number, message);
            }
        }
    }

    pub(super) fn settle(&mut self, settlement: Settlement) {
        self.settlements.push(settlement);
    }

    /// Notes that all frames so far are written, and returns whether that gives the connection's task work.
    pub(super) fn note_written(&mut self) -> bool {
        mem::replace(&mut self.written_settlements, self.settlements.len()) < self.settlements.len() || self.is_awaited
    }

    pub(super) fn take_written_settlements(&mut self) -> Vec<Settlement> {
        let unwritten = self.settlements.split_off(mem::take(&mut self.written_settlements));
        mem::replace(&mut self.settlements, unwritten)
    }

    /// Those that are written, and all of this consumer's.
    pub(super) fn take_last_settlements(&mut self, consumer: i64) -> Vec<Settlement> {
        let mut taken = self.take_written_settlements();
        taken.extend(self.settlements.extract_if(.., |settlement| settlement.consumer == consumer));
        taken
    }

    pub(super) fn forget_unwritten_settlements(&mut self) {
        self.settlements.truncate(self.written_settlements);
    }
}
