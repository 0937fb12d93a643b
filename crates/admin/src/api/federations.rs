use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use towline_federation::{FederationStatus, Manager, Status};

use super::input::Segments;
use super::{Answer, Routes};
use crate::Order;
use crate::admin::Shared;
use crate::answer::{Json, Refusal};
use crate::visit::Visit;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/federations", get(list).post(deploy))
        .route("/federations/{name}", get(show).delete(undeploy))
        .route("/federations/{name}/start", post(start))
        .route("/federations/{name}/stop", post(stop))
}

async fn list(visit: Visit) -> Answer<Status> {
    visit.operator.check_oversight()?;
    Ok(Json(visit.backend.federation.status()))
}

async fn show(visit: Visit, Segments(name): Segments<String>) -> Answer<FederationStatus> {
    visit.operator.check_oversight()?;
    status_of(&visit.backend.federation, &name)
}

async fn deploy(State(shared): State<Arc<Shared>>, visit: Visit, body: Bytes) -> Answer<FederationStatus> {
    let manager = &visit.backend.federation;
    let read = async {
        visit.operator.check_administrator()?;
        let text = String::from_utf8(body.into()).map_err(|_| Refusal::invalid("the body must be TOML, in UTF-8"))?;
        let deployed = manager.deployed();
        shared.order(StatusCode::BAD_REQUEST, |reply| Order::ReadFederation { text, deployed, reply }).await
    };
    let federation = read.await;
    let name = federation.as_ref().map(|federation| federation.name.clone()).unwrap_or_default();
    visit.change("deploy-federation", &name, async { federation.map(|it| manager.deploy(it)) }).await?;
    status_of(manager, &name)
}

async fn undeploy(visit: Visit, Segments(name): Segments<String>) -> Result<StatusCode, Refusal> {
    change(&visit, "undeploy-federation", &name, async { visit.backend.federation.undeploy(&name) }).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn start(visit: Visit, Segments(name): Segments<String>) -> Answer<FederationStatus> {
    change(&visit, "start-federation", &name, async { visit.backend.federation.start_federation(&name) }).await?;
    status_of(&visit.backend.federation, &name)
}

async fn stop(visit: Visit, Segments(name): Segments<String>) -> Answer<FederationStatus> {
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

fn status_of(manager: &Manager, name: &str) -> Answer<FederationStatus> {
    let found = manager.status().federations.into_iter().find(|federation| federation.name == name);
    found.map(Json).ok_or_else(|| unknown(name))
}

fn unknown(name: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format_args!("there is no federation {name:?}"))
}
