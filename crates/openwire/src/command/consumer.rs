//! Subscribing, dispatching and acknowledging.

use towline_message::{ConsumerId, Destination, MessageId, Text};

use crate::wire::{BrokerPath, Cached, NullIfEmpty, byte_enum, structure};
use crate::{ConnectionId, Envelope, Exception, NetworkBridgeFilter, TransactionId};

structure! {
    /// Opens a consumer.
    pub struct ConsumerInfo {
        /// The consumer.
        consumer_id: ConsumerId as Cached,
        /// Whether it only looks at a queue's messages.
        browser: bool,
        /// What it consumes.
        destination: Destination as Cached,
        /// How many messages may be in flight to it; at 0, it pulls each one.
        prefetch_size: i32,
        /// How many messages a slow topic consumer keeps beyond those; 0 for no limit.
        maximum_pending_message_limit: i32,
        /// A hint on threading for ActiveMQ's broker.
        dispatch_async: bool,
        /// Its JMS selector.
        selector: Option<Text>,
        /// Its connection's client id.
        client_id: Option<Text> [since 10],
        /// The name of its durable subscription.
        subscription_name: Option<Text>,
        /// Whether it skips what its own connection sent.
        no_local: bool,
        /// Whether it wants all of a queue's messages.
        exclusive: bool,
        /// Whether it wants a topic's earlier messages.
        retroactive: bool,
        /// Consumers with a higher one are served first.
        priority: i8,
        /// The brokers that have forwarded this command.
        broker_path: Vec<Text> as BrokerPath,
        /// A bridge's limits on what it is given.
        additional_predicate: Option<NetworkBridgeFilter>,
        /// Whether it stands for demand on another broker.
        network_subscription: bool,
        /// Whether it acknowledges in batches.
        optimized_acknowledge: bool,
        /// Whether it acknowledges only single messages.
        no_range_acks: bool,
        /// The consumers on other brokers that it stands for.
        network_consumer_path: Vec<ConsumerId> as NullIfEmpty [since 4],
    }

    /// Changes a consumer's prefetch or, from a broker, closes it.
    pub struct ConsumerControl {
        /// What it consumes.
        destination: Option<Destination> [since 6],
        /// Whether it is closed.
        close: bool,
        /// The consumer.
        consumer_id: ConsumerId,
        /// Its new prefetch.
        prefetch: i32,
        /// Asks it to drop what it has prefetched.
        flush: bool [since 2],
        /// Asks it to start delivering.
        start: bool [since 2],
        /// Asks it to stop delivering.
        stop: bool [since 2],
    }

    /// Deletes a durable subscription.
    pub struct RemoveSubscriptionInfo {
        /// The connection that asks.
        connection_id: Option<ConnectionId> as Cached,
        /// The subscription's name.
        subscription_name: Option<Text>,
        /// The client id that owns it.
        client_id: Option<Text>,
    }

    /// Describes a durable subscription.
    pub struct SubscriptionInfo {
        /// The client id that owns it.
        client_id: Option<Text>,
        /// The topic whose messages it holds.
        destination: Option<Destination> as Cached,
        /// Its JMS selector.
        selector: Option<Text>,
        /// Its name.
        subscription_name: Option<Text>,
        /// The topic or pattern that was subscribed to.
        subscribed_destination: Option<Destination> [since 3],
        /// Whether it skips what its own connection sent.
        no_local: bool [since 11],
    }

    /// Asks for one message for a consumer whose prefetch is 0.
    pub struct MessagePull {
        /// The consumer.
        consumer_id: ConsumerId as Cached,
        /// What it consumes.
        destination: Option<Destination> as Cached,
        /// Milliseconds to wait for a message; 0 for ever, -1 not at all.
        timeout: i64,
        /// Asks for a message with this correlation id.
        correlation_id: Option<Text> [since 3],
        /// Asks for this message.
        message_id: Option<MessageId> [since 3],
    }

    /// Hands a message to a consumer.
    pub struct MessageDispatch {
        /// The consumer.
        consumer_id: ConsumerId as Cached,
        /// The destination that the message comes from.
        destination: Option<Destination> as Cached,
        /// None ends a browse, or a pull that found nothing.
        message: Option<Envelope>,
        /// How often the message was delivered before. The client takes this over the envelope's own count.
        redelivery_counter: i32,
    }

    /// Tells the broker what became of dispatched messages.
    pub struct MessageAck {
        /// The destination that they came from.
        destination: Option<Destination> as Cached,
        /// The transaction that the acknowledgement is part of.
        transaction_id: Option<TransactionId> as Cached,
        /// The consumer.
        consumer_id: ConsumerId as Cached,
        /// What became of them.
        kind: AckKind,
        /// The start of the range, in the order of dispatch; none for the oldest in flight.
        first_message_id: Option<MessageId>,
        /// The end of the range, inclusive.
        last_message_id: Option<MessageId>,
        /// How many messages the range holds.
        message_count: i32,
        /// Why they are poison.
        poison_cause: Option<Box<Exception>> [since 7],
    }
}

byte_enum! {
    /// What a [`MessageAck`] says.
    pub enum AckKind {
        /// The application has them but has not consumed them; the prefetch window widens.
        Delivered = 0,
        /// They cannot be processed, and go to the dead-letter queue.
        Poison = 1,
        /// They are consumed.
        #[default]
        Standard = 2,
        /// The client is delivering them again from its own buffer.
        Redelivered = 3,
        /// The last one alone is consumed.
        Individual = 4,
        /// It did not match a durable subscription's selector.
        Unmatched = 5,
        /// They expired in the client's buffer.
        Expired = 6,
    }
}
