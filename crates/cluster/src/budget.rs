//! The limit on retries over a whole cluster.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How many retries and hedges a cluster may make: a bucket that calls and time fill, and that starts full.
///
/// One is free if it cannot add to an overload: the request was never sent, or it moves from a member that is down or
/// frozen to one that is doing well. Hedges leave half of the bucket to retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Budget {
    percent: u32,
    per_second: u32,
    burst: u32,
}

/// At 200 calls a second these allow 20 + 5 + 20 retries in the first second of an outage, which is under a quarter of
/// the calls however long the cluster was healthy before.
impl Default for Budget {
    fn default() -> Self {
        Self { percent: 10, per_second: 5, burst: 20 }
    }
}

impl Budget {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The retries that 100 calls earn; 10 by default.
    pub fn percent(self, percent: u32) -> Self {
        Self { percent, ..self }
    }

    /// The retries that a second earns, so that a quiet cluster can retry too; 5 by default.
    pub fn per_second(self, per_second: u32) -> Self {
        Self { per_second, ..self }
    }

    /// The most retries that can be saved up; 20 by default.
    pub fn burst(self, burst: u32) -> Self {
        Self { burst, ..self }
    }
}

/// One retry, in the unit of the balance.
const RETRY: u64 = 1_000_000_000;

#[derive(Debug)]
pub(crate) struct Bucket {
    budget: Budget,
    balance: AtomicU64,
    refilled: Mutex<Instant>,
}

impl Bucket {
    pub(crate) fn new(budget: Budget) -> Self {
        Self { budget, balance: AtomicU64::new(u64::from(budget.burst) * RETRY), refilled: Mutex::new(Instant::now()) }
    }

    pub(crate) fn earn_for_call(&self) {
        self.earn(u64::from(self.budget.percent) * (RETRY / 100));
    }

    pub(crate) fn try_retry(&self, now: Instant) -> bool {
        self.try_spend(now, 0)
    }

    /// Calls that are merely slow must not leave nothing for those that fail.
    pub(crate) fn try_hedge(&self, now: Instant) -> bool {
        self.try_spend(now, u64::from(self.budget.burst / 2) * RETRY)
    }

    fn try_spend(&self, now: Instant, reserve: u64) -> bool {
        let mut refilled = self.refilled.lock();
        let earned = now.saturating_duration_since(*refilled).as_nanos() * u128::from(self.budget.per_second);
        *refilled = now.max(*refilled);
        self.earn(earned.try_into().unwrap_or(u64::MAX));
        self.balance
            .fetch_update(Relaxed, Relaxed, |balance| balance.checked_sub(RETRY).filter(|left| *left >= reserve))
            .is_ok()
    }

    /// Writes nothing while the bucket is full, as it is in a healthy cluster.
    fn earn(&self, amount: u64) {
        let full = u64::from(self.budget.burst) * RETRY;
        let add = |balance: u64| (balance < full).then(|| balance.saturating_add(amount).min(full));
        let _ = self.balance.fetch_update(Relaxed, Relaxed, add);
    }
}
