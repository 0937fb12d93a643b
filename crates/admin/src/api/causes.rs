//! Dead letters, counted by cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use towline_broker::{Action, Found};
use towline_message::Millis;

use super::Answer;
use super::input::{Parameters, QueueName};
use super::messages::Browsing;
use super::walk::{Progress, Walk};
use crate::answer::{Json, aside};
use crate::cause;
use crate::reading::cut;
use crate::visit::Visit;

/// With so many, no further page is read.
const ENOUGH_CAUSES: usize = 1000;
const MAX_ORIGINS: usize = 20;
const MAX_EXAMPLE_BYTES: usize = 1 << 10;

type Causes = BTreeMap<String, Cause>;

#[derive(Serialize)]
pub(super) struct CausePage {
    items: Vec<Cause>,
    scanned: u64,
    next: Option<String>,
}

#[derive(Serialize)]
struct Cause {
    cause: String,
    count: u64,
    example: String,
    example_key: String,
    origins: Vec<Origin>,
    oldest_arrival_ms: Millis,
    newest_arrival_ms: Millis,
}

#[derive(Serialize)]
struct Origin {
    destination: String,
    count: u64,
}

pub(super) async fn list(visit: Visit, queue: QueueName, Parameters(it): Parameters<Browsing>) -> Answer<CausePage> {
    let (source, mut causes) = (queue.into(), Causes::new());
    let mut walk = Walk::new(&visit, &source, Action::Look, it.into());
    while causes.len() < ENOUGH_CAUSES
        && let Some(found) = walk.step().await?
    {
        causes = aside(move || found.iter().fold(causes, count)).await?;
    }
    let (mut items, Progress { affected, next, .. }) = (Vec::from_iter(causes.into_values()), walk.progress());
    items.sort_by_key(|cause| Reverse(cause.count));
    Ok(Json(CausePage { items, scanned: affected, next }))
}

fn count(mut causes: Causes, Found { key, message, .. }: &Found) -> Causes {
    let stated = cause::stated(message).unwrap_or_default();
    let cause = causes.entry(cause::normalise(&stated)).or_insert_with_key(|cause| Cause {
        cause: cause.clone(),
        count: 0,
        example: cut(&stated, MAX_EXAMPLE_BYTES).to_owned(),
        example_key: key.to_string(),
        origins: Vec::new(),
        oldest_arrival_ms: message.arrival,
        newest_arrival_ms: message.arrival,
    });
    cause.count += 1;
    cause.oldest_arrival_ms = cause.oldest_arrival_ms.min(message.arrival);
    cause.newest_arrival_ms = cause.newest_arrival_ms.max(message.arrival);
    if let Some(destination) = message.original_destination.as_ref().map(ToString::to_string) {
        if let Some(origin) = cause.origins.iter_mut().find(|origin| origin.destination == destination) {
            origin.count += 1;
        } else if cause.origins.len() < MAX_ORIGINS {
            cause.origins.push(Origin { destination, count: 1 });
        }
    }
    causes
}
