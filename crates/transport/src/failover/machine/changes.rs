//! Changes to the list of members, and requests to move.

use tokio::time::Instant;

use super::Machine;
use super::improve::Wish;
use super::seek::Listing;
use crate::failover::members::Source;
use crate::{Error, Uri};

impl Machine {
    pub(in crate::failover) fn add(&mut self, uris: Vec<Uri>, now: Instant) {
        self.members.add(uris);
        self.prune(now);
        self.hurry(now);
    }

    pub(in crate::failover) fn remove(&mut self, uris: &[Uri], now: Instant) {
        self.members.remove(uris);
        self.prune(now);
        self.advance(now);
    }

    /// Cuts the wait for the next round short.
    pub(in crate::failover) fn hurry(&mut self, now: Instant) {
        self.seeker.wake();
        self.filler.wake();
        self.advance(now);
    }

    pub(in crate::failover) fn rebalance(&mut self, now: Instant) {
        let Some(current) = self.current().cloned() else { return };
        let wish = if !self.members.contains(&current) {
            Some(Wish::Leave)
        } else if self.policy.is_priority(&current) {
            None
        } else {
            // The member that failed last may be the very one whose return this is about.
            self.last_failed = None;
            self.order().into_iter().next().filter(|first| !first.is_same_place(&current)).map(Wish::Visit)
        };
        self.pursue(wish, now);
    }

    pub(in crate::failover) fn learn(&mut self, uris: Vec<Uri>, rebalance: bool, now: Instant) {
        if self.policy.accepts_lists && !uris.is_empty() {
            self.replace(Source::Peer, uris, rebalance, now);
        }
    }

    pub(in crate::failover) fn redirect(&mut self, uri: Uri, now: Instant) {
        if self.policy.accepts_redirects && self.current().is_some_and(|current| !current.is_same_place(&uri)) {
            self.members.replace(Source::Redirect, vec![uri]);
            self.prune(now);
            self.pursue(self.members.all().first().cloned().map(Wish::Visit), now);
        }
    }

    /// A list that cannot be read leaves the last one in force.
    pub(in crate::failover) fn listed(&mut self, source: Source, list: Result<Vec<Uri>, Error>, now: Instant) {
        if matches!(self.listing, Listing::Asked { .. }) {
            self.listing = Listing::Fresh;
        }
        match list {
            Ok(uris) => {
                self.list_error = None;
                self.replace(source, uris, source == Source::Url && self.policy.rebalances_on_read, now);
            }
            Err(error) => {
                if self.list_error.as_ref().is_none_or(|last| last.to_string() != error.to_string()) {
                    tracing::warn!(%error, "keeping the last list of URIs");
                }
                self.list_error = Some(error);
                self.advance(now);
            }
        }
    }

    fn replace(&mut self, source: Source, uris: Vec<Uri>, rebalance: bool, now: Instant) {
        if !self.members.replace(source, uris) {
            return self.advance(now);
        }
        self.prune(now);
        if rebalance {
            self.rebalance(now);
        }
        self.hurry(now);
    }

    fn pursue(&mut self, wish: Option<Wish>, now: Instant) {
        self.wish = wish;
        let dials = self.mover.cancel();
        self.discard(dials);
        self.advance(now);
    }

    /// Drops all but the current link to places that are members no longer.
    fn prune(&mut self, now: Instant) {
        let members = &self.members;
        let searches = [&mut self.seeker, &mut self.mover, &mut self.filler];
        let dials = searches.map(|search| search.retain(|uri| members.contains(uri))).concat();
        let is_listed_again = self.current.as_ref().is_some_and(|(open, _)| members.contains(&open.uri));
        self.wish.take_if(|wish| match wish {
            Wish::Visit(uri) => !members.contains(uri),
            Wish::Leave => is_listed_again,
        });
        for spare in self.spares.extract_if(.., |spare| !members.contains(&spare.uri)).collect::<Vec<_>>() {
            self.spare_lost(&spare, now);
            self.discard([spare.link]);
        }
        self.discard(dials);
    }
}
