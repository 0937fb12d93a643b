//! From a delivery to a `MESSAGE`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;

use bytes::Bytes;
use towline_broker::Delivery;
use towline_message::{Body, BodyError, BodyKind, Destination, Text};
use towline_stomp::Head;

use super::java_text::JavaText;
use super::{names, transform};

/// No property may pose as one of these, or the message could not be acknowledged.
const RESERVED: [&str; 2] = ["message-id", "subscription"];
/// As in ActiveMQ, a property takes the place of one of these.
const YIELDING: [&str; 10] = [
    "correlation-id",
    "destination",
    "expires",
    "original-destination",
    "persistent",
    "priority",
    "redelivered",
    "reply-to",
    "timestamp",
    "type",
];

/// A message's body as one subscription gets it.
#[derive(Default)]
pub(super) struct Payload<'a> {
    pub(super) bytes: Bytes,
    /// Clients take a `content-length` to mean bytes rather than text.
    needs_length: bool,
    transformation: Option<&'a str>,
    transformation_error: Option<String>,
}

impl<'a> Payload<'a> {
    /// A body that is neither text nor bytes is left out unless it is transformed, as in ActiveMQ.
    pub(super) fn of(delivery: &Delivery, asked: Option<&'a str>, max_bytes: usize) -> Result<Self, String> {
        let body = &delivery.message.body;
        let open = || body.open(max_bytes).map_err(|error| error.to_string());
        let plain = Self { transformation: asked, ..Self::default() };
        let transformed = |(name, text): (&'a str, String)| Self {
            transformation: Some(name),
            ..Self::text(text.into_bytes().into())
        };
        Ok(match (&body.kind, &delivery.subject, asked.filter(|name| transform::is_known(name))) {
            (_, Some(subject), known) if known == asked => transformed(transform::advisory(subject, known)),
            (BodyKind::Bytes, ..) => Self { bytes: open()?.into_bytes(), needs_length: true, ..Self::default() },
            (BodyKind::Text, ..) => {
                Self { transformation: asked, ..Self::text(utf8(body, max_bytes).map_err(|error| error.to_string())?) }
            }
            (BodyKind::Map, _, Some(name)) => transformed(transform::map(&open()?, name)?),
            (BodyKind::Object, _, Some(_)) => {
                Self { transformation_error: Some(transform::NO_OBJECTS.into()), ..plain }
            }
            _ => plain,
        })
    }

    /// No body, and why not.
    pub(super) fn failed(cause: String) -> Self {
        Self { transformation_error: Some(cause), ..Self::default() }
    }

    fn text(bytes: Bytes) -> Self {
        Self { needs_length: bytes.contains(&0), bytes, ..Self::default() }
    }
}

/// Shares the body's bytes where Java's form of the text is also UTF-8.
fn utf8(body: &Body, max_bytes: usize) -> Result<Bytes, BodyError> {
    Ok(match (body.open(max_bytes)?.into_text()?, &body.content) {
        (Some(Cow::Borrowed(text)), Some(content)) => content.slice_ref(text.as_bytes()),
        (text, _) => text.unwrap_or_default().into_owned().into(),
    })
}

/// Writes all headers but `subscription`, each name once: clients disagree on which of two counts.
pub(super) fn headers(
    head: &mut Head<impl FnMut(&[u8])>,
    delivery: &Delivery,
    payload: &Payload,
    ack: Option<impl Display>,
    aliases: &HashMap<Destination, Text>,
) {
    let message = &*delivery.message;
    let (mut needs_length, mut replaced) = (payload.needs_length, Vec::new());
    for (name, value) in message.properties.iter().map_while(Result::ok) {
        match &*name {
            "content-length" => needs_length = true,
            "ack" if ack.is_some() => {}
            transform::HEADER if payload.transformation.is_some() => {}
            transform::ERROR_HEADER if payload.transformation_error.is_some() => {}
            "JMSXUserID" if message.user_id.is_some() => {}
            name if RESERVED.contains(&name) => {}
            name => {
                replaced.extend(YIELDING.into_iter().find(|own| *own == name && !replaced.contains(own)));
                head.header(name, JavaText(&value));
            }
        }
    }

    let show = |destination| names::show(destination, aliases);
    let mut put = |name: &str, value: Option<&dyn Display>| {
        if let Some(value) = value.filter(|_| !replaced.contains(&name)) {
            head.header(name, value);
        }
    };
    put("destination", Some(&show(&delivery.destination)));
    put("message-id", Some(&message.id));
    put("ack", optional(&ack));
    put("timestamp", Some(&message.timestamp));
    put("expires", Some(&message.expiration));
    put("priority", Some(&message.priority));
    put("persistent", message.persistent.then_some(&true));
    put("redelivered", (delivery.redeliveries > 0).then_some(&true));
    put("correlation-id", optional(&message.correlation_id));
    put("type", optional(&message.jms_type));
    put("reply-to", optional(&message.reply_to.as_ref().map(show)));
    put("original-destination", optional(&delivery.original_destination().map(show)));
    put("JMSXUserID", optional(&message.user_id));
    put(transform::HEADER, optional(&payload.transformation));
    put(transform::ERROR_HEADER, optional(&payload.transformation_error));
    put("content-length", needs_length.then_some(&payload.bytes.len()));
}

fn optional(value: &Option<impl Display>) -> Option<&dyn Display> {
    value.as_ref().map(|value| value as _)
}
