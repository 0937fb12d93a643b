//! The task that keeps a service's cluster in step with the registry and the connections.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OwnedRwLockReadGuard, oneshot};
use tokio::time::{Instant, sleep};
use towline_cluster::Cluster;

use super::peer::{Peer, Terms};
use super::roster::Roster;
use crate::registry::{Registry, Rules, Survey};
use crate::wanted::Wanted;
use crate::{Client, Export};

/// How often the roster looks for providers to give up.
const TICK: Duration = Duration::from_millis(500);

pub(super) struct Keeper {
    client: Client,
    cluster: Cluster<Peer>,
    terms: Terms,
    discovery: Option<Discovery>,
    exports: Vec<Arc<Export>>,
    roster: Roster,
    /// Since when ZooKeeper has been away, and why.
    outage: Option<(Instant, String)>,
}

/// A service's providers and rules in the registry.
pub(super) struct Discovery {
    registry: Arc<Registry>,
    wanted: Wanted,
    wake: Arc<Notify>,
    survey: Survey,
    rules: Rules,
    /// The failure that was last logged.
    reported: Option<String>,
}

impl Discovery {
    pub(super) fn start(registry: &Arc<Registry>, wanted: &Wanted, caller: Option<&str>) -> Self {
        let wake = Arc::new(Notify::new());
        let survey = Survey::start(registry, &wanted.interface, &wake);
        let rules = Rules::start(registry, &wanted.rule_key(), caller, &wake);
        Self { registry: registry.clone(), wanted: wanted.clone(), wake, survey, rules, reported: None }
    }

    /// Waits for the first list and its rules. Returns all the interface's exports, wanted or not.
    pub(super) async fn settle(&mut self) -> Vec<Arc<Export>> {
        let exports = self.survey.settle(|export| self.wanted.matches(export)).await;
        self.follow_rules(&self.select(exports.clone()));
        while self.rules.is_pending() {
            self.wake.notified().await;
        }
        exports
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.survey.failure().or_else(|| self.rules.failure())
    }

    fn exports(&mut self) -> Vec<Arc<Export>> {
        let exports = self.survey.exports();
        let failure = self.failure();
        if let (None, Some(cause)) = (&self.reported, &failure) {
            tracing::warn!("some providers or rules of {} are missing for now: {cause}", self.wanted);
        }
        self.reported = failure;
        self.select(exports)
    }

    fn select(&self, mut exports: Vec<Arc<Export>>) -> Vec<Arc<Export>> {
        exports.retain(|export| self.wanted.matches(export));
        self.survey.once_a_process(&mut exports);
        exports
    }

    fn follow_rules<'a>(&mut self, exports: impl IntoIterator<Item = &'a Arc<Export>>) {
        let applications: BTreeSet<_> = exports.into_iter().filter_map(|export| export.application()).collect();
        self.rules.follow_applications(&applications);
    }
}

impl Keeper {
    pub(super) fn new(client: &Client, cluster: &Cluster<Peer>, terms: Terms) -> Self {
        let (client, cluster, roster) = (client.clone(), cluster.clone(), Roster::new(client.0.options.stale_limit));
        Self { client, cluster, terms, discovery: None, exports: Vec::new(), roster, outage: None }
    }

    /// Uses a fixed list.
    pub(super) fn list(&mut self, exports: Vec<Arc<Export>>) {
        self.exports = exports;
        self.publish();
    }

    /// Uses what the registry lists.
    pub(super) fn follow(&mut self, discovery: Discovery) {
        self.discovery = Some(discovery);
        self.read_registry();
        self.publish();
    }

    /// Runs until the service is `dropped` or the client is closed.
    pub(super) async fn run(mut self, _work: OwnedRwLockReadGuard<()>, mut dropped: oneshot::Receiver<()>) {
        let mut source = self.client.0.source.subscribe();
        let wake = self.discovery.as_ref().map(|discovery| discovery.wake.clone()).unwrap_or_default();
        loop {
            tokio::select! {
                () = wake.notified() => self.read_registry(),
                () = sleep(TICK), if self.discovery.is_some() => {}
                _ = source.wait_for(Option::is_none) => break,
                _ = &mut dropped => break,
            }
            self.publish();
        }
        self.cluster.close();
        self.cluster.directory().set([]);
    }

    fn read_registry(&mut self) {
        let Some(discovery) = &mut self.discovery else { return };
        let exports = discovery.exports();
        discovery.follow_rules(exports.iter().chain(self.roster.exports()));
        // A new application's providers wait for its rules, which may keep calls away from them.
        if !discovery.rules.is_pending() || self.cluster.directory().members().is_none() {
            self.cluster.set_routes(discovery.rules.routes());
            self.exports = exports;
        }
    }

    fn publish(&mut self) {
        let now = Instant::now();
        let cause = self.discovery.as_ref().and_then(|discovery| discovery.registry.outage());
        let outage = cause.map(|cause| (self.outage.as_ref().map_or(now, |(since, _)| *since), cause));
        let away_since = outage.as_ref().map(|(since, _)| *since);
        let enrol = |export: &Arc<Export>| Peer::member(export, &self.terms);
        let has_changed = self.roster.update(&self.exports, away_since, now, enrol);
        let directory = self.cluster.directory();
        if has_changed || outage != self.outage || directory.members().is_none() {
            directory.set(self.roster.members().iter().cloned());
            if let Some((_, cause)) = &outage {
                directory.set_unreachable(cause);
            }
        }
        self.outage = outage;
    }
}
