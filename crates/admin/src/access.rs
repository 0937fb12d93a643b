//! What the HTTP port is told of the broker's users.

use std::net::SocketAddr;
use std::pin::Pin;

/// A name and a password. It has no `Debug`, so that it cannot reach a log.
pub struct Credentials {
    /// The name.
    pub user: String,
    /// The password.
    pub password: String,
}

/// Who has been let in.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The user that it has proved to be; none if it is anonymous.
    pub user: Option<String>,
    /// Whether it may change anything, and not only look.
    pub may_change: bool,
}

/// Ends with the caller, or with why it is refused.
pub type Login<'a> = Pin<Box<dyn Future<Output = Result<Caller, String>> + Send + 'a>>;

/// Decides who is let in, and under which names of this host.
pub trait Access: Send + Sync {
    /// Whether the broker has any users.
    fn has_users(&self) -> bool;

    /// Whether this host name, in any case, is the broker's. Addresses and `localhost` always are.
    fn is_own_host(&self, name: &str) -> bool;

    /// Checks what a request has shown.
    fn log_in(&self, credentials: Option<Credentials>, peer: SocketAddr) -> Login<'_>;
}
