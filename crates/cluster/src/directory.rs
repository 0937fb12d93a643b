//! The list of members.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::{Member, cluster};

/// A list of members, shared by its clones: one goes to each [`Cluster`](crate::Cluster), and one stays with whoever
/// feeds it.
pub struct Directory<S>(pub(crate) Arc<Shared<S>>);

pub(crate) struct Shared<S> {
    name: String,
    pub(crate) listing: watch::Sender<Listing<S>>,
    /// Lets a call see that nothing changed without taking the listing's lock.
    version: AtomicU64,
    clusters: Mutex<Vec<Weak<cluster::Shared<S>>>>,
}

pub(crate) struct Listing<S> {
    /// `None` until the first list.
    pub(crate) members: Option<Arc<[Member<S>]>>,
    pub(crate) outage: Option<Outage>,
}

#[derive(Clone)]
pub(crate) struct Outage {
    pub(crate) since: Instant,
    pub(crate) cause: Arc<str>,
}

impl<S> Directory<S> {
    /// A list that is known from the start.
    pub fn fixed(members: impl IntoIterator<Item = Member<S>>) -> Self {
        let directory = Self::live("a fixed list");
        directory.set(members);
        directory
    }

    /// A list to be [`set`](Self::set) later. Until then calls wait, each up to its deadline.
    /// Errors show `name`, so give the registry's URL without secrets.
    pub fn live(name: impl Into<String>) -> Self {
        let listing = watch::Sender::new(Listing { members: None, outage: None });
        Self(Arc::new(Shared { name: name.into(), listing, version: AtomicU64::new(0), clusters: Mutex::default() }))
    }

    /// Replaces the list, and ends any outage. A member that left is dropped once the calls now in flight have ended.
    pub fn set(&self, members: impl IntoIterator<Item = Member<S>>) {
        let members = Some(members.into_iter().collect());
        self.change(|listing| {
            *listing = Listing { members, outage: None };
            true
        });
        // Calls would notice by themselves, but an idle cluster would keep the old members, and they their connections.
        let clusters: Vec<_> = self.0.clusters.lock().iter().filter_map(Weak::upgrade).collect();
        clusters.iter().for_each(|cluster| cluster.refresh());
    }

    /// Says that the registry cannot be reached, until the next [`set`](Self::set). Calls go on with the last list,
    /// and their errors name `cause`. See also [`ClusterBuilder::stale_limit`](crate::ClusterBuilder::stale_limit).
    pub fn set_unreachable(&self, cause: impl fmt::Display) {
        let cause = cause.to_string().into();
        self.change(|listing| {
            let since = listing.outage.as_ref().map_or_else(Instant::now, |outage| outage.since);
            listing.outage = Some(Outage { since, cause });
            true
        });
    }

    /// The name that errors show.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The members now, or `None` before the first list.
    pub fn members(&self) -> Option<Arc<[Member<S>]>> {
        self.0.listing.borrow().members.clone()
    }

    /// Waits for a list other than `seen`, which an earlier call returned; with `None`, for any list.
    /// No change is missed if the future is dropped.
    pub async fn changed(&self, seen: Option<&Arc<[Member<S>]>>) -> Arc<[Member<S>]> {
        let mut changes = self.0.listing.subscribe();
        loop {
            if let Some(members) = self.members().filter(|members| !seen.is_some_and(|seen| Arc::ptr_eq(seen, members)))
            {
                return members;
            }
            changes.changed().await.expect("the directory holds the sender");
        }
    }

    pub(crate) fn add_cluster(&self, cluster: &Arc<cluster::Shared<S>>) {
        let mut clusters = self.0.clusters.lock();
        clusters.retain(|cluster| cluster.strong_count() > 0);
        clusters.push(Arc::downgrade(cluster));
    }

    pub(crate) fn version(&self) -> u64 {
        self.0.version.load(Acquire)
    }

    pub(crate) fn outage(&self) -> Option<Outage> {
        self.0.listing.borrow().outage.clone()
    }

    /// Forgets the members that are `down`, if the registry has been away for `limit`.
    pub(crate) fn prune(&self, limit: Duration, down: impl Fn(&Member<S>) -> bool) {
        self.change(|listing| {
            let stale = listing.outage.as_ref().is_some_and(|outage| outage.since.elapsed() >= limit);
            let Some(members) = listing.members.as_mut().filter(|_| stale) else { return false };
            let (gone, kept): (Vec<_>, Vec<_>) = members.iter().cloned().partition(down);
            if !gone.is_empty() {
                tracing::warn!(registry = self.name(), ?gone, "forgot members that are down: their list is stale");
                *members = kept.into();
            }
            !gone.is_empty()
        });
    }

    fn change(&self, edit: impl FnOnce(&mut Listing<S>) -> bool) {
        self.0.listing.send_if_modified(|listing| {
            let changed = edit(listing);
            self.0.version.fetch_add(changed.into(), Release);
            changed
        });
    }
}

impl<S> Clone for Directory<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S> fmt::Debug for Directory<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Directory").field("name", &self.name()).field("members", &self.members()).finish()
    }
}
