//! Fills a group's store in PostgreSQL, as its lease's holder and in one transaction.

use std::thread;
use std::time::Duration;

use towline_postgres::{Attempt, Candidate, PostgresError, PostgresStore, PostgresUrl, Snapshot};
use towline_store::Store;

use crate::failure::Failure;

/// If the import is killed, this is how long the group stays shut.
const LEASE: Duration = Duration::from_secs(5);
/// Lets the database's clock pass the end of a lease too.
const MARGIN: Duration = Duration::from_millis(100);

pub(super) fn import<T>(
    url: &PostgresUrl,
    fill: impl FnOnce(&mut dyn Store) -> Result<T, Failure>,
) -> Result<T, Failure> {
    // Taking the lease is a change already, so look first.
    match Snapshot::open(url) {
        Err(PostgresError::NoStore(_)) => {}
        present => require_empty(&mut present.map_err(Failure::failed)?, url)?,
    }
    let mut store = take(url)?;
    require_empty(&mut *store, url)?;
    store.begin()?;
    let result = fill(&mut *store)?;
    store.close()?;
    Ok(result)
}

fn require_empty(store: &mut dyn Store, url: &PostgresUrl) -> Result<(), Failure> {
    let is_empty = store.lists()?.is_empty() && store.records(b"")?.is_empty();
    if is_empty { Ok(()) } else { Err(Failure::failed(format_args!("the store in {url} is not empty"))) }
}

/// Waits out one lease, since its holder may be an import that was killed.
fn take(url: &PostgresUrl) -> Result<Box<PostgresStore>, Failure> {
    let mut candidate = Candidate::connect(url, "towline store import", LEASE).map_err(Failure::failed)?;
    let mut attempt = candidate.try_take().map_err(Failure::failed)?;
    if let Attempt::Held { by, remaining } = attempt {
        tracing::info!("waiting {remaining:.1?} for the lease of {by} to end");
        thread::sleep(remaining + MARGIN);
        attempt = candidate.try_take().map_err(Failure::failed)?;
    }
    match attempt {
        Attempt::Taken(store) => Ok(store),
        Attempt::Held { by, .. } => Err(Failure::failed(format_args!("the store in {url} is in use by {by}"))),
    }
}
