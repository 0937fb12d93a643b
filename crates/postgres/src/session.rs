//! The holder's connection, which outlasts a lost socket and a restart of the server.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tracing::{error, warn};

use crate::connection::{Connection, within};
use crate::error::{PostgresError, Result};
use crate::runtime::Runtime;
use crate::{Lease, schema};

pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(50);
pub(crate) const TAKEN: &str = "another process has taken it";

pub(crate) struct Session {
    connection: Option<Connection>,
    lease: Lease,
    /// The last step that is known to have been made.
    pub(crate) step: i64,
    /// The step at which an open transaction began. While there is one, no other connection can take this one's place.
    pub(crate) begun_at: Option<i64>,
    runtime: Runtime,
}

impl Session {
    pub(crate) fn open(lease: Lease) -> Result<Self> {
        let runtime = Runtime::new()?;
        let connection = Some(runtime.block_on(lease.while_held(lease.terms().connect()))?);
        Ok(Self { connection, lease, step: 0, begun_at: None, runtime })
    }

    /// Does work that changes nothing.
    pub(crate) fn read<T>(&mut self, work: impl AsyncFn(&mut Connection) -> Result<T>) -> Result<T> {
        self.run(Duration::ZERO, async |connection, _| work(connection).await)
    }

    /// Commits the open transaction, if there is one. If the reply is lost, the outcome is looked up.
    pub(crate) fn commit(&mut self) -> Result<()> {
        let (last, Some(begun_at)) = (self.step, self.begun_at.take()) else { return Ok(()) };
        self.step = begun_at;
        let is_open = Cell::new(true);
        let lease = self.lease.clone();
        self.run(Duration::ZERO, async |connection, committed| match is_open.replace(false) {
            true => connection.run("COMMIT").await,
            false if committed == last => Ok(()),
            false => Err(lease.end("the connection was lost, and its transaction with it")),
        })?;
        self.step = last;
        Ok(())
    }

    /// Does `work`, on new connections if need be, for as long as the lease lasts. It is told the last step that the
    /// database has, which may be its own. Any failure ends the lease, since memory and database may now disagree.
    ///
    /// A connection that is silent for a lease's length, and for as long as `work` `may_take`, is given up.
    pub(crate) fn run<T>(
        &mut self,
        may_take: Duration,
        work: impl AsyncFn(&mut Connection, i64) -> Result<T>,
    ) -> Result<T> {
        let Self { connection: idle, lease, step: known_step, begun_at, runtime } = self;
        let mut attempt = async || {
            let (mut connection, step) = match idle.take() {
                Some(connection) => (connection, *known_step),
                None => resume(lease, *known_step).await?,
            };
            let outcome = work(&mut connection, step).await?;
            *idle = Some(connection);
            Ok(outcome)
        };
        let outcome = runtime.block_on(lease.while_held(async {
            if begun_at.is_some() { attempt().await } else { persist(lease, may_take, attempt).await }
        }));
        outcome.inspect_err(|failure| _ = lease.end(&failure.to_string()))
    }
}

async fn persist<T>(lease: &Lease, may_take: Duration, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let length = lease.terms().length;
    let (mut patience, mut failing_since) = (length + may_take, None);
    loop {
        let failure = match within(patience, attempt()).await {
            Err(failure) if failure.is_transient() && lease.is_held() => failure,
            outcome => return outcome,
        };
        let since = failing_since.get_or_insert_with(|| {
            warn!("nothing is confirmed until the store is back: {failure}");
            Instant::now()
        });
        if matches!(failure, PostgresError::Silent(_)) {
            // It may only have been slow.
            patience *= 2;
        } else if since.elapsed() > length {
            // Renewals may go on while writes cannot, and another broker may have better luck.
            return Err(lease.end(&failure.to_string()));
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// Connects again, and returns the last step that committed.
async fn resume(lease: &Lease, known_step: i64) -> Result<(Connection, i64)> {
    let connection = lease.terms().connect().await?;
    let step = schema::look_up_step(&connection, lease.epoch()).await?.ok_or_else(|| lease.end(TAKEN))?;
    if step < known_step {
        error!("PostgreSQL has lost {} confirmed commits: is its replication synchronous?", known_step - step);
        return Err(lease.end("the database has gone back in time"));
    }
    Ok((connection, step))
}
