//! One call's state: its deadline, its attempts so far, and whether it may make another.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use tokio::time::{Instant, timeout_at};
use tower::Service;
use tracing::{Instrument, debug_span};

use crate::budget::Bucket;
use crate::error::Report;
use crate::failure::Kind;
use crate::health::Health;
use crate::settings::{FOREVER, Policy};
use crate::view::{Candidate, Route};
use crate::{
    Attempt, Balancer, Cluster, Error, ErrorKind, FailedAttempt, Failure, Lease, Outcome, Request, Status, Strategy,
    balance,
};

pub(crate) struct Call<'a, S, R> {
    pub(crate) cluster: &'a Cluster<S>,
    pub(crate) request: &'a R,
    pub(crate) began: Instant,
    pub(crate) deadline: Instant,
    /// The attempts begun.
    pub(crate) launched: u32,
    /// The addresses of attempts that failed or are in flight beside others.
    pub(crate) tried: SmallVec<[Arc<str>; 2]>,
    pub(crate) failures: Vec<FailedAttempt>,
    pub(crate) successes: usize,
    pub(crate) candidates: usize,
    setback: Option<Setback>,
}

/// The latest failure, as the budget sees it.
struct Setback {
    kind: Kind,
    began: Instant,
    status: Status,
    health: Arc<Health>,
}

impl Setback {
    /// Whether a retry on `next` leaves the load on working members as it would be had the failed one not been listed.
    /// Such a retry cannot feed an avalanche, and the death of a busy member calls for more than any budget holds.
    fn retry_is_free<S>(&self, next: &Candidate<S>, now: Instant) -> bool {
        let Self { kind, began, status, health } = self;
        let elsewhere = || !Arc::ptr_eq(health, &next.health) && next.is_sound(now);
        match kind {
            Kind::NotSent => true,
            Kind::Lost => elsewhere(),
            // When all are stalled or slow, none overtakes. When all are overloaded, each still answers now and then.
            Kind::TimedOut => {
                next.health.has_overtaken(*began) && !health.answered_after(*began)
                    || escapes_freeze(health, *began, next, now)
            }
            _ => elsewhere() && (!status.is_available() || health.is_failing()),
        }
    }
}

/// Whether the member of an attempt has frozen since that `began`, while `next` has gone on. It may have answered older
/// attempts first, so only the later half of the wait must be silent.
fn escapes_freeze<S>(health: &Health, began: Instant, next: &Candidate<S>, now: Instant) -> bool {
    let frozen = health.is_failing() && !health.answered_after(began + (now - began) / 2);
    frozen && next.is_sound(now) && next.health.has_overtaken(began)
}

impl<'a, S, R: Request> Call<'a, S, R> {
    pub(crate) fn new(cluster: &'a Cluster<S>, request: &'a R) -> Self {
        let began = Instant::now();
        Self {
            cluster,
            request,
            began,
            deadline: began,
            launched: 0,
            tried: SmallVec::new(),
            failures: Vec::new(),
            successes: 0,
            candidates: 0,
            setback: None,
        }
    }

    /// Lists and routes afresh for a further attempt.
    pub(crate) fn reroute(&mut self, now: Instant) -> Result<Arc<Route<S>>, ErrorKind> {
        let route = self.cluster.route(self.request, now);
        self.admit(&route, now).map(|()| route)
    }

    /// Checks that an attempt on `route` may begin.
    pub(crate) fn admit(&mut self, route: &Route<S>, now: Instant) -> Result<(), ErrorKind> {
        if let Some(kind) = self.cluster.obstacle(route) {
            return Err(kind);
        }
        self.candidates = route.candidates.len();
        if now < self.deadline { Ok(()) } else { Err(ErrorKind::TimedOut) }
    }

    pub(crate) fn choose(&self, route: &Route<S>, policy: &Policy, now: Instant) -> usize {
        balance::choose(route, policy, self.request, &self.tried, now)
    }

    pub(crate) fn has_tried(&self, candidate: &Candidate<S>) -> bool {
        self.tried.contains(&candidate.member.profile().address)
    }

    pub(crate) fn lease(&mut self, route: Arc<Route<S>>, index: usize, now: Instant) -> Lease<S> {
        self.launched += 1;
        Lease::new(route, index, self.launched, now)
    }

    /// Settles a lease by its attempt's result.
    pub(crate) fn settle<T>(&mut self, lease: Lease<S>, result: Result<T, Failure>) -> Option<T> {
        let failure = match result {
            Ok(response) => {
                lease.succeeded();
                return Some(response);
            }
            Err(failure) => failure,
        };
        let Candidate { member, health, .. } = lease.candidate();
        let (address, began) = (Arc::clone(&member.profile().address), lease.began);
        self.setback =
            Some(Setback { kind: failure.kind, began, status: member.status().clone(), health: Arc::clone(health) });
        if !self.tried.contains(&address) {
            self.tried.push(Arc::clone(&address));
        }
        let took = began.elapsed();
        tracing::debug!(address = &*address, ?took, failure = failure.to_string(), "an attempt failed");
        lease.failed(&failure);
        self.failures.push(FailedAttempt { address, began: began - self.began, took, failure });
        None
    }

    /// Why the latest failure rules out any further attempt, if it does.
    pub(crate) fn verdict(&self, policy: &Policy) -> Option<ErrorKind> {
        let failure = &self.failures.last()?.failure;
        if failure.kind == Kind::Business {
            Some(ErrorKind::Business)
        } else {
            (failure.is_permanent() && !policy.retry_like_dubbo).then_some(ErrorKind::Permanent)
        }
    }

    /// Why a call that has no attempts left has failed.
    pub(crate) fn last_word(&self, policy: &Policy) -> ErrorKind {
        let late = Instant::now() >= self.deadline;
        self.verdict(policy).unwrap_or(if late { ErrorKind::TimedOut } else { ErrorKind::Exhausted })
    }

    /// Checks that the latest failure and the settings allow a retry.
    pub(crate) fn may_retry(&self, policy: &Policy, retries: u32) -> Result<(), ErrorKind> {
        match self.last_word(policy) {
            ErrorKind::Exhausted if self.launched <= retries => {
                let outcome = self.failures.last().map_or(Outcome::NotRun, |last| last.failure.outcome());
                if policy.may_repeat(outcome) { Ok(()) } else { Err(ErrorKind::NotIdempotent) }
            }
            kind => Err(kind),
        }
    }

    /// Finds a member for a retry, other than those on which the call is still `running`, and pays for it.
    pub(crate) fn retry(&mut self, policy: &Policy, running: &[Option<Lease<S>>]) -> Result<Lease<S>, ErrorKind> {
        let now = Instant::now();
        let route = self.reroute(now)?;
        let busy: Vec<_> = running.iter().flatten().map(|lease| lease.member().address()).collect();
        let is_busy = |index: usize| busy.contains(&route.candidates[index].member.address());
        let mut index = self.choose(&route, policy, now);
        if is_busy(index) {
            index = balance::choose(&route, policy, self.request, &busy, now);
            if is_busy(index) {
                return Err(ErrorKind::Exhausted);
            }
        }
        if !self.setback.as_ref().is_some_and(|setback| setback.retry_is_free(&route.candidates[index], now)) {
            self.spend(Bucket::try_retry, now)?;
        }
        route.core.tally.retries.add_one();
        Ok(self.lease(route, index, now))
    }

    /// Finds an untried member for a hedge against the attempts that are `running`, and pays for it.
    pub(crate) fn hedge(&mut self, policy: &Policy, running: &[Option<Lease<S>>], now: Instant) -> Option<Lease<S>> {
        let route = self.reroute(now).ok()?;
        let index = self.choose(&route, policy, now);
        let next = &route.candidates[index];
        if self.has_tried(next) || next.health.is_ejected() || !next.member.status().is_available() {
            return None;
        }
        if !running.iter().flatten().all(|slow| escapes_freeze(&slow.candidate().health, slow.began, next, now)) {
            self.spend(Bucket::try_hedge, now).ok()?;
        }
        route.core.tally.hedges.add_one();
        Some(self.lease(route, index, now))
    }

    fn spend(&self, take: fn(&Bucket, Instant) -> bool, now: Instant) -> Result<(), ErrorKind> {
        let core = &self.cluster.0.core;
        if take(&core.bucket, now) {
            return Ok(());
        }
        core.tally.over_budget.add_one();
        Err(ErrorKind::OverBudget)
    }

    /// How long a silent member has before another is asked, where no setting says.
    pub(crate) fn patience(&self, lease: &Lease<S>) -> Duration {
        (self.deadline - lease.began) / 3
    }

    /// Makes the attempt of `lease`. `hurry` says whether the per-attempt timeout applies.
    pub(crate) fn attempt(
        &self,
        lease: &Lease<S>,
        policy: &Policy,
        hurry: bool,
    ) -> impl Future<Output = Result<S::Response, Failure>> + use<S, R>
    where
        R: Clone,
        S: Service<Attempt<R>, Error: Into<Failure>> + Clone,
    {
        let deadline = if hurry { self.deadline.min(lease.began + policy.attempt_timeout) } else { self.deadline };
        // Giving up on a call that was sent and cannot be repeated would only throw its answer away.
        let answer_by = if policy.may_repeat(Outcome::MaybeRun) { deadline } else { self.deadline };
        // Any call can leave a member that it has not been sent to. One that is hedged has no need to.
        let may_move_on = hurry && policy.strategy == Strategy::Failover && self.tried.len() + 1 < self.candidates;
        let moves_on = may_move_on && policy.attempt_timeout == FOREVER && !policy.hedges();
        let ready_by = if moves_on { lease.began + self.patience(lease) } else { deadline };
        let attempt = Attempt {
            request: self.request.clone(),
            deadline: answer_by,
            number: lease.number,
            wants_load: policy.balancer == Balancer::Adaptive,
        };
        let span = debug_span!("attempt", number = attempt.number, address = lease.member().address());
        send(lease.member().service().clone(), attempt, ready_by).instrument(span)
    }

    pub(crate) fn error(self, kind: ErrorKind) -> Error {
        let directory = self.cluster.directory();
        Error(Box::new(Report {
            kind,
            service: self.cluster.0.core.name.clone(),
            method: self.request.method().into(),
            registry: directory.name().into(),
            outage: directory.outage().map(|outage| outage.cause),
            took: self.began.elapsed(),
            candidates: self.candidates,
            attempts: self.failures,
            successes: self.successes,
        }))
    }
}

/// A timer is registered only once its future has to wait, so a member that is ready costs none for `ready_by`.
async fn send<S, R>(mut service: S, attempt: Attempt<R>, ready_by: Instant) -> Result<S::Response, Failure>
where
    S: Service<Attempt<R>, Error: Into<Failure>>,
{
    let ready = poll_fn(|cx| service.poll_ready(cx).map_err(Into::into));
    match timeout_at(ready_by, ready).await {
        Ok(Ok(())) => {}
        Ok(Err(failure)) => return Err(Failure::before_sending(failure)),
        Err(_) => return Err(Failure::not_sent("the member was not ready in time")),
    }
    match timeout_at(attempt.deadline, service.call(attempt)).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(Failure::timed_out("no answer in time")),
    }
}
