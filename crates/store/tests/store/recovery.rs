//! A test for each row of the table of cases in `docs/journal.md`.

use towline_store::{Disk, DiskFile, FaultyDisk, Journal, JournalOptions, Store};

use crate::support::*;

/// A journal that was killed after confirming messages `0..count`, one at a time, with no checkpoint among them.
fn killed_after(count: u64) -> FaultyDisk {
    let disk = FaultyDisk::new(count);
    let mut journal = open(&disk);
    for sequence in 0..count {
        journal.write(&[insert(1, sequence, 700)]).and_then(|()| journal.sync()).unwrap();
    }
    disk.kill();
    disk
}

/// A journal that was closed with messages `0..count`.
fn closed_with(count: u64) -> FaultyDisk {
    let disk = killed_after(count);
    open(&disk).close().unwrap();
    disk
}

fn segments(disk: &FaultyDisk) -> Vec<(String, u64)> {
    disk.list().unwrap().into_iter().filter(|(name, _)| name.ends_with(".segment")).collect()
}

/// Returns the log.
#[track_caller]
fn assert_opens_with(disk: &FaultyDisk, count: u64) -> String {
    let (mut journal, log) = logged(|| open(disk));
    assert_eq!(sequences(&mut journal, 1), numbers(0..count));
    commit(&mut journal, &[insert(2, 0, 0)]);
    disk.cut_power();
    let mut journal = open(disk);
    assert_eq!((sequences(&mut journal, 1), sequences(&mut journal, 2)), (numbers(0..count), vec![0]));
    log
}

#[track_caller]
fn assert_refused(disk: &FaultyDisk, phrases: &[&str]) {
    let (before, operations) = (files(disk), disk.operations());
    let error = try_open(disk).err().expect("it should not open").to_string();
    assert!(phrases.iter().all(|phrase| error.contains(phrase)), "{error}");
    assert!(files(disk) == before && disk.operations() == operations, "the data was touched");
}

#[test]
fn a_clean_end_opens_in_silence() {
    assert_eq!(assert_opens_with(&FaultyDisk::new(0), 0), "");
    assert_eq!(assert_opens_with(&killed_after(10), 10), "");
    assert_eq!(assert_opens_with(&closed_with(10), 10), "");
}

#[test]
fn messages_without_a_commit_are_dropped() {
    let disk = killed_after(2);
    open(&disk).write(&[insert(1, 2, 300_000)]).unwrap();
    assert_eq!(find(&disk, &label(2)).len(), 1);
    assert!(assert_opens_with(&disk, 2).contains("never committed"));
}

#[test]
fn a_torn_tail_is_cut() {
    for torn in [&label(2), "CMIT"] {
        let disk = killed_after(2);
        kill_during_sync(&mut open(&disk), &disk, &[insert(1, 2, 700)]);
        let (name, offset) = find_last(&disk, torn);
        overwrite(&disk, &name, offset, &[0; 4]);
        let log = assert_opens_with(&disk, 2);
        assert!(log.contains("cut a torn write") && log.contains(&name), "{log}");
    }
}

#[test]
fn stray_bytes_after_the_last_record_are_cut() {
    let disk = killed_after(3);
    let (name, offset) = find_last(&disk, "END.");
    overwrite(&disk, &name, offset, b"MESG and then some bytes that are no record");
    assert!(assert_opens_with(&disk, 3).contains(&format!("{name} at offset {offset}")));
}

#[test]
fn bytes_appended_to_any_file_do_no_harm() {
    let disk = killed_after(10);
    let before = segments(&disk);
    for (name, length) in disk.list().unwrap() {
        overwrite(&disk, &name, length, &[0xAB; 100]);
    }
    assert_eq!(assert_opens_with(&disk, 10).matches("cut 100 stray bytes").count(), before.len());
    assert!(segments(&disk).starts_with(&before));
}

#[test]
fn records_beyond_a_cut_never_come_back() {
    // Whatever the size of the next write, and so wherever it ends, no old record may carry on from there.
    for padding_bytes in 0..120 {
        let disk = FaultyDisk::new(0);
        kill_during_sync(&mut open(&disk), &disk, &[insert(1, 0, 100), insert(1, 1, 100)]);
        let (name, offset) = find_last(&disk, &label(0));
        overwrite(&disk, &name, offset, b"torn");
        let old = files(&disk).into_iter().find(|(other, _)| *other == name).unwrap().1;

        let mut journal = open(&disk);
        journal.write(&[insert(2, 2, padding_bytes)]).and_then(|()| journal.sync()).unwrap();
        disk.kill();
        // Put back what the end mark covered, as if its sector had been lost.
        let end = find(&disk, "END.")[0].1 as usize;
        overwrite(&disk, &name, end as u64, &old[end..]);
        let mut journal = open(&disk);
        assert_eq!((sequences(&mut journal, 1), sequences(&mut journal, 2)), (vec![], vec![2]));
    }
}

#[test]
fn damage_before_a_later_sync_is_refused() {
    for damaged in ["MESG", &label(1), "CMIT"] {
        let disk = killed_after(10);
        let (name, offset) = find(&disk, damaged).swap_remove(0);
        disk.flip_bit(&name, offset, 0);
        assert_refused(&disk, &[&name, "is damaged at offset", "had been synced"]);
    }
}

#[test]
fn damage_to_the_last_write_is_refused_after_a_kill_or_an_idle_second() {
    let kill: fn(&FaultyDisk, Simulated) = |disk, _| disk.kill();
    // A message that is too large to wait in memory, and is written over the end mark.
    let kill_while_writing = |disk: &FaultyDisk, mut journal: Simulated| {
        journal.write(&[insert(1, 1, 300_000)]).map(|()| disk.kill()).unwrap();
    };
    let idle = |disk: &FaultyDisk, mut journal: Simulated| journal.maintain(true).map(|_| disk.cut_power()).unwrap();
    for end in [kill, kill_while_writing, idle] {
        let disk = FaultyDisk::new(0);
        // No checkpoint may come to the rescue.
        let options = JournalOptions { checkpoint_bytes: 1 << 30, ..JournalOptions::TINY };
        let mut journal = Journal::open_on(disk.clone(), options).unwrap();
        commit(&mut journal, &[insert(1, 0, 10)]);
        end(&disk, journal);
        let (name, offset) = find_last(&disk, &label(0));
        disk.flip_bit(&name, offset, 0);
        assert_refused(&disk, &["had been synced"]);
    }
}

#[test]
fn a_power_cut_straight_after_a_sync_leaves_its_damage_refused_or_cut_with_a_warning() {
    let mut outcomes = std::collections::BTreeSet::new();
    for seed in 0..20 {
        let disk = FaultyDisk::new(seed);
        commit(&mut open(&disk), &[insert(1, 0, 10)]);
        disk.cut_power();
        let (name, offset) = find_last(&disk, &label(0));
        disk.flip_bit(&name, offset, 0);
        let (is_refused, log) = logged(|| try_open(&disk).is_err());
        assert!(is_refused || log.contains("WARN") && log.contains(&name), "seed {seed}: {log}");
        outcomes.insert(is_refused);
    }
    assert_eq!(outcomes.len(), 2);
}

#[test]
fn a_damaged_checkpoint_is_refused() {
    let disk = closed_with(3);
    let (name, offset) = find_last(&disk, "CHKP");
    disk.flip_bit(&name, offset + 22, 3);
    assert_refused(&disk, &[&format!("{name} is damaged at offset {offset}: the checkpoint")]);
}

#[test]
fn a_damaged_page_that_replay_needs_is_refused() {
    let disk = closed_with(3);
    commit(&mut open(&disk), &[remove(1, 0)]);
    let (name, offset) = find_last(&disk, "PAGE");
    disk.flip_bit(&name, offset + 22, 3);
    assert_refused(&disk, &[&format!("{name} is damaged at offset {offset}: an index page")]);
}

#[test]
fn a_missing_segment_is_refused() {
    for make in [killed_after, closed_with] {
        for sequence in [0, 5, 14] {
            let disk = make(15);
            let (name, _) = find_last(&disk, &label(sequence));
            disk.remove(&name).unwrap();
            assert_refused(&disk, &["is missing"]);
        }
    }
}

#[test]
fn losing_all_segments_from_the_one_in_use_is_refused() {
    let disk = killed_after(15);
    let (first_lost, _) = find_last(&disk, &label(14));
    segments(&disk).iter().filter(|(name, _)| *name >= first_lost).for_each(|(name, _)| disk.remove(name).unwrap());
    assert_refused(&disk, &[&first_lost[..16], "is missing"]);
}

#[test]
fn a_segment_that_was_cut_short_is_refused_only_if_it_lost_records() {
    let disk = killed_after(3);
    let (name, offset) = find_last(&disk, "END.");
    disk.open(&name).unwrap().truncate(offset + 100).unwrap();
    let shorter = disk.fork(0);
    assert!(assert_opens_with(&disk, 3).contains("has lost its last"));

    shorter.open(&name).unwrap().truncate(offset - 100).unwrap();
    assert_refused(&shorter, &[&name, "cut short"]);
}

#[test]
fn either_copy_in_the_control_file_is_enough() {
    let disk = closed_with(3);
    for offset in [20, 4096 + 20] {
        let disk = disk.fork(0);
        disk.flip_bit("control", offset, 0);
        assert_opens_with(&disk, 3);
    }
    disk.flip_bit("control", 20, 0);
    disk.flip_bit("control", 4096 + 20, 0);
    assert_refused(&disk, &["control is damaged"]);
}

#[test]
fn segments_without_a_control_file_are_refused() {
    let disk = killed_after(1);
    disk.remove("control").unwrap();
    assert_refused(&disk, &["control is missing"]);
    segments(&disk)[1..].iter().for_each(|(name, _)| disk.remove(name).unwrap());
    assert_refused(&disk, &["control is missing"]);
}

#[test]
fn a_newer_format_is_refused() {
    let disk = closed_with(3);
    let mut copy = [&b"TOWLINEJ\x02\0\0\0"[..], &[0x55; 48]].concat();
    copy.extend(crc32fast::hash(&copy).to_le_bytes());
    overwrite(&disk, "control", 0, &copy);
    assert_refused(&disk, &["format version 2", "newer than version 1"]);
}

#[test]
fn a_locked_folder_is_refused() {
    let disk = closed_with(3);
    let holder = open(&disk);
    assert_refused(&disk, &["is locked by another process"]);
    drop(holder);
    assert_opens_with(&disk, 3);
}
