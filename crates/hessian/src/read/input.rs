//! The parts of the format that need no tables.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::tag::{self, Chunks};

#[derive(Clone, Copy, Debug)]
pub(super) struct Input<'de>(pub(super) &'de [u8]);

impl<'de> Input<'de> {
    pub(super) fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*array)
    }

    /// Takes the next byte if it is `tag`.
    pub(super) fn eat(&mut self, tag: u8) -> bool {
        self.0.strip_prefix(&[tag]).map(|rest| self.0 = rest).is_some()
    }

    /// A number whose tag holds its top bits, as their distance from `zero`, and is followed by `N` more bytes.
    pub(super) fn compact<const N: usize>(&mut self, tag: u8, zero: u8) -> Result<i32> {
        let top = i32::from(tag) - i32::from(zero);
        Ok(self.array::<N>()?.into_iter().fold(top, |number, byte| number << 8 | i32::from(byte)))
    }

    pub(super) fn int(&mut self, tag: u8) -> Result<i32> {
        match tag {
            0x80..=0xbf => self.compact::<0>(tag, tag::INT_ZEROS[0]),
            0xc0..=0xcf => self.compact::<1>(tag, tag::INT_ZEROS[1]),
            0xd0..=0xd7 => self.compact::<2>(tag, tag::INT_ZEROS[2]),
            tag::INT => self.array().map(i32::from_be_bytes),
            _ => Err(unexpected(tag, "an int")),
        }
    }

    /// An int that is a length or an index.
    pub(super) fn count(&mut self) -> Result<usize> {
        let tag = self.byte()?;
        let count = self.int(tag)?;
        count.try_into().map_err(|_| Error::new(format_args!("a length or an index is {count}")))
    }

    pub(super) fn name(&mut self) -> Result<Cow<'de, str>> {
        let tag = self.byte()?;
        self.string(tag)
    }

    /// Java counts UTF-16 units and writes each on its own, which makes CESU-8.
    pub(super) fn string(&mut self, tag: u8) -> Result<Cow<'de, str>> {
        Ok(match self.chunks(tag, &tag::STRING, Self::take_units)? {
            Cow::Borrowed(bytes) => simd_cesu8::decode_lossy(bytes),
            Cow::Owned(bytes) => Cow::Owned(simd_cesu8::decode_lossy(&bytes).into_owned()),
        })
    }

    pub(super) fn binary(&mut self, tag: u8) -> Result<Cow<'de, [u8]>> {
        self.chunks(tag, &tag::BINARY, Self::take)
    }

    fn chunks(
        &mut self,
        mut tag: u8,
        form: &Chunks,
        take: impl Fn(&mut Self, usize) -> Result<&'de [u8]>,
    ) -> Result<Cow<'de, [u8]>> {
        let mut joined = Vec::new();
        loop {
            let length = if tag.wrapping_sub(form.tiny) < form.tiny_lengths {
                usize::from(tag - form.tiny)
            } else if tag.wrapping_sub(form.short) < 4 {
                usize::from(tag - form.short) << 8 | usize::from(self.byte()?)
            } else if tag == form.last || tag == form.more {
                u16::from_be_bytes(self.array()?).into()
            } else {
                return Err(unexpected(tag, "a string or a binary"));
            };
            let chunk = take(self, length)?;
            if tag != form.more && joined.is_empty() {
                return Ok(Cow::Borrowed(chunk));
            }
            joined.extend_from_slice(chunk);
            if tag != form.more {
                return Ok(Cow::Owned(joined));
            }
            tag = self.byte()?;
        }
    }

    fn take(&mut self, bytes: usize) -> Result<&'de [u8]> {
        self.0.split_off(..bytes).ok_or_else(cut_short)
    }

    fn take_units(&mut self, units: usize) -> Result<&'de [u8]> {
        if self.0.get(..units).is_some_and(<[u8]>::is_ascii) {
            return self.take(units);
        }
        let mut bytes = 0;
        for _ in 0..units {
            bytes += match *self.0.get(bytes).ok_or_else(cut_short)? {
                0x00..=0x7f => 1,
                0xc0..=0xdf => 2,
                0xe0..=0xef => 3,
                byte => return Err(unexpected(byte, "a character")),
            };
        }
        self.take(bytes)
    }
}

fn cut_short() -> Error {
    Error::new("the data ends in the middle of a value")
}

pub(super) fn unexpected(byte: u8, expected: &str) -> Error {
    Error::new(format_args!("found the byte {byte:#04x} where {expected} should start"))
}
