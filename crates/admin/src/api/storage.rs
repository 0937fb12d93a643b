//! What holds the store's space.

use serde::Serialize;
use towline_broker::{self as core, BacklogStatus, Operator, Overview};
use towline_message::Destination;

use super::Answer;
use super::input::Parameters;
use super::listing::{Listing, Page};
use crate::answer::{Json, aside};
use crate::visit::Visit;

#[derive(Serialize)]
pub(super) struct Storage {
    #[serde(flatten)]
    space: Space,
    scheduled: Stored,
    in_doubt: Stored,
    #[serde(flatten)]
    holdings: Page<Holding>,
}

#[derive(Serialize)]
pub(super) struct Space {
    store_bytes: u64,
    store_limit_bytes: Option<u64>,
    at_store_limit: bool,
    disk_full: bool,
}

#[derive(Serialize)]
struct Stored {
    messages: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct Holding {
    kind: &'static str,
    destination: String,
    client_id: Option<String>,
    name: Option<String>,
    depth: u64,
    store_bytes: u64,
}

pub(super) async fn show(Visit { operator, .. }: Visit, Parameters(listing): Parameters<Listing>) -> Answer<Storage> {
    let (core::Stored { messages, bytes }, branches) = (operator.scheduled().await?, operator.branches().await?);
    let in_doubt = Stored {
        messages: branches.iter().map(|branch| branch.sends.messages).sum(),
        bytes: branches.iter().map(|branch| branch.sends.bytes).sum(),
    };
    let (overview, holdings) = aside(move || (operator.overview(), holdings(&operator, &listing))).await?;
    Ok(Json(Storage { space: Space::from(&overview), scheduled: Stored { messages, bytes }, in_doubt, holdings }))
}

fn holdings(operator: &Operator, listing: &Listing) -> Page<Holding> {
    let queues = operator.queues().into_iter().map(|queue| Holding::new("queue", &queue.destination, &queue.backlog));
    let subscriptions = operator.subscriptions().into_iter().map(|status| Holding {
        client_id: Some(status.subscription.client_id.to_string()),
        name: Some(status.subscription.name.to_string()),
        ..Holding::new("subscription", &status.subscription.topic, &status.backlog)
    });
    let found = queues.chain(subscriptions).filter(|it| {
        let names = [Some(&*it.destination), it.client_id.as_deref(), it.name.as_deref()];
        it.store_bytes > 0 && listing.finds(names.into_iter().flatten())
    });
    listing.page(found, |one, other| other.store_bytes.cmp(&one.store_bytes))
}

impl Holding {
    fn new(kind: &'static str, destination: &Destination, backlog: &BacklogStatus) -> Self {
        let (destination, &BacklogStatus { depth, store_bytes, .. }) = (destination.to_string(), backlog);
        Self { kind, destination, client_id: None, name: None, depth, store_bytes }
    }
}

impl From<&Overview> for Space {
    fn from(status: &Overview) -> Self {
        Self {
            store_bytes: status.store_bytes,
            store_limit_bytes: Some(status.store_limit_bytes).filter(|&limit| limit != u64::MAX),
            at_store_limit: status.is_at_store_limit,
            disk_full: status.is_disk_full,
        }
    }
}
