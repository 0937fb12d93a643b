//! Memory does not grow with a backlog. The allocator counts for the whole process, so this file has one test.

use std::alloc::System;
use std::sync::Arc;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use towline_message::Message;
use towline_store::{Change, Journal, JournalOptions, List, Place, Position, Query, RealDisk, Slot, Store};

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
}
