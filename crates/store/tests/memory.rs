//! Memory does not grow with a backlog. The allocator counts for the whole process, so this file has one test.

use std::alloc::System;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use towline_message::Message;
use towline_store::backup::{self, Export};
use towline_store::{Change, Journal, JournalOptions, List, Place, Position, Query, RealDisk, Slot, Snapshot, Store};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const BATCH: u64 = 500;
/// Pages are of the usual size. The rest is scaled down, so that a small backlog already fills every buffer.
const OPTIONS: JournalOptions =
    JournalOptions { segment_bytes: 1 << 20, checkpoint_bytes: 2 << 20, page_entries: 512, cache_bytes: 128 << 10 };

fn allocated_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

/// The most memory held between calls while a backlog is built, reopened and drained, and the allocations to build it.
fn measure(count: u64, rank: impl Fn(u64) -> u64) -> (usize, usize) {
    let folder = tempfile::tempdir().unwrap();
    let open = || Journal::open_on(RealDisk::new(folder.path()).unwrap(), OPTIONS).unwrap();
    let (message, list) = (Arc::new(Message::default()), List(1));
    let (start_bytes, start_allocations) = (allocated_bytes(), ALLOCATOR.stats().allocations);
    let mut most_bytes = 0;
    let mut commit = |journal: &mut Journal, changes: Vec<Change>| {
        journal.write(&changes).and_then(|()| journal.sync()).and_then(|()| journal.maintain(false)).unwrap();
        drop(changes);
        most_bytes = most_bytes.max(allocated_bytes() - start_bytes);
    };

    let mut journal = open();
    for first in (0..count).step_by(BATCH as usize) {
        let insert = |sequence| {
            let place = Place { list, position: Position { rank: rank(sequence), sequence } };
            Change::Insert { message: message.clone(), slots: [Slot { place, volatile: false }].into() }
        };
        commit(&mut journal, (first..first + BATCH).map(insert).collect());
    }
    let allocations = ALLOCATOR.stats().allocations - start_allocations;
    drop(journal);

    let (mut journal, mut drained) = (open(), 0);
    let query = Query { list, range: Position::START..Position::END, expired_by: None, max_bytes: 200_000 };
    while journal.usage().live_bytes > 0 {
        let entries = journal.read(&query).unwrap().entries;
        let removals: Vec<_> = entries.iter().map(|it| Change::Remove(Place { list, position: it.position })).collect();
        drained += removals.len() as u64;
        drop(entries);
        commit(&mut journal, removals);
    }
    assert_eq!(drained, count);
    (most_bytes, allocations)
}

/// Notes the most memory that is held whenever an export or an import passes it some bytes.
struct Gauge<T>(T, usize);

impl<T: Write> Write for Gauge<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1 = self.1.max(allocated_bytes());
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<T: Read> Read for Gauge<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.1 = self.1.max(allocated_bytes());
        self.0.read(bytes)
    }
}

/// The most memory held while messages that two lists share are exported, and imported again.
fn measure_backup(count: u64) -> [usize; 2] {
    let [source, target] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [source, target] = [&source, &target].map(|folder| RealDisk::new(folder.path()).unwrap());
    let mut journal = Journal::open_on(source.clone(), OPTIONS).unwrap();
    for sequence in 0..count {
        let position = Position { rank: 0, sequence };
        let slots = [1, 2].map(|list| Slot { place: Place { list: List(list), position }, volatile: false });
        let message = Arc::new(Message { arrival: sequence.cast_signed(), ..Message::default() });
        let insert = Change::Insert { message, slots: slots.into_iter().collect() };
        journal.write(&[insert]).and_then(|()| journal.maintain(false)).unwrap();
    }
    journal.sync().map(|()| drop(journal)).unwrap();

    let (start_bytes, mut file) = (allocated_bytes(), Gauge(tempfile::tempfile().unwrap(), 0));
    backup::export(&mut Snapshot::open_on(source, OPTIONS).unwrap(), &mut file).unwrap();
    let export_bytes = std::mem::take(&mut file.1);
    file.0.rewind().unwrap();
    let totals = Journal::import_on(target, OPTIONS, |store| backup::import(Export::open(&mut file)?, store));
    assert_eq!(totals.unwrap().entries, 2 * count);
    [export_bytes - start_bytes, file.1 - start_bytes]
}

#[test]
fn a_message_costs_less_than_a_byte_of_memory_and_no_allocation() {
    let ((shallow_bytes, _), (deep_bytes, allocations)) = (measure(15_000, |_| 0), measure(115_000, |_| 0));
    assert!(deep_bytes < shallow_bytes + 100_000, "{shallow_bytes} then {deep_bytes}");
    assert!(allocations < 115_000 / 20, "{allocations}");

    // Falling ranks, two priorities, and ranks scattered about a rising time.
    let ranks: [fn(u64) -> u64; 3] = [|it| !it, |it| it % 10 / 7, |it| it + it.wrapping_mul(0x9E37_79B9) % 700];
    for rank in ranks {
        let (bytes, _) = measure(20_000, rank);
        assert!(bytes < shallow_bytes + 100_000, "{shallow_bytes} then {bytes}");
    }

    // Both have more entries than are sorted in memory. Holding the second's further keys would take 3 MB.
    for (shallow_bytes, deep_bytes) in measure_backup(21_000).into_iter().zip(measure_backup(50_000)) {
        assert!(deep_bytes < shallow_bytes + 500_000, "{shallow_bytes} then {deep_bytes}");
    }
}
