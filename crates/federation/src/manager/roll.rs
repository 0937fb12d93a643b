//! Which federations and links there are, and which channels they need.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use towline_broker::{Broker, Demand, LINKS_CLIENT_ID};
use towline_message::Text;

use crate::channel::is_settled;
use crate::names::{ChannelKey, LinkKey};
use crate::orders::{Leg, Mode, Orders};
use crate::{Federation, FederationStatus, Role, State, Status};

/// How long a channel has to settle its batches. What is left then is resolved at the next start.
pub(super) const STOP_LIMIT: Duration = Duration::from_secs(3);
/// How long a removed link keeps trying to reach the broker where it has subscriptions or branches.
const RELEASE_LIMIT: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(super) struct Roll {
    phase: Phase,
    federations: BTreeMap<Text, Phase>,
    /// The links of those federations.
    links: BTreeMap<LinkKey, Leg>,
    /// Links that were removed, until they have released what they hold.
    removed: BTreeMap<LinkKey, Leg>,
    channels: BTreeMap<ChannelKey, watch::Sender<Orders>>,
}

/// What was last asked of the manager, or of a federation.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Stopped,
    Deployed,
    Started,
}

impl Roll {
    pub(super) fn replace_all(&mut self, federations: Vec<Federation>) {
        let gone = self.federations.keys().filter(|name| federations.iter().all(|kept| kept.name != **name));
        for name in Vec::from_iter(gone.cloned()) {
            self.undeploy(&name);
        }
        federations.into_iter().for_each(|federation| self.deploy(federation));
    }

    pub(super) fn deploy(&mut self, Federation { name, links }: Federation) {
        if self.phase == Phase::Stopped {
            self.phase = Phase::Deployed;
        }
        self.federations.entry(name.clone()).or_insert(self.phase);
        self.remove_links(&name);
        for link in links {
            let key = LinkKey { federation: name.clone(), role: link.role, name: link.name.clone() };
            let board = self.removed.remove(&key).map(|earlier| earlier.board).unwrap_or_default();
            self.links.insert(key.clone(), Leg { key, link: Arc::new(link), board });
        }
    }

    pub(super) fn undeploy(&mut self, name: &str) -> bool {
        self.remove_links(name);
        self.federations.remove(&Text::from(name)).is_some()
    }

    pub(super) fn deployed(&self) -> Vec<Federation> {
        let links = |name| self.links.values().filter(move |leg| leg.key.federation == name);
        let whole = |name: &Text| Federation {
            name: name.clone(),
            links: links(name.clone()).map(|leg| (*leg.link).clone()).collect(),
        };
        self.federations.keys().map(whole).collect()
    }

    pub(super) fn start_all(&mut self, broker: &Broker) {
        if self.phase != Phase::Started {
            self.warn_of_leftovers(broker);
        }
        self.phase = Phase::Started;
        self.federations.values_mut().for_each(|phase| *phase = Phase::Started);
    }

    /// Removed links get as long to finish as the others get to stop.
    pub(super) fn stop_all(&mut self, now: Instant) {
        self.phase = Phase::Stopped;
        self.federations.values_mut().for_each(|phase| *phase = Phase::Stopped);
        for orders in self.channels.values() {
            orders.send_modify(|orders| orders.deadline = orders.deadline.map(|it| it.min(now + STOP_LIMIT)));
        }
    }

    pub(super) fn start(&mut self, name: &str) -> bool {
        self.federations.get_mut(&Text::from(name)).map(|phase| *phase = Phase::Started).is_some()
    }

    pub(super) fn stop(&mut self, name: &str) -> bool {
        self.federations.get_mut(&Text::from(name)).map(|phase| *phase = Phase::Stopped).is_some()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.channels.is_empty()
            && self.removed.is_empty()
            && !self.federations.values().any(|it| *it == Phase::Started)
    }

    /// Whether a channel of this federation has yet to stop; or, without one, any channel of the stopped manager.
    pub(super) fn is_stopping(&self, federation: Option<&str>) -> bool {
        self.channels.iter().any(|(key, orders)| match (federation, orders.borrow().mode) {
            (Some(name), mode) => mode == Mode::Stop && &*key.link.federation == name,
            (None, mode) => mode != Mode::Run && self.phase == Phase::Stopped,
        })
    }

    /// Whether a topic's message could come in by two links. Even one hop allows that, since two may lead to one broker.
    pub(super) fn has_diamonds(&self) -> bool {
        let upstreams = self.links.values().filter(|leg| leg.key.role == Role::Upstream);
        upstreams.filter(|leg| leg.link.topic_policies().next().is_some()).count() > 1
    }

    /// Brings each channel's orders up to date, and returns the channels that have to be started.
    pub(super) fn assign(
        &mut self,
        broker: &Broker,
        demand: &Demand,
        now: Instant,
    ) -> Vec<(ChannelKey, watch::Receiver<Orders>)> {
        let mut wanted = self.running(broker, demand);
        for (key, orders) in self.channels.iter().filter(|(key, _)| !wanted.contains_key(key)).collect::<Vec<_>>() {
            wanted.insert(key.clone(), Orders { mode: self.ending(key), ..orders.borrow().clone() });
        }
        let release = |leg: &Leg| Orders { legs: vec![leg.clone()], mode: Mode::Release, deadline: None };
        for leg in self.removed.values() {
            wanted.insert(ChannelKey { link: leg.key.clone(), takeover: None }, release(leg));
        }
        // A drain that ended while its link did not run may have left batches in doubt.
        for leg in self.links.values().filter(|leg| self.is_started(&leg.key)).chain(self.removed.values()) {
            for (note, _) in broker.notes(&leg.key.takeovers()) {
                wanted.entry(ChannelKey::of_takeover(&leg.key, &note)).or_insert_with(|| release(leg));
            }
        }
        let mut missing = Vec::new();
        for (key, mut orders) in wanted {
            let before = self.channels.get(&key).map(|known| known.borrow().clone());
            let limit = match orders.mode {
                Mode::Run => None,
                Mode::Stop => Some(STOP_LIMIT),
                Mode::Release => Some(RELEASE_LIMIT),
            };
            let earlier =
                before.as_ref().filter(|before| before.mode == orders.mode).and_then(|before| before.deadline);
            orders.deadline = earlier.or(limit.map(|limit| now + limit));
            match self.channels.get(&key) {
                Some(_) if before.as_ref() == Some(&orders) => {}
                Some(known) => drop(known.send_replace(orders)),
                None => {
                    let (sender, receiver) = watch::channel(orders);
                    self.channels.insert(key.clone(), sender);
                    missing.push((key, receiver));
                }
            }
        }
        missing
    }

    /// A channel whose orders changed as it ended is started again.
    pub(super) fn ended(&mut self, key: &ChannelKey, has_obeyed: bool) {
        let mode = self.channels.remove(key).map(|orders| orders.borrow().mode);
        if has_obeyed && mode == Some(Mode::Release) && key.takeover.is_none() {
            self.removed.remove(&key.link);
        }
    }

    pub(super) fn status(&self, broker: &Broker) -> Status {
        let names = BTreeSet::from_iter(self.federations.keys().chain(self.removed.keys().map(|key| &key.federation)));
        let federation = |name: &Text| {
            let legs = self.links.values().chain(self.removed.values()).filter(|leg| leg.key.federation == *name);
            FederationStatus {
                name: name.to_string(),
                state: self.federations.get(name).map_or(State::Stopping, |phase| self.state(*phase, Some(name))),
                links: legs.map(|leg| leg.board.lock().status(&leg.link, broker)).collect(),
            }
        };
        Status { state: self.state(self.phase, None), federations: names.into_iter().map(federation).collect() }
    }

    fn state(&self, phase: Phase, federation: Option<&str>) -> State {
        match phase {
            Phase::Started => State::Started,
            _ if self.is_stopping(federation) => State::Stopping,
            Phase::Deployed => State::Deployed,
            Phase::Stopped => State::Stopped,
        }
    }

    fn remove_links(&mut self, federation: &str) {
        self.removed.extend(self.links.extract_if(.., |key, _| &*key.federation == federation));
    }

    fn is_started(&self, link: &LinkKey) -> bool {
        self.links.contains_key(link) && self.federations.get(&link.federation) == Some(&Phase::Started)
    }

    /// The channels of the links that are started.
    fn running(&self, broker: &Broker, demand: &Demand) -> BTreeMap<ChannelKey, Orders> {
        let mut wanted = BTreeMap::<ChannelKey, Orders>::new();
        let run = |leg: &Leg| Orders { legs: vec![leg.clone()], mode: Mode::Run, deadline: None };
        // A federation's upstreams come before its downstreams.
        for leg in self.links.values().filter(|leg| self.is_started(&leg.key)) {
            let is_host = |(key, orders): &(&ChannelKey, &mut Orders)| {
                let host = &orders.legs[0];
                (host.key.role, leg.key.role) == (Role::Upstream, Role::Downstream)
                    && (&host.key.federation, &host.link.remote) == (&leg.key.federation, &leg.link.remote)
                    && key.takeover.is_none()
            };
            // Only its own channel can resolve the batches that it has left in doubt.
            let own = ChannelKey { link: leg.key.clone(), takeover: None };
            match wanted
                .iter_mut()
                .find(is_host)
                .filter(|_| !self.channels.contains_key(&own) && is_settled(broker, &own))
            {
                Some((_, host)) => host.legs.push(leg.clone()),
                None => drop(wanted.insert(own, run(leg))),
            }
            let applications = demand.subscriptions.iter().filter(|it| &*it.client_id != LINKS_CLIENT_ID);
            for drained in
                applications.filter(|it| leg.key.role == Role::Upstream && leg.link.drains_subscription(&it.topic))
            {
                let key = ChannelKey { link: leg.key.clone(), takeover: Some(drained.client_id.clone()) };
                wanted.entry(key).or_insert_with(|| run(leg));
            }
        }
        wanted
    }

    /// How a channel that is no longer wanted ends. A drain outlasts its removed link's own channel if it must.
    fn ending(&self, key: &ChannelKey) -> Mode {
        let is_paused = self.links.contains_key(&key.link) && !self.is_started(&key.link);
        if key.takeover.is_some() && !is_paused { Mode::Release } else { Mode::Stop }
    }

    /// A broker that was started without its file by mistake must lose nothing, so they are only named.
    fn warn_of_leftovers(&self, broker: &Broker) {
        let known = BTreeSet::from_iter(self.links.keys().chain(self.removed.keys()).map(LinkKey::to_string));
        let notes = broker.notes("");
        for link in BTreeSet::from_iter(notes.iter().map(|(key, _)| LinkKey::owner_of(key))) {
            if !known.contains(link) {
                tracing::warn!(
                    "link {link} is not configured, but may hold subscriptions or batches: add it, and remove it by a reload"
                );
            }
        }
    }
}
