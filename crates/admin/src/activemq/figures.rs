//! Destinations and durable subscriptions as ActiveMQ counts them, for Jolokia, the XML pages and the metrics alike.

use std::collections::HashMap;

use towline_broker::{BacklogStatus, Counts, Operator, Overview, QueueStatus, Subscription, TopicStatus};
use towline_message::{Destination, DestinationKind, Text};

/// An attribute of an MBean: its name, and how to read it.
pub(crate) type Attribute<T> = (&'static str, Read<T>);

/// By Java's type.
pub(crate) enum Read<T> {
    Int(fn(&T) -> u64),
    Long(fn(&T) -> u64),
    Boolean(fn(&T) -> bool),
    String(fn(&T) -> Option<&str>),
    /// Canonical object names.
    Names(fn(&T) -> Vec<String>),
}

/// A queue or a topic.
#[derive(Default)]
pub(crate) struct Figures {
    pub(crate) destination: Destination,
    /// Zero for a topic, whose messages ActiveMQ counts by subscription.
    pub(super) size: u64,
    pub(super) consumers: u64,
    pub(super) counts: Counts,
    producers: u64,
    in_flight: u64,
    memory_bytes: u64,
    memory_limit_bytes: u64,
    store_bytes: u64,
    is_paused: bool,
    has_dead_letters: bool,
}

/// Those of a queue. A topic lacks the last [`QUEUE_ONLY`].
const DESTINATION: &[Attribute<Figures>] = &[
    ("Name", Read::String(|it| Some(&it.destination.name))),
    ("QueueSize", Read::Long(|it| it.size)),
    ("ConsumerCount", Read::Long(|it| it.consumers)),
    ("ProducerCount", Read::Long(|it| it.producers)),
    ("EnqueueCount", Read::Long(|it| it.counts.enqueued)),
    ("DispatchCount", Read::Long(|it| it.counts.dispatched)),
    ("DequeueCount", Read::Long(|it| it.counts.dequeued)),
    ("InFlightCount", Read::Long(|it| it.in_flight)),
    ("ExpiredCount", Read::Long(|it| it.counts.expired)),
    ("MemoryPercentUsage", Read::Int(|it| percent(it.memory_bytes, it.memory_limit_bytes))),
    ("MemoryUsageByteCount", Read::Long(|it| it.memory_bytes)),
    ("MemoryLimit", Read::Long(|it| it.memory_limit_bytes)),
    ("StoreMessageSize", Read::Long(|it| it.store_bytes)),
    ("Paused", Read::Boolean(|it| it.is_paused)),
    ("DLQ", Read::Boolean(|it| it.has_dead_letters)),
];
const QUEUE_ONLY: usize = 3;

impl Figures {
    pub(crate) fn of_queue(queue: QueueStatus, broker: &Overview) -> Self {
        let QueueStatus { destination, backlog, producers, is_paused, has_dead_letters } = queue;
        Self {
            destination,
            size: backlog.depth,
            consumers: backlog.consumers,
            counts: backlog.counts,
            producers,
            in_flight: backlog.in_flight,
            memory_bytes: backlog.memory_bytes,
            memory_limit_bytes: backlog.memory_limit_bytes.unwrap_or(broker.memory_limit_bytes),
            store_bytes: backlog.store_bytes,
            is_paused,
            has_dead_letters,
        }
    }

    pub(crate) fn of_topic(topic: TopicStatus, broker: &Overview) -> Self {
        Self {
            destination: topic.destination,
            consumers: topic.subscriptions,
            counts: topic.counts,
            producers: topic.producers,
            in_flight: topic.in_flight,
            memory_bytes: topic.memory_bytes,
            memory_limit_bytes: broker.memory_limit_bytes,
            ..Self::default()
        }
    }

    pub(crate) fn attributes_of(kind: DestinationKind) -> &'static [Attribute<Self>] {
        if kind.is_queue() { DESTINATION } else { &DESTINATION[..DESTINATION.len() - QUEUE_ONLY] }
    }
}

/// A durable subscription.
pub(super) struct Durable {
    pub(super) subscription: Subscription,
    pub(super) backlog: BacklogStatus,
    connection: Option<Text>,
}

impl Durable {
    pub(super) const ATTRIBUTES: &[Attribute<Self>] = &[
        ("ClientId", Read::String(|it| Some(&it.subscription.client_id))),
        ("SubscriptionName", Read::String(|it| Some(&it.subscription.name))),
        ("ConnectionId", Read::String(|it| Some(it.connection_id()))),
        ("DestinationName", Read::String(|it| Some(&it.subscription.topic.name))),
        ("Selector", Read::String(|it| it.subscription.selector.as_deref())),
        ("Active", Read::Boolean(Self::is_active)),
        ("PendingQueueSize", Read::Int(Self::pending)),
        ("DispatchedQueueSize", Read::Int(|it| it.backlog.in_flight)),
        ("MessageCountAwaitingAcknowledge", Read::Int(|it| it.backlog.in_flight)),
        ("EnqueueCounter", Read::Long(|it| it.backlog.counts.enqueued)),
        ("DispatchedCounter", Read::Long(|it| it.backlog.counts.dispatched)),
        ("DequeueCounter", Read::Long(|it| it.backlog.counts.dequeued)),
    ];

    /// Those that the operator sees.
    pub(super) fn all(operator: &Operator) -> Vec<Self> {
        let consumers = operator.consumers().into_iter();
        let mut connections: HashMap<_, _> =
            consumers.filter_map(|it| Some(((it.client_id, it.durable_name?), it.id.connection))).collect();
        let durables = operator.subscriptions().into_iter().map(|status| Self {
            connection: connections.remove(&(status.subscription.client_id.clone(), status.subscription.name.clone())),
            subscription: status.subscription,
            backlog: status.backlog,
        });
        durables.collect()
    }

    pub(super) fn connection_id(&self) -> &str {
        self.connection.as_deref().unwrap_or("NOTSET")
    }

    pub(super) fn is_active(&self) -> bool {
        self.backlog.consumers > 0
    }

    pub(super) fn pending(&self) -> u64 {
        self.backlog.depth.saturating_sub(self.backlog.in_flight)
    }
}

pub(super) fn percent(used: u64, limit: u64) -> u64 {
    used.saturating_mul(100) / limit.max(1)
}
