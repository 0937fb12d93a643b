//! Damage that recovery does not come across is reported when it is read, and never delivered.

use towline_store::{Change, FaultyDisk, List, Store};

use crate::support::*;

fn closed_with(count: u64) -> FaultyDisk {
    let disk = FaultyDisk::new(0);
    let mut journal = open(&disk);
    (0..count).for_each(|sequence| commit(&mut journal, &[insert(1, sequence, 20)]));
    journal.close().unwrap();
    disk
}

#[test]
fn a_damaged_message_is_reported_even_after_compaction() {
    let disk = closed_with(3);
    let (name, offset) = find_last(&disk, &label(1));
    disk.flip_bit(&name, offset + 15, 0);
    let mut journal = open(&disk);
    let (page, log) = logged(|| journal.read(&everything(1)).unwrap());
    assert_eq!((sequences_of(&page), &page.damaged[..]), (vec![0, 2], &[place(1, 1).position][..]));
    assert!(log.contains(&format!("{name} is damaged at offset {}", find(&disk, "MESG")[1].1)), "{log}");

    (10..200).for_each(|sequence| commit(&mut journal, &[insert(2, sequence, 500), remove(2, sequence)]));
    settle(&mut journal);
    assert!(find(&disk, &label(1)).iter().all(|(other, _)| *other != name));
    disk.cut_power();
    let mut journal = open(&disk);
    assert_eq!(journal.read(&everything(1)).unwrap(), page);
    commit(&mut journal, &[remove(1, 1)]);
    assert_eq!(sequences(&mut journal, 1), [0, 2]);
}

#[test]
fn a_damaged_index_page_is_reported_and_its_list_goes_on() {
    let disk = closed_with(20);
    let (name, offset) = find_last(&disk, "PAGE");
    disk.flip_bit(&name, offset + 25, 0);
    let mut journal = open(&disk);
    let ((), log) = logged(|| commit(&mut journal, &[insert(1, 20, 20)]));
    assert!(log.contains(&format!("{name} is damaged at offset {offset}")) && log.contains("4 messages"), "{log}");
    settle(&mut journal);

    disk.cut_power();
    let mut journal = open(&disk);
    let page = journal.read(&everything(1)).unwrap();
    assert_eq!((sequences_of(&page), page.damaged), ((0..16).chain([20]).collect(), vec![place(1, 16).position]));

    commit(&mut journal, &[Change::Clear(List(1))]);
    (30..200).for_each(|sequence| commit(&mut journal, &[insert(2, sequence, 500), remove(2, sequence)]));
    settle(&mut journal);
    assert_eq!(journal.usage().live_bytes, 0);
    assert_eq!(find(&disk, &label(17)).len(), 1, "the messages are kept for salvage");
}
