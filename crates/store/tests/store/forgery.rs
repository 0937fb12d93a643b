//! Records whose checksums are sound, but whose contents cannot be true.

use towline_store::{Change, FaultyDisk, Store};

use crate::support::*;

const HEADER_BYTES: usize = 20;

/// Three pages and a checkpoint, and then a commit that sets an entry, all in the first segment.
fn killed() -> FaultyDisk {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    commit(&mut journal, &(0..20).map(|sequence| insert(1, sequence, 0)).collect::<Vec<_>>());
    journal.close().unwrap();
    drop(journal);
    kill_during_sync(&mut open(&disk), &disk, &[insert(2, 0, 0)]);
    disk
}

/// A copy of the disk, in which the payload of the last record with that tag has been changed.
fn forged(disk: &FaultyDisk, tag: &str, change: impl FnOnce(&mut [u8])) -> FaultyDisk {
    let ((name, address), files) = (find_last(disk, tag), files(disk));
    let [(_, first_segment), .., (_, control)] = &files[..] else { panic!("no segment") };
    assert!(name.starts_with("0000000000000000-"));
    let mut record = first_segment[address as usize..].to_vec();
    record.truncate(HEADER_BYTES + u32::from_le_bytes(record[8..12].try_into().unwrap()) as usize);

    let (header, payload) = record.split_at_mut(HEADER_BYTES);
    change(payload);
    header[12..16].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    let covered = [&control[12..20], &address.to_le_bytes(), &header[..16]].concat();
    header[16..].copy_from_slice(&crc32fast::hash(&covered).to_le_bytes());
    let disk = disk.fork(0);
    overwrite(&disk, &name, address, &record);
    disk
}

fn refusal(disk: &FaultyDisk) -> String {
    try_open(disk).err().expect("it should not open").to_string()
}

#[test]
fn a_commit_cannot_state_a_later_sync() {
    let disk = forged(&killed(), "CMIT", |payload| payload[7] = 1);
    assert!(refusal(&disk).contains("a commit states a sync that lies beyond it"));
}

#[test]
fn an_entry_cannot_name_less_than_a_record_or_a_later_one() {
    for length in [1, 127] {
        let disk = forged(&killed(), "CMIT", |payload| *payload.last_mut().unwrap() = length);
        assert!(refusal(&disk).contains("impossible edit"), "{length}");
    }
}

#[test]
fn a_page_that_is_at_odds_with_its_checkpoint_counts_as_damaged() {
    let disk = forged(&killed(), "PAGE", |payload| payload[0] -= 1);
    let page = open(&disk).read(&everything(1)).unwrap();
    assert_eq!((sequences_of(&page), page.damaged), (numbers(0..16), vec![place(1, 16).position]));
}

#[test]
fn any_forged_byte_is_refused_or_leaves_a_journal_that_works() {
    let sound = killed();
    for tag in ["PAGE", "CHKP", "CMIT"] {
        let mut payload_bytes = 0;
        forged(&sound, tag, |payload| payload_bytes = payload.len());
        for (offset, byte) in (0..payload_bytes).flat_map(|offset| [0, 1, 0x7F, 0xFF].map(|byte| (offset, byte))) {
            let disk = forged(&sound, tag, |payload| payload[offset] = byte);
            let (before, context) = (files(&disk), format!("{byte} at {offset} of {tag}"));
            let Ok(mut journal) = try_open(&disk) else {
                assert!(files(&disk) == before, "{context}");
                continue;
            };
            let lists = journal.lists().unwrap();
            for summary in &lists {
                let entries = journal.read(&everything(summary.list.0)).unwrap().entries;
                assert!(entries.is_sorted_by(|a, b| a.position < b.position), "{context}");
            }
            commit(&mut journal, &lists.iter().map(|summary| Change::Clear(summary.list)).collect::<Vec<_>>());
            assert_eq!(journal.usage().live_bytes, 0, "{context}");
            commit(&mut journal, &[insert(3, 0, 0)]);
            disk.cut_power();
            assert_eq!(sequences(&mut open(&disk), 3), [0], "{context}");
        }
    }
}
