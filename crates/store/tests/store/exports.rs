//! The export format, and imports that are all or nothing.

use towline_store::backup::{self, Error, Export, Totals};
use towline_store::{Change, FaultyDisk, Journal, JournalOptions, Store};

use crate::model::{Contents, Model};
use crate::support::*;
use crate::tools::snapshot;
use crate::workload::Workload;

fn export(disk: &FaultyDisk) -> Vec<u8> {
    let mut bytes = Vec::new();
    backup::export(&mut snapshot(disk), &mut bytes).unwrap();
    bytes
}

fn import(bytes: &[u8], disk: &FaultyDisk) -> Result<Totals, Error> {
    let export = Export::open(bytes)?;
    Journal::import_on(disk.clone(), JournalOptions::TINY, |store| backup::import(export, store))
}

fn refusal(bytes: &[u8]) -> String {
    Export::open(bytes).and_then(Export::check).unwrap_err().to_string()
}

fn after(changes: &[Change]) -> FaultyDisk {
    let disk = FaultyDisk::new(0);
    commit(&mut open(&disk), changes);
    disk
}

fn worked(seed: u64, writes: usize) -> (FaultyDisk, Contents) {
    let (disk, mut model, mut workload) = (FaultyDisk::new(seed), Model::default(), Workload::new(seed, 100));
    let mut journal = open(&disk);
    for _ in 0..writes {
        let changes = workload.write(&model);
        model.write(&changes);
        commit(&mut journal, &changes);
    }
    (disk, model.reopened().contents())
}

/// Builds an export as `docs/backups.md` describes it.
fn by_the_book(version: u32, frames: &[(u8, &[u8])]) -> Vec<u8> {
    let head = |&(kind, payload): &(u8, &[u8])| [&[kind][..], &(payload.len() as u32).to_le_bytes()].concat();
    let header = [&b"TOWLINEX"[..], &version.to_le_bytes()].concat();
    let (mut bytes, mut covered) = (Vec::new(), Vec::new());
    for piece in [header].into_iter().chain(frames.iter().flat_map(|frame| [head(frame), frame.1.to_vec()])) {
        covered.extend(&piece);
        bytes.extend(piece.into_iter().chain(crc32fast::hash(&covered).to_le_bytes()));
    }
    bytes
}

/// Entry 7 of list 5, which has come back twice, with `message(7, 0)`.
const MESSAGE: &[u8] = b"\x01\x05\0\x07\x02\x01\x01\0\0\0\0\x0E\0\0\0\0\0\x06orders\0\0\0\0\0\0\x01\0\x0C<message 7>";

#[test]
fn an_import_holds_what_was_exported_and_exports_the_same_bytes() {
    for (seed, writes) in (0..seeds(6)).map(|seed| (seed, seed as usize % 6 * 60)) {
        let ((source, expected), target) = (worked(seed, writes), FaultyDisk::new(seed));
        let bytes = export(&source);
        let totals = import(&bytes, &target).unwrap();
        target.cut_power();
        assert_eq!(totals, Totals { records: expected.records.len() as u64, entries: expected.entries.len() as u64 });
        assert!(export(&target) == bytes && Contents::of(&mut open(&target)).unwrap() == expected, "seed {seed}");
    }
}

#[test]
fn the_bytes_are_those_that_the_docs_describe() {
    let disk = after(&[insert(5, 7, 0), Change::Recount { place: place(5, 7), redeliveries: 2 }, put("key", "value")]);
    assert_eq!(export(&disk), by_the_book(1, &[(b'R', b"\x03keyvalue"), (b'M', MESSAGE), (b'E', b"\x01\x01")]));
}

#[test]
fn a_message_that_many_entries_hold_is_exported_and_imported_once() {
    let shared = |number| insert_at(message(number, 100), (1..30).map(|list| lasting(place(list, number * list))));
    let link = Change::Link { from: place(1, 3), to: lasting(place(0, 99)) };
    let (source, target) = (after(&[shared(3), shared(4), link, remove(1, 4)]), FaultyDisk::new(0));
    let bytes = export(&source);
    assert_eq!(import(&bytes, &target).unwrap().entries, 58);
    for text in [label(3), label(4)] {
        assert_eq!((memchr::memmem::find_iter(&bytes, &text).count(), find(&target, &text).len()), (1, 1));
    }
    assert!(Contents::of(&mut open(&target)).unwrap() == Contents::of(&mut open(&source)).unwrap());
}

#[test]
fn messages_with_one_id_and_different_bodies_stay_apart() {
    let twin = |padding_bytes| insert_at(message(1, padding_bytes), [lasting(place(padding_bytes as u64, 1))]);
    let (source, target) = (after(&[twin(1), twin(2)]), FaultyDisk::new(0));
    import(&export(&source), &target).unwrap();
    assert!(Contents::of(&mut open(&target)).unwrap() == Contents::of(&mut open(&source)).unwrap());
}

#[test]
fn a_damaged_store_is_not_exported() {
    let (disk, mut bytes) = (after(&[insert(1, 1, 0), insert(1, 2, 0)]), Vec::new());
    let (name, offset) = find_last(&disk, &label(2));
    disk.flip_bit(&name, offset, 0);
    assert!(matches!(backup::export(&mut snapshot(&disk), &mut bytes), Err(Error::DamagedStore)) && bytes.is_empty());
}

#[test]
fn every_flipped_bit_and_every_cut_is_refused() {
    let bytes = export(&after(&[insert(1, 1, 5), insert(2, 2, 5), put("key", "value")]));
    for offset in 0..bytes.len() {
        assert_eq!(refusal(&bytes[..offset]), format!("the export is cut short: it ends after {offset} bytes"));
        for bit in 0..8 {
            let mut flipped = bytes.clone();
            flipped[offset] ^= 1 << bit;
            let (refusal, phrase) = (refusal(&flipped), if offset < 8 { "not an export" } else { "a checksum fails" });
            assert!(refusal.contains(phrase), "bit {bit} at {offset}: {refusal}");
        }
    }
}

#[test]
fn an_export_that_is_newer_rearranged_or_impossible_is_refused() {
    let sound = by_the_book(1, &[(b'R', b"\x01a1"), (b'R', b"\x01b2"), (b'E', b"\x02\0")]);
    let (header, first, second, end) = (&sound[..16], &sound[16..32], &sound[32..48], &sound[48..]);
    let last_place = [&b"\x01\x05"[..], &b"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01".repeat(2), &MESSAGE[4..]].concat();
    for (bytes, phrase) in [
        (by_the_book(2, &[]), "version 2, which is newer than version 1"),
        ([header, second, first, end].concat(), "offset 16: a checksum fails"),
        ([header, first, end].concat(), "offset 32: a checksum fails"),
        (sound.repeat(2), "offset 63: bytes follow its end"),
        (by_the_book(1, &[(b'E', b"\0\x01")]), "other totals"),
        (by_the_book(1, &[(b'?', b"")]), "does not follow the format"),
        (by_the_book(1, &[(b'R', b"\x09key")]), "does not follow the format"),
        (by_the_book(1, &[(b'M', &MESSAGE[..20])]), "does not follow the format"),
        (by_the_book(1, &[(b'M', b"\xFF\xFF\xFF\xFF\x7F")]), "does not follow the format"),
        (by_the_book(1, &[(b'M', &last_place)]), "does not follow the format"),
    ] {
        assert!(refusal(&bytes).contains(phrase), "{phrase}: {}", refusal(&bytes));
    }
}

#[test]
fn a_refused_import_leaves_the_disk_as_it_was() {
    let bytes = export(&worked(1, 100).0);
    let (small, headless, running) = (FaultyDisk::new(0), after(&[insert(1, 1, 0)]), after(&[]));
    small.set_capacity(30_000);
    towline_store::Disk::remove(&headless, "control").unwrap();
    let _holder = open(&running);
    for (bytes, disk, phrase) in [
        (&bytes[..bytes.len() - 1], FaultyDisk::new(0), "cut short"),
        (&bytes, small, "the disk is full"),
        (&bytes, after(&[insert(1, 1, 0)]), "is not empty"),
        (&bytes, after(&[put("key", "value")]), "is not empty"),
        (&bytes, headless, "control is missing"),
        (&bytes, running, "is locked"),
    ] {
        let (before, error) = (files(&disk), import(bytes, &disk).unwrap_err().to_string());
        assert!(error.contains(phrase) && files(&disk) == before, "{phrase}: {error}");
    }
}

#[test]
fn an_import_that_is_stopped_at_any_operation_leaves_all_or_nothing() {
    let (source, expected) = worked(2, 25);
    let bytes = export(&source);
    for stop_after in [FaultyDisk::kill_after, FaultyDisk::cut_power_after] {
        for blank in [FaultyDisk::new(0), after(&[])] {
            for operations in 0.. {
                let disk = blank.fork(operations);
                stop_after(&disk, operations);
                if import(&bytes, &disk).is_ok() {
                    assert!(operations > 30);
                    break;
                }
                let found = Contents::of(&mut open(&disk.fork(0))).unwrap();
                if found != expected {
                    assert!(found == Contents::default(), "after {operations} operations");
                    import(&bytes, &disk).unwrap();
                    assert_eq!(open(&disk).records(b"").unwrap(), expected.records);
                }
            }
        }
    }
}
