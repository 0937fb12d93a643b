//! What queues, subscriptions and consumers have in common: their messages, and why those do not move.

use std::time::Duration;

use serde::Serialize;
use tokio::time::timeout;
use towline_broker::{self as core, BacklogStatus, Operator};
use towline_message::Millis;

/// A store that is stuck must not keep an operator from seeing the rest.
const AGES_LIMIT: Duration = Duration::from_secs(1);

#[derive(Serialize)]
pub(super) struct Backlog {
    pub(super) depth: u64,
    pub(super) in_flight: u64,
    pub(super) consumers: u64,
    pub(super) store_bytes: u64,
    memory_bytes: u64,
    memory_limit_bytes: Option<u64>,
    pub(super) oldest_age_ms: Option<Millis>,
    pub(super) counts: Counts,
    obstacles: Vec<Obstacle>,
}

#[derive(Serialize)]
pub(super) struct Counts {
    pub(super) enqueued: u64,
    dispatched: u64,
    pub(super) dequeued: u64,
    expired: u64,
}

#[derive(Serialize)]
pub(super) struct Rights {
    read: bool,
    write: bool,
    admin: bool,
}

#[derive(Serialize)]
struct Obstacle {
    kind: &'static str,
    consumer_id: Option<String>,
    explanation: &'static str,
}

/// Finds out the ages that only the store knows, as far as that is quick.
pub(super) async fn refresh_ages(operator: &Operator) {
    timeout(AGES_LIMIT, operator.refresh_ages()).await.ok();
}

impl Backlog {
    pub(super) fn new(status: BacklogStatus, now: Millis) -> Self {
        Self {
            depth: status.depth,
            in_flight: status.in_flight,
            consumers: status.consumers,
            store_bytes: status.store_bytes,
            memory_bytes: status.memory_bytes,
            memory_limit_bytes: status.memory_limit_bytes,
            oldest_age_ms: status.oldest_arrival.map(|arrival| now.saturating_sub(arrival).max(0)),
            counts: status.counts.into(),
            obstacles: status.obstacles.into_iter().map(Obstacle::from).collect(),
        }
    }
}

impl From<core::Counts> for Counts {
    fn from(core::Counts { enqueued, dispatched, dequeued, expired }: core::Counts) -> Self {
        Self { enqueued, dispatched, dequeued, expired }
    }
}

impl From<core::Rights> for Rights {
    fn from(core::Rights { read, write, admin }: core::Rights) -> Self {
        Self { read, write, admin }
    }
}

impl From<core::Obstacle> for Obstacle {
    fn from(obstacle: core::Obstacle) -> Self {
        use core::Obstacle::*;
        let kind = obstacle.name();
        let (consumer, explanation) = match obstacle {
            Paused => (None, "It is paused, so its consumers get nothing."),
            NoConsumer => (None, "It has no consumer."),
            NoMatch => (None, "No consumer's selector matches the messages that wait."),
            HeldGroup(id) => (Some(id), "The messages that wait are of groups whose consumer acknowledges nothing."),
            FullPrefetch(id) => (Some(id), "A consumer holds all that its prefetch allows, and acknowledges nothing."),
            NotReading(id) => (Some(id), "A consumer's connection is not reading what it is sent."),
            Unacknowledged(id) => (Some(id), "A consumer does not acknowledge what it holds."),
            NotAsking(id) => (Some(id), "A consumer has no prefetch, and is not asking for a message."),
            InTransaction => (None, "Its messages were consumed in a transaction that has not ended."),
            FlowControl => (None, "It or the store is full, so producers are held back or refused."),
        };
        Self { kind, consumer_id: consumer.map(|id| id.to_string()), explanation }
    }
}
