//! What a route knows of its caller, and the one way to make a change.

use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use parking_lot::Mutex;
use towline_broker::Operator;
use towline_message::Text;

use crate::admin::{Serving, Shared};
use crate::answer::Refusal;
use crate::reading::cut;
use crate::{Backend, Caller, Role};

/// How much of a target or a cause goes into the log.
const MAX_LOGGED_BYTES: usize = 1 << 10;

/// Whoever the guard has let in. A route that takes this answers on a standby too.
#[derive(Clone)]
pub(crate) struct Visitor {
    pub(crate) caller: Caller,
    pub(crate) peer: SocketAddr,
    /// Why this request may change nothing, if it may have come from another site's page.
    suspicion: Option<Refusal>,
    /// The messages that the change under way has affected.
    count: Arc<Mutex<Option<u64>>>,
}

/// A visitor to a broker that serves. A route that takes this answers 503 otherwise.
#[derive(Clone)]
pub(crate) struct Visit {
    visitor: Visitor,
    /// Makes all checks of rights.
    pub(crate) operator: Operator,
    pub(crate) backend: Backend,
}

impl Visitor {
    pub(crate) fn new(caller: Caller, peer: SocketAddr, suspicion: Option<Refusal>) -> Self {
        Self { caller, peer, suspicion, count: Arc::default() }
    }

    /// Does `work` unless the request may be another site's, and writes the audit line, even if it is cut short.
    pub(crate) async fn change<T, E: Into<Refusal>>(
        &self,
        action: &str,
        target: impl Display,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Refusal> {
        let mut audit = Audit { visitor: self, action, target: target.to_string(), outcome: None };
        let outcome = match &self.suspicion {
            Some(refusal) => Err(refusal.clone()),
            None => work.await.map_err(Into::into),
        };
        audit.outcome = Some(outcome.as_ref().map(drop).map_err(Refusal::clone));
        outcome
    }

    /// Adds messages to the count in the audit line of the change under way.
    pub(crate) fn count(&self, messages: u64) {
        *self.count.lock().get_or_insert(0) += messages;
    }
}

struct Audit<'a> {
    visitor: &'a Visitor,
    action: &'a str,
    target: String,
    outcome: Option<Result<(), Refusal>>,
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        let Visitor { caller, peer, count, .. } = self.visitor;
        let (outcome, cause) = match &self.outcome {
            Some(Ok(())) => ("done", None),
            Some(Err(refusal)) if refusal.status().is_client_error() => ("refused", Some(refusal.cause())),
            Some(Err(refusal)) => ("unknown", Some(refusal.cause())),
            None => ("unknown", Some("the request ended first")),
        };
        let (user, action, count) = (caller.user.as_deref(), self.action, count.lock().take());
        let (target, cause) = (cut(&self.target, MAX_LOGGED_BYTES), cause.map(|it| cut(it, MAX_LOGGED_BYTES)));
        tracing::info!(user, %peer, action, target, outcome, count, cause, "audit");
    }
}

impl Deref for Visit {
    type Target = Visitor;

    fn deref(&self) -> &Visitor {
        &self.visitor
    }
}

impl FromRequestParts<Arc<Shared>> for Visitor {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, _: &Arc<Shared>) -> Result<Self, Refusal> {
        let unguarded = || Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "this route is not behind the login");
        head.extensions.get().cloned().ok_or_else(unguarded)
    }
}

impl FromRequestParts<Arc<Shared>> for Visit {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let visitor = Visitor::from_request_parts(head, shared).await?;
        let Serving(backend) = Serving::from_request_parts(head, shared).await?;
        let Caller { user, role } = &visitor.caller;
        let operator = backend.broker.operator(user.as_deref().map(Text::from), *role == Role::Viewer);
        Ok(Self { visitor, operator, backend })
    }
}
