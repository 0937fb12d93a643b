//! The real broker, journal, front end, client and links, on one thread with a simulated clock, network and disk.
//!
//! All that happens in a run follows from its seed. `docs/simulation.md` has the faults, the checks and the commands.

mod application;
mod chance;
mod drive;
mod faults;
mod history;
mod host;
mod network;
mod plan;
mod receiver;
mod scheduler;
mod seeds;
mod sender;
mod socket;
mod trace;
mod world;

use std::env;
use std::ops::Range;
use std::process::Command;

use crate::drive::Sabotage;
use crate::seeds::{Options, run, run_all};
use crate::trace::Promise;

/// `SEEDS=0..200` runs a range, and `SEEDS=7` replays one seed with its log.
#[test]
fn promises_hold() {
    let wanted = env::var("SEEDS").unwrap_or_else(|_| "0..200".into());
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..200");
    let reports = match wanted.split_once("..") {
        Some((start, end)) => run_all(number(start)..number(end)),
        None => vec![run(number(&wanted), Options { logs: true, sabotage: None })],
    };
    assert!(!reports.is_empty(), "SEEDS is an empty range");
    seeds::summarise(&reports);
    let failures = reports.iter().filter_map(|it| Some(format!("SEEDS={}: {}", it.seed, it.violation.as_ref()?)));
    let failures = Vec::from_iter(failures);
    assert!(failures.is_empty(), "{} of {} seeds failed:\n{}", failures.len(), reports.len(), failures.join("\n"));
}

/// The other process has other hash seeds and addresses, starts at another time, and runs fewer seeds.
#[test]
fn a_seed_gives_the_same_trace_in_another_process() {
    const SEEDS: Range<u64> = 0..12;
    let here = run_all(SEEDS);
    let mut other = Command::new(env::current_exe().unwrap());
    other.args(["--exact", "promises_hold", "--nocapture"]);
    for report in &here {
        let output = other.env("SEEDS", report.seed.to_string()).output().unwrap();
        let summary = String::from_utf8(output.stdout).unwrap();
        assert!(summary.contains(&format!("trace {:016x}", report.digest)), "seed {} differs: {summary}", report.seed);
    }
    assert!(here.windows(2).all(|pair| pair[0].digest != pair[1].digest));
}

#[test]
fn it_catches_a_confirmation_before_the_sync() {
    assert_caught(Sabotage::ConfirmBeforeSync, Promise::NothingIsLost);
}

#[test]
fn it_catches_a_forgotten_duplicate_record() {
    assert_caught(Sabotage::ForgetDuplicateRecords, Promise::StoredOnce);
}

#[test]
fn it_catches_a_link_that_acknowledges_before_it_stores() {
    assert_caught(Sabotage::LinkAcknowledgesBeforeStoring, Promise::NothingIsLost);
}

fn assert_caught(sabotage: Sabotage, promise: Promise) {
    let options = Options { logs: false, sabotage: Some(sabotage) };
    let caught =
        (0..200).find_map(|seed| Some((seed, run(seed, options).violation.filter(|it| it.promise == promise)?)));
    let (seed, violation) = caught.expect("one of 200 seeds catches it");
    println!("{sabotage:?} is caught by seed {seed}: {violation}");
}
