//! A bit that is flipped anywhere is harmless or reported, and costs a salvage one message at most.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use towline_message::Message;
use towline_store::{Change, FaultyDisk, Loss, Store};

use crate::model::{Contents, Model};
use crate::support::*;
use crate::tools::{Salvage, salvage};
use crate::workload::Workload;

const TAGS: [&str; 6] = ["TOWLINEJ", "MESG", "PAGE", "CMIT", "CHKP", "END."];

#[derive(Clone, Copy, Debug)]
enum Ending {
    Closed,
    /// Straight after the last sync, whose writes have been confirmed.
    Killed,
    PowerCutWhenIdle,
}

const ENDINGS: [Ending; 3] = [Ending::Closed, Ending::Killed, Ending::PowerCutWhenIdle];

struct Specimen {
    disk: FaultyDisk,
    expected: Contents,
    /// Every message that was ever written.
    written: Vec<Message>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Harmless,
    Refused,
    ReportedWhenRead,
}

impl Specimen {
    fn new(seed: u64, writes: usize, ending: Ending) -> Self {
        let (disk, mut model, mut workload) = (FaultyDisk::new(seed), Model::default(), Workload::new(seed, 30));
        let (mut journal, mut written) = (open(&disk), Vec::new());
        for left in (0..writes).rev() {
            let changes = if left == 0 { vec![insert(4, 1, 10), put("last", "write")] } else { workload.write(&model) };
            for change in &changes {
                if let Change::Insert { message, .. } = change {
                    written.push(Message::clone(message));
                }
            }
            model.write(&changes);
            journal.maintain(false).and_then(|_| journal.write(&changes)).and_then(|()| journal.sync()).unwrap();
        }
        match ending {
            Ending::Closed => journal.close().unwrap(),
            Ending::Killed => disk.kill(),
            Ending::PowerCutWhenIdle => journal.maintain(true).map(|_| disk.cut_power()).unwrap(),
        }
        Self { disk, expected: model.reopened().contents(), written }
    }

    fn judge(&self, name: &str, offset: u64, bit: u8, context: &str) -> Verdict {
        let (disk, context) = (self.disk.fork(0), format!("{context}, bit {bit} at {offset} of {name}"));
        disk.flip_bit(name, offset, bit);
        let saved = salvage(&disk);
        self.judge_salvage(&saved, &context);

        let (found, log) = logged(|| try_open(&disk).map(|mut journal| Contents::of(&mut journal).unwrap()));
        let verdict = match found {
            Ok(found) if found == self.expected => return Verdict::Harmless,
            Ok(found) => {
                assert!(!found.damaged.is_empty() && log.contains("is damaged at offset"), "{context}: {log}");
                assert!(found.records == self.expected.records && self.has_all_of(&found), "{context}");
                Verdict::ReportedWhenRead
            }
            Err(error) => {
                let phrases = ["is damaged at offset", "towline store check", "towline store salvage"];
                assert!(phrases.iter().all(|phrase| error.to_string().contains(phrase)), "{context}: {error}");
                Verdict::Refused
            }
        };
        assert!(!saved.is_clean(), "{context}: a check misses what is {verdict:?}");
        verdict
    }

    fn judge_salvage(&self, saved: &Salvage, context: &str) {
        if saved.is_clean() {
            return assert!(saved.contents == self.expected, "{context}: a loss went unreported");
        }
        let is_exact = !saved.losses.iter().any(|loss| matches!(loss, Loss::Writes));
        assert!(!is_exact || self.has_all_of(&saved.contents), "{context}");
        let kept: Vec<_> = saved.contents.entries.values().map(|entry| &*entry.message).chain(&saved.strays).collect();
        assert!(kept.iter().all(|message| self.written.contains(message)), "{context}: a message has changed");
        let lost = self.expected.entries.values().filter(|entry| !kept.contains(&&*entry.message));
        let lost: BTreeSet<_> = lost.map(|entry| entry.message.id.sequence).collect();
        assert!(lost.len() <= 1, "{context}: {lost:?} are lost");
    }

    fn has_all_of(&self, found: &Contents) -> bool {
        found.entries.iter().all(|(place, entry)| self.expected.entries.get(place) == Some(entry))
    }
}

#[test]
fn every_bit_of_the_last_confirmed_write_is_guarded() {
    for ending in ENDINGS {
        let specimen = Specimen::new(0, 1, ending);
        let [(name, start), (_, end)] = ["MESG", "last"].map(|text| find_last(&specimen.disk, text));
        let (mut rng, mut verdicts) = (Rng::with_seed(0), BTreeSet::new());
        for offset in start..end + "last.write".len() as u64 {
            verdicts.insert(specimen.judge(&name, offset, rng.u8(..8), &format!("{ending:?}")));
        }
        assert!(verdicts.contains(&Verdict::Refused), "{ending:?}: {verdicts:?}");
    }
}

#[test]
fn a_flip_in_any_part_of_any_file_is_harmless_or_reported() {
    let mut verdicts = BTreeMap::new();
    for seed in 0..seeds(3) {
        let ending = ENDINGS[seed as usize % ENDINGS.len()];
        let (specimen, mut rng) = (Specimen::new(seed, 70, ending), Rng::with_seed(seed));
        let mut places = Vec::new();
        // Each byte of a header and the start of a payload: in the last record of each kind, and in any others.
        for found in TAGS.map(|tag| find(&specimen.disk, tag)) {
            for byte in 0..32 {
                let chosen = found.last().into_iter().chain(rng.choice(&found));
                places.extend(chosen.map(|(name, offset)| (name.clone(), offset + byte)));
            }
        }
        for (name, bytes) in files(&specimen.disk) {
            let offsets = [0, bytes.len() - 1].into_iter().chain((0..12).map(|_| rng.usize(..bytes.len())));
            places.extend(offsets.map(|offset| (name.clone(), offset as u64)));
        }
        for (name, offset) in places {
            let verdict = specimen.judge(&name, offset, rng.u8(..8), &format!("seed {seed}, {ending:?}"));
            *verdicts.entry(verdict).or_insert(0) += 1;
        }
    }
    assert!(verdicts.len() == 3 && verdicts.values().all(|&count| count > 50), "{verdicts:?}");
    println!("{verdicts:?}");
}
