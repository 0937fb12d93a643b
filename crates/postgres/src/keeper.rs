//! Renews the lease and vacuums, on a thread and connections of their own, so that no commit holds them up.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tracing::warn;

use crate::connection::{Connection, within};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::session::{RETRY_PAUSE, TAKEN};
use crate::vacuum::Vacuum;
use crate::{Lease, schema};

/// Giving the lease back may take a fifth of its length, within these bounds. After that it is left to lapse.
const RELEASE_TIMEOUTS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));

/// Dropping it ends the lease, and then frees it for others.
pub(crate) struct Keeper {
    pub(crate) lease: Lease,
    pub(crate) vacuum: Arc<Vacuum>,
    thread: Option<JoinHandle<()>>,
}

impl Keeper {
    /// Goes on with the connection that took the lease, and the runtime that drives it.
    pub(crate) fn start(lease: Lease, connection: Connection, runtime: Runtime) -> Result<Self> {
        let vacuum = Arc::<Vacuum>::default();
        let (kept, asked) = (lease.clone(), vacuum.clone());
        let run = move || runtime.block_on(keep(&kept, connection, &asked));
        let thread = thread::Builder::new().name("lease".into()).spawn(run)?;
        Ok(Self { lease, vacuum, thread: Some(thread) })
    }

    pub(crate) fn release(&mut self) {
        self.lease.end("the store was closed");
        if let Some(thread) = self.thread.take() {
            thread.join().expect("the lease's thread does not panic");
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.release();
    }
}

async fn keep(lease: &Lease, connection: Connection, vacuum: &Vacuum) {
    let mut idle = Some(connection);
    tokio::select! {
        _ = lease.ended() => {}
        () = renew(lease, &mut idle) => {}
        never = vacuum.serve(lease.terms()) => match never {},
    }
    let (shortest, longest) = RELEASE_TIMEOUTS;
    _ = within((lease.terms().length / 5).clamp(shortest, longest), release(lease, idle)).await;
}

async fn release(lease: &Lease, idle: Option<Connection>) -> Result<()> {
    match idle {
        // It may have died since the last renewal.
        Some(connection) if schema::release(&connection, lease.epoch()).await.is_ok() => Ok(()),
        _ => schema::release(&lease.terms().connect().await?, lease.epoch()).await,
    }
}

/// Renews five times in a lease's length, which leaves time to give up on one silent connection and try another.
async fn renew(lease: &Lease, idle: &mut Option<Connection>) {
    let length = lease.terms().length;
    let (mut asked_at, mut is_failing) = (lease.taken_at(), false);
    loop {
        tokio::time::sleep_until((asked_at + if is_failing { RETRY_PAUSE } else { length / 5 }).into()).await;
        asked_at = Instant::now();
        let renewal = async {
            let connection = lease.terms().reuse(idle).await?;
            let is_renewed = within(length * 2 / 5, schema::renew(&connection, lease.epoch(), length)).await?;
            *idle = Some(connection);
            Ok(is_renewed)
        };
        let outcome: Result<bool> = renewal.await;
        match &outcome {
            Ok(true) => lease.extend(asked_at),
            Ok(false) => return drop(lease.end(TAKEN)),
            Err(error) if !is_failing => warn!("cannot renew the lease, and trying again: {error}"),
            Err(_) => {}
        }
        is_failing = outcome.is_err();
    }
}
