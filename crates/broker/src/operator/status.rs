//! What the broker tells of itself. Counts run from its start, or from when their destination was made.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use towline_message::{ConsumerId, Destination, Millis, Text};

use crate::branches::Xid;
use crate::drops::DropCause;
use crate::links::Subscription;
use crate::roster::Identity;

/// The whole broker.
#[derive(Clone, Debug)]
pub struct Overview {
    /// The name that clients see.
    pub name: Text,
    /// What tells this run of the broker from all others.
    pub id: Text,
    /// When it began to serve.
    pub started_at: Millis,
    /// Its clock.
    pub now: Millis,
    /// Those of all queues and topics, past ones included. Advisories are left out.
    pub counts: Counts,
    /// The messages in queues and subscriptions.
    pub depth: u64,
    /// The connections, those of its own links included.
    pub connections: u64,
    /// The connections that it has had.
    pub total_connections: u64,
    /// Consumers and browsers, but for those of advisories.
    pub consumers: u64,
    /// The producers that name their destination.
    pub producers: u64,
    /// What messages take in memory.
    pub memory_bytes: u64,
    /// What they may take.
    pub memory_limit_bytes: u64,
    /// What messages take in the store.
    pub store_bytes: u64,
    /// What they may take.
    pub store_limit_bytes: u64,
    /// Whether producers are held back by that limit.
    pub is_at_store_limit: bool,
    /// Whether sends are refused for lack of disk space.
    pub is_disk_full: bool,
    /// The messages that were neither delivered nor kept as dead letters.
    pub dropped: BTreeMap<DropCause, u64>,
    /// How long the store's syncs took.
    pub syncs: SyncTimes,
}

/// How many messages have passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Those that came in. One that was published counts once for its topic, and once for each subscription.
    pub enqueued: u64,
    /// Deliveries to consumers, repeated ones included.
    pub dispatched: u64,
    /// Those that left, whether consumed, expired, rejected or removed by an operator.
    pub dequeued: u64,
    /// Those that expired.
    pub expired: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.enqueued += other.enqueued;
        self.dispatched += other.dispatched;
        self.dequeued += other.dequeued;
        self.expired += other.expired;
    }
}

/// The messages of a queue or a subscription.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BacklogStatus {
    /// How many there are, those in flight included.
    pub depth: u64,
    /// How many are with consumers, or consumed by a transaction that has not ended.
    pub in_flight: u64,
    /// What they take in the store.
    pub store_bytes: u64,
    /// What they take in memory.
    pub memory_bytes: u64,
    /// What those that are not stored may take, if its policy has a limit.
    pub memory_limit_bytes: Option<u64>,
    /// When the oldest came. Those on disk alone count only after [`refresh_ages`](crate::Operator::refresh_ages).
    pub oldest_arrival: Option<Millis>,
    /// How many have passed.
    pub counts: Counts,
    /// Its consumers, without browsers.
    pub consumers: u64,
    /// Why messages are not leaving, and then why none can come.
    pub obstacles: Vec<Obstacle>,
}

/// Why a backlog does not move. A consumer is named once it has held messages and acknowledged none for 3 s.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// An operator has paused it.
    Paused,
    /// It has no consumer.
    NoConsumer,
    /// No consumer's selector matches the messages that wait.
    NoMatch,
    /// Other consumers have room, but the messages that wait are of groups that this one owns.
    HeldGroup(ConsumerId),
    /// This consumer holds all that its prefetch allows.
    FullPrefetch(ConsumerId),
    /// This consumer's connection is not reading what it is sent.
    NotReading(ConsumerId),
    /// This consumer has room for more, but does not acknowledge what it has.
    Unacknowledged(ConsumerId),
    /// This consumer has no prefetch, and is not asking for a message.
    NotAsking(ConsumerId),
    /// Its messages were consumed in a transaction that has not ended.
    InTransaction,
    /// Producers are held back or refused, at its own limit or the store's.
    FlowControl,
}

impl Obstacle {
    /// Its name in the API and the metrics.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Paused => "paused",
            Self::NoConsumer => "no-consumer",
            Self::NoMatch => "no-match",
            Self::HeldGroup(_) => "held-group",
            Self::FullPrefetch(_) => "full-prefetch",
            Self::NotReading(_) => "not-reading",
            Self::Unacknowledged(_) => "unacknowledged",
            Self::NotAsking(_) => "not-asking",
            Self::InTransaction => "in-transaction",
            Self::FlowControl => "flow-control",
        }
    }
}

/// A queue or a temporary queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    /// Its name.
    pub destination: Destination,
    /// Its messages.
    pub backlog: BacklogStatus,
    /// The producers that name it.
    pub producers: u64,
    /// Whether its consumers get nothing for now.
    pub is_paused: bool,
    /// Whether a policy sends dead letters to it.
    pub has_dead_letters: bool,
}

/// A topic or a temporary topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicStatus {
    /// Its name.
    pub destination: Destination,
    /// What was published to it, and what passed through the subscriptions that name it alone.
    pub counts: Counts,
    /// The messages in those subscriptions.
    pub depth: u64,
    /// How many of them are with consumers.
    pub in_flight: u64,
    /// What they take in memory.
    pub memory_bytes: u64,
    /// The subscriptions that collect from it, durable ones without a consumer included.
    pub subscriptions: u64,
    /// The producers that name it.
    pub producers: u64,
}

/// A durable subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptionStatus {
    /// Its name and terms.
    pub subscription: Subscription,
    /// Its messages.
    pub backlog: BacklogStatus,
    /// Whether it collects for a link.
    pub is_link: bool,
}

/// A consumer or a browser.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerStatus {
    /// Its id, which has that of its connection.
    pub id: ConsumerId,
    /// Its connection's client id.
    pub client_id: Text,
    /// Its connection's user.
    pub user: Option<Text>,
    /// The destination, pattern or composite that it named.
    pub destination: Destination,
    /// Its selector.
    pub selector: Option<Text>,
    /// The name of its durable subscription.
    pub durable_name: Option<Text>,
    /// Whether it only looks.
    pub is_browser: bool,
    /// Whether it wants its queue to itself.
    pub is_exclusive: bool,
    /// Whether it stands for consumers on another broker.
    pub is_link: bool,
    /// Its priority.
    pub priority: i8,
    /// Its prefetch.
    pub prefetch: u64,
    /// The messages that it has not acknowledged.
    pub held: u64,
    /// How many it has been sent.
    pub dispatched: u64,
    /// Since when it has held messages and acknowledged none, to the second.
    pub quiet_since: Option<Millis>,
    /// The backlog that it has to itself, if it subscribes to topics.
    pub subscription: Option<BacklogStatus>,
}

/// A connection that is logged in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectionStatus {
    /// Who it is.
    pub identity: Identity,
    /// When it logged in.
    pub connected_at: Millis,
    /// Its consumers and browsers, but for those of advisories.
    pub consumers: u64,
    /// Its producers that name their destination.
    pub producers: u64,
    /// What waits for its socket.
    pub unsent_bytes: u64,
}

/// An XA branch that is prepared and not yet resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BranchStatus {
    /// Its name.
    pub xid: Xid,
    /// The client that prepared it.
    pub client_id: Text,
    /// What a commit would send.
    pub sends: Stored,
    /// How many messages a commit would consume.
    pub acknowledgements: u64,
}

/// Messages in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    /// How many.
    pub messages: u64,
    /// What they take.
    pub bytes: u64,
}

/// A histogram.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SyncTimes {
    /// For each of the [`BOUNDS`](Self::BOUNDS), the syncs that took at most so long.
    pub within: [u64; Self::BOUNDS.len()],
    /// All syncs.
    pub count: u64,
    /// What they took together.
    pub total: Duration,
}

impl SyncTimes {
    /// The upper ends of the buckets.
    pub const BOUNDS: [Duration; 12] = [
        Duration::from_micros(100),
        Duration::from_micros(250),
        Duration::from_micros(500),
        Duration::from_millis(1),
        Duration::from_micros(2500),
        Duration::from_millis(5),
        Duration::from_millis(10),
        Duration::from_millis(25),
        Duration::from_millis(100),
        Duration::from_millis(250),
        Duration::from_secs(1),
        Duration::from_secs(5),
    ];

    pub(crate) fn record(&mut self, time: Duration) {
        self.within.iter_mut().zip(Self::BOUNDS).for_each(|(count, bound)| *count += u64::from(time <= bound));
        self.count += 1;
        self.total += time;
    }
}
