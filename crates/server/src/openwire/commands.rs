//! From the frames of a connection that is logged in to calls on the broker.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use towline_broker::{
    Ack, AckKind, Client, Error, ErrorKind, LastDelivered, Pull, Receipt, Relay, Subscribe, TransactionId,
};
use towline_message::{ConsumerId, ProducerId};
use towline_openwire as wire;
use towline_openwire::{Command, DestinationOperation, Frame, ObjectId, TransactionOperation};

use super::link::Link;
use super::questions::{Answerer, Questions};
use super::{events, xa};
use crate::end::End;
use crate::prefetch::default_prefetch;

/// What a Java producer charges its window for a message, on top of the body and the properties.
const WINDOW_OVERHEAD_BYTES: usize = 1024;

pub(super) struct Commands {
    pub(super) client: Client,
    /// The producers that have a window.
    windowed: HashSet<ProducerId>,
    /// When each pull with a timeout ends. The client runs no timer of its own.
    pulls: HashMap<ConsumerId, Instant>,
    next_pull_end: Option<Instant>,
    questions: Questions,
}

impl Commands {
    pub(super) fn new(client: Client, answerer: Option<Answerer>) -> Self {
        let questions = Questions::new(answerer);
        Self { client, windowed: HashSet::new(), pulls: HashMap::new(), next_pull_end: None, questions }
    }

    pub(super) fn handle(&mut self, frame: Frame, link: &Arc<Link>) -> Result<(), End> {
        let receipt = if frame.response_required { events::receipt(frame.id) } else { Receipt::None };
        match frame.command {
            Command::Message(envelope) => self.send(envelope, receipt),
            Command::MessageAck(ack) => self.acknowledge(ack, receipt),
            Command::TransactionInfo(info) => self.transact(info, receipt),
            Command::KeepAliveInfo(_) if frame.response_required => link.echo(),
            Command::ConnectionControl(wire::ConnectionControl { token: Some(question), .. })
                if frame.response_required =>
            {
                if let refusal @ Err(_) = self.questions.ask(self.client.identity(), &question, frame.id, link) {
                    self.client.answer(receipt, refusal);
                }
            }
            Command::ShutdownInfo(_) => {
                self.client.answer(receipt, Ok(()));
                return Err(End::Goodbye);
            }
            other => {
                let outcome = self.control(other, link)?;
                self.client.answer(receipt, outcome);
            }
        }
        Ok(())
    }

    /// Carries out a command whose outcome is known at once.
    fn control(&mut self, command: Command, link: &Link) -> Result<Result<(), Error>, End> {
        let mut outcome = Ok(());
        match command {
            Command::ProducerInfo(info) => outcome = self.open_producer(info),
            Command::ConsumerInfo(info) => outcome = self.open_consumer(info, link),
            Command::MessagePull(pull) => self.pull(pull),
            Command::ConsumerControl(control) => self.set_prefetch(control, link),
            Command::RemoveInfo(info) => self.remove(&info),
            Command::RemoveSubscriptionInfo(info) => {
                outcome = self.client.unsubscribe(info.subscription_name.unwrap_or_default())
            }
            Command::DestinationInfo(info) => match info.operation {
                DestinationOperation::Add => outcome = self.client.create(&info.destination),
                DestinationOperation::Remove => outcome = self.client.destroy(&info.destination),
            },
            Command::ConnectionInfo(info) if info.connection_id.value == self.client.identity().connection_id => {}
            Command::SessionInfo(_) | Command::ConnectionControl(_) | Command::FlushCommand(_) => {}
            Command::KeepAliveInfo(_) | Command::Null(_) => {}
            // Java's failover transport replays its own placeholders for replies.
            Command::Response(_) => {}
            other => return Err(End::OutOfTurn(other.name())),
        }
        Ok(outcome)
    }

    pub(super) fn next_pull_end(&self) -> Option<Instant> {
        self.next_pull_end
    }

    pub(super) fn end_pulls(&mut self, now: Instant) {
        self.pulls.extract_if(|_, end| *end <= now).for_each(|(consumer, _)| self.client.end_pull(&consumer));
        self.next_pull_end = self.pulls.values().min().copied();
    }

    fn send(&mut self, envelope: wire::Envelope, mut receipt: Receipt) {
        if receipt == Receipt::None
            && let Some(producer) = envelope.producer_id.filter(|producer| self.windowed.contains(producer))
        {
            receipt =
                Receipt::Window { producer, bytes: (WINDOW_OVERHEAD_BYTES + envelope.message.payload_bytes()) as u32 };
        }
        self.client.send(envelope.message, envelope.transaction_id.map(xa::transaction_id).as_ref(), receipt);
    }

    fn acknowledge(&mut self, ack: wire::MessageAck, receipt: Receipt) {
        let kind = match ack.kind {
            wire::AckKind::Delivered | wire::AckKind::Redelivered => AckKind::Seen,
            wire::AckKind::Standard => AckKind::Consumed,
            wire::AckKind::Individual | wire::AckKind::Unmatched => AckKind::ConsumedOne,
            wire::AckKind::Poison => AckKind::Rejected(ack.poison_cause.map(|cause| cause.to_string().into())),
            wire::AckKind::Expired => AckKind::Expired,
        };
        let Some(last) = ack.last_message_id else {
            return self.client.answer(receipt, Err(illegal("an acknowledgement must name a message")));
        };
        let range = Ack { kind, first: ack.first_message_id, last, count: count(ack.message_count) as usize };
        self.client.acknowledge(&ack.consumer_id, &range, ack.transaction_id.map(xa::transaction_id).as_ref(), receipt);
    }

    fn transact(&mut self, info: wire::TransactionInfo, receipt: Receipt) {
        use TransactionOperation::*;
        let id = info.transaction_id.map(xa::transaction_id);
        let receipt = match id {
            Some(TransactionId::Local(_)) => receipt,
            _ => xa::mark(receipt, info.operation == Prepare),
        };
        let outcome = match (info.operation, id) {
            (Begin, Some(id)) => self.client.begin(id),
            (CommitOnePhase, Some(id)) => return self.client.commit(&id, receipt),
            // No branch ends heuristically, so as in ActiveMQ, to forget one is to roll it back.
            (Rollback | Forget, Some(id)) => return self.client.roll_back(&id, receipt),
            (End, Some(TransactionId::Xa(xid))) => self.client.end(&xid),
            (Prepare, Some(TransactionId::Xa(xid))) => return self.client.prepare(&xid, receipt),
            (CommitTwoPhase, Some(TransactionId::Xa(xid))) => return self.client.commit_prepared(&xid, receipt),
            (Recover, _) => return self.client.recover(receipt),
            (operation, _) => {
                Err(illegal(&format!("{operation:?} does not name the kind of transaction that it needs")))
            }
        };
        self.client.answer(receipt, outcome);
    }

    fn open_consumer(&mut self, info: wire::ConsumerInfo, link: &Link) -> Result<(), Error> {
        let mut request = subscription(info);
        let (id, asked) = (request.id.clone(), request.prefetch);
        request.has_default_prefetch = is_default_prefetch(&request, asked);
        self.client.open_consumer(request).map(|granted| correct_prefetch(id, asked, granted, link))
    }

    /// A failover client restores its consumers with no prefetch, and then sets it.
    fn set_prefetch(&mut self, control: wire::ConsumerControl, link: &Link) {
        let asked = count(control.prefetch);
        let granted =
            self.client.set_prefetch(&control.consumer_id, asked, |request| is_default_prefetch(request, asked));
        correct_prefetch(control.consumer_id, asked, granted, link);
    }

    fn open_producer(&mut self, info: wire::ProducerInfo) -> Result<(), Error> {
        self.client.open_producer(&info.producer_id, info.destination.as_ref())?;
        if info.window_size > 0 {
            self.windowed.insert(info.producer_id);
        }
        Ok(())
    }

    fn pull(&mut self, pull: wire::MessagePull) {
        self.client.pull(&pull.consumer_id, if pull.timeout < 0 { Pull::Now } else { Pull::UntilEnded });
        let timeout = u64::try_from(pull.timeout).ok().filter(|&millis| millis > 0).map(Duration::from_millis);
        match timeout.and_then(|timeout| Instant::now().checked_add(timeout)) {
            Some(end) => {
                self.pulls.insert(pull.consumer_id, end);
                self.next_pull_end = Some(self.next_pull_end.map_or(end, |next| next.min(end)));
            }
            None => drop(self.pulls.remove(&pull.consumer_id)),
        }
    }

    fn remove(&mut self, info: &wire::RemoveInfo) {
        let last = match info.last_delivered_sequence_id {
            wire::RemoveInfo::NONE_DELIVERED => LastDelivered::Nothing,
            sequence @ 1.. => LastDelivered::Sequence(sequence.cast_unsigned()),
            _ => LastDelivered::Unknown,
        };
        match &info.object_id {
            ObjectId::Consumer(id) => {
                self.pulls.remove(id);
                self.client.close_consumer(id, last);
            }
            ObjectId::Producer(id) => {
                self.windowed.remove(id);
                self.client.close_producer(id);
            }
            ObjectId::Session(id) => {
                self.pulls.retain(|consumer, _| consumer.session != id.value);
                self.windowed.retain(|producer| producer.session != id.value);
                self.client.close_session(id.value, last);
            }
            ObjectId::Connection(_) => self.client.close(last),
        }
    }
}

fn subscription(info: wire::ConsumerInfo) -> Subscribe {
    let max_hops =
        info.additional_predicate.and_then(|filter| filter.message_ttl.try_into().ok()).unwrap_or(usize::MAX);
    Subscribe {
        relay: (!info.broker_path.is_empty()).then_some(Relay { path: info.broker_path, max_hops }),
        id: info.consumer_id,
        destination: info.destination,
        prefetch: count(info.prefetch_size),
        has_default_prefetch: false,
        selector: info.selector,
        durable_name: info.subscription_name,
        no_local: info.no_local,
        browser: info.browser,
        exclusive: info.exclusive,
        priority: info.priority,
        retroactive: info.retroactive,
        pending_limit: info.maximum_pending_message_limit.try_into().ok().filter(|&limit| limit > 0),
    }
}

/// Java gives a durable subscriber that acknowledges by itself a queue's prefetch.
fn is_default_prefetch(request: &Subscribe, prefetch: u32) -> bool {
    prefetch == default_prefetch(request) || (request.durable_name.is_some() && prefetch == 1000)
}

fn correct_prefetch(consumer_id: ConsumerId, asked: u32, granted: u32, link: &Link) {
    if granted != asked {
        let prefetch = granted.try_into().unwrap_or(i32::MAX);
        link.send(&Frame::one_way(wire::ConsumerControl { consumer_id, prefetch, ..Default::default() }));
    }
}

fn count(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}

fn illegal(problem: &str) -> Error {
    Error::new(ErrorKind::IllegalState, problem)
}
