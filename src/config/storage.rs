//! Where the broker keeps its messages, and whether others may take its place there.

use std::path::PathBuf;
use std::time::Duration;

use towline_postgres::{Lease, PostgresUrl};

use super::problem::Problem;
use super::table::Table;
use super::{Flags, values};
use crate::arguments::is_url;

/// A shorter one would lapse over one slow sync.
const SHORTEST_LEASE: Duration = Duration::from_millis(500);
const LONGEST_LEASE: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Storage {
    /// None if no folder is named.
    pub(crate) data: Option<PathBuf>,
    pub(crate) standby: bool,
    /// It beats the folder.
    pub(crate) database: Option<PostgresUrl>,
    pub(crate) lease: Duration,
}

impl Storage {
    pub(super) fn read(file: &Table, flags: &Flags) -> Result<Self, Problem> {
        // The flag's parser would quote the URL, password and all.
        let flagged = flags.store.as_deref().map(str::parse).transpose();
        let flagged = flagged.map_err(|error| Problem::new(None, format!("--store: {error}")))?;
        let database = flagged.or(file.get("store", str::parse::<PostgresUrl>)?);
        let lease = flags.lease.or(file.get("lease", lease)?);
        if lease.is_some() && database.is_none() {
            return Err(file.blame("lease", "`lease` is for PostgreSQL: set `store` or --store"));
        }
        let data = flags.data.clone().or(file.path("data")?);
        // Each broker of a pair would make a folder of that name, and serve alone.
        if data.as_deref().is_some_and(is_url) {
            return Err(Problem::new(
                None,
                "`data` and --data name a folder; a PostgreSQL URL goes in `store` or --store",
            ));
        }
        Ok(Self {
            data,
            standby: flags.standby.or(file.get("standby", values::boolean)?).unwrap_or(false),
            database,
            lease: lease.unwrap_or(Lease::DEFAULT_LENGTH),
        })
    }

    /// The journal's folder.
    pub(crate) fn folder(&self) -> PathBuf {
        self.data.clone().unwrap_or("data".into())
    }

    /// Whether another broker may be serving the store, or waiting to.
    pub(crate) fn is_shared(&self) -> bool {
        self.standby || self.database.is_some()
    }
}

pub(super) fn lease(text: &str) -> Result<Duration, &'static str> {
    let length = values::duration(text).ok().filter(|length| (SHORTEST_LEASE..=LONGEST_LEASE).contains(length));
    length.ok_or("give a time from 500ms to 1h, with a unit")
}
