//! Makes a message out of JSON, and sends it.

use std::collections::BTreeMap;

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use towline_message::{Body, Destination, DestinationKind, Message, Millis, Text, Value};

use super::Answer;
use super::input::{self, QueueName, Short, TopicName, Within, given};
use super::values::NewValue;
use crate::answer::{Json, Refusal, aside};
use crate::visit::Visit;

const DEFAULT_PRIORITY: u8 = 4;
/// The most that JavaScript holds exactly.
const MAX_TIME_TO_LIVE_MS: u64 = (1 << 53) - 1;

type Entries = BTreeMap<Short, NewValue>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct NewMessage {
    #[serde(deserialize_with = "given")]
    text: Option<String>,
    #[serde(deserialize_with = "given")]
    base64: Option<String>,
    #[serde(deserialize_with = "given")]
    entries: Option<Entries>,
    properties: Entries,
    persistent: Option<bool>,
    priority: Option<Within<0, 9>>,
    time_to_live_ms: Option<Within<0, MAX_TIME_TO_LIVE_MS>>,
    correlation_id: Option<Short>,
    reply_to: Option<String>,
    #[serde(rename = "type")]
    jms_type: Option<Short>,
    group: Option<Short>,
}

#[derive(Serialize)]
pub(super) struct Sent {
    id: String,
}

pub(super) async fn to_queue(visit: Visit, QueueName(queue): QueueName, body: Bytes) -> Answer<Sent> {
    send(visit, queue, body).await
}

pub(super) async fn to_topic(visit: Visit, TopicName(topic): TopicName, body: Bytes) -> Answer<Sent> {
    send(visit, topic, body).await
}

async fn send(visit: Visit, destination: Destination, body: Bytes) -> Answer<Sent> {
    if body.is_empty() {
        return Err(Refusal::invalid(r#"a send needs a body, as in {"text": "hello"}"#));
    }
    let (target, now) = (destination.to_string(), visit.operator.now());
    let message = aside(move || input::object::<NewMessage>(&body)?.into_message(destination, now)).await??;
    let id = visit.change("send", target, visit.operator.send(message)).await?;
    Ok(Json(Sent { id: id.to_string() }))
}

impl NewMessage {
    fn into_message(self, destination: Destination, now: Millis) -> Result<Message, Refusal> {
        let body = match (self.text, self.base64, self.entries) {
            (None, None, None) => Body::default(),
            (Some(text), None, None) => Body::text(&text).map_err(Refusal::invalid)?,
            (None, Some(encoded), None) => {
                let malformed = |error| Refusal::invalid(format_args!("`base64` is not Base64: {error}"));
                Body::bytes(BASE64_STANDARD.decode(encoded).map_err(malformed)?.into())
            }
            (None, None, Some(entries)) => Body::map(collect(entries, "entries")?),
            _ => return Err(Refusal::invalid("give at most one of `text`, `base64` and `entries`")),
        };
        let header = |text: Option<Short>| text.map(|text| Text::from(text.0));
        let time_to_live = self.time_to_live_ms.map(|time| time.0.cast_signed()).filter(|&time| time > 0);
        Ok(Message {
            destination,
            persistent: self.persistent.unwrap_or(true),
            priority: self.priority.map_or(DEFAULT_PRIORITY, |priority| priority.0 as u8),
            timestamp: now,
            expiration: time_to_live.map_or(0, |time| now + time),
            correlation_id: header(self.correlation_id),
            reply_to: self.reply_to.map(|name| input::destination(&name, DestinationKind::Queue)).transpose()?,
            jms_type: header(self.jms_type),
            group_id: header(self.group),
            properties: collect(self.properties, "properties")?,
            body,
            ..Message::default()
        })
    }
}

/// JMS has no way to read a value whose name is empty.
fn collect<T: FromIterator<(String, Value<'static>)>>(entries: Entries, field: &str) -> Result<T, Refusal> {
    if entries.keys().any(|name| name.0.is_empty()) {
        return Err(Refusal::invalid(format_args!("a name in `{field}` is empty")));
    }
    Ok(entries.into_iter().map(|(name, value)| (name.0, value.0)).collect())
}
