//! Whenever and however the journal is stopped, it recovers a prefix of the writes that includes all those synced.

use fastrand::Rng;
use towline_store::{Activity, Error, FaultyDisk, Store};

use crate::model::{Contents, Model};
use crate::support::*;
use crate::workload::Workload;

/// A mixed workload, and the states that a crash may now leave.
struct Run {
    disk: FaultyDisk,
    workload: Workload,
    /// The state at the last sync, then after each write since.
    possible: Vec<Model>,
    activity: Activity,
}

impl Run {
    fn new(seed: u64) -> Self {
        let (disk, workload) = (FaultyDisk::new(seed), Workload::new(seed, 25));
        Self { disk, workload, possible: vec![Model::default()], activity: Activity::default() }
    }

    /// Writes until the disk fails, or else closes the journal.
    fn work(&mut self, journal: &mut Simulated, writes: usize) -> Result<(), Error> {
        for _ in 0..writes {
            let mut model = self.possible.last().unwrap().clone();
            let changes = self.workload.write(&model);
            model.write(&changes);
            self.possible.push(model);
            match journal.write(&changes) {
                Err(Error::Full) => drop(self.possible.pop()),
                other => other?,
            }
            if self.workload.rng.u8(..3) == 0 {
                journal.sync()?;
                self.possible.drain(..self.possible.len() - 1);
            }
            journal.maintain(self.workload.rng.u8(..25) == 0)?;
            self.activity = journal.activity();
        }
        journal.close()
    }

    /// Opens the journal. What it then holds must be possible, and must from then on be certain.
    fn recover(&mut self) -> Result<Result<Simulated, Violation>, Error> {
        let mut journal = try_open(&self.disk)?;
        let found = Contents::of(&mut journal)?;
        let model = self.possible.iter().map(Model::reopened).find(|model| model.contents() == found);
        Ok(model.ok_or(Violation).map(|model| {
            self.possible = vec![model];
            journal
        }))
    }

    #[track_caller]
    fn assert_holds(&mut self, when: String) {
        let outcome = self.recover().map(|recovered| recovered.map(drop));
        assert!(matches!(outcome, Ok(Ok(()))), "{when}: {outcome:?}");
    }
}

#[derive(Debug)]
struct Violation;

const WRITES: usize = 220;

/// Runs the same workload once for each operation on the disk, and stops it there.
fn stopped_at_every_operation(seed: u64, stop_after: fn(&FaultyDisk, u64)) -> impl Iterator<Item = (u64, Run)> {
    let mut whole = Run::new(seed);
    let mut journal = open(&whole.disk);
    whole.work(&mut journal, WRITES).unwrap();
    let Activity { checkpoints, compactions, .. } = whole.activity;
    assert!(seed > 1 || checkpoints >= 5 && compactions >= 1, "the usual seeds must cover housekeeping");
    (0..whole.disk.operations()).map(move |operations| {
        let mut run = Run::new(seed);
        stop_after(&run.disk, operations);
        drop(try_open(&run.disk).and_then(|mut journal| run.work(&mut journal, WRITES)));
        assert_eq!(run.disk.operations(), operations + 1);
        (operations, run)
    })
}

#[test]
fn the_power_is_cut_at_every_operation() {
    for seed in 0..seeds(2) {
        for (operations, mut run) in stopped_at_every_operation(seed, FaultyDisk::cut_power_after) {
            run.assert_holds(format!("seed {seed}, after {operations} operations"));
        }
    }
}

#[test]
fn what_is_recovered_after_a_kill_at_any_operation_survives_a_power_cut() {
    for seed in 0..seeds(1) {
        for (operations, mut run) in stopped_at_every_operation(seed, FaultyDisk::kill_after) {
            run.assert_holds(format!("seed {seed}, after {operations} operations"));
            run.disk.cut_power();
            run.assert_holds(format!("seed {seed}, after {operations} operations and a power cut"));
        }
    }
}

#[test]
fn the_power_is_cut_at_every_operation_of_recovery() {
    for seed in 0..seeds(30) {
        let mut run = Run::new(seed);
        let mut journal = open(&run.disk);
        [FaultyDisk::kill_after, FaultyDisk::cut_power_after][seed as usize % 2](&run.disk, 40 + seed % 30 * 7);
        run.work(&mut journal, 10 * WRITES).unwrap_err();
        for operations in 0.. {
            let mut again = Run { disk: run.disk.fork(operations), possible: run.possible.clone(), ..Run::new(seed) };
            again.disk.cut_power_after(operations);
            if try_open(&again.disk).is_ok() {
                break;
            }
            again.assert_holds(format!("seed {seed}, after {operations} operations"));
        }
    }
}

#[test]
fn these_checks_fail_without_syncs() {
    let violations = (0..20).filter(|&seed| {
        let mut run = Run::new(seed);
        let mut journal = open(&run.disk);
        run.disk.ignore_syncs();
        run.disk.cut_power_after(60);
        run.work(&mut journal, WRITES).unwrap_err();
        !matches!(run.recover(), Ok(Ok(_)))
    });
    assert!(violations.count() >= 10);
}

/// Each life builds on what the last one left behind, torn remains included. Every other disk is too small.
#[test]
fn one_fault_follows_another() {
    for seed in 0..seeds(16) {
        let (mut run, mut rng) = (Run::new(seed), Rng::with_seed(!seed));
        if seed % 2 == 1 {
            run.disk.set_capacity(rng.u64(60_000..120_000));
        }
        for life in 0..60 {
            let operations = if rng.bool() { rng.u64(..12) } else { rng.u64(..120) };
            match rng.u8(..8) {
                0 => run.disk.fail_next_sync(),
                1 => run.disk.fail_next_write(),
                2..5 => run.disk.kill_after(operations),
                _ => run.disk.cut_power_after(operations),
            }
            let outcome = run.recover().and_then(|journal| {
                let mut journal = journal.unwrap_or_else(|_| panic!("seed {seed}, life {life}"));
                match rng.u8(..6) {
                    0 => run.disk.fail_next_sync(),
                    1 => run.disk.fail_next_write(),
                    _ => {}
                }
                run.work(&mut journal, 40)
            });
            if let Err(error) = outcome {
                assert!(error.to_string().contains("simulated "), "seed {seed}, life {life}: {error}");
            }
            if rng.u8(..4) == 0 { run.disk.cut_power() } else { run.disk.kill() }
        }
    }
}

#[test]
fn nothing_is_written_after_a_failed_write_or_sync() {
    for fail in [FaultyDisk::fail_next_write, FaultyDisk::fail_next_sync] {
        let disk = FaultyDisk::new(0);
        let mut journal = open(&disk);
        commit(&mut journal, &[insert(1, 1, 10)]);
        settle(&mut journal);
        fail(&disk);
        let error = try_commit(&mut journal, &[insert(1, 2, 10)]).unwrap_err().to_string();
        assert!(error.contains(".segment: a simulated"), "{error}");

        let operations = disk.operations();
        let later = [journal.write(&[remove(1, 1)]), journal.sync(), journal.maintain(true).map(drop), journal.close()];
        assert!(later.iter().all(|result| result.as_ref().is_err_and(|it| it.to_string().contains(&error))));
        drop(journal);
        assert_eq!(disk.operations(), operations);
        assert_eq!(sequences(&mut open(&disk), 1)[0], 1);
    }
}

#[test]
fn a_seed_decides_every_byte() {
    let [first, second] = [(); 2].map(|()| {
        let mut run = Run::new(9);
        run.disk.cut_power_after(300);
        run.work(&mut open(&run.disk.clone()), WRITES).unwrap_err();
        files(&run.disk)
    });
    assert!(first == second);
}
