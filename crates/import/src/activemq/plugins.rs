//! `<plugins>`.

use super::accounts::Accounts;
use super::{MISSING, jaas};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Refused, Unsupported};
use crate::xml::{Element, Rule};

const PLUGINS: &[Rule] = &[
    ("runtimeConfigurationPlugin", Ignored, "Towline reloads its file on SIGHUP"),
    ("virtualSelectorCacheBrokerPlugin", Unsupported, "a selector-aware queue gets nothing while it has no consumer"),
    ("discardingDLQBrokerPlugin", Unsupported, "dead letters are kept, unless a policy's strategy is \"discard\""),
    (
        "loggingBrokerPlugin statisticsBrokerPlugin timeStampingBrokerPlugin traceBrokerPathPlugin \
         destinationDotFilePlugin connectionDotFilePlugin forcePersistencyModeBrokerPlugin udpTraceBrokerPlugin \
         multicastTraceBrokerPlugin destinationPathSeparatorBroker destinationsPlugin",
        Unsupported,
        MISSING,
    ),
    (
        "jaasDualAuthenticationPlugin",
        Refused,
        "Towline has one set of users for all listeners, so each kind of login would open the other's listeners",
    ),
    ("bean ref", Refused, "Towline cannot run a Java plugin, and security may depend on it"),
];

#[derive(Default)]
pub(super) struct Plugins<'a> {
    /// None if no login is asked for.
    pub(super) accounts: Option<Accounts<'a>>,
    pub(super) authorization: Option<Element<'a>>,
    pub(super) redelivery: Option<Element<'a>>,
}

pub(super) fn read(broker: Element) -> Plugins {
    let Some(list) = broker.open(&["plugins"]) else { return Plugins::default() };
    list.apply(PLUGINS);
    let mut accounts = None;
    for plugin in list.children() {
        let read = match plugin.name() {
            "simpleAuthenticationPlugin" => Accounts::of_simple_plugin,
            "jaasAuthenticationPlugin" | "jaasCertificateAuthenticationPlugin" => jaas::read,
            _ => continue,
        };
        if accounts.is_some() {
            plugin.refused("Towline has one way to log in, and an earlier plugin gives it");
        } else {
            accounts = Some(read(plugin.opened()));
        }
    }
    let authorization = list.child("authorizationPlugin");
    if let (None, Some(plugin)) = (&accounts, authorization) {
        plugin.refused("no plugin that could be read says who the users are");
    }
    Plugins { accounts, authorization, redelivery: list.open(&["redeliveryPlugin"]) }
}
