//! Calls Apache Dubbo providers, found in ZooKeeper or named directly, while they come, go and stall.
//!
//! ```no_run
//! use towline_dubbo::{Client, Settings};
//!
//! # async fn example() -> Result<(), towline_dubbo::Error> {
//! let client = Client::connect("zookeeper://127.0.0.1:2181").await?;
//! let settings = Settings::new().method("find", Settings::new().idempotent(true));
//! let orders = client.service("com.example.Orders").version("1.0").settings(settings).open().await?;
//!
//! let status: String = orders.call("find", (7_i64,)).await?;
//! let json = orders.request_json("find", "[7]").send().await?.to_json()?;
//! client.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! | Part | Its job |
//! |---|---|
//! | [`Client`] | The registry and the connections. It opens services, and lists what there is. |
//! | [`Service`] | One interface's providers, kept current, with one budget for retries. |
//! | [`Call`] | One call with attachments, a tag or settings of its own. |
//! | [`Settings`] | The deadline, the retries, the strategy and the balancer. |
//! | [`Error`] | Why a call failed, whether it ran, and each of its attempts. |
//! | [`java`] | Rust values as Java arguments. |

mod client;
mod error;
mod export;
mod inventory;
pub mod java;
mod protocol;
mod registry;
mod service;
mod signature;
mod target;
mod wanted;

pub use client::{Client, ClientBuilder};
pub use error::{Error, ErrorKind};
pub use export::Export;
pub use java::{Arguments, IntoArguments};
pub use protocol::{Exception, Fault, FaultKind, Reply};
pub use registry::Layout;
pub use service::{Call, Service, ServiceBuilder};
pub use signature::Signature;
pub use towline_cluster::{self as cluster, Outcome, Settings};
