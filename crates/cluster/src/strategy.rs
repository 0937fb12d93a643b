//! The strategies: how many attempts a call makes, and in what order.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};
use tower::Service;

use crate::call::Call;
use crate::error::parse_name;
use crate::settings::Policy;
use crate::view::Route;
use crate::{Attempt, Error, ErrorKind, Failure, Lease, ParseError, Request, failback};

/// What a call does about failures. It parses from, and is displayed as, Dubbo's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// Retries, on untried members first.
    Failover,
    /// Makes one attempt.
    Failfast,
    /// Makes one attempt, and logs a failure instead of returning it.
    Failsafe,
    /// As failsafe, then retries in the background.
    Failback,
    /// Calls several members at once, idempotent or not. The first answer wins, and the rest are cancelled.
    Forking,
    /// Calls every member in turn. It fails if any does, and otherwise gives the last answer.
    Broadcast,
    /// Makes one attempt, on the first available member of the list.
    Available,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failover => "failover",
            Self::Failfast => "failfast",
            Self::Failsafe => "failsafe",
            Self::Failback => "failback",
            Self::Forking => "forking",
            Self::Broadcast => "broadcast",
            Self::Available => "available",
        })
    }
}

impl FromStr for Strategy {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        use Strategy::*;
        parse_name("strategy", name, &[Failover, Failfast, Failsafe, Failback, Forking, Broadcast, Available])
    }
}

// The rarer paths are boxed, so that their state does not enlarge the future of every call.
impl<S, R> Call<'_, S, R>
where
    R: Request + Clone + Send + Sync + 'static,
    S: Service<Attempt<R>, Response: Send, Error: Into<Failure>, Future: Send> + Clone + Send + Sync + 'static,
{
    pub(crate) async fn run(mut self) -> Result<Option<S::Response>, Error> {
        let (mut route, mut now) = (self.cluster.route(self.request, self.began), self.began);
        if route.why_empty() == Some(ErrorKind::NotListed) {
            Box::pin(self.wait_for_list(now + route.policy_for(self.request).timeout)).await;
            now = Instant::now();
            route = self.cluster.route(self.request, now);
        }
        let policy = route.policy_for(self.request);
        self.deadline = self.began + policy.timeout;
        if let Err(kind) = self.admit(&route, now) {
            return Err(self.error(kind));
        }

        let result = match policy.strategy {
            Strategy::Forking => Box::pin(self.fork(&route, &policy, now)).await,
            Strategy::Broadcast => Box::pin(self.broadcast(&route, &policy)).await,
            strategy => {
                let first = self.lease(Arc::clone(&route), self.choose(&route, &policy, now), now);
                let retries = if strategy == Strategy::Failover { policy.retries() } else { 0 };
                if retries > 0 && policy.hedges() {
                    Box::pin(self.race(vec![first], &policy, retries)).await
                } else {
                    self.in_turn(first, &policy, retries).await
                }
            }
        };
        match (result, policy.strategy) {
            (Ok(response), _) => Ok(Some(response)),
            (Err(kind), Strategy::Failsafe | Strategy::Failback) if kind != ErrorKind::Business => {
                self.swallow(kind, &policy);
                Ok(None)
            }
            (Err(kind), _) => Err(self.error(kind)),
        }
    }

    async fn wait_for_list(&self, deadline: Instant) {
        tokio::select! {
            _ = self.cluster.directory().changed(None) => {}
            () = self.cluster.closed() => {}
            () = sleep_until(deadline) => {}
        }
    }

    fn swallow(self, kind: ErrorKind, policy: &Policy) {
        let (cluster, request) = (self.cluster, self.request);
        cluster.0.core.tally.swallowed.add_one();
        let error = self.error(kind);
        if policy.strategy == Strategy::Failback {
            failback::hold(cluster, request, policy, error);
        } else {
            tracing::warn!(error = error.to_string(), "ignored a failed call");
        }
    }

    /// One attempt at a time.
    async fn in_turn(&mut self, mut lease: Lease<S>, policy: &Policy, retries: u32) -> Result<S::Response, ErrorKind> {
        loop {
            let result = self.attempt(&lease, policy, self.launched <= retries).await;
            if let Some(response) = self.settle(lease, result) {
                return Ok(response);
            }
            self.may_retry(policy, retries)?;
            lease = self.retry(policy, &[])?;
        }
    }

    async fn fork(&mut self, route: &Arc<Route<S>>, policy: &Policy, now: Instant) -> Result<S::Response, ErrorKind> {
        let all = route.candidates.len();
        let forks = Some(policy.forks as usize).filter(|&forks| forks > 0).map_or(all, |forks| forks.min(all));
        let mut leases = Vec::new();
        for fork in 0..forks {
            let index = if forks == all { fork } else { self.choose(route, policy, now) };
            if !self.has_tried(&route.candidates[index]) {
                self.tried.push(Arc::clone(&route.candidates[index].member.profile().address));
                leases.push(self.lease(Arc::clone(route), index, now));
            }
        }
        self.race(leases, policy, 0).await
    }

    /// Attempts side by side: those of `waiting` at once, then up to `retries` more, as hedges or after failures.
    async fn race(
        &mut self,
        mut waiting: Vec<Lease<S>>,
        policy: &Policy,
        retries: u32,
    ) -> Result<S::Response, ErrorKind> {
        let mut leases = Vec::new();
        let mut running = FuturesUnordered::new();
        let mut hedge_at = None;
        loop {
            for lease in waiting.drain(..) {
                let (slot, more) = (leases.len(), self.launched <= retries);
                running.push(self.attempt(&lease, policy, more).map(move |result| (slot, result)));
                hedge_at = more.then(|| lease.began + policy.hedge_after.unwrap_or_else(|| self.patience(&lease)));
                self.tried.push(Arc::clone(&lease.member().profile().address));
                leases.push(Some(lease));
            }
            let ended = tokio::select! {
                biased;
                ended = running.next() => ended,
                () = sleep_until(hedge_at.unwrap_or(self.deadline)), if hedge_at.is_some() => None,
            };
            let Some((slot, result)) = ended else {
                let now = Instant::now();
                waiting.extend(self.hedge(policy, &leases, now));
                // If there is no member or no budget for it yet, look again, ever less often.
                hedge_at = Some(now + (now - self.began).max(Duration::from_millis(1)));
                continue;
            };

            let lease = leases[slot].take().expect("an attempt ends once");
            let began = lease.began;
            if let Some(response) = self.settle(lease, result) {
                let overtaken = leases.into_iter().flatten().filter(|other| other.began < began);
                overtaken.for_each(|other| other.overtaken(Instant::now()));
                return Ok(response);
            }
            match self.may_retry(policy, retries).and_then(|()| self.retry(policy, &leases)) {
                Ok(lease) => waiting.push(lease),
                Err(kind) if running.is_empty() => return Err(kind),
                Err(ErrorKind::Business) => return Err(ErrorKind::Business),
                Err(ErrorKind::Permanent) => hedge_at = None,
                Err(_) => {}
            }
        }
    }

    async fn broadcast(&mut self, route: &Arc<Route<S>>, policy: &Policy) -> Result<S::Response, ErrorKind> {
        let all = route.candidates.len();
        let stop_at = all * policy.broadcast_fail_percent as usize / 100;
        let mut last = None;
        for index in 0..all {
            let now = Instant::now();
            self.admit(route, now)?;
            let lease = self.lease(Arc::clone(route), index, now);
            let result = self.attempt(&lease, policy, index + 1 < all).await;
            match self.settle(lease, result) {
                Some(response) => (last, self.successes) = (Some(response), self.successes + 1),
                None if self.failures.len() == stop_at => break,
                None => {}
            }
        }
        last.filter(|_| self.failures.is_empty()).ok_or_else(|| self.last_word(policy))
    }
}
