//! Finding a link when there is none.

use tokio::time::Instant;

use super::{Action, Machine, Phase};
use crate::failover::search::{PATIENCE, Step};
use crate::{Error, ErrorKind, Uri};

/// Whether the next round must wait for a list.
#[derive(Clone, Copy)]
pub(super) enum Listing {
    Fresh,
    Stale,
    Asked { until: Instant },
}

impl Machine {
    pub(super) fn seek(&mut self, now: Instant) {
        if let Some(link) = self.spares.first().map(|spare| spare.link)
            && let Some(spare) = self.take_spare(link)
        {
            // A warm spare skips the round, and with it the round's reading of the list.
            if spare.since < now && self.policy.has_list_url {
                self.actions.push_back(Action::ReadList);
            }
            return self.open(spare, now);
        }
        loop {
            match self.seeker.step(now) {
                Step::Wait => return,
                Step::Dial(uri) => self.dial(|machine| &mut machine.seeker, uri, now),
                Step::RoundFailed => self.round_failed(now),
                Step::Idle if self.is_exhausted() => {
                    if !self.seeker.has_dials() {
                        self.give_up();
                    }
                    return;
                }
                Step::Idle => {
                    if !self.is_list_ready(now) {
                        return;
                    }
                    self.listing = if self.policy.has_list_url { Listing::Stale } else { Listing::Fresh };
                    let order = self.order();
                    if !self.seeker.begin(order) {
                        return;
                    }
                }
            }
        }
    }

    pub(in crate::failover) fn outage(&self) -> Option<Error> {
        match self.current {
            _ if self.has_ended() => self.end.clone(),
            Some((_, Phase::Up | Phase::Draining { .. })) => None,
            _ => Some(self.unreachable(ErrorKind::Unreachable, "not connected")),
        }
    }

    /// A slow list holds a round up only while there is no other member to try.
    pub(super) fn list_deadline(&self) -> Option<Instant> {
        match self.listing {
            Listing::Asked { until } if !self.members.all().is_empty() => Some(until),
            _ => None,
        }
    }

    fn is_list_ready(&mut self, now: Instant) -> bool {
        if matches!(self.listing, Listing::Stale) {
            self.listing = Listing::Asked { until: now + PATIENCE };
            self.actions.push_back(Action::ReadList);
        }
        matches!(self.listing, Listing::Fresh) || self.list_deadline().is_some_and(|until| until <= now)
    }

    fn round_failed(&mut self, now: Instant) {
        self.failed_rounds = self.failed_rounds.saturating_add(1);
        if self.is_exhausted() {
            return;
        }
        let every = self.policy.warn_every;
        if every > 0 && (self.failed_rounds == 1 || self.failed_rounds.is_multiple_of(every)) {
            let error = self.unreachable(ErrorKind::Unreachable, "not connected");
            tracing::warn!(attempts = self.failed_rounds, %error, "still trying to connect");
        }
        let first_delay = if self.has_established { self.policy.initial_delay } else { self.policy.startup_delay };
        self.seeker.rest(first_delay, &self.policy, &mut self.rng, now);
    }

    fn is_exhausted(&self) -> bool {
        let limit = if self.has_established { self.policy.max_rounds } else { self.policy.max_startup_rounds };
        self.failed_rounds > 0 && (limit.is_some_and(|limit| self.failed_rounds >= limit) || self.is_tls_hopeless())
    }

    /// TLS that fails on every member from the start is set up wrongly. Later, it may be a certificate being replaced.
    fn is_tls_hopeless(&self) -> bool {
        let is_tls = |uri| self.members.cause(uri).is_some_and(|cause| cause.kind() == ErrorKind::Tls);
        !self.has_established && !self.members.all().is_empty() && self.members.all().iter().all(is_tls)
    }

    fn give_up(&mut self) {
        let kind = if self.is_tls_hopeless() { ErrorKind::Tls } else { ErrorKind::Unreachable };
        self.fail(match self.failed_rounds {
            1 => self.unreachable(kind, "cannot connect"),
            rounds => self.unreachable(kind, &format!("cannot connect in {rounds} attempts")),
        });
    }

    fn unreachable(&self, kind: ErrorKind, summary: &str) -> Error {
        let cause = |uri: &Uri| {
            let waiting = |message| Error::new(ErrorKind::TimedOut, message);
            match self.members.cause(uri) {
                _ if self.current().is_some_and(|current| current == uri) => waiting("no answer to the login yet"),
                Some(cause) => cause.clone(),
                None if self.seeker.is_dialling(uri) => waiting("no answer yet"),
                None => waiting("not tried yet"),
            }
        };
        let attempts: Vec<_> = self.members.all().iter().map(|uri| (uri.clone(), cause(uri))).collect();
        let summary = match (&self.list_error, self.listing) {
            (Some(error), _) => format!("{summary} ({error})"),
            (None, Listing::Asked { .. }) if attempts.is_empty() => format!("{summary} (no list of URIs has come yet)"),
            (None, _) if attempts.is_empty() => format!("{summary} (the list of URIs is empty)"),
            (None, _) => summary.to_owned(),
        };
        Error::with_attempts(kind, summary, attempts)
    }
}
