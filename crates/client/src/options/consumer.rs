use towline_message::Text;

use crate::RedeliveryPolicy;

/// Who acknowledges a consumer's messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AckMode {
    /// The consumer does, as the application takes each message.
    #[default]
    Auto,
    /// The application does, and one acknowledgement also covers the consumer's earlier deliveries. A message that is
    /// retried or rolled back keeps its first place in that order.
    Client,
    /// The application does, for each message alone and in any order.
    Individual,
}

/// How to consume. See [`Connection::consumer_with`](crate::Connection::consumer_with).
#[derive(Clone, Debug)]
pub struct ConsumerOptions {
    pub(crate) ack_mode: AckMode,
    pub(crate) selector: Option<Text>,
    pub(crate) durable_name: Option<Text>,
    pub(crate) prefetch: Option<u32>,
    pub(crate) max_bytes: usize,
    pub(crate) no_local: bool,
    pub(crate) exclusive: Option<bool>,
    pub(crate) priority: i8,
    pub(crate) redelivery: Option<RedeliveryPolicy>,
    pub(crate) browser: bool,
}

impl Default for ConsumerOptions {
    fn default() -> Self {
        Self {
            ack_mode: AckMode::Auto,
            selector: None,
            durable_name: None,
            prefetch: None,
            max_bytes: 64 << 20,
            no_local: false,
            exclusive: None,
            priority: 0,
            redelivery: None,
            browser: false,
        }
    }
}

impl ConsumerOptions {
    /// The defaults: every message, acknowledged automatically.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets who acknowledges. Transactions and redelivery need a mode other than [`AckMode::Auto`].
    #[must_use]
    pub fn ack_mode(self, ack_mode: AckMode) -> Self {
        Self { ack_mode, ..self }
    }

    /// Takes only the messages that match a JMS selector.
    #[must_use]
    pub fn selector(self, selector: &str) -> Self {
        Self { selector: (!selector.trim().is_empty()).then(|| selector.into()), ..self }
    }

    /// Makes or resumes the durable subscription of this name to a topic. The connection needs a client id.
    #[must_use]
    pub fn durable(self, name: &str) -> Self {
        Self { durable_name: Some(name.into()), ..self }
    }

    /// Sets how many messages the broker may send ahead, at most 32,767. At 0, each is fetched when it is asked for.
    ///
    /// The default is 1,000 for a queue, 100 for a durable subscription and 32,767 for a topic.
    #[must_use]
    pub fn prefetch(self, messages: u32) -> Self {
        Self { prefetch: Some(messages), ..self }
    }

    /// Sets the memory for prefetched messages, and as much again for unacknowledged ones. The default is 64 MiB.
    ///
    /// Brokers count messages, so the prefetch is lowered to fit the sizes seen so far.
    #[must_use]
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Skips what this connection itself sends to the topic.
    #[must_use]
    pub fn no_local(self, no_local: bool) -> Self {
        Self { no_local, ..self }
    }

    /// Asks for all of a queue's messages, while other consumers stand by.
    #[must_use]
    pub fn exclusive(self, exclusive: bool) -> Self {
        Self { exclusive: Some(exclusive), ..self }
    }

    /// Sets the consumer's rank on a queue. Those with a lower one get only what it has no room for. The default is 0.
    #[must_use]
    pub fn priority(self, priority: i8) -> Self {
        Self { priority, ..self }
    }

    /// Replaces the connection's redelivery policy.
    #[must_use]
    pub fn redelivery(self, policy: RedeliveryPolicy) -> Self {
        Self { redelivery: Some(policy), ..self }
    }
}
