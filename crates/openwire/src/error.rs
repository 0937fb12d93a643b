use std::fmt;

use crate::limits::{MAX_CACHE_BYTES, MAX_CAUSES, MAX_DEPTH, MAX_ELEMENTS, MAX_STRING_BYTES};

/// The peer's bytes are not a frame. Nothing after them can be read, so the connection must close.
pub type DecodeError = CodecError<DecodeCause>;

/// A frame cannot be written. Only that frame fails: the encoder and the output are as they were.
pub type EncodeError = CodecError<EncodeCause>;

/// What went wrong, and in which field. It never quotes the peer's text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodecError<C>(Box<Details<C>>);

/// Boxed, so that the result of reading a field fits in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Details<C> {
    cause: C,
    field: Option<(&'static str, &'static str)>,
}

impl<C> CodecError<C> {
    /// What went wrong.
    pub fn cause(&self) -> &C {
        &self.0.cause
    }

    /// Names the field, unless one nested in it is already named.
    #[cold]
    pub(crate) fn at(mut self, owner: &'static str, field: &'static str) -> Self {
        self.0.field.get_or_insert((owner, field));
        self
    }
}

impl<C> From<C> for CodecError<C> {
    #[cold]
    fn from(cause: C) -> Self {
        Self(Box::new(Details { cause, field: None }))
    }
}

impl<C: fmt::Display> fmt::Display for CodecError<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((owner, field)) = self.0.field {
            write!(f, "{owner}.{field}: ")?;
        }
        self.0.cause.fmt(f)
    }
}

impl<C: std::error::Error> std::error::Error for CodecError<C> {}

/// Why a frame cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum DecodeCause {
    #[error("the frame size {0} is not positive")]
    BadSize(i32),
    #[error("a frame of {bytes} bytes is over the limit of {limit}")]
    FrameTooLarge { bytes: usize, limit: usize },
    #[error("the frame ends too early")]
    Truncated,
    #[error("the frame's bit stream ends too early")]
    BitsExhausted,
    #[error("{count} bytes are left over after {after}")]
    TrailingBytes { count: usize, after: &'static str },
    #[error("the length {0} is negative")]
    NegativeLength(i32),
    #[error("the type code {0} is unknown")]
    UnknownType(u8),
    #[error("{name} does not exist in OpenWire version {version}")]
    NotInVersion { name: &'static str, version: u8 },
    #[error("{0} is not a command")]
    NotACommand(&'static str),
    #[error("{0} does not belong here")]
    WrongType(&'static str),
    #[error("a required value is null")]
    Null,
    #[error("the value {0} has no meaning")]
    UnknownValue(u8),
    #[error("a string is not modified UTF-8")]
    BadString,
    #[error("the magic is not \"ActiveMQ\"")]
    BadMagic,
    #[error("the pre-marshalled form of a nested object is not supported")]
    PreMarshalled,
    #[error("cache slot {slot} is outside the {slots} that were agreed")]
    BadCacheSlot { slot: i16, slots: u16 },
    #[error("the cached values are over the limit of {MAX_CACHE_BYTES} bytes")]
    CacheTooLarge,
    #[error(transparent)]
    Exceeded(#[from] Exceeded),
}

/// Why a frame cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum EncodeCause {
    #[error("a frame of at least {bytes} bytes is over the limit of {limit}")]
    FrameTooLarge { bytes: usize, limit: usize },
    #[error("the frame has more flags than a bit stream can hold")]
    TooManyBits,
    #[error("{name} does not exist in OpenWire version {version}")]
    NotInVersion { name: &'static str, version: u8 },
    #[error("{0} does not belong here")]
    WrongType(&'static str),
    #[error(transparent)]
    Exceeded(#[from] Exceeded),
}

/// Which of the fixed [`limits`](crate::limits) a frame is over.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Exceeded {
    #[error("a string of {0} bytes is over the limit of {MAX_STRING_BYTES}")]
    String(usize),
    #[error("objects nest more than {MAX_DEPTH} deep")]
    Depth,
    #[error("a chain of exceptions is longer than {MAX_CAUSES}")]
    Causes,
    #[error("the frame has more than {MAX_ELEMENTS} array elements and stack frames")]
    Elements,
}

/// Ends a read or a write with an error.
#[cold]
pub(crate) fn fail<T, C>(cause: impl Into<C>) -> Result<T, CodecError<C>> {
    Err(cause.into().into())
}
