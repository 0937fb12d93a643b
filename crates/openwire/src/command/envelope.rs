//! The seven types of message.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use towline_message::{Blob, Body, BodyKind, ConsumerId, Destination, Message, Millis, ProducerId, Properties, Text};

use crate::id::StampedId;
use crate::wire::{BrokerPath, Cached, Code, Decoded, Encoded, Form, Inline, Object, Reader, Repeated, Writer, layout};
use crate::{DataStructure, TransactionId};

const MAX_PRIORITY: u8 = 9;

/// A shared message, and the fields that differ from one hop or delivery to the next.
///
/// The destinations that are written are the envelope's. Those that are read are set in the message too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    /// What the producer sent. Its `arrival` is Java's `brokerInTime`.
    pub message: Arc<Message>,
    /// The producer that sends it on this hop. On a forwarded message, that is not the one in its id.
    pub producer_id: Option<ProducerId>,
    /// Where it is sent.
    pub destination: Destination,
    /// Where it was first sent, if a broker has moved it since.
    pub original_destination: Option<Destination>,
    /// The transaction that the send is part of.
    pub transaction_id: Option<TransactionId>,
    /// The transaction of the first send, on a forwarded message.
    pub original_transaction_id: Option<TransactionId>,
    /// The broker's number for the message, which travels in its id and which a closing consumer quotes.
    pub broker_sequence: i64,
    /// How often it was delivered before.
    pub redelivery_counter: i32,
    /// When the broker dispatched it.
    pub broker_out_time: Millis,
    /// `JMSXGroupFirstForConsumer`.
    pub first_in_group: bool,
    /// What an advisory is about.
    pub data_structure: Option<Arc<DataStructure>>,
    /// The one consumer that an advisory is for.
    pub target_consumer_id: Option<ConsumerId>,
    /// Whether a bridge forwarded it.
    pub received_by_bridge: bool,
    /// Whether the sender allows it to be dropped.
    pub droppable: bool,
    /// The ids of the brokers in the cluster that it belongs to.
    pub cluster: Vec<Text>,
}

impl Envelope {
    /// A first delivery from the message's own producer to its own destination, outside any transaction.
    pub fn new(message: Arc<Message>) -> Self {
        Self {
            producer_id: Some(message.id.producer.clone()),
            destination: message.destination.clone(),
            original_destination: message.original_destination.clone(),
            message,
            transaction_id: None,
            original_transaction_id: None,
            broker_sequence: 0,
            redelivery_counter: 0,
            broker_out_time: 0,
            first_in_group: false,
            data_structure: None,
            target_consumer_id: None,
            received_by_bridge: false,
            droppable: false,
            cluster: Vec::new(),
        }
    }

    fn stamped_id(&self) -> StampedId<'_> {
        StampedId { id: Cow::Borrowed(&self.message.id), broker_sequence: self.broker_sequence }
    }

    fn blob(&self) -> Option<&Blob> {
        if let BodyKind::Blob(blob) = &self.message.body.kind { Some(blob) } else { None }
    }
}

impl Object for Envelope {
    fn accepts(code: Code) -> bool {
        code.is_message()
    }

    fn code(&self) -> Code {
        match self.message.body.kind {
            BodyKind::Empty => Code::Message,
            BodyKind::Bytes => Code::BytesMessage,
            BodyKind::Map => Code::MapMessage,
            BodyKind::Object => Code::ObjectMessage,
            BodyKind::Stream => Code::StreamMessage,
            BodyKind::Text => Code::TextMessage,
            BodyKind::Blob(_) => Code::BlobMessage,
        }
    }

    layout! {
        |hop, code| {
            producer_id: Option<ProducerId> as Cached = hop.producer_id,
            destination: Destination as Cached = hop.destination,
            transaction_id: Option<TransactionId> as Cached = hop.transaction_id,
            original_destination: Option<Destination> as Cached = hop.original_destination,
            message_id: StampedId = hop.stamped_id(),
            original_transaction_id: Option<TransactionId> as Cached = hop.original_transaction_id,
            group_id: Option<Text> = hop.message.group_id,
            group_sequence: i32 = hop.message.group_sequence,
            correlation_id: Option<Text> = hop.message.correlation_id,
            persistent: bool = hop.message.persistent,
            expiration: i64 = hop.message.expiration,
            priority: i8 = hop.message.priority.min(MAX_PRIORITY).cast_signed(),
            reply_to: Option<Destination> = hop.message.reply_to,
            timestamp: i64 = hop.message.timestamp,
            jms_type: Option<Text> as Repeated = hop.message.jms_type,
            content: Option<Bytes> = hop.message.body.content,
            properties: Properties = hop.message.properties,
            data_structure: Option<Arc<DataStructure>> = hop.data_structure,
            target_consumer_id: Option<ConsumerId> as Cached = hop.target_consumer_id,
            compressed: bool = hop.message.body.compressed,
            redelivery_counter: i32 = hop.redelivery_counter,
            broker_path: Vec<Text> as BrokerPath = hop.message.broker_path,
            // Java has a field of this name that its broker never sets.
            arrival: i64 = 0,
            user_id: Option<Text> as Repeated = hop.message.user_id,
            received_by_bridge: bool = hop.received_by_bridge,
            droppable: bool [since 2] = hop.droppable,
            cluster: Vec<Text> as BrokerPath [since 3] = hop.cluster,
            broker_in_time: i64 [since 3] = hop.message.arrival,
            broker_out_time: i64 [since 3] = hop.broker_out_time,
            first_in_group: bool [since 10] = hop.first_in_group,
            url: Option<Text> [only BlobMessage] = hop.blob().and_then(|blob| blob.url.clone()),
            mime_type: Option<Text> [only BlobMessage] = hop.blob().and_then(|blob| blob.mime_type.clone()),
            deleted_by_broker: bool [only BlobMessage] = hop.blob().is_some_and(|blob| blob.deleted_by_broker),
        } => {
            let kind = match code {
                Code::BytesMessage => BodyKind::Bytes,
                Code::MapMessage => BodyKind::Map,
                Code::ObjectMessage => BodyKind::Object,
                Code::StreamMessage => BodyKind::Stream,
                Code::TextMessage => BodyKind::Text,
                Code::BlobMessage => BodyKind::Blob(Box::new(Blob { url, mime_type, deleted_by_broker })),
                _ => BodyKind::Empty,
            };
            let message = Arc::new(Message {
                id: message_id.id.into_owned(),
                destination: destination.clone(),
                original_destination: original_destination.clone(),
                persistent,
                priority: u8::try_from(priority).unwrap_or(0).min(MAX_PRIORITY),
                timestamp,
                expiration,
                arrival: broker_in_time,
                correlation_id,
                reply_to,
                jms_type,
                group_id,
                group_sequence,
                user_id,
                broker_path,
                properties,
                body: Body { kind, compressed, content },
            });
            Self {
                message,
                producer_id,
                destination,
                original_destination,
                transaction_id,
                original_transaction_id,
                broker_sequence: message_id.broker_sequence,
                redelivery_counter,
                broker_out_time,
                first_in_group,
                data_structure,
                target_consumer_id,
                received_by_bridge,
                droppable,
                cluster,
            }
        }
    }
}

impl Form<Properties> for Inline {
    #[inline]
    fn read(reader: &mut Reader) -> Decoded<Properties> {
        Self::read(reader).map(Properties::from_encoded)
    }

    #[inline]
    fn write(properties: &Properties, writer: &mut Writer) -> Encoded {
        match properties.encoded() {
            Some(encoded) => Self::write(encoded, writer),
            None => Self::write(&None::<Bytes>, writer),
        }
    }
}
