//! `/healthz` and `/readyz`, which anyone may ask, and which therefore tell nothing else.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use serde_json::json;

use crate::admin::{Serving, Shared};
use crate::answer::Json;

pub(crate) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/healthz", get(async || Json(json!({ "status": "alive" }))))
        .route("/readyz", get(async |_: Serving| Json(json!({ "status": "ready" }))))
}
