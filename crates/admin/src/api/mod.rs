//! `/api/v1`, with a module for each kind of resource. `openapi.json` is its contract, and names the types of answers.

mod backlog;
mod branches;
mod broker;
mod causes;
mod clients;
mod document;
mod federations;
mod input;
mod listing;
mod messages;
mod queues;
mod sending;
mod storage;
mod subscriptions;
mod topics;
mod values;
mod walk;

use std::sync::Arc;

use axum::routing::get;
use axum::{Router, middleware};

use crate::admin::Shared;
use crate::answer::{Json, Refusal};

const ROOT: &str = "/api/v1";

type Routes = Router<Arc<Shared>>;
type Answer<T> = Result<Json<T>, Refusal>;

pub(crate) fn routes() -> Routes {
    let api = Router::new()
        .route("/openapi.json", get(document::show))
        .route("/storage", get(storage::show))
        .merge(broker::routes())
        .merge(queues::routes())
        .merge(topics::routes())
        .merge(subscriptions::routes())
        .merge(messages::routes())
        .merge(clients::routes())
        .merge(branches::routes())
        .merge(federations::routes());
    Router::new().nest(ROOT, api).route_layer(middleware::from_fn(document::check_request))
}
