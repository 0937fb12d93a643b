//! From a `SEND` to a message.

use std::borrow::Cow;
use std::str::FromStr;

use bytes::Bytes;
use towline_broker::{Error, ErrorKind};
use towline_message::{Body, Destination, Message, MessageId, Millis, Text, Value};
use towline_stomp::Frame;

use super::{is_true, names, required, transform};

const DEFAULT_PRIORITY: u8 = 4;
/// OpenWire's tight encoding has no room for a longer name or header field.
const MAX_FIELD_BYTES: usize = i16::MAX as usize - 1;

pub(super) fn message(
    frame: &Frame,
    id: MessageId,
    now: Millis,
    mut resolve: impl FnMut(&str) -> Result<Destination, Error>,
) -> Result<Message, Error> {
    let mut destination = |text: &str| resolve(text).and_then(|found| fit(&found.name).map(|()| found));
    let (body, transformation_error) = body(frame)?;
    let mut message = Message {
        id,
        destination: destination(required(frame, "destination")?)?,
        priority: DEFAULT_PRIORITY,
        timestamp: now,
        body,
        ..Message::default()
    };
    let mut properties: Vec<(&str, Cow<str>)> = Vec::new();
    for (name, value) in &frame.headers {
        match &**name {
            "correlation-id" | "JMSCorrelationID" => message.correlation_id = Some(field(value)?),
            "type" | "JMSType" => message.jms_type = Some(field(value)?),
            "expires" | "JMSExpiration" => message.expiration = number(name, value)?,
            "timestamp" | "JMSTimestamp" => message.timestamp = number(name, value)?,
            "priority" | "JMSPriority" => message.priority = number::<i32>(name, value)?.clamp(0, 9) as u8,
            "persistent" => message.persistent = is_true(value),
            "JMSDeliveryMode" => message.persistent = is_persistent(value),
            // Anything else is an address that only the application understands, and travels as a property.
            "reply-to" if names::is_qualified(value) => message.reply_to = Some(destination(value)?),
            "JMSXGroupID" => message.group_id = Some(field(value)?),
            "JMSXGroupSeq" => message.group_sequence = number(name, value)?,
            "destination" | "receipt" | "transaction" => {}
            "content-length" if frame.header("amq-msg-type").is_none() => {}
            // These are the broker's to set. A client that passes a message on often sends them back.
            "message-id" | "subscription" | "redelivered" | "JMSRedelivered" | "JMSXDeliveryCount" | "JMSXUserID" => {}
            "" => return Err(invalid("a header has no name")),
            name => {
                fit(name)?;
                properties.push((name, Cow::Borrowed(value)));
            }
        }
    }
    if let Some(cause) = transformation_error {
        properties.retain(|(name, _)| *name != transform::ERROR_HEADER);
        properties.push((transform::ERROR_HEADER, cause.into()));
    }
    if !properties.is_empty() {
        message.properties = properties.into_iter().map(|(name, value)| (name, Value::String(value))).collect();
    }
    Ok(message)
}

/// The body, and why it was not transformed as the sender asked.
fn body(frame: &Frame) -> Result<(Body, Option<String>), Error> {
    let has_length = frame.header("content-length").is_some();
    let transformation = frame.header(transform::HEADER).filter(|_| !has_length);
    let failure = match transformation.and_then(|name| transform::read(name, frame.body)) {
        Some(Ok(body)) => return Ok((body, None)),
        Some(Err(cause)) => Some(cause),
        None => None,
    };
    let is_text = match frame.header("amq-msg-type") {
        None => !has_length,
        Some(kind) if kind.eq_ignore_ascii_case("text") => true,
        Some(kind) if kind.eq_ignore_ascii_case("bytes") => false,
        Some(kind) => return Err(invalid(format!("amq-msg-type is {kind:?}; it must be text or bytes"))),
    };
    // What is not UTF-8 can be kept whole only as bytes.
    let body = match is_text.then(|| str::from_utf8(frame.body)) {
        Some(Ok(text)) => Body::text(text).map_err(|error| invalid(error.to_string()))?,
        _ => Body::bytes(Bytes::copy_from_slice(frame.body)),
    };
    Ok((body, failure))
}

fn is_persistent(delivery_mode: &str) -> bool {
    delivery_mode == "2" || delivery_mode.eq_ignore_ascii_case("PERSISTENT") || is_true(delivery_mode)
}

fn number<N: FromStr>(name: &str, value: &str) -> Result<N, Error> {
    value.trim().parse().map_err(|_| invalid(format!("{name} is {value:?}; it must be a whole number")))
}

fn field(text: &str) -> Result<Text, Error> {
    fit(text).map(|()| text.into())
}

/// Java's form of a text is at most twice as long as UTF-8.
fn fit(text: &str) -> Result<(), Error> {
    if text.len() > MAX_FIELD_BYTES / 2 && Text::from(text).java_bytes().len() > MAX_FIELD_BYTES {
        return Err(invalid(format!("a header is over the limit of {MAX_FIELD_BYTES} bytes that OpenWire can carry")));
    }
    Ok(())
}

fn invalid(problem: impl Into<Box<str>>) -> Error {
    Error::new(ErrorKind::InvalidMessage, problem)
}
