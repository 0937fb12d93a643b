use bytes::Bytes;
use towline_message::Text;

use super::{BITS_LENGTH_I16, BITS_LENGTH_U8, Code, Encoded, Object, PREFIX_BYTES, WriteCache};
use crate::error::fail;
use crate::limits::{MAX_DEPTH, MAX_ELEMENTS};
use crate::output::Mark;
use crate::{EncodeCause, Exceeded, Format, Frame, Output};

/// Appends one frame to an output. It hides the difference between the tight and the loose encoding.
///
/// A tight frame's bits come before its bytes. They are gathered aside and inserted last, which costs less than a
/// second walk over the fields would.
pub(crate) struct Writer<'a> {
    pub(crate) format: Format,
    pub(super) cache: &'a mut WriteCache,
    output: &'a mut Output,
    start: Mark,
    /// The bit stream's full words; `word` holds the bits after them.
    bits: &'a mut Vec<u8>,
    word: u64,
    word_bits: u32,
    depth: usize,
    elements: usize,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(
        output: &'a mut Output,
        format: Format,
        cache: &'a mut WriteCache,
        bits: &'a mut Vec<u8>,
    ) -> Self {
        bits.clear();
        let start = output.mark();
        Self { format, cache, output, start, bits, word: 0, word_bits: 0, depth: 0, elements: 0 }
    }

    /// Writes all of the frame, or nothing.
    pub(crate) fn frame(mut self, frame: &Frame) -> Encoded {
        let written = self.try_frame(frame);
        if written.is_ok() {
            self.cache.commit();
        } else {
            self.cache.roll_back();
            self.output.roll_back(self.start);
        }
        written
    }

    fn try_frame(&mut self, frame: &Frame) -> Encoded {
        let code = frame.command.code();
        self.put(&[0; PREFIX_BYTES]);
        self.code(code)?;
        let fields = self.output.mark();
        self.header(code, frame.id, frame.response_required);
        frame.command.write_fields(self)?;
        if self.format.tight && code != Code::Null {
            self.insert_bits(fields)?;
        }
        self.check_size(0)?;
        self.output.overwrite(self.start, &(self.size() as i32).to_be_bytes());
        Ok(())
    }

    fn insert_bits(&mut self, at: Mark) -> Encoded {
        let length = self.bits.len() + self.word_bits.div_ceil(8) as usize;
        self.bits.extend_from_slice(&self.word.to_le_bytes());
        let Ok([high, low]) = i16::try_from(length).map(i16::to_be_bytes) else {
            return fail(EncodeCause::TooManyBits);
        };
        let prefix: &[u8] = match length {
            0..64 => &[low],
            64..256 => &[BITS_LENGTH_U8, low],
            _ => &[BITS_LENGTH_I16, high, low],
        };
        let (first, rest) = self.output.open_gap(at, prefix.len() + length).split_at_mut(prefix.len());
        first.copy_from_slice(prefix);
        rest.copy_from_slice(&self.bits[..length]);
        Ok(())
    }

    fn size(&self) -> usize {
        self.output.bytes_since(self.start) - PREFIX_BYTES
    }

    fn check_size(&self, more: usize) -> Encoded {
        let (bytes, limit) = (self.size() + more, self.format.max_frame_bytes.min(i32::MAX as usize));
        if bytes > limit { fail(EncodeCause::FrameTooLarge { bytes, limit }) } else { Ok(()) }
    }

    #[inline(always)]
    fn header(&mut self, code: Code, id: i32, response_required: bool) {
        if code.has_header() {
            self.put(&id.to_be_bytes());
            self.flag(response_required);
        }
    }

    #[inline(always)]
    fn code(&mut self, code: Code) -> Encoded {
        let version = self.format.version;
        if code.first_version() > version {
            return fail(EncodeCause::NotInVersion { name: code.name(), version });
        }
        self.put(&[code as u8]);
        Ok(())
    }

    /// Writes a nested object whose presence flag is already written.
    #[inline(always)]
    pub(super) fn object(&mut self, object: &impl Object) -> Encoded {
        let code = object.code();
        if code == Code::Null {
            return fail(EncodeCause::WrongType(code.name()));
        }
        if self.depth == MAX_DEPTH {
            return fail(Exceeded::Depth);
        }
        self.code(code)?;
        if self.format.tight && code.has_marshalled_bit() {
            self.flag(false);
        }
        self.header(code, 0, false);
        self.depth += 1;
        let written = object.write_fields(self);
        self.depth -= 1;
        written
    }

    /// Writes a count and the elements.
    pub(crate) fn elements<T>(&mut self, elements: &[T], mut write: impl FnMut(&T, &mut Self) -> Encoded) -> Encoded {
        self.elements += elements.len();
        if self.elements > MAX_ELEMENTS {
            return fail(Exceeded::Elements);
        }
        self.put(&(elements.len() as i16).to_be_bytes());
        // Elements that share one long name take far more room written out, so stop as soon as it is too much.
        elements.iter().try_for_each(|element| write(element, self).and_then(|()| self.check_size(0)))
    }

    #[inline(always)]
    pub(crate) fn flag(&mut self, flag: bool) {
        if !self.format.tight {
            return self.put(&[flag.into()]);
        }
        if self.word_bits == u64::BITS {
            self.bits.extend_from_slice(&self.word.to_le_bytes());
            (self.word, self.word_bits) = (0, 0);
        }
        self.word |= u64::from(flag) << self.word_bits;
        self.word_bits += 1;
    }

    #[inline(always)]
    pub(super) fn long(&mut self, long: i64) {
        if !self.format.tight {
            return self.put(&long.to_be_bytes());
        }
        let (high, low) = if long == 0 {
            (false, false)
        } else if let Ok(short) = u16::try_from(long) {
            self.put(&short.to_be_bytes());
            (false, true)
        } else if let Ok(int) = u32::try_from(long) {
            self.put(&int.to_be_bytes());
            (true, false)
        } else {
            self.put(&long.to_be_bytes());
            (true, true)
        };
        self.flag(high);
        self.flag(low);
    }

    /// Writes a string whose presence flag is already written.
    #[inline(always)]
    pub(super) fn string(&mut self, text: &Text) -> Encoded {
        let string = text.java_bytes();
        let Ok(length) = u16::try_from(string.len()) else { return fail(Exceeded::String(string.len())) };
        if self.format.tight {
            // Java reads an ASCII string's length as signed, and any other's as unsigned. So a long one is not called
            // ASCII, and whatever came in over a loose connection can go out over a tight one.
            self.flag(i16::try_from(length).is_ok() && string.is_ascii());
        }
        self.put(&length.to_be_bytes());
        self.put(string);
        Ok(())
    }

    /// Writes a byte array whose presence flag is already written.
    #[inline(always)]
    pub(super) fn byte_array(&mut self, bytes: &Bytes) -> Encoded {
        self.check_size(size_of::<i32>() + bytes.len())?;
        self.put(&(bytes.len() as i32).to_be_bytes());
        self.output.put_or_share(bytes);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        self.output.put(bytes);
    }
}
