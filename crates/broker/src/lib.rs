//! The broker core: destinations, subscriptions, dispatch, transactions, flow control and schedules.
//!
//! It knows no socket and no wire protocol. A front end turns the frames of one read into calls on a [`Client`], ends
//! with [`Client::flush`], and writes out the [`Event`]s that its [`Outbox`] collects. Whatever needs the store goes to
//! the [`Committer`], which owns it. An [`Operator`] looks on, and steps in.
//!
//! Locks are taken in one order: directory, queue, consumer, outbox. None is held while a socket is written.

mod advisory;
mod branches;
mod broker;
mod catalog;
mod client;
mod committer;
mod config;
mod consumer;
mod directory;
mod drops;
mod effects;
mod error;
mod links;
mod memory;
mod operator;
mod outbox;
mod queue;
mod ranges;
mod record;
mod roster;
mod rules;
mod schedule;

pub use advisory::Subject;
pub use branches::Xid;
pub use broker::Broker;
pub use client::{Audience, Client, Flow, Handover, Import, Pull, Spared, Subscribe, TransactionId};
pub use committer::{Committer, FAILURE_CAUSE_PROPERTY};
pub use config::{Clock, Config};
pub use consumer::{Ack, AckKind, LastDelivered};
pub use drops::DropCause;
pub use error::{Error, ErrorKind};
pub use links::{Appetite, Demand, Journey, LINKS_CLIENT_ID, Note, PATH_PROPERTY, Relay, Subscription, Want};
pub use operator::{
    Action, BacklogStatus, Bookmark, BranchStatus, ConnectionStatus, ConsumerStatus, Counts, Filter, Found, MessageKey,
    Obstacle, Operator, OperatorError, Overview, Progress, QueueStatus, Rights, Selection, Source, Stored,
    SubscriptionStatus, SyncTimes, TopicStatus,
};
pub use outbox::{Delivery, Event, Outbox, Peer, Receipt};
pub use roster::Identity;
pub use rules::{
    Composite, DeadLetterQueue, DeadLetters, Forward, Grant, Limits, Policy, Redelivery, Retention, Rules,
    SlowConsumers, Users, VirtualTopic, WhenFull,
};

// Names come from peers, so the hasher is seeded at random.
#[cfg(not(feature = "simulation"))]
type Hashing = foldhash::fast::RandomState;
#[cfg(feature = "simulation")]
type Hashing = foldhash::fast::FixedState;
type HashMap<K, V> = std::collections::HashMap<K, V, Hashing>;
type HashSet<T> = std::collections::HashSet<T, Hashing>;
