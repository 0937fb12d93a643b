//! Keeps the flows in line with the orders and the demand, and remembers the subscriptions that they make.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Buf;
use tokio::time::Instant;
use towline_broker::Note;
use towline_message::{Destination, DestinationKind, Text};

use super::Channel;
use super::flow::{Direction, Flow, FlowKey, State};
use crate::names::{LinkKey, note_key, note_subject};
use crate::orders::{Leg, Mode};
use crate::plan::{Planner, SOME_SITE, Source, Terms};
use crate::{PolicyKind, Role, Subscription};

/// The durable subscriptions that the channel's links have made. Each is noted first, so that none is ever forgotten.
#[derive(Default)]
pub(super) struct Subscribed {
    /// Each topic or pattern, with a number that orders them by age.
    by_link: BTreeMap<LinkKey, BTreeMap<Destination, u64>>,
    youngest: u64,
    /// The applications' subscriptions that a policy lists, and that have been made here.
    listed: BTreeSet<Subscription>,
    /// Those that have been noted, and that have yet to be made for the first time.
    unmade: BTreeSet<FlowKey>,
}

impl Subscribed {
    pub(super) fn of(&self, link: &LinkKey) -> &BTreeMap<Destination, u64> {
        static NONE: BTreeMap<Destination, u64> = BTreeMap::new();
        self.by_link.get(link).unwrap_or(&NONE)
    }

    /// The link's older subscriptions that share topics with this one. The oldest brings those, and only it.
    pub(super) fn elders(&self, link: &LinkKey, pattern: &Destination) -> Vec<Destination> {
        let all = self.of(link);
        // One topic is subscribed to only while no pattern brings it.
        let Some(own) = all.get(pattern).filter(|_| pattern.is_pattern()) else { return Vec::new() };
        all.iter().filter(|(other, age)| *age < own && other.overlaps(pattern)).map(|(it, _)| it.clone()).collect()
    }
}

impl Channel {
    pub(super) fn leg(&self, link: &LinkKey) -> Option<&Leg> {
        self.orders.legs.iter().find(|leg| leg.key == *link)
    }

    pub(super) fn plan(&mut self, now: Instant) {
        self.subscribed.by_link.retain(|link, _| self.orders.legs.iter().any(|leg| leg.key == *link));
        self.make_listed_subscriptions();
        let mut wanted = BTreeMap::new();
        let mut undecided = BTreeSet::new();
        for leg in self.orders.legs.clone() {
            let direction = if leg.key.role == Role::Upstream { Direction::In } else { Direction::Out };
            let key = |source| FlowKey { link: leg.key.clone(), direction, source };
            if !self.take_charge(&leg) {
                undecided.insert(leg.key);
                continue;
            }
            self.load_subscriptions(&leg.key);
            let Some(plan) = self.plan_leg(&leg, now) else {
                undecided.insert(leg.key);
                continue;
            };
            wanted.extend(self.subscribed.of(&leg.key).keys().map(|topic| (key((topic.clone(), None)), None)));
            wanted.extend(plan.into_iter().map(|(source, terms)| (key(source), Some(terms))));
        }
        for (_, flow) in self.flows.iter() {
            let is_kept = if flow.is_for_replies() { !self.is_releasing() } else { undecided.contains(&flow.key.link) };
            if !is_kept {
                wanted.entry(flow.key.clone()).or_default();
            }
        }
        wanted.into_iter().for_each(|(key, terms)| self.flows.want(&key, terms, now));
        self.note_subscriptions(&undecided, now);
    }

    /// None while the demand is not known, so that nothing is released for lack of it.
    fn plan_leg(&self, leg: &Leg, now: Instant) -> Option<Vec<(Source, Terms)>> {
        match (self.orders.mode, &self.key.takeover) {
            (Mode::Stop, _) => return None,
            (Mode::Release, _) => return Some(Vec::new()),
            (Mode::Run, Some(client_id)) => return Some(self.plan_takeover(&leg.link, client_id)),
            (Mode::Run, None) => {}
        }
        let (visit, here, some_site) =
            (self.visit.as_ref().filter(|_| self.is_carrying()), self.site(), SOME_SITE.into());
        let there = visit.and_then(|visit| visit.peer.as_ref()).map(|peer| &peer.site);
        let (no_wants, no_queues) = (BTreeSet::new(), BTreeSet::new());
        let (from, to, wants, listed) = match leg.key.role {
            Role::Upstream => (there?, here, &self.demand.wants, &visit?.survey.queues),
            Role::Downstream => (here, there?, visit?.survey.wants.as_ref()?, &no_queues),
            Role::Push => (here, there.unwrap_or(&some_site), &no_wants, &no_queues),
        };
        let topics_where = |holds: &dyn Fn(&Flow) -> bool| {
            let flows = self.flows.iter().filter(|(_, flow)| flow.key.link == leg.key && holds(flow));
            BTreeSet::from_iter(flows.map(|(_, flow)| flow.key.source.0.clone()))
        };
        let going = topics_where(&|flow| flow.state == State::Unsubscribing);
        let subscribed = Vec::from_iter(self.subscribed.of(&leg.key).keys().filter(|it| !going.contains(it)).cloned());
        let planner = Planner {
            link: &leg.link,
            from,
            to,
            wants,
            queues: [&self.demand.queues, listed],
            subscribed: &subscribed,
            refused: &topics_where(&|flow| is_resting(flow, now) && self.lacks_subscription(flow)),
        };
        Some(planner.plan().into_iter().collect())
    }

    /// Once a subscription exists here, the manager has it drained.
    fn make_listed_subscriptions(&mut self) {
        let link = self.orders.legs[0].link.clone();
        for policy in link.policies.iter().filter(|_| self.orders.mode == Mode::Run && self.key.takeover.is_none()) {
            let PolicyKind::Topic { subscriptions, .. } = &policy.kind else { continue };
            for listed in
                subscriptions.iter().filter(|listed| !self.subscribed.listed.contains(listed)).collect::<Vec<_>>()
            {
                match self.local.client.ensure_subscription(listed) {
                    Ok(()) => drop(self.subscribed.listed.insert(listed.clone())),
                    Err(error) => {
                        self.blame_all(&format!("subscription {}:{}: {error}", listed.client_id, listed.name))
                    }
                }
            }
        }
    }

    /// Whether the flow reads a subscription that its link has made.
    pub(super) fn is_subscribed(&self, flow: &Flow) -> bool {
        self.subscribed.of(&flow.key.link).contains_key(&flow.key.source.0)
    }

    /// Whether the flow needs a subscription of its link's own, and none has been noted.
    pub(super) fn lacks_subscription(&self, flow: &Flow) -> bool {
        flow.key.source.0.kind == DestinationKind::Topic && flow.namesake().is_none() && !self.is_subscribed(flow)
    }

    pub(super) fn subscription_note(&self, key: &FlowKey) -> Text {
        note_key(&key.link.subscriptions(), &key.source.0)
    }

    /// One that is refused from the first does not exist, and must not stand in the way of those that it covers.
    pub(super) fn hear_of_subscription(&mut self, key: &FlowKey, is_open: bool) {
        if self.subscribed.unmade.remove(key) && !is_open {
            self.forget_subscription(key);
        }
    }

    pub(super) fn forget_subscription(&mut self, key: &FlowKey) {
        self.needs_plan = true;
        self.subscribed.unmade.remove(key);
        if self.subscribed.by_link.get_mut(&key.link).and_then(|all| all.remove(&key.source.0)).is_some() {
            self.local.note(Note { key: self.subscription_note(key), value: None });
        }
    }

    /// While a removal is unanswered, nobody can tell whether that subscription or a new one would bring a topic.
    /// The same holds for what was last wanted of a link that has no plan now.
    fn note_subscriptions(&mut self, undecided: &BTreeSet<LinkKey>, now: Instant) {
        let flows = || self.flows.iter().map(|(_, flow)| flow);
        let going =
            Vec::from_iter(flows().filter(|flow| flow.state == State::Unsubscribing).map(|it| &it.key.source.0));
        let due = self.flows.iter().filter(|(_, flow)| {
            flow.wanted.is_some()
                && !undecided.contains(&flow.key.link)
                && self.lacks_subscription(flow)
                && !is_resting(flow, now)
                && !going.iter().any(|topic| topic.overlaps(&flow.key.source.0))
        });
        for (id, key) in Vec::from_iter(due.map(|(id, flow)| (id, flow.key.clone()))) {
            self.subscribed.youngest += 1;
            let age = self.subscribed.youngest;
            self.subscribed.by_link.entry(key.link.clone()).or_default().insert(key.source.0.clone(), age);
            self.local.note(Note { key: self.subscription_note(&key), value: Some(age.to_be_bytes().to_vec().into()) });
            self.subscribed.unmade.insert(key);
            self.flows.remind(id, now);
        }
    }

    fn load_subscriptions(&mut self, link: &LinkKey) {
        if self.key.takeover.is_none() && !self.subscribed.by_link.contains_key(link) {
            let prefix = link.subscriptions();
            let notes = self.context.broker.notes(&prefix).into_iter();
            let read = notes.map(|(key, mut age)| (note_subject(&prefix, &key), age.try_get_u64().unwrap_or(0)));
            let all = BTreeMap::from_iter(read);
            self.subscribed.youngest = all.values().copied().fold(self.subscribed.youngest, u64::max);
            self.subscribed.by_link.insert(link.clone(), all);
        }
    }
}

pub(super) fn is_resting(flow: &Flow, now: Instant) -> bool {
    flow.retry_at.is_some_and(|time| time > now)
}
