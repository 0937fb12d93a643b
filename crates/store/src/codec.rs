//! The numbers and byte strings that every stored format is made of.

/// Bytes that do not follow their format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

/// Where encoded values go.
pub(crate) trait Sink {
    fn raw(&mut self, bytes: &[u8]);

    fn byte(&mut self, byte: u8);

    /// Seven bits a byte, lowest first.
    fn unsigned(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Zigzagged, so that a small negative number is short too.
    fn signed(&mut self, value: i64) {
        self.unsigned(((value << 1) ^ (value >> 63)).cast_unsigned());
    }

    fn count(&mut self, count: usize) {
        self.unsigned(count as u64);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.raw(bytes);
    }
}

impl Sink for Vec<u8> {
    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    fn byte(&mut self, byte: u8) {
        self.push(byte);
    }
}

/// Measures an encoding without keeping it.
#[derive(Default)]
pub(crate) struct Length(pub(crate) usize);

impl Sink for Length {
    fn raw(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }

    fn byte(&mut self, _: u8) {
        self.0 += 1;
    }

    fn unsigned(&mut self, value: impl Into<u64>) {
        self.0 += (value.into() | 1).ilog2() as usize / 7 + 1;
    }
}

/// Reads what a [`Sink`] was given.
pub(crate) struct Source<'a>(pub(crate) &'a [u8]);

impl<'a> Source<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn raw(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(Malformed)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        self.raw(N)?.try_into().map_err(|_| Malformed)
    }

    pub(crate) fn byte(&mut self) -> Result<u8, Malformed> {
        self.0.split_off_first().copied().ok_or(Malformed)
    }

    pub(crate) fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        let (mut value, mut shift) = (0, 0);
        while shift < u64::BITS {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return value.try_into().map_err(|_| Malformed);
            }
            shift += 7;
        }
        Err(Malformed)
    }

    pub(crate) fn signed(&mut self) -> Result<i64, Malformed> {
        let zigzag: u64 = self.unsigned()?;
        Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    pub(crate) fn sized(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.unsigned()?;
        self.raw(length)
    }
}

/// Packs flags into a number, the first in the lowest bit.
pub(crate) fn pack<const N: usize>(flags: [bool; N]) -> u64 {
    flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | u64::from(flag))
}

/// Undoes [`pack`], and refuses flags that it does not know.
pub(crate) fn unpack<const N: usize>(bits: u64) -> Result<[bool; N], Malformed> {
    if bits >> N == 0 { Ok(std::array::from_fn(|bit| bits >> bit & 1 == 1)) } else { Err(Malformed) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_survive_at_their_extremes() {
        for value in [0, 1, -1, 63, 64, -65, 1 << 60, i64::MAX, i64::MIN] {
            let mut bytes = Vec::new();
            bytes.signed(value);
            bytes.unsigned(value.cast_unsigned());
            let mut length = Length::default();
            length.signed(value);
            length.unsigned(value.cast_unsigned());
            assert_eq!(length.0, bytes.len());
            let mut source = Source(&bytes);
            assert_eq!((source.signed(), source.unsigned()), (Ok(value), Ok(value.cast_unsigned())));
            assert!(source.is_empty());
        }
    }

    #[test]
    fn endless_oversized_and_truncated_values_are_refused() {
        assert_eq!(Source(&[0x80; 11]).unsigned::<u64>(), Err(Malformed));
        assert_eq!(Source(&[0x80, 0x02]).unsigned::<u8>(), Err(Malformed));
        assert_eq!(Source(&[3, 1, 2]).sized(), Err(Malformed));
    }
}
