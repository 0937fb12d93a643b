//! Connections and consumers.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{delete, get};
use serde::{Deserialize, Serialize};
use towline_broker::{ConnectionStatus, ConsumerStatus, Operator};
use towline_message::{Destination, Millis, Text};

use super::backlog::{Backlog, Rights};
use super::input::Parameters;
use super::listing::{Listing, Page};
use super::{Answer, Routes};
use crate::answer::{Json, Refusal, aside};
use crate::visit::Visit;

const MAX_DETAILED_CONSUMERS: usize = 1000;

/// A queue or a topic, with its consumers and the caller's rights.
#[derive(Serialize)]
pub(super) struct Detail<T> {
    #[serde(flatten)]
    status: T,
    rights: Rights,
    consumer_list: Vec<Consumer>,
}

#[derive(Serialize)]
struct Connection {
    id: String,
    client_id: String,
    user: Option<String>,
    address: Option<String>,
    link: bool,
    connected_at_ms: Millis,
    consumers: u64,
    producers: u64,
    unsent_bytes: u64,
}

#[derive(Serialize)]
struct Consumer {
    id: String,
    connection_id: String,
    client_id: String,
    user: Option<String>,
    destination: String,
    selector: Option<String>,
    durable_name: Option<String>,
    browser: bool,
    exclusive: bool,
    link: bool,
    priority: i8,
    prefetch: u64,
    held: u64,
    dispatched: u64,
    quiet_since_ms: Option<Millis>,
    backlog: Option<Backlog>,
}

#[derive(Deserialize)]
struct ConnectionChoice {
    #[serde(default)]
    sort: ConnectionSort,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ConnectionSort {
    #[default]
    ConnectedAtMs,
    ClientId,
    User,
    Consumers,
    Producers,
    UnsentBytes,
}

#[derive(Deserialize)]
struct ConsumerChoice {
    #[serde(default)]
    sort: ConsumerSort,
    connection_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ConsumerSort {
    #[default]
    Destination,
    ClientId,
    Held,
    Dispatched,
}

#[derive(Deserialize)]
struct Identified {
    id: String,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/connections", get(connections))
        .route("/connection", delete(close))
        .route("/consumers", get(consumers))
}

async fn connections(
    Visit { operator, .. }: Visit,
    Parameters(listing): Parameters<Listing>,
    Parameters(ConnectionChoice { sort }): Parameters<ConnectionChoice>,
) -> Answer<Page<Connection>> {
    let page = aside(move || {
        let found = operator.connections().into_iter().map(Connection::from).filter(|it| {
            listing.finds([&*it.id, &it.client_id].into_iter().chain(it.user.as_deref()).chain(it.address.as_deref()))
        });
        listing.page(found, |one, other| match sort {
            ConnectionSort::ConnectedAtMs => one.connected_at_ms.cmp(&other.connected_at_ms),
            ConnectionSort::ClientId => one.client_id.cmp(&other.client_id),
            ConnectionSort::User => one.user.cmp(&other.user),
            ConnectionSort::Consumers => one.consumers.cmp(&other.consumers),
            ConnectionSort::Producers => one.producers.cmp(&other.producers),
            ConnectionSort::UnsentBytes => one.unsent_bytes.cmp(&other.unsent_bytes),
        })
    });
    page.await.map(Json)
}

async fn close(visit: Visit, Parameters(Identified { id }): Parameters<Identified>) -> Result<StatusCode, Refusal> {
    let id = Text::from(id);
    visit.change("close-connection", &id, async { visit.operator.disconnect(&id) }).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn consumers(
    Visit { operator, .. }: Visit,
    Parameters(listing): Parameters<Listing>,
    Parameters(ConsumerChoice { sort, connection_id }): Parameters<ConsumerChoice>,
) -> Answer<Page<Consumer>> {
    let page = aside(move || {
        let (statuses, now) = (operator.consumers().into_iter(), operator.now());
        let found = statuses.map(|status| Consumer::new(status, now)).filter(|it| {
            let names = [&*it.id, &it.client_id, &it.destination].into_iter();
            connection_id.as_ref().is_none_or(|id| *id == it.connection_id)
                && listing.finds(names.chain(it.user.as_deref()).chain(it.durable_name.as_deref()))
        });
        listing.page(found, |one, other| match sort {
            ConsumerSort::Destination => one.destination.cmp(&other.destination),
            ConsumerSort::ClientId => one.client_id.cmp(&other.client_id),
            ConsumerSort::Held => one.held.cmp(&other.held),
            ConsumerSort::Dispatched => one.dispatched.cmp(&other.dispatched),
        })
    });
    page.await.map(Json)
}

impl<T> Detail<T> {
    pub(super) async fn of(status: T, destination: Destination, operator: Operator) -> Result<Self, Refusal> {
        let rights = operator.rights(&destination).into();
        let consumer_list = aside(move || {
            let (statuses, now) = (operator.consumers().into_iter(), operator.now());
            let own = statuses.filter(|it| it.destination.members().iter().any(|member| member.covers(&destination)));
            own.take(MAX_DETAILED_CONSUMERS).map(|status| Consumer::new(status, now)).collect()
        });
        Ok(Self { status, rights, consumer_list: consumer_list.await? })
    }
}

impl From<ConnectionStatus> for Connection {
    fn from(ConnectionStatus { identity, connected_at, consumers, producers, unsent_bytes }: ConnectionStatus) -> Self {
        Self {
            id: identity.connection_id.to_string(),
            client_id: identity.client_id.to_string(),
            user: identity.user.as_deref().map(str::to_owned),
            address: identity.address.as_deref().map(str::to_owned),
            link: identity.is_link,
            connected_at_ms: connected_at,
            consumers,
            producers,
            unsent_bytes,
        }
    }
}

impl Consumer {
    fn new(status: ConsumerStatus, now: Millis) -> Self {
        Self {
            id: status.id.to_string(),
            connection_id: status.id.connection.to_string(),
            client_id: status.client_id.to_string(),
            user: status.user.as_deref().map(str::to_owned),
            destination: status.destination.to_string(),
            selector: status.selector.as_deref().map(str::to_owned),
            durable_name: status.durable_name.as_deref().map(str::to_owned),
            browser: status.is_browser,
            exclusive: status.is_exclusive,
            link: status.is_link,
            priority: status.priority,
            prefetch: status.prefetch,
            held: status.held,
            dispatched: status.dispatched,
            quiet_since_ms: status.quiet_since,
            backlog: status.subscription.map(|backlog| Backlog::new(backlog, now)),
        }
    }
}
