//! What a cluster counts.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A cluster's totals since it was built.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        #[derive(Debug, Default)]
        pub(crate) struct Tally {
            $(pub(crate) $name: Counter,)*
        }

        impl Tally {
            pub(crate) fn read(&self) -> Counters {
                Counters { $($name: self.$name.get(),)* }
            }
        }
    };
}

counters! {
    /// Calls begun.
    calls,
    /// Calls that ended in an error, business errors included.
    failed,
    /// Calls whose failure failsafe or failback kept from the caller.
    swallowed,
    /// Attempts begun, and members picked.
    attempts,
    /// Attempts that failed and did not run.
    not_run,
    /// Attempts that failed and may have run.
    maybe_run,
    /// Attempts that failed and ran, business errors included.
    ran,
    /// Attempts made because an earlier one failed.
    retries,
    /// Attempts made because an earlier one was slow.
    hedges,
    /// Retries and hedges that the budget refused.
    over_budget,
    /// Times that a member was ejected.
    ejections,
    /// Calls that failback took on and gave up, or could not take on.
    dropped,
}

/// What a cluster knows of one listed member.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemberCounters {
    /// Its address.
    pub address: String,
    /// Whether its [`Status`](crate::Status) is available.
    pub available: bool,
    /// Whether it gets only probes.
    pub ejected: bool,
    /// Its attempts that have not ended.
    pub in_flight: u64,
    /// Its attempts that have ended.
    pub attempts: u64,
    /// Those of them that it is blamed for.
    pub failures: u64,
}
