//! While a link is up: keeping spares, and moving to a better member. A move never gives up a link for a hope.

use tokio::time::Instant;

use super::{Action, Machine, Open, Phase, STABLE};
use crate::failover::members::contains;
use crate::failover::search::{LinkId, Step};
use crate::{Error, ErrorKind, Uri};

/// A move that was asked for.
pub(super) enum Wish {
    /// To this member, if it answers the first time.
    Visit(Uri),
    /// To any member, however long that takes.
    Leave,
}

impl Machine {
    /// Tells if a move was waiting for this.
    pub(in crate::failover) fn drained(&mut self, now: Instant) -> bool {
        let Some((_, Phase::Draining { to, .. })) = self.current else { return false };
        self.switch(to, now);
        true
    }

    /// The first probe waits, and ever longer, in case a priority member keeps taking the handshake but not the login.
    pub(super) fn begin_improving(&mut self, uri: &Uri, now: Instant) {
        if self.policy.is_priority(uri) {
            self.mover.reset_delay();
        } else if !self.policy.priority.is_empty() && self.wish.is_none() {
            self.mover.rest(self.policy.initial_delay, &self.policy, &mut self.rng, now);
        }
        // Spares that are taken and lost at once must not outrun the back-off.
        if self.has_established && self.policy.spares > 0 {
            self.filler.rest(self.policy.initial_delay, &self.policy, &mut self.rng, now);
        }
    }

    pub(super) fn stop_improving(&mut self) {
        self.wish = None;
        let dials = [self.mover.cancel(), self.filler.cancel()].concat();
        self.discard(dials);
    }

    pub(super) fn improve(&mut self, now: Instant) {
        let better = self.better_members();
        if let Some(spare) = self.spares.iter().find(|spare| contains(&better, &spare.uri)) {
            return self.begin_move(spare.link, now);
        }
        self.fill(&better, now);
        if better.is_empty() {
            let dials = self.mover.cancel();
            return self.discard(dials);
        }
        loop {
            match self.mover.step(now) {
                Step::Wait => return,
                Step::Dial(uri) => self.dial(|machine| &mut machine.mover, uri, now),
                Step::RoundFailed => self.mover.rest(self.policy.initial_delay, &self.policy, &mut self.rng, now),
                Step::Idle if self.mover.begin(better.clone()) => {}
                Step::Idle => return,
            }
        }
    }

    pub(super) fn spare_lost(&mut self, spare: &Open, now: Instant) {
        if let Some((_, phase)) = &mut self.current
            && matches!(*phase, Phase::Draining { to, .. } if to == spare.link)
        {
            *phase = Phase::Up;
            self.wish.take_if(|wish| matches!(wish, Wish::Visit(_)));
            self.actions.push_back(Action::Staying);
            self.mover.rest(self.policy.initial_delay, &self.policy, &mut self.rng, now);
        }
        if now >= spare.since + STABLE {
            self.filler.reset_delay();
        }
        self.filler.rest(self.policy.initial_delay, &self.policy, &mut self.rng, now);
    }

    pub(super) fn switch(&mut self, to: LinkId, now: Instant) {
        if let Some(spare) = self.take_spare(to)
            && let Some((open, phase)) = self.current.take()
        {
            self.lose(&open, phase, Error::new(ErrorKind::Moved, format!("moving to {}", spare.uri)), now);
            self.open(spare, now);
        }
    }

    fn begin_move(&mut self, to: LinkId, now: Instant) {
        let dials = self.mover.cancel();
        self.discard(dials);
        match &mut self.current {
            Some((_, phase)) if !self.policy.drain_timeout.is_zero() => {
                *phase = Phase::Draining { to, until: now + self.policy.drain_timeout };
                self.actions.push_back(Action::Moving);
            }
            _ => self.switch(to, now),
        }
    }

    fn better_members(&mut self) -> Vec<Uri> {
        match &self.wish {
            Some(Wish::Visit(uri)) => vec![uri.clone()],
            Some(Wish::Leave) => self.order(),
            None if self.current().is_some_and(|current| self.policy.is_priority(current)) => Vec::new(),
            None => self.members.all().iter().filter(|uri| self.policy.is_priority(uri)).cloned().collect(),
        }
    }

    /// Leaves the `better` members to the mover.
    fn fill(&mut self, better: &[Uri], now: Instant) {
        let surplus = self.spares.split_off(self.policy.spares.min(self.spares.len()));
        self.discard(surplus.iter().map(|spare| spare.link));
        let mut candidates = if self.spares.len() < self.policy.spares { self.order() } else { Vec::new() };
        let in_use = || self.spares.iter().map(|spare| &spare.uri).chain(self.current()).chain(better);
        candidates.retain(|uri| !in_use().any(|used| used.is_same_place(uri)));
        let unwanted = if candidates.is_empty() {
            self.filler.cancel()
        } else {
            self.filler.retain(|uri| contains(&candidates, uri))
        };
        self.discard(unwanted);
        while !candidates.is_empty() {
            match self.filler.step(now) {
                Step::Wait => return,
                Step::Dial(uri) => self.dial(|machine| &mut machine.filler, uri, now),
                Step::RoundFailed => self.filler.rest(self.policy.initial_delay, &self.policy, &mut self.rng, now),
                Step::Idle if self.filler.begin(candidates.clone()) => {}
                Step::Idle => return,
            }
        }
    }
}
