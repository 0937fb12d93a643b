use std::fmt;
use std::hash::{Hash, Hasher};

use towline_message as inner;
use towline_message::DestinationKind;

use crate::{Error, ErrorKind, Result};

/// A queue or a topic, a pattern of them (`orders.*`, `orders.>`), or a composite of several (`a,topic://b`).
///
/// Text converts to one: `orders` and `queue://orders` name a queue, `topic://news` a topic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destination(pub(crate) inner::Destination);

impl Destination {
    /// The queue of that name.
    pub fn queue(name: &str) -> Self {
        Self(inner::Destination::queue(name))
    }

    /// The topic of that name.
    pub fn topic(name: &str) -> Self {
        Self(inner::Destination::topic(name))
    }

    /// The name, without a prefix.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether this is a queue rather than a topic.
    pub fn is_queue(&self) -> bool {
        self.0.kind.is_queue()
    }

    /// Whether it ends with the connection that made it.
    pub fn is_temporary(&self) -> bool {
        self.0.kind.is_temporary()
    }

    pub(crate) fn checked(self) -> Result<inner::Destination> {
        let problem = match self.name() {
            name if name.trim().is_empty() => "has no name",
            // Brokers drop these unread.
            name if name.contains('?') => "has options in its name; set them with `ConsumerOptions` instead",
            _ => return Ok(self.0),
        };
        Err(Error::new(ErrorKind::InvalidDestination, format_args!("{:?} {problem}", self.to_string())))
    }
}

impl From<&str> for Destination {
    fn from(text: &str) -> Self {
        Self(inner::Destination::parse(text, DestinationKind::Queue))
    }
}

impl From<&String> for Destination {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Destination {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Self> for Destination {
    fn from(destination: &Self) -> Self {
        destination.clone()
    }
}

/// The name with its prefix, such as `queue://orders`.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a message. It stays the same when the message is sent again after a failover.
///
/// Two ids are equal when their texts are.
#[derive(Clone, Debug)]
pub struct MessageId(pub(crate) inner::MessageId);

impl PartialEq for MessageId {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for MessageId {}

impl Hash for MessageId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_string().hash(state);
    }
}

/// The `JMSMessageID`.
impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
