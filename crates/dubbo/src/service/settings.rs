//! The settings that a provider asks of its callers.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use crate::{Export, Settings};

/// The parameters that a method can have of its own, as `method.name`.
const OF_METHODS: [&str; 9] =
    ["cluster", "forks", "hash.arguments", "hash.nodes", "loadbalance", "retries", "sticky", "timeout", "weight"];

pub(super) fn of(export: &Export) -> Settings {
    let with_method = |settings: Settings, method| settings.method(method, layer(export, &format!("{method}.")));
    methods(export).into_iter().fold(layer(export, ""), with_method)
}

/// The methods that have parameters of their own.
pub(super) fn methods(export: &Export) -> BTreeSet<&str> {
    let qualified = export.parameters().keys().filter_map(|key| key.split_once('.'));
    qualified.filter(|(_, name)| OF_METHODS.contains(name)).map(|(method, _)| method).collect()
}

/// As in Dubbo, a negative number counts as 0.
pub(super) fn count(export: &Export, key: &str) -> Option<u32> {
    export.number(key).map(|number: i64| u32::try_from(number.max(0)).unwrap_or(u32::MAX))
}

fn layer(export: &Export, prefix: &str) -> Settings {
    let key = |name| format!("{prefix}{name}");
    let timeout = count(export, &key("timeout")).filter(|millis| *millis > 0);
    let indexes = export.parameter(&key("hash.arguments"));
    let indexes = indexes.map(|list| list.split(',').filter_map(|index| index.trim().parse().ok()).collect::<Vec<_>>());

    let mut settings = Settings::new();
    settings = set(settings, Settings::timeout, timeout.map(|millis| Duration::from_millis(millis.into())));
    settings = set(settings, Settings::retries, count(export, &key("retries")));
    settings = set(settings, Settings::strategy, known(export, &key("cluster")));
    settings = set(settings, Settings::balancer, known(export, &key("loadbalance")));
    settings = set(settings, Settings::sticky, known(export, &key("sticky")));
    settings = set(settings, Settings::forks, count(export, &key("forks")));
    settings = set(settings, Settings::broadcast_fail_percent, count(export, &key("broadcast.fail.percent")));
    settings = set(settings, Settings::hash_nodes, count(export, &key("hash.nodes")));
    set(settings, Settings::hash_arguments, indexes)
}

fn set<T>(settings: Settings, setter: fn(Settings, T) -> Settings, value: Option<T>) -> Settings {
    value.into_iter().fold(settings, setter)
}

/// A provider may name an extension that exists only in Java. It can be called all the same.
fn known<T: FromStr<Err: Display>>(export: &Export, key: &str) -> Option<T> {
    let value = export.parameter(key)?.parse();
    value.inspect_err(|error| tracing::warn!("ignoring the {key:?} of {export:?}: {error}")).ok()
}

#[cfg(test)]
mod tests {
    use towline_cluster::{Balancer, Strategy};

    use super::*;

    #[test]
    fn reads_settings_for_the_service_and_its_methods() {
        let query = "timeout=250&retries=-1&cluster=failfast&loadbalance=custom&hash.nodes=320\
                     &put.timeout=0&put.loadbalance=consistenthash&put.hash.arguments=0,2&put.sticky=true";
        let put = Settings::new().balancer(Balancer::ConsistentHash).hash_arguments([0, 2]).sticky(true);
        let all = Settings::new().timeout(Duration::from_millis(250)).retries(0).strategy(Strategy::Failfast);
        let export = Export::parse(&format!("dubbo://a/x.Y?{query}")).unwrap();
        assert_eq!(of(&export), all.hash_nodes(320).method("put", put));
    }
}
