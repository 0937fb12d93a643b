//! How opening a service, or calling it, fails.

use std::fmt;

use towline_cluster::{self as cluster, FailedAttempt};

use crate::{Exception, Fault, FaultKind, Outcome};

/// The most names that a message lists.
const NAMES_SHOWN: usize = 50;

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The URL or an option is wrong.
    InvalidOptions,
    /// ZooKeeper, or an application's metadata, cannot be reached or read.
    Discovery,
    /// Nobody exports the service, or not in that group and version.
    UnknownService,
    /// The service has no such method.
    UnknownMethod,
    /// The arguments or the attachments cannot be written, or are not what the method takes.
    BadArgument,
    /// The method threw. [`Error::exception`] tells what.
    Exception,
    /// No provider is listed now, or the routing rules leave none.
    NoProvider,
    /// The deadline passed.
    TimedOut,
    /// The client was closed.
    Closed,
    /// The call failed in some other way. [`Error::fault`] tells how.
    Failed,
}

/// Why a client, a service or a call failed.
///
/// For a call, the text names the service, the method, the registry, how many providers were tried out of how many,
/// and each attempt's address, time and cause.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: Cause,
    /// What exists, or what was expected.
    hint: Option<String>,
}

#[derive(Debug)]
enum Cause {
    Text(String),
    Fault(Fault),
    Call(cluster::Error),
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, cause: Cause::Text(message.to_string()), hint: None }
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the client is closed")
    }

    pub(crate) fn with_hint(self, hint: Option<String>) -> Self {
        Self { hint, ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the method ran, on any provider.
    pub fn outcome(&self) -> Outcome {
        match &self.cause {
            Cause::Text(_) => Outcome::NotRun,
            Cause::Fault(fault) => fault.outcome(),
            Cause::Call(error) => error.outcome(),
        }
    }

    /// What the method threw, if it did.
    pub fn exception(&self) -> Option<&Exception> {
        self.fault()?.exception()
    }

    /// Why the last attempt failed, or why a value could not be written or read.
    pub fn fault(&self) -> Option<&Fault> {
        match &self.cause {
            Cause::Text(_) => None,
            Cause::Fault(fault) => Some(fault),
            Cause::Call(error) => error.cause()?.downcast_ref(),
        }
    }

    /// The call's failed attempts.
    pub fn attempts(&self) -> &[FailedAttempt] {
        match &self.cause {
            Cause::Text(_) | Cause::Fault(_) => &[],
            Cause::Call(error) => error.attempts(),
        }
    }
}

fn kind_of(fault: &Fault) -> ErrorKind {
    match fault.kind() {
        FaultKind::Exception => ErrorKind::Exception,
        FaultKind::UnknownService => ErrorKind::UnknownService,
        FaultKind::UnknownMethod => ErrorKind::UnknownMethod,
        FaultKind::BadArgument => ErrorKind::BadArgument,
        FaultKind::TimedOut => ErrorKind::TimedOut,
        _ => ErrorKind::Failed,
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self { kind: kind_of(&fault), cause: Cause::Fault(fault), hint: None }
    }
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        use cluster::ErrorKind::{Closed, NoMembers, NoRoute, NotListed, TimedOut};
        let kind = match (error.kind(), error.cause().map(|cause| cause.downcast_ref())) {
            (Closed, _) => ErrorKind::Closed,
            (NotListed | NoMembers | NoRoute, _) => ErrorKind::NoProvider,
            // The only cause that is no fault is the cluster's own, for an attempt that it gave up on.
            (TimedOut, _) | (_, Some(None)) => ErrorKind::TimedOut,
            (_, Some(Some(fault))) => kind_of(fault),
            (_, None) => ErrorKind::Failed,
        };
        Self { kind, cause: Cause::Call(error), hint: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Text(text) => text.fmt(f),
            Cause::Fault(fault) => fault.fmt(f),
            Cause::Call(error) => error.fmt(f),
        }?;
        self.hint.iter().try_for_each(|hint| write!(f, "\n  {hint}"))
    }
}

impl std::error::Error for Error {}

/// Lists what exists, the likeliest meanings of `wanted` first if there are too many to show.
pub(crate) fn choices(names: impl IntoIterator<Item = impl ToString>, wanted: &str) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    names.sort();
    names.dedup();
    if names.len() > NAMES_SHOWN {
        names.sort_by_cached_key(|name| strsim::levenshtein(name, wanted));
    }
    let shown: Vec<_> = names.iter().take(NAMES_SHOWN).map(|name| name.escape_debug().to_string()).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
