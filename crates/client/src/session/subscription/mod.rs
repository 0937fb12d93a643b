//! One consumer: what the broker has sent ahead, what the application holds, and what is to be acknowledged.

mod acks;
mod audit;
mod credit;
mod settle;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use towline_message::{Destination, Message, MessageId};
use towline_openwire::{AckKind, Command, ConsumerControl, ConsumerInfo, MessageAck, MessageDispatch, MessagePull};
use towline_openwire::{RemoveInfo, TransactionId};

use self::acks::Acks;
use self::audit::Audit;
use self::credit::Credit;
use super::clock::Clock;
use crate::{AckMode, Error, ErrorKind, RedeliveryPolicy};

/// Artemis answers a pull without a timeout at once, so a longer wait is a series of pulls.
const LONGEST_PULL: Duration = Duration::from_secs(2);

/// What a subscription needs beyond its [`ConsumerInfo`].
#[derive(Clone)]
pub(crate) struct Rules {
    pub(crate) ack_mode: AckMode,
    pub(crate) redelivery: RedeliveryPolicy,
    pub(crate) max_bytes: usize,
    pub(crate) audit_depth: usize,
    pub(crate) drops_expired: bool,
}

/// A message that the broker has dispatched.
struct Entry {
    /// Counts dispatches over all links, and so also tells which link a message came by.
    serial: u64,
    message: Arc<Message>,
    source: Destination,
    bytes: usize,
    broker_sequence: i64,
    redeliveries: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Application,
    Transaction(i64),
    /// It waits for its redelivery.
    Timer,
}

/// A message for the application.
pub(crate) struct Handed {
    pub(crate) serial: u64,
    pub(crate) message: Arc<Message>,
    pub(crate) redeliveries: u32,
}

/// What the application gets when it asks for a message.
pub(crate) enum Taken {
    Message(Handed),
    Nothing,
    /// The consumer is closed, or the browse is complete.
    End,
    Failed(Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pull {
    Idle,
    Wanted(Duration),
    Sent,
}

pub(crate) struct Subscription {
    info: ConsumerInfo,
    rules: Rules,
    credit: Credit,
    audit: Audit,
    acks: Acks,
    pull: Pull,
    buffer: VecDeque<Entry>,
    buffered_bytes: usize,
    /// What the application has seen and not settled, by serial.
    held: VecDeque<(Entry, Holder)>,
    held_bytes: usize,
    /// The transactions whose acknowledgements have been sent, and whose end is not known yet.
    staged: Vec<i64>,
    /// When each retried message comes again, and its serial.
    retries: BTreeSet<(Instant, u64)>,
    /// What the application held when earlier links were lost. It may yet acknowledge these.
    orphans: VecDeque<(u64, Destination, MessageId)>,
    next_serial: u64,
    first_serial_of_link: u64,
    /// The broker's number for the last message that the application saw.
    last_delivered: i64,
    /// How it ends, once its buffer is empty.
    end: Option<Option<Error>>,
    waker: Option<Waker>,
}

impl Subscription {
    pub(super) fn new(info: ConsumerInfo, mut rules: Rules) -> Self {
        // A plain topic subscription never gets a message twice, and ActiveMQ may drop what its prefetch cannot take.
        let is_kept = info.destination.kind.is_queue() || info.subscription_name.is_some();
        if !is_kept || info.browser {
            rules.audit_depth = 0;
        }
        Self {
            credit: Credit::new(info.prefetch_size.cast_unsigned(), rules.max_bytes, is_kept),
            audit: Audit::new(rules.audit_depth),
            info,
            rules,
            acks: Acks::default(),
            pull: Pull::Idle,
            buffer: VecDeque::new(),
            buffered_bytes: 0,
            held: VecDeque::new(),
            held_bytes: 0,
            staged: Vec::new(),
            retries: BTreeSet::new(),
            orphans: VecDeque::new(),
            next_serial: 0,
            first_serial_of_link: 0,
            last_delivered: RemoveInfo::NONE_DELIVERED,
            end: None,
            waker: None,
        }
    }

    pub(super) fn opening(&self) -> ConsumerInfo {
        ConsumerInfo { prefetch_size: self.credit.window().cast_signed(), ..self.info.clone() }
    }

    pub(super) fn removal(&self) -> RemoveInfo {
        RemoveInfo { object_id: self.info.consumer_id.clone().into(), last_delivered_sequence_id: self.last_delivered }
    }

    pub(super) fn is_durable(&self) -> bool {
        self.info.subscription_name.is_some()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// Hands out nothing more. What the application holds can still be settled.
    pub(super) fn stop(&mut self, error: Option<Error>) {
        if self.end.is_none() || !self.buffer.is_empty() {
            self.end = Some(error);
        }
        // The next consumer could not tell that these were acknowledged.
        for entry in std::mem::take(&mut self.buffer) {
            if self.audit.is_repeat(&entry.source, &entry.message.id) {
                self.consume(&entry);
            }
        }
        (self.buffered_bytes, self.pull) = (0, Pull::Idle);
        self.retries.clear();
        self.wake();
    }

    pub(super) fn impose_prefetch(&mut self, prefetch: i32) {
        self.credit.impose(prefetch.clamp(0, i16::MAX.into()).cast_unsigned());
        self.wake();
    }

    /// Takes in a dispatch, and returns false if the broker has ignored the prefetch.
    pub(super) fn receive(&mut self, dispatch: MessageDispatch) -> bool {
        if self.has_ended() {
            return true;
        }
        self.pull = Pull::Idle;
        self.wake();
        let Some(envelope) = dispatch.message else {
            self.end = self.info.browser.then_some(None);
            return true;
        };
        let bytes = envelope.message.memory_bytes();
        self.credit.observe(bytes);
        self.buffered_bytes += bytes;
        self.buffer.push_back(Entry {
            serial: self.next_serial,
            message: envelope.message,
            source: dispatch.destination.unwrap_or(envelope.destination),
            bytes,
            broker_sequence: envelope.broker_sequence,
            redeliveries: dispatch.redelivery_counter.max(0).cast_unsigned(),
        });
        self.next_serial += 1;
        !self.credit.is_overrun(self.buffer.len(), self.buffered_bytes)
    }

    /// Forgets all that the broker will hand out again.
    pub(super) fn link_lost(&mut self) {
        if !self.info.browser {
            (self.buffer, self.buffered_bytes) = (VecDeque::new(), 0);
        } else if self.next_serial > 0 && !self.has_ended() {
            self.stop(Some(Error::new(ErrorKind::Interrupted, "the link was lost while browsing")));
        }
        let in_hand = self.held.drain(..).filter(|(_, holder)| *holder == Holder::Application);
        self.orphans.extend(in_hand.map(|(entry, _)| (entry.serial, entry.source, entry.message.id.clone())));
        self.orphans.drain(..self.orphans.len().saturating_sub(self.audit.depth()));
        self.staged.clear();
        self.retries.clear();
        self.audit.link_lost();
        self.credit.link_lost();
        (self.acks, self.held_bytes, self.pull) = (Acks::default(), 0, Pull::Idle);
        (self.first_serial_of_link, self.last_delivered) = (self.next_serial, RemoveInfo::NONE_DELIVERED);
    }

    /// A pull stands only while the application waits, so it is asked whether it still does.
    pub(super) fn link_restored(&mut self) {
        self.pull = Pull::Idle;
        self.wake();
    }

    /// Gives the application its next message. If there is none, it will wait `patience` for `waker`.
    pub(super) fn take(&mut self, clock: &impl Clock, patience: Duration, waker: &Waker) -> Taken {
        if let Some(handed) = self.take_retry(clock) {
            return Taken::Message(handed);
        }
        let is_held_up = self.rules.redelivery.keeps_order && !self.retries.is_empty();
        while let Some(entry) = self.buffer.pop_front_if(|_| !is_held_up) {
            self.buffered_bytes -= entry.bytes;
            if let Some(handed) = self.hand_over(entry, clock) {
                return Taken::Message(handed);
            }
        }
        if let Some(end) = &mut self.end {
            return end.take().map_or(Taken::End, Taken::Failed);
        }
        if self.credit.must_pull() && self.pull != Pull::Sent && !is_held_up && self.credit.may_hold(self.held_bytes) {
            self.pull = Pull::Wanted(patience.min(LONGEST_PULL));
        }
        if !self.waker.as_ref().is_some_and(|known| known.will_wake(waker)) {
            self.waker = Some(waker.clone());
        }
        Taken::Nothing
    }

    fn take_retry(&mut self, clock: &impl Clock) -> Option<Handed> {
        let &(_, serial) = self.retries.first().filter(|(due, _)| *due <= clock.now())?;
        self.retries.pop_first();
        let index = self.position(serial)?;
        let (entry, holder) = &mut self.held[index];
        *holder = Holder::Application;
        Some(entry.handed())
    }

    fn hand_over(&mut self, entry: Entry, clock: &impl Clock) -> Option<Handed> {
        if self.audit.is_repeat(&entry.source, &entry.message.id) {
            self.consume(&entry);
            return None;
        }
        let is_timed = self.rules.drops_expired && !self.info.browser && entry.message.expiration > 0;
        if is_timed && entry.message.is_expired(clock.epoch_millis()) {
            self.settle(AckKind::Expired, &entry, None);
            return None;
        }
        let policy = &self.rules.redelivery;
        if policy.checks_arrivals && !self.info.browser && !policy.allows(entry.redeliveries) {
            self.give_up(&entry);
            return None;
        }
        let handed = entry.handed();
        self.last_delivered = entry.broker_sequence;
        if self.rules.ack_mode == AckMode::Auto {
            self.consume(&entry);
        } else {
            let had_room = self.credit.may_hold(self.held_bytes);
            self.held_bytes += entry.bytes;
            self.held.push_back((entry, Holder::Application));
            if had_room && !self.credit.may_hold(self.held_bytes) {
                let destination = self.info.destination.to_string();
                tracing::warn!(?destination, "unacknowledged messages fill the consumer's memory; no more are fetched");
            }
        }
        Some(handed)
    }

    /// When a waiting application must be woken for a redelivery.
    pub(super) fn next_retry(&self) -> Option<Instant> {
        self.retries.first().filter(|_| self.waker.is_some()).map(|(due, _)| *due)
    }

    pub(super) fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    pub(super) fn has_commands(&self) -> bool {
        !self.acks.is_empty()
            || matches!(self.pull, Pull::Wanted(_))
            || !self.has_ended() && (self.credit.better_window().is_some() || self.should_widen())
    }

    /// Not during a commit: ActiveMQ refuses to hear of a message that the commit has just removed.
    fn should_widen(&self) -> bool {
        self.credit.shortfall(self.held.len()).is_some()
            && self.credit.may_hold(self.held_bytes)
            && self.staged.is_empty()
    }

    pub(super) fn next_ack(&mut self) -> Option<MessageAck> {
        self.acks.pop(&self.info.consumer_id)
    }

    /// The next thing to tell the broker. None of it wants a reply, or outlives the link.
    pub(super) fn next_command(&mut self) -> Option<Command> {
        if let Some(ack) = self.next_ack() {
            return Some(ack.into());
        }
        if self.has_ended() {
            return None;
        }
        let (consumer_id, destination) = (self.info.consumer_id.clone(), Some(self.info.destination.clone()));
        if let Some(window) = self.credit.resize() {
            let prefetch = window.cast_signed();
            return Some(ConsumerControl { consumer_id, destination, prefetch, ..<_>::default() }.into());
        }
        if self.should_widen() {
            let count = self.credit.widen(self.held.len())?;
            let ((first, _), (last, _)) = (&self.held[self.held.len() - count], self.held.back()?);
            let ack = MessageAck {
                consumer_id,
                destination: Some(last.source.clone()),
                kind: AckKind::Delivered,
                first_message_id: Some(first.message.id.clone()),
                last_message_id: Some(last.message.id.clone()),
                message_count: count as i32,
                ..<_>::default()
            };
            return Some(ack.into());
        }
        let Pull::Wanted(patience) = self.pull else { return None };
        self.pull = Pull::Sent;
        let timeout = if patience.as_millis() == 0 { -1 } else { patience.as_millis() as i64 };
        Some(MessagePull { consumer_id, destination, timeout, ..<_>::default() }.into())
    }

    /// The acknowledgements of what a transaction has taken.
    pub(super) fn stage(&mut self, number: i64, id: &TransactionId) -> impl Iterator<Item = MessageAck> {
        self.staged.push(number);
        let mut acks = Acks::default();
        let enrolled = self.held.iter().filter(|(_, holder)| *holder == Holder::Transaction(number));
        enrolled.for_each(|(entry, _)| acks.add(AckKind::Standard, entry, None));
        std::iter::from_fn(move || acks.pop(&self.info.consumer_id))
            .map(|ack| MessageAck { transaction_id: Some(id.clone()), ..ack })
    }

    fn position(&self, serial: u64) -> Option<usize> {
        match self.held.front() {
            Some((first, _)) if first.serial == serial => Some(0),
            _ => self.held.binary_search_by_key(&serial, |(entry, _)| entry.serial).ok(),
        }
    }
}

impl Entry {
    fn handed(&self) -> Handed {
        Handed { serial: self.serial, message: self.message.clone(), redeliveries: self.redeliveries }
    }
}
