use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use towline_message as inner;
use towline_message::{Text, ValueError};

use crate::{Error, ErrorKind, Result};

/// How deep maps and lists may nest. Brokers read no deeper.
const MAX_DEPTH: usize = 100;

/// A length on the wire has 31 bits, and modified UTF-8 can double a text.
const MAX_VALUE_BYTES: usize = (1 << 30) - 1;

/// A property, or an item of a map or stream body. The variants are Java's types.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `null`.
    Null,
    /// A `boolean`.
    Bool(bool),
    /// A `byte`.
    Byte(i8),
    /// A `char`: one UTF-16 unit.
    Char(u16),
    /// A `short`.
    Short(i16),
    /// An `int`.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// A `String`. A lone surrogate reads as U+FFFD.
    String(String),
    /// A `byte[]`.
    Bytes(Bytes),
    /// A nested `Map`, which is ActiveMQ's extension of JMS.
    Map(BTreeMap<String, Value>),
    /// A nested `List`, which is ActiveMQ's extension of JMS.
    List(Vec<Value>),
}

macro_rules! conversions {
    ($($from:ty => $variant:ident,)*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! {
    bool => Bool,
    i8 => Byte,
    i16 => Short,
    i32 => Int,
    i64 => Long,
    f32 => Float,
    f64 => Double,
    &str => String,
    String => String,
    Bytes => Bytes,
    Vec<u8> => Bytes,
}

impl Value {
    pub(super) fn decode(value: inner::Value<'_>) -> Result<Self, ValueError> {
        Ok(match value {
            inner::Value::Null => Self::Null,
            inner::Value::Bool(value) => Self::Bool(value),
            inner::Value::Byte(value) => Self::Byte(value),
            inner::Value::Char(value) => Self::Char(value),
            inner::Value::Short(value) => Self::Short(value),
            inner::Value::Int(value) => Self::Int(value),
            inner::Value::Long(value) => Self::Long(value),
            inner::Value::Float(value) => Self::Float(value),
            inner::Value::Double(value) => Self::Double(value),
            inner::Value::String(text) => Self::String(text.into_owned()),
            inner::Value::Bytes(bytes) => Self::Bytes(bytes.into_owned().into()),
            inner::Value::Map(map) => Self::Map(decode_entries(map.iter())?),
            inner::Value::List(list) => Self::List(decode_items(list.iter())?),
        })
    }

    /// `depth` counts the maps and lists around the value, apart from the body or the properties themselves.
    pub(super) fn encode(&self, depth: usize) -> Result<inner::Value<'_>> {
        Ok(match self {
            Self::Null => inner::Value::Null,
            Self::Bool(value) => inner::Value::Bool(*value),
            Self::Byte(value) => inner::Value::Byte(*value),
            Self::Char(value) => inner::Value::Char(*value),
            Self::Short(value) => inner::Value::Short(*value),
            Self::Int(value) => inner::Value::Int(*value),
            Self::Long(value) => inner::Value::Long(*value),
            Self::Float(value) => inner::Value::Float(*value),
            Self::Double(value) => inner::Value::Double(*value),
            Self::String(text) if text.len() <= MAX_VALUE_BYTES => inner::Value::String(text.into()),
            Self::Bytes(bytes) if bytes.len() <= MAX_VALUE_BYTES => inner::Value::Bytes(bytes[..].into()),
            Self::String(_) | Self::Bytes(_) => return Err(Error::new(ErrorKind::TooLarge, "a value takes 1 GiB")),
            Self::Map(_) | Self::List(_) if depth == MAX_DEPTH => {
                return Err(Error::new(ErrorKind::InvalidMessage, ValueError::TooDeep));
            }
            Self::Map(map) => inner::Value::Map(encode_entries(map, depth + 1)?),
            Self::List(list) => {
                inner::Value::List(list.iter().map(|item| item.encode(depth + 1)).collect::<Result<_>>()?)
            }
        })
    }
}

pub(super) fn decode_entries<'a>(
    entries: impl Iterator<Item = Result<(Cow<'a, str>, inner::Value<'a>), ValueError>>,
) -> Result<BTreeMap<String, Value>, ValueError> {
    entries.map(|entry| entry.and_then(|(name, value)| Ok((name.into_owned(), Value::decode(value)?)))).collect()
}

pub(super) fn decode_items<'a>(
    items: impl Iterator<Item = Result<inner::Value<'a>, ValueError>>,
) -> Result<Vec<Value>, ValueError> {
    items.map(|item| Value::decode(item?)).collect()
}

pub(super) fn encode_entries(map: &BTreeMap<String, Value>, depth: usize) -> Result<inner::Map<'static>> {
    map.iter().map(|(name, value)| Ok((check_name(name)?, value.encode(depth)?))).collect()
}

pub(super) fn check_name(name: &str) -> Result<&str> {
    const LIMIT: usize = inner::Map::MAX_NAME_BYTES;
    if name.len() > LIMIT / 2 && Text::from(name).java_bytes().len() > LIMIT {
        return Err(Error::new(ErrorKind::InvalidMessage, format_args!("a name is over the limit of {LIMIT} bytes")));
    }
    Ok(name)
}
