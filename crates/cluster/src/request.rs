//! What the cluster knows of a call, and what a member receives.

use std::borrow::Cow;
use std::time::Duration;

use tokio::time::Instant;

use crate::Settings;

/// What routers and balancers may ask of a call. Each attempt gets a clone, so keep large bodies behind an `Arc`.
pub trait Request {
    /// The name by which settings, routes and latencies are kept apart.
    fn method(&self) -> &str;

    /// An argument as text, or `None` past the last one. Only consistent hashing and conditions ask for it.
    /// To pick as a Java consumer does, give what Java's `String.valueOf` gives.
    fn argument(&self, _index: usize) -> Option<Cow<'_, str>> {
        None
    }

    /// A value that travels with the call, for conditions on `attachments[key]`.
    fn attachment(&self, _key: &str) -> Option<&str> {
        None
    }

    /// The tag of the members that should serve the call.
    fn tag(&self) -> Option<&str> {
        None
    }

    /// Whether to fail, rather than use untagged members, when no member has the tag.
    fn force_tag(&self) -> bool {
        false
    }

    /// Settings for this call alone. They beat all others, except a provider's cap on retries.
    fn settings(&self) -> Option<&Settings> {
        None
    }
}

/// One try of a request on one member.
///
/// The attempt's future is dropped at its deadline, or when another attempt wins. If the member's `poll_ready` had
/// not succeeded by then, the attempt counts as not sent; otherwise it may have run.
#[derive(Clone, Debug)]
pub struct Attempt<R> {
    pub(crate) request: R,
    pub(crate) deadline: Instant,
    pub(crate) number: u32,
    pub(crate) wants_load: bool,
}

impl<R> Attempt<R> {
    /// The request.
    pub fn request(&self) -> &R {
        &self.request
    }

    /// Takes the request.
    pub fn into_request(self) -> R {
        self.request
    }

    /// When the cluster stops waiting for this attempt.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The time until the deadline: what to tell the provider.
    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// 1 for a call's first attempt.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Whether the balancer would use a [load report](crate::Status::report_load).
    pub fn wants_load(&self) -> bool {
        self.wants_load
    }
}
