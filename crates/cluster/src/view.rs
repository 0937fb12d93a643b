//! What a cluster has worked out from its list, rules and settings, so that a call need only look it up.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::cluster::Core;
use crate::health::{Health, Load};
use crate::member::Profile;
use crate::ring::Ring;
use crate::route::{Key, Router};
use crate::settings::{Layers, Policy};
use crate::{Directory, ErrorKind, Member, MemberCounters, Request, Routes, Settings};

/// Bounds the memory that callers can take by varying methods and arguments. Beyond it, routes are worked out anew.
pub(crate) const MAX_ROUTES: usize = 1024;

/// How often a stale list is searched for members that are down.
const PRUNE_INTERVAL: Duration = Duration::from_secs(1);

/// One list of members, with what is known of each.
pub(crate) struct Roster<S> {
    listed: Option<Arc<[Member<S>]>>,
    health: Vec<Arc<Health>>,
    /// By the number of points for each member.
    rings: Mutex<HashMap<u32, Arc<OnceLock<Ring>>>>,
}

impl<S> Roster<S> {
    fn new(listed: Option<Arc<[Member<S>]>>, earlier: Option<&Self>) -> Self {
        let identity = |member: &Member<S>| (Arc::clone(&member.profile().address), member.profile().started);
        let known = earlier.into_iter().flat_map(|earlier| earlier.members().iter().zip(&earlier.health));
        let mut known: HashMap<_, _> = known.map(|(member, health)| (identity(member), Arc::clone(health))).collect();
        let members = listed.as_deref().unwrap_or_default();
        let health = members.iter().map(|member| Arc::clone(known.entry(identity(member)).or_default())).collect();
        Self { listed, health, rings: Mutex::default() }
    }

    fn members(&self) -> &[Member<S>] {
        self.listed.as_deref().unwrap_or_default()
    }

    fn profiles(&self) -> Vec<&Profile> {
        self.members().iter().map(Member::profile).collect()
    }

    /// Uses the ring of the whole list, which the first call to need it builds.
    pub(crate) fn with_ring<T>(&self, nodes: u32, read: impl FnOnce(&Ring) -> T) -> T {
        let ring = Arc::clone(self.rings.lock().entry(nodes).or_default());
        read(ring.get_or_init(|| {
            tracing::debug!(members = self.members().len(), nodes, "building the hash ring");
            Ring::new(self.members().iter().map(Member::address), nodes)
        }))
    }
}

/// A member that routing left, as one method sees it.
pub(crate) struct Candidate<S> {
    pub(crate) member: Member<S>,
    pub(crate) health: Arc<Health>,
    pub(crate) load: Arc<Load>,
    /// Its position in the roster.
    pub(crate) position: usize,
    full_weight: u32,
    warming: bool,
}

impl<S> Candidate<S> {
    pub(crate) fn weight(&self, now: Instant) -> u32 {
        if self.warming { self.member.profile().warmed(self.full_weight, now) } else { self.full_weight }
    }

    /// Whether it is doing well enough to take over another's calls.
    pub(crate) fn is_sound(&self, now: Instant) -> bool {
        !self.health.is_failing() && !self.load.samples.lock().is_shaky(now)
    }
}

/// The candidates and the settings of all the requests that have one method and one routing key.
pub(crate) struct Route<S> {
    pub(crate) core: Arc<Core>,
    pub(crate) roster: Arc<Roster<S>>,
    /// In the order of the list.
    pub(crate) candidates: Vec<Candidate<S>>,
    /// Held for a turn of round robin.
    pub(crate) turn: Mutex<()>,
    policy: Policy,
}

impl<S> Route<S> {
    pub(crate) fn policy_for(&self, request: &impl Request) -> Cow<'_, Policy> {
        match request.settings() {
            Some(own) => Cow::Owned(self.policy.with_call(request.method(), own)),
            None => Cow::Borrowed(&self.policy),
        }
    }

    pub(crate) fn why_empty(&self) -> Option<ErrorKind> {
        self.candidates.is_empty().then(|| match self.roster.listed.as_deref() {
            None => ErrorKind::NotListed,
            Some([]) => ErrorKind::NoMembers,
            Some(_) => ErrorKind::NoRoute,
        })
    }
}

pub(crate) struct View<S> {
    core: Arc<Core>,
    /// The version of the directory that this reflects.
    version: u64,
    /// When to look for members that are down, while the registry is away.
    prune_at: Option<Instant>,
    roster: Arc<Roster<S>>,
    router: Router,
    overrides: Settings,
    routes: HashMap<String, HashMap<Key, Arc<Route<S>>>>,
    route_count: usize,
}

impl<S> View<S> {
    pub(crate) fn new(core: Arc<Core>) -> Self {
        Self {
            core,
            version: 0,
            prune_at: None,
            roster: Arc::new(Roster::new(None, None)),
            router: Router::default(),
            overrides: Settings::new(),
            routes: HashMap::default(),
            route_count: 0,
        }
    }

    pub(crate) fn set_routes(&mut self, routes: Routes) {
        self.router = Router::new(routes, &self.roster.profiles());
        self.forget_routes();
    }

    pub(crate) fn set_overrides(&mut self, overrides: Settings) {
        self.overrides = overrides;
        self.forget_routes();
    }

    fn forget_routes(&mut self) {
        self.routes.clear();
        self.route_count = 0;
    }

    pub(crate) fn known_route(
        &self,
        directory: &Directory<S>,
        request: &impl Request,
        now: Instant,
    ) -> Option<Arc<Route<S>>> {
        if self.version != directory.version() || self.prune_at.is_some_and(|at| now >= at) {
            return None;
        }
        self.routes.get(request.method())?.get(&self.router.key(request, &self.core.options.parameters)).cloned()
    }

    /// Catches up with the directory.
    pub(crate) fn refresh(&mut self, directory: &Directory<S>, now: Instant) {
        self.adopt(directory);
        if self.prune_at.is_some_and(|at| now >= at) {
            let known = self.roster.members().iter().zip(&self.roster.health);
            // One that refuses calls or is slow is alive, and nothing would bring it back.
            let lost: HashSet<_> =
                known.filter(|(_, health)| health.is_unreachable()).map(|(member, _)| member.address()).collect();
            let down = |it: &Member<S>| !it.status().is_available() || lost.contains(it.address());
            directory.prune(self.core.options.stale_limit, down);
            drop(lost);
            self.adopt(directory);
            self.prune_at = self.prune_at.map(|at| at.max(now + PRUNE_INTERVAL));
        }
    }

    fn adopt(&mut self, directory: &Directory<S>) {
        // Read first, so that a change that comes meanwhile is noticed by the next call.
        let version = directory.version();
        if std::mem::replace(&mut self.version, version) == version {
            return;
        }
        self.prune_at = directory.outage().map(|outage| outage.since + self.core.options.stale_limit);
        let listed = directory.members();
        if listed.as_ref().map(Arc::as_ptr) != self.roster.listed.as_ref().map(Arc::as_ptr) {
            self.roster = Arc::new(Roster::new(listed, Some(&self.roster)));
            self.router.set_members(&self.roster.profiles());
            self.forget_routes();
        }
    }

    pub(crate) fn route(&mut self, request: &impl Request) -> Arc<Route<S>> {
        let (method, key) = (request.method(), self.router.key(request, &self.core.options.parameters));
        if let Some(route) = self.routes.get(method).and_then(|routes| routes.get(&key)) {
            return Arc::clone(route);
        }
        if self.route_count == MAX_ROUTES {
            self.forget_routes();
        }
        let route = Arc::new(self.work_out(method, &key));
        self.routes.entry(method.into()).or_default().insert(key, Arc::clone(&route));
        self.route_count += 1;
        route
    }

    fn work_out(&self, method: &str, key: &Key) -> Route<S> {
        let now = Instant::now();
        let candidate = |position: usize| {
            let (member, health) = (&self.roster.members()[position], &self.roster.health[position]);
            Candidate {
                member: member.clone(),
                health: Arc::clone(health),
                load: health.load(method),
                position,
                full_weight: member.profile().weight(method),
                warming: !member.profile().is_warm(now),
            }
        };
        let positions = self.router.candidates(key, &self.roster.profiles(), &self.core.options.parameters);
        let candidates: Vec<_> = positions.into_iter().map(candidate).collect();
        let policy = self.layers(method, &candidates).policy();
        Route {
            core: Arc::clone(&self.core),
            roster: Arc::clone(&self.roster),
            candidates,
            turn: Mutex::new(()),
            policy,
        }
    }

    pub(crate) fn layers<'a>(&'a self, method: &'a str, candidates: &'a [Candidate<S>]) -> Layers<'a> {
        let providers = candidates.iter().map(|candidate| candidate.member.profile()).collect();
        Layers { method, overrides: &self.overrides, caller: &self.core.options.settings, providers }
    }

    pub(crate) fn member_counters(&self) -> Vec<MemberCounters> {
        let known = self.roster.members().iter().zip(&self.roster.health);
        known.map(|(member, health)| health.counters(member.profile())).collect()
    }
}
