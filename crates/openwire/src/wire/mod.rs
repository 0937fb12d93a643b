//! How values lie on the wire. The commands say which values, in which order, with the macros of [`describe`].

mod cache;
mod code;
mod describe;
mod form;
mod memo;
mod reader;
mod writer;

use std::sync::Arc;

pub(crate) use cache::{ReadCache, WriteCache};
pub(crate) use code::Code;
pub(crate) use describe::{byte_enum, layout, one_of, one_type, or_else, present, structure};
pub(crate) use form::{BrokerPath, Cached, Form, Inline, NullIfEmpty, Repeated};
pub(crate) use memo::Memo;
pub(crate) use reader::Reader;
pub(crate) use writer::Writer;

use crate::{DecodeError, EncodeError};

pub(crate) type Decoded<T> = Result<T, DecodeError>;
pub(crate) type Encoded = Result<(), EncodeError>;

/// The size prefix of a frame, which does not count itself.
pub(crate) const PREFIX_BYTES: usize = 4;

/// The first byte of a bit stream whose length follows in one byte, or in two. Any other is the length itself.
const BITS_LENGTH_U8: u8 = 0xC0;
const BITS_LENGTH_I16: u8 = 0x80;

/// A value that travels as a type code and then its fields.
pub(crate) trait Object: Sized {
    /// Whether a field of this type can hold what the code announces.
    fn accepts(code: Code) -> bool;

    fn code(&self) -> Code;

    /// Reads the fields that follow an accepted code and any command header.
    fn read_fields(code: Code, reader: &mut Reader) -> Decoded<Self>;

    fn write_fields(&self, writer: &mut Writer) -> Encoded;
}

macro_rules! object_behind {
    ($($pointer:ident),*) => {$(
        impl<T: Object> Object for $pointer<T> {
            fn accepts(code: Code) -> bool {
                T::accepts(code)
            }

            fn code(&self) -> Code {
                T::code(self)
            }

            fn read_fields(code: Code, reader: &mut Reader) -> Decoded<Self> {
                T::read_fields(code, reader).map(Self::new)
            }

            fn write_fields(&self, writer: &mut Writer) -> Encoded {
                T::write_fields(self, writer)
            }
        }
    )*};
}

object_behind!(Box, Arc);
