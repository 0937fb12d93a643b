use std::fmt;
use std::sync::Arc;

use towline_cluster::{Failure, Outcome};

/// Why one attempt at a call failed. Both protocols report the same event as the same kind.
#[derive(Clone, Debug)]
pub struct Fault {
    kind: FaultKind,
    stage: Stage,
    message: Arc<str>,
    exception: Option<Arc<Exception>>,
}

/// How far an attempt came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    NotSent,
    Refused,
    Unknown,
    Ran,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// The method threw. [`Fault::exception`] tells what.
    Exception,
    /// The provider exports no such service, or not in that group and version.
    UnknownService,
    /// The service has no method of that name and those parameter types.
    UnknownMethod,
    /// An argument or an attachment cannot be written, or is not what the method takes.
    BadArgument,
    /// The provider cannot write the result, or it cannot be read as the type that was asked for.
    BadResult,
    /// The request or the reply is larger than the payload limit.
    TooLarge,
    /// The token is wrong or missing, or the provider forbids the call.
    Denied,
    /// The provider has no room for the call.
    Overloaded,
    /// There is no connection, it was lost, or the provider is shutting down.
    Unavailable,
    /// The deadline passed.
    TimedOut,
    /// The provider failed in some other way, outside the method.
    Provider,
}

/// What a Java method threw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    pub(super) class: String,
    pub(super) message: Option<String>,
}

impl Fault {
    pub(super) fn new(kind: FaultKind, stage: Stage, message: impl fmt::Display) -> Self {
        Self { kind, stage, message: message.to_string().into(), exception: None }
    }

    pub(crate) fn not_sent(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self::new(kind, Stage::NotSent, message)
    }

    /// The provider has received the request, and has not run the method.
    pub(crate) fn not_run(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self::new(kind, Stage::Refused, message)
    }

    pub(crate) fn maybe_run(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self::new(kind, Stage::Unknown, message)
    }

    pub(crate) fn ran(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self::new(kind, Stage::Ran, message)
    }

    pub(super) fn thrown(exception: Exception) -> Self {
        let fault = Self::ran(FaultKind::Exception, &exception);
        Self { exception: Some(Arc::new(exception)), ..fault }
    }

    pub(super) fn request_too_large(bytes: usize, limit: usize) -> Self {
        Self::not_sent(FaultKind::TooLarge, format_args!("the request is {bytes} bytes; the payload limit is {limit}"))
    }

    pub(super) fn reply_too_large(bytes: usize, limit: usize) -> Self {
        Self::ran(FaultKind::TooLarge, format_args!("the reply is {bytes} bytes; the payload limit is {limit}"))
    }

    pub(super) fn unreadable_reply(cause: impl fmt::Display) -> Self {
        Self::ran(FaultKind::BadResult, format_args!("cannot read the result: {cause}"))
    }

    /// What went wrong.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// What the method threw, if that is the fault.
    pub fn exception(&self) -> Option<&Exception> {
        self.exception.as_deref()
    }

    /// Whether the method ran.
    pub fn outcome(&self) -> Outcome {
        match self.stage {
            Stage::NotSent | Stage::Refused => Outcome::NotRun,
            Stage::Unknown => Outcome::MaybeRun,
            Stage::Ran => Outcome::Ran,
        }
    }
}

/// The fault becomes the failure's cause.
impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        use FaultKind::{Exception, Overloaded, Provider, TimedOut, Unavailable};

        let kind = fault.kind;
        let failure = match (fault.stage, kind) {
            (_, Exception) => Self::business(fault),
            (Stage::NotSent, _) => Self::not_sent(fault),
            (Stage::Refused, _) => Self::not_run(fault),
            (Stage::Unknown, Unavailable) => Self::lost(fault),
            (Stage::Unknown, TimedOut) => Self::timed_out(fault),
            (Stage::Unknown, _) => Self::maybe_run(fault),
            (Stage::Ran, _) => Self::ran(fault),
        };
        if matches!(kind, Overloaded | Unavailable | TimedOut | Provider) { failure } else { failure.permanent() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

impl Exception {
    /// The full name of its class, such as `java.lang.IllegalStateException`.
    pub fn class(&self) -> &str {
        &self.class
    }

    /// Its message, if it has one.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.class)?;
        self.message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}
