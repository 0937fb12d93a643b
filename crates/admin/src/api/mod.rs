//! `/api/v1`, with a module for each kind of resource. Only GET and HEAD are open to those who may not change anything.

mod federations;

use std::sync::Arc;

use axum::Router;

use crate::admin::Shared;

pub(crate) fn routes() -> Router<Arc<Shared>> {
    Router::new().nest("/api/v1", federations::routes())
}
