use std::fmt;
use std::hash::{Hash, Hasher};

use crate::Text;

/// Names a producer. Its client chooses the parts, and keeps them across reconnects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ProducerId {
    /// The connection's id.
    pub connection: Text,
    /// The session's number within the connection.
    pub session: i64,
    /// The producer's number within the session.
    pub value: i64,
}

/// Names a consumer. Its client chooses the parts, and keeps them across reconnects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConsumerId {
    /// The connection's id.
    pub connection: Text,
    /// The session's number within the connection.
    pub session: i64,
    /// The consumer's number within the session.
    pub value: i64,
}

/// Names a message. Two ids are equal when their producer and sequence are.
#[derive(Clone, Debug, Default)]
pub struct MessageId {
    /// The producer that first sent the message.
    pub producer: ProducerId,
    /// Counts that producer's messages, from 1.
    pub sequence: i64,
    /// The `JMSMessageID` of a message that was named by another protocol.
    pub text: Option<Text>,
}

impl PartialEq for MessageId {
    fn eq(&self, other: &Self) -> bool {
        self.sequence == other.sequence && self.producer == other.producer
    }
}

impl Eq for MessageId {}

impl Hash for MessageId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.producer, self.sequence).hash(state);
    }
}

impl fmt::Display for ProducerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.connection, self.session, self.value)
    }
}

impl fmt::Display for ConsumerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.connection, self.session, self.value)
    }
}

/// The `JMSMessageID`.
impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.text {
            Some(text) if text.starts_with("ID:") => write!(f, "{text}"),
            Some(text) => write!(f, "ID:{text}"),
            None => write!(f, "{}:{}", self.producer, self.sequence),
        }
    }
}
