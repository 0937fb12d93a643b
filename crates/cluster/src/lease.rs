//! One attempt's hold on a member, and what its end teaches the cluster.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use crate::failure::Kind;
use crate::view::{Candidate, Route};
use crate::{Failure, Member, Outcome};

/// A member that was [picked](crate::Cluster::pick). It counts as one call in flight until it is dropped.
/// Say how the call ended, and balancers and ejection learn from it.
#[must_use]
pub struct Lease<S> {
    route: Arc<Route<S>>,
    index: usize,
    /// Which attempt of its call this is.
    pub(crate) number: u32,
    pub(crate) began: Instant,
    settled: bool,
}

impl<S> Lease<S> {
    pub(crate) fn new(route: Arc<Route<S>>, index: usize, number: u32, now: Instant) -> Self {
        let Candidate { health, load, .. } = &route.candidates[index];
        route.core.tally.attempts.add_one();
        load.in_flight.fetch_add(1, Relaxed);
        if health.is_ejected() {
            health.begin_probe(now, &route.core.options.ejection);
        }
        Self { route, index, number, began: now, settled: false }
    }

    /// The member.
    pub fn member(&self) -> &Member<S> {
        &self.candidate().member
    }

    /// Says that the member answered.
    pub fn succeeded(mut self) {
        self.record_answer(Instant::now());
    }

    /// Says that the attempt failed.
    pub fn failed(mut self, failure: &Failure) {
        self.record_failure(failure, Instant::now());
    }

    /// Says that a hedge that left later came back first. Without this, hedging would hide a stalled member for good.
    pub(crate) fn overtaken(mut self, now: Instant) {
        self.blame(false, now);
    }

    pub(crate) fn candidate(&self) -> &Candidate<S> {
        &self.route.candidates[self.index]
    }

    fn record_failure(&mut self, failure: &Failure, now: Instant) {
        let tally = &self.route.core.tally;
        match failure.outcome() {
            Outcome::NotRun => tally.not_run.add_one(),
            Outcome::MaybeRun => tally.maybe_run.add_one(),
            Outcome::Ran => tally.ran.add_one(),
        }
        if failure.kind == Kind::Business {
            self.record_answer(now);
        } else if !failure.is_permanent() {
            self.blame(failure.kind == Kind::NotSent, now);
        }
    }

    fn record_answer(&mut self, now: Instant) {
        self.settled = true;
        let Candidate { health, load, member, .. } = self.candidate();
        let took = now - self.began;
        health.answered(self.began, now);
        let slow_run = load.samples.lock().answered(took, now, &self.route.core.options.ejection);
        if health.is_ejected() {
            if !self.is_slow(took) && health.restore(self.began, now) {
                tracing::info!(service = self.route.core.name, address = member.address(), "a member is back");
            }
        } else if slow_run.is_some_and(|quickest| self.is_slow(quickest)) && self.has_room_to_eject() {
            self.eject("slow", now);
        }
    }

    fn blame(&mut self, unreachable: bool, now: Instant) {
        self.settled = true;
        let Candidate { health, load, .. } = self.candidate();
        load.samples.lock().ended(now - self.began, true, now);
        let failing = health.failed(unreachable) >= self.route.core.options.ejection.after;
        if failing && !health.is_ejected() && (unreachable || self.has_room_to_eject()) {
            self.eject("failing", now);
        }
    }

    fn is_slow(&self, took: Duration) -> bool {
        let rules = &self.route.core.options.ejection;
        if took <= rules.slow_floor {
            return false;
        }
        let others = self.route.candidates.iter().filter(|it| !Arc::ptr_eq(&it.health, &self.candidate().health));
        let latency = |other: &Candidate<S>| {
            let samples = other.load.samples.lock();
            samples.last_ended.map(|_| samples.recent).filter(|_| samples.failure_rate < 0.5)
        };
        let mut latencies: Vec<_> = others.filter_map(latency).collect();
        // The upper median, so that one quick member of three does not get the other two ejected.
        let middle = latencies.len() / 2;
        !latencies.is_empty() && took > latencies.select_nth_unstable(middle).1.saturating_mul(rules.slow_factor)
    }

    fn has_room_to_eject(&self) -> bool {
        let all = &self.route.candidates;
        let out = all.iter().filter(|candidate| candidate.health.is_ejected()).count();
        out + 1 < all.len() && out * 100 < all.len() * self.route.core.options.ejection.max_percent as usize
    }

    fn eject(&self, reason: &str, now: Instant) {
        let core = &self.route.core;
        if let Some(pause) = self.candidate().health.eject(now, &core.options.ejection) {
            core.tally.ejections.add_one();
            tracing::warn!(service = core.name, address = self.member().address(), reason, ?pause, "ejected a member");
        }
    }
}

impl<S> Drop for Lease<S> {
    fn drop(&mut self) {
        let Candidate { health, load, .. } = self.candidate();
        load.in_flight.fetch_sub(1, Relaxed);
        if !self.settled {
            health.abandoned();
        }
    }
}

impl<S> fmt::Debug for Lease<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(self.member()).finish()
    }
}
