//! Waits until the store is this broker's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use towline_admin::LeaseStatus;
use towline_message::Text;
use towline_postgres::{Attempt, Candidate, Lease, PostgresError, PostgresUrl};
use towline_store::{Error, Journal, JournalError, Store};

use super::blocking;
use crate::config::Storage;

/// How often a standby looks, and so the most that it adds to a clean hand-over.
pub(super) const POLL: Duration = Duration::from_millis(100);

/// A store that no other broker has.
pub(super) struct Claim {
    pub(super) store: Box<dyn Store>,
    /// None for a folder, whose lock lasts as long as the process.
    pub(super) lease: Option<Lease>,
}

enum Answer {
    Ours(Claim),
    /// Why not, and for how long that is known to last at most.
    NotYet(String, Duration),
}

/// The lease, as the database last showed it.
enum Sighting {
    Ours(Lease),
    TheirsUntil(Instant),
}

#[derive(Clone)]
pub(super) struct Standby {
    storage: Arc<Storage>,
    name: Text,
    /// There once the database has let this broker in.
    candidate: Arc<Mutex<Option<Candidate>>>,
    sighting: Arc<Mutex<Option<Sighting>>>,
}

impl Standby {
    pub(super) fn new(storage: &Storage, name: &Text) -> Self {
        if let (Some(folder), Some(_)) = (&storage.data, &storage.database) {
            tracing::warn!("the data folder {} is not used, since the store is in PostgreSQL", folder.display());
        }
        Self {
            storage: Arc::new(storage.clone()),
            name: name.clone(),
            candidate: Arc::default(),
            sighting: Arc::default(),
        }
    }

    pub(super) fn lease(&self) -> LeaseStatus {
        match &*self.sighting.lock() {
            Some(Sighting::Ours(lease)) if lease.is_held() => {
                LeaseStatus { own_epoch: Some(lease.epoch()), remaining: lease.remaining() }
            }
            Some(Sighting::TheirsUntil(end)) => {
                LeaseStatus { own_epoch: None, remaining: end.saturating_duration_since(Instant::now()) }
            }
            _ => LeaseStatus::default(),
        }
    }

    /// Tells `report` each new reason for waiting.
    pub(super) async fn claim(&self, report: impl Fn(&str)) -> Result<Claim, Error> {
        let mut told = String::new();
        loop {
            let standby = self.clone();
            let (why, at_most) = match blocking(move || standby.ask()).await? {
                Answer::Ours(claim) => return Ok(claim),
                Answer::NotYet(why, at_most) => (why, at_most),
            };
            if why != told {
                tracing::info!("standing by: {why}");
                report(&why);
                told = why;
            }
            tokio::time::sleep(POLL.min(at_most)).await;
        }
    }

    fn ask(&self) -> Result<Answer, Error> {
        let Some(url) = &self.storage.database else { return self.ask_folder() };
        self.ask_database(url).map_err(|error| Error::Failed(format!("{url}: {error}").into()))
    }

    fn ask_folder(&self) -> Result<Answer, Error> {
        match Journal::open(&self.storage.folder()) {
            Ok(journal) => Ok(Answer::Ours(Claim { store: Box::new(journal), lease: None })),
            Err(Error::Failed(cause))
                if self.storage.standby && matches!(cause.downcast_ref(), Some(JournalError::Locked(_))) =>
            {
                Ok(Answer::NotYet(cause.to_string(), POLL))
            }
            Err(error) => Err(error),
        }
    }

    /// A database that has never let this broker in is taken for a wrong setting, and later for one that is away.
    fn ask_database(&self, url: &PostgresUrl) -> Result<Answer, PostgresError> {
        let mut known = self.candidate.lock();
        let candidate = match &mut *known {
            Some(candidate) => candidate,
            None => match Candidate::connect(url, &self.name, self.storage.lease) {
                Err(error) if error.is_starting() => return Ok(Answer::NotYet(error.to_string(), POLL)),
                candidate => known.insert(candidate?),
            },
        };
        match candidate.try_take() {
            Ok(Attempt::Taken(store)) => {
                tracing::info!("took the lease of {url}, as epoch {}", store.lease().epoch());
                *self.sighting.lock() = Some(Sighting::Ours(store.lease().clone()));
                Ok(Answer::Ours(Claim { lease: Some(store.lease().clone()), store }))
            }
            Ok(Attempt::Held { by, remaining }) => {
                *self.sighting.lock() = Some(Sighting::TheirsUntil(Instant::now() + remaining));
                Ok(Answer::NotYet(format!("{by} holds the lease"), remaining))
            }
            Err(error) if error.is_transient() => Ok(Answer::NotYet(error.to_string(), POLL)),
            Err(error) => Err(error),
        }
    }
}
