//! How a call ends in failure.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{BoxError, Failure, Outcome};

/// Why a call made no further attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The method answered with an error of its own.
    Business,
    /// The last failure is one that no retry can cure.
    Permanent,
    /// The call may have taken effect, and is not declared idempotent.
    NotIdempotent,
    /// Its strategy and settings allow no more attempts.
    Exhausted,
    /// The cluster's retry budget is spent.
    OverBudget,
    /// Its deadline passed.
    TimedOut,
    /// The directory has not had its first list.
    NotListed,
    /// The directory is empty.
    NoMembers,
    /// The routing rules leave no member.
    NoRoute,
    /// The cluster was closed.
    Closed,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Business => "the method returned an error",
            Self::Permanent => "no retry can cure this",
            Self::NotIdempotent => "it may have taken effect and is not declared idempotent",
            Self::Exhausted => "no attempts are left",
            Self::OverBudget => "the retry budget is spent",
            Self::TimedOut => "its deadline passed",
            Self::NotListed => "no list of members has arrived",
            Self::NoMembers => "no member is listed",
            Self::NoRoute => "the routing rules leave no member",
            Self::Closed => "the cluster is closed",
        })
    }
}

/// One attempt of a call that failed.
#[derive(Debug)]
#[non_exhaustive]
pub struct FailedAttempt {
    /// The member's address.
    pub address: Arc<str>,
    /// When it began, counted from the start of the call.
    pub began: Duration,
    /// How long it took.
    pub took: Duration,
    /// Why it failed.
    pub failure: Failure,
}

/// A failed call, with each of its attempts.
#[derive(Debug)]
pub struct Error(pub(crate) Box<Report>);

#[derive(Debug)]
pub(crate) struct Report {
    pub(crate) kind: ErrorKind,
    pub(crate) service: String,
    pub(crate) method: String,
    pub(crate) registry: String,
    pub(crate) outage: Option<Arc<str>>,
    pub(crate) took: Duration,
    pub(crate) candidates: usize,
    pub(crate) attempts: Vec<FailedAttempt>,
    /// The attempts of a broadcast that succeeded.
    pub(crate) successes: usize,
}

impl Error {
    /// Why no further attempt was made.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the call took effect: the most that any of its attempts did.
    pub fn outcome(&self) -> Outcome {
        let least = if self.0.successes > 0 { Outcome::Ran } else { Outcome::NotRun };
        self.attempts().iter().map(|attempt| attempt.failure.outcome()).fold(least, Ord::max)
    }

    /// The attempts that failed, in the order in which they ended.
    pub fn attempts(&self) -> &[FailedAttempt] {
        &self.0.attempts
    }

    /// How many different members were tried.
    pub fn tried(&self) -> usize {
        self.attempts().iter().map(|attempt| &attempt.address).collect::<BTreeSet<_>>().len() + self.0.successes
    }

    /// How many members there were to try, after routing.
    pub fn candidates(&self) -> usize {
        self.0.candidates.max(self.tried())
    }

    /// The cause of the last failure, to be downcast. For [`ErrorKind::Business`] it is the method's own error.
    pub fn cause(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.attempts().last().map(|attempt| attempt.failure.cause())
    }

    /// Takes the [cause](Self::cause).
    pub fn into_cause(mut self) -> Option<BoxError> {
        self.0.attempts.pop().map(|attempt| attempt.failure.into_cause())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { kind, service, method, registry, outage, took, attempts, .. } = &*self.0;
        write!(f, "{service}.{method} failed after {}ms ({}): {kind}; ", took.as_millis(), self.outcome())?;
        write!(f, "tried {} of {} members from {registry}", self.tried(), self.candidates())?;
        if let Some(cause) = outage {
            write!(f, ", which is unreachable: {cause}")?;
        }
        for (number, FailedAttempt { address, began, took, failure }) in (1..).zip(attempts) {
            write!(f, "\n  {number}. {address} at {}ms, for {}ms: {failure}", began.as_millis(), took.as_millis())?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Text that is not the condition, the name or the URL that it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub(crate) String);

/// Finds the one of `all` that is displayed as `name`.
pub(crate) fn parse_name<T: Copy + fmt::Display>(what: &str, name: &str, all: &[T]) -> Result<T, ParseError> {
    all.iter().copied().find(|known| known.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(T::to_string).collect();
        ParseError(format!("unknown {what} {name:?}; expected one of {}", names.join(", ")))
    })
}
