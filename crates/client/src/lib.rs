//! A client for Towline, ActiveMQ Classic and Artemis that fails over and pipelines its sends.
//!
//! ```no_run
//! # async fn example() -> towline_client::Result<()> {
//! let connection = towline_client::connect("failover:(tcp://east:61616,tcp://west:61616)").await?;
//!
//! let producer = connection.producer("orders").await?;
//! let confirmation = producer.send("2 crates").await?; // In the window.
//! confirmation.await?; // On the broker's disk.
//!
//! let mut consumer = connection.consumer("orders").await?;
//! while let Some(delivery) = consumer.next().await {
//!     println!("{}", delivery?.text()?);
//! }
//! connection.close().await
//! # }
//! ```
//!
//! A `cluster:(…)` URL spreads the same calls over several brokers. With the feature `zookeeper`, it and
//! `discovery:(…)` find the brokers in a registry.
//!
//! Every call ends by its deadline, 30 s unless [set](ConnectOptions::timeout) for the connection or
//! [for a handle](Connection::with_timeout). Its [`Error`] says whether it was [not done or may have been](Outcome).

mod cluster;
mod discovery;
mod error;
mod event;
mod handle;
#[cfg(feature = "unstable-internals")]
#[doc(hidden)]
pub mod internals;
mod message;
mod options;
mod session;
mod task;
mod wire;

pub use bytes::Bytes;
pub use error::{Error, ErrorKind, Outcome, Result};
pub use event::{Event, Events};
pub use handle::{
    BatchConfirmation, Browser, Confirmation, Connection, Consumer, Delivery, Producer, TemporaryDestination,
    Transaction,
};
pub use message::{Body, Destination, Message, MessageId, Value};
pub use options::{AckMode, ConnectOptions, ConsumerOptions, RedeliveryPolicy};
/// TLS settings, and what a scheme or a layer of one's own is made of.
pub use towline_transport as transport;
pub use wire::Frame;

/// Connects and logs in with the default [options](ConnectOptions).
pub async fn connect(url: &str) -> Result<Connection> {
    ConnectOptions::new().connect(url).await
}
