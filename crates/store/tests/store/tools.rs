//! Snapshots of a journal that runs or is damaged, and what a salvage makes of them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use towline_message::Message;
use towline_store::backup::{self, Damage, Loader};
use towline_store::{
    Change, Disk, DiskFile, Error, FaultyDisk, Journal, JournalOptions, List, Loss, RealDisk, Snapshot, Store,
};

use crate::model::{Contents, Model};
use crate::support::*;
use crate::workload::Workload;

pub(crate) fn snapshot<D: Disk>(disk: &D) -> Snapshot<D> {
    Snapshot::open_on(disk.clone(), JournalOptions::TINY).unwrap()
}

pub(crate) struct Salvage {
    pub(crate) contents: Contents,
    /// Those that are not harmless.
    pub(crate) losses: Vec<Loss>,
    pub(crate) damaged: Vec<Damage>,
    /// They are looked for only if something is amiss.
    pub(crate) strays: Vec<Message>,
}

impl Salvage {
    pub(crate) fn is_clean(&self) -> bool {
        self.losses.is_empty() && self.damaged.is_empty()
    }
}

/// Checks too that the disk is only read, and that a check finds what the salvage does.
pub(crate) fn salvage(disk: &FaultyDisk) -> Salvage {
    let (operations, mut source, mut target) = (disk.operations(), snapshot(disk), open(&FaultyDisk::new(0)));
    let losses = source.flaws().iter().map(|flaw| flaw.loss).filter(|&loss| loss != Loss::Harmless).collect();
    let (mut loader, mut damaged, mut checked) = (Loader::new(&mut target), Vec::new(), Vec::new());
    backup::copy(&mut source, &mut loader, |it| damaged.push(it)).unwrap();
    assert_eq!(loader.finish().unwrap(), backup::check(&mut source, |it| checked.push(it)).unwrap());
    assert_eq!(checked, damaged);

    let mut saved = Salvage { contents: Contents::of(&mut target).unwrap(), losses, damaged, strays: Vec::new() };
    if !saved.is_clean() {
        let found = source.strays(|message| {
            saved.strays.push(message);
            Ok(())
        });
        found.unwrap();
    }
    assert_eq!(disk.operations(), operations);
    saved
}

fn journal_with(count: u64, is_closed: bool) -> FaultyDisk {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    (0..count).for_each(|sequence| commit(&mut journal, &[insert(1, sequence, 700)]));
    if is_closed {
        journal.close().unwrap()
    } else {
        disk.kill()
    }
    disk
}

fn saved_sequences(saved: &Salvage) -> Vec<u64> {
    saved.contents.entries.keys().map(|place| place.position.sequence).collect()
}

#[test]
fn a_snapshot_stands_still_while_its_files_are_compacted_and_removed() {
    for seed in 0..seeds(3) {
        let (disk, mut model, mut workload) = (FaultyDisk::new(seed), Model::default(), Workload::new(seed, 60));
        let (mut journal, mut snapshots) = (open(&disk), Vec::new());
        for write in 0..500 {
            let changes = workload.write(&model);
            model.write(&changes);
            commit(&mut journal, &changes);
            if write % 23 == 0 {
                snapshots.push((snapshot(&disk), model.reopened().contents(), disk.list().unwrap()));
            }
            if write % 100 == 99 {
                settle(&mut journal);
            }
        }
        let present = disk.list().unwrap();
        assert!(
            journal.activity().compactions > 0 && snapshots[2].2.iter().filter(|it| present.contains(it)).count() == 1
        );
        for (mut snapshot, expected, _) in snapshots {
            assert!(snapshot.flaws().is_empty() && Contents::of(&mut snapshot).unwrap() == expected, "seed {seed}");
        }
        assert!(Contents::of(&mut journal).unwrap() == model.contents());
    }
}

#[test]
fn a_snapshot_holds_what_recovery_finds_after_a_crash() {
    for seed in 0..seeds(40) {
        let (disk, mut model, mut workload) = (FaultyDisk::new(seed), Model::default(), Workload::new(seed, 25));
        let mut journal = open(&disk);
        [FaultyDisk::kill_after, FaultyDisk::cut_power_after][seed as usize % 2](&disk, 5 + seed % 40 * 7);
        loop {
            let changes = workload.write(&model);
            model.write(&changes);
            if try_commit(&mut journal, &changes).is_err() {
                break;
            }
        }
        let saved = salvage(&disk);
        assert!(saved.is_clean() && saved.contents == Contents::of(&mut open(&disk)).unwrap(), "seed {seed}");
    }
}

#[test]
fn snapshots_are_whole_while_another_thread_writes_to_a_real_folder() {
    const BACKLOG: u64 = 20;
    let folder = tempfile::tempdir().unwrap();
    let mut journal = Journal::open_on(RealDisk::new(folder.path()).unwrap(), JournalOptions::TINY).unwrap();
    let (synced, is_done) = (AtomicU64::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            for next in 1..=1000_u64 {
                let count = Change::Put { key: "count".into(), value: next.to_string().into() };
                let both = insert_at(message(next, 1500), [1, 2].map(|list| lasting(place(list, next))));
                let old = next.wrapping_sub(BACKLOG);
                let outcome = try_commit(&mut journal, &[both, remove(1, old), remove(2, old), count]);
                is_done.store(outcome.is_err() || next == 1000, SeqCst);
                outcome.map(|()| synced.store(next, SeqCst)).unwrap();
            }
        });
        while !is_done.load(SeqCst) {
            let (confirmed, mut snapshot) =
                (synced.load(SeqCst), snapshot(&RealDisk::existing(folder.path()).unwrap()));
            assert!(snapshot.flaws().iter().all(|flaw| flaw.loss == Loss::Harmless), "{:?}", snapshot.flaws());
            let record = snapshot.records(b"").unwrap().pop();
            let count: u64 = record.map_or(0, |(_, value)| str::from_utf8(&value).unwrap().parse().unwrap());
            let expected = numbers(count.saturating_sub(BACKLOG) + 1..count + 1);
            assert!(count >= confirmed, "{count} of {confirmed}");
            assert_eq!([1, 2].map(|list| sequences(&mut snapshot, list)), [expected.clone(), expected]);
        }
    });
    assert!(journal.activity().checkpoints > 20);
}

#[test]
fn a_full_disk_takes_back_the_files_of_a_snapshot_which_then_says_so() {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    (0..100).for_each(|sequence| commit(&mut journal, &[insert(1, sequence, 700)]));
    settle(&mut journal);
    disk.set_capacity(0);
    let mut early = snapshot(&disk);
    (0..100).for_each(|sequence| commit(&mut journal, &[remove(1, sequence)]));
    (100..400).for_each(|sequence| commit(&mut journal, &[insert(1, sequence, 700), remove(1, sequence)]));

    let error = backup::export(&mut early, Vec::new()).unwrap_err().to_string();
    assert!(error.contains("when its disk is full; try again"), "{error}");
}

#[test]
fn a_lost_control_file_costs_nothing() {
    for is_closed in [true, false] {
        let (removed, zeroed) = (journal_with(60, is_closed), journal_with(60, is_closed));
        removed.remove("control").unwrap();
        zeroed.open("control").unwrap().truncate(0).unwrap();
        for saved in [salvage(&removed), salvage(&zeroed)] {
            assert_eq!((saved_sequences(&saved), saved.losses), (numbers(0..60), vec![Loss::Messages]));
        }
    }
}

#[test]
fn a_checkpoint_is_mended_if_one_bit_has_flipped_and_else_gives_way_to_an_earlier_one() {
    let sound = journal_with(60, true);
    let (name, offset) = find_last(&sound, "CHKP");
    for bit in (0..8 * 60).step_by(7) {
        let disk = sound.fork(0);
        disk.flip_bit(&name, offset + bit / 8, bit as u8 % 8);
        let saved = salvage(&disk);
        assert_eq!((saved_sequences(&saved), saved.losses), (numbers(0..60), vec![Loss::Messages]), "{bit}");
    }
    overwrite(&sound, &name, offset + 10, &[0; 30]);
    let saved = salvage(&sound);
    assert_eq!((saved_sequences(&saved), saved.losses), (numbers(0..60), vec![Loss::Writes]));

    find(&sound, "CHKP").iter().for_each(|(name, offset)| overwrite(&sound, name, offset + 10, &[0; 12]));
    assert_eq!(saved_sequences(&salvage(&sound)), numbers(0..60), "the commits alone will do");
}

#[test]
fn a_segment_that_is_lost_or_cut_short_costs_only_its_own_messages() {
    for is_closed in [true, false] {
        let sound = journal_with(60, is_closed);
        let places: Vec<_> = (0..60).map(|sequence| find_last(&sound, &label(sequence)).0).collect();
        for name in std::collections::BTreeSet::from_iter(&places) {
            let (removed, short) = (sound.fork(0), sound.fork(0));
            removed.remove(name).unwrap();
            short.open(name).unwrap().truncate(10).unwrap();
            for saved in [salvage(&removed), salvage(&short)] {
                let kept = saved.contents.entries.values().map(|entry| &*entry.message).chain(&saved.strays);
                let kept: Vec<_> = kept.map(|message| message.id.sequence as usize).collect();
                // A message may cross into the segment, or out of it.
                let is_near = |sequence: usize| places[sequence.saturating_sub(1)..60.min(sequence + 2)].contains(name);
                assert!(!saved.is_clean() && (0..60).all(|it| kept.contains(&it) || is_near(it)), "{name}: {kept:?}");
            }
        }
    }
}

#[test]
fn the_messages_of_a_damaged_page_are_counted_and_found_as_strays() {
    let disk = journal_with(20, true);
    let (name, offset) = find_last(&disk, "PAGE");
    disk.flip_bit(&name, offset + 25, 0);
    let saved = salvage(&disk);
    assert_eq!((saved_sequences(&saved), &saved.losses[..]), (numbers(0..16), &[Loss::Entries(List(1), 4)][..]));
    assert_eq!((saved.strays, saved.damaged), (Vec::from_iter((16..20).map(|it| message(it, 700))), vec![]));
}

#[test]
fn a_snapshot_takes_no_write_and_needs_a_journal() {
    assert!(matches!(snapshot(&journal_with(1, true)).write(&[remove(1, 0)]), Err(Error::Failed(_))));
    let error = Snapshot::open_on(FaultyDisk::new(0), JournalOptions::TINY).err().unwrap();
    assert_eq!(error.to_string(), "there is no journal in simulated");
}
