//! Settings, and which of several layers of them is in force.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::member::Profile;
use crate::{Balancer, Outcome, Strategy};

/// Stands for "never" in a time, and keeps sums of times far from overflow.
pub(crate) const FOREVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Declares each setting once: its name, type and default.
macro_rules! settings {
    ($($name:ident: $type:ty = $default:expr,)*) => {
        /// How calls are made. What is not set here comes from the next layer:
        ///
        /// 1. [the call's own](crate::Request::settings);
        /// 2. for the [method](Self::method): [overrides](crate::Cluster::set_overrides),
        ///    [the caller's](crate::ClusterBuilder::settings), [the provider's](crate::MemberBuilder::settings);
        /// 3. for all methods: the same three;
        /// 4. the defaults.
        #[derive(Clone, Debug, Default, PartialEq)]
        #[must_use]
        pub struct Settings {
            $($name: Option<$type>,)*
            methods: BTreeMap<String, Settings>,
        }

        /// The values in force.
        #[derive(Clone, Debug)]
        pub(crate) struct Policy {
            $(pub(crate) $name: $type,)*
            /// The lowest cap on retries among the candidates.
            cap: Option<u32>,
        }

        impl Policy {
            fn defaults() -> Self {
                Self { $($name: $default,)* cap: None }
            }

            /// Takes what `layer` sets, and says what that was.
            fn apply(&mut self, layer: &Settings, mut taken: impl FnMut(&'static str)) {
                $(if let Some(value) = &layer.$name {
                    self.$name = Clone::clone(value);
                    taken(stringify!($name));
                })*
            }

            fn values(&self) -> Vec<(&'static str, String)> {
                vec![$((stringify!($name), self.$name.show()),)*]
            }
        }
    };
}

settings! {
    strategy: Strategy = Strategy::Failover,
    balancer: Balancer = Balancer::Random,
    timeout: Duration = Duration::from_secs(1),
    attempt_timeout: Duration = FOREVER,
    retries: Option<u32> = None,
    idempotent: bool = false,
    retry_like_dubbo: bool = false,
    hedge_after: Option<Duration> = None,
    sticky: bool = false,
    forks: u32 = 2,
    broadcast_fail_percent: u32 = 100,
    hash_nodes: u32 = 160,
    hash_arguments: Arc<[usize]> = Arc::new([0]),
}

impl Settings {
    /// Sets nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the settings for one method.
    pub fn method(mut self, name: impl Into<String>, settings: Settings) -> Self {
        self.methods.insert(name.into(), settings);
        self
    }

    /// What to do about failures; failover by default.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy: Some(strategy), ..self }
    }

    /// How to choose a member; weighted random by default.
    pub fn balancer(self, balancer: Balancer) -> Self {
        Self { balancer: Some(balancer), ..self }
    }

    /// The time for the whole call, over all its attempts; 1 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout.min(FOREVER)), ..self }
    }

    /// The time for one attempt, unless no other could follow. By default an attempt has all the time that is left,
    /// but under failover a member that is not ready within a third of that makes way for an untried one.
    pub fn attempt_timeout(self, timeout: Duration) -> Self {
        Self { attempt_timeout: Some(timeout.min(FOREVER)), ..self }
    }

    /// The most attempts after the first, hedges included; 2 by default, and 3 under failback. At most 100.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries: Some(Some(retries.min(100))), ..self }
    }

    /// Declares that running the call twice does no harm, so that it may be repeated when it may have run.
    pub fn idempotent(self, idempotent: bool) -> Self {
        Self { idempotent: Some(idempotent), ..self }
    }

    /// Dubbo's own retry rule: repeat any call after any failure but a business error, even if it ran and even if the
    /// failure is permanent. The deadline and the budget still hold.
    pub fn retry_like_dubbo(self, enabled: bool) -> Self {
        Self { retry_like_dubbo: Some(enabled), ..self }
    }

    /// Under failover, sends an idempotent call to a further member after each `delay` without an answer.
    /// The first answer wins. [`Duration::MAX`] turns that off.
    ///
    /// By default the delay is a third of the time that is left, unless there is an
    /// [`attempt_timeout`](Self::attempt_timeout), which then takes the place of hedges.
    pub fn hedge_after(self, delay: Duration) -> Self {
        Self { hedge_after: Some(Some(delay.min(FOREVER))), ..self }
    }

    /// Keeps to the member that was picked last, for as long as it serves.
    pub fn sticky(self, sticky: bool) -> Self {
        Self { sticky: Some(sticky), ..self }
    }

    /// How many members forking calls; 2 by default, and 0 for all.
    pub fn forks(self, forks: u32) -> Self {
        Self { forks: Some(forks), ..self }
    }

    /// Stops a broadcast once this percentage of the members, rounded down, has failed; 100 by default.
    /// If that comes to no member, it never stops early.
    pub fn broadcast_fail_percent(self, percent: u32) -> Self {
        Self { broadcast_fail_percent: Some(percent.min(100)), ..self }
    }

    /// Each member's points on the hash ring; 160 by default, and kept from 4 to 10,000.
    pub fn hash_nodes(self, nodes: u32) -> Self {
        Self { hash_nodes: Some(nodes.clamp(4, 10_000)), ..self }
    }

    /// The arguments that are joined to make the hash key; the first by default.
    pub fn hash_arguments(self, indexes: impl IntoIterator<Item = usize>) -> Self {
        Self { hash_arguments: Some(indexes.into_iter().collect()), ..self }
    }

    /// The cap on retries that these stand for, as a provider's settings.
    fn cap(&self, method: &str) -> Option<u32> {
        let own = if self.strategy == Some(Strategy::Failfast) { Some(0) } else { self.retries.flatten() };
        self.methods.get(method).and_then(|settings| settings.cap(method)).or(own)
    }
}

impl Policy {
    pub(crate) fn with_call(&self, method: &str, call: &Settings) -> Self {
        let mut policy = self.clone();
        for layer in [Some(call), call.methods.get(method)].into_iter().flatten() {
            policy.apply(layer, |_| {});
        }
        policy
    }

    fn uncapped_retries(&self) -> u32 {
        self.retries.unwrap_or(if self.strategy == Strategy::Failback { 3 } else { 2 })
    }

    pub(crate) fn retries(&self) -> u32 {
        self.uncapped_retries().min(self.cap.unwrap_or(u32::MAX))
    }

    pub(crate) fn hedges(&self) -> bool {
        self.idempotent && self.hedge_after.map_or(self.attempt_timeout == FOREVER, |delay| delay < FOREVER)
    }

    /// Whether a call may be made again after an attempt with this outcome.
    pub(crate) fn may_repeat(&self, outcome: Outcome) -> bool {
        outcome == Outcome::NotRun || self.idempotent || self.retry_like_dubbo
    }
}

/// The layers that bear on one method.
pub(crate) struct Layers<'a> {
    pub(crate) method: &'a str,
    pub(crate) overrides: &'a Settings,
    pub(crate) caller: &'a Settings,
    pub(crate) providers: Vec<&'a Profile>,
}

impl Layers<'_> {
    pub(crate) fn policy(&self) -> Policy {
        self.resolve(None).0
    }

    pub(crate) fn explain(&self, call: Option<&Settings>) -> Vec<Setting> {
        let (mut policy, mut sources) = self.resolve(call);
        policy.retries = Some(policy.retries());
        let explain = |(name, value)| {
            let (source, for_method) = sources.remove(name).unwrap_or((Source::Default, false));
            Setting { name, value, source, for_method }
        };
        policy.values().into_iter().map(explain).collect()
    }

    fn resolve(&self, call: Option<&Settings>) -> (Policy, BTreeMap<&'static str, (Source, bool)>) {
        let provider = self.providers.first().map(|it| (&it.settings, Source::Provider(it.address.to_string())));
        let standing = [provider, Some((self.caller, Source::Caller)), Some((self.overrides, Source::Override))];
        let own = [call.map(|call| (call, Source::Call))];

        let (mut policy, mut sources) = (Policy::defaults(), BTreeMap::new());
        for (layers, for_method) in [(&standing[..], false), (&standing, true), (&own, false), (&own, true)] {
            for (settings, source) in layers.iter().flatten() {
                let layer = if for_method { settings.methods.get(self.method) } else { Some(*settings) };
                let Some(mut layer) = layer.cloned() else { continue };
                if matches!(source, Source::Provider(_)) {
                    (layer.strategy, layer.retries) = (None, None);
                }
                policy.apply(&layer, |name| drop(sources.insert(name, (source.clone(), for_method))));
            }
        }

        let caps = self.providers.iter().filter_map(|it| Some((it.settings.cap(self.method)?, it)));
        if let Some((cap, provider)) = caps.min_by_key(|(cap, _)| *cap) {
            policy.cap = Some(cap);
            if cap < policy.uncapped_retries() {
                let for_method = provider.settings.methods.get(self.method).and_then(|it| it.cap(self.method));
                sources.insert("retries", (Source::Provider(provider.address.to_string()), for_method.is_some()));
            }
        }
        (policy, sources)
    }
}

/// A setting in force, from [`Cluster::explain`](crate::Cluster::explain).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The name of its method on [`Settings`].
    pub name: &'static str,
    /// Its value, as text.
    pub value: String,
    /// Who set it.
    pub source: Source,
    /// Whether it was set for this method alone.
    pub for_method: bool,
}

/// Where a setting came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// Nobody set it.
    Default,
    /// The member at this address.
    Provider(String),
    /// The cluster's builder.
    Caller,
    /// [`Cluster::set_overrides`](crate::Cluster::set_overrides).
    Override,
    /// The request.
    Call,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {} (", self.name, self.value)?;
        match &self.source {
            Source::Default => f.write_str("the default"),
            Source::Provider(address) => write!(f, "from provider {address}"),
            Source::Caller => f.write_str("from the caller"),
            Source::Override => f.write_str("from an override"),
            Source::Call => f.write_str("from this call"),
        }?;
        f.write_str(if self.for_method { ", for this method)" } else { ")" })
    }
}

/// A value as [`Setting`] shows it.
trait Show {
    fn show(&self) -> String;
}

macro_rules! show {
    ($($type:ty),* => |$value:ident| $text:expr) => {
        $(impl Show for $type {
            fn show(&self) -> String {
                let $value = self;
                $text
            }
        })*
    };
}

show!(Strategy, Balancer, bool, u32 => |value| value.to_string());
show!(Duration => |time| if *time == FOREVER { "none".into() } else { format!("{time:?}") });
show!(Option<Duration> => |time| time.map_or("automatic".into(), |time| time.show()));
show!(Option<u32> => |count| count.unwrap_or_default().to_string());
show!(Arc<[usize]> => |indexes| format!("{indexes:?}"));
