//! Makes batches of the messages that flows hold, and decides what becomes of each.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use towline_broker::{Ack, AckKind, Audience, Handover, Import, Journey, Spared};
use towline_message::{Destination, DestinationKind, Message, MessageId, Text};
use towline_openwire as wire;
use towline_openwire::{Envelope, MessageAck, MessagePull, TransactionOperation};

use super::Channel;
use super::batch::{Batch, Share, Stage};
use super::flow::{Direction, Flow, FlowId, Held};
use super::visit::{Product, Purpose};
use crate::downstream::appetite;
use crate::transform::Stop;
use crate::{Counts, Link, Role};

/// Large enough that a batch's three syncs cost little for each message, and small enough that several are under way.
const BATCH_MESSAGES: u64 = 2000;
const BATCH_BYTES: usize = 2 << 20;
/// How soon a flow that found no room asks again.
const ROOM_PAUSE: Duration = Duration::from_millis(100);
const USER_ID: &str = "JMSXUserID";

enum Fate {
    Crosses,
    Skipped,
    Stopped(Stop),
}

/// What all the messages of one share have in common.
struct Crossing {
    link: Arc<Link>,
    direction: Direction,
    /// The sites that they leave and reach.
    from: Text,
    to: Text,
    /// Set for a topic's copies, with the patterns whose copies an older subscription brings.
    elders: Option<Vec<Destination>>,
    audience: Audience,
    is_reply: bool,
}

impl Channel {
    /// How far ahead a flow provides for its consumers: two hand-overs, and a little for the timers.
    pub(super) fn horizon(&self) -> Duration {
        self.batches.latency.min(Duration::from_secs(1)) * 2 + Duration::from_millis(10)
    }

    /// Whether it moves only what consumers have room for.
    pub(super) fn is_paced(&self, flow: &Flow) -> bool {
        let queue = &flow.key.source.0;
        let policy = || self.leg(&flow.key.link).and_then(|leg| leg.link.policy_for(queue));
        queue.kind == DestinationKind::Queue && flow.key.link.role != Role::Push && policy().is_none_or(|it| !it.drain)
    }

    pub(super) fn cut_batches(&mut self, now: Instant) {
        self.batches.next_cut = None;
        while self.is_carrying() && self.batches.has_room() && !self.flows.holding.is_empty() {
            // Small batches are spaced out, so that they do not use up the pipeline early in a round trip.
            let due = self.batches.unstored().next_back().map(|last| last.cut_at + self.batches.latency / 6);
            if due.is_some_and(|due| due > now) && self.flows.held_bytes < BATCH_BYTES {
                self.batches.next_cut = due;
                return;
            }
            if !self.cut_batch(now) {
                return;
            }
        }
    }

    /// Returns false if no flow had anything that may go.
    fn cut_batch(&mut self, now: Instant) -> bool {
        let (number, held_before) = (self.batches.last_number + 1, self.flows.held_bytes);
        let mut room = BATCH_MESSAGES;
        for _ in 0..self.flows.holding.len() {
            let room_bytes = BATCH_BYTES.saturating_sub(held_before - self.flows.held_bytes);
            if room == 0 || room_bytes == 0 {
                break;
            }
            let Some(id) = self.flows.next_holding() else { continue };
            let most = self.allowance(id, now).min(room);
            let count = self.count_with_room(id, most as usize, room_bytes, now);
            if count > 0 {
                if room == BATCH_MESSAGES {
                    self.begin_batch(number, now);
                }
                room -= count as u64;
                self.cut_share(number, id, count, now);
            }
        }
        let is_cut = room < BATCH_MESSAGES;
        if self.batches.get(number).is_some_and(|batch| batch.stage == Stage::Preparing) {
            self.prepare(number);
        }
        is_cut
    }

    fn allowance(&mut self, id: FlowId, now: Instant) -> u64 {
        let (flow, horizon) = (&self.flows[id], self.horizon());
        let is_resting = flow.retry_at.is_some_and(|time| time > now);
        if !flow.is_current() || is_resting || !self.is_invited(flow.key.link.role) {
            self.look_again(flow.retry_at.filter(|_| is_resting));
            return 0;
        }
        if !self.is_paced(flow) {
            return u64::MAX;
        }
        if flow.key.direction == Direction::In && flow.pace.look_at.is_none_or(|time| time <= now) {
            let Some(peer) = self.visit.as_ref().and_then(|visit| visit.peer.as_ref()) else { return 0 };
            let ((queue, selector), landed) = (&flow.key.source, flow.pace.landed);
            let appetite = appetite(&self.context.broker, queue, selector.as_ref(), &peer.site);
            self.flows[id].pace.look(appetite, landed, horizon, now);
        }
        let pace = &self.flows[id].pace;
        let (allowance, look_at) = (pace.allowance(), pace.look_at);
        self.look_again(look_at.filter(|time| allowance == 0 && *time > now));
        allowance
    }

    fn look_again(&mut self, time: Option<Instant>) {
        self.batches.next_cut = self.batches.next_cut.into_iter().chain(time).min();
    }

    /// How many of the first messages fit the batch, and have room here if they come in.
    fn count_with_room(&mut self, id: FlowId, most: usize, room_bytes: usize, now: Instant) -> usize {
        let flow = &self.flows[id];
        let (mut count, mut bytes, mut checked, mut lack) = (0, 0, None, None);
        for Held { message, .. } in flow.held.iter().take(most) {
            let kind = (&message.destination, message.persistent);
            if flow.key.direction == Direction::In && checked.replace(kind) != Some(kind) {
                lack = self.local.client.has_room(message).err();
            }
            if bytes >= room_bytes || lack.is_some() {
                break;
            }
            (count, bytes) = (count + 1, bytes + message.memory_bytes());
        }
        match lack {
            Some(lack) => {
                self.flows[id].retry_at = Some(now + ROOM_PAUSE);
                self.look_again(Some(now + ROOM_PAUSE));
                self.blame(id, &lack.to_string());
            }
            None if count > 0 => self.flows.has_changed |= self.flows[id].error.take().is_some(),
            None => {}
        }
        count
    }

    fn begin_batch(&mut self, number: u64, now: Instant) {
        self.batches.last_number = number;
        self.batches.open.push_back(Batch {
            number,
            stage: Stage::Preparing,
            awaited: 1,
            shares: Vec::new(),
            handover: Handover::default(),
            cut_at: now,
            takes_from_classic: false,
            is_read_only: false,
            failure: None,
        });
        self.transact(TransactionOperation::Begin, self.batch_xid(number), Purpose::Work(number, None));
    }

    fn cut_share(&mut self, number: u64, id: FlowId, count: usize, now: Instant) {
        let (Some(crossing), horizon) = (self.crossing(id), self.horizon()) else { return };
        let flow = &mut self.flows[id];
        let taken = Vec::from_iter(flow.held.drain(..count));
        flow.unsettled += 1;
        flow.pace.note_cut(count as u64, horizon, now);
        self.note_lag(id, taken[0].message.arrival);
        self.acknowledge(number, id, [taken[0].message.id.clone(), taken[count - 1].message.id.clone()], count);

        let mut share = Share { flow: id, messages: count as u64, counts: Counts::default(), imports: Vec::new() };
        for Held { message, is_redelivery } in taken {
            self.flows.held_bytes -= message.memory_bytes();
            let mut message = Arc::unwrap_or_clone(message);
            match self.decide(&crossing, &mut message) {
                Fate::Skipped => share.counts.skipped += 1,
                Fate::Stopped(Stop::Filtered) => share.counts.filtered += 1,
                Fate::Stopped(Stop::Failed(cause)) => {
                    share.counts.dead_lettered += 1;
                    share.imports.push(self.dead_letter(id, message, &format!("it cannot be transformed: {cause}")));
                }
                Fate::Crosses => {
                    *if crossing.is_reply { &mut share.counts.replies } else { &mut share.counts.moved } += 1;
                    self.mirror_reply_to(&mut message, id, &crossing.to, now);
                    message.properties = Journey::of(&message).leave(&crossing.from);
                    match crossing.direction {
                        Direction::In => {
                            share.imports.push(Import { message, is_redelivery, audience: crossing.audience.clone() })
                        }
                        Direction::Out => self.send(number, id, message, is_redelivery),
                    }
                }
            }
        }
        if let Some(batch) = self.batches.get(number) {
            batch.shares.push(share);
        }
        self.fit_window(id, now);
    }

    pub(super) fn dead_letter(&self, id: FlowId, message: Message, cause: &str) -> Import {
        let cause = format!("Link {} did not pass it on, because {cause}", self.flows[id].key.link);
        Import { message, is_redelivery: false, audience: Audience::DeadLetters(cause.into()) }
    }

    fn crossing(&self, id: FlowId) -> Option<Crossing> {
        let (flow, here) = (&self.flows[id], self.site().clone());
        let (direction, is_reply, there) =
            (flow.key.direction, flow.is_for_replies(), self.visit.as_ref()?.peer.as_ref()?.site.clone());
        let (from, to) = if direction == Direction::In { (there, here) } else { (here, there) };
        let link = self.leg(&flow.key.link).unwrap_or(&self.orders.legs[0]).link.clone();
        let elders = self.is_subscribed(flow).then(|| self.subscribed.elders(&flow.key.link, &flow.key.source.0));

        let audience = match flow.terms.as_ref().and_then(|terms| terms.subscription.clone()) {
            Some(subscription) => Audience::Only(subscription),
            _ if elders.is_some() && link.topic_policies().any(|policy| policy.drain) => {
                let link = link.clone();
                Audience::Sparing(Spared::new(move |topic| link.drains_subscription(topic)))
            }
            _ => Audience::All,
        };
        Some(Crossing { link, direction, from, to, elders, audience, is_reply })
    }

    fn decide(&mut self, crossing: &Crossing, message: &mut Message) -> Fate {
        let policy = crossing.link.policy_for(&message.destination);
        if let Some(elders) = &crossing.elders {
            let journey = Journey::of(message);
            let is_due =
                policy.is_some_and(|policy| journey.hops() < policy.max_hops()) && !journey.has_left(&crossing.to);
            if !is_due || elders.iter().any(|elder| elder.covers(&message.destination)) {
                return Fate::Skipped;
            }
        }
        if crossing.direction == Direction::In && !crossing.link.trusts_user_id {
            message.user_id = None;
            if message.properties.get(USER_ID).is_some() {
                message.properties = message.properties.without(&[USER_ID]);
            }
        }
        let steps = policy.map_or([].as_slice(), |policy| &policy.transformer);
        self.transformer.apply(steps, message).map_or_else(Fate::Stopped, |()| Fate::Crosses)
    }

    /// Artemis needs both ends of the range.
    fn acknowledge(&mut self, number: u64, id: FlowId, [first, last]: [MessageId; 2], count: usize) {
        let (flow, transaction_id) = (&self.flows[id], self.batch_xid(number));
        let (consumer_here, destination) = (self.consumer_here(flow.consumer), self.name_there(&flow.key.source.0));
        let (Some(visit), Some(batch)) = (&self.visit, self.batches.get(number)) else { return };
        if flow.key.direction == Direction::Out {
            let ack = Ack { kind: AckKind::Consumed, first: Some(first), last, count };
            return batch.handover.acknowledgements.push((consumer_here, ack));
        }
        let (is_classic, consumer_id) = (visit.product() == Product::Other, visit.consumer_id(flow.consumer));
        batch.awaited += 1;
        batch.takes_from_classic |= is_classic && !flow.is_for_replies();
        let ack = MessageAck {
            destination: Some(destination.clone()),
            transaction_id,
            consumer_id: consumer_id.clone(),
            kind: wire::AckKind::Standard,
            first_message_id: Some(first),
            last_message_id: Some(last),
            message_count: count as i32,
            poison_cause: None,
        };
        if !is_classic || destination.kind != DestinationKind::Queue {
            return self.request(ack, Purpose::Work(number, Some(id)));
        }
        // Asked for a reply, Classic syncs for each of a queue's messages. But without one it prepares the rest of the
        // branch even if the acknowledgement has failed: `rollbackOnlyOnAsyncException` does not reach XA. So two
        // requests follow that change nothing. One fails if it does not know the range, and one if not the consumer.
        batch.awaited += 1;
        self.tell(ack.clone());
        self.request(MessageAck { kind: wire::AckKind::Redelivered, ..ack }, Purpose::Work(number, Some(id)));
        let pull = MessagePull { consumer_id, destination: Some(destination), timeout: -1, ..MessagePull::default() };
        self.request(pull, Purpose::Work(number, Some(id)));
    }

    /// The message gets an id of the link's own, which reads as the old one. Classic drops an id that it has seen before.
    fn send(&mut self, number: u64, id: FlowId, mut message: Message, is_redelivery: bool) {
        let xid = self.batch_xid(number);
        let (Some(visit), Some(batch)) = (&mut self.visit, self.batches.get(number)) else { return };
        (batch.stage, batch.awaited) = (Stage::Sending, batch.awaited + 1);
        visit.sent_messages += 1;
        let text = Some(message.id.to_string().into());
        message.id = MessageId { producer: visit.producer_id(), sequence: visit.sent_messages, text };
        // A reply that nobody awaits any more is refused, and Artemis would then doom the whole branch.
        let is_outside = message.destination.kind.is_temporary() && visit.product() == Product::Artemis;
        let envelope = Envelope {
            transaction_id: xid.filter(|_| !is_outside),
            redelivery_counter: is_redelivery.into(),
            ..Envelope::new(Arc::new(message))
        };
        self.request(envelope, Purpose::Work(number, Some(id)));
    }
}
