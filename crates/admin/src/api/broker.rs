//! The broker as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde::Serialize;
use towline_broker::OperatorError;
use towline_message::Millis;

use super::backlog::Counts;
use super::storage::Space;
use super::{Answer, Routes};
use crate::admin::Shared;
use crate::answer::{Json, aside};
use crate::visit::{Visit, Visitor};
use crate::{Order, Phase, Role};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize)]
struct Session {
    user: Option<String>,
    role: Role,
    has_users: bool,
    name: String,
    version: &'static str,
    state: &'static str,
    state_reason: Option<String>,
}

#[derive(Serialize)]
struct Overview {
    name: String,
    id: String,
    version: &'static str,
    started_at_ms: Millis,
    now_ms: Millis,
    counts: Counts,
    depth: u64,
    connections: u64,
    total_connections: u64,
    consumers: u64,
    producers: u64,
    memory_bytes: u64,
    memory_limit_bytes: u64,
    #[serde(flatten)]
    space: Space,
    dropped: BTreeMap<&'static str, u64>,
    syncs: Syncs,
}

#[derive(Serialize)]
struct Syncs {
    count: u64,
    total_ms: f64,
}

#[derive(Serialize)]
struct Reloaded {
    needs_restart: Vec<&'static str>,
}

pub(super) fn routes() -> Routes {
    Router::new().route("/session", get(session)).route("/overview", get(overview)).route("/reload", post(reload))
}

async fn session(State(shared): State<Arc<Shared>>, Visitor { caller, .. }: Visitor) -> Json<Session> {
    let (state, state_reason) = match shared.phase() {
        None => ("serving", None),
        Some(Phase::Starting) => ("starting", None),
        Some(Phase::StandingBy(reason)) => ("standing-by", Some(reason)),
        Some(Phase::Stopping) => ("stopping", None),
    };
    let (has_users, name) = (shared.access.read().has_users(), shared.name.clone());
    Json(Session { user: caller.user, role: caller.role, has_users, name, version: VERSION, state, state_reason })
}

async fn overview(Visit { operator, .. }: Visit) -> Answer<Overview> {
    let status = aside(move || operator.overview()).await?;
    Ok(Json(Overview {
        name: status.name.to_string(),
        id: status.id.to_string(),
        version: VERSION,
        started_at_ms: status.started_at,
        now_ms: status.now,
        counts: status.counts.into(),
        depth: status.depth,
        connections: status.connections,
        total_connections: status.total_connections,
        consumers: status.consumers,
        producers: status.producers,
        memory_bytes: status.memory_bytes,
        memory_limit_bytes: status.memory_limit_bytes,
        space: Space::from(&status),
        dropped: status.dropped.iter().map(|(&cause, &count)| (cause.name(), count)).collect(),
        syncs: Syncs { count: status.syncs.count, total_ms: status.syncs.total.as_secs_f64() * 1e3 },
    }))
}

/// A standby has no operator to ask for rights, so the role decides.
async fn reload(State(shared): State<Arc<Shared>>, visitor: Visitor) -> Answer<Reloaded> {
    let work = async {
        if visitor.caller.role != Role::Administrator {
            let cause = "a reload needs the admin right on queue://> and topic://>, and more than the read-only role";
            return Err(OperatorError::Denied(cause.into()).into());
        }
        shared.order(StatusCode::CONFLICT, Order::Reload).await
    };
    Ok(Json(Reloaded { needs_restart: visitor.change("reload", &shared.name, work).await? }))
}
