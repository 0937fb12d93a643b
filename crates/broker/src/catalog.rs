//! The records that say whose backlog each list of the store is.

use std::fmt;

use bytes::Bytes;
use towline_message::{Destination, Text};
use towline_store::{Change, List, Store};

use crate::links::{LINKS_CLIENT_ID, Relay, Subscription};
use crate::record::{Reader, Table, Unreadable, Writer};

/// Names a durable subscription.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SubscriptionName {
    pub(crate) client_id: Text,
    pub(crate) name: Text,
}

impl SubscriptionName {
    pub(crate) fn of(subscription: &Subscription) -> Self {
        Self { client_id: subscription.client_id.clone(), name: subscription.name.clone() }
    }

    pub(crate) fn is_of_a_link(&self) -> bool {
        &*self.client_id == LINKS_CLIENT_ID
    }
}

impl fmt::Display for SubscriptionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "durable subscription {:?} of client {:?}", self.name, self.client_id)
    }
}

/// What a durable subscription collects. Subscribing on other terms starts it afresh.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) topic: Destination,
    pub(crate) selector: Option<Text>,
    pub(crate) no_local: bool,
}

impl Terms {
    pub(crate) fn describe(&self, name: &SubscriptionName) -> Subscription {
        let (SubscriptionName { client_id, name }, Self { topic, selector, no_local }) = (name.clone(), self.clone());
        Subscription { client_id, name, topic, selector, no_local }
    }
}

#[derive(Default)]
pub(crate) struct Catalog {
    /// Each with whether it is paused.
    pub(crate) queues: Vec<(List, Destination, bool)>,
    pub(crate) subscriptions: Vec<(List, SubscriptionName, Terms, Option<Relay>)>,
}

impl Catalog {
    pub(crate) fn load(store: &mut dyn Store) -> Result<Self, towline_store::Error> {
        let mut catalog = Self::default();
        for (key, value) in store.records(&[Table::Queue as u8])? {
            let mut fields = Reader::value(&value);
            catalog.queues.push((
                list_of(&key)?,
                Destination::queue(fields.text()?),
                !fields.is_done() && fields.flag()?,
            ));
        }
        for (key, value) in store.records(&[Table::Subscription as u8])? {
            let mut fields = Reader::value(&value);
            let name = SubscriptionName { client_id: fields.text()?, name: fields.text()? };
            let topic = Destination::topic(fields.text()?);
            let selector = Some(fields.text()?).filter(|selector| !selector.is_empty());
            let terms = Terms { topic, selector, no_local: fields.flag()? };
            catalog.subscriptions.push((list_of(&key)?, name, terms, read_relay(fields)?));
        }
        Ok(catalog)
    }

    pub(crate) fn lists(&self) -> impl Iterator<Item = List> {
        self.queues.iter().map(|queue| queue.0).chain(self.subscriptions.iter().map(|subscription| subscription.0))
    }
}

pub(crate) fn put_queue(list: List, queue: &Destination, is_paused: bool) -> Change {
    Change::Put { key: key(Table::Queue, list), value: Writer::default().text(&queue.name).flag(is_paused).finish() }
}

pub(crate) fn put_subscription(list: List, name: &SubscriptionName, terms: &Terms, relay: Option<&Relay>) -> Change {
    let mut value = Writer::default()
        .text(&name.client_id)
        .text(&name.name)
        .text(&terms.topic.name)
        .text(&terms.selector.clone().unwrap_or_default())
        .flag(terms.no_local);
    if let Some(Relay { path, max_hops }) = relay {
        value = path.iter().fold(value.unsigned(*max_hops as u64), Writer::text);
    }
    Change::Put { key: key(Table::Subscription, list), value: value.finish() }
}

fn read_relay(mut fields: Reader) -> Result<Option<Relay>, Unreadable> {
    if fields.is_done() {
        return Ok(None);
    }
    let mut relay = Relay { max_hops: fields.unsigned()? as usize, path: Vec::new() };
    while !fields.is_done() {
        relay.path.push(fields.text()?);
    }
    Ok(Some(relay))
}

/// Removes a list together with the record that names it.
pub(crate) fn delete(table: Table, list: List) -> Vec<Change> {
    vec![Change::Clear(list), Change::Delete(key(table, list))]
}

fn key(table: Table, list: List) -> Bytes {
    Writer::key(table).unsigned(list.0).finish()
}

fn list_of(key: &[u8]) -> Result<List, Unreadable> {
    Ok(List(Reader::key(key).unsigned()?))
}
