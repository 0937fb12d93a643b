//! What failover decides. Events and the time go in; actions and one deadline come out.
//!
//! This file follows the current link. [`seek`] finds one when there is none, [`improve`] looks for spares and better
//! members while there is one, and [`changes`] takes changes to the list.

mod changes;
mod improve;
mod seek;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

use self::improve::Wish;
use self::seek::Listing;
use super::Status;
use super::members::Members;
use super::policy::Policy;
use super::search::{LinkId, Search};
use crate::{Error, ErrorKind, Uri};

/// A link that dies sooner than this does not reset the back-off, or a peer that accepts and hangs up would be hammered.
const STABLE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) enum Action {
    /// Answered by `dialled` or `link_failed`, within the connect timeout.
    Dial(LinkId, Uri),
    /// Drop a dial or a spare link.
    Discard(LinkId),
    /// Answered by `listed`.
    ReadList,
    /// A dialled link becomes the current one.
    Open {
        link: LinkId,
        uri: Uri,
        is_reconnect: bool,
    },
    Moving,
    Staying,
    /// Drop the current link.
    Lose(Error),
    Report(Status),
}

pub(super) struct Machine {
    pub(super) policy: Policy,
    members: Members,
    rng: Rng,
    actions: VecDeque<Action>,
    last_link: u64,
    current: Option<(Open, Phase)>,
    spares: Vec<Open>,
    /// Looks for a link while there is none.
    seeker: Search,
    /// Looks for a better member than the current one.
    mover: Search,
    /// Looks for spares.
    filler: Search,
    wish: Option<Wish>,
    listing: Listing,
    list_error: Option<Error>,
    last_failed: Option<Uri>,
    failed_rounds: u32,
    has_opened: bool,
    has_established: bool,
    end: Option<Error>,
}

/// A link whose handshake is done.
struct Open {
    link: LinkId,
    uri: Uri,
    since: Instant,
}

#[derive(Clone, Copy)]
enum Phase {
    LoggingIn { until: Instant },
    Up,
    Draining { to: LinkId, until: Instant },
}

impl Machine {
    pub(super) fn new(policy: Policy, uris: Vec<Uri>, seed: u64) -> Self {
        let mut members = Members::default();
        members.add(uris);
        Self {
            listing: if policy.has_list_url || policy.has_live_list { Listing::Stale } else { Listing::Fresh },
            policy,
            members,
            rng: Rng::with_seed(seed),
            actions: VecDeque::new(),
            last_link: 0,
            current: None,
            spares: Vec::new(),
            seeker: Search::default(),
            mover: Search::default(),
            filler: Search::default(),
            wish: None,
            list_error: None,
            last_failed: None,
            failed_rounds: 0,
            has_opened: false,
            has_established: false,
            end: None,
        }
    }

    pub(super) fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When `advance` next has something to do, apart from its first call.
    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.current {
            _ if self.has_ended() => None,
            None => self.seeker.deadline().or(self.list_deadline()),
            Some((_, Phase::LoggingIn { until } | Phase::Draining { until, .. })) => Some(until),
            Some((_, Phase::Up)) => self.mover.deadline().into_iter().chain(self.filler.deadline()).min(),
        }
    }

    pub(super) fn current(&self) -> Option<&Uri> {
        self.current.as_ref().map(|(open, _)| &open.uri)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    pub(super) fn advance(&mut self, now: Instant) {
        match self.current {
            _ if self.has_ended() => {}
            None => self.seek(now),
            Some((Open { link, .. }, Phase::LoggingIn { until })) if until <= now => {
                let message = format!("no answer to the login within {:?}", self.policy.login_timeout);
                self.link_failed(link, Error::new(ErrorKind::TimedOut, message), now);
            }
            Some((_, Phase::Draining { to, until })) if until <= now => self.switch(to, now),
            Some((_, Phase::Up)) => self.improve(now),
            Some(_) => {}
        }
    }

    pub(super) fn dialled(&mut self, link: LinkId, now: Instant) {
        if let Some(uri) = self.end_dial(link) {
            self.members.clear_blame(&uri);
            self.spares.push(Open { link, uri, since: now });
            self.advance(now);
        }
    }

    pub(super) fn established(&mut self, link: LinkId, now: Instant) {
        let Some((open, phase @ Phase::LoggingIn { .. })) = &mut self.current else { return };
        if open.link != link {
            return;
        }
        (open.since, *phase) = (now, Phase::Up);
        let uri = open.uri.clone();
        if !self.has_established {
            self.seeker.reset_delay();
        }
        self.seeker.cancel();
        self.failed_rounds = 0;
        self.begin_improving(&uri, now);
        let status = if self.has_established { Status::Resumed(uri) } else { Status::Connected(uri) };
        self.has_established = true;
        self.actions.push_back(Action::Report(status));
        self.advance(now);
    }

    /// A link that the machine has already given up is no longer known here, so its late error changes nothing.
    pub(super) fn link_failed(&mut self, link: LinkId, error: Error, now: Instant) {
        let uri = if let Some((open, phase)) = self.current.take_if(|(open, _)| open.link == link) {
            self.lose(&open, phase, error.clone(), now);
            self.last_failed = Some(open.uri.clone());
            open.uri
        } else if let Some(spare) = self.take_spare(link) {
            self.spare_lost(&spare, now);
            spare.uri
        } else if let Some(uri) = self.end_dial(link) {
            self.wish.take_if(|wish| matches!(wish, Wish::Visit(wished) if wished.is_same_place(&uri)));
            uri
        } else {
            return;
        };
        self.members.blame(&uri, error.clone());
        if error.kind() == ErrorKind::Refused && self.current.is_none() {
            self.fail(error);
        }
        self.advance(now);
    }

    /// Gives up for good.
    pub(super) fn fail(&mut self, error: Error) {
        if !self.has_ended() {
            if self.current.is_some() {
                self.actions.push_back(Action::Lose(error.clone()));
            }
            self.close();
            self.end = Some(error.clone());
            self.actions.push_back(Action::Report(Status::Failed(error)));
        }
    }

    /// The driver drops all links itself.
    pub(super) fn close(&mut self) {
        self.end.get_or_insert_with(Error::closed);
        self.current = None;
        self.spares.clear();
        (self.seeker, self.mover, self.filler) = Default::default();
    }

    fn lose(&mut self, open: &Open, phase: Phase, error: Error, now: Instant) {
        self.actions.push_back(Action::Lose(error.clone()));
        self.stop_improving();
        if matches!(phase, Phase::LoggingIn { .. }) {
            return;
        }
        if self.policy.max_rounds == Some(0) && error.kind() != ErrorKind::Moved {
            let summary = "the connection was lost".to_owned();
            return self.fail(Error::with_attempts(error.kind(), summary, vec![(open.uri.clone(), error)]));
        }
        self.actions.push_back(Action::Report(Status::Interrupted(open.uri.clone(), error)));
        if now >= open.since + STABLE {
            self.seeker.reset_delay();
            self.filler.reset_delay();
        }
        self.seeker.rest(self.policy.initial_delay, &self.policy, &mut self.rng, now);
    }

    fn open(&mut self, open: Open, now: Instant) {
        let others = self.seeker.pause();
        self.discard(others);
        let is_reconnect = std::mem::replace(&mut self.has_opened, true);
        self.actions.push_back(Action::Open { link: open.link, uri: open.uri.clone(), is_reconnect });
        self.current = Some((open, Phase::LoggingIn { until: now + self.policy.login_timeout }));
    }

    fn dial(&mut self, search: fn(&mut Self) -> &mut Search, uri: Uri, now: Instant) {
        self.last_link += 1;
        let link = LinkId(self.last_link);
        search(self).dial(link, uri.clone(), now);
        self.actions.push_back(Action::Dial(link, uri));
    }

    fn end_dial(&mut self, link: LinkId) -> Option<Uri> {
        [&mut self.seeker, &mut self.mover, &mut self.filler].into_iter().find_map(|search| search.end_dial(link))
    }

    fn take_spare(&mut self, link: LinkId) -> Option<Open> {
        self.spares.extract_if(.., |spare| spare.link == link).next()
    }

    fn discard(&mut self, links: impl IntoIterator<Item = LinkId>) {
        self.actions.extend(links.into_iter().map(Action::Discard));
    }

    /// The members in the order to try them: priority first, and the one that failed last at the end.
    fn order(&mut self) -> Vec<Uri> {
        let mut uris = self.members.all().to_vec();
        if self.policy.randomize {
            self.rng.shuffle(&mut uris);
        }
        let failed_last = |uri: &Uri| self.last_failed.as_ref().is_some_and(|failed| failed.is_same_place(uri));
        uris.sort_by_cached_key(|uri| (failed_last(uri), !self.policy.is_priority(uri)));
        uris
    }
}
