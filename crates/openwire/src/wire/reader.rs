use towline_message::Text;

use super::{BITS_LENGTH_I16, BITS_LENGTH_U8, Code, Decoded, Memo, Object, ReadCache};
use crate::error::fail;
use crate::limits::{MAX_DEPTH, MAX_ELEMENTS, MAX_STRING_BYTES};
use crate::{Command, DecodeCause, Exceeded, Format, Frame};

/// A cursor over one whole frame. It hides the difference between the tight and the loose encoding.
pub(crate) struct Reader<'a> {
    pub(crate) format: Format,
    pub(super) cache: &'a mut ReadCache,
    memo: &'a mut Memo,
    bytes: &'a [u8],
    bits: &'a [u8],
    bits_read: usize,
    depth: usize,
    elements: usize,
}

impl<'a> Reader<'a> {
    /// `bytes` is the frame without its size prefix.
    pub(crate) fn new(bytes: &'a [u8], format: Format, cache: &'a mut ReadCache, memo: &'a mut Memo) -> Self {
        Self { format, cache, memo, bytes, bits: &[], bits_read: 0, depth: 0, elements: 0 }
    }

    #[inline(always)]
    pub(crate) fn frame(&mut self) -> Decoded<Frame> {
        let code = self.code()?;
        if !Command::accepts(code) {
            return fail(DecodeCause::NotACommand(code.name()));
        }
        let (id, response_required) = self.preamble(code).map_err(|error| error.at(code.name(), "header"))?;
        let command = Command::read_fields(code, self)?;
        match self.bytes.len() {
            0 => Ok(Frame { id, response_required, command }),
            count => fail(DecodeCause::TrailingBytes { count, after: code.name() }),
        }
    }

    fn preamble(&mut self, code: Code) -> Decoded<(i32, bool)> {
        if self.format.tight && code != Code::Null {
            let length = match self.array()? {
                [BITS_LENGTH_U8] => u8::from_be_bytes(self.array()?).into(),
                [BITS_LENGTH_I16] => self.short_length()?,
                [length] => length.into(),
            };
            self.bits = self.take(length)?;
        }
        self.header(code)
    }

    #[inline(always)]
    fn header(&mut self, code: Code) -> Decoded<(i32, bool)> {
        if code.has_header() { Ok((i32::from_be_bytes(self.array()?), self.flag()?)) } else { Ok((0, false)) }
    }

    #[inline(always)]
    fn code(&mut self) -> Decoded<Code> {
        let [byte] = self.array()?;
        let version = self.format.version;
        match Code::from_byte(byte) {
            Some(code) if code.first_version() <= version => Ok(code),
            Some(code) => fail(DecodeCause::NotInVersion { name: code.name(), version }),
            None => fail(DecodeCause::UnknownType(byte)),
        }
    }

    /// Reads a nested object that is known not to be null. A nested command's header means nothing, and is dropped.
    #[inline(always)]
    pub(super) fn object<T: Object>(&mut self) -> Decoded<T> {
        let code = self.code()?;
        if code == Code::Null || !T::accepts(code) {
            return fail(DecodeCause::WrongType(code.name()));
        }
        if self.format.tight && code.has_marshalled_bit() && self.flag()? {
            return fail(DecodeCause::PreMarshalled);
        }
        if self.depth == MAX_DEPTH {
            return fail(Exceeded::Depth);
        }
        self.header(code)?;
        self.depth += 1;
        let object = T::read_fields(code, self);
        self.depth -= 1;
        object
    }

    /// Reads a count and that many elements. The vector grows only as they turn out to be there.
    pub(crate) fn elements<T>(&mut self, mut element: impl FnMut(&mut Self) -> Decoded<T>) -> Decoded<Vec<T>> {
        let count = self.short_length()?;
        self.elements += count;
        if self.elements > MAX_ELEMENTS {
            return fail(Exceeded::Elements);
        }
        (0..count).map(|_| element(self)).collect()
    }

    #[inline(always)]
    pub(crate) fn flag(&mut self) -> Decoded<bool> {
        if !self.format.tight {
            return Ok(self.array()? != [0]);
        }
        let Some(byte) = self.bits.get(self.bits_read / 8) else { return fail(DecodeCause::BitsExhausted) };
        let bit = byte >> (self.bits_read % 8) & 1;
        self.bits_read += 1;
        Ok(bit == 1)
    }

    /// Reads the presence flag of a value that must be there.
    #[inline(always)]
    pub(crate) fn required(&mut self) -> Decoded<()> {
        if self.flag()? { Ok(()) } else { fail(DecodeCause::Null) }
    }

    #[inline(always)]
    pub(super) fn long(&mut self) -> Decoded<i64> {
        let width = if self.format.tight { (self.flag()?, self.flag()?) } else { (true, true) };
        Ok(match width {
            (false, false) => 0,
            (false, true) => u16::from_be_bytes(self.array()?).into(),
            (true, false) => u32::from_be_bytes(self.array()?).into(),
            (true, true) => i64::from_be_bytes(self.array()?),
        })
    }

    /// Reads the bytes of a string that is known not to be null.
    #[inline(always)]
    pub(crate) fn string(&mut self) -> Decoded<&'a [u8]> {
        if self.format.tight {
            // Says that the string is ASCII, which reads like any other.
            self.flag()?;
        }
        let length = u16::from_be_bytes(self.array()?);
        self.take(length.into())
    }

    /// Makes text of a string that is likely to come again on this connection.
    #[inline(always)]
    pub(crate) fn repeated(&mut self, string: &[u8]) -> Decoded<Text> {
        match self.memo.get(string) {
            Some(text) => Ok(text),
            None => to_text(string).inspect(|text| self.memo.insert(text)),
        }
    }

    /// Reads a byte array that is known not to be null.
    #[inline(always)]
    pub(super) fn byte_array(&mut self) -> Decoded<&'a [u8]> {
        let length = to_length(i32::from_be_bytes(self.array()?))?;
        self.take(length)
    }

    fn short_length(&mut self) -> Decoded<usize> {
        to_length(i16::from_be_bytes(self.array()?).into())
    }

    #[inline(always)]
    pub(crate) fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let Some((array, rest)) = self.bytes.split_first_chunk() else { return fail(DecodeCause::Truncated) };
        self.bytes = rest;
        Ok(*array)
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        self.bytes.split_off(..length).map_or_else(|| fail(DecodeCause::Truncated), Ok)
    }
}

fn to_length(length: i32) -> Decoded<usize> {
    usize::try_from(length).or_else(|_| fail(DecodeCause::NegativeLength(length)))
}

/// Takes only what can be passed on: a string that Java cannot read would end the connection of whoever is sent it.
pub(super) fn to_text(string: &[u8]) -> Decoded<Text> {
    if !(string.is_ascii() || java_reads(string) || str::from_utf8(string).is_ok()) {
        return fail(DecodeCause::BadString);
    }
    let text = Text::from_java(string);
    match text.java_bytes().len() {
        0..=MAX_STRING_BYTES => Ok(text),
        bytes => fail(Exceeded::String(bytes)),
    }
}

/// The rule of `DataInput.readUTF`. Unlike a validator of modified UTF-8, it lets lone surrogates through.
fn java_reads(mut string: &[u8]) -> bool {
    loop {
        string = match string {
            [] => return true,
            [0x00..=0x7F, rest @ ..]
            | [0xC0..=0xDF, 0x80..=0xBF, rest @ ..]
            | [0xE0..=0xEF, 0x80..=0xBF, 0x80..=0xBF, rest @ ..] => rest,
            _ => return false,
        };
    }
}
