//! Asks for the lease.

use std::mem;
use std::time::{Duration, Instant};

use crate::connection::{Connection, within};
use crate::error::{PostgresError, Result};
use crate::keeper::Keeper;
use crate::lease::Terms;
use crate::runtime::Runtime;
use crate::{Lease, PostgresStore, PostgresUrl, schema};

/// How long a server may take over a question that needs no work.
const PATIENCE: Duration = Duration::from_secs(5);
/// Settings that no session can change, each with what is at risk while it is off.
const SAFEGUARDS: [(&str, &str); 2] = [
    ("fsync", "a crash of its machine can lose confirmed messages"),
    ("data_checksums", "damage to its indexes can hide messages unnoticed"),
];

/// A process that wants a group's store.
pub struct Candidate {
    idle: Option<Connection>,
    terms: Terms,
    runtime: Runtime,
}

/// What came of asking for the lease.
pub enum Attempt {
    /// The lease is ours for as long as the store is open.
    Taken(Box<PostgresStore>),
    /// Another process has it.
    Held {
        /// What the holder calls itself.
        by: String,
        /// How long it lasts unless it is renewed.
        remaining: Duration,
    },
}

impl Candidate {
    /// Logs in, and checks its rights and the schema's version. A group that is new gets a lease for the taking.
    ///
    /// `name` is for people: two candidates of one name are still told apart.
    pub fn connect(url: &PostgresUrl, name: &str, lease_length: Duration) -> Result<Self> {
        let holder = format!("{} ({})", name.escape_debug(), uuid::Uuid::new_v4().simple());
        let (terms, runtime) = (Terms { url: url.clone(), holder, length: lease_length }, Runtime::new()?);
        let connection = runtime.block_on(async {
            let mut connection = terms.connect().await?;
            within(PATIENCE, prepare(&mut connection, url)).await.map(|()| connection)
        })?;
        Ok(Self { idle: Some(connection), terms, runtime })
    }

    /// Takes the lease if it is free, brings the schema up to date, and opens the store. It never waits for a holder.
    ///
    /// After an error that [is transient](PostgresError::is_transient), or once the store is gone, ask again.
    pub fn try_take(&mut self) -> Result<Attempt> {
        let Self { idle, terms, runtime } = self;
        let (connection, lease) = runtime.block_on(async {
            let mut connection = terms.reuse(idle).await?;
            let lease = loop {
                let state = within(PATIENCE.min(terms.length), schema::state(&mut connection)).await?;
                if let Some((by, remaining)) = state.rival {
                    break Err(Attempt::Held { by, remaining });
                }
                let asked_at = Instant::now();
                if let Some(epoch) = within(PATIENCE.max(terms.length), schema::take(&connection, terms.length)).await?
                {
                    break Ok(Lease::new(terms.clone(), epoch, asked_at));
                }
            };
            Ok::<_, PostgresError>((connection, lease))
        })?;
        match lease {
            Ok(lease) => {
                // A new connection might take longer than the lease lasts, as when the URL's first host is down.
                let keeper = Keeper::start(lease, connection, mem::replace(runtime, Runtime::new()?))?;
                Ok(Attempt::Taken(PostgresStore::open(keeper)?.into()))
            }
            Err(held) => {
                *idle = Some(connection);
                Ok(held)
            }
        }
    }
}

async fn prepare(connection: &mut Connection, url: &PostgresUrl) -> Result<()> {
    match schema::owner(connection, url).await? {
        None => schema::create(connection, url).await?,
        Some((owner, false)) => return Err(PostgresError::NotOwner(owner)),
        Some((_, true)) => {}
    }
    for (setting, risk) in SAFEGUARDS {
        let if_off = format!("SELECT 1 WHERE current_setting('{setting}') = 'off'");
        if connection.run_for_number(&if_off).await?.is_some() {
            tracing::warn!("PostgreSQL runs with {setting} = off: {risk}");
        }
    }
    schema::state(connection).await.map(drop)
}
