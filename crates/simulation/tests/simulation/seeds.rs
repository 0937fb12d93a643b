//! Runs seeds, each on a fresh thread, so that none inherits anything from another.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, thread};

use parking_lot::Mutex;
use tracing_subscriber::fmt::format::Writer;

use crate::drive::Sabotage;
use crate::scheduler::Scheduler;
use crate::trace::{self, Promise, Report, Violation};
use crate::world;

/// In real time, for code that spins or deadlocks. A seed takes well under a second.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) logs: bool,
    pub(crate) sabotage: Option<Sabotage>,
}

pub(crate) fn run(seed: u64, options: Options) -> Report {
    let (done, report) = mpsc::channel();
    let thread = thread::Builder::new().name(format!("seed {seed}"));
    thread.spawn(move || done.send(run_here(seed, options)).ok()).expect("a thread starts");
    report.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        let violation = Violation::new(Promise::NoCallHangs, "the thread spins or is deadlocked");
        Report { seed, violation: Some(violation), ..Report::default() }
    })
}

/// Uses all the cores that the process may.
pub(crate) fn run_all(seeds: Range<u64>) -> Vec<Report> {
    let seeds = Mutex::new(seeds);
    let work = || Vec::from_iter(std::iter::from_fn(|| seeds.lock().next()).map(|seed| run(seed, Options::default())));
    let mut reports: Vec<_> = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    reports.sort_by_key(|report| report.seed);
    reports
}

pub(crate) fn summarise(reports: &[Report]) {
    let mut totals = BTreeMap::<_, u64>::new();
    for (kind, count) in reports.iter().flat_map(|report| &report.counts) {
        *totals.entry(kind).or_default() += count;
    }
    totals.iter().for_each(|(kind, count)| println!("{count:>9} {kind}"));
    println!("trace {:016x}", reports.iter().fold(0, |all, report| all ^ report.digest));
}

fn run_here(seed: u64, options: Options) -> Report {
    fastrand::seed(seed);
    let time: fn(&mut Writer) -> fmt::Result = |line| write!(line, "{:7.3}", trace::elapsed().as_secs_f64());
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_timer(time).with_target(false);
    let _log = options.logs.then(|| tracing::subscriber::set_default(log.with_test_writer().finish()));
    let scheduler = Scheduler::new();
    let _context = scheduler.enter();
    trace::begin(seed);
    // The trace has the panic.
    catch_unwind(AssertUnwindSafe(|| world::run(scheduler.clone(), options.sabotage))).ok();
    trace::end()
}
