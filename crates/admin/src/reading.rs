//! Messages as people read them. Nothing is deserialised or fetched, and what is shown is bounded.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use towline_broker::Found;
use towline_message::{Body, BodyError, BodyKind, Destination, Millis, Text, Value, ValueError};

use crate::cause;

/// What a value costs besides its text, so that many empty ones are bounded too.
const VALUE_BYTES: usize = 32;
/// JSON readers limit nesting, and each level here takes two of theirs.
const MAX_DEPTH: usize = 32;

/// How much of a message is shown.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    body_bytes: usize,
    property_bytes: usize,
    inflated_bytes: usize,
}

impl Extent {
    /// For a list.
    pub(crate) const PREVIEW: Self = Self { body_bytes: 1 << 10, property_bytes: 4 << 10, inflated_bytes: 256 << 10 };
    pub(crate) const FULL: Self = Self { body_bytes: 16 << 20, property_bytes: 1 << 20, inflated_bytes: 16 << 20 };
}

/// The `Message` of the OpenAPI document.
#[derive(Serialize)]
pub(crate) struct Reading {
    pub(crate) key: String,
    pub(crate) id: String,
    pub(crate) destination: String,
    pub(crate) original_destination: Option<String>,
    pub(crate) persistent: bool,
    pub(crate) priority: u8,
    pub(crate) timestamp_ms: Option<Millis>,
    pub(crate) expiration_ms: Option<Millis>,
    pub(crate) arrival_ms: Millis,
    pub(crate) due_ms: Option<Millis>,
    pub(crate) correlation_id: Option<String>,
    pub(crate) reply_to: Option<String>,
    #[serde(rename = "type")]
    pub(crate) jms_type: Option<String>,
    pub(crate) group: Option<String>,
    pub(crate) group_sequence: i32,
    pub(crate) user_id: Option<String>,
    pub(crate) redeliveries: u32,
    pub(crate) in_flight: bool,
    pub(crate) cause: Option<String>,
    pub(crate) properties: Entries,
    pub(crate) properties_truncated: bool,
    pub(crate) body: BodyReading,
}

pub(crate) type Entries = BTreeMap<String, Typed>;

/// A value with its Java type. What JSON has no exact number for is a string.
#[derive(Serialize)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
pub(crate) enum Typed {
    Null(()),
    Boolean(bool),
    Byte(i8),
    Char(String),
    Short(i16),
    Int(i32),
    Long(String),
    Float(serde_json::Value),
    Double(serde_json::Value),
    String(String),
    /// In Base64.
    Bytes(String),
    Map(Entries),
    List(Vec<Typed>),
}

#[derive(Serialize)]
pub(crate) struct BodyReading {
    #[serde(rename = "type")]
    pub(crate) kind: &'static str,
    pub(crate) size_bytes: usize,
    pub(crate) compressed: bool,
    pub(crate) truncated: bool,
    /// None if it is empty, or cannot be opened.
    #[serde(flatten)]
    pub(crate) payload: Option<Payload>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Payload {
    Text { text: Option<String> },
    Bytes { base64: String },
    Map { entries: Entries },
    Stream { items: Vec<Typed> },
    Blob { url: Option<String>, mime_type: Option<String> },
}

pub(crate) fn read(found: &Found, extent: Extent) -> Reading {
    let (message, mut budget) = (&*found.message, Budget::new(extent.property_bytes));
    let header = |text: &Option<Text>| text.as_deref().map(|text| cut(text, extent.property_bytes).to_owned());
    let place = |place: &Option<Destination>| place.as_ref().map(Destination::to_string);
    Reading {
        key: found.key.to_string(),
        id: message.id.to_string(),
        destination: message.destination.to_string(),
        original_destination: place(&message.original_destination),
        persistent: message.persistent,
        priority: message.priority,
        timestamp_ms: Some(message.timestamp).filter(|&time| time != 0),
        expiration_ms: Some(message.expiration).filter(|&time| time != 0),
        arrival_ms: message.arrival,
        due_ms: found.due,
        correlation_id: header(&message.correlation_id),
        reply_to: place(&message.reply_to),
        jms_type: header(&message.jms_type),
        group: header(&message.group_id),
        group_sequence: message.group_sequence,
        user_id: header(&message.user_id),
        redeliveries: found.redeliveries,
        in_flight: found.is_in_flight,
        cause: cause::stated(message).map(|stated| cause::normalise(&stated)),
        properties: budget.entries(message.properties.iter(), 0),
        properties_truncated: budget.is_cut || budget.fault.is_some(),
        body: read_body(&message.body, extent),
    }
}

pub(crate) fn read_body(body: &Body, extent: Extent) -> BodyReading {
    let mut budget = Budget::new(extent.body_bytes);
    let (payload, error) = match budget.payload(body, extent.inflated_bytes) {
        Ok(payload) => (payload, budget.fault.map(BodyError::from)),
        Err(error) => (None, Some(error)),
    };
    BodyReading {
        kind: match body.kind {
            BodyKind::Empty => "empty",
            BodyKind::Text => "text",
            BodyKind::Bytes => "bytes",
            BodyKind::Map => "map",
            BodyKind::Stream => "stream",
            BodyKind::Object => "object",
            BodyKind::Blob(_) => "blob",
        },
        size_bytes: body.content.as_ref().map_or(0, |content| content.len()),
        compressed: body.compressed,
        truncated: budget.is_cut || matches!(error, Some(BodyError::TooLarge(_))),
        payload,
        error: error.map(|error| match error {
            BodyError::TooLarge(limit) => format!("the body inflates to over {limit} bytes, the most that is shown"),
            error => error.to_string(),
        }),
    }
}

/// The start of a text.
pub(crate) fn cut(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// What may still be shown.
struct Budget {
    left_bytes: usize,
    is_cut: bool,
    fault: Option<ValueError>,
}

impl Budget {
    fn new(left_bytes: usize) -> Self {
        Self { left_bytes, is_cut: false, fault: None }
    }

    fn payload(&mut self, body: &Body, inflated_bytes: usize) -> Result<Option<Payload>, BodyError> {
        let open = || body.open(inflated_bytes);
        Ok(Some(match &body.kind {
            BodyKind::Empty => return Ok(None),
            BodyKind::Text => Payload::Text { text: open()?.into_text()?.map(|text| self.text(&text)) },
            BodyKind::Bytes | BodyKind::Object => Payload::Bytes { base64: self.base64(&open()?.into_bytes()) },
            BodyKind::Map => Payload::Map { entries: self.entries(open()?.entries(), 0) },
            BodyKind::Stream => Payload::Stream { items: self.items(open()?.items(), 0) },
            BodyKind::Blob(blob) => {
                let [mime_type, url] = [&blob.mime_type, &blob.url].map(|it| it.as_deref().map(|text| self.text(text)));
                Payload::Blob { url, mime_type }
            }
        }))
    }

    /// Returns how many of these bytes may be shown.
    fn spend(&mut self, bytes: usize) -> usize {
        let spent = bytes.min(self.left_bytes);
        self.left_bytes -= spent;
        self.is_cut |= spent < bytes;
        spent
    }

    fn text(&mut self, text: &str) -> String {
        cut(text, self.spend(text.len())).to_owned()
    }

    fn base64(&mut self, bytes: &[u8]) -> String {
        BASE64_STANDARD.encode(&bytes[..self.spend(bytes.len())])
    }

    /// None where a map or a list has to end.
    fn admit<T>(&mut self, next: Result<T, ValueError>, depth: usize) -> Option<T> {
        self.is_cut |= depth > MAX_DEPTH;
        let next = next.inspect_err(|&fault| self.fault = Some(fault)).ok()?;
        (depth <= MAX_DEPTH && self.spend(VALUE_BYTES) == VALUE_BYTES).then_some(next)
    }

    fn entries<'a>(
        &mut self,
        entries: impl Iterator<Item = Result<(Cow<'a, str>, Value<'a>), ValueError>>,
        depth: usize,
    ) -> Entries {
        let entries = entries.map_while(|entry| {
            let (name, value) = self.admit(entry, depth)?;
            (self.spend(name.len()) == name.len()).then(|| (name.into_owned(), self.value(&value, depth)))
        });
        entries.collect()
    }

    fn items<'a>(&mut self, items: impl Iterator<Item = Result<Value<'a>, ValueError>>, depth: usize) -> Vec<Typed> {
        items.map_while(|item| self.admit(item, depth).map(|item| self.value(&item, depth))).collect()
    }

    fn value(&mut self, value: &Value<'_>, depth: usize) -> Typed {
        match value {
            Value::Null => Typed::Null(()),
            Value::Bool(truth) => Typed::Boolean(*truth),
            Value::Byte(number) => Typed::Byte(*number),
            Value::Char(unit) => Typed::Char(String::from_utf16_lossy(&[*unit])),
            Value::Short(number) => Typed::Short(*number),
            Value::Int(number) => Typed::Int(*number),
            Value::Long(number) => Typed::Long(number.to_string()),
            Value::Float(number) => Typed::Float(float(number)),
            Value::Double(number) => Typed::Double(float(number)),
            Value::String(text) => Typed::String(self.text(text)),
            Value::Bytes(bytes) => Typed::Bytes(self.base64(bytes)),
            Value::Map(map) => Typed::Map(self.entries(map.iter(), depth + 1)),
            Value::List(list) => Typed::List(self.items(list.iter(), depth + 1)),
        }
    }
}

/// Going by way of its digits keeps a float's 0.1 from becoming 0.10000000149011612.
fn float(number: impl Display) -> serde_json::Value {
    let digits = number.to_string();
    let finite = digits.parse::<f64>().ok().filter(|number| number.is_finite());
    finite.map_or_else(|| digits.replace("inf", "Infinity").into(), Into::into)
}
