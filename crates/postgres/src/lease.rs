//! What the holder knows of its lease.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::PostgresUrl;
use crate::connection::Connection;
use crate::error::{PostgresError, Result};

/// The right to serve a group, for as long as it is renewed. A handle, cheap to clone and to ask from any thread.
///
/// The database times the lease by its own clock. The holder gives it up a tenth of its length sooner by a monotonic
/// clock, counting from before it asked, so no two clocks are ever compared.
#[derive(Clone)]
pub struct Lease(Arc<Shared>);

struct Shared {
    terms: Terms,
    epoch: i64,
    start: Instant,
    /// In microseconds from the start. Zero once the lease has ended.
    deadline: AtomicU64,
    /// Why it ended.
    cause: watch::Sender<Option<String>>,
}

/// Who asks for which lease.
#[derive(Clone)]
pub(crate) struct Terms {
    pub(crate) url: PostgresUrl,
    pub(crate) holder: String,
    pub(crate) length: Duration,
}

impl Terms {
    pub(crate) async fn connect(&self) -> Result<Connection> {
        Connection::open_as(&self.url, &self.holder).await
    }

    /// Takes the idle connection, or makes one. The caller puts it back only once it has answered.
    pub(crate) async fn reuse(&self, idle: &mut Option<Connection>) -> Result<Connection> {
        match idle.take() {
            Some(connection) => Ok(connection),
            None => self.connect().await,
        }
    }
}

impl Lease {
    /// The length that a lease has unless one is named.
    pub const DEFAULT_LENGTH: Duration = Duration::from_secs(5);

    pub(crate) fn new(terms: Terms, epoch: i64, asked_at: Instant) -> Self {
        let (deadline, cause) = (AtomicU64::new(1), watch::Sender::new(None));
        let lease = Self(Arc::new(Shared { terms, epoch, start: asked_at, deadline, cause }));
        lease.extend(asked_at);
        lease
    }

    /// Rises each time that the lease is taken.
    pub fn epoch(&self) -> i64 {
        self.0.epoch
    }

    /// Whether it is certain that nobody else serves the group. This reads the clock, so it is right even in a
    /// process that has just been thawed.
    pub fn is_held(&self) -> bool {
        Instant::now() < self.deadline()
    }

    /// How long it stays held unless it is renewed.
    pub fn remaining(&self) -> Duration {
        self.deadline().saturating_duration_since(Instant::now())
    }

    /// Waits until the lease has ended for good, and says why.
    pub async fn ended(&self) -> String {
        let mut cause = self.0.cause.subscribe();
        loop {
            if let Some(cause) = &*cause.borrow_and_update() {
                return cause.clone();
            }
            _ = tokio::time::timeout_at(self.deadline().into(), cause.changed()).await;
            if !self.is_held() {
                self.lapse();
            }
        }
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.0.terms
    }

    pub(crate) fn taken_at(&self) -> Instant {
        self.0.start
    }

    /// Notes a renewal. A lease that has ended stays so.
    pub(crate) fn extend(&self, asked_at: Instant) {
        let deadline = (asked_at - self.0.start + self.terms().length * 9 / 10).as_micros() as u64;
        _ = self.0.deadline.try_update(Ordering::SeqCst, Ordering::SeqCst, |old| (old > 0).then_some(deadline));
    }

    /// The first cause stands.
    pub(crate) fn end(&self, cause: &str) -> PostgresError {
        let mut first = String::new();
        self.0.cause.send_modify(|known| {
            self.0.deadline.store(0, Ordering::SeqCst);
            first.clone_from(known.get_or_insert_with(|| cause.into()));
        });
        PostgresError::Deposed(first)
    }

    pub(crate) fn lapse(&self) -> PostgresError {
        self.end("it could not be renewed in time")
    }

    /// Does `work`, unless the lease ends first.
    pub(crate) async fn while_held<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            cause = self.ended() => Err(PostgresError::Deposed(cause)),
        }
    }

    fn deadline(&self) -> Instant {
        self.0.start + Duration::from_micros(self.0.deadline.load(Ordering::SeqCst))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: Duration = Duration::from_secs(1000);

    fn lease(asked_at: Instant) -> Lease {
        let terms = Terms { url: "postgres://db/mq".parse().unwrap(), holder: String::new(), length: LENGTH };
        Lease::new(terms, 1, asked_at)
    }

    #[test]
    fn the_holder_stops_a_tenth_early_counting_from_when_it_asked() {
        let asked_at = Instant::now();
        let lease = lease(asked_at);
        assert_eq!(lease.deadline(), asked_at + Duration::from_secs(900));
        lease.extend(asked_at + Duration::from_secs(200));
        assert_eq!(lease.deadline(), asked_at + Duration::from_secs(1100));
    }

    #[test]
    fn a_late_renewal_does_not_revive_a_lease_that_has_ended() {
        let lease = lease(Instant::now());
        assert!(lease.is_held());
        lease.lapse();
        lease.extend(Instant::now());
        assert!(!lease.is_held());
    }
}
