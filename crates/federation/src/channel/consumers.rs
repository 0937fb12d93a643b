//! Opens and closes the flows' consumers, here and there.

use std::time::Duration;

use tokio::time::Instant;
use towline_broker::{ErrorKind, LastDelivered, Subscribe};
use towline_message::{ConsumerId, DestinationKind, Text};
use towline_openwire::{ConsumerInfo, NetworkBridgeFilter, RemoveInfo, RemoveSubscriptionInfo};

use super::Channel;
use super::flow::{Direction, Flow, FlowId, State};
use super::visit::{Phase, Product, Purpose};
use super::windows::WINDOWS_BYTES;
use crate::Role;
use crate::orders::Mode;
use crate::policy::keeps_dead_letters;

/// How long a consumer stays for an application that has left. Many open a consumer for each receive.
const LINGER: Duration = Duration::from_secs(1);
/// Consumers open this many at a time, so that the size of their first messages can hold up the rest.
const MAX_OPENING: usize = 64;
/// How soon a flow looks again at something that nothing tells it of.
const SOON: Duration = Duration::from_millis(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const CAUSE: &str = "dlqDeliveryFailureCause";

impl Channel {
    pub(super) fn tend_flows(&mut self, now: Instant) {
        let (mut opened, mut waiting) = (0, 0);
        while let Some(id) = self.flows.next_due(now) {
            let Some(flow) = self.flows.get(id) else { continue };
            let lingers_until = self.lingers_until(flow).filter(|until| *until > now);
            let may_be_open = (self.is_carrying() && self.is_invited(flow.key.link.role))
                || (self.orders.mode == Mode::Run && self.collects_offline(flow));
            match flow.state {
                State::Open if flow.unsettled > 0 || (may_be_open && flow.is_current()) => {}
                State::Open | State::Closed if let Some(until) = lingers_until => self.flows.remind(id, until),
                State::Open => self.close(id, now),
                State::Closed
                    if let Some(time) = flow
                        .retry_at
                        .filter(|time| *time > now && (flow.wanted.is_some() || self.must_unsubscribe(flow))) =>
                {
                    self.flows.remind(id, time);
                }
                State::Closed if flow.wanted.is_none() => self.release(id, now),
                State::Closed if !may_be_open => {}
                State::Closed if self.lacks_subscription(flow) => self.needs_plan = true,
                State::Closed if self.must_wait(flow, opened) => {
                    // Those far back in the line need not look so soon.
                    self.flows.remind(id, now + SOON * (1 + waiting / MAX_OPENING as u32));
                    waiting += 1;
                }
                State::Closed => {
                    opened += usize::from(flow.key.direction == Direction::Out);
                    self.open_consumer(id, now);
                }
                State::Opening | State::Closing | State::Unsubscribing => {}
            }
        }
    }

    /// Demand from other brokers does not linger, or it would take as long again to die down at each of them.
    fn lingers_until(&self, flow: &Flow) -> Option<Instant> {
        let relay = flow.terms.as_ref().and_then(|terms| terms.relay.as_ref());
        let is_for_consumers = !flow.is_for_replies() && flow.namesake().is_none();
        let lingers = self.orders.mode == Mode::Run && is_for_consumers && relay.is_none_or(|it| it.path.len() == 1);
        flow.unwanted_at.filter(|_| lingers && self.leg(&flow.key.link).is_some()).map(|time| time + LINGER)
    }

    /// A push link's subscriptions are made before the other broker is first reached.
    fn collects_offline(&self, flow: &Flow) -> bool {
        self.visit.is_none() && flow.key.link.role == Role::Push && flow.key.source.0.kind == DestinationKind::Topic
    }

    fn must_wait(&self, flow: &Flow, opened_here: usize) -> bool {
        // If the last visit's write fails, its messages must be back in their queues before any is delivered.
        let is_unsure = self.batches.is_storing() && self.batches.is_empty();
        let is_unrecorded = self.is_subscribed(flow) && self.local.owes(&self.subscription_note(&flow.key));
        is_unsure
            || is_unrecorded
            || self.flows.opening + opened_here >= MAX_OPENING
            || self.flows.held_bytes > 2 * WINDOWS_BYTES
    }

    fn open_consumer(&mut self, id: FlowId, now: Instant) {
        let window = self.window(id, now);
        self.flows.set_state(id, State::Opening);
        let (durable_name, selector) = (durable_name(&self.flows[id]), selector(&self.flows[id]));
        let flow = &mut self.flows[id];
        (flow.terms, flow.prefetch) = (flow.wanted.clone(), window);
        let (terms, destination) = (flow.wanted.clone().unwrap_or_default(), flow.key.source.0.clone());
        let (consumer, priority, relay) = (flow.consumer, terms.priority, terms.relay);
        if flow.key.direction == Direction::Out {
            let (id_here, prefetch) = (self.consumer_here(consumer), window as u32);
            let request = Subscribe {
                id: id_here,
                destination,
                selector,
                prefetch,
                durable_name,
                priority,
                relay,
                ..Subscribe::default()
            };
            let outcome = self.local.client.open_consumer(request);
            return self.opened(id, outcome.map(drop).map_err(|error| error.to_string()), now);
        }
        let Some(visit) = &self.visit else { return };
        // Classic would count the path against its own network's limits.
        let relay = relay.filter(|_| visit.product() == Product::Towline);
        let hops = |max: usize| NetworkBridgeFilter { message_ttl: max as i32, ..NetworkBridgeFilter::default() };
        let info = ConsumerInfo {
            consumer_id: visit.consumer_id(consumer),
            destination: self.name_there(&destination),
            prefetch_size: window as i32,
            dispatch_async: true,
            selector,
            client_id: Some(self.client_id()),
            subscription_name: durable_name,
            no_local: terms.subscription.is_some_and(|it| it.no_local),
            priority,
            additional_predicate: relay.as_ref().map(|relay| hops(relay.max_hops)),
            broker_path: relay.map(|relay| relay.path).unwrap_or_default(),
            ..ConsumerInfo::default()
        };
        self.request(info, Purpose::Open(id));
    }

    pub(super) fn opened(&mut self, id: FlowId, outcome: Result<(), String>, now: Instant) {
        self.flows.set_state(id, if outcome.is_ok() { State::Open } else { State::Closed });
        self.flows.remind(id, now);
        self.hear_of_subscription(&self.flows[id].key.clone(), outcome.is_ok());
        match outcome {
            Ok(()) => self.flows[id].error = None,
            Err(cause) => self.fail(id, &cause, now),
        }
    }

    /// Rests a flow, for longer each time, while the others go on.
    pub(super) fn fail(&mut self, id: FlowId, cause: &str, now: Instant) {
        let flow = &mut self.flows[id];
        if flow.retry_at.is_none_or(|time| time <= now) {
            let rest = FIRST_RETRY.saturating_mul(1 << flow.failures.min(16)).min(LONGEST_RETRY);
            flow.retry_at = Some(now + rest.mul_f64(1.0 - self.context.random.lock().f64() / 2.0));
            flow.failures += 1;
        }
        self.blame(id, cause);
    }

    pub(super) fn close(&mut self, id: FlowId, now: Instant) {
        match (self.flows[id].key.direction, &self.visit) {
            (Direction::In, Some(visit)) => {
                let object_id = visit.consumer_id(self.flows[id].consumer).into();
                self.flows.set_state(id, State::Closing);
                let removal = RemoveInfo { object_id, last_delivered_sequence_id: RemoveInfo::NONE_DELIVERED };
                self.request(removal, Purpose::Close(id));
            }
            _ => self.closed(id, now),
        }
    }

    pub(super) fn closed(&mut self, id: FlowId, now: Instant) {
        if self.flows[id].key.direction == Direction::Out {
            self.local.client.close_consumer(&self.consumer_here(self.flows[id].consumer), LastDelivered::Nothing);
        }
        self.flows.set_state(id, State::Closed);
        self.flows.remind(id, now);
    }

    /// The connection has gone, and with it whatever was delivered and not stored.
    pub(super) fn drop_consumers(&mut self, now: Instant) {
        Vec::from_iter(self.flows.iter().map(|(id, _)| id)).into_iter().for_each(|id| self.closed(id, now));
    }

    fn must_unsubscribe(&self, flow: &Flow) -> bool {
        self.is_subscribed(flow) || self.is_given_up(flow)
    }

    /// Removes a flow that is not wanted, and first its subscription. A link that has only moved or stopped keeps that.
    fn release(&mut self, id: FlowId, now: Instant) {
        let flow = &self.flows[id];
        let Some(name) = durable_name(flow).filter(|_| self.must_unsubscribe(flow)) else {
            return self.retire(id);
        };
        match (flow.key.direction, &self.visit) {
            _ if self.orders.mode == Mode::Stop => {}
            (Direction::Out, _) => match self.local.client.unsubscribe(name) {
                Err(error) if error.kind() != ErrorKind::InvalidDestination => {
                    self.unsubscribed(id, Err(error.to_string()), now)
                }
                _ => self.unsubscribed(id, Ok(()), now),
            },
            (Direction::In, Some(visit)) if visit.phase == Phase::Up && visit.leave_by.is_none() => {
                let (connection_id, client_id) = (Some(visit.connection_id()), Some(self.client_id()));
                self.flows.set_state(id, State::Unsubscribing);
                let removal = RemoveSubscriptionInfo { connection_id, subscription_name: Some(name), client_id };
                self.request(removal, Purpose::Unsubscribe(id));
            }
            (Direction::In, _) => {}
        }
    }

    pub(super) fn unsubscribed(&mut self, id: FlowId, outcome: Result<(), String>, now: Instant) {
        self.flows.set_state(id, State::Closed);
        self.needs_plan = true;
        match outcome {
            Ok(()) => {
                self.forget_subscription(&self.flows[id].key.clone());
                self.retire(id);
            }
            Err(cause) => {
                self.fail(id, &cause, now);
                self.flows.remind(id, now);
            }
        }
    }

    fn retire(&mut self, id: FlowId) {
        let Some(flow) = self.flows.remove(id) else { return };
        if flow.is_for_replies() {
            self.retire_mirror(&flow.key);
        } else if flow.key.direction == Direction::In && flow.key.source.0.kind.is_queue() {
            self.note_stranded(&flow);
        }
    }

    pub(super) fn consumer_here(&self, value: i64) -> ConsumerId {
        ConsumerId { connection: self.local.client.identity().connection_id.clone(), session: 1, value }
    }
}

fn durable_name(flow: &Flow) -> Option<Text> {
    let topic = &flow.key.source.0;
    let name = || flow.namesake().cloned().unwrap_or_else(|| flow.key.link.subscription_name(topic));
    (topic.kind == DestinationKind::Topic).then(name)
}

/// A link that takes out dead letters leaves its own, on which it would fail again and again.
fn selector(flow: &Flow) -> Option<Text> {
    if flow.key.direction == Direction::In || !keeps_dead_letters(&flow.key.source.0) {
        return flow.selector().cloned();
    }
    let foreign = format!("{CAUSE} IS NULL OR {CAUSE} NOT LIKE 'Link {} %'", flow.key.link);
    Some(flow.selector().map_or_else(|| foreign.clone(), |wanted| format!("({wanted}) AND ({foreign})")).into())
}
