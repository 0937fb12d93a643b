//! Starts real brokers and faulty networks on loopback, for tests.
//!
//! | Item | What it is |
//! |---|---|
//! | [`Broker`] | Towline, ActiveMQ Classic or Artemis as a process that can be killed and restarted |
//! | [`Api`] | A client of Towline's HTTP API |
//! | [`ZooKeeper`] | Debian's ZooKeeper, which can be killed, restarted and made to expire sessions |
//! | [`Postgres`] | Debian's PostgreSQL, which can be crashed and restarted |
//! | [`Prometheus`] | Debian's Prometheus |
//! | [`Daemon`] | Any other server |
//! | [`Certificates`] | A certificate authority with a server's and a client's certificate |
//! | [`Proxy`] | A network that delays, cuts, black-holes or loses replies |
//! | [`Port`] | A port that refuses connections |
//! | [`dubbo`] | Dubbo providers that can be stalled, killed and stopped, and a Java consumer |
//! | [`java`] | ActiveMQ's Jakarta client, which sends and checks messages of every type |
//!
//! ```no_run
//! use towline_testbed::{Broker, Kind, Proxy};
//!
//! for kind in Kind::ALL {
//!     let broker = Broker::start(kind);
//!     let proxy = Proxy::start(broker.address());
//!     // Connect to `proxy.url()`, then:
//!     proxy.lose_replies();
//!     // Send "order 7", then:
//!     proxy.await_forwarded(b"order 7");
//!     broker.restart();
//!     proxy.heal();
//! }
//! ```
//!
//! Every call blocks until its event has happened, and panics with the cause if it fails or outlasts [`PATIENCE`].
//! Where a client must keep running meanwhile, give it a multi-threaded runtime.
//!
//! A JVM takes seconds to start, so tests that do not kill their broker should use [`Broker::shared`], each with
//! destinations of its own. All processes end, and their folders go, when the test process does, however it ends.
//!
//! The programs are built at their first use: Towline with Cargo, unless `TOWLINE_BINARY` names a binary, and
//! `tests/java/peers` with Maven.

mod api;
mod broker;
mod certificates;
mod daemon;
pub mod dubbo;
pub mod java;
mod port;
mod postgres;
mod process;
mod programs;
mod prometheus;
mod proxy;
mod sockets;
mod zookeeper;

use std::time::Duration;

pub use api::Api;
pub use broker::{Broker, Builder, Kind};
pub use certificates::Certificates;
pub use daemon::Daemon;
pub use port::Port;
pub use postgres::Postgres;
pub use prometheus::Prometheus;
pub use proxy::{Proxy, Traffic};
pub use zookeeper::ZooKeeper;

/// How long to wait for an event before a test fails. It allows for several JVMs that start at once on two cores.
pub const PATIENCE: Duration = Duration::from_secs(120);
