use std::cmp::Ordering;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use towline_broker::QueueStatus;
use towline_message::Millis;

use super::backlog::{Backlog, refresh_ages};
use super::clients::Detail;
use super::input::{Parameters, QueueName};
use super::listing::{Listing, Page};
use super::{Answer, Routes};
use crate::answer::{Json, Refusal, aside};
use crate::visit::Visit;

#[derive(Serialize)]
struct Queue {
    name: String,
    destination: String,
    temporary: bool,
    paused: bool,
    dead_letters: bool,
    stuck: bool,
    producers: u64,
    #[serde(flatten)]
    backlog: Backlog,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(default)]
    sort: Sort,
    only: Option<Only>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sort {
    #[default]
    Name,
    Depth,
    InFlight,
    Consumers,
    Producers,
    Enqueued,
    Dequeued,
    StoreBytes,
    OldestAgeMs,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Only {
    Stuck,
    DeadLetters,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/queues", get(list))
        .route("/queues/{name}", get(show).put(create).delete(delete))
        .route("/queues/{name}/pause", post(pause))
        .route("/queues/{name}/resume", post(resume))
}

async fn list(
    Visit { operator, .. }: Visit,
    Parameters(listing): Parameters<Listing>,
    Parameters(Choice { sort, only }): Parameters<Choice>,
) -> Answer<Page<Queue>> {
    refresh_ages(&operator).await;
    let page = aside(move || {
        let (queues, now) = (operator.queues().into_iter(), operator.now());
        let found = queues.filter(|it| listing.finds([&*it.destination.name])).map(|it| Queue::new(it, now));
        let chosen = found.filter(|queue| match only {
            Some(Only::Stuck) => queue.stuck,
            Some(Only::DeadLetters) => queue.dead_letters,
            None => true,
        });
        listing.page(chosen, |one, other| sort.compare(one, other))
    });
    page.await.map(Json)
}

async fn show(Visit { operator, .. }: Visit, QueueName(name): QueueName) -> Answer<Detail<Queue>> {
    refresh_ages(&operator).await;
    let queue = Queue::new(operator.queue(&name)?, operator.now());
    Detail::of(queue, name, operator).await.map(Json)
}

async fn create(visit: Visit, name: QueueName) -> Answer<Detail<Queue>> {
    visit.change("create", &name.0, visit.operator.create(&name.0)).await?;
    show(visit, name).await
}

async fn delete(visit: Visit, QueueName(name): QueueName) -> Result<StatusCode, Refusal> {
    visit.change("delete", &name, visit.operator.destroy(&name)).await.map(|()| StatusCode::NO_CONTENT)
}

async fn pause(visit: Visit, name: QueueName) -> Answer<Detail<Queue>> {
    visit.change("pause", &name.0, visit.operator.set_paused(&name.0, true)).await?;
    show(visit, name).await
}

async fn resume(visit: Visit, name: QueueName) -> Answer<Detail<Queue>> {
    visit.change("resume", &name.0, visit.operator.set_paused(&name.0, false)).await?;
    show(visit, name).await
}

impl Queue {
    fn new(status: QueueStatus, now: Millis) -> Self {
        Self {
            name: status.destination.name.to_string(),
            destination: status.destination.to_string(),
            temporary: status.destination.kind.is_temporary(),
            paused: status.is_paused,
            dead_letters: status.has_dead_letters,
            stuck: status.backlog.depth > 0 && !status.backlog.obstacles.is_empty() && !status.has_dead_letters,
            producers: status.producers,
            backlog: Backlog::new(status.backlog, now),
        }
    }
}

impl Sort {
    fn compare(self, one: &Queue, other: &Queue) -> Ordering {
        let (ours, theirs) = (&one.backlog, &other.backlog);
        match self {
            Self::Name => one.name.cmp(&other.name),
            Self::Depth => ours.depth.cmp(&theirs.depth),
            Self::InFlight => ours.in_flight.cmp(&theirs.in_flight),
            Self::Consumers => ours.consumers.cmp(&theirs.consumers),
            Self::Producers => one.producers.cmp(&other.producers),
            Self::Enqueued => ours.counts.enqueued.cmp(&theirs.counts.enqueued),
            Self::Dequeued => ours.counts.dequeued.cmp(&theirs.counts.dequeued),
            Self::StoreBytes => ours.store_bytes.cmp(&theirs.store_bytes),
            Self::OldestAgeMs => ours.oldest_age_ms.cmp(&theirs.oldest_age_ms),
        }
    }
}
