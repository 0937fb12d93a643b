//! What brokers say of themselves, and to each other.

use towline_message::{ConsumerId, Destination, MessageId, Text};

use crate::wire::{Cached, NullIfEmpty, Object, layout, one_type, structure};
use crate::{BrokerId, ConsumerInfo, Secret};

structure! {
    /// Introduces a broker, to a client or over a bridge.
    pub struct BrokerInfo {
        /// The broker.
        broker_id: Option<BrokerId> as Cached,
        /// Where it listens.
        broker_url: Option<Text>,
        /// The brokers that it is connected to.
        peer_broker_infos: Vec<BrokerInfo> as NullIfEmpty,
        /// Its name.
        broker_name: Option<Text>,
        /// Whether it is a slave.
        slave_broker: bool,
        /// Whether it is a master.
        master_broker: bool,
        /// Whether it is one of a fault-tolerant pair.
        fault_tolerant_configuration: bool,
        /// Whether the bridge carries messages both ways.
        duplex_connection: bool [since 2],
        /// Whether the connection is a bridge.
        network_connection: bool [since 2],
        /// The broker's number for the connection.
        connection_id: i64 [since 2],
        /// Where clients upload the payloads of blob messages.
        broker_upload_url: Option<Text> [since 3],
        /// The bridge's settings as a Java properties file, which may hold its password.
        network_properties: Option<Secret> [since 3],
    }

    /// Tells the other end of a bridge which durable subscriptions a broker has.
    pub struct BrokerSubscriptionInfo {
        /// The broker.
        broker_id: Option<BrokerId>,
        /// Its name.
        broker_name: Option<Text>,
        /// The subscriptions.
        subscription_infos: Vec<ConsumerInfo>,
    }

    /// Tells a slave broker what its master has dispatched.
    pub struct MessageDispatchNotification {
        /// The consumer.
        consumer_id: Option<ConsumerId> as Cached,
        /// The destination that the message came from.
        destination: Option<Destination> as Cached,
        /// The dispatch's number.
        delivery_sequence_id: i64,
        /// The message.
        message_id: Option<MessageId>,
    }
}

const SITE_PROPERTY: &str = "towline.site=";

impl BrokerInfo {
    /// Says that the broker is a Towline, and what its links call it. Java clients take no notice.
    pub fn of_towline(site: &str) -> Self {
        Self { network_properties: Some(Secret(format!("{SITE_PROPERTY}{site}").into())), ..Self::default() }
    }

    /// The site of a broker that is a Towline.
    pub fn towline_site(&self) -> Option<&str> {
        self.network_properties.as_ref()?.0.strip_prefix(SITE_PROPERTY)
    }
}

/// Keeps a bridge from forwarding too far, or back to where a message came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NetworkBridgeFilter {
    /// The broker at the other end.
    pub network_broker_id: Option<BrokerId>,
    /// How many brokers a message may cross; -1 for any number.
    pub message_ttl: i32,
    /// How many brokers a subscription may cross. Before version 10, `message_ttl` stands for both.
    pub consumer_ttl: i32,
}

impl Object for NetworkBridgeFilter {
    one_type!(NetworkBridgeFilter);
    layout! {
        |filter, code| {
            network_ttl: i32 [before 10] = filter.message_ttl,
            network_broker_id: Option<BrokerId> as Cached = filter.network_broker_id,
            message_ttl: i32 [since 10, else network_ttl] = filter.message_ttl,
            consumer_ttl: i32 [since 10, else network_ttl] = filter.consumer_ttl,
        } => Self { network_broker_id, message_ttl, consumer_ttl }
    }
}
