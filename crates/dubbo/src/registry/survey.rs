//! What the registry says of one interface, in both layouts.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::feed::Feed;
use super::instance::{Instance, Metadata};
use super::metadata::{Revision, Slot};
use super::{Layout, Registry, applications_in, unescaped};
use crate::Export;

/// Once it has a provider to offer, the first list waits for more metadata for a fifth of the registry's timeout, and
/// at most this.
const STRAGGLERS: Duration = Duration::from_secs(1);

/// The children of a node: each one's name, and its meaning or why it has none.
type Entries<T> = Arc<Vec<(String, Result<T, String>)>>;

/// Follows the providers of an interface. Each change wakes the owner, who then calls [`exports`](Self::exports).
pub(crate) struct Survey {
    registry: Arc<Registry>,
    interface: String,
    wake: Arc<Notify>,
    urls: Option<Feed<Entries<Arc<Export>>>>,
    mapping: Option<Feed<BTreeSet<String>>>,
    applications: BTreeMap<String, Feed<Entries<Option<Arc<Instance>>>>>,
    revisions: HashMap<Revision, Lookup>,
    /// Each instance's metadata, which stands in while that of its next revision is fetched.
    last_metadata: HashMap<String, Arc<Metadata>>,
    /// The instances that speak several protocols.
    polyglots: Vec<Arc<Instance>>,
    complaints: BTreeSet<String>,
}

struct Lookup {
    feed: Feed<Arc<Metadata>>,
    instances: Vec<Arc<Instance>>,
    _slot: Arc<Slot>,
}

impl Survey {
    pub(crate) fn start(registry: &Arc<Registry>, interface: &str, wake: &Arc<Notify>) -> Self {
        let layout = registry.layout;
        let urls = (layout != Layout::Application).then(|| {
            let path = registry.providers_path(interface);
            registry.follow_children(wake, path, |names| Arc::new(names.iter().map(|name| read_url(name)).collect()))
        });
        let mapping = (layout != Layout::Interface)
            .then(|| registry.follow_data(wake, registry.mapping_path(interface), applications_in));
        Self {
            registry: registry.clone(),
            interface: interface.into(),
            wake: wake.clone(),
            urls,
            mapping,
            applications: BTreeMap::new(),
            revisions: HashMap::new(),
            last_metadata: HashMap::new(),
            polyglots: Vec::new(),
            complaints: BTreeSet::new(),
        }
    }

    /// The enabled exports, each once, in a steady order. This also starts to fetch whatever is missing.
    pub(crate) fn exports(&mut self) -> Vec<Arc<Export>> {
        let mut complaints = BTreeSet::new();
        let urls = self.urls.as_ref().and_then(Feed::value).unwrap_or_default();
        let mut exports = well_formed(&urls, &mut complaints).cloned().collect::<Vec<_>>();
        let by_instances = self.exports_of_instances(&exports, &mut complaints);
        exports.extend(by_instances);

        for complaint in complaints.difference(&self.complaints) {
            tracing::warn!("skipping a provider of {}: {complaint}", self.interface);
        }
        self.complaints = complaints;

        // A provider that was killed and started again is listed twice, until its old session expires.
        let identity = |export: &Export| (export.to_string(), export.service());
        exports.sort_by_cached_key(|export| (identity(export), std::cmp::Reverse(export.number::<i64>("timestamp"))));
        exports.dedup_by_key(|export| identity(export));
        exports.retain(|export| export.is_enabled());
        exports
    }

    /// The first [`exports`](Self::exports), once each source has answered or failed. If some are `wanted`, an instance
    /// that is slow to give its metadata is not waited for to the end.
    pub(crate) async fn settle(&mut self, wanted: impl Fn(&Export) -> bool) -> Vec<Arc<Export>> {
        let mut deadline = None;
        loop {
            // A value may arrive while the others are read, and reading may start a fetch, so this looks twice.
            let was_pending = self.awaits_registry() || self.awaits_metadata();
            let exports = self.exports();
            if !self.awaits_registry() && !self.awaits_metadata() {
                if !was_pending {
                    return exports;
                }
            } else if self.awaits_registry() || !exports.iter().any(|export| wanted(export)) {
                self.wake.notified().await;
            } else {
                let deadline =
                    *deadline.get_or_insert_with(|| Instant::now() + STRAGGLERS.min(self.registry.timeout / 5));
                if timeout_at(deadline, self.wake.notified()).await.is_err() {
                    return exports;
                }
            }
        }
    }

    /// Leaves out `tri://` where one process is known to offer the same service over `dubbo://`.
    pub(crate) fn once_a_process(&self, exports: &mut Vec<Arc<Export>>) {
        let listed: HashSet<_> = exports.iter().map(|export| (export.to_string(), export.service())).collect();
        let mut twins = HashMap::new();
        for instance in &self.polyglots {
            let url = |scheme| {
                let listener = instance.endpoints.iter().find(|listener| listener.protocol == scheme)?;
                Some(format!("{scheme}://{}:{}", instance.host, listener.port))
            };
            twins.extend(url("tri").zip(url("dubbo")));
        }
        exports.retain(|export| {
            twins.get(&export.to_string()).is_none_or(|twin| !listed.contains(&(twin.clone(), export.service())))
        });
    }

    /// Whether ZooKeeper has yet to answer, or to fail, for the first time.
    fn awaits_registry(&self) -> bool {
        let mapped = self.mapping.as_ref().and_then(Feed::value).unwrap_or_default();
        self.urls.as_ref().is_some_and(Feed::is_pending)
            || self.mapping.as_ref().is_some_and(Feed::is_pending)
            || mapped.iter().any(|name| self.applications.get(name).is_none_or(Feed::is_pending))
    }

    fn awaits_metadata(&self) -> bool {
        self.revisions.values().any(|lookup| lookup.feed.is_pending())
    }

    /// Why the list may be incomplete.
    pub(crate) fn failure(&self) -> Option<String> {
        (self.urls.as_ref().and_then(Feed::failure))
            .or_else(|| self.mapping.as_ref().and_then(Feed::failure))
            .or_else(|| self.applications.values().find_map(Feed::failure))
            .or_else(|| self.revisions.values().find_map(|lookup| lookup.feed.failure()))
    }

    /// Passes over the instances that `known` covers, which spares them the call for their metadata.
    fn exports_of_instances(&mut self, known: &[Arc<Export>], complaints: &mut BTreeSet<String>) -> Vec<Arc<Export>> {
        self.follow_applications();
        let covered: HashSet<_> = known.iter().map(|export| (export.host(), export.port())).collect();
        let mut wanted = BTreeMap::<Revision, Vec<_>>::new();
        self.polyglots.clear();
        for (application, feed) in &self.applications {
            let entries = feed.value().unwrap_or_default();
            for instance in well_formed(&entries, complaints).flatten() {
                if instance.endpoints.len() > 1 {
                    self.polyglots.push(instance.clone());
                }
                if !instance.ports().any(|port| covered.contains(&(&instance.host, port))) {
                    wanted.entry((application.clone(), instance.revision.clone())).or_default().push(instance.clone());
                }
            }
        }
        self.revisions.retain(|revision, _| wanted.contains_key(revision));

        let (mut exports, mut last_metadata) = (Vec::new(), HashMap::new());
        for (revision, instances) in &wanted {
            let current = self.look_up(revision, instances);
            for instance in instances {
                let address = instance.address();
                let Some(metadata) = current.clone().or_else(|| self.last_metadata.remove(&address)) else { continue };
                for export in instance.exports(&revision.0, &metadata, &self.interface) {
                    match export {
                        Ok(export) => exports.push(Arc::new(export)),
                        Err(cause) => complaints.extend([format!("{address}: {cause}")]),
                    }
                }
                last_metadata.insert(address, metadata);
            }
        }
        self.last_metadata = last_metadata;
        exports
    }

    fn follow_applications(&mut self) {
        // A mapping shrinks only when ZooKeeper loses it, and running providers do not write it again.
        for application in self.mapping.as_ref().and_then(Feed::value).unwrap_or_default() {
            self.applications.entry(application).or_insert_with_key(|application| {
                self.registry.follow_entries(&self.wake, self.registry.instances_path(application), |nodes| {
                    let read = |json: &[u8]| Ok(Instance::parse(json)?.map(Arc::new));
                    Arc::new(nodes.iter().map(|(name, json)| (name.clone(), read(json))).collect())
                })
            });
        }
    }

    fn look_up(&mut self, revision: &Revision, instances: &[Arc<Instance>]) -> Option<Arc<Metadata>> {
        let is_hopeless = |lookup: &Lookup| lookup.feed.failure().is_some() && lookup.instances != instances;
        if self.revisions.get(revision).is_none_or(is_hopeless) {
            let slot = self.registry.revisions.slot(revision);
            let request = Arc::new((self.registry.clone(), slot.clone(), revision.clone(), instances.to_vec()));
            let feed = Feed::fetch(&self.wake, move || {
                let request = request.clone();
                async move {
                    let (registry, slot, revision, instances) = &*request;
                    let fetch = async || registry.metadata(revision, instances).await.map(Arc::new);
                    slot.get_or_try_init(fetch).await.cloned()
                }
            });
            self.revisions.insert(revision.clone(), Lookup { feed, instances: instances.to_vec(), _slot: slot });
        }
        self.revisions[revision].feed.value()
    }
}

fn read_url(name: &str) -> (String, Result<Arc<Export>, String>) {
    let url = unescaped(name);
    // What follows the `?` may hold a token, and what precedes an `@` a password.
    let place = url.split('?').next().unwrap_or_default();
    let shown = place.rsplit('@').next().unwrap_or_default().to_owned();
    (shown, Export::parse(&url).map(Arc::new))
}

fn well_formed<'a, T>(entries: &'a Entries<T>, complaints: &'a mut BTreeSet<String>) -> impl Iterator<Item = &'a T> {
    entries.iter().filter_map(|(name, entry)| {
        entry.as_ref().inspect_err(|cause| complaints.extend([format!("{name:?} is malformed: {cause}")])).ok()
    })
}
