//! Which providers to call, given what the registry lists and what the connections show.
//!
//! The registry is believed, with two exceptions:
//!
//! - When more providers have lately left it than remain up, the likelier cause is that ZooKeeper lost their sessions.
//!   Those that left are called for as long as their connections hold, up to the limit.
//! - When ZooKeeper has been away for the limit, providers that are down are given up until it is back.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use towline_cluster::Member;

use super::peer::Peer;
use crate::Export;

pub(super) struct Roster {
    limit: Duration,
    listed: Vec<Member<Peer>>,
    /// With when each left.
    departed: Vec<(Member<Peer>, Instant)>,
    given_up: HashSet<Arc<Export>>,
    in_use: Vec<Member<Peer>>,
}

impl Roster {
    pub(super) fn new(limit: Duration) -> Self {
        Self { limit, listed: Vec::new(), departed: Vec::new(), given_up: HashSet::new(), in_use: Vec::new() }
    }

    pub(super) fn members(&self) -> &[Member<Peer>] {
        &self.in_use
    }

    /// Of all that are in use or may be again.
    pub(super) fn exports(&self) -> impl Iterator<Item = &Arc<Export>> {
        self.listed.iter().chain(self.departed.iter().map(|(member, _)| member)).map(export_of)
    }

    /// Returns whether the [`members`](Self::members) have changed.
    pub(super) fn update(
        &mut self,
        exports: &[Arc<Export>],
        registry_away_since: Option<Instant>,
        now: Instant,
        enrol: impl Fn(&Arc<Export>) -> Member<Peer>,
    ) -> bool {
        if registry_away_since.is_some_and(|since| now >= since + self.limit) {
            let down = self.listed.extract_if(.., |member| !member.status().is_available());
            self.given_up.extend(down.map(|member| export_of(&member).clone()));
        } else {
            self.given_up.clear();
        }
        let exports: Vec<_> = exports.iter().filter(|export| !self.given_up.contains(*export)).collect();
        if !self.listed.iter().map(export_of).eq(exports.iter().copied()) {
            self.relist(&exports, now, enrol);
        }
        self.departed.retain(|(member, left)| now < *left + self.limit && member.status().is_available());

        // A killed provider stays listed until its session ends, and must not stand in for those that left.
        let remaining = self.listed.iter().filter(|member| member.status().is_available()).count();
        // One that has never answered would have to be dialled, which only having no other justifies.
        let standing_by = self.departed.iter().map(|(member, _)| member);
        let standing_by: Vec<_> = standing_by.filter(|it| remaining == 0 || it.service().has_answered()).collect();
        let recalled = if standing_by.len() > remaining { standing_by } else { Vec::new() };
        let in_use = || self.listed.iter().chain(recalled.iter().copied());
        let identity = |member| Arc::as_ptr(export_of(member));
        let has_changed = !in_use().map(identity).eq(self.in_use.iter().map(identity));
        if has_changed {
            self.in_use = in_use().cloned().collect();
        }
        has_changed
    }

    fn relist(&mut self, exports: &[&Arc<Export>], now: Instant, enrol: impl Fn(&Arc<Export>) -> Member<Peer>) {
        let known = self.listed.drain(..).map(|member| (member, now)).chain(self.departed.drain(..));
        let mut known: HashMap<_, _> = known.map(|entry| (export_of(&entry.0).clone(), entry)).collect();
        let seat = |export: &&Arc<Export>| known.remove(*export).map_or_else(|| enrol(export), |(member, _)| member);
        self.listed = exports.iter().map(seat).collect();

        // A provider that is listed anew, with other parameters, has not left.
        let addresses: HashSet<_> = self.listed.iter().map(Member::address).collect();
        self.departed = known.into_values().filter(|(member, _)| !addresses.contains(member.address())).collect();
        self.departed.sort_by(|(one, _), (other, _)| one.address().cmp(other.address()));
    }
}

fn export_of(member: &Member<Peer>) -> &Arc<Export> {
    member.service().export()
}
