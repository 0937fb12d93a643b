//! The bytes of an export: a header, then frames. Each checksum covers all that comes before it, but for the other
//! checksums, so a frame cannot be dropped, repeated or moved either.

use std::io::{BufReader, BufWriter, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use crc32fast::Hasher;

use super::{Error, Holders, Part, Totals};
use crate::codec::{Malformed, Sink, Source};
use crate::encoding::{self, Decoder};
use crate::{List, Place, Position};

const MAGIC: &[u8; 8] = b"TOWLINEX";
const VERSION: u32 = 1;
const BUFFER_BYTES: usize = 256 << 10;
/// A message with more entries is written again for each further such number.
pub(super) const MAX_HOLDERS: usize = 1_000_000;

const RECORD: u8 = b'R';
const MESSAGE: u8 = b'M';
const END: u8 = b'E';

pub(super) struct Writer<W: Write> {
    output: BufWriter<W>,
    checksum: Hasher,
    totals: Totals,
}

impl<W: Write> Writer<W> {
    pub(super) fn start(output: W) -> Result<Self, Error> {
        let output = BufWriter::with_capacity(BUFFER_BYTES, output);
        let mut writer = Self { output, checksum: Hasher::new(), totals: Totals::default() };
        writer.checked(&[MAGIC, &VERSION.to_le_bytes()])?;
        Ok(writer)
    }

    pub(super) fn write(&mut self, part: &Part) -> Result<(), Error> {
        self.totals.count(part);
        let (mut fields, mut head) = (Vec::new(), Vec::new());
        match part {
            Part::Record { key, value } => {
                fields.sized(key);
                self.frame(RECORD, &[&fields, value])
            }
            Part::Message { message, holders } => {
                fields.count(holders.len());
                for &(Place { list, position }, redeliveries) in holders {
                    for number in [list.0, position.rank, position.sequence, redeliveries.into()] {
                        fields.unsigned(number);
                    }
                }
                let [head, properties, content] = encoding::encode(message, &mut head);
                self.frame(MESSAGE, &[&fields, head, properties, content])
            }
        }
    }

    pub(super) fn finish(mut self) -> Result<Totals, Error> {
        self.frame(END, &[&encode_totals(self.totals)])?;
        self.output.flush().map_err(Error::Write)?;
        Ok(self.totals)
    }

    fn frame(&mut self, kind: u8, payload: &[&[u8]]) -> Result<(), Error> {
        let length: usize = payload.iter().map(|part| part.len()).sum();
        let length = u32::try_from(length).expect("no store takes a message or a record of 4 GiB");
        self.checked(&[&[kind], &length.to_le_bytes()])?;
        self.checked(payload)
    }

    fn checked(&mut self, parts: &[&[u8]]) -> Result<(), Error> {
        for part in parts {
            self.checksum.update(part);
            self.output.write_all(part).map_err(Error::Write)?;
        }
        self.output.write_all(&self.checksum.clone().finalize().to_le_bytes()).map_err(Error::Write)
    }
}

fn encode_totals(totals: Totals) -> Vec<u8> {
    let mut fields = Vec::new();
    fields.unsigned(totals.records);
    fields.unsigned(totals.entries);
    fields
}

/// An export that is being read.
pub struct Export<R> {
    input: BufReader<R>,
    offset: u64,
    checksum: Hasher,
    totals: Totals,
    decoder: Decoder,
}

impl<R: Read> Export<R> {
    /// Reads the header, and refuses anything but an export that this release can read.
    pub fn open(input: R) -> Result<Self, Error> {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        let mut export =
            Self { input, offset: 0, checksum: Hasher::new(), totals: Totals::default(), decoder: Decoder::default() };
        let magic = export.up_to(MAGIC.len())?;
        if !MAGIC.starts_with(&magic) {
            return Err(Error::NotAnExport);
        }
        export.checksum.update(&magic);
        match u32::from_le_bytes(export.checked_array(0)?) {
            VERSION => Ok(export),
            0 => Err(Error::NotAnExport),
            found => Err(Error::NewerFormat { found, known: VERSION }),
        }
    }

    /// Reads to the end, only to see that all is sound.
    pub fn check(mut self) -> Result<Totals, Error> {
        while self.next_part()?.is_some() {}
        Ok(self.totals)
    }

    /// `None` says that the export has ended, and was whole.
    pub(super) fn next_part(&mut self) -> Result<Option<Part>, Error> {
        let offset = self.offset;
        let [kind, length @ ..] = self.checked_array::<5>(offset)?;
        let payload = Bytes::from(self.checked(u32::from_le_bytes(length) as usize, offset)?);
        let damaged = |cause| Error::Damaged { offset, cause };
        if kind != END {
            let part = self.decode(kind, &payload).map_err(|_| damaged("a frame does not follow the format"))?;
            self.totals.count(&part);
            return Ok(Some(part));
        }
        if payload != encode_totals(self.totals) {
            return Err(damaged("its end states other totals than it holds"));
        }
        let offset = self.offset;
        if self.up_to(1)?.is_empty() { Ok(None) } else { Err(Error::Damaged { offset, cause: "bytes follow its end" }) }
    }

    fn decode(&mut self, kind: u8, payload: &Bytes) -> Result<Part, Malformed> {
        let source = &mut Source(payload);
        match kind {
            RECORD => Ok(Part::Record { key: payload.slice_ref(source.sized()?), value: payload.slice_ref(source.0) }),
            MESSAGE => {
                let holders = decode_holders(source)?;
                let message = self.decoder.decode(source.0, |part| payload.slice_ref(part))?;
                Ok(Part::Message { message: Arc::new(message), holders })
            }
            _ => Err(Malformed),
        }
    }

    fn checked_array<const N: usize>(&mut self, frame_offset: u64) -> Result<[u8; N], Error> {
        Ok(self.checked(N, frame_offset)?.try_into().expect("that many were read"))
    }

    fn checked(&mut self, length: usize, frame_offset: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = self.up_to(length + size_of::<u32>())?;
        let split = bytes.split_last_chunk().filter(|(covered, _)| covered.len() == length);
        let (covered, stated) = split.ok_or(Error::Truncated(self.offset))?;
        self.checksum.update(covered);
        if self.checksum.clone().finalize() != u32::from_le_bytes(*stated) {
            return Err(Error::Damaged { offset: frame_offset, cause: "a checksum fails" });
        }
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Memory is taken as the bytes arrive, not as a frame claims them.
    fn up_to(&mut self, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(length.min(BUFFER_BYTES));
        self.offset += (&mut self.input).take(length as u64).read_to_end(&mut bytes).map_err(Error::Read)? as u64;
        Ok(bytes)
    }
}

fn decode_holders(source: &mut Source) -> Result<Holders, Malformed> {
    let count: usize = source.unsigned()?;
    if !(1..=MAX_HOLDERS).contains(&count) {
        return Err(Malformed);
    }
    let holder = |_| {
        let (list, rank, sequence) = (List(source.unsigned()?), source.unsigned()?, source.unsigned()?);
        let position = Some(Position { rank, sequence }).filter(|&it| it < Position::END).ok_or(Malformed)?;
        Ok((Place { list, position }, source.unsigned()?))
    };
    (0..count).map(holder).collect()
}
