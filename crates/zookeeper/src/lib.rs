//! Watches and announcements in ZooKeeper, which outlive its restarts and its sessions.
//!
//! ```no_run
//! # async fn example() -> Result<(), towline_zookeeper::Error> {
//! use std::time::Duration;
//! use towline_zookeeper::{Url, ZooKeeper};
//!
//! let url: Url = "zookeeper://a:2181,b:2181/workers".parse()?;
//! let zookeeper = ZooKeeper::connect(&url, Duration::from_secs(5)).await?;
//! let announcement = zookeeper.announce(&url.child("worker-1"), "ready").await?;
//! let mut workers = zookeeper.watch_children(url.path()).await?;
//! workers.wait_for(|names| names.len() >= 3).await.ok();
//! announcement.withdraw().await?;
//! # Ok(())
//! # }
//! ```
//!
//! Every call ends within the timeout given to [`ZooKeeper::connect`]. Each view and announcement has a tokio task,
//! and the session closes when the last of them, and the last handle, is dropped.

mod announcement;
pub mod broker;
mod error;
mod session;
mod url;
mod view;

pub use announcement::Announcement;
pub use error::Error;
pub use session::ZooKeeper;
pub use url::Url;
pub use view::View;
