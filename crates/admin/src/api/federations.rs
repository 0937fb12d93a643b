use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::StatusCode;
use axum::routing::{get, post};
use towline_federation::{FederationStatus, Manager, Status};

use crate::admin::Shared;
use crate::answer::{Json, Refusal};
use crate::visit::Visit;

type Name = Result<Path<String>, PathRejection>;
type Answer = Result<Json<FederationStatus>, Refusal>;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/federations", get(list))
        .route("/federations/{name}", get(show))
        .route("/federations/{name}/start", post(start))
        .route("/federations/{name}/stop", post(stop))
}

async fn list(visit: Visit) -> Result<Json<Status>, Refusal> {
    visit.operator.check_oversight()?;
    Ok(Json(visit.backend.federation.status()))
}

async fn show(visit: Visit, name: Name) -> Answer {
    visit.operator.check_oversight()?;
    status_of(&visit.backend.federation, &name?)
}

async fn start(visit: Visit, name: Name) -> Answer {
    let Path(name) = name?;
    change(&visit, "start-federation", &name, async { visit.backend.federation.start_federation(&name) }).await?;
    status_of(&visit.backend.federation, &name)
}

async fn stop(visit: Visit, name: Name) -> Answer {
    let Path(name) = name?;
    change(&visit, "stop-federation", &name, visit.backend.federation.stop_federation(&name)).await?;
    status_of(&visit.backend.federation, &name)
}

/// `work` says whether the federation is deployed.
async fn change(visit: &Visit, action: &str, name: &str, work: impl Future<Output = bool>) -> Result<(), Refusal> {
    let work = async {
        visit.operator.check_administrator()?;
        if work.await { Ok(()) } else { Err(unknown(name)) }
    };
    visit.change(action, name, work).await
}

fn status_of(manager: &Manager, name: &str) -> Answer {
    let found = manager.status().federations.into_iter().find(|federation| federation.name == name);
    found.map(Json).ok_or_else(|| unknown(name))
}

fn unknown(name: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format_args!("there is no federation {name:?}"))
}
