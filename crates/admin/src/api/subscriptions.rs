//! Durable subscriptions.

use std::cmp::Ordering;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use serde::{Deserialize, Serialize};
use towline_broker::{Operator, Source, SubscriptionStatus};
use towline_message::Millis;

use super::backlog::{Backlog, Rights, refresh_ages};
use super::input::{Parameters, SubscriptionName};
use super::listing::{Listing, Page};
use super::{Answer, Routes};
use crate::answer::{Json, Refusal, aside};
use crate::visit::Visit;

#[derive(Serialize)]
struct Subscription {
    client_id: String,
    name: String,
    topic: String,
    selector: Option<String>,
    no_local: bool,
    link: bool,
    rights: Rights,
    #[serde(flatten)]
    backlog: Backlog,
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
    Topic,
    Depth,
    Consumers,
    StoreBytes,
    OldestAgeMs,
}

pub(super) fn routes() -> Routes {
    Router::new().route("/subscriptions", get(list)).route("/subscription", get(show).delete(delete))
}

async fn list(
    Visit { operator, .. }: Visit,
    Parameters(listing): Parameters<Listing>,
    Parameters(Choice { sort }): Parameters<Choice>,
) -> Answer<Page<Subscription>> {
    refresh_ages(&operator).await;
    let page = aside(move || {
        let (statuses, now) = (operator.subscriptions().into_iter(), operator.now());
        let all = statuses.map(|status| Subscription::new(status, &operator, now));
        let found = all.filter(|it| listing.finds([&*it.client_id, &it.name, &it.topic]));
        listing.page(found, |one, other| sort.compare(one, other))
    });
    page.await.map(Json)
}

async fn show(
    Visit { operator, .. }: Visit,
    SubscriptionName { client_id, name }: SubscriptionName,
) -> Answer<Subscription> {
    refresh_ages(&operator).await;
    let found = aside(move || {
        operator.subscription(client_id, name).map(|status| Subscription::new(status, &operator, operator.now()))
    });
    Ok(Json(found.await??))
}

async fn delete(visit: Visit, subscription: SubscriptionName) -> Result<StatusCode, Refusal> {
    let work = visit.operator.unsubscribe(subscription.client_id.clone(), subscription.name.clone());
    visit.change("delete", Source::from(subscription), work).await.map(|()| StatusCode::NO_CONTENT)
}

impl Subscription {
    fn new(
        SubscriptionStatus { subscription, backlog, is_link }: SubscriptionStatus,
        by: &Operator,
        now: Millis,
    ) -> Self {
        Self {
            client_id: subscription.client_id.to_string(),
            name: subscription.name.to_string(),
            topic: subscription.topic.to_string(),
            selector: subscription.selector.as_deref().map(str::to_owned),
            no_local: subscription.no_local,
            link: is_link,
            rights: by.rights(&subscription.topic).into(),
            backlog: Backlog::new(backlog, now),
        }
    }
}

impl Sort {
    fn compare(self, one: &Subscription, other: &Subscription) -> Ordering {
        let (ours, theirs) = (&one.backlog, &other.backlog);
        match self {
            Self::Name => one.name.cmp(&other.name),
            Self::Topic => one.topic.cmp(&other.topic),
            Self::Depth => ours.depth.cmp(&theirs.depth),
            Self::Consumers => ours.consumers.cmp(&theirs.consumers),
            Self::StoreBytes => ours.store_bytes.cmp(&theirs.store_bytes),
            Self::OldestAgeMs => ours.oldest_age_ms.cmp(&theirs.oldest_age_ms),
        }
    }
}
