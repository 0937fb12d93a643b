//! A Towline whose links a test changes and watches.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_client::{Connection, Consumer, ConsumerOptions};
use towline_testbed::{Broker, Kind};

pub(crate) use crate::rig::{NOTHING, empty, next, numbers, send, texts, texts_until_end};
use crate::rig::{connect, connect_as};

pub(crate) const STATUS: &str = "/api/v1/federations";

/// Lets anyone's downstream link see all demand.
pub(crate) const OPEN_TO_DOWNSTREAMS: &str =
    "[[downstream-grant]]\ngroups = ['*']\ndestinations = ['>', 'topic://>']\n";

pub(crate) struct Site {
    pub(crate) broker: Broker,
}

/// The federation `sites`, with the policies `queues` for `q.>` and `topics` for `t.>`.
pub(crate) fn federation(links: &[String]) -> String {
    federation_with(links, "", "")
}

/// The same, with more keys for each policy.
pub(crate) fn federation_with(links: &[String], queues: &str, topics: &str) -> String {
    format!(
        "[[federation]]\nname = 'sites'\n{}\
         [[federation.queue-policy]]\nname = 'queues'\ninclude = ['q.>']\n{queues}\n\
         [[federation.topic-policy]]\nname = 'topics'\ninclude = ['t.>']\n{topics}\n",
        links.concat()
    )
}

/// A link with both of those policies.
pub(crate) fn link(role: &str, name: &str, url: &str) -> String {
    format!("[[federation.{role}]]\nname = '{name}'\nurl = '{url}'\npolicies = ['queues', 'topics']\n")
}

pub(crate) fn upstream(name: &str, site: &Site) -> String {
    link("upstream", name, &site.url())
}

impl Site {
    pub(crate) fn start(config: &str) -> Self {
        Self { broker: Broker::builder(Kind::Towline).config(config).http().start() }
    }

    pub(crate) fn url(&self) -> String {
        self.broker.url()
    }

    #[track_caller]
    pub(crate) fn reload(&self, config: &str) {
        assert!(self.broker.reload(config), "{}", self.broker.log());
    }

    pub(crate) async fn connect(&self) -> Connection {
        connect(&self.broker).await
    }

    pub(crate) async fn connect_as(&self, client_id: &str) -> Connection {
        connect_as(&self.broker, client_id).await
    }

    pub(crate) fn links(&self) -> Vec<Value> {
        links_in(&self.broker.api().get(STATUS))
    }

    #[track_caller]
    pub(crate) fn await_links(&self, mut is_wanted: impl FnMut(&[Value]) -> bool) -> Vec<Value> {
        links_in(&self.broker.api().await_that(STATUS, |status| is_wanted(&links_in(status))))
    }

    #[track_caller]
    pub(crate) fn await_link(&self, name: &str, mut is_wanted: impl FnMut(&Value) -> bool) -> Value {
        let named = |links: &[Value]| links.iter().find(|link| link["name"] == name).cloned();
        named(&self.await_links(|links| named(links).is_some_and(|link| is_wanted(&link)))).unwrap()
    }

    /// Waits until the link is up, and consumes just these, each written `destination[ if selector]`.
    #[track_caller]
    pub(crate) fn await_demand(&self, name: &str, expected: &[&str]) -> Value {
        let expected = BTreeSet::from_iter(expected.iter().map(ToString::to_string));
        self.await_link(name, |link| link["state"] == "connected" && open_demand(link) == Some(expected.clone()))
    }

    #[track_caller]
    pub(crate) fn await_count(&self, name: &str, count: &str, expected: u64) -> Value {
        self.await_link(name, |link| link["counts"][count] == expected && link["batches_in_doubt"] == 0)
    }

    #[track_caller]
    pub(crate) fn await_error(&self, name: &str, words: &str) -> Value {
        self.await_link(name, |link| link["last_error"]["cause"].as_str().is_some_and(|cause| cause.contains(words)))
    }

    /// The sum of one count over all its links.
    pub(crate) fn total(&self, count: &str) -> u64 {
        self.links().iter().map(|link| link["counts"][count].as_u64().unwrap()).sum()
    }

    /// How many durable subscriptions it holds, as a restart tells.
    pub(crate) fn subscriptions(&self) -> usize {
        self.broker.stop();
        self.broker.restart();
        let log = self.broker.log();
        log.split(" durable subscriptions").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap()
    }
}

fn links_in(status: &Value) -> Vec<Value> {
    let federations = status["federations"].as_array().unwrap();
    federations.iter().flat_map(|federation| federation["links"].as_array().unwrap().clone()).collect()
}

/// None while any consumer is not open.
pub(crate) fn open_demand(link: &Value) -> Option<BTreeSet<String>> {
    let describe = |demand: &Value| {
        let selector = demand["selector"].as_str().map(|selector| format!(" if {selector}")).unwrap_or_default();
        (demand["open"] == true).then(|| format!("{}{selector}", demand["destination"].as_str().unwrap()))
    };
    link["demand"].as_array().unwrap().iter().map(describe).collect()
}

pub(crate) async fn consume(connection: &Connection, from: &str, options: ConsumerOptions) -> Consumer {
    connection.consumer_with(from, options).await.unwrap()
}

pub(crate) fn counted(range: std::ops::Range<usize>) -> Vec<String> {
    numbers(range).collect()
}
