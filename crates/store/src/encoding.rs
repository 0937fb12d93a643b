//! A message as every store keeps it: a head, then the properties and the content as the sender wrote them.

use bytes::Bytes;
use towline_message::{
    Blob, Body, BodyKind, Destination, DestinationKind, Message, MessageId, ProducerId, Properties, Text,
};

use crate::codec::{Length, Malformed, Sink, Source, pack, unpack};

const VERSION: u8 = 1;

/// The stored form of a message, in parts to be joined, so that the payload need not be copied on its way.
pub(crate) fn encode<'a>(message: &'a Message, head: &'a mut Vec<u8>) -> [&'a [u8]; 3] {
    head.clear();
    put_head(message, head);
    let [properties, content] = payloads(message).map(|payload| payload.map_or(&[][..], |bytes| bytes));
    [head, properties, content]
}

/// The total length of what [`encode`] gives.
pub(crate) fn encoded_bytes(message: &Message) -> usize {
    let mut head = Length::default();
    put_head(message, &mut head);
    head.0 + message.payload_bytes()
}

fn payloads(message: &Message) -> [Option<&Bytes>; 2] {
    [message.properties.encoded(), message.body.content.as_ref()]
}

fn put_head(message: &Message, sink: &mut impl Sink) {
    let Message { id, body, .. } = message;
    sink.byte(VERSION);
    sink.unsigned(pack([
        message.persistent,
        body.compressed,
        message.original_destination.is_some(),
        message.reply_to.is_some(),
    ]));
    sink.byte(message.priority);
    sink.sized(id.producer.connection.java_bytes());
    for number in [id.producer.session, id.producer.value, id.sequence] {
        sink.signed(number);
    }
    for number in [message.timestamp, message.expiration, message.arrival, message.group_sequence.into()] {
        sink.signed(number);
    }
    put_destination(&message.destination, sink);
    for destination in [&message.original_destination, &message.reply_to].into_iter().flatten() {
        put_destination(destination, sink);
    }
    for text in [&id.text, &message.correlation_id, &message.jms_type, &message.group_id, &message.user_id] {
        put_optional_text(text.as_ref(), sink);
    }
    sink.count(message.broker_path.len());
    for broker in &message.broker_path {
        sink.sized(broker.java_bytes());
    }
    put_body_kind(&body.kind, sink);
    for payload in payloads(message) {
        sink.count(payload.map_or(0, |bytes| bytes.len() + 1));
    }
}

fn put_destination(destination: &Destination, sink: &mut impl Sink) {
    sink.byte(match destination.kind {
        DestinationKind::Queue => 0,
        DestinationKind::Topic => 1,
        DestinationKind::TempQueue => 2,
        DestinationKind::TempTopic => 3,
    });
    sink.sized(destination.name.java_bytes());
}

fn put_optional_text(text: Option<&Text>, sink: &mut impl Sink) {
    sink.count(text.map_or(0, |text| text.java_bytes().len() + 1));
    if let Some(text) = text {
        sink.raw(text.java_bytes());
    }
}

fn put_body_kind(kind: &BodyKind, sink: &mut impl Sink) {
    match kind {
        BodyKind::Empty => sink.byte(0),
        BodyKind::Bytes => sink.byte(1),
        BodyKind::Map => sink.byte(2),
        BodyKind::Object => sink.byte(3),
        BodyKind::Stream => sink.byte(4),
        BodyKind::Text => sink.byte(5),
        BodyKind::Blob(blob) => {
            sink.byte(6);
            put_optional_text(blob.url.as_ref(), sink);
            put_optional_text(blob.mime_type.as_ref(), sink);
            sink.byte(blob.deleted_by_broker.into());
        }
    }
}

/// Reads messages. Neighbours mostly have the same connection and destination, and then share those names.
#[derive(Default)]
pub(crate) struct Decoder {
    connection: Text,
    destination: Text,
}

impl Decoder {
    /// `keep` turns the payload, which is the end of `stored`, into bytes that the message can own.
    pub(crate) fn decode(&mut self, stored: &[u8], keep: impl Fn(&[u8]) -> Bytes) -> Result<Message, Malformed> {
        let source = &mut Source(stored);
        if source.byte()? != VERSION {
            return Err(Malformed);
        }
        let [persistent, compressed, was_moved, has_reply_to] = unpack(source.unsigned()?)?;
        let priority = source.byte()?;
        let connection = reuse(&mut self.connection, source.sized()?);
        let producer = ProducerId { connection, session: source.signed()?, value: source.signed()? };
        let sequence = source.signed()?;
        let (timestamp, expiration, arrival) = (source.signed()?, source.signed()?, source.signed()?);
        let group_sequence = source.signed()?.try_into().map_err(|_| Malformed)?;
        let kind = destination_kind(source)?;
        let destination = Destination { kind, name: reuse(&mut self.destination, source.sized()?) };
        let original_destination = was_moved.then(|| other_destination(source)).transpose()?;
        let reply_to = has_reply_to.then(|| other_destination(source)).transpose()?;
        let id = MessageId { producer, sequence, text: optional_text(source)? };
        let (correlation_id, jms_type) = (optional_text(source)?, optional_text(source)?);
        let (group_id, user_id) = (optional_text(source)?, optional_text(source)?);
        let hops: usize = source.unsigned()?;
        let broker_path = (0..hops).map(|_| source.sized().map(Text::from_java)).collect::<Result<_, _>>()?;
        let kind = body_kind(source)?;
        let (properties_bytes, content_bytes) = (optional_length(source)?, optional_length(source)?);
        if properties_bytes.unwrap_or(0).checked_add(content_bytes.unwrap_or(0)) != Some(source.0.len()) {
            return Err(Malformed);
        }
        let mut payload = keep(source.0);
        let properties = Properties::from_encoded(properties_bytes.map(|length| payload.split_to(length)));
        Ok(Message {
            id,
            destination,
            original_destination,
            persistent,
            priority,
            timestamp,
            expiration,
            arrival,
            correlation_id,
            reply_to,
            jms_type,
            group_id,
            group_sequence,
            user_id,
            broker_path,
            properties,
            body: Body { kind, compressed, content: content_bytes.map(|_| payload) },
        })
    }
}

fn reuse(last: &mut Text, bytes: &[u8]) -> Text {
    if last.java_bytes() != bytes {
        *last = Text::from_java(bytes);
    }
    last.clone()
}

fn destination_kind(source: &mut Source) -> Result<DestinationKind, Malformed> {
    Ok(match source.byte()? {
        0 => DestinationKind::Queue,
        1 => DestinationKind::Topic,
        2 => DestinationKind::TempQueue,
        3 => DestinationKind::TempTopic,
        _ => return Err(Malformed),
    })
}

fn other_destination(source: &mut Source) -> Result<Destination, Malformed> {
    Ok(Destination { kind: destination_kind(source)?, name: Text::from_java(source.sized()?) })
}

fn optional_length(source: &mut Source) -> Result<Option<usize>, Malformed> {
    Ok(source.unsigned::<usize>()?.checked_sub(1))
}

fn optional_text(source: &mut Source) -> Result<Option<Text>, Malformed> {
    optional_length(source)?.map(|length| source.raw(length).map(Text::from_java)).transpose()
}

fn body_kind(source: &mut Source) -> Result<BodyKind, Malformed> {
    Ok(match source.byte()? {
        0 => BodyKind::Empty,
        1 => BodyKind::Bytes,
        2 => BodyKind::Map,
        3 => BodyKind::Object,
        4 => BodyKind::Stream,
        5 => BodyKind::Text,
        6 => BodyKind::Blob(Box::new(Blob {
            url: optional_text(source)?,
            mime_type: optional_text(source)?,
            deleted_by_broker: source.byte()? != 0,
        })),
        _ => return Err(Malformed),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_every_field() -> Message {
        let producer = ProducerId { connection: "ID:host-1".into(), session: -1, value: i64::MAX };
        let blob = Blob { url: Some("http://example.org/a".into()), mime_type: None, deleted_by_broker: true };
        Message {
            id: MessageId { producer, sequence: 7, text: Some("foreign".into()) },
            destination: Destination::topic("news.🚢"),
            original_destination: Some(Destination::queue("orders")),
            persistent: true,
            priority: 9,
            timestamp: 1_700_000_000_000,
            expiration: i64::MIN,
            arrival: 3,
            correlation_id: Some(Text::from_java(b"lone \xED\xA0\xBD")),
            reply_to: Some(Destination { kind: DestinationKind::TempTopic, name: "reply".into() }),
            jms_type: Some("".into()),
            group_id: Some("group\0".into()),
            group_sequence: -1,
            user_id: Some("user".into()),
            broker_path: vec!["east".into(), "west".into()],
            properties: Properties::from_encoded(Some(Bytes::from_static(b"properties"))),
            body: Body { kind: BodyKind::Blob(blob.into()), compressed: true, content: Some("content".into()) },
        }
    }

    fn stored(message: &Message) -> Vec<u8> {
        encode(message, &mut Vec::new()).concat()
    }

    fn decode(stored: &[u8]) -> Result<Message, Malformed> {
        Decoder::default().decode(stored, Bytes::copy_from_slice)
    }

    #[test]
    fn every_field_survives() {
        let kinds = [BodyKind::Bytes, BodyKind::Map, BodyKind::Object, BodyKind::Stream, BodyKind::Text];
        let empty = |kind| Body { kind, compressed: false, content: Some(Bytes::new()) };
        let others = kinds.map(|kind| Message { body: empty(kind), ..Message::default() });
        for message in [with_every_field(), Message::default()].into_iter().chain(others) {
            let stored = stored(&message);
            assert_eq!(stored.len(), encoded_bytes(&message));
            let decoded = decode(&stored).unwrap();
            assert_eq!((&decoded, &decoded.id.text), (&message, &message.id.text));
        }
    }

    #[test]
    fn a_truncated_padded_or_newer_message_is_refused() {
        let stored = stored(&with_every_field());
        for length in 0..stored.len() {
            assert_eq!(decode(&stored[..length]), Err(Malformed), "{length}");
        }
        assert_eq!(decode(&[&stored[..], &[0]].concat()), Err(Malformed));
        assert_eq!(decode(&[&[VERSION + 1], &stored[1..]].concat()), Err(Malformed));
    }
}
