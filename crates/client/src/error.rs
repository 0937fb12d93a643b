use std::fmt;
use std::sync::Arc;

use towline_openwire::{Exception, ExceptionKind};
use towline_transport as transport;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, and whether it may have taken effect all the same.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    outcome: Outcome,
    cause: Arc<str>,
}

/// What became of a call that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It had no effect, so it is safe to repeat.
    NotDone,
    /// The broker may have carried it out.
    Unknown,
}

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The URL or an option is wrong. Trying again cannot help.
    InvalidOptions,
    /// The deadline passed.
    Timeout,
    /// No broker could be reached, or the link was lost for good.
    Disconnected,
    /// The link was lost, and the call cannot be repeated on another.
    Interrupted,
    /// The connection, producer or consumer is closed.
    Closed,
    /// The broker refused the login, or the user lacks a right.
    Unauthorized,
    /// Another connection has this client id.
    ClientIdInUse,
    /// The destination does not exist, or cannot be used in this way.
    InvalidDestination,
    /// The selector does not parse.
    InvalidSelector,
    /// The message cannot be written, or its body or properties cannot be read as asked.
    InvalidMessage,
    /// The message was already acknowledged, automatically or by the application, or given up.
    AlreadySettled,
    /// The message or the transaction is over a limit.
    TooLarge,
    /// The broker has run out of memory or disk.
    NoRoom,
    /// The transaction was rolled back.
    RolledBack,
    /// The broker refused for another reason.
    Refused,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self { kind, outcome: Outcome::NotDone, cause: cause.to_string().into() }
    }

    pub(crate) fn closed(what: &str) -> Self {
        Self::new(ErrorKind::Closed, format_args!("the {what} is closed"))
    }

    pub(crate) fn invalid_options(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidOptions, cause)
    }

    pub(crate) fn foreign_delivery() -> Self {
        Self::invalid_options("the message was received on another connection")
    }

    pub(crate) fn of_transport(error: &transport::Error) -> Self {
        let kind = match error.kind() {
            transport::ErrorKind::TimedOut => ErrorKind::Timeout,
            transport::ErrorKind::Uri => ErrorKind::InvalidOptions,
            transport::ErrorKind::Unsendable => ErrorKind::TooLarge,
            transport::ErrorKind::Closed => ErrorKind::Closed,
            _ => ErrorKind::Disconnected,
        };
        Self::new(error.downcast_ref().map_or(kind, Self::kind), error)
    }

    pub(crate) fn of_request(error: &transport::RequestError) -> Self {
        let outcome = if error.is_outcome_unknown() { Outcome::Unknown } else { Outcome::NotDone };
        Self::of_transport(error.cause()).with_outcome(outcome)
    }

    /// Wraps it so that [`of_transport`](Self::of_transport) finds its kind again.
    pub(crate) fn into_transport(self, kind: transport::ErrorKind) -> transport::Error {
        transport::Error::new(kind, self.with_outcome(Outcome::NotDone))
    }

    pub(crate) fn with_outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    pub(crate) fn refusal(exception: &Exception) -> Self {
        let kind = match exception.kind() {
            Some(ExceptionKind::Security) => ErrorKind::Unauthorized,
            Some(ExceptionKind::InvalidClientId) => ErrorKind::ClientIdInUse,
            Some(ExceptionKind::InvalidDestination) => ErrorKind::InvalidDestination,
            Some(ExceptionKind::InvalidSelector) => ErrorKind::InvalidSelector,
            Some(ExceptionKind::MessageFormat) => ErrorKind::InvalidMessage,
            Some(ExceptionKind::ResourceAllocation) => ErrorKind::NoRoom,
            Some(ExceptionKind::TransactionRolledBack) => ErrorKind::RolledBack,
            _ if exception.class.ends_with(".ActiveMQInvalidFilterExpressionException") => ErrorKind::InvalidSelector,
            _ => ErrorKind::Refused,
        };
        // The broker's words end up in logs, where a line break could forge an entry.
        let words = exception.message.as_ref().unwrap_or(&exception.class).replace(char::is_control, " ");
        Self::new(kind, format_args!("the broker refused: {words}"))
    }

    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the call may have taken effect.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outcome {
            Outcome::NotDone => f.write_str(&self.cause),
            Outcome::Unknown => write!(f, "outcome unknown: {}", self.cause),
        }
    }
}

impl std::error::Error for Error {}
