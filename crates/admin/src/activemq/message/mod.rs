//! `/api/message`: a POST sends a message, and a GET or a DELETE consumes one.

mod incoming;
mod outgoing;
mod receiver;
mod subscribers;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use tokio::sync::oneshot;
use tokio::time::Instant;
use towline_broker::OperatorError;
use towline_message::{Destination, DestinationKind, Text};

use self::receiver::Ask;
use self::subscribers::Key;
pub(crate) use self::subscribers::Subscribers;
use super::names;
use super::parameters::{Parameters, decode_path};
use crate::admin::Shared;
use crate::answer::{Refusal, aside, wrong_method};
use crate::hangup::Hangup;
use crate::visit::Visit;

const ROOT: &str = "/api/message";
/// The longest wait for a message, and the default.
const MAX_WAIT_MS: u64 = 20_000;

pub(super) fn routes() -> Router<Arc<Shared>> {
    // A HEAD would be taken for a GET, and lose a message.
    let methods = get(receive).delete(receive).post(send).head(wrong_method);
    let paths = ["", "/", "/{*name}"];
    paths.iter().fold(Router::new(), |routes, path| routes.route(&format!("{ROOT}{path}"), methods.clone()))
}

async fn send(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let query = Parameters::of(uri.query())?;
    let (mut given, content) = aside(move || read_form(query, &headers, body)).await??;
    if let (Some("unsubscribe"), Some(client_id)) = (given.get("action"), given.get("clientId")) {
        let work = async {
            shared.subscribers.unsubscribe(visit.caller.user.as_deref(), client_id);
            Ok::<_, Refusal>(().into_response())
        };
        return visit.change("unsubscribe", format!("HTTP client {client_id}"), work).await;
    }
    let (destination, now) = (destination(&uri, &mut given)?, visit.backend.broker.clock().now());
    let target = destination.to_string();
    let work = async {
        let message = aside(move || incoming::message(destination, given, content, now)).await??;
        let id = visit.operator.send(message).await?;
        visit.count(1);
        Ok::<_, Refusal>(id)
    };
    let id = visit.change("send", target, work).await?;
    Ok(([("messageid", outgoing::header_value(&id.to_string()))], "Message sent").into_response())
}

/// Returns the parameters, and the body unless it was a form of more.
///
/// `curl --data` calls anything a form. So it is one only if the text is a parameter, or it asks to unsubscribe.
fn read_form(mut given: Parameters, headers: &HeaderMap, body: Bytes) -> Result<(Parameters, Bytes), Refusal> {
    let content_type = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let is_telling = |field: &[u8]| field.starts_with(b"body=") || field == b"action=unsubscribe";
    if content_type.to_ascii_lowercase().starts_with("application/x-www-form-urlencoded")
        && (given.get("body").is_some() || body.split(|&byte| byte == b'&').any(is_telling))
    {
        return given.add(&body).map(|()| (given, Bytes::new()));
    }
    Ok((given, body))
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    Extension(hangup): Extension<Hangup>,
    visit: Visit,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let mut given = Parameters::of(uri.query())?;
    let destination = destination(&uri, &mut given)?;
    let wait_ms = given.take_number::<i64>("readTimeout")?.and_then(|time| u64::try_from(time).ok());
    let deadline = Instant::now() + Duration::from_millis(wait_ms.unwrap_or(MAX_WAIT_MS).min(MAX_WAIT_MS));
    let content_type = match (given.take_flag("xml")?, given.take_flag("json")?) {
        (Some(true), _) => Some("application/xml;charset=utf-8"),
        (_, Some(true)) => Some("application/json"),
        _ => None,
    };
    let selector = headers.get("selector").map(|it| str::from_utf8(it.as_bytes()).map(Text::from)).transpose();
    let selector = selector.map_err(|_| Refusal::invalid("the selector is not UTF-8"))?;
    let is_last = given.take_flag("oneShot")? == Some(true);
    // Whoever has lost the right is refused where a receiver is opened. A queue keeps its messages itself.
    let may_read = !visit.operator.is_viewer() && visit.operator.rights(&destination).read;
    let client_id = given.take("clientId").filter(|_| may_read && !destination.kind.is_queue());
    let (user, topic) = (visit.caller.user.clone(), destination.clone());
    let key = client_id.map(|client_id| Key { user, client_id, topic, selector: selector.clone() });

    let work = async {
        let kept = match key {
            Some(key) if is_last => shared.subscribers.take(&key),
            Some(key) => Some(shared.subscribers.find_or_open(&visit, key).await?),
            None => None,
        };
        let receiver = match kept {
            Some(kept) => kept,
            None => receiver::open(&visit, destination.clone(), selector).await?,
        };
        let (reply, outcome) = oneshot::channel();
        let exchange = async move {
            receiver.send(Ask { deadline, content_type, reply }).await.ok()?;
            drop(receiver);
            outcome.await.ok()
        };
        let answer = tokio::select! {
            biased;
            () = hangup.heard() => Err(Refusal::invalid("the client closed its side of the connection")),
            outcome = exchange => outcome.unwrap_or_else(|| Err(OperatorError::Stopped.into())),
        }?;
        visit.count(answer.is_some().into());
        Ok::<_, Refusal>(answer)
    };
    let answer = visit.change("receive", &destination, work).await?;
    Ok(answer.unwrap_or_else(|| StatusCode::NO_CONTENT.into_response()))
}

fn destination(uri: &Uri, given: &mut Parameters) -> Result<Destination, Refusal> {
    let kind = given.take_as("type", "queue or topic", |text| match text {
        "queue" => Some(DestinationKind::Queue),
        "topic" => Some(DestinationKind::Topic),
        _ => None,
    })?;
    let name = match given.take("destination").filter(|name| !name.is_empty()) {
        Some(name) => name,
        None => names::from_path(&decode_path(uri.path().get(ROOT.len() + 1..).unwrap_or_default())?),
    };
    let destination = match name.strip_prefix("channel://") {
        Some(queue) => Destination::queue(queue),
        None => Destination::parse(&name, kind.unwrap_or(DestinationKind::Topic)),
    };
    if destination.name.is_empty() {
        return Err(Refusal::invalid(format_args!("name a destination, as in {ROOT}/orders?type=queue")));
    }
    names::fit_for_java(destination)
}
