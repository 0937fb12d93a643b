//! Why an attempt failed, and what that says about the call and the member.

use std::convert::Infallible;
use std::fmt;

use crate::BoxError;

/// Whether a failed call took effect. The order is from the least effect to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// It did not, so it is safe to repeat.
    NotRun,
    /// Nobody knows.
    MaybeRun,
    /// It did.
    Ran,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotRun => "not run",
            Self::MaybeRun => "maybe run",
            Self::Ran => "ran",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    NotSent,
    NotRun,
    Lost,
    TimedOut,
    MaybeRun,
    Ran,
    Business,
}

/// The error of a member's service. Choose the narrowest constructor that is true: it decides whether the call is
/// retried, whether the retry draws on the [budget](crate::Budget), and whether the member is blamed.
#[derive(Debug)]
pub struct Failure {
    pub(crate) kind: Kind,
    permanent: bool,
    cause: BoxError,
}

impl Failure {
    fn new(kind: Kind, cause: impl Into<BoxError>) -> Self {
        Self { kind, permanent: false, cause: cause.into() }
    }

    /// Not run: the request never left, as when there is no connection.
    pub fn not_sent(cause: impl Into<BoxError>) -> Self {
        Self::new(Kind::NotSent, cause)
    }

    /// Not run: the member received the request and refused it, as when its thread pool is full.
    pub fn not_run(cause: impl Into<BoxError>) -> Self {
        Self::new(Kind::NotRun, cause)
    }

    /// Maybe run: the connection ended after the request was written.
    pub fn lost(cause: impl Into<BoxError>) -> Self {
        Self::new(Kind::Lost, cause)
    }

    /// Maybe run: no answer came in time.
    pub fn timed_out(cause: impl Into<BoxError>) -> Self {
        Self::new(Kind::TimedOut, cause)
    }

    /// Maybe run, for any other reason.
    pub fn maybe_run(cause: impl Into<BoxError>) -> Self {
        Self::new(Kind::MaybeRun, cause)
    }

    /// Ran, but its result did not arrive.
    pub fn ran(cause: impl Into<BoxError>) -> Self {
        Self::new(Kind::Ran, cause)
    }

    /// Ran, and this error is the method's own answer. It is never retried or swallowed, and the member is not
    /// blamed. [`Error::into_cause`](crate::Error::into_cause) gives it back.
    pub fn business(cause: impl Into<BoxError>) -> Self {
        Self::new(Kind::Business, cause).permanent()
    }

    /// Marks a fault of the request that no retry can cure: its encoding, its size, its credentials, an unknown
    /// method. The call ends at once, and the member is not blamed.
    #[must_use]
    pub fn permanent(self) -> Self {
        Self { permanent: true, ..self }
    }

    /// Whether the attempt took effect.
    pub fn outcome(&self) -> Outcome {
        match self.kind {
            Kind::NotSent | Kind::NotRun => Outcome::NotRun,
            Kind::Lost | Kind::TimedOut | Kind::MaybeRun => Outcome::MaybeRun,
            Kind::Ran | Kind::Business => Outcome::Ran,
        }
    }

    /// Whether no retry can cure it.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }

    /// The error that it was made from.
    pub fn cause(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.cause
    }

    /// An error from `poll_ready`: whatever it says, the member has not seen the request.
    pub(crate) fn before_sending(self) -> Self {
        Self { kind: Kind::NotSent, ..self }
    }

    pub(crate) fn into_cause(self) -> BoxError {
        self.cause
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.cause, self.outcome())
    }
}

impl std::error::Error for Failure {}

/// Tower's layers box their errors. A boxed `Failure` is itself again, and anything else may have run.
impl From<BoxError> for Failure {
    fn from(error: BoxError) -> Self {
        error.downcast().map_or_else(Self::maybe_run, |failure| *failure)
    }
}

impl From<Infallible> for Failure {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}
