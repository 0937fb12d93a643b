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
    /// The applications' subscriptions that a policy lists, and that have been made here.
    listed: BTreeSet<Subscription>,
    /// Whether the application's subscription has been removed there.
    pub(super) has_unsubscribed: bool,
}

impl Subscribed {
    pub(super) fn of(&self, link: &LinkKey) -> &BTreeMap<Destination, u64> {
        static NONE: BTreeMap<Destination, u64> = BTreeMap::new();
        self.by_link.get(link).unwrap_or(&NONE)
    }

    /// The link's older subscriptions that share topics with this one. The oldest brings those, and only it.
    pub(super) fn elders(&self, link: &LinkKey, pattern: &Destination) -> Vec<Destination> {
        let all = self.of(link);
        let older =
            all.iter().filter(|(_, age)| pattern.is_pattern() && all.get(pattern).is_some_and(|own| *age < own));
        older.map(|(other, _)| other).filter(|other| other.overlaps(pattern)).cloned().collect()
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
            self.load_subscriptions(&leg.key);
            let Some(plan) = self.plan_leg(&leg) else {
                undecided.insert(leg.key);
                continue;
            };
            wanted.extend(self.subscribed.of(&leg.key).keys().map(|topic| (key((topic.clone(), None)), None)));
            for (source, terms) in plan {
                if terms.is_some() && source.0.kind == DestinationKind::Topic && self.orders.takeover.is_none() {
                    self.note_subscription(&key(source.clone()));
                }
                wanted.insert(key(source), terms);
            }
        }
        for (_, flow) in self.flows.iter() {
            let is_kept = if flow.is_for_replies() { !self.is_releasing() } else { undecided.contains(&flow.key.link) };
            if !is_kept {
                wanted.entry(flow.key.clone()).or_default();
            }
        }
        wanted.into_iter().for_each(|(key, terms)| self.flows.want(&key, terms, now));
    }

    /// None while the demand is not known, so that nothing is released for lack of it.
    fn plan_leg(&self, leg: &Leg) -> Option<Vec<(Source, Option<Terms>)>> {
        match (&self.orders.takeover, self.orders.mode) {
            (_, Mode::Stop) => return None,
            (Some(it), Mode::Run) => {
                return Some(vec![((it.topic.clone(), it.selector.clone()), Some(Terms::default()))]);
            }
            (Some(it), Mode::Unsubscribe) if !self.subscribed.has_unsubscribed => {
                return Some(vec![((it.topic.clone(), it.selector.clone()), None)]);
            }
            (_, Mode::Release | Mode::Unsubscribe) => return Some(Vec::new()),
            (None, Mode::Run) => {}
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
        let key = |topic: &Destination| FlowKey {
            link: leg.key.clone(),
            direction: Direction::In,
            source: (topic.clone(), None),
        };
        let is_going =
            |topic| self.flows.find(&key(topic)).is_some_and(|id| self.flows[id].state == State::Unsubscribing);
        let subscribed = Vec::from_iter(self.subscribed.of(&leg.key).keys().filter(|topic| !is_going(topic)).cloned());
        let planner = Planner {
            link: &leg.link,
            from,
            to,
            wants,
            queues: [&self.demand.queues, listed],
            subscribed: &subscribed,
        };
        Some(planner.plan().into_iter().map(|(source, terms)| (source, Some(terms))).collect())
    }

    /// Once a subscription exists here, the manager has it drained.
    fn make_listed_subscriptions(&mut self) {
        let link = self.orders.legs[0].link.clone();
        for policy in link.policies.iter().filter(|_| self.orders.mode == Mode::Run && self.orders.takeover.is_none()) {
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

    pub(super) fn subscription_note(&self, key: &FlowKey) -> Text {
        note_key(&key.link.subscriptions(), &key.source.0)
    }

    pub(super) fn forget_subscription(&mut self, key: &FlowKey) {
        self.subscribed.has_unsubscribed = true;
        if self.subscribed.by_link.get_mut(&key.link).and_then(|all| all.remove(&key.source.0)).is_some() {
            self.local.note(Note { key: self.subscription_note(key), value: None });
        }
    }

    fn note_subscription(&mut self, key: &FlowKey) {
        let all = self.subscribed.by_link.entry(key.link.clone()).or_default();
        if !all.contains_key(&key.source.0) {
            let age = all.values().max().map_or(0, |youngest| youngest + 1);
            all.insert(key.source.0.clone(), age);
            self.local.note(Note { key: self.subscription_note(key), value: Some(age.to_be_bytes().to_vec().into()) });
        }
    }

    fn load_subscriptions(&mut self, link: &LinkKey) {
        if self.orders.takeover.is_none() && !self.subscribed.by_link.contains_key(link) {
            let prefix = link.subscriptions();
            let notes = self.context.broker.notes(&prefix).into_iter();
            let read = notes.map(|(key, mut age)| (note_subject(&prefix, &key), age.try_get_u64().unwrap_or(0)));
            self.subscribed.by_link.insert(link.clone(), read.collect());
        }
    }
}
