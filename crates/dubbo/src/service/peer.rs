//! A provider as a member of a cluster.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use towline_cluster::{Attempt, Failure, Member, Status};

use super::call::{LOAD, Request, TAG};
use super::settings;
use crate::protocol::{Connections, Provider};
use crate::{Export, Reply};

#[derive(Clone)]
pub(super) struct Peer {
    provider: Provider,
    shared: Arc<Shared>,
}

struct Shared {
    export: Arc<Export>,
    status: Status,
    has_answered: AtomicBool,
    wants_load: Arc<AtomicBool>,
}

/// What all the peers of a service are made with.
pub(super) struct Terms {
    pub(super) connections: Connections,
    pub(super) application: Option<String>,
    pub(super) token: Option<String>,
    pub(super) are_registered: bool,
    /// Set once the adaptive balancer is in use. From then on, calls ask the providers for their load.
    pub(super) wants_load: Arc<AtomicBool>,
}

impl Peer {
    /// `export` must be of a protocol that is spoken here.
    pub(super) fn member(export: &Arc<Export>, terms: &Terms) -> Member<Self> {
        let mut endpoint = export.endpoint().expect("only exports of known protocols are wanted");
        endpoint.token = endpoint.token.or(terms.token.clone());
        endpoint.application = terms.application.clone();
        endpoint.is_listed = terms.are_registered;
        let provider = terms.connections.provider(endpoint);
        let (status, wants_load) = (provider.status(), terms.wants_load.clone());
        let shared = Shared { export: export.clone(), status: status.clone(), has_answered: false.into(), wants_load };

        let place = [("protocol", export.scheme()), ("path", export.path()), ("host", export.host())];
        let mut member = Member::builder(export.address(), Self { provider, shared: Arc::new(shared) })
            .status(status)
            .parameters(export.parameters())
            .parameters(place)
            .tag(export.parameter(TAG).unwrap_or_default())
            .settings(settings::of(export));
        if let Some(weight) = settings::count(export, "weight") {
            member = member.weight(weight);
        }
        for method in settings::methods(export) {
            if let Some(weight) = settings::count(export, &format!("{method}.weight")) {
                member = member.method_weight(method, weight);
            }
        }
        if let Some(millis) = settings::count(export, "warmup") {
            member = member.warmup(Duration::from_millis(millis.into()));
        }
        let since_epoch = export.number("timestamp").map(Duration::from_millis);
        if let Some(started) = since_epoch.and_then(|time| SystemTime::UNIX_EPOCH.checked_add(time)) {
            member = member.started(started);
        }
        member.build()
    }

    pub(super) fn export(&self) -> &Arc<Export> {
        &self.shared.export
    }

    pub(super) fn has_answered(&self) -> bool {
        self.shared.has_answered.load(Relaxed)
    }
}

impl tower::Service<Attempt<Request>> for Peer {
    type Response = Reply;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Reply, Failure>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        tower::Service::<Attempt<Request>>::poll_ready(&mut self.provider, cx)
    }

    fn call(&mut self, attempt: Attempt<Request>) -> Self::Future {
        let wants_load = attempt.wants_load();
        let reply = self.provider.call(attempt);
        if self.has_answered() && !wants_load {
            return reply;
        }
        let shared = self.shared.clone();
        shared.wants_load.fetch_or(wants_load, Relaxed);
        Box::pin(reply.inspect_ok(move |reply| {
            shared.has_answered.store(true, Relaxed);
            if let Some(load) = reply.attachment(LOAD).and_then(reported_load) {
                shared.status.report_load(load);
            }
        }))
    }
}

/// Reads `curTime:1700000000000,load:12.5`.
fn reported_load(report: &str) -> Option<f64> {
    report.split(',').find_map(|field| field.strip_prefix("load:")?.parse().ok()).filter(|load: &f64| load.is_finite())
}
