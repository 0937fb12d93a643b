//! Retries in the background, for calls that have already returned.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout};
use tower::Service;
use tracing::Instrument;

use crate::call::Call;
use crate::cluster::Core;
use crate::settings::Policy;
use crate::{Attempt, Cluster, Error, ErrorKind, Failure, Request};

/// A call that has not got through. However it ends, short of delivery, it is counted and logged: even when the
/// runtime stops.
struct Held {
    core: Arc<Core>,
    /// `None` once it is delivered.
    error: Option<Error>,
    reason: String,
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(error) = &self.error {
            self.core.tally.dropped.add_one();
            tracing::warn!(reason = self.reason, error = error.to_string(), "failback dropped a call");
        }
    }
}

/// Takes on a call whose first attempt failed with `error`.
pub(crate) fn hold<S, R>(cluster: &Cluster<S>, request: &R, policy: &Policy, error: Error)
where
    R: Request + Clone + Send + Sync + 'static,
    S: Service<Attempt<R>, Response: Send, Error: Into<Failure>, Future: Send> + Clone + Send + Sync + 'static,
{
    let room = match obstacle(&error, policy) {
        Some(kind) => Err(kind.to_string()),
        None if policy.retries() == 0 => Err(ErrorKind::Exhausted.to_string()),
        None => Arc::clone(&cluster.0.failback_room).try_acquire_owned().map_err(|_| "too many are waiting".into()),
    };
    let mut held = Held { core: Arc::clone(&cluster.0.core), error: Some(error), reason: "the runtime stopped".into() };
    match room {
        Ok(room) => {
            tokio::spawn(deliver(cluster.clone(), request.clone(), policy.clone(), held, room).in_current_span());
        }
        Err(reason) => held.reason = reason,
    }
}

fn obstacle(error: &Error, policy: &Policy) -> Option<ErrorKind> {
    match error.kind() {
        kind @ (ErrorKind::Business | ErrorKind::Permanent) => Some(kind),
        _ => (!policy.may_repeat(error.outcome())).then_some(ErrorKind::NotIdempotent),
    }
}

/// The interval and the limit on held calls bound these retries, so they do not draw on the budget.
async fn deliver<S, R>(cluster: Cluster<S>, request: R, policy: Policy, mut held: Held, _room: OwnedSemaphorePermit)
where
    R: Request + Clone,
    S: Service<Attempt<R>, Error: Into<Failure>> + Clone,
{
    let mut reason = ErrorKind::Exhausted;
    for earlier in 1..=policy.retries() {
        if timeout(held.core.options.failback_interval, cluster.closed()).await.is_ok() {
            reason = ErrorKind::Closed;
            break;
        }
        let mut call = Call::new(&cluster, &request);
        (call.deadline, call.launched) = (call.began + policy.timeout, earlier);
        call.tried.extend(held.error.iter().flat_map(Error::attempts).map(|attempt| Arc::clone(&attempt.address)));
        let now = Instant::now();
        let Ok(route) = call.reroute(now) else { continue };
        let index = call.choose(&route, &policy, now);
        let lease = call.lease(route, index, now);
        held.core.tally.retries.add_one();
        let result = call.attempt(&lease, &policy, false).await;
        if call.settle(lease, result).is_some() {
            held.error = None;
            return;
        }
        let kind = call.last_word(&policy);
        if let Some(kind) = obstacle(held.error.insert(call.error(kind)), &policy) {
            reason = kind;
            break;
        }
    }
    held.reason = reason.to_string();
}
