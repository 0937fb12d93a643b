//! The first bytes of values. A compact form adds a small number or length to its tag.

pub(crate) const NULL: u8 = b'N';
pub(crate) const TRUE: u8 = b'T';
pub(crate) const FALSE: u8 = b'F';

pub(crate) const INT: u8 = b'I';
/// The tags of zero in one, two and three bytes.
pub(crate) const INT_ZEROS: [u8; 3] = [0x90, 0xc8, 0xd4];
pub(crate) const LONG: u8 = b'L';
pub(crate) const LONG_AS_INT: u8 = 0x59;
pub(crate) const LONG_ZEROS: [u8; 3] = [0xe0, 0xf8, 0x3c];

pub(crate) const DOUBLE: u8 = b'D';
pub(crate) const DOUBLE_ZERO: u8 = 0x5b;
pub(crate) const DOUBLE_ONE: u8 = 0x5c;
pub(crate) const DOUBLE_AS_BYTE: u8 = 0x5d;
pub(crate) const DOUBLE_AS_SHORT: u8 = 0x5e;
/// The specification says that this is a float. Java writes an int of thousandths.
pub(crate) const DOUBLE_AS_THOUSANDTHS: u8 = 0x5f;

pub(crate) const DATE: u8 = 0x4a;
pub(crate) const DATE_AS_MINUTES: u8 = 0x4b;

pub(crate) const TYPED_OPEN_LIST: u8 = 0x55;
pub(crate) const TYPED_LIST: u8 = b'V';
pub(crate) const OPEN_LIST: u8 = 0x57;
pub(crate) const LIST: u8 = 0x58;
pub(crate) const TYPED_SHORT_LIST: u8 = 0x70;
pub(crate) const SHORT_LIST: u8 = 0x78;
pub(crate) const MAP: u8 = b'H';
pub(crate) const TYPED_MAP: u8 = b'M';
pub(crate) const END: u8 = b'Z';

pub(crate) const CLASS: u8 = b'C';
pub(crate) const OBJECT: u8 = b'O';
pub(crate) const SHORT_OBJECT: u8 = 0x60;
pub(crate) const REFERENCE: u8 = 0x51;

/// Strings and binaries are both runs of chunks, and differ only in these.
pub(crate) struct Chunks {
    /// Holds a length below `tiny_lengths`.
    pub(crate) tiny: u8,
    pub(crate) tiny_lengths: u8,
    /// Holds the top two bits of a length of ten.
    pub(crate) short: u8,
    pub(crate) last: u8,
    pub(crate) more: u8,
}

pub(crate) const STRING: Chunks = Chunks { tiny: 0x00, tiny_lengths: 32, short: 0x30, last: b'S', more: b'R' };
pub(crate) const BINARY: Chunks = Chunks { tiny: 0x20, tiny_lengths: 16, short: 0x34, last: b'B', more: b'A' };
