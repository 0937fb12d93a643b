use std::fmt::Display;

use crate::error::{Error, ErrorKind};

/// Why an operator's request was refused. But for [`Stopped`](Self::Stopped), nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OperatorError {
    /// The user lacks the right.
    #[error("{0}")]
    Denied(String),
    /// What it names does not exist.
    #[error("{0}")]
    NotFound(String),
    /// It asks for something that cannot be.
    #[error("{0}")]
    Invalid(String),
    /// What it would remove is in use.
    #[error("{0}")]
    InUse(String),
    /// The disk is full, or a limit is reached.
    #[error("{0}")]
    NoRoom(String),
    /// The broker stopped first. A change may have taken effect or not.
    #[error("the broker stopped before it could answer")]
    Stopped,
}

impl OperatorError {
    pub(crate) fn not_found(what: impl Display) -> Self {
        Self::NotFound(format!("there is no {what}"))
    }

    pub(crate) fn disk_full() -> Self {
        Self::NoRoom("the broker's disk is full".into())
    }
}

impl From<Error> for OperatorError {
    fn from(error: Error) -> Self {
        let cause = error.to_string();
        match error.kind() {
            ErrorKind::Denied => Self::Denied(cause),
            ErrorKind::UnknownBranch => Self::NotFound(cause),
            ErrorKind::ClientIdInUse | ErrorKind::InUse => Self::InUse(cause),
            ErrorKind::NoRoom => Self::NoRoom(cause),
            ErrorKind::InvalidDestination
            | ErrorKind::InvalidSelector
            | ErrorKind::InvalidMessage
            | ErrorKind::RolledBack
            | ErrorKind::IllegalState => Self::Invalid(cause),
        }
    }
}
