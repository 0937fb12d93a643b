use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

use super::policy::Policy;
use crate::Uri;

/// How long a member that says nothing holds up the next. Its own attempt goes on meanwhile, so a frozen broker, whose
/// kernel still accepts connections, costs this and not the whole connect timeout. It is well above a TLS and protocol
/// handshake across the world, so the order of the list holds among members that are well.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

/// Keeps a delay of zero from spinning.
const MIN_DELAY: Duration = Duration::from_millis(1);

/// Names a link from the moment that it is dialled. No number is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LinkId(pub(super) u64);

/// Rounds over a list, with back-off between them.
#[derive(Default)]
pub(super) struct Search {
    stage: Stage,
    queue: VecDeque<Uri>,
    dialling: Vec<(LinkId, Uri)>,
    /// The last rest's length before jitter.
    delay: Option<Duration>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    Resting(Instant),
    Trying,
    Awaiting(LinkId, Instant),
}

pub(super) enum Step {
    /// No round is under way, and one may begin.
    Idle,
    Wait,
    Dial(Uri),
    RoundFailed,
}

impl Search {
    pub(super) fn step(&mut self, now: Instant) -> Step {
        if self.deadline().is_some_and(|deadline| now < deadline) {
            return Step::Wait;
        }
        match std::mem::take(&mut self.stage) {
            Stage::Idle | Stage::Resting(_) => Step::Idle,
            Stage::Trying | Stage::Awaiting(..) => self.queue.pop_front().map_or(Step::RoundFailed, Step::Dial),
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.stage {
            Stage::Resting(until) | Stage::Awaiting(_, until) => Some(until),
            Stage::Idle | Stage::Trying => None,
        }
    }

    /// Begins a round, unless all of `uris` are still being dialled.
    pub(super) fn begin(&mut self, uris: Vec<Uri>) -> bool {
        let is_empty = uris.is_empty();
        self.queue = uris.into_iter().filter(|uri| !self.is_dialling(uri)).collect();
        let begins = is_empty || !self.queue.is_empty();
        self.stage = if begins { Stage::Trying } else { Stage::Idle };
        begins
    }

    pub(super) fn dial(&mut self, link: LinkId, uri: Uri, now: Instant) {
        self.dialling.push((link, uri));
        self.stage = Stage::Awaiting(link, now + PATIENCE);
    }

    pub(super) fn is_dialling(&self, uri: &Uri) -> bool {
        self.dialling.iter().any(|(_, dialled)| dialled.is_same_place(uri))
    }

    pub(super) fn has_dials(&self) -> bool {
        !self.dialling.is_empty()
    }

    /// Ends a dial, well or badly, if it is one of this search's.
    pub(super) fn end_dial(&mut self, link: LinkId) -> Option<Uri> {
        let index = self.dialling.iter().position(|(id, _)| *id == link)?;
        if matches!(self.stage, Stage::Awaiting(awaited, _) if awaited == link) {
            self.stage = Stage::Trying;
        }
        Some(self.dialling.remove(index).1)
    }

    /// Forgets the URIs that are not `wanted`, and gives their dials to be discarded.
    pub(super) fn retain(&mut self, wanted: impl Fn(&Uri) -> bool) -> Vec<LinkId> {
        self.queue.retain(&wanted);
        let dropped: Vec<_> = self.dialling.iter().filter(|(_, uri)| !wanted(uri)).map(|(link, _)| *link).collect();
        dropped.iter().for_each(|link| drop(self.end_dial(*link)));
        dropped
    }

    /// Gives its dials to be discarded, and will make them again if the round goes on.
    pub(super) fn pause(&mut self) -> Vec<LinkId> {
        if self.has_dials() {
            self.stage = Stage::Trying;
        }
        let (links, uris): (Vec<_>, Vec<_>) = self.dialling.drain(..).unzip();
        uris.into_iter().rev().for_each(|uri| self.queue.push_front(uri));
        links
    }

    /// Ends the round, but not the series of delays. Gives its dials to be discarded.
    pub(super) fn cancel(&mut self) -> Vec<LinkId> {
        let links = self.retain(|_| false);
        self.stage = Stage::Idle;
        links
    }

    /// Waits between a half and the whole of the next delay, so that clients that lost one broker spread out.
    pub(super) fn rest(&mut self, first_delay: Duration, policy: &Policy, rng: &mut Rng, now: Instant) {
        let longer = |last: Duration| last.mul_f64(policy.multiplier).min(policy.max_delay);
        let delay = match self.delay {
            Some(last) if policy.multiplier > 1.0 => longer(last),
            _ => first_delay,
        };
        let delay = *self.delay.insert(delay.max(MIN_DELAY));
        self.stage = Stage::Resting(now + delay.mul_f64(0.5 + rng.f64() / 2.0));
    }

    pub(super) fn reset_delay(&mut self) {
        self.delay = None;
    }

    pub(super) fn wake(&mut self) {
        if matches!(self.stage, Stage::Resting(_)) {
            self.stage = Stage::Idle;
        }
    }
}
