//! A call's target, deadline and attachments as HTTP/2 headers.

use std::collections::BTreeMap;

use http::header::{CONTENT_TYPE, TE};
use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, Version};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use tokio::time::Instant;

use crate::protocol::invocation::millis_until;
use crate::protocol::{Endpoint, Fault, FaultKind, Invocation};

/// Header names are in lower case. This one holds the keys as they were, in JSON.
const ORIGINAL_KEYS: HeaderName = HeaderName::from_static("tri-header-convert");

/// Dubbo allows 32 KiB, as HTTP/2 counts them, and may close the connection on more.
const MAX_HEADER_BYTES: usize = 30 << 10;
const OVERHEAD_BYTES: usize = 32;

pub(super) fn request(
    authority: &Authority,
    endpoint: &Endpoint,
    invocation: &Invocation,
    deadline: Instant,
) -> Result<Request<()>, Fault> {
    let path = ["/", &endpoint.path, "/", invocation.wire_method()].concat();
    let is_plain = path.is_ascii() && !path.contains(['?', '#']) && !invocation.wire_method().contains('/');
    let uri = Uri::builder().scheme(Scheme::HTTP).authority(authority.clone()).path_and_query(path).build();
    let mut request = Request::new(());
    *request.method_mut() = Method::POST;
    *request.version_mut() = Version::HTTP_2;
    *request.uri_mut() = uri.ok().filter(|_| is_plain).ok_or_else(|| {
        let message = format_args!("tri:// cannot name the method {:?} of {:?}", invocation.method(), endpoint.path);
        Fault::not_sent(FaultKind::UnknownMethod, message)
    })?;

    let headers = request.headers_mut();
    headers.reserve(10);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc+proto"));
    headers.insert(TE, HeaderValue::from_static("trailers"));
    let millis = millis_until(deadline)?;
    headers.insert(const { HeaderName::from_static("grpc-timeout") }, value("timeout", &format!("{millis}m"))?);
    // The provider counts down from this one, and passes it on.
    headers.insert(const { HeaderName::from_static("_to") }, millis.into());
    for (name, text) in [
        (const { HeaderName::from_static("tri-service-group") }, &endpoint.group),
        (const { HeaderName::from_static("tri-service-version") }, &endpoint.version),
        (const { HeaderName::from_static("tri-consumer-appname") }, &endpoint.application),
        (const { HeaderName::from_static("token") }, &endpoint.token),
    ] {
        if let Some(text) = text {
            let value = value(name.as_str(), text)?;
            headers.insert(name, value);
        }
    }
    attach(headers, invocation)?;
    Ok(request)
}

fn attach(headers: &mut HeaderMap, invocation: &Invocation) -> Result<(), Fault> {
    let mut original_keys = BTreeMap::new();
    for (key, text) in invocation.attachments() {
        // The provider would take the value of a key that ends in `-bin` for Base64.
        let name = HeaderName::try_from(key).ok().filter(|name| !is_own(name) && !name.as_str().ends_with("-bin"));
        let name = name.filter(|name| !headers.contains_key(name)).ok_or_else(|| cannot_carry("key", key))?;
        if name.as_str() != key {
            original_keys.insert(name.to_string(), key);
        }
        headers.try_insert(name, value(key, text)?).map_err(|_| cannot_carry("key", key))?;
    }
    if !original_keys.is_empty() {
        let json = serde_json::to_vec(&original_keys).expect("the keys are strings");
        let text = percent_encode(&json, NON_ALPHANUMERIC).to_string();
        headers.try_insert(ORIGINAL_KEYS, value("keys", &text)?).map_err(|_| cannot_carry("key", "keys"))?;
    }
    let bytes: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + OVERHEAD_BYTES).sum();
    if bytes > MAX_HEADER_BYTES {
        let message = format_args!("the attachments are {bytes} bytes; tri:// carries {MAX_HEADER_BYTES}");
        return Err(Fault::not_sent(FaultKind::TooLarge, message));
    }
    Ok(())
}

/// Java would read anything but ASCII as Latin-1.
fn value(key: &str, text: &str) -> Result<HeaderValue, Fault> {
    let is_carried = text.is_ascii() && text.trim() == text;
    text.parse().ok().filter(|_| is_carried).ok_or_else(|| cannot_carry("value of", key))
}

fn cannot_carry(what: &str, key: &str) -> Fault {
    let message =
        format_args!("tri:// carries attachments as HTTP headers in ASCII, and cannot carry the {what} {key:?}");
    Fault::not_sent(FaultKind::BadArgument, message)
}

/// Whether HTTP, gRPC or Triple gives the header a meaning.
fn is_own(name: &HeaderName) -> bool {
    let name = name.as_str();
    ["grpc-", "tri-", "content-"].iter().any(|prefix| name.starts_with(prefix))
        || ["te", "host", "accept-encoding", "alt-svc"].contains(&name)
        || ["connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"].contains(&name)
}

pub(super) fn attachments(headers: &HeaderMap) -> Vec<(String, String)> {
    let original_keys =
        headers.get(ORIGINAL_KEYS).and_then(|json| serde_json::from_str(&decode(json.to_str().ok()?)).ok());
    let mut original_keys: BTreeMap<String, String> = original_keys.unwrap_or_default();
    let attachment = |(name, value): (&HeaderName, &HeaderValue)| {
        let key = original_keys.remove(name.as_str()).unwrap_or_else(|| name.to_string());
        (key, value.as_bytes().iter().copied().map(char::from).collect())
    };
    headers.iter().filter(|(name, _)| !is_own(name)).map(attachment).collect()
}

/// Undoes Dubbo's escaping of a header's text.
pub(super) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
