use std::fmt;
use std::sync::Arc;

/// Why one attempt at a call failed. Both protocols report the same event as the same kind.
#[derive(Clone, Debug)]
pub struct Fault {
    kind: FaultKind,
    has_run: Option<bool>,
    message: Arc<str>,
    exception: Option<Arc<Exception>>,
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
    pub(crate) fn not_run(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self { kind, has_run: Some(false), message: message.to_string().into(), exception: None }
    }

    pub(crate) fn maybe_run(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self { has_run: None, ..Self::not_run(kind, message) }
    }

    pub(crate) fn ran(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self { has_run: Some(true), ..Self::not_run(kind, message) }
    }

    /// What went wrong.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// What the method threw, if that is the fault.
    pub fn exception(&self) -> Option<&Exception> {
        self.exception.as_deref()
    }

    /// Whether the method ran, or `None` if nobody can tell.
    pub(crate) fn has_run(&self) -> Option<bool> {
        self.has_run
    }

    /// Whether another attempt could end otherwise.
    pub(crate) fn is_curable(&self) -> bool {
        matches!(self.kind, FaultKind::Overloaded | FaultKind::Unavailable | FaultKind::TimedOut | FaultKind::Provider)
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
