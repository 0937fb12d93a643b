//! Messages as lines of output.

use std::collections::BTreeMap;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use towline_client::{Body, Delivery, Result, Value};

/// Appends the body: text and bytes as they are, and the other types as in JSON.
pub(super) fn plain(delivery: &Delivery, output: &mut Vec<u8>) -> Result<()> {
    match delivery.body()? {
        Body::Text(text) => output.extend(text.as_bytes()),
        Body::Bytes(bytes) => output.extend(&bytes[..]),
        other => match body(other).1 {
            Json::Null => {}
            Json::String(text) => output.extend(text.as_bytes()),
            structured => append(&structured, output),
        },
    }
    Ok(())
}

/// Appends an object with the body, the properties and the headers that are set.
pub(super) fn json(delivery: &Delivery, output: &mut Vec<u8>) -> Result<()> {
    let (body_type, body) = body(delivery.body()?);
    let mut object = json!({
        "id": delivery.id().map(|id| id.to_string()),
        "destination": delivery.destination().map(|destination| destination.to_string()),
        "timestamp": delivery.timestamp().map(epoch_millis),
        "expiration": delivery.expiration().map(epoch_millis),
        "persistent": delivery.is_persistent(),
        "priority": delivery.priority(),
        "redeliveries": delivery.redeliveries(),
        "correlation_id": delivery.correlation_id(),
        "reply_to": delivery.reply_to().map(|destination| destination.to_string()),
        "type": delivery.jms_type(),
        "group": delivery.group(),
        "group_sequence": delivery.group().map(|_| delivery.group_sequence()),
        "user_id": delivery.user_id(),
        "original_destination": delivery.original_destination().map(|destination| destination.to_string()),
        "body_type": body_type,
    });
    object.as_object_mut().expect("it is an object").retain(|_, header| !header.is_null());
    object["properties"] = entries(delivery.properties()?);
    object["body"] = body;
    append(&object, output);
    Ok(())
}

fn append(json: &Json, output: &mut Vec<u8>) {
    serde_json::to_writer(output, json).expect("memory takes any JSON");
}

fn body(body: Body) -> (&'static str, Json) {
    match body {
        Body::Empty => ("empty", Json::Null),
        Body::Text(text) => ("text", text.into()),
        Body::Bytes(bytes) => ("bytes", BASE64_STANDARD.encode(bytes).into()),
        Body::Map(map) => ("map", entries(map)),
        Body::Stream(items) => ("stream", items.into_iter().map(value).collect()),
        Body::Object(serialised) => ("object", BASE64_STANDARD.encode(serialised).into()),
        Body::Blob(url) => ("blob", url.into()),
        other => ("unknown", format!("{other:?}").into()),
    }
}

fn entries(map: BTreeMap<String, Value>) -> Json {
    map.into_iter().map(|(name, entry)| (name, value(entry))).collect()
}

fn value(item: Value) -> Json {
    match item {
        Value::Null => Json::Null,
        Value::Bool(truth) => truth.into(),
        Value::Byte(number) => number.into(),
        Value::Char(unit) => String::from_utf16_lossy(&[unit]).into(),
        Value::Short(number) => number.into(),
        Value::Int(number) => number.into(),
        Value::Long(number) => number.into(),
        // Widening by way of its digits keeps 0.1 from becoming 0.10000000149011612.
        Value::Float(number) => float(number.to_string().parse().expect("a float's digits are a double's")),
        Value::Double(number) => float(number),
        Value::String(text) => text.into(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Value::Map(map) => entries(map),
        Value::List(items) => items.into_iter().map(value).collect(),
        other => format!("{other:?}").into(),
    }
}

/// JSON has no numbers for `NaN`, `inf` and `-inf`.
fn float(number: f64) -> Json {
    if number.is_finite() { number.into() } else { number.to_string().into() }
}

fn epoch_millis(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
