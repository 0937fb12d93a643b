//! How one destination behaves.

use std::time::Duration;

use towline_message::{Destination, Text};

/// For a topic, the limits hold for each of its subscriptions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// How much its non-persistent messages may take. With a limit, they do not overflow to disk.
    pub memory_limit_bytes: Option<usize>,
    /// How much it may store.
    pub store_limit_bytes: Option<u64>,
    /// What a producer meets at these limits, and at the store's.
    pub when_full: WhenFull,
    /// Whether messages with a higher `JMSPriority` go first.
    pub priority_order: bool,
    /// The prefetch of consumers that did not choose one.
    pub prefetch: Option<u32>,
    /// Where rejected and expired messages go.
    pub dead_letters: DeadLetters,
    /// Whether rejected messages are first delivered again, after a pause.
    pub redelivery: Option<Redelivery>,
    /// How many messages may wait for a subscriber that is not durable. Past that, the oldest are dropped.
    pub pending_limit: Option<u64>,
    /// What becomes of consumers that stop acknowledging.
    pub slow_consumers: Option<SlowConsumers>,
    /// How long it may be without messages, consumers and producers before it is removed.
    pub remove_idle_after: Option<Duration>,
    /// How long a durable subscription may be without a consumer before it is removed, with its messages.
    pub remove_abandoned_after: Option<Duration>,
    /// What a topic keeps, in memory, for retroactive consumers.
    pub retention: Option<Retention>,
}

/// What a send meets at a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WhenFull {
    /// It waits for room.
    #[default]
    Block,
    /// It waits at most this long, which may be zero, and is then refused.
    FailAfter(Duration),
}

/// What becomes of messages that are rejected or expire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetters {
    /// Where they go.
    pub queue: DeadLetterQueue,
    /// Whether expired messages go there.
    pub keep_expired: bool,
    /// Whether non-persistent messages go there.
    pub keep_non_persistent: bool,
    /// How long they stay there.
    pub time_to_live: Option<Duration>,
}

impl Default for DeadLetters {
    fn default() -> Self {
        let queue = DeadLetterQueue::Shared("ActiveMQ.DLQ".into());
        Self { queue, keep_expired: true, keep_non_persistent: false, time_to_live: None }
    }
}

/// Names the dead-letter queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeadLetterQueue {
    /// The queue of this name.
    Shared(Text),
    /// A queue for each destination, named after it.
    Individual {
        /// Comes before the destination's name. ActiveMQ has `ActiveMQ.DLQ.Queue.` and `ActiveMQ.DLQ.Topic.`.
        prefix: Text,
        /// Comes after it.
        suffix: Text,
    },
    /// There is none: dead letters are dropped.
    None,
}

impl DeadLetterQueue {
    /// None if `origin` is itself such a queue, so that a dead letter does not wander for ever.
    pub(crate) fn of(&self, origin: &Destination) -> Option<Destination> {
        match self {
            _ if self.names(origin) => None,
            Self::Shared(name) => Some(Destination::queue(name.clone())),
            Self::Individual { prefix, suffix } => Some(Destination::queue(format!("{prefix}{}{suffix}", origin.name))),
            Self::None => None,
        }
    }

    pub(crate) fn names(&self, Destination { kind, name }: &Destination) -> bool {
        kind.is_queue()
            && match self {
                Self::Shared(shared) => name == shared,
                Self::Individual { prefix, suffix } => name.starts_with(&**prefix) && name.ends_with(&**suffix),
                Self::None => false,
            }
    }
}

/// Redelivery by the broker, with back-off. The message waits in the store, and others pass it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Redelivery {
    /// A message that has been redelivered this often becomes a dead letter; with none, never.
    pub max_redeliveries: Option<u32>,
    /// The first pause.
    pub delay: Duration,
    /// Each pause is this many times the one before.
    pub multiplier: f64,
    /// The longest pause.
    pub max_delay: Duration,
}

impl Redelivery {
    pub(crate) fn delay_after(&self, redeliveries: u32) -> Option<Duration> {
        let seconds = self.delay.as_secs_f64() * self.multiplier.powf(redeliveries.into());
        let delay = Duration::try_from_secs_f64(seconds).map_or(self.max_delay, |delay| delay.min(self.max_delay));
        self.max_redeliveries.is_none_or(|max| redeliveries < max).then_some(delay)
    }
}

/// Closes a consumer that holds messages and acknowledges none, so that others get them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlowConsumers {
    /// How long it may do that.
    pub ack_timeout: Duration,
    /// Whether its whole connection is closed, which an application notices and a failover client recovers from.
    pub close_connection: bool,
}

/// Bounds the latest messages that a topic keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// How many.
    pub count: u64,
    /// For how long.
    pub time: Option<Duration>,
}
