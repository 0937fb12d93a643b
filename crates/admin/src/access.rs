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
    /// What it may see and do.
    pub role: Role,
}

/// What a caller may see and do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// It has the admin right on all queues and topics.
    Administrator,
    /// It sees the status of everything, and changes nothing.
    Viewer,
    /// It has its grants, and no more.
    User,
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
