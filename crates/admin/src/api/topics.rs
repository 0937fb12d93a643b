use std::cmp::Ordering;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use serde::{Deserialize, Serialize};
use towline_broker::TopicStatus;

use super::backlog::Counts;
use super::clients::Detail;
use super::input::{Parameters, TopicName};
use super::listing::{Listing, Page};
use super::{Answer, Routes};
use crate::answer::{Json, Refusal, aside};
use crate::visit::Visit;

#[derive(Serialize)]
struct Topic {
    name: String,
    destination: String,
    temporary: bool,
    depth: u64,
    in_flight: u64,
    memory_bytes: u64,
    subscriptions: u64,
    producers: u64,
    counts: Counts,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(default)]
    sort: Sort,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sort {
    #[default]
    Name,
    Depth,
    Subscriptions,
    Producers,
    Enqueued,
    Dequeued,
}

pub(super) fn routes() -> Routes {
    Router::new().route("/topics", get(list)).route("/topics/{name}", get(show).put(create).delete(delete))
}

async fn list(
    Visit { operator, .. }: Visit,
    Parameters(listing): Parameters<Listing>,
    Parameters(Choice { sort }): Parameters<Choice>,
) -> Answer<Page<Topic>> {
    let page = aside(move || {
        let found = operator.topics().into_iter().filter(|it| listing.finds([&*it.destination.name]));
        listing.page(found.map(Topic::from), |one, other| sort.compare(one, other))
    });
    page.await.map(Json)
}

async fn show(Visit { operator, .. }: Visit, TopicName(name): TopicName) -> Answer<Detail<Topic>> {
    Detail::of(operator.topic(&name)?.into(), name, operator).await.map(Json)
}

async fn create(visit: Visit, name: TopicName) -> Answer<Detail<Topic>> {
    visit.change("create", &name.0, visit.operator.create(&name.0)).await?;
    show(visit, name).await
}

async fn delete(visit: Visit, TopicName(name): TopicName) -> Result<StatusCode, Refusal> {
    visit.change("delete", &name, visit.operator.destroy(&name)).await.map(|()| StatusCode::NO_CONTENT)
}

impl From<TopicStatus> for Topic {
    fn from(status: TopicStatus) -> Self {
        Self {
            name: status.destination.name.to_string(),
            destination: status.destination.to_string(),
            temporary: status.destination.kind.is_temporary(),
            depth: status.depth,
            in_flight: status.in_flight,
            memory_bytes: status.memory_bytes,
            subscriptions: status.subscriptions,
            producers: status.producers,
            counts: status.counts.into(),
        }
    }
}

impl Sort {
    fn compare(self, one: &Topic, other: &Topic) -> Ordering {
        match self {
            Self::Name => one.name.cmp(&other.name),
            Self::Depth => one.depth.cmp(&other.depth),
            Self::Subscriptions => one.subscriptions.cmp(&other.subscriptions),
            Self::Producers => one.producers.cmp(&other.producers),
            Self::Enqueued => one.counts.enqueued.cmp(&other.counts.enqueued),
            Self::Dequeued => one.counts.dequeued.cmp(&other.counts.dequeued),
        }
    }
}
