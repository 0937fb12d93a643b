//! The routing rules that bear on one service.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::Notify;
use towline_cluster::{Routes, TagRule};

use super::Registry;
use super::feed::Feed;
use super::yaml::{self, Conditions, Tags};

type Rule<T> = Feed<Arc<T>>;

/// Follows the rules of a service, of its providers' applications and of the caller's.
pub(crate) struct Rules {
    registry: Arc<Registry>,
    wake: Arc<Notify>,
    service: Rule<Conditions>,
    caller: Option<Rule<Conditions>>,
    providers: BTreeMap<String, (Rule<Tags>, Rule<Conditions>)>,
}

impl Rules {
    /// `service` is `interface:version:group`.
    pub(crate) fn start(registry: &Arc<Registry>, service: &str, caller: Option<&str>, wake: &Arc<Notify>) -> Self {
        let conditions = |key| follow(registry, wake, format!("{key}.condition-router"), yaml::conditions);
        let (service, caller) = (conditions(service), caller.map(conditions));
        Self { registry: registry.clone(), wake: wake.clone(), service, caller, providers: BTreeMap::new() }
    }

    /// Sets the providers' applications.
    pub(crate) fn follow_applications(&mut self, applications: &BTreeSet<&str>) {
        let Self { registry, wake, providers, .. } = self;
        providers.retain(|name, _| applications.contains(name.as_str()));
        for name in applications {
            providers.entry((*name).into()).or_insert_with(|| {
                let tags = follow(registry, wake, format!("{name}.tag-router"), yaml::tags);
                (tags, follow(registry, wake, format!("{name}.condition-router"), yaml::conditions))
            });
        }
    }

    /// Whether some rule has yet to be read for the first time.
    pub(crate) fn is_pending(&self) -> bool {
        self.conditions().any(Feed::is_pending) || self.providers.values().any(|(tags, _)| tags.is_pending())
    }

    /// Why some rule cannot be read.
    pub(crate) fn failure(&self) -> Option<String> {
        self.conditions()
            .find_map(Feed::failure)
            .or_else(|| self.providers.values().find_map(|(tags, _)| tags.failure()))
    }

    pub(crate) fn routes(&self) -> Routes {
        let tags: Vec<_> = self.providers.values().filter_map(|(tags, _)| tags.value()).collect();
        let rule = TagRule::new().force(tags.iter().any(|tags| tags.force));
        let routes = Routes::new().tags(tags.iter().fold(rule, |rule, tags| tags.add_to(rule)));
        self.conditions().filter_map(Feed::value).fold(routes, |routes, rule| routes.conditions(rule.iter().cloned()))
    }

    /// In the order in which Dubbo applies them.
    fn conditions(&self) -> impl Iterator<Item = &Rule<Conditions>> {
        let providers = self.providers.values().map(|(_, conditions)| conditions);
        [&self.service].into_iter().chain(providers).chain(&self.caller)
    }
}

fn follow<T: Default + Send + Sync + 'static>(
    registry: &Registry,
    wake: &Arc<Notify>,
    key: String,
    parse: fn(&[u8]) -> Result<T, String>,
) -> Rule<T> {
    let mut in_force = Arc::<T>::default();
    registry.follow_data(wake, format!("{}/config/dubbo/{key}", registry.root), move |yaml| {
        match parse(yaml) {
            Ok(rule) => in_force = Arc::new(rule),
            Err(cause) => tracing::warn!("ignoring the rule {key:?}, so the last good one stays in force: {cause}"),
        }
        in_force.clone()
    })
}
