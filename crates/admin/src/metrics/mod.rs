//! `/metrics`. Every figure is read when it is asked for, so nothing is spent on a message's way.

mod backlogs;
mod broker;
mod jmx;
mod lease;
mod links;
mod page;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::time::timeout;
use towline_broker::{Operator, OperatorError};

use self::broker::StoreFigures;
pub use self::lease::LeaseStatus;
use self::page::Page;
use crate::admin::Shared;
use crate::answer::{Refusal, aside};
use crate::visit::Visit;

/// How long a scrape waits for the store. A disk that hangs is when the other figures are wanted most.
const STORE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Names {
    Both,
    Towline,
    ActiveMq,
}

pub(crate) fn routes() -> Router<Arc<Shared>> {
    Router::new().route("/metrics", get(scrape))
}

async fn scrape(
    State(shared): State<Arc<Shared>>,
    RawQuery(query): RawQuery,
    visit: Result<Visit, Refusal>,
) -> Result<impl IntoResponse, Refusal> {
    let names = match query.as_deref() {
        None | Some("") => Names::Both,
        Some("names=towline") => Names::Towline,
        Some("names=activemq") => Names::ActiveMq,
        Some(_) => return Err(Refusal::invalid("the query must be names=towline or names=activemq")),
    };
    let mut page = Page::default();
    broker::write_process(&mut page, visit.is_ok());
    if let Some(look) = shared.lease.get() {
        lease::write(&mut page, look());
    }
    if let Ok(visit) = visit {
        if names != Names::ActiveMq {
            let answer = timeout(STORE_PATIENCE, ask_store(&visit.operator)).await;
            broker::write_store(&mut page, answer.ok().and_then(Result::ok));
        }
        page = aside(move || survey(page, &visit, names)).await?;
    }
    Ok(([(CONTENT_TYPE, page::CONTENT_TYPE)], page.0))
}

/// None for a user who does not see everything.
async fn ask_store(operator: &Operator) -> Result<Option<StoreFigures>, OperatorError> {
    operator.refresh_ages().await?;
    if operator.check_oversight().is_err() {
        return Ok(None);
    }
    let (scheduled, branches) = tokio::try_join!(operator.scheduled(), operator.branches())?;
    Ok(Some(StoreFigures { scheduled, branches_in_doubt: branches.len() }))
}

fn survey(mut page: Page, visit: &Visit, names: Names) -> Page {
    let operator = &visit.operator;
    let (overview, mut queues, mut topics) = (operator.overview(), operator.queues(), operator.topics());
    // Each has a name that never comes back, and Prometheus would keep its series.
    queues.retain(|queue| !queue.destination.kind.is_temporary());
    topics.retain(|topic| !topic.destination.kind.is_temporary());
    if names != Names::ActiveMq {
        broker::write_overview(&mut page, &overview);
        backlogs::write_queues(&mut page, &queues, overview.now);
        backlogs::write_topics(&mut page, &topics);
        backlogs::write_subscriptions(&mut page, &operator.subscriptions(), overview.now);
        if operator.check_oversight().is_ok() {
            links::write(&mut page, &visit.backend.federation.status());
        }
    }
    if names != Names::Towline {
        jmx::write(&mut page, &overview, queues, topics);
    }
    page
}
