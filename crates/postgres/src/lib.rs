//! A [`Store`](towline_store::Store) in PostgreSQL that several brokers share. `docs/postgresql.md` has the design.
//!
//! A [`Candidate`] takes a group's [`Lease`] when it is free, and so gets the [`PostgresStore`]. A [`Snapshot`] reads
//! a store that somebody else may hold.
//!
//! Every call blocks, so none of these but the lease may be used on a thread that runs async tasks.

mod candidate;
mod connection;
mod entries;
mod error;
mod expired;
mod keeper;
mod lease;
mod pending;
mod reading;
mod runtime;
mod schema;
mod session;
mod shelves;
mod snapshot;
mod step;
mod store;
mod tls;
mod url;
mod vacuum;

pub use candidate::{Attempt, Candidate};
pub use error::{DamagedRow, PostgresError};
pub use lease::Lease;
pub use snapshot::Snapshot;
pub use store::PostgresStore;
pub use url::PostgresUrl;
