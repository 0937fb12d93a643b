//! Changes a journal's files as the fuzzer's input says. The formats are those of `docs/journal.md`.

use std::ops::Range;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use towline_store::{Disk, DiskFile, FaultyDisk};

const HEADER_BYTES: usize = 20;
const CONTROL_COPY_BYTES: usize = 64;
const SALT: Range<usize> = 12..20;

/// The name and contents of every file, in order of name.
pub(crate) fn files(disk: &FaultyDisk) -> Vec<(String, Vec<u8>)> {
    let read = |(name, length): (String, u64)| {
        let mut bytes = vec![0; length as usize];
        disk.open(&name).and_then(|file| file.read(0, &mut bytes)).unwrap();
        (name, bytes)
    };
    let mut files: Vec<_> = disk.list().unwrap().into_iter().map(read).collect();
    files.sort();
    files
}

#[derive(Clone)]
pub(crate) struct Folder {
    control: Vec<u8>,
    salt: Vec<u8>,
    /// The segments, joined.
    log: Vec<u8>,
    /// Each segment's name, and the part of the log that it holds, if it is still there.
    segments: Vec<(String, Option<Range<usize>>)>,
    /// Where each record lies. The last is the end mark.
    records: Vec<Range<usize>>,
    /// Whether a checksum has been made to fit a change.
    pub(crate) is_forged: bool,
}

impl Folder {
    pub(crate) fn read(disk: &FaultyDisk) -> Self {
        let mut files = files(disk);
        let (_, control) = files.pop().filter(|(name, _)| name == "control").unwrap();
        let (mut log, mut segments) = (Vec::new(), Vec::new());
        for (name, bytes) in files {
            assert!(name.starts_with(&format!("{:016x}-", log.len())), "the sample has no gap");
            segments.push((name, Some(log.len()..log.len() + bytes.len())));
            log.extend(bytes);
        }
        let record_at = |start: usize| {
            start..start + HEADER_BYTES + u32::from_le_bytes(*log[start + 8..].first_chunk().unwrap()) as usize
        };
        let next = |last: &Range<usize>| (!log[last.start..].starts_with(b"END.")).then(|| record_at(last.end));
        let records = std::iter::successors(Some(record_at(0)), next).collect();
        Self { salt: control[SALT].to_vec(), control, log, segments, records, is_forged: false }
    }

    pub(crate) fn to_disk(&self) -> FaultyDisk {
        let disk = FaultyDisk::new(1);
        let segments = self.segments.iter().filter_map(|(name, part)| Some((&**name, &self.log[part.clone()?])));
        for (name, bytes) in segments.chain([("control", &self.control[..])]) {
            disk.create(name).and_then(|file| file.write(0, bytes)).unwrap();
        }
        disk
    }

    /// Makes one change.
    pub(crate) fn tamper(&mut self, input: &mut Unstructured) -> Result<()> {
        match input.choose_index(16)? {
            0 => overwrite(&mut self.log, input),
            1 => overwrite(&mut self.control, input),
            2 => self.cut_segment(input),
            3 => self.forge_control(input),
            4..8 => self.append_record(input),
            _ => self.forge_record(input),
        }
    }

    fn cut_segment(&mut self, input: &mut Unstructured) -> Result<()> {
        let index = input.choose_index(self.segments.len())?;
        let (_, part) = &mut self.segments[index];
        let kept_bytes = usize::from(input.arbitrary::<u16>()?);
        *part = part.take().filter(|part| kept_bytes <= part.len()).map(|part| part.start..part.start + kept_bytes);
        Ok(())
    }

    fn forge_control(&mut self, input: &mut Unstructured) -> Result<()> {
        let mut copy = self.control[..CONTROL_COPY_BYTES - 4].to_vec();
        overwrite(&mut copy[..32], input)?;
        copy.extend(crc32fast::hash(&copy).to_le_bytes());
        let second = self.control.len() - CONTROL_COPY_BYTES;
        for start in [0, second] {
            self.control[start..][..CONTROL_COPY_BYTES].copy_from_slice(&copy);
        }
        self.is_forged = true;
        Ok(())
    }

    /// Changes a record where it lies. It keeps its length, so that the others keep their addresses.
    fn forge_record(&mut self, input: &mut Unstructured) -> Result<()> {
        let place = input.choose(&self.records)?.clone();
        let mut record = self.log[place.clone()].to_vec();
        splice_payload(&mut record, input)?;
        record.resize(place.len(), 0);
        self.seal(place.start, record);
        Ok(())
    }

    /// Adds a changed copy of a record at the end of the log, in the last epoch.
    fn append_record(&mut self, input: &mut Unstructured) -> Result<()> {
        let mut record = self.log[input.choose(&self.records)?.clone()].to_vec();
        splice_payload(&mut record, input)?;
        let start = self.records.last().expect("the end mark").start;
        let end = start + record.len();
        if end + HEADER_BYTES <= self.log.len() {
            let end_mark = self.log[start..][..HEADER_BYTES].to_vec();
            record[4..8].copy_from_slice(&end_mark[4..8]);
            self.seal(start, record);
            self.seal(end, end_mark);
            self.records.pop();
            self.records.extend([start..end, end..end + HEADER_BYTES]);
        }
        Ok(())
    }

    /// Writes a record, with the length and checksums that fit it.
    fn seal(&mut self, address: usize, mut record: Vec<u8>) {
        let (header, payload) = record.split_at_mut(HEADER_BYTES);
        header[8..12].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        header[12..16].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let covered = [&self.salt[..], &(address as u64).to_le_bytes(), &header[..16]].concat();
        header[16..].copy_from_slice(&crc32fast::hash(&covered).to_le_bytes());
        self.log[address..][..record.len()].copy_from_slice(&record);
        self.is_forged = true;
    }
}

fn some_bytes<'a>(input: &mut Unstructured<'a>) -> Result<&'a [u8]> {
    let count = input.choose_index(32)?;
    input.bytes(count.min(input.len()))
}

fn overwrite(bytes: &mut [u8], input: &mut Unstructured) -> Result<()> {
    let start = input.choose_index(bytes.len())?;
    bytes[start..].iter_mut().zip(some_bytes(input)?).for_each(|(old, new)| *old = *new);
    Ok(())
}

fn splice_payload(record: &mut Vec<u8>, input: &mut Unstructured) -> Result<()> {
    let start = input.int_in_range(HEADER_BYTES..=record.len())?;
    let end = record.len().min(start + input.choose_index(16)?);
    record.splice(start..end, some_bytes(input)?.iter().copied());
    Ok(())
}
