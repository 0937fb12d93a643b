//! The cluster's handle and its builder.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::RwLock;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tower::Service;
use tracing::{Instrument, debug_span};

use crate::budget::Bucket;
use crate::call::Call;
use crate::counters::Tally;
use crate::settings::FOREVER;
use crate::view::{Route, View};
use crate::{
    Attempt, Budget, Counters, Directory, Ejection, Error, ErrorKind, Failure, Lease, MemberCounters, Request, Routes,
    Setting, Settings, balance,
};

/// The members of one service, and the way to call them. Clones are cheap, and share everything.
pub struct Cluster<S>(pub(crate) Arc<Shared<S>>);

pub(crate) struct Shared<S> {
    pub(crate) core: Arc<Core>,
    pub(crate) directory: Directory<S>,
    view: RwLock<View<S>>,
    /// A permit for each call that failback may hold.
    pub(crate) failback_room: Arc<Semaphore>,
    /// Has no permits, and is closed with the cluster: a flag that can also be awaited.
    open: Semaphore,
}

impl<S> Shared<S> {
    pub(crate) fn refresh(&self) {
        self.view.write().refresh(&self.directory, Instant::now());
    }
}

/// The part of a cluster that its routes and leases refer to.
pub(crate) struct Core {
    pub(crate) name: String,
    pub(crate) options: Options,
    pub(crate) bucket: Bucket,
    pub(crate) tally: Tally,
    pub(crate) sticky: balance::Sticky,
}

pub(crate) struct Options {
    pub(crate) settings: Settings,
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) ejection: Ejection,
    pub(crate) stale_limit: Duration,
    pub(crate) failback_interval: Duration,
    failback_limit: u16,
    budget: Budget,
}

impl<S> Cluster<S> {
    /// Begins a cluster. Errors and spans show `name` as the service.
    pub fn builder(name: impl Into<String>, directory: Directory<S>) -> ClusterBuilder<S> {
        let options = Options {
            settings: Settings::new(),
            parameters: BTreeMap::new(),
            ejection: Ejection::new(),
            stale_limit: Duration::from_secs(600),
            failback_interval: Duration::from_secs(5),
            failback_limit: 100,
            budget: Budget::new(),
        };
        ClusterBuilder { name: name.into(), directory, options }
    }

    /// Makes a call, which ends by its deadline. The result is `None` only when failsafe or failback swallowed a
    /// failure. Dropping the future cancels the call's attempts.
    pub async fn call<R>(&self, request: R) -> Result<Option<S::Response>, Error>
    where
        R: Request + Clone + Send + Sync + 'static,
        S: Service<Attempt<R>, Response: Send, Error: Into<Failure>, Future: Send> + Clone + Send + Sync + 'static,
    {
        let core = &self.0.core;
        core.tally.calls.add_one();
        core.bucket.earn_for_call();
        let span =
            debug_span!("call", service = core.name, method = request.method(), registry = self.directory().name());
        let result = Call::new(self, &request).run().instrument(span.clone()).await;
        if let Err(error) = &result {
            core.tally.failed.add_one();
            tracing::debug!(parent: &span, error = error.to_string(), "the call failed");
            // A call can fail without ever waiting, and a loop of such calls would starve the tasks that mend the list.
            tokio::task::coop::consume_budget().await;
        }
        result
    }

    /// Routes and balances a request that the caller sends by itself. Members whose address is in `tried` are picked
    /// only if no other is available. It never waits, and the strategy, the deadline and the budget play no part.
    pub fn pick(&self, request: &impl Request, tried: &[&str]) -> Result<Lease<S>, Error> {
        let call = Call::new(self, request);
        let route = self.route(request, call.began);
        if let Some(kind) = self.obstacle(&route) {
            return Err(call.error(kind));
        }
        let policy = route.policy_for(request);
        let chosen = balance::choose(&route, &policy, request, tried, call.began);
        Ok(Lease::new(Arc::clone(&route), chosen, 1, call.began))
    }

    /// Replaces the routing rules, for every attempt from now on.
    pub fn set_routes(&self, routes: Routes) {
        self.0.view.write().set_routes(routes);
    }

    /// Replaces the settings that beat the builder's, for every call from now on.
    pub fn set_overrides(&self, overrides: Settings) {
        self.0.view.write().set_overrides(overrides);
    }

    /// Each setting that `request` would be called with now, and where it comes from.
    pub fn explain(&self, request: &impl Request) -> Vec<Setting> {
        let route = self.route(request, Instant::now());
        self.0.view.read().layers(request.method(), &route.candidates).explain(request.settings())
    }

    /// Its directory.
    pub fn directory(&self) -> &Directory<S> {
        &self.0.directory
    }

    /// Its totals.
    pub fn counters(&self) -> Counters {
        self.0.core.tally.read()
    }

    /// What it knows of each listed member.
    pub fn member_counters(&self) -> Vec<MemberCounters> {
        self.0.refresh();
        self.0.view.read().member_counters()
    }

    /// Begins no more attempts. Those in flight go on to their end, and failback drops the calls that it holds.
    pub fn close(&self) {
        self.0.open.close();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.open.is_closed()
    }

    pub(crate) async fn closed(&self) {
        let _ = self.0.open.acquire().await;
    }

    /// The candidates for `request` by the latest list and rules: one look-up, unless either has changed.
    pub(crate) fn route(&self, request: &impl Request, now: Instant) -> Arc<Route<S>> {
        let Shared { view, directory, .. } = &*self.0;
        let known = view.read().known_route(directory, request, now);
        known.unwrap_or_else(|| {
            let mut view = view.write();
            view.refresh(directory, now);
            view.route(request)
        })
    }

    /// What prevents an attempt on `route`.
    pub(crate) fn obstacle(&self, route: &Route<S>) -> Option<ErrorKind> {
        if self.is_closed() { Some(ErrorKind::Closed) } else { route.why_empty() }
    }
}

/// Always ready: each attempt waits for its own member. Unlike [`Cluster::call`], this boxes the future.
impl<S, R> Service<R> for Cluster<S>
where
    R: Request + Clone + Send + Sync + 'static,
    S: Service<Attempt<R>, Response: Send, Error: Into<Failure>, Future: Send> + Clone + Send + Sync + 'static,
{
    type Response = Option<S::Response>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response, Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: R) -> Self::Future {
        let cluster = self.clone();
        Box::pin(async move { Cluster::call(&cluster, request).await })
    }
}

impl<S> Clone for Cluster<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S> fmt::Debug for Cluster<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("name", &self.0.core.name).field("directory", self.directory()).finish()
    }
}

/// Builds a [`Cluster`].
#[must_use]
pub struct ClusterBuilder<S> {
    name: String,
    directory: Directory<S>,
    options: Options,
}

impl<S> ClusterBuilder<S> {
    /// The caller's settings.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.options.settings = settings;
        self
    }

    /// Adds parameters of the caller, such as `host` or `application`, for conditions to test.
    pub fn parameters(mut self, pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.options.parameters.extend(pairs.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// The limit on retries and hedges.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.options.budget = budget;
        self
    }

    /// When failing or slow members are set aside.
    pub fn ejection(mut self, ejection: Ejection) -> Self {
        self.options.ejection = ejection;
        self
    }

    /// How long the last list is trusted while its registry is [unreachable](Directory::set_unreachable); 10 minutes
    /// by default. After that, calls take members that are unavailable or cannot be reached out of the directory.
    pub fn stale_limit(mut self, limit: Duration) -> Self {
        self.options.stale_limit = limit.min(FOREVER);
        self
    }

    /// The pause before each of failback's retries; 5 s by default.
    pub fn failback_interval(mut self, interval: Duration) -> Self {
        self.options.failback_interval = interval;
        self
    }

    /// The most calls that failback holds; 100 by default.
    pub fn failback_limit(mut self, calls: u16) -> Self {
        self.options.failback_limit = calls;
        self
    }

    /// Makes the cluster. It starts no task.
    pub fn build(self) -> Cluster<S> {
        let Self { name, directory, options } = self;
        let failback_room = Arc::new(Semaphore::new(options.failback_limit.into()));
        let bucket = Bucket::new(options.budget);
        let core = Arc::new(Core { name, options, bucket, tally: Tally::default(), sticky: Default::default() });
        let view = RwLock::new(View::new(Arc::clone(&core)));
        let shared = Arc::new(Shared { core, directory, view, failback_room, open: Semaphore::new(0) });
        shared.directory.add_cluster(&shared);
        Cluster(shared)
    }
}
