//! What applications hold: cheap handles to a connection's session and its send window.

mod browser;
mod connection;
mod consumer;
mod producer;
mod sender;
mod temporary;
mod transaction;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use towline_transport::Window;

pub use self::browser::Browser;
pub use self::connection::Connection;
pub(crate) use self::connection::Reach;
pub(crate) use self::consumer::Tap;
pub use self::consumer::{Consumer, Delivery};
pub use self::producer::{BatchConfirmation, Confirmation, Producer};
pub(crate) use self::sender::Sender;
pub use self::temporary::TemporaryDestination;
pub(crate) use self::transaction::Local;
pub use self::transaction::Transaction;
use crate::options::Settings;
use crate::session::clock::{Clock, RuntimeClock, after};
use crate::session::{Answer, Key, Session};
use crate::task::{Outgoing, Shared};
use crate::{Error, Outcome, Result};

/// The part of every handle that leads to its connection, which stays open for as long as any of these exists.
#[derive(Clone)]
pub(crate) struct Handle {
    core: Arc<Core>,
    /// Replaces the connection's timeouts.
    timeout: Option<Duration>,
}

struct Core {
    shared: Arc<Shared>,
    window: Window<Outgoing, Result<()>>,
}

impl Handle {
    pub(crate) fn with_timeout(&self, timeout: Duration) -> Self {
        Self { core: self.core.clone(), timeout: Some(timeout) }
    }

    pub(crate) fn session(&self) -> MutexGuard<'_, Session> {
        self.core.shared.session.lock()
    }

    pub(crate) fn window(&self) -> &Window<Outgoing, Result<()>> {
        &self.core.window
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.core.shared.settings
    }

    fn deadline(&self, default: Duration) -> Instant {
        after(RuntimeClock.now(), self.timeout.unwrap_or(default))
    }

    pub(crate) fn call_timeout(&self) -> Duration {
        self.timeout.unwrap_or(self.settings().call_timeout)
    }

    pub(crate) fn call_deadline(&self) -> Instant {
        self.deadline(self.settings().call_timeout)
    }

    pub(crate) fn lease(&self, key: Key) -> Lease {
        Lease { shared: self.core.shared.clone(), key }
    }

    /// Waits for the answer to a call, which has the outcome `if_late` when its deadline passes first.
    pub(crate) async fn wait<T>(
        &self,
        answer: Answer<T>,
        deadline: Instant,
        what: &str,
        if_late: Outcome,
    ) -> Result<T> {
        match tokio::time::timeout_at(deadline.into(), answer).await {
            Ok(answer) => answer.unwrap_or_else(|_| Err(Error::closed("connection").with_outcome(Outcome::Unknown))),
            Err(_) => Err(self.session().timeout(what).with_outcome(if_late)),
        }
    }

    async fn close(&self, lease: &Lease, what: &str) -> Result<()> {
        let Some(answer) = self.session().close_resource(lease.key)? else { return Ok(()) };
        self.wait(answer, self.call_deadline(), what, Outcome::Unknown).await
    }

    /// Has the connection close by `deadline`, without waiting for it.
    pub(crate) fn begin_close(&self, deadline: Instant) {
        self.session().close(deadline);
        self.core.window.close();
    }

    async fn flush(&self) -> Result<()> {
        let deadline = self.deadline(self.settings().send_timeout);
        match tokio::time::timeout_at(deadline.into(), self.core.window.flush()).await {
            Ok(()) => self.session().check_open().map_err(|error| error.with_outcome(Outcome::Unknown)),
            Err(_) => Err(self.session().timeout("sends to be confirmed").with_outcome(Outcome::Unknown)),
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

/// Closes a producer, a consumer or a temporary destination when it is dropped, which must not be under the lock.
pub(crate) struct Lease {
    shared: Arc<Shared>,
    key: Key,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shared.session.lock().release(self.key);
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(&self.key).finish()
    }
}

/// Runs its function when it is dropped: for what must be undone if a call is cancelled.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
