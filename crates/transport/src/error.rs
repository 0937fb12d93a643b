use std::sync::Arc;
use std::{fmt, io};

use crate::{Uri, UriError};

/// An error of a protocol's or a scheme's own.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a link, an attempt to open one, or a frame failed. It is cheap to clone, since one fault ends many calls.
///
/// Its text includes that of its cause.
#[derive(Clone)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    cause: BoxError,
    attempts: Vec<(Uri, Error)>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The network failed, or the peer hung up.
    Io,
    /// A deadline passed, or the peer fell silent.
    TimedOut,
    /// The peer sent what the protocol does not allow.
    Protocol,
    /// TLS was refused by either side, such as for a certificate.
    Tls,
    /// The peer refused what it would refuse again, such as a password. This ends all retries.
    Refused,
    /// A URI is wrong.
    Uri,
    /// A frame cannot be encoded, such as for its size. The link is unharmed.
    Unsendable,
    /// No member can be reached. [`Error::attempts`] tells why.
    Unreachable,
    /// The link was given up for one to another member.
    Moved,
    /// This side has closed.
    Closed,
}

impl Error {
    /// An error from a message or from another error.
    pub fn new(kind: ErrorKind, cause: impl Into<BoxError>) -> Self {
        Self(Arc::new(Inner { kind, cause: cause.into(), attempts: Vec::new() }))
    }

    pub(crate) fn with_attempts(kind: ErrorKind, summary: String, attempts: Vec<(Uri, Error)>) -> Self {
        Self(Arc::new(Inner { kind, cause: summary.into(), attempts }))
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the connection is closed")
    }

    /// What kind of fault it was.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The last cause for each URI, if the error came of finding no member.
    pub fn attempts(&self) -> &[(Uri, Error)] {
        &self.0.attempts
    }

    /// The error that it was made from, if that is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.cause)?;
        for (index, (uri, cause)) in self.0.attempts.iter().enumerate() {
            write!(f, "{} {uri}: {cause}", if index == 0 { ":" } else { ";" })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.0.kind)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let is_tls = error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>());
        Self::new(if is_tls { ErrorKind::Tls } else { ErrorKind::Io }, error)
    }
}

impl From<UriError> for Error {
    fn from(error: UriError) -> Self {
        Self::new(ErrorKind::Uri, error)
    }
}
