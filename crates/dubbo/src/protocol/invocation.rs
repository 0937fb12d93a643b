use std::sync::OnceLock;

use bytes::Bytes;
use tokio::time::Instant;

use super::{Fault, FaultKind};
use crate::java::Arguments;

/// What the protocols set themselves, in lower case.
const RESERVED_KEYS: [&str; 9] =
    ["path", "interface", "group", "version", "token", "timeout", "_to", "generic", "dubbo"];

/// A call as it is for every provider and every attempt.
#[derive(Debug)]
pub(crate) struct Invocation {
    method: String,
    arguments: Arguments,
    attachments: Vec<(String, String)>,
    /// Made by the first attempt over `tri://`.
    pub(super) grpc_message: OnceLock<Result<Bytes, Fault>>,
}

impl Invocation {
    pub(crate) fn new(method: impl Into<String>, arguments: Arguments) -> Self {
        Self { method: method.into(), arguments, attachments: Vec::new(), grpc_message: OnceLock::new() }
    }

    /// Sets an attachment. The keys that the protocols use themselves are refused.
    pub(crate) fn attach(&mut self, key: impl Into<String>, value: impl Into<String>) -> Result<(), Fault> {
        let key = key.into();
        if RESERVED_KEYS.iter().any(|reserved| key.eq_ignore_ascii_case(reserved)) {
            let message = format_args!("the attachment {key:?} is Dubbo's own, and follows from the call's settings");
            return Err(Fault::not_sent(FaultKind::BadArgument, message));
        }
        self.attachments.retain(|(name, _)| *name != key);
        self.attachments.push((key, value.into()));
        Ok(())
    }

    /// The Java method's name, in a generic call too.
    pub(crate) fn method(&self) -> &str {
        &self.method
    }

    pub(crate) fn arguments(&self) -> &Arguments {
        &self.arguments
    }

    pub(crate) fn attachment(&self, key: &str) -> Option<&str> {
        self.attachments().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The caller's, and the mark of a generic call.
    pub(super) fn attachments(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self.attachments.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        own.chain(self.arguments.is_generic().then_some(("generic", "true")))
    }

    /// The method that the request names.
    pub(super) fn wire_method(&self) -> &str {
        if self.arguments.is_generic() { "$invoke" } else { &self.method }
    }

    /// The first argument of `$invoke`, which goes before the [arguments](Self::arguments).
    pub(super) fn generic_method(&self) -> Option<&str> {
        self.arguments.is_generic().then_some(&self.method)
    }
}

/// What to tell the provider of a deadline. Java reads it as an `int`, and gRPC allows eight digits.
pub(super) fn millis_until(deadline: Instant) -> Result<u32, Fault> {
    match deadline.saturating_duration_since(Instant::now()).as_nanos().div_ceil(1_000_000) {
        0 => Err(Fault::not_sent(FaultKind::TimedOut, "timed out waiting to be sent")),
        millis => Ok(millis.min(99_999_999) as u32),
    }
}
