//! How a command fails.

use std::fmt::Display;
use std::process::ExitCode;

use towline_client::ErrorKind;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The command line is wrong, so running it again cannot help.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
}

impl Failure {
    pub(crate) fn usage(cause: impl Display) -> Self {
        Self::Usage(cause.to_string())
    }

    pub(crate) fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        match self {
            Self::Usage(_) => ExitCode::from(2),
            Self::Failed(_) => ExitCode::FAILURE,
        }
    }
}

impl From<towline_client::Error> for Failure {
    fn from(error: towline_client::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidOptions => Self::usage(error),
            ErrorKind::InvalidSelector => Self::usage(format_args!("--selector: {error}")),
            _ => Self::failed(error),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error)
    }
}
