//! Calls that survive failing members without causing an avalanche.
//!
//! | Part | Its job |
//! |---|---|
//! | [`Member`], [`Status`] | One `tower::Service` at an address, and whether it can take calls now. |
//! | [`Directory`] | The list of members: fixed, or fed while running. |
//! | [`Request`], [`Attempt`] | What routers and balancers may know of a call, and what a member receives. |
//! | [`Failure`] | Why an attempt failed, and whether the call ran. |
//! | [`Settings`] | The [`Strategy`], the [`Balancer`], the deadline and the retries, for all methods or for one. |
//! | [`Routes`] | Tag and condition rules. |
//! | [`Cluster`] | Puts those together. [`Cluster::call`] drives a call; [`Cluster::pick`] only chooses a member. |
//!
//! ```
//! use std::future::{Ready, ready};
//! use std::task::{Context, Poll};
//!
//! use towline_cluster::{Attempt, Cluster, Directory, Failure, Member, Request, Settings};
//!
//! #[derive(Clone)]
//! struct Greet(&'static str);
//!
//! impl Request for Greet {
//!     fn method(&self) -> &str {
//!         "greet"
//!     }
//! }
//!
//! #[derive(Clone)]
//! struct Greeter {
//!     up: bool,
//! }
//!
//! impl tower::Service<Attempt<Greet>> for Greeter {
//!     type Response = String;
//!     type Error = Failure;
//!     type Future = Ready<Result<String, Failure>>;
//!
//!     fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
//!         Poll::Ready(if self.up { Ok(()) } else { Err(Failure::not_sent("connection refused")) })
//!     }
//!
//!     fn call(&mut self, attempt: Attempt<Greet>) -> Self::Future {
//!         ready(Ok(format!("hello, {}", attempt.request().0)))
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), towline_cluster::Error> {
//! let directory = Directory::fixed([
//!     Member::builder("10.0.0.1:20880", Greeter { up: false }).build(),
//!     Member::builder("10.0.0.2:20880", Greeter { up: true }).build(),
//! ]);
//! let settings = Settings::new().method("greet", Settings::new().idempotent(true));
//! let cluster = Cluster::builder("Greeter", directory).settings(settings).build();
//! assert_eq!(cluster.call(Greet("Ada")).await?.as_deref(), Some("hello, Ada"));
//! # Ok(())
//! # }
//! ```

mod balance;
mod budget;
mod call;
mod cluster;
mod counters;
mod directory;
mod error;
mod failback;
mod failure;
mod health;
mod lease;
mod member;
mod request;
mod ring;
mod route;
mod settings;
mod strategy;
mod view;
#[cfg(feature = "zookeeper")]
mod zookeeper;

pub use balance::Balancer;
pub use budget::Budget;
pub use cluster::{Cluster, ClusterBuilder};
pub use counters::{Counters, MemberCounters};
pub use directory::Directory;
pub use error::{Error, ErrorKind, FailedAttempt, ParseError};
pub use failure::{Failure, Outcome};
pub use health::Ejection;
pub use lease::Lease;
pub use member::{Member, MemberBuilder, Status};
pub use request::{Attempt, Request};
pub use route::{Condition, Routes, TagRule};
pub use settings::{Setting, Settings, Source};
pub use strategy::Strategy;

/// The cause of a failure, of any type.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/cluster.md")]
struct Manual;
