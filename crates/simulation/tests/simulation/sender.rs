//! An application that sends in pipelined bursts and in transactions.

use std::sync::Arc;

use tokio::time::{Instant, sleep};
use towline_client::{Connection, Producer};

use crate::application::Application;
use crate::chance::{any_of, millis, one_in};
use crate::history::Kind;
use crate::plan::Route;

/// Ends once a round that began after the calm has been confirmed in full.
pub(crate) async fn run(application: Arc<Application>, routes: Vec<Route>, calm: Instant) {
    application.live(None, |connection| send(&application, connection, &routes, calm)).await;
}

async fn send(application: &Application, connection: Connection, routes: &[Route], calm: Instant) -> bool {
    let mut producers = vec![None; routes.len()];
    while !one_in(40) {
        sleep(millis(0..=any_of([10, 150]))).await;
        let (is_calm, index) = (Instant::now() >= calm, fastrand::usize(..routes.len()));
        let is_confirmed = if one_in(3) {
            transact(application, &connection, routes).await
        } else {
            if producers[index].is_none() || one_in(10) {
                let opening = connection.producer(routes[index].destination);
                producers[index] = application.call("producer", opening).await.ok();
            }
            let Some(producer) = &producers[index] else { continue };
            burst(application, producer, &routes[index]).await
        };
        if is_calm && is_confirmed {
            return true;
        }
    }
    false
}

async fn burst(application: &Application, producer: &Producer, route: &Route) -> bool {
    let Application { history, address, .. } = application;
    let mut in_flight = Vec::new();
    for _ in 0..fastrand::usize(1..=8) {
        let kind = if one_in(6) { any_of([Kind::Transient, Kind::Scheduled]) } else { Kind::Persistent };
        let (work, deadline) = (history.begin(), application.deadline());
        let sending = producer.send(history.send(work, *address, route, kind));
        in_flight.push((work, deadline, application.call_by(deadline, "send", sending).await));
        if one_in(3) {
            sleep(millis(1..=4)).await;
        }
    }
    let mut is_confirmed = true;
    for (work, deadline, confirmation) in in_flight {
        let outcome = application.call_by(deadline, "confirmation", async { confirmation?.await }).await;
        is_confirmed &= outcome.is_ok();
        history.end(work, outcome);
    }
    is_confirmed
}

async fn transact(application: &Application, connection: &Connection, routes: &[Route]) -> bool {
    let Application { history, address, .. } = application;
    let (work, mut transaction) = (history.begin(), connection.transaction());
    let outcome = async {
        for _ in 0..fastrand::usize(1..=4) {
            let route = &routes[fastrand::usize(..routes.len())];
            transaction.send(route.destination, history.send(work, *address, route, Kind::Persistent))?;
        }
        application.call("commit", transaction.commit()).await
    };
    let outcome = outcome.await;
    let is_confirmed = outcome.is_ok();
    history.end(work, outcome);
    is_confirmed
}
