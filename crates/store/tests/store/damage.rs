//! Damage that recovery does not come across is reported when it is read, and never delivered.

use fastrand::Rng;
use towline_store::{Change, FaultyDisk, List, Store};

use crate::model::{Contents, Model};
use crate::support::*;
use crate::workload::Workload;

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

#[test]
fn a_flipped_bit_is_harmless_or_reported() {
    let (mut harmless, mut refused, mut reported) = (0, 0, 0);
    for seed in 0..seeds(4) {
        let (disk, mut model, mut workload) = (FaultyDisk::new(seed), Model::default(), Workload::new(seed, 30));
        let mut journal = open(&disk);
        let mut before_last = Model::default();
        for _ in 0..100 {
            let changes = workload.write(&model);
            let before = model.reopened();
            model.write(&changes);
            if before.contents() != model.reopened().contents() {
                before_last = before;
            }
            commit(&mut journal, &changes);
        }
        let is_closed = seed % 2 == 0;
        if is_closed {
            journal.close().unwrap();
        }
        let expected = model.reopened().contents();

        let (files, mut rng) = (files(&disk), Rng::with_seed(seed));
        let tags = ["TOWLINEJ", "MESG", "PAGE", "CMIT", "CHKP", "END."].map(|tag| find(&disk, tag));
        for _ in 0..500 {
            // Half of the flips are aimed at headers and index data, which are few among the bodies.
            let (name, bytes) = rng.choice(&files).unwrap();
            let anywhere = (name.clone(), rng.u64(..bytes.len() as u64));
            let kind = rng.choice(&tags).unwrap();
            let near_tag = rng.choice(kind).map(|(name, offset)| (name.clone(), offset + rng.u64(..40)));
            let (name, offset) = near_tag.filter(|_| rng.bool()).unwrap_or(anywhere);
            let disk = disk.fork(0);
            disk.flip_bit(&name, offset, rng.u8(..8));

            let (found, log) = logged(|| try_open(&disk).map(|mut journal| Contents::of(&mut journal).unwrap()));
            let context = format!("seed {seed}, {name} at {offset}: {log}");
            match found {
                Ok(found) if found == expected => harmless += 1,
                Ok(found) if found.damaged.is_empty() => {
                    assert!(!is_closed && log.contains("cut a torn") && found == before_last.contents(), "{context}");
                }
                Ok(found) => {
                    assert!(log.contains("is damaged at offset") && found.records == expected.records, "{context}");
                    assert!(
                        found.entries.iter().all(|(place, it)| expected.entries.get(place) == Some(it)),
                        "{context}"
                    );
                    reported += 1;
                }
                Err(error) => {
                    assert!(error.to_string().contains("is damaged at offset"), "{context}{error}");
                    refused += 1;
                }
            }
        }
    }
    assert!(harmless > 50 && refused > 50 && reported > 50, "{harmless} {refused} {reported}");
}
