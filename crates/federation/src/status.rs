//! What an operator sees. The field names are those of the HTTP API.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Role;

/// The manager and all its federations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The manager's own state.
    pub state: State,
    /// The federations by name, with those that were undeployed and have yet to release what they hold.
    pub federations: Vec<FederationStatus>,
}

/// The life of the manager, and of each federation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It has no link running.
    Stopped,
    /// Its links are settling their batches, and closing.
    Stopping,
    /// It is ready to start.
    Deployed,
    /// Its links run.
    Started,
}

/// One federation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FederationStatus {
    /// Its name.
    pub name: String,
    /// Its state.
    pub state: State,
    /// Its links.
    pub links: Vec<LinkStatus>,
}

/// Whether a link carries messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LinkState {
    /// It does not run.
    #[default]
    Stopped,
    /// It is dialling, logging in, or resolving what was in doubt.
    Connecting,
    /// It is up.
    Connected,
    /// It is settling its batches, or releasing its subscriptions.
    Stopping,
}

/// One link. Its counts start with the broker, or when it is deployed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkStatus {
    /// Its name.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// Its URL, without options.
    pub url: String,
    /// Its state.
    pub state: LinkState,
    /// The name that the other broker gave, once it has been reached.
    pub peer: Option<String>,
    /// How often its connection has come up.
    pub connections: u64,
    /// What it consumes from.
    pub demand: Vec<DemandStatus>,
    /// What has become of its messages.
    pub counts: Counts,
    /// Messages that it brought for consumers who have left, and that still wait here.
    pub stranded: u64,
    /// The batches of its connection that the other broker may hold prepared.
    pub batches_in_doubt: u64,
    /// The latest thing that went wrong, even if it is over.
    pub last_error: Option<Fault>,
    /// How far behind it has been. Only the metrics have this.
    #[serde(skip)]
    pub lag: Lag,
}

/// How long the first message of each batch had waited on the broker that it left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lag {
    /// How many batches there were.
    pub batches: u64,
    /// Their waits together.
    pub total: Duration,
}

/// One of a link's consumers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DemandStatus {
    /// The queue, topic or pattern, with its prefix.
    pub destination: String,
    /// Its selector.
    pub selector: Option<String>,
    /// The client id and name of the application's subscription that it drains.
    pub subscription: Option<String>,
    /// Whether the consumer is open.
    pub open: bool,
    /// Why it is not, or is held up.
    pub error: Option<String>,
}

/// Counts of messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Handed over.
    pub moved: u64,
    /// Replies to temporary destinations that went back.
    pub replies: u64,
    /// Dropped by a transformer's filter.
    pub filtered: u64,
    /// Copies that were not wanted: loops, repeats, those past `max-hops`, and replies that nobody awaits.
    pub skipped: u64,
    /// Put in the dead-letter queue.
    pub dead_lettered: u64,
}

/// Something that went wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// When, in milliseconds since the Unix epoch.
    pub at_ms: i64,
    /// What. It may quote the other broker.
    pub cause: String,
}
