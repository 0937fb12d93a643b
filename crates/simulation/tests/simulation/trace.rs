//! What a run leaves behind. Each run has a thread of its own, and so its own trace.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Once;
use std::time::Duration;
use std::{fmt, panic};

use foldhash::quality::FixedState;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Promise {
    NothingIsLost,
    StoredOnce,
    InOrder,
    AllOrNothing,
    NotDoneMeansNotDone,
    Unchanged,
    NoCallHangs,
    Recovers,
    NoPanic,
}

#[derive(Debug)]
pub(crate) struct Violation {
    pub(crate) promise: Promise,
    detail: String,
}

impl Violation {
    pub(crate) fn new(promise: Promise, detail: impl fmt::Display) -> Self {
        Self { promise, detail: detail.to_string() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is broken: {}", self.promise, self.detail)
    }
}

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) seed: u64,
    /// Of every byte on the network, every change to a store and every event of the applications, with their times.
    pub(crate) digest: u64,
    pub(crate) counts: BTreeMap<&'static str, u64>,
    /// Only the first, since others may follow from it.
    pub(crate) violation: Option<Violation>,
}

thread_local! {
    static TRACE: RefCell<Option<(Instant, Report)>> = const { RefCell::new(None) };
}

/// From now on a panic on this thread is a violation, even in a task that nobody joins.
pub(crate) fn begin(seed: u64) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            usual(panic);
            violate(Promise::NoPanic, panic);
        }));
    });
    TRACE.set(Some((Instant::now(), Report { seed, ..Report::default() })));
}

pub(crate) fn end() -> Report {
    TRACE.take().expect("a run has begun").1
}

pub(crate) fn elapsed() -> Duration {
    TRACE.with_borrow(|trace| trace.as_ref().map_or(Duration::ZERO, |(start, _)| start.elapsed()))
}

pub(crate) fn absorb(event: impl Hash) {
    let time = elapsed();
    with_report(|report| report.digest = FixedState::with_seed(report.digest).hash_one((time, event)));
}

/// Logs an event, and counts those of its kind.
pub(crate) fn note(kind: &'static str, detail: impl fmt::Display) {
    let detail = detail.to_string();
    tracing::info!("{kind}: {detail}");
    absorb((kind, detail));
    with_report(|report| *report.counts.entry(kind).or_default() += 1);
}

pub(crate) fn violate(promise: Promise, detail: impl fmt::Display) {
    let violation = Violation::new(promise, format_args!("{detail} (at {:.3?})", elapsed()));
    tracing::error!("{violation}");
    with_report(|report| _ = report.violation.get_or_insert(violation));
}

pub(crate) fn is_violated() -> bool {
    with_report(|report| report.violation.is_some()) == Some(true)
}

fn with_report<T>(change: impl FnOnce(&mut Report) -> T) -> Option<T> {
    TRACE.with_borrow_mut(|trace| trace.as_mut().map(|(_, report)| change(report)))
}
