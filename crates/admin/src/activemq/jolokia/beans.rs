//! The MBeans that ActiveMQ would have, as far as one user may see them.

use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value, json};
use towline_broker::{Operator, Overview};
use towline_message::{Destination, DestinationKind, Text};

use super::name::Name;
use super::operations::Target;
use crate::activemq::figures::{Attribute, Durable, Figures, Read, percent};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) trait Bean: Send + Sync {
    /// ActiveMQ's class for it. Beans of one class have the same attributes and operations.
    fn class(&self) -> &'static str;

    /// What its operations work on, if it has any.
    fn target(&self) -> Option<Target>;

    /// Those of its attributes that are wanted, by name.
    fn read(&self, is_wanted: &dyn Fn(&str) -> bool) -> Map<String, Value>;

    /// The names of its attributes, with their Java types.
    fn types(&self) -> Vec<(&'static str, &'static str)>;
}

/// A bean whose attributes are a table.
struct View<T: 'static> {
    subject: T,
    class: &'static str,
    attributes: &'static [Attribute<T>],
    target: Option<Target>,
}

impl<T: Send + Sync> Bean for View<T> {
    fn class(&self) -> &'static str {
        self.class
    }

    fn target(&self) -> Option<Target> {
        self.target.clone()
    }

    fn read(&self, is_wanted: &dyn Fn(&str) -> bool) -> Map<String, Value> {
        let value = |read: &Read<T>| match read {
            Read::Int(read) | Read::Long(read) => json!(read(&self.subject)),
            Read::Boolean(read) => json!(read(&self.subject)),
            Read::String(read) => json!(read(&self.subject)),
            Read::Names(read) => read(&self.subject).iter().map(|name| json!({ "objectName": name })).collect(),
        };
        let wanted = self.attributes.iter().filter(|(name, _)| is_wanted(name));
        wanted.map(|(name, read)| (name.to_string(), value(read))).collect()
    }

    fn types(&self) -> Vec<(&'static str, &'static str)> {
        let java_type = |read: &Read<T>| match read {
            Read::Int(_) => "int",
            Read::Long(_) => "long",
            Read::Boolean(_) => "boolean",
            Read::String(_) => "java.lang.String",
            Read::Names(_) => "[Ljavax.management.ObjectName;",
        };
        self.attributes.iter().map(|(name, read)| (*name, java_type(read))).collect()
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) name: Name,
    pub(super) bean: Arc<dyn Bean>,
}

impl Entry {
    fn new<T: Send + Sync>(
        name: Name,
        subject: T,
        class: &'static str,
        attributes: &'static [Attribute<T>],
        target: Option<Target>,
    ) -> Self {
        Self { name, bean: Arc::new(View { subject, class, attributes, target }) }
    }
}

/// The beans at one moment.
pub(super) struct Registry {
    /// None on a standby.
    broker: Option<Arc<Broker>>,
    /// Those of the whole broker.
    few: Vec<Entry>,
    /// Those of destinations and subscriptions, which most requests do without.
    many: OnceLock<Vec<Entry>>,
}

impl Registry {
    pub(super) fn serving(operator: Operator) -> Self {
        let overview = operator.overview();
        let (name, health) = (Name::of_broker(&overview.name), health(&overview));
        let broker = Arc::new(Broker { name: name.clone(), operator, overview });
        let few = vec![
            Entry::new(name.clone(), broker.clone(), "BrokerView", BROKER, Some(Target::Broker)),
            Entry::new(name.with("service", "Health"), health, "HealthView", HEALTH, Some(Target::Health(health))),
        ];
        Self { broker: Some(broker), few, many: OnceLock::new() }
    }

    pub(super) fn standing_by(name: &str) -> Self {
        let broker = Entry::new(Name::of_broker(name), Text::from(name), "BrokerView", STANDBY, None);
        Self { broker: None, few: vec![broker], many: OnceLock::new() }
    }

    /// Several destinations may share a name. Of those, one that is spelled just so stands for all.
    pub(super) fn find(&self, name: &Name) -> Vec<Entry> {
        let covered = |entries: &[Entry]| Vec::from_iter(entries.iter().filter(|it| name.covers(&it.name)).cloned());
        let mut found = covered(&self.few);
        let Some(broker) = &self.broker else { return found };
        if !name.is_pattern() {
            found.extend(broker.look_up(name));
        }
        if name.is_pattern() || found.is_empty() {
            found.extend(covered(self.many.get_or_init(|| broker.entries())));
        }
        found
    }
}

struct Broker {
    name: Name,
    operator: Operator,
    overview: Overview,
}

impl Broker {
    fn look_up(&self, name: &Name) -> Option<Entry> {
        let queue = self.operator.queue(&Destination::queue(name.get("destinationName")?)).ok()?;
        Some(self.entry(Figures::of_queue(queue, &self.overview))).filter(|entry| name.covers(&entry.name))
    }

    fn entries(&self) -> Vec<Entry> {
        let queues = self.operator.queues().into_iter().map(|queue| Figures::of_queue(queue, &self.overview));
        let topics = self.operator.topics().into_iter().map(|topic| Figures::of_topic(topic, &self.overview));
        let durables = Durable::all(&self.operator).into_iter().map(|durable| {
            let name = self.name.with_subscription(&durable.subscription);
            Entry::new(name, durable, "DurableSubscriptionView", Durable::ATTRIBUTES, None)
        });
        queues.chain(topics).map(|figures| self.entry(figures)).chain(durables).collect()
    }

    fn entry(&self, figures: Figures) -> Entry {
        let destination = figures.destination.clone();
        let (name, attributes) = (self.name.with_destination(&destination), Figures::attributes_of(destination.kind));
        match destination.kind.is_queue() {
            true => Entry::new(name, figures, "QueueView", attributes, Some(Target::Queue(destination))),
            false => Entry::new(name, figures, "TopicView", attributes, None),
        }
    }

    fn destinations(&self, kind: DestinationKind) -> Vec<String> {
        let all: Vec<_> = match kind.is_queue() {
            true => self.operator.queues().into_iter().map(|queue| queue.destination).collect(),
            false => self.operator.topics().into_iter().map(|topic| topic.destination).collect(),
        };
        all.iter().filter(|it| it.kind == kind).map(|it| self.name.with_destination(it).canonical()).collect()
    }

    fn durables(&self, are_active: bool) -> Vec<String> {
        let some = Durable::all(&self.operator).into_iter().filter(|it| it.is_active() == are_active);
        some.map(|it| self.name.with_subscription(&it.subscription).canonical()).collect()
    }
}

const BROKER: &[Attribute<Arc<Broker>>] = &[
    ("BrokerName", Read::String(|it| Some(&it.overview.name))),
    ("BrokerId", Read::String(|it| Some(&it.overview.id))),
    ("BrokerVersion", Read::String(|_| Some(VERSION))),
    ("Slave", Read::Boolean(|_| false)),
    ("Persistent", Read::Boolean(|_| true)),
    ("UptimeMillis", Read::Long(|it| (it.overview.now - it.overview.started_at).max(0).cast_unsigned())),
    ("CurrentConnectionsCount", Read::Int(|it| it.overview.connections)),
    ("TotalConnectionsCount", Read::Long(|it| it.overview.total_connections)),
    ("TotalEnqueueCount", Read::Long(|it| it.overview.counts.enqueued)),
    ("TotalDequeueCount", Read::Long(|it| it.overview.counts.dequeued)),
    ("TotalConsumerCount", Read::Long(|it| it.overview.consumers)),
    ("TotalProducerCount", Read::Long(|it| it.overview.producers)),
    ("TotalMessageCount", Read::Long(|it| it.operator.queues().iter().map(|queue| queue.backlog.depth).sum())),
    ("MemoryLimit", Read::Long(|it| it.overview.memory_limit_bytes)),
    ("MemoryPercentUsage", Read::Int(|it| percent(it.overview.memory_bytes, it.overview.memory_limit_bytes))),
    ("StoreLimit", Read::Long(|it| it.overview.store_limit_bytes)),
    ("StorePercentUsage", Read::Int(|it| percent(it.overview.store_bytes, it.overview.store_limit_bytes))),
    // What overflows memory, and what is scheduled, is in the one store.
    ("TempPercentUsage", Read::Int(|_| 0)),
    ("JobSchedulerStorePercentUsage", Read::Int(|_| 0)),
    ("Queues", Read::Names(|it| it.destinations(DestinationKind::Queue))),
    ("Topics", Read::Names(|it| it.destinations(DestinationKind::Topic))),
    ("TemporaryQueues", Read::Names(|it| it.destinations(DestinationKind::TempQueue))),
    ("TemporaryTopics", Read::Names(|it| it.destinations(DestinationKind::TempTopic))),
    ("DurableTopicSubscribers", Read::Names(|it| it.durables(true))),
    ("InactiveDurableTopicSubscribers", Read::Names(|it| it.durables(false))),
];

const STANDBY: &[Attribute<Text>] = &[
    ("BrokerName", Read::String(|name| Some(name))),
    ("BrokerVersion", Read::String(|_| Some(VERSION))),
    ("Slave", Read::Boolean(|_| true)),
];

const HEALTH: &[Attribute<&str>] = &[("CurrentStatus", Read::String(|status| Some(status)))];

fn health(overview: &Overview) -> &'static str {
    match overview {
        Overview { is_disk_full: true, .. } => "Getting Worried { the disk is full }",
        Overview { is_at_store_limit: true, .. } => "Getting Worried { the store is at its limit }",
        _ => "Good",
    }
}
