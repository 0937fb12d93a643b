//! The HTTP calls of tools that were written for ActiveMQ Classic.

mod figures;
mod jolokia;
mod message;
mod names;
mod pages;
mod parameters;

use std::sync::Arc;

use axum::Router;

pub(crate) use self::figures::{Figures, Read};
pub(crate) use self::message::Subscribers;
use crate::admin::Shared;

pub(crate) fn routes() -> Router<Arc<Shared>> {
    jolokia::routes().merge(message::routes()).merge(pages::routes())
}
