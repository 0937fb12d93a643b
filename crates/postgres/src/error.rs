use std::error::Error as _;
use std::time::Duration;
use std::{io, iter};

use bytes::Bytes;
use tokio_postgres::error::SqlState;

pub(crate) type Result<T, E = PostgresError> = std::result::Result<T, E>;

/// What `apply` raises for a step that is not the next one of the current epoch.
const OUT_OF_TURN: &str = "TL001";

/// Why a store could not be opened, or can no longer be used. [`towline_store::Error::Failed`] holds one of these.
///
/// None of them shows a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PostgresError {
    /// The URL is malformed, or names a file that cannot be used.
    #[error("the PostgreSQL URL {0}")]
    Url(String),
    /// The server refused, or the connection failed.
    #[error("PostgreSQL: {}", describe(.0))]
    Database(#[from] tokio_postgres::Error),
    /// The server did not answer.
    #[error("PostgreSQL did not answer within {0:?}")]
    Silent(Duration),
    /// The group has never had a store in this database.
    #[error("the database has no store for the group {0:?}")]
    NoStore(String),
    /// Another role made the group's tables.
    #[error("permission denied: the group's tables belong to the role {0:?}; connect as that role")]
    NotOwner(String),
    /// A later release wrote the schema.
    #[error("the schema has version {found}, which is newer than version {known} that this release reads")]
    NewerSchema {
        /// The version that it states.
        found: i32,
        /// The version that this release reads.
        known: i32,
    },
    /// The lease has ended. Whoever takes it next finds all that was synced.
    #[error("the lease has ended: {0}")]
    Deposed(String),
    /// Rows that were once committed have changed.
    #[error("the store in PostgreSQL is damaged: {0}")]
    Damaged(String),
    /// A message would not fit in a row.
    #[error("{0} bytes are too many for one message in PostgreSQL, whose limit is 1000 MB")]
    TooLarge(usize),
    /// A snapshot was asked to write.
    #[error("a snapshot cannot be changed")]
    ReadOnly,
    /// The process lacks a thread or a file descriptor.
    #[error(transparent)]
    System(#[from] io::Error),
}

impl PostgresError {
    /// Whether time alone may mend it, so that a broker should try again rather than end.
    pub fn is_transient(&self) -> bool {
        // Connections, resources, operators, the server's system, conflicts, locks and a database that is shut for
        // maintenance, and a primary turned replica.
        const STATES: [&str; 8] = ["08", "53", "57", "58", "40", "55", "25006", OUT_OF_TURN];
        match self {
            Self::Database(error) => {
                error.code().is_none_or(|state| STATES.iter().any(|start| state.code().starts_with(start)))
            }
            Self::Silent(_) | Self::Deposed(_) => true,
            _ => false,
        }
    }

    /// Whether the server is there, but is starting or stopping.
    pub fn is_starting(&self) -> bool {
        matches!(self, Self::Database(error) if error.code() == Some(&SqlState::CANNOT_CONNECT_NOW))
    }
}

/// A row that fails its checksum, and that no broker may serve without.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DamagedRow {
    /// The keyed record with this key.
    #[error("the record {} fails its checksum", .0.escape_ascii())]
    Record(Bytes),
    /// The shelf with this id.
    #[error("the shelf {0} fails its checksum")]
    Shelf(i64),
}

impl From<DamagedRow> for PostgresError {
    fn from(row: DamagedRow) -> Self {
        Self::Damaged(format!("{row}; `towline store salvage` saves the rest"))
    }
}

impl From<PostgresError> for towline_store::Error {
    fn from(error: PostgresError) -> Self {
        Self::Failed(error.into())
    }
}

/// The library keeps the cause out of an error's own text. The server's detail is left out, since it may quote rows.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    if let Some(refusal) = error.as_db_error() {
        return refusal.message().to_owned();
    }
    let causes = iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
