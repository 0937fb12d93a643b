use bytes::Bytes;

use crate::{Destination, MessageId, Properties, Text};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

/// What a producer sent. What differs from one delivery to the next, such as the redelivery count, is kept elsewhere,
/// so that one message can be shared by all who hold it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// `JMSMessageID`.
    pub id: MessageId,
    /// Where it was sent.
    pub destination: Destination,
    /// Where it was first sent, if a broker has moved it since.
    pub original_destination: Option<Destination>,
    /// Whether it must survive the broker.
    pub persistent: bool,
    /// `JMSPriority`, from 0 to 9.
    pub priority: u8,
    /// When it was sent, by the sender's clock; 0 if not stated.
    pub timestamp: Millis,
    /// When it expires, by the sender's clock; 0 for never.
    pub expiration: Millis,
    /// When the broker took it in.
    pub arrival: Millis,
    /// `JMSCorrelationID`.
    pub correlation_id: Option<Text>,
    /// `JMSReplyTo`.
    pub reply_to: Option<Destination>,
    /// `JMSType`.
    pub jms_type: Option<Text>,
    /// `JMSXGroupID`.
    pub group_id: Option<Text>,
    /// `JMSXGroupSeq`; a negative value closes the group.
    pub group_sequence: i32,
    /// `JMSXUserID`.
    pub user_id: Option<Text>,
    /// The ids of the brokers that have forwarded it.
    pub broker_path: Vec<Text>,
    /// The application's properties.
    pub properties: Properties,
    /// The payload.
    pub body: Body,
}

impl Message {
    /// Whether its time to live has run out.
    pub fn is_expired(&self, now: Millis) -> bool {
        self.expiration > 0 && self.expiration < now
    }

    /// The size of its encoded body and properties.
    pub fn payload_bytes(&self) -> usize {
        self.body.content.as_ref().map_or(0, Bytes::len) + self.properties.encoded().map_or(0, Bytes::len)
    }

    /// About how much memory it takes.
    pub fn memory_bytes(&self) -> usize {
        let blob = match &self.body.kind {
            BodyKind::Blob(blob) => [blob.url.as_ref(), blob.mime_type.as_ref()],
            _ => [None, None],
        };
        let headers = [&self.correlation_id, &self.jms_type, &self.group_id, &self.user_id, &self.id.text];
        let places = [&self.reply_to, &self.original_destination].into_iter().flatten().map(|place| &place.name);
        let texts = headers.into_iter().flatten().chain(blob.into_iter().flatten()).chain(places);
        let text_bytes: usize = texts.chain(&self.broker_path).map(|text| size_of::<Text>() + text.len()).sum();
        let name_bytes = self.destination.name.len() + self.id.producer.connection.len();
        size_of::<Self>() + self.payload_bytes() + text_bytes + name_bytes
    }
}

/// A payload, encoded as ActiveMQ's clients encode it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Body {
    /// How to read the content.
    pub kind: BodyKind,
    /// Whether the content is deflated.
    pub compressed: bool,
    /// The encoded payload. None and empty differ: a text message without content has a null text.
    pub content: Option<Bytes>,
}

/// The JMS message types.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum BodyKind {
    /// A plain `Message`.
    #[default]
    Empty,
    /// `BytesMessage`.
    Bytes,
    /// `MapMessage`.
    Map,
    /// `ObjectMessage`. Its content is never deserialised.
    Object,
    /// `StreamMessage`.
    Stream,
    /// `TextMessage`.
    Text,
    /// ActiveMQ's `BlobMessage`.
    Blob(Box<Blob>),
}

/// Where the payload of a blob message lies. The URL is only ever passed on, never fetched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blob {
    /// The payload's address.
    pub url: Option<Text>,
    /// The payload's media type.
    pub mime_type: Option<Text>,
    /// Whether the sender asked for the payload to be deleted with the message.
    pub deleted_by_broker: bool,
}
