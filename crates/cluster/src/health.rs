//! What a cluster learns of a member from its attempts, and when that ejects it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::MemberCounters;
use crate::member::Profile;
use crate::settings::FOREVER;
use crate::view::MAX_ROUTES;

/// The failures in a row that mark a member as failing, and by default eject it.
const FAILING_AFTER: u32 = 5;

/// How long a mean latency lasts, as in Dubbo. Forgetting it gives a member that was slow another chance.
const LATENCY_WINDOW: Duration = Duration::from_secs(30);

/// When a member is set aside. After a pause it gets one call as a probe: a good answer brings it back, and anything
/// else doubles the pause. An ejected member is still used when no other is left to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Ejection {
    pub(crate) after: u32,
    pub(crate) slow_factor: u32,
    pub(crate) slow_floor: Duration,
    pub(crate) max_percent: u32,
    first_pause: Duration,
    longest_pause: Duration,
}

impl Default for Ejection {
    fn default() -> Self {
        Self {
            after: FAILING_AFTER,
            slow_factor: 5,
            slow_floor: Duration::from_millis(100),
            max_percent: 50,
            first_pause: Duration::from_secs(1),
            longest_pause: Duration::from_secs(30),
        }
    }
}

impl Ejection {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ejects nobody.
    pub fn never() -> Self {
        Self::new().after(u32::MAX)
    }

    /// Ejects after this many failures, or slow answers, in a row; 5 by default, and at least 1.
    pub fn after(self, in_a_row: u32) -> Self {
        Self { after: in_a_row.max(1), ..self }
    }

    /// An answer is slow if it takes over `floor`, and over `factor` times the median of the other members' latencies
    /// for the method. By default, 5 times and 100 ms.
    pub fn slow(self, factor: u32, floor: Duration) -> Self {
        Self { slow_factor: factor, slow_floor: floor, ..self }
    }

    /// The pause before the first probe, and the most that it grows to; 1 s and 30 s by default.
    pub fn pause(self, first: Duration, longest: Duration) -> Self {
        Self { first_pause: first.min(FOREVER), longest_pause: longest.max(first).min(FOREVER), ..self }
    }

    /// Stops ejecting once this percentage of the members is out, so that the rest are not swamped; 50 by default.
    /// A member that cannot be reached takes no load anyway, and is ejected regardless.
    pub fn max_percent(self, max_percent: u32) -> Self {
        Self { max_percent, ..self }
    }
}

/// One member's record, over all methods.
#[derive(Default)]
pub(crate) struct Health {
    /// Mirrors `Record::exile`, so that choosing among healthy members takes no lock.
    ejected: AtomicBool,
    record: Mutex<Record>,
    loads: Mutex<HashMap<String, Arc<Load>>>,
}

#[derive(Default)]
struct Record {
    attempts: u64,
    failures: u64,
    failures_in_a_row: u32,
    unsent_in_a_row: u32,
    last_answer: Option<Instant>,
    /// When the youngest attempt that it has answered began.
    last_answered_began: Option<Instant>,
    exile: Option<Exile>,
    /// When the last ejection ended, and its pause by then.
    returned: Option<(Instant, Duration)>,
}

struct Exile {
    since: Instant,
    pause: Duration,
    probe_at: Instant,
}

impl Health {
    pub(crate) fn load(&self, method: &str) -> Arc<Load> {
        let mut loads = self.loads.lock();
        if loads.len() >= 2 * MAX_ROUTES {
            loads.retain(|_, load| Arc::strong_count(load) > 1);
        }
        Arc::clone(loads.entry(method.into()).or_default())
    }

    pub(crate) fn is_ejected(&self) -> bool {
        self.ejected.load(Relaxed)
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.record.lock().failures_in_a_row >= FAILING_AFTER
    }

    pub(crate) fn is_unreachable(&self) -> bool {
        self.record.lock().unsent_in_a_row >= FAILING_AFTER
    }

    pub(crate) fn answered_after(&self, time: Instant) -> bool {
        self.record.lock().last_answer.is_some_and(|last| last > time)
    }

    /// Whether it has answered an attempt that began no earlier than `time`.
    pub(crate) fn has_overtaken(&self, time: Instant) -> bool {
        self.record.lock().last_answered_began.is_some_and(|began| began >= time)
    }

    pub(crate) fn probe_is_due(&self, now: Instant) -> bool {
        self.record.lock().exile.as_ref().is_some_and(|exile| now >= exile.probe_at)
    }

    /// Puts off the next probe as this one leaves, so that one that stalls or is cancelled needs no further care.
    pub(crate) fn begin_probe(&self, now: Instant, rules: &Ejection) {
        if let Some(exile) = self.record.lock().exile.as_mut().filter(|exile| now >= exile.probe_at) {
            exile.pause = (exile.pause * 2).min(rules.longest_pause);
            exile.probe_at = now + exile.pause;
        }
    }

    pub(crate) fn answered(&self, began: Instant, now: Instant) {
        let mut record = self.record.lock();
        record.attempts += 1;
        (record.failures_in_a_row, record.unsent_in_a_row) = (0, 0);
        record.last_answer = Some(now);
        record.last_answered_began = record.last_answered_began.max(Some(began));
    }

    /// Returns how many that makes in a row.
    pub(crate) fn failed(&self, unsent: bool) -> u32 {
        let mut record = self.record.lock();
        record.attempts += 1;
        record.failures += 1;
        record.unsent_in_a_row = if unsent { record.unsent_in_a_row.saturating_add(1) } else { 0 };
        record.failures_in_a_row = record.failures_in_a_row.saturating_add(1).min(u32::MAX - 1);
        record.failures_in_a_row
    }

    /// Counts an attempt that says nothing of the member.
    pub(crate) fn abandoned(&self) {
        self.record.lock().attempts += 1;
    }

    /// Returns the pause, or `None` if the member is out already.
    pub(crate) fn eject(&self, now: Instant, rules: &Ejection) -> Option<Duration> {
        let mut record = self.record.lock();
        if record.exile.is_some() {
            return None;
        }
        // A member that passes its probe and soon fails again goes on where it left off.
        let relapse = record.returned.filter(|&(at, _)| now < at + rules.longest_pause);
        let pause = relapse.map_or(rules.first_pause, |(_, pause)| pause);
        record.exile = Some(Exile { since: now, pause, probe_at: now + pause });
        self.ejected.store(true, Relaxed);
        Some(pause)
    }

    /// Ends an ejection for a good answer, unless its attempt began before the ejection and so is old news.
    pub(crate) fn restore(&self, began: Instant, now: Instant) -> bool {
        let mut record = self.record.lock();
        let Some(exile) = record.exile.take_if(|exile| began >= exile.since) else { return false };
        record.returned = Some((now, exile.pause));
        self.ejected.store(false, Relaxed);
        true
    }

    pub(crate) fn counters(&self, member: &Profile) -> MemberCounters {
        let in_flight = self.loads.lock().values().map(|load| u64::from(load.in_flight())).sum();
        let record = self.record.lock();
        MemberCounters {
            address: member.address.to_string(),
            available: member.status.is_available(),
            ejected: record.exile.is_some(),
            in_flight,
            attempts: record.attempts,
            failures: record.failures,
        }
    }
}

/// One member's record for one method.
#[derive(Default)]
pub(crate) struct Load {
    pub(crate) in_flight: AtomicU32,
    /// Round robin's counter, and the weight that it was counted with.
    pub(crate) credit: AtomicI64,
    pub(crate) credit_weight: AtomicU32,
    pub(crate) samples: Mutex<Samples>,
}

impl Load {
    pub(crate) fn in_flight(&self) -> u32 {
        self.in_flight.load(Relaxed)
    }
}

#[derive(Default)]
pub(crate) struct Samples {
    window_began: Option<Instant>,
    total: Duration,
    answers: u32,
    /// A moving average in which each attempt counts for half.
    pub(crate) recent: Duration,
    /// A moving average of the share of attempts that failed.
    pub(crate) failure_rate: f64,
    pub(crate) last_ended: Option<Instant>,
    /// How many answers in a row were over the floor for slowness, and the quickest of them.
    slow_run: Option<(u32, Duration)>,
}

impl Samples {
    /// The mean latency of the answers in the current window.
    pub(crate) fn mean(&self, now: Instant) -> Option<Duration> {
        self.window_began.filter(|&began| now < began + LATENCY_WINDOW).and(self.total.checked_div(self.answers))
    }

    fn is_current(&self, now: Instant) -> bool {
        self.last_ended.is_some_and(|ended| now < ended + LATENCY_WINDOW)
    }

    /// Whether a quarter of the latest attempts have failed.
    pub(crate) fn is_shaky(&self, now: Instant) -> bool {
        self.is_current(now) && self.failure_rate >= 0.25
    }

    pub(crate) fn ended(&mut self, took: Duration, failed: bool, now: Instant) {
        // A quick failure must not make a member look fast.
        if !failed || took > self.recent {
            self.recent = if self.is_current(now) { (self.recent + took) / 2 } else { took };
        }
        self.failure_rate += (f64::from(u8::from(failed)) - self.failure_rate) / 8.0;
        self.last_ended = Some(now);
    }

    /// Returns the quickest of a run of long answers, once it is long enough to eject for.
    pub(crate) fn answered(&mut self, took: Duration, now: Instant, rules: &Ejection) -> Option<Duration> {
        self.ended(took, false, now);
        if self.window_began.is_none_or(|began| now >= began + LATENCY_WINDOW) {
            (self.window_began, self.total, self.answers) = (Some(now), Duration::ZERO, 0);
        }
        self.total += took;
        self.answers += 1;

        let (length, quickest) = self.slow_run.unwrap_or((0, took));
        self.slow_run = (took > rules.slow_floor).then(|| (length + 1, quickest.min(took)));
        self.slow_run.take_if(|(length, _)| *length >= rules.after).map(|(_, quickest)| quickest)
    }
}
