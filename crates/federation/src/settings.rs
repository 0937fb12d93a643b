//! What an operator asks for. Every reference is resolved, so that a reload compares values and not names.

use std::fmt;

use towline_broker::Users;
use towline_message::{Destination, Text, Value};

/// All that the config file says of federation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The federations, each with a name of its own.
    pub federations: Vec<Federation>,
    /// Whose downstream links this broker serves. By default nobody's.
    pub downstream_grants: Vec<DownstreamGrant>,
}

/// Links that are deployed, started and stopped together.
#[derive(Clone, Debug, PartialEq)]
pub struct Federation {
    /// Its name, which is part of what its links are known by on other brokers.
    pub name: Text,
    /// Its links. No two have the same role and name.
    pub links: Vec<Link>,
}

/// Moves or copies messages one way between this broker and another. This broker opens the connection.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// Its name.
    pub name: Text,
    /// Which way messages go, and why.
    pub role: Role,
    /// The other broker.
    pub remote: Remote,
    /// What crosses. A destination follows the first policy that takes it.
    pub policies: Vec<Policy>,
    /// Whether `JMSXUserID` is kept on what comes in.
    pub trusts_user_id: bool,
}

/// The kinds of link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Brings in what this broker's consumers want.
    Upstream,
    /// Takes out what the consumers of another Towline want.
    Downstream,
    /// Takes out everything, to any OpenWire broker.
    Push,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Upstream => "upstream",
            Self::Downstream => "downstream",
            Self::Push => "push",
        })
    }
}

/// How to reach another broker.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Remote {
    /// A plain, `failover:` or `discovery:` URL.
    pub url: String,
    /// Who logs in.
    pub user: Option<Text>,
    /// That user's password.
    pub password: Option<Text>,
    /// The authorities to trust in place of the system's, in PEM.
    pub tls_roots: Option<Vec<u8>>,
    /// The certificate chain to show, and its key, in PEM.
    pub tls_identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// Shows nothing that may be secret, and a URL's options may be.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").field("user", &self.user).finish_non_exhaustive()
    }
}

/// Which queues, or which topics, cross a link.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// Whether it is about queues or topics.
    pub kind: PolicyKind,
    /// The names or patterns that it takes, of its own kind.
    pub include: Vec<Destination>,
    /// Those among them that it leaves.
    pub exclude: Vec<Destination>,
    /// Whether it moves backlogs: of queues without demand, and of applications' durable subscriptions.
    pub drain: bool,
    /// What is done to each message, in order.
    pub transformer: Vec<Step>,
}

/// What only one kind of policy has.
#[derive(Clone, Debug, PartialEq)]
pub enum PolicyKind {
    /// Messages are moved.
    Queue {
        /// The priority of the link's consumers.
        priority: i8,
    },
    /// Messages are copied.
    Topic {
        /// How many links a message may have crossed, this one included; from 1 to [`MAX_HOPS`].
        max_hops: usize,
        /// Durable subscriptions that are drained although their applications have not been here yet.
        subscriptions: Vec<Subscription>,
    },
}

/// The priority of ActiveMQ's own bridges.
pub const DEFAULT_PRIORITY: i8 = -5;

/// The most links that a topic's message, or any demand, crosses.
pub const MAX_HOPS: usize = 16;

pub use towline_broker::Subscription;

/// One step of a transformer.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Gives a property another name, if the message has it. It fails if the message has the other too.
    Rename {
        /// The old name.
        from: String,
        /// The new name.
        to: String,
    },
    /// Adds or replaces a property.
    Set {
        /// Its name.
        property: String,
        /// Its value.
        value: Value<'static>,
    },
    /// Removes the property of this name.
    Remove(String),
    /// Drops the message unless this selector, which has been checked, matches it.
    Filter(String),
}

/// Lets other brokers' downstream links see this broker's demand.
#[derive(Clone, Debug, PartialEq)]
pub struct DownstreamGrant {
    /// Whom they must log in as.
    pub users: Users,
    /// The queues and topics, or patterns of them, whose demand they see.
    pub destinations: Vec<Destination>,
}
