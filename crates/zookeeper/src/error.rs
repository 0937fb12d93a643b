use std::time::Duration;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is no ZooKeeper URL.
    #[error("not a ZooKeeper URL such as zookeeper://host:2181/path: {0}")]
    Url(String),
    /// No server answered in time.
    #[error("cannot reach ZooKeeper within {timeout:.1?}: {cause}")]
    Unreachable {
        /// How long the call waited.
        timeout: Duration,
        /// What is known of each server.
        cause: String,
    },
    /// The path is not valid, or ZooKeeper does not allow the call.
    #[error("ZooKeeper refused {path:?}: {cause}")]
    Refused {
        /// The node that the call was about.
        path: String,
        /// The reason given.
        cause: String,
    },
}
