//! The parts of the format that need no tables, each in the shortest form, as Java chooses it.

use std::ops::RangeInclusive;

use crate::tag::{self, Chunks};

/// Java's longest chunk of a string.
const CHUNK_LENGTH: usize = 0x8000;

#[derive(Debug, Default)]
pub(super) struct Output(pub(super) Vec<u8>);

impl Output {
    pub(super) fn tag(&mut self, tag: u8) {
        self.0.push(tag);
    }

    fn tagged(&mut self, tag: u8, bytes: &[u8]) {
        self.0.push(tag);
        self.0.extend_from_slice(bytes);
    }

    pub(super) fn bool(&mut self, flag: bool) {
        self.tag(if flag { tag::TRUE } else { tag::FALSE });
    }

    pub(super) fn int(&mut self, number: i32) {
        self.compact(number, -16..=47, tag::INT_ZEROS, tag::INT);
    }

    /// A length or an index. Whatever has more than `i32::MAX` parts is refused later, for its size.
    pub(super) fn count(&mut self, count: usize) {
        self.int(count.try_into().unwrap_or(i32::MAX));
    }

    pub(super) fn long(&mut self, number: i64) {
        match i32::try_from(number) {
            Ok(number) => self.compact(number, -8..=15, tag::LONG_ZEROS, tag::LONG_AS_INT),
            Err(_) => self.tagged(tag::LONG, &number.to_be_bytes()),
        }
    }

    fn compact(&mut self, number: i32, in_one_byte: RangeInclusive<i32>, zeros: [u8; 3], in_full: u8) {
        let bytes = number.to_be_bytes();
        let more = match number {
            _ if in_one_byte.contains(&number) => 0,
            -0x800..0x800 => 1,
            -0x4_0000..0x4_0000 => 2,
            _ => return self.tagged(in_full, &bytes),
        };
        self.tagged(zeros[more].wrapping_add(bytes[3 - more]), &bytes[4 - more..]);
    }

    /// Unlike Java, it keeps the sign of -0.0.
    pub(super) fn double(&mut self, number: f64) {
        let is = |other: f64| other.to_bits() == number.to_bits();
        let (short, thousandths) = (number as i16, (number * 1000.0) as i32);
        match short {
            0 if is(0.0) => self.tag(tag::DOUBLE_ZERO),
            1 if is(1.0) => self.tag(tag::DOUBLE_ONE),
            -0x80..0x80 if is(short.into()) => self.tagged(tag::DOUBLE_AS_BYTE, &[short as u8]),
            _ if is(short.into()) => self.tagged(tag::DOUBLE_AS_SHORT, &short.to_be_bytes()),
            _ if is(0.001 * f64::from(thousandths)) => {
                self.tagged(tag::DOUBLE_AS_THOUSANDTHS, &thousandths.to_be_bytes());
            }
            _ => self.tagged(tag::DOUBLE, &number.to_be_bytes()),
        }
    }

    pub(super) fn date(&mut self, millis: i64) {
        match i32::try_from(millis / 60_000) {
            Ok(minutes) if millis % 60_000 == 0 => self.tagged(tag::DATE_AS_MINUTES, &minutes.to_be_bytes()),
            _ => self.tagged(tag::DATE, &millis.to_be_bytes()),
        }
    }

    pub(super) fn string(&mut self, mut text: &str) {
        loop {
            let (chunk, units) = first_chunk(text);
            text = &text[chunk.len()..];
            self.chunk_head(&tag::STRING, units, text.is_empty());
            if units == chunk.len() {
                self.0.extend_from_slice(chunk.as_bytes());
            } else {
                self.0.extend_from_slice(&simd_cesu8::encode(chunk));
            }
            if text.is_empty() {
                return;
            }
        }
    }

    pub(super) fn binary(&mut self, mut bytes: &[u8]) {
        loop {
            let chunk;
            (chunk, bytes) = bytes.split_at(bytes.len().min(CHUNK_LENGTH));
            self.chunk_head(&tag::BINARY, chunk.len(), bytes.is_empty());
            self.0.extend_from_slice(chunk);
            if bytes.is_empty() {
                return;
            }
        }
    }

    fn chunk_head(&mut self, form: &Chunks, length: usize, is_last: bool) {
        let [high, low] = (length as u16).to_be_bytes();
        match length {
            _ if !is_last => self.tagged(form.more, &[high, low]),
            _ if length < form.tiny_lengths.into() => self.tag(form.tiny + low),
            0..0x400 => self.tagged(form.short + high, &[low]),
            _ => self.tagged(form.last, &[high, low]),
        }
    }

    pub(super) fn class(&mut self, name: &str, fields: &[impl AsRef<str>]) {
        self.tag(tag::CLASS);
        self.string(name);
        self.count(fields.len());
        fields.iter().for_each(|field| self.string(field.as_ref()));
    }

    pub(super) fn object_head(&mut self, class: usize) {
        if class < 16 {
            self.tag(tag::SHORT_OBJECT + class as u8);
        } else {
            self.tag(tag::OBJECT);
            self.count(class);
        }
    }
}

/// As many whole characters as fit in a chunk, and their length in UTF-16.
fn first_chunk(text: &str) -> (&str, usize) {
    if let Some(chunk) = text.get(..text.len().min(CHUNK_LENGTH)).filter(|chunk| chunk.is_ascii()) {
        return (chunk, chunk.len());
    }
    let mut units = 0;
    for (offset, character) in text.char_indices() {
        if units + character.len_utf16() > CHUNK_LENGTH {
            return (&text[..offset], units);
        }
        units += character.len_utf16();
    }
    (text, units)
}
