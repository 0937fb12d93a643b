//! Learns from the other broker which queues it has, which temporary destinations, and what its consumers want.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::Instant;
use towline_broker::{Appetite, Want};
use towline_message::{ConsumerId, Destination, DestinationKind, MessageId, Text};
use towline_openwire::{
    AckKind, Command, ConnectionControl, ConsumerInfo, DataStructure, DestinationOperation, Envelope, MessageAck,
};

use super::Channel;
use super::flow::{Direction, FlowId};
use super::visit::{Product, Purpose};
use crate::Role;
use crate::downstream::{self, MAX_QUEUES, Question};

const QUEUES: &str = "ActiveMQ.Advisory.Queue";
pub(super) const TEMPORARIES: &str = "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic";
/// Classic drops the advisories that do not fit, and tells of all its queues at once.
const ADVISORY_PREFETCH: i32 = 30_000;
const ADVISORIES_PER_ACK: i32 = 1000;
const RETRY: Duration = Duration::from_secs(2);

/// One visit's knowledge.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) queues: BTreeSet<Destination>,
    /// None until the other Towline has said, and again once it refuses.
    pub(super) wants: Option<BTreeSet<Want>>,
    checksum: Option<u32>,
    granted: Vec<Destination>,
    /// The advisories that it consumes, by consumer.
    watches: BTreeMap<i64, Watch>,
    list_at: Asking,
    demand_at: Asking,
    appetite_at: Asking,
}

struct Watch {
    topic: &'static str,
    /// The first that is not yet acknowledged, and how many are not.
    unacknowledged: Option<(MessageId, i32)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Asking {
    #[default]
    Idle,
    Open,
    Resting(Instant),
}

impl Asking {
    /// Returns whether the question may be asked, and takes it as asked.
    fn begin(&mut self, now: Instant) -> bool {
        let is_due = *self == Self::Idle || matches!(*self, Self::Resting(until) if until <= now);
        if is_due {
            *self = Self::Open;
        }
        is_due
    }
}

impl Channel {
    pub(super) fn survey(&mut self, is_tick: bool, now: Instant) {
        if !self.is_carrying() || self.key.takeover.is_some() {
            return;
        }
        if self.needs_plan || is_tick {
            self.list_queues(now);
        }
        if self.mirrors.has(Direction::Out) {
            self.watch(TEMPORARIES, Purpose::Attempt);
        }
        if self.orders.legs.iter().any(|leg| leg.key.role == Role::Downstream) {
            self.ask_for_demand(now);
            self.ask_for_appetites(now);
        }
    }

    /// Only patterns need a list: those that are drained, and those that a consumer names.
    fn list_queues(&mut self, now: Instant) {
        let link = self.orders.legs[0].link.clone();
        let is_pattern = |it: &Destination| it.kind == DestinationKind::Queue && it.is_pattern();
        let drained = link.policies.iter().filter(|policy| policy.drain).flat_map(|policy| &policy.include);
        let mut patterns =
            drained.chain(self.demand.wants.iter().map(|want| &want.destination)).filter(|it| is_pattern(it));
        let is_needed =
            patterns.any(|pattern| link.policies.iter().any(|policy| policy.overlap(pattern).iter().any(is_pattern)));
        let Some(visit) = self.visit.as_mut().filter(|_| is_needed && link.role == Role::Upstream) else { return };
        match visit.product() {
            _ if !visit.survey.list_at.begin(now) => {}
            Product::Artemis => self.blame_all(
                "Artemis lists no queues, so a pattern finds only those that exist here; name them in `include`",
            ),
            _ => self.watch(QUEUES, Purpose::List),
        }
    }

    pub(super) fn listed(&mut self, outcome: Result<(), String>, now: Instant) {
        if let (Err(cause), Some(visit)) = (outcome, &mut self.visit) {
            visit.survey.list_at = Asking::Resting(now + RETRY);
            visit.survey.watches.retain(|_, watch| watch.topic != QUEUES);
            self.blame_all(&format!("its queues cannot be listed: {cause}"));
        }
    }

    fn watch(&mut self, topic: &'static str, purpose: Purpose) {
        let Some(visit) = self.visit.as_mut().filter(|it| it.survey.watches.values().all(|watch| watch.topic != topic))
        else {
            return;
        };
        let consumer = self.flows.next_number();
        visit.survey.watches.insert(consumer, Watch { topic, unacknowledged: None });
        let info = ConsumerInfo {
            consumer_id: visit.consumer_id(consumer),
            destination: Destination::topic(topic),
            prefetch_size: ADVISORY_PREFETCH,
            no_local: true,
            ..ConsumerInfo::default()
        };
        self.request(info, purpose);
    }

    pub(super) fn receive_advisory(&mut self, consumer_id: &ConsumerId, advisory: &Envelope, now: Instant) {
        let Some(Survey { watches, queues, .. }) = self.visit.as_mut().map(|visit| &mut visit.survey) else { return };
        let Some(watch) = watches.get_mut(&consumer_id.value) else { return };
        watch.unacknowledged.get_or_insert_with(|| (advisory.message.id.clone(), 0)).1 += 1;
        let ack =
            watch.unacknowledged.take_if(|(_, count)| *count >= ADVISORIES_PER_ACK).map(|(first, count)| MessageAck {
                destination: Some(Destination::topic(watch.topic)),
                consumer_id: consumer_id.clone(),
                kind: AckKind::Standard,
                first_message_id: Some(first),
                last_message_id: Some(advisory.message.id.clone()),
                message_count: count,
                ..MessageAck::default()
            });
        if let Some(DataStructure::Command(command)) = advisory.data_structure.as_deref()
            && let Command::DestinationInfo(info) = &**command
        {
            match (info.destination.kind, info.operation == DestinationOperation::Add) {
                (DestinationKind::Queue, true) => self.needs_plan |= queues.insert(info.destination.clone()),
                (DestinationKind::Queue, false) => self.needs_plan |= queues.remove(&info.destination),
                (_, exists) => self.note_temporary(&info.destination, Direction::Out, exists, now),
            }
        }
        ack.into_iter().for_each(|ack| self.tell(ack));
    }

    fn ask_for_demand(&mut self, now: Instant) {
        let Some(visit) = &mut self.visit else { return };
        match (visit.product(), visit.survey.checksum) {
            _ if !visit.survey.demand_at.begin(now) => {}
            (Product::Towline, known) => self.ask(&Question::Demand { known }, Purpose::Demand),
            _ => self.blame_downstreams(|_| Some("a downstream link needs a Towline; use a push link".to_owned())),
        }
    }

    pub(super) fn surveyed(&mut self, answer: Result<Command, String>, now: Instant) {
        let Some(survey) = self.visit.as_mut().map(|visit| &mut visit.survey) else { return };
        survey.demand_at = Asking::Idle;
        match answer.and_then(read) {
            Ok(downstream::Survey { demand: None, .. }) => {}
            Ok(downstream::Survey { checksum, demand: Some(demand) }) => {
                let granted = demand.granted();
                if survey.wants.is_none() {
                    self.flows.remind_all(now);
                }
                let is_news = std::mem::replace(&mut survey.granted, granted.clone()) != granted;
                (survey.checksum, survey.wants, self.needs_plan) = (Some(checksum), Some(demand.wants()), true);
                self.blame_downstreams(|link| {
                    let mut patterns = link.policies.iter().flat_map(|policy| &policy.include).filter(|_| is_news);
                    let denied = patterns.find(|pattern| !granted.iter().any(|granted| granted.overlaps(pattern)))?;
                    Some(format!("the other broker's [[downstream-grant]] does not cover {denied}"))
                });
            }
            Err(cause) => {
                (survey.demand_at, survey.checksum, survey.wants) = (Asking::Resting(now + RETRY), None, None);
                self.blame_downstreams(|_| Some(cause.clone()));
                self.flows.remind_all(now);
            }
        }
    }

    /// Whether a link of this role may carry anything. A downstream needs the other broker's leave.
    pub(super) fn is_invited(&self, role: Role) -> bool {
        role != Role::Downstream || self.visit.as_ref().is_some_and(|visit| visit.survey.wants.is_some())
    }

    fn ask_for_appetites(&mut self, now: Instant) {
        if self.visit.as_ref().is_none_or(|visit| visit.survey.appetite_at == Asking::Open) {
            return;
        }
        let holding = self.flows.holding.iter().filter_map(|&id| Some((id, self.flows.get(id)?)));
        let due = holding.filter(|(_, flow)| {
            let is_short =
                flow.held.len() as u64 > flow.pace.allowance() && flow.pace.look_at.is_none_or(|at| at <= now);
            is_short && flow.key.direction == Direction::Out && self.is_paced(flow)
        });
        let (flows, queues): (Vec<_>, _) = due
            .take(MAX_QUEUES)
            .map(|(id, flow)| {
                let (queue, selector) = &flow.key.source;
                ((id, flow.pace.landed), (queue.to_string(), selector.as_ref().map(Text::to_string)))
            })
            .unzip();
        if !flows.is_empty() && self.visit.as_mut().is_some_and(|visit| visit.survey.appetite_at.begin(now)) {
            self.ask(&Question::Appetite { site: self.site().to_string(), queues }, Purpose::Appetite(flows));
        }
    }

    pub(super) fn fed(&mut self, flows: &[(FlowId, u64)], answer: Result<Command, String>, now: Instant) {
        let (answer, horizon) = (answer.and_then(read::<Vec<[u64; 3]>>), self.horizon());
        if let Some(visit) = &mut self.visit {
            visit.survey.appetite_at = if answer.is_ok() { Asking::Idle } else { Asking::Resting(now + RETRY) };
        }
        for (&(id, landed), [credit, waiting, taken]) in flows.iter().zip(answer.unwrap_or_default()) {
            if self.flows.get(id).is_some() {
                self.flows[id].pace.look(Appetite { credit, waiting, taken }, landed, horizon, now);
            }
        }
    }

    fn ask(&mut self, question: &Question, purpose: Purpose) {
        self.request(
            ConnectionControl { token: Some(downstream::encode(question)), ..ConnectionControl::default() },
            purpose,
        );
    }
}

fn read<T: DeserializeOwned>(answer: Command) -> Result<T, String> {
    let token = match answer {
        Command::DataResponse(response) => match &response.data {
            Some(DataStructure::Command(command)) if let Command::ConnectionControl(control) = &**command => {
                control.token.clone()
            }
            _ => None,
        },
        _ => None,
    };
    serde_json::from_slice(&token.unwrap_or_default()).map_err(|error| format!("its answer cannot be read: {error}"))
}
