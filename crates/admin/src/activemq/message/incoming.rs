//! From a POST to a message.

use axum::body::Bytes;
use towline_message::{Body, BodyKind, Destination, DestinationKind, Message, Millis, Text, Value};

use crate::activemq::names::fit_for_java;
use crate::activemq::parameters::Parameters;
use crate::answer::Refusal;

/// The servlet's own, which is one above that of JMS.
const DEFAULT_PRIORITY: u8 = 5;
/// OpenWire's tight encoding has no room for a longer name or header field.
const MAX_FIELD_BYTES: usize = i16::MAX as usize - 1;
/// These are the broker's to set. A script that passes a message on often sends them back.
const BROKERS_OWN: [&str; 4] = ["JMSMessageID", "JMSRedelivered", "JMSXDeliveryCount", "JMSXUserID"];

/// The parameters that name no header become properties. `content` is the request's body, unless that was a form.
pub(super) fn message(
    destination: Destination,
    mut given: Parameters,
    content: Bytes,
    now: Millis,
) -> Result<Message, Refusal> {
    fit(&destination.name)?;
    let time_to_live = given.take_number::<Millis>("JMSTimeToLive")?.filter(|&time| time > 0);
    let expiration = given.take_number("JMSExpiration")?.unwrap_or(0);
    let priority = given.take_as("JMSPriority", "from 0 to 9", |text| text.parse().ok().filter(|&it| it <= 9))?;
    let mut field = |name| given.take(name).map(|text| fit(&text)).transpose();
    let reply_to = field("JMSReplyTo")?.map(|name| Destination::parse(&name, DestinationKind::Queue));
    let mut message = Message {
        destination,
        correlation_id: field("JMSCorrelationID")?,
        jms_type: field("JMSType")?,
        reply_to: reply_to.map(fit_for_java).transpose()?,
        group_id: field("JMSXGroupID")?,
        group_sequence: given.take_number("JMSXGroupSeq")?.unwrap_or(0),
        persistent: given.take_as("JMSDeliveryMode", "persistent or non_persistent", is_persistent)?.unwrap_or(true),
        priority: priority.unwrap_or(DEFAULT_PRIORITY),
        timestamp: now,
        expiration: time_to_live.map_or(expiration, |time| now.saturating_add(time)),
        body: body(given.take("body"), content)?,
        ..Message::default()
    };
    given.0.retain(|name, _| !BROKERS_OWN.contains(&name.as_str()));
    if given.get("").is_some() {
        return Err(Refusal::invalid("a parameter has no name"));
    }
    given.0.keys().try_for_each(|name| fit(name).map(drop))?;
    if !given.0.is_empty() {
        message.properties = given.0.iter().map(|(name, value)| (name.as_str(), Value::String(value.into()))).collect();
    }
    Ok(message)
}

fn body(parameter: Option<String>, content: Bytes) -> Result<Body, Refusal> {
    let text = |text: &str| Body::text(text).map_err(Refusal::invalid);
    match (parameter, str::from_utf8(&content)) {
        (Some(parameter), Ok("")) => text(&parameter),
        (Some(_), _) => Err(Refusal::invalid("the request has both a body and the parameter `body`")),
        (None, Ok("")) => Ok(Body { kind: BodyKind::Text, ..Body::default() }),
        (None, Ok(content)) => text(content),
        // What is not UTF-8 can be kept whole only as bytes.
        (None, Err(_)) => Ok(Body::bytes(content.clone())),
    }
}

fn is_persistent(mode: &str) -> Option<bool> {
    match mode {
        "persistent" | "2" => Some(true),
        "non_persistent" | "non-persistent" | "nonpersistent" | "1" => Some(false),
        _ => None,
    }
}

fn fit(text: &str) -> Result<Text, Refusal> {
    let cause = || format!("a name or a header is over the limit of {MAX_FIELD_BYTES} bytes that OpenWire can carry");
    Some(Text::from(text))
        .filter(|it| it.java_bytes().len() <= MAX_FIELD_BYTES)
        .ok_or_else(|| Refusal::invalid(cause()))
}
