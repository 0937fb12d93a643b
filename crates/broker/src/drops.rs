//! Counts and logs the messages that are dropped by policy.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fmt, mem};

use towline_message::{Destination, Millis};

use crate::config::has_passed;

/// A steady loss is logged this often for each destination and cause.
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// Why a message was neither delivered nor kept as a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DropCause {
    /// It expired.
    Expired,
    /// A consumer rejected it.
    Rejected,
    /// Its subscriber had too many waiting.
    SlowSubscriber,
    /// It was refused at a limit.
    Full,
    /// Its durable subscription was removed as abandoned.
    Abandoned,
    /// It matched no filter of a composite queue that only forwards.
    Unmatched,
    /// Its destination had gone when it was due.
    Undeliverable,
}

impl DropCause {
    /// Every cause.
    pub const ALL: [Self; 7] = [
        Self::Expired,
        Self::Rejected,
        Self::SlowSubscriber,
        Self::Full,
        Self::Abandoned,
        Self::Unmatched,
        Self::Undeliverable,
    ];

    /// Its name in the API and the metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::Rejected => "rejected",
            Self::SlowSubscriber => "slow-subscriber",
            Self::Full => "full",
            Self::Abandoned => "abandoned",
            Self::Unmatched => "unmatched",
            Self::Undeliverable => "undeliverable",
        }
    }
}

impl fmt::Display for DropCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Expired => "they expired",
            Self::Rejected => "they were rejected",
            Self::SlowSubscriber => "a subscriber is too slow",
            Self::Full => "they were refused at a limit",
            Self::Abandoned => "their durable subscription was abandoned",
            Self::Unmatched => "no filter of their composite matched",
            Self::Undeliverable => "their destination had gone when they were due",
        })
    }
}

#[derive(Default)]
pub(crate) struct Drops {
    pub(crate) totals: BTreeMap<DropCause, u64>,
    unreported: BTreeMap<(Destination, DropCause), u64>,
    reported_at: Millis,
}

impl Drops {
    pub(crate) fn count(&mut self, destination: Destination, cause: DropCause, count: u64) {
        *self.totals.entry(cause).or_default() += count;
        *self.unreported.entry((destination, cause)).or_default() += count;
    }

    pub(crate) fn report_if_due(&mut self, now: Millis) {
        if !self.unreported.is_empty() && has_passed(REPORT_INTERVAL, self.reported_at, now) {
            self.reported_at = now;
            self.report();
        }
    }

    pub(crate) fn report(&mut self) {
        for ((destination, cause), count) in mem::take(&mut self.unreported) {
            tracing::warn!(destination = ?destination.to_string(), "dropped {count} messages: {cause}");
        }
    }
}
