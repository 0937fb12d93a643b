//! How much the journal writes and keeps, and what it does when the disk is full.

use fastrand::Rng;
use towline_store::{Change, Error, FaultyDisk, Journal, JournalOptions, List, Place, Position, Slot, Store};

use crate::support::*;

const SEGMENT_BYTES: u64 = JournalOptions::TINY.segment_bytes;

/// Passes messages through list 9, and returns the most disk space that was used meanwhile.
fn pass_traffic(journal: &mut Simulated, disk: &FaultyDisk, count: u64) -> u64 {
    let pass = |sequence| {
        commit(journal, &[insert(9, sequence, 500)]);
        commit(journal, &[remove(9, sequence)]);
        disk.used_bytes()
    };
    (1 << 40..(1 << 40) + count).map(pass).max().unwrap()
}

/// Inserts until the disk is full, and returns where.
fn fill(journal: &mut Simulated, mut slots: impl FnMut(u64) -> Vec<Place>) -> Vec<Place> {
    let mut filled = Vec::new();
    for sequence in 0.. {
        let places = slots(sequence);
        match try_commit(journal, &[insert_at(message(sequence, 400), places.iter().copied().map(lasting))]) {
            Ok(()) => filled.extend(places),
            Err(Error::Full) => break,
            Err(error) => panic!("{error}"),
        }
    }
    assert!(journal.usage().full);
    filled
}

#[test]
fn a_commit_is_a_write_a_sync_and_a_witness_and_a_second_sync_is_free() {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    settle(&mut journal);
    let operations = disk.operations();
    journal.write(&[insert(1, 1, 100), put("producer", "1")]).unwrap();
    journal.write(&[insert(2, 2, 100), remove(1, 1)]).unwrap();
    assert_eq!(disk.operations(), operations);
    commit(&mut journal, &[]);
    commit(&mut journal, &[insert_at(message(3, 100), [Slot { place: place(3, 3), volatile: true }]), remove(3, 3)]);
    assert_eq!(disk.operations(), operations + 3);
}

#[test]
fn an_idle_journal_leaves_the_disk_alone() {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    // A checkpoint of these is larger than a segment, so each one frees segments of the one before.
    let record = |number: u64| Change::Put { key: label(number).into(), value: vec![0; 100].into() };
    (0..300).for_each(|number| commit(&mut journal, &[record(number), insert(number, 0, 0)]));
    settle(&mut journal);
    let operations = disk.operations();
    settle(&mut journal);
    assert_eq!(disk.operations(), operations);
}

#[test]
fn space_comes_back_and_a_draining_backlog_is_not_copied() {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    (0..1000).for_each(|sequence| commit(&mut journal, &[insert(1, sequence, 1000)]));
    let (used_bytes, written_bytes) = (disk.used_bytes(), disk.written_bytes());
    for batch in numbers(0..1000).chunks(10) {
        commit(&mut journal, &batch.iter().map(|&sequence| remove(1, sequence)).collect::<Vec<_>>());
    }
    assert_eq!(journal.activity().compactions, 0);
    assert!(disk.used_bytes() < used_bytes / 3 && disk.written_bytes() - written_bytes < used_bytes / 5);
    settle(&mut journal);
    assert!(disk.used_bytes() <= 7 * SEGMENT_BYTES, "{}", disk.used_bytes());
}

#[test]
fn steady_traffic_recycles_segments_and_writes_little_else() {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    pass_traffic(&mut journal, &disk, 200);
    let written_bytes = disk.written_bytes();
    assert!(pass_traffic(&mut journal, &disk, 2000) <= 12 * SEGMENT_BYTES);
    // Zeros for new segments would double this.
    assert!(disk.written_bytes() - written_bytes < 2000 * 1100, "{}", disk.written_bytes() - written_bytes);
}

#[test]
fn old_messages_pin_no_segments_and_stay_shared() {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    for sequence in 0..100 {
        commit(&mut journal, &[insert_at(message(sequence, 100), (1..4).map(|list| lasting(place(list, sequence))))]);
        let used_bytes = pass_traffic(&mut journal, &disk, 20);
        assert!(used_bytes <= 32 * SEGMENT_BYTES, "{used_bytes}");
    }
    settle(&mut journal);
    assert!(disk.used_bytes() <= 16 * SEGMENT_BYTES, "{}", disk.used_bytes());
    disk.cut_power();

    let (name, offset) = find_last(&disk, &label(0));
    disk.flip_bit(&name, offset, 0);
    let mut journal = open(&disk);
    for list in 1..4 {
        let page = journal.read(&everything(list)).unwrap();
        assert_eq!(sequences_of(&page), numbers(1..100), "every list had the one copy that was damaged");
    }
}

#[test]
fn a_full_disk_refuses_inserts_until_it_is_drained_in_any_order() {
    for seed in 0..seeds(12) {
        let (disk, mut rng) = (FaultyDisk::new(seed), Rng::with_seed(seed));
        let capacity = rng.u64(100_000..500_000);
        disk.set_capacity(capacity);
        let mut journal = open(&disk);
        for _ in 0..2 {
            let mut places = fill(&mut journal, |sequence| match seed % 4 {
                0 => vec![place(1, sequence)],
                1 => vec![place(sequence % 7, sequence)],
                2 => (0..3).map(|list| place(list, sequence)).collect(),
                _ => vec![Place { list: List(1), position: Position { rank: rng.u64(..), sequence } }],
            });
            assert!(journal.usage().live_bytes > capacity / 3, "seed {seed}: {:?} of {capacity}", journal.usage());
            let before = journal.lists().unwrap();
            assert!(matches!(journal.write(&[Change::Remove(places[0]), insert(1, 0, 0)]), Err(Error::Full)));
            assert_eq!(journal.lists().unwrap(), before);

            if seed % 3 == 0 {
                places.sort()
            } else {
                rng.shuffle(&mut places)
            }
            for place in places {
                let removal = try_commit(&mut journal, &[Change::Remove(place), put("acknowledged", "yes")]);
                assert!(removal.is_ok(), "seed {seed}: {removal:?}");
                if rng.u8(..100) == 0 {
                    disk.cut_power();
                    journal = open(&disk);
                }
            }
            assert!(!journal.usage().full && journal.lists().unwrap().is_empty(), "seed {seed}");
        }
    }
}

#[test]
fn a_full_disk_takes_endless_bookkeeping_and_notices_new_space() {
    let disk = FaultyDisk::new(0);
    disk.set_capacity(200_000);
    let mut journal = open(&disk);
    let count = fill(&mut journal, |sequence| vec![place(1, sequence)]).len() as u64;
    for redeliveries in 0..10_000 {
        commit(&mut journal, &[Change::Recount { place: place(1, u64::from(redeliveries) % count), redeliveries }]);
    }
    disk.set_capacity(400_000);
    settle(&mut journal);
    assert!(!journal.usage().full);
    commit(&mut journal, &[insert(1, count, 400)]);
    assert_eq!(sequences(&mut journal, 1), numbers(0..count + 1));
}

#[test]
fn records_cannot_take_the_room_that_removals_need() {
    let disk = FaultyDisk::new(0);
    disk.set_capacity(200_000);
    let mut journal = open(&disk);
    let places = fill(&mut journal, |sequence| vec![place(1, sequence)]);
    let record = |number: u64| Change::Put { key: label(number).into(), value: vec![0; 100].into() };
    let refusal = (0..).find_map(|number| try_commit(&mut journal, &[record(number)]).err());
    assert!(matches!(refusal, Some(Error::Full)));
    places.into_iter().for_each(|place| commit(&mut journal, &[Change::Remove(place)]));
    commit(&mut journal, &[insert(1, 0, 400)]);
}

#[test]
fn a_message_larger_than_the_disk_does_not_shut_out_others() {
    let disk = FaultyDisk::new(0);
    disk.set_capacity(200_000);
    let mut journal = open(&disk);
    assert!(matches!(journal.write(&[insert(1, 1, 300_000)]), Err(Error::Full)));
    assert!(disk.used_bytes() < 100_000);
    settle(&mut journal);
    commit(&mut journal, &[insert(1, 2, 100)]);
}

#[test]
fn a_disk_smaller_than_a_usual_segment_carries_steady_traffic() {
    let disk = FaultyDisk::new(0);
    disk.set_capacity(4 << 20);
    let mut journal = Journal::open_on(disk.clone(), JournalOptions::default()).unwrap();
    for sequence in 0..400 {
        commit(&mut journal, &[insert(1, sequence + 20, 30_000), remove(1, sequence)]);
    }
    assert_eq!(sequences(&mut journal, 1), numbers(400..420));
}

#[test]
fn lists_that_fill_side_by_side_do_not_rewrite_a_page_for_each_entry() {
    let disk = FaultyDisk::new(1);
    let options = JournalOptions { segment_bytes: 64 << 10, cache_bytes: 32 << 10, ..JournalOptions::default() };
    let mut journal = Journal::open_on(disk.clone(), options).unwrap();
    let (lists, depth) = (100, 600);
    for sequence in 0..depth {
        let slots = (0..lists).map(|list| lasting(place(list, sequence)));
        commit(&mut journal, &[insert_at(message(sequence, 0), slots)]);
    }
    assert!(disk.written_bytes() < lists * depth * 200, "{} bytes", disk.written_bytes());
    assert_eq!(sequences(&mut journal, lists - 1), numbers(0..depth));
}
