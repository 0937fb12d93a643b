use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::StatusCode;
use axum::routing::{get, post};
use towline_federation::{FederationStatus, Manager, Status};

use crate::admin::{Serving, Shared};
use crate::answer::{Json, Refusal};

type Name = Result<Path<String>, PathRejection>;
type Answer = Result<Json<FederationStatus>, Refusal>;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/federations", get(list))
        .route("/federations/{name}", get(show))
        .route("/federations/{name}/start", post(start))
        .route("/federations/{name}/stop", post(stop))
}

async fn list(Serving(backend): Serving) -> Json<Status> {
    Json(backend.federation.status())
}

async fn show(Serving(backend): Serving, name: Name) -> Answer {
    status_of(&backend.federation, &name?)
}

async fn start(Serving(backend): Serving, name: Name) -> Answer {
    let (manager, Path(name)) = (backend.federation, name?);
    if manager.start_federation(&name) { status_of(&manager, &name) } else { Err(unknown(&name)) }
}

async fn stop(Serving(backend): Serving, name: Name) -> Answer {
    let (manager, Path(name)) = (backend.federation, name?);
    if manager.stop_federation(&name).await { status_of(&manager, &name) } else { Err(unknown(&name)) }
}

fn status_of(manager: &Manager, name: &str) -> Answer {
    let found = manager.status().federations.into_iter().find(|federation| federation.name == name);
    found.map(Json).ok_or_else(|| unknown(name))
}

fn unknown(name: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format_args!("there is no federation {name:?}"))
}
