//! Recovery of a journal that has been damaged, or whose records have been forged with sound checksums.
//!
//! It must refuse the folder and leave it untouched, or open it and keep what is then written. Unless something was
//! forged, it must deliver no message that differs from the one stored.

#![no_main]

mod sample;
mod tamper;

use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::Unstructured;
use towline_fuzz::within_memory;
use towline_store::{Change, Error, FaultyDisk, Journal, JournalOptions, List, Page, Position, Query, Store};

use crate::tamper::{Folder, files};

const MAX_HEAP_BYTES: usize = 8 << 20;
const MAX_HOUSEKEEPING_STEPS: usize = 1000;
const NEW_LIST: u64 = 99;

static SAMPLE: LazyLock<Folder> = LazyLock::new(|| Folder::read(&sample::killed_journal()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut folder = SAMPLE.clone();
    let mut input = Unstructured::new(input);
    while !input.is_empty() && folder.tamper(&mut input).is_ok() {}
    within_memory(MAX_HEAP_BYTES, || check(&folder.to_disk(), folder.is_forged));
});

fn check(disk: &FaultyDisk, is_forged: bool) {
    let before = files(disk);
    match open(disk) {
        Err(refusal) => assert!(files(disk) == before, "the folder changed, and was then refused: {refusal}"),
        // Damage that recovery has no need to look at may stop the journal later.
        Ok(journal) => _ = work(journal, disk, is_forged),
    }
}

fn open(disk: &FaultyDisk) -> Result<Journal<FaultyDisk>, Error> {
    Journal::open_on(disk.clone(), JournalOptions::TINY)
}

fn work(mut journal: Journal<FaultyDisk>, disk: &FaultyDisk, is_forged: bool) -> Result<(), Error> {
    for summary in journal.lists()? {
        let entries = read(&mut journal, summary.list)?.entries;
        assert!(entries.is_sorted_by(|a, b| a.position < b.position));
        assert!(is_forged || entries.iter().all(|entry| entry.message == sample::message(entry.position.sequence)));
    }
    journal.write(&[Change::Clear(List(NEW_LIST)), sample::insert(NEW_LIST, 1), sample::insert(1, 7)])?;
    journal.write(&[sample::remove(1, 12), sample::remove(2, 13)])?;
    journal.sync()?;
    settle(&mut journal)?;

    disk.kill();
    let mut journal = open(disk).expect("a journal that opened once opens again");
    assert_eq!(read(&mut journal, List(NEW_LIST))?.entries[0].message, sample::message(1));
    let clear_all: Vec<_> = journal.lists()?.iter().map(|summary| Change::Clear(summary.list)).collect();
    journal.write(&clear_all)?;
    assert_eq!((journal.lists()?, journal.usage().live_bytes), (Vec::new(), 0));
    settle(&mut journal)?;
    journal.close()
}

fn read(journal: &mut impl Store, list: List) -> Result<Page, Error> {
    journal.read(&Query { list, range: Position::START..Position::END, expired_by: None, max_bytes: usize::MAX })
}

fn settle(journal: &mut impl Store) -> Result<(), Error> {
    for _ in 0..MAX_HOUSEKEEPING_STEPS {
        if !journal.maintain(true)? {
            return Ok(());
        }
    }
    panic!("housekeeping never ends");
}
