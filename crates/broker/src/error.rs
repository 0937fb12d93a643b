/// Why the broker refused something. The text is meant for the client's user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

/// The classes of refusal that a protocol may have to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Another connection has this client id.
    ClientIdInUse,
    /// The destination or subscription does not exist, or cannot be used in this way.
    InvalidDestination,
    /// The selector does not parse.
    InvalidSelector,
    /// The message asks for something that cannot be, such as a schedule that does not parse.
    InvalidMessage,
    /// The user lacks the right.
    Denied,
    /// There is no such XA branch.
    UnknownBranch,
    /// The destination or subscription has a consumer, or the XA branch is another connection's.
    InUse,
    /// The disk is full, or a limit is reached.
    NoRoom,
    /// The transaction was rolled back instead of committed.
    RolledBack,
    /// The request does not fit what the connection has done so far.
    IllegalState,
}

impl Error {
    /// A refusal of that kind.
    pub fn new(kind: ErrorKind, message: impl Into<Box<str>>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Refuses one more when there are `count` already.
    pub(crate) fn check_limit(count: usize, limit: usize, what: &str) -> Result<(), Self> {
        if count < limit {
            Ok(())
        } else {
            Err(Self::new(ErrorKind::NoRoom, format!("the limit of {limit} {what} is reached")))
        }
    }

    /// What kind of refusal this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<towline_selector::Error> for Error {
    fn from(error: towline_selector::Error) -> Self {
        Self::new(ErrorKind::InvalidSelector, error.to_string())
    }
}
