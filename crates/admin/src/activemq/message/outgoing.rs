//! From a message to the answer to a GET.

use axum::body::Bytes;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use towline_broker::Delivery;
use towline_message::{Body, BodyKind, Value};

use crate::reading::{Extent, read_body};

/// What a compressed body may inflate to.
const MAX_INFLATED_BYTES: usize = 128 << 20;
const MAX_HEADERS: usize = 2000;
const MAX_HEADER_BYTES: usize = 256 << 10;

/// A property must not steer the HTTP client, a proxy or a browser. These names, and all that go on from them with a
/// hyphen, could.
#[rustfmt::skip]
const RESERVED: [&str; 41] = [
    "accept", "access-control", "age", "alt-svc", "cache-control", "clear-site-data", "connection", "content",
    "cross-origin", "date", "destination", "etag", "expires", "id", "keep-alive", "last-modified", "link", "location",
    "nel", "origin-agent-cluster", "permissions-policy", "pragma", "property", "proxy", "referrer-policy", "refresh",
    "report-to", "reporting-endpoints", "retry-after", "server", "set-cookie", "strict-transport-security", "trailer",
    "transfer-encoding", "upgrade", "vary", "www-authenticate", "x-accel", "x-content-type-options", "x-frame-options",
    "x-sendfile",
];
const UNFIT_FOR_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The error says why HTTP cannot carry the message whole.
pub(super) fn answer(delivery: &Delivery, asked_type: Option<&'static str>) -> Result<Response, String> {
    let (own_type, content) = content(&delivery.message.body)?;
    let mut headers = headers(delivery)?;
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(asked_type.unwrap_or(own_type)));
    // A browser renders XML, and the sender chose this.
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox; default-src 'none'"));
    Ok((headers, content).into_response())
}

fn content(body: &Body) -> Result<(&'static str, Bytes), String> {
    let open = || body.open(MAX_INFLATED_BYTES).map_err(|error| error.to_string());
    Ok(match body.kind {
        BodyKind::Empty | BodyKind::Text => {
            let text = open()?.into_text().map_err(|error| error.to_string())?.unwrap_or_default().into_owned();
            let is_xml = text.starts_with('<');
            (if is_xml { "application/xml;charset=utf-8" } else { "text/plain;charset=utf-8" }, text.into())
        }
        BodyKind::Bytes => ("application/octet-stream", open()?.into_bytes()),
        BodyKind::Object => ("application/x-java-serialized-object", open()?.into_bytes()),
        BodyKind::Map | BodyKind::Stream | BodyKind::Blob(_) => {
            let reading = read_body(body, Extent::FULL);
            if reading.truncated || reading.error.is_some() {
                return Err(reading.error.unwrap_or_else(|| "the body is too large or too deep for JSON".into()));
            }
            ("application/json", serde_json::to_vec(&reading).map_err(|error| error.to_string())?.into())
        }
    })
}

fn headers(Delivery { message, destination, .. }: &Delivery) -> Result<HeaderMap, String> {
    let (mut headers, mut bytes) = (HeaderMap::new(), 0);
    let mut add = |name: &str, value: &str| {
        bytes += name.len() + value.len();
        if bytes > MAX_HEADER_BYTES || headers.len() >= MAX_HEADERS {
            return Err(format!("its properties are over {MAX_HEADERS} headers or {} KiB", MAX_HEADER_BYTES >> 10));
        }
        headers.append(HeaderName::try_from(name).map_err(|error| error.to_string())?, header_value(value));
        Ok(())
    };
    add("destination", &destination.to_string())?;
    add("id", &message.id.to_string())?;
    if let Some(group) = &message.group_id {
        add("JMSXGroupID", group)?;
        add("JMSXGroupSeq", &message.group_sequence.to_string())?;
    }
    if let Some(user) = &message.user_id {
        add("JMSXUserID", user)?;
    }
    for property in message.properties.iter() {
        let (name, value) = property.map_err(|error| format!("its properties cannot be read: {error}"))?;
        add(&header_name(&name), &text(&value))?;
    }
    Ok(headers)
}

fn header_name(property: &str) -> String {
    let name = utf8_percent_encode(property, UNFIT_FOR_A_NAME).to_string().to_ascii_lowercase();
    let is_under = |reserved: &&str| name.strip_prefix(reserved).is_some_and(|it| it.is_empty() || it.starts_with('-'));
    if name.is_empty() || RESERVED.iter().any(is_under) { format!("property-{name}") } else { name }
}

/// Control characters, which could end a header, are percent-encoded.
pub(super) fn header_value(text: &str) -> HeaderValue {
    let mut value = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            ..' ' | '\x7f' => value.push_str(percent_encoding::percent_encode_byte(character as u8)),
            _ => value.push(character),
        }
    }
    HeaderValue::from_bytes(value.as_bytes()).expect("only control characters are unfit for a header")
}

fn text(value: &Value<'_>) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Byte(number) => number.to_string(),
        Value::Char(unit) => String::from_utf16_lossy(&[*unit]),
        Value::Short(number) => number.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Long(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Double(number) => format!("{number:?}"),
        Value::String(text) => text.to_string(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
        Value::Map(map) => {
            let entries = map.iter().flatten().map(|(name, value)| format!("{name}={}", text(&value)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
        Value::List(list) => format!("[{}]", Vec::from_iter(list.iter().flatten().map(|it| text(&it))).join(", ")),
    }
}
