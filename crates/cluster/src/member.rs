//! One member of a cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::Settings;

/// What a member's connection knows and the cluster cannot. Clones share their state, so one status can serve all
/// the members on a connection. It starts available.
#[derive(Clone, Debug, Default)]
pub struct Status(Arc<StatusState>);

#[derive(Debug, Default)]
struct StatusState {
    unavailable: AtomicBool,
    /// The bits of an `f64`, or 0 before the first report.
    load: AtomicU64,
}

impl Status {
    /// An idle host reports 0, which would cancel every other factor of the adaptive score.
    const LEAST_LOAD: f64 = 0.01;

    /// A status that is available.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says whether the member takes new calls. An unavailable one is used only when no other is available.
    pub fn set_available(&self, available: bool) {
        self.0.unavailable.store(!available, Relaxed);
    }

    /// Whether the member takes new calls.
    pub fn is_available(&self) -> bool {
        !self.0.unavailable.load(Relaxed)
    }

    /// Records the CPU load that the member reported, for [`Balancer::Adaptive`](crate::Balancer::Adaptive).
    /// Only the ratios between members matter.
    pub fn report_load(&self, load: f64) {
        self.0.load.store(load.max(Self::LEAST_LOAD).to_bits(), Relaxed);
    }

    pub(crate) fn load(&self) -> Option<f64> {
        Some(self.0.load.load(Relaxed)).filter(|&bits| bits != 0).map(f64::from_bits)
    }
}

/// All of a member but its service.
#[derive(Debug)]
pub(crate) struct Profile {
    pub(crate) address: Arc<str>,
    pub(crate) status: Status,
    pub(crate) tag: Option<String>,
    pub(crate) settings: Settings,
    pub(crate) started: Option<SystemTime>,
    /// One moment on both clocks, so that uptime needs no reading of the wall clock for each call.
    built: (SystemTime, Instant),
    warmup: Duration,
    weight: u32,
    method_weights: BTreeMap<String, u32>,
    parameters: BTreeMap<String, String>,
}

impl Profile {
    pub(crate) fn host_and_port(&self) -> (&str, Option<&str>) {
        split_address(&self.address)
    }

    pub(crate) fn parameter(&self, key: &str) -> Option<&str> {
        self.parameters.get(key).map(String::as_str).or_else(|| match key {
            "address" => Some(&self.address),
            "host" => Some(self.host_and_port().0),
            "port" => self.host_and_port().1,
            _ => None,
        })
    }

    pub(crate) fn weight(&self, method: &str) -> u32 {
        self.method_weights.get(method).copied().unwrap_or(self.weight)
    }

    /// `None` if the start is unknown or in the future.
    fn uptime(&self, now: Instant) -> Option<Duration> {
        let (wall, instant) = self.built;
        (wall + now.saturating_duration_since(instant)).duration_since(self.started?).ok()
    }

    pub(crate) fn is_warm(&self, now: Instant) -> bool {
        self.started.is_none() || self.warmup.is_zero() || self.uptime(now).is_some_and(|up| up >= self.warmup)
    }

    /// The part of `weight` that the member's uptime has earned.
    pub(crate) fn warmed(&self, weight: u32, now: Instant) -> u32 {
        if weight == 0 || self.is_warm(now) {
            return weight;
        }
        let earned = self.uptime(now).unwrap_or_default().as_nanos() * u128::from(weight) / self.warmup.as_nanos();
        u32::try_from(earned).unwrap_or(weight).max(1)
    }
}

/// Splits `host:port`, `[v6]:port` or a bare host.
pub(crate) fn split_address(address: &str) -> (&str, Option<&str>) {
    match address.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (address, None),
    }
}

/// A service at an address. Clones are cheap.
///
/// What a cluster has learnt of a member (calls in flight, latency, ejection) belongs to its address and start time,
/// so it outlives a new list that describes the member anew.
pub struct Member<S>(Arc<MemberBuilder<S>>);

impl<S> Member<S> {
    /// Describes a member. Consistent hashing uses `address` exactly as given: `host:port`, to agree with Java.
    pub fn builder(address: impl Into<String>, service: S) -> MemberBuilder<S> {
        let profile = Profile {
            address: address.into().into(),
            status: Status::new(),
            tag: None,
            settings: Settings::new(),
            started: None,
            built: (SystemTime::now(), Instant::now()),
            warmup: Duration::from_secs(600),
            weight: 100,
            method_weights: BTreeMap::new(),
            parameters: BTreeMap::new(),
        };
        MemberBuilder { profile, service }
    }

    /// Its address.
    pub fn address(&self) -> &str {
        &self.0.profile.address
    }

    /// Its service.
    pub fn service(&self) -> &S {
        &self.0.service
    }

    /// Its status.
    pub fn status(&self) -> &Status {
        &self.0.profile.status
    }

    /// A parameter, as rules see it: `address`, `host` and `port` come from the address unless they were set.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.0.profile.parameter(key)
    }

    pub(crate) fn profile(&self) -> &Profile {
        &self.0.profile
    }
}

impl<S> Clone for Member<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

// Parameters stay out: they may hold tokens.
impl<S> fmt::Debug for Member<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Member").field(&self.address()).finish()
    }
}

/// Describes a [`Member`].
#[must_use]
pub struct MemberBuilder<S> {
    profile: Profile,
    service: S,
}

impl<S> MemberBuilder<S> {
    /// Its share of the calls; 100 by default. A member of weight 0 is picked only if all the others have 0 too.
    pub fn weight(mut self, weight: u32) -> Self {
        self.profile.weight = weight;
        self
    }

    /// Its share of one method's calls.
    pub fn method_weight(mut self, method: impl Into<String>, weight: u32) -> Self {
        self.profile.method_weights.insert(method.into(), weight);
        self
    }

    /// When it started. Its weight rises from 1 over the warm-up that follows.
    pub fn started(mut self, time: SystemTime) -> Self {
        self.profile.started = Some(time);
        self
    }

    /// How long it warms up after it [started](Self::started); 10 minutes by default.
    pub fn warmup(mut self, warmup: Duration) -> Self {
        self.profile.warmup = warmup;
        self
    }

    /// Reserves it for calls with this tag. An empty tag is none.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.profile.tag = Some(tag.into()).filter(|tag| !tag.is_empty());
        self
    }

    /// Adds parameters for rules to test.
    pub fn parameters(mut self, pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.profile.parameters.extend(pairs.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// What the member asks of its callers. Its `retries` is a cap, and the strategy failfast is a cap of 0; any other
    /// strategy is for the caller to choose. The rest are a layer of [`Settings`], read from the first member that
    /// routing leaves.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.profile.settings = settings;
        self
    }

    /// Uses a status that its connection keeps up to date.
    pub fn status(mut self, status: Status) -> Self {
        self.profile.status = status;
        self
    }

    /// Makes the member.
    pub fn build(self) -> Member<S> {
        Member(Arc::new(self))
    }
}
