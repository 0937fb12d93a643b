//! The messages of a queue, a durable subscription or the schedule.

use axum::Router;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use towline_broker::{Action, Bookmark, MessageKey, Source};
use towline_message::{Destination, DestinationKind};

use super::input::{self, Parameters, Parsed, QueueName, Schedule, Segments, SubscriptionName, Within};
use super::walk::{Progress, Walk, Wanted};
use super::{Answer, Routes, causes, sending};
use crate::answer::{Json, Refusal, aside};
use crate::reading::{self, Extent, Reading};
use crate::visit::Visit;

const DEFAULT_LIMIT: u64 = 50;

#[derive(Deserialize)]
pub(super) struct Browsing {
    selector: Option<String>,
    cause: Option<String>,
    from: Option<Parsed<Bookmark>>,
    limit: Option<Within<1, 1000>>,
}

#[derive(Deserialize)]
struct Keyed {
    key: Parsed<MessageKey>,
}

#[derive(Serialize)]
struct MessagePage {
    items: Vec<Reading>,
    next: Option<String>,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/queues/{name}/messages", get(browse::<QueueName>).post(sending::to_queue))
        .route("/queues/{name}/messages/{key}", get(show::<QueueName>).delete(delete::<QueueName>))
        .route("/queues/{name}/causes", get(causes::list))
        .route("/queues/{name}/purge", post(purge::<QueueName>))
        .route("/queues/{name}/retry", post(retry))
        .route("/queues/{name}/move", post(|visit, queue, body| transfer(visit, queue, body, "move", Action::MoveTo)))
        .route("/queues/{name}/copy", post(|visit, queue, body| transfer(visit, queue, body, "copy", Action::CopyTo)))
        .route("/topics/{name}/messages", post(sending::to_topic))
        .route("/subscription/messages", get(browse::<SubscriptionName>))
        .route("/subscription/messages/{key}", get(show::<SubscriptionName>).delete(delete::<SubscriptionName>))
        .route("/subscription/purge", post(purge::<SubscriptionName>))
        .route("/schedule/messages", get(browse::<Schedule>))
        .route("/schedule/messages/{key}", get(show::<Schedule>).delete(delete::<Schedule>))
        .route("/schedule/purge", post(purge::<Schedule>))
}

async fn browse<S: Into<Source>>(visit: Visit, source: S, Parameters(it): Parameters<Browsing>) -> Answer<MessagePage> {
    let (source, limit) = (source.into(), Within(it.limit.map_or(DEFAULT_LIMIT, |limit| limit.0)));
    let (mut walk, mut items) =
        (Walk::new(&visit, &source, Action::Look, Wanted { limit: Some(limit), ..it.into() }), vec![]);
    while let Some(found) = walk.step().await? {
        if !found.is_empty() {
            items.extend(
                aside(move || Vec::from_iter(found.iter().map(|it| reading::read(it, Extent::PREVIEW)))).await?,
            );
        }
    }
    Ok(Json(MessagePage { items, next: walk.progress().next }))
}

async fn show<S: Into<Source>>(visit: Visit, source: S, Segments(it): Segments<Keyed>) -> Result<Response, Refusal> {
    let (source, Parsed(key)) = (source.into(), it.key);
    let mut walk = Walk::to(key, &visit, &source, Action::Look);
    while let Some(mut page) = walk.step().await? {
        if let Some(found) = page.pop() {
            return aside(move || Json(reading::read(&found, Extent::FULL)).into_response()).await;
        }
    }
    Err(missing(key, &source))
}

async fn delete<S: Into<Source>>(
    visit: Visit,
    source: S,
    Segments(it): Segments<Keyed>,
) -> Result<StatusCode, Refusal> {
    let (source, Parsed(key)) = (source.into(), it.key);
    let work = async {
        match Walk::to(key, &visit, &source, Action::Remove).finish().await? {
            Progress { affected: 1.., .. } => Ok(StatusCode::NO_CONTENT),
            Progress { skipped: 1.., .. } => {
                Err(Refusal::new(StatusCode::CONFLICT, "a consumer or a transaction holds this message"))
            }
            _ => Err(missing(key, &source)),
        }
    };
    visit.change("delete-message", format!("{key} of {source}"), work).await
}

async fn purge<S: Into<Source>>(visit: Visit, source: S, body: Bytes) -> Answer<Progress> {
    act(&visit, "purge", source.into(), Action::Remove, selection(&body)?).await
}

async fn retry(visit: Visit, queue: QueueName, body: Bytes) -> Answer<Progress> {
    act(&visit, "retry", queue.into(), Action::Retry, selection(&body)?).await
}

async fn transfer(
    visit: Visit,
    queue: QueueName,
    body: Bytes,
    verb: &str,
    action: fn(Destination) -> Action,
) -> Answer<Progress> {
    let wanted: Wanted = input::object(&body)?;
    let to = wanted.to.as_deref().ok_or_else(|| Refusal::invalid("the body needs `to`, the name of a queue"))?;
    act(&visit, verb, queue.into(), action(input::destination(to, DestinationKind::Queue)?), wanted).await
}

async fn act(visit: &Visit, verb: &str, source: Source, action: Action, wanted: Wanted) -> Answer<Progress> {
    // A script's unset variable must not select every message.
    if wanted.selector.as_ref().is_some_and(|selector| selector.trim().is_empty()) {
        return Err(Refusal::invalid("the selector is blank; leave it out to take every message"));
    }
    let mut target = source.to_string();
    if let Action::MoveTo(to) | Action::CopyTo(to) = &action {
        target += &format!(" to {to}");
    }
    target.extend(wanted.keys.as_ref().map(|keys| format!(", {} by key", keys.len())));
    target.extend(wanted.selector.as_ref().map(|selector| format!(", where {selector}")));
    target.extend(wanted.cause.as_ref().map(|cause| format!(", caused by {cause}")));
    visit.change(verb, target, Walk::new(visit, &source, action, wanted).finish()).await.map(Json)
}

fn selection(body: &[u8]) -> Result<Wanted, Refusal> {
    let wanted = Some(input::object::<Wanted>(body)?).filter(|wanted| wanted.to.is_none());
    wanted.ok_or_else(|| Refusal::invalid("only a move or a copy takes `to`"))
}

fn missing(key: MessageKey, source: &Source) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format_args!("there is no message {key} in {source}"))
}

impl From<Browsing> for Wanted {
    fn from(Browsing { selector, cause, from, .. }: Browsing) -> Self {
        Self { selector, cause, from, ..Self::default() }
    }
}
