//! Tagged values, as ActiveMQ's clients write them in properties and in map and stream bodies.

use std::borrow::Cow;

use bytes::BufMut;
use simd_cesu8::mutf8;

/// How deep maps and lists may nest within a value. It bounds the reader's recursion.
const MAX_DEPTH: usize = 100;

mod tag {
    pub(super) const NULL: u8 = 0;
    pub(super) const BOOL: u8 = 1;
    pub(super) const BYTE: u8 = 2;
    pub(super) const CHAR: u8 = 3;
    pub(super) const SHORT: u8 = 4;
    pub(super) const INT: u8 = 5;
    pub(super) const LONG: u8 = 6;
    pub(super) const DOUBLE: u8 = 7;
    pub(super) const FLOAT: u8 = 8;
    pub(super) const STRING: u8 = 9;
    pub(super) const BYTES: u8 = 10;
    pub(super) const MAP: u8 = 11;
    pub(super) const LIST: u8 = 12;
    pub(super) const BIG_STRING: u8 = 13;
}

/// Why bytes are not a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    /// A length or a count promises more than is there.
    #[error("a value runs past the end of its bytes")]
    Truncated,
    /// A length or a count is negative where that cannot mean null.
    #[error("a value has the negative length {0}")]
    NegativeLength(i32),
    /// The type tag is none that OpenWire defines.
    #[error("a value has the unknown type {0}")]
    UnknownType(u8),
    /// Maps and lists nest too deeply.
    #[error("maps and lists nest more than {MAX_DEPTH} deep")]
    TooDeep,
}

/// A property, or an item of a map or stream body. It borrows from the bytes that it was read from.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// Java's `null`.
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
    String(Cow<'a, str>),
    /// A `byte[]`.
    Bytes(Cow<'a, [u8]>),
    /// A nested map.
    Map(Map<'a>),
    /// A nested list.
    List(List<'a>),
}

impl<'a> Value<'a> {
    /// Takes one value off the front of `input`. It allocates only for a string that is not standard UTF-8.
    pub fn read(input: &mut &'a [u8]) -> Result<Self, ValueError> {
        Encoded::read(input, 0).map(Encoded::decode)
    }

    /// Appends the value.
    ///
    /// # Panics
    ///
    /// If it takes 2 GiB or more, which no frame can carry.
    pub fn write(&self, out: &mut impl BufMut) {
        match self {
            Self::Null => put(out, tag::NULL, &[]),
            Self::Bool(value) => put(out, tag::BOOL, &[u8::from(*value)]),
            Self::Byte(value) => put(out, tag::BYTE, &value.to_be_bytes()),
            Self::Char(value) => put(out, tag::CHAR, &value.to_be_bytes()),
            Self::Short(value) => put(out, tag::SHORT, &value.to_be_bytes()),
            Self::Int(value) => put(out, tag::INT, &value.to_be_bytes()),
            Self::Long(value) => put(out, tag::LONG, &value.to_be_bytes()),
            Self::Float(value) => put(out, tag::FLOAT, &value.to_be_bytes()),
            Self::Double(value) => put(out, tag::DOUBLE, &value.to_be_bytes()),
            Self::String(text) => {
                let bytes = mutf8::encode(text);
                // The short form's length is unsigned in Java, but signed in the C++ client.
                match i16::try_from(bytes.len()) {
                    Ok(length) => put(out, tag::STRING, &length.to_be_bytes()),
                    Err(_) => put(out, tag::BIG_STRING, &encode_length(bytes.len())),
                }
                out.put_slice(&bytes);
            }
            Self::Bytes(bytes) => {
                put(out, tag::BYTES, &encode_length(bytes.len()));
                out.put_slice(bytes);
            }
            Self::Map(map) => put(out, tag::MAP, &map.0),
            Self::List(list) => put(out, tag::LIST, &list.0),
        }
    }
}

fn put(out: &mut impl BufMut, tag: u8, payload: &[u8]) {
    out.put_u8(tag);
    out.put_slice(payload);
}

fn encode_length(length: usize) -> [u8; 4] {
    i32::try_from(length).expect("a value is smaller than 2 GiB").to_be_bytes()
}

/// Named values. They stay encoded, so a map costs no more memory than its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Map<'a>(Cow<'a, [u8]>);

impl Map<'_> {
    /// The most that a name can take, in modified UTF-8. A longer one is cut when it is written, so whoever takes
    /// names from a user checks them first.
    pub const MAX_NAME_BYTES: usize = u16::MAX as usize;

    /// The entries, in the order written. An error is the last item.
    pub fn iter(&self) -> impl Iterator<Item = Result<(Cow<'_, str>, Value<'_>), ValueError>> {
        entries(&self.0).map(|entry| entry.map(Entry::decode))
    }

    pub(crate) fn into_encoded(self) -> Vec<u8> {
        self.0.into_owned()
    }
}

impl<'v, K: AsRef<str>> FromIterator<(K, Value<'v>)> for Map<'_> {
    fn from_iter<I: IntoIterator<Item = (K, Value<'v>)>>(entries: I) -> Self {
        Self(write_counted(entries, |out, (name, value)| write_entry(out, name.as_ref(), &value)).into())
    }
}

/// Values in order. They stay encoded, so a list costs no more memory than its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List<'a>(Cow<'a, [u8]>);

impl List<'_> {
    /// The items. An error is the last one.
    pub fn iter(&self) -> impl Iterator<Item = Result<Value<'_>, ValueError>> {
        read_counted(&self.0, Value::read)
    }
}

impl<'v> FromIterator<Value<'v>> for List<'_> {
    fn from_iter<I: IntoIterator<Item = Value<'v>>>(items: I) -> Self {
        Self(write_counted(items, |out, item| item.write(out)).into())
    }
}

/// Writes a count, then the items.
pub(crate) fn write_counted<T>(items: impl IntoIterator<Item = T>, write: impl Fn(&mut Vec<u8>, T)) -> Vec<u8> {
    let mut out = vec![0; size_of::<i32>()];
    let mut count = 0;
    for item in items {
        write(&mut out, item);
        count += 1;
    }
    out[..size_of::<i32>()].copy_from_slice(&encode_length(count));
    out
}

pub(crate) fn write_entry(out: &mut Vec<u8>, name: &str, value: &Value<'_>) {
    let name = mutf8::encode(name);
    let length = u16::try_from(name.len()).unwrap_or(u16::MAX);
    out.put_u16(length);
    out.put_slice(&name[..length.into()]);
    value.write(out);
}

/// Reads a count, then that many items, and stops after the first error. A negative count is Java's null.
fn read_counted<'a, T>(
    mut input: &'a [u8],
    read: impl Fn(&mut &'a [u8]) -> Result<T, ValueError>,
) -> impl Iterator<Item = Result<T, ValueError>> {
    let mut left = take_i32(&mut input);
    std::iter::from_fn(move || match std::mem::replace(&mut left, Ok(0)) {
        Ok(..=0) => None,
        Ok(count) => Some(read(&mut input).inspect(|_| left = Ok(count - 1))),
        Err(error) => Some(Err(error)),
    })
}

/// The entries of an encoded map.
pub(crate) fn entries(map: &[u8]) -> impl Iterator<Item = Result<Entry<'_>, ValueError>> {
    read_counted(map, |input| Entry::read(input, 0))
}

/// An entry of a map, checked but not decoded.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    name: &'a [u8],
    value: Encoded<'a>,
    /// All of it, as it was written.
    pub(crate) bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    fn read(input: &mut &'a [u8], depth: usize) -> Result<Self, ValueError> {
        let start = *input;
        let name = take_short_text(input)?;
        let value = Encoded::read(input, depth)?;
        Ok(Self { name, value, bytes: &start[..start.len() - input.len()] })
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        // Where modified UTF-8 differs from the standard, it is longer and not ASCII.
        self.name == name.as_bytes()
            || (self.name.len() > name.len() && !self.name.is_ascii() && self.name == &*mutf8::encode(name))
    }

    pub(crate) fn value(self) -> Value<'a> {
        self.value.decode()
    }

    pub(crate) fn decode(self) -> (Cow<'a, str>, Value<'a>) {
        (mutf8::decode_lossy(self.name), self.value())
    }
}

/// A value whose extent and type are checked, so that it can be skipped cheaply or decoded without fail.
#[derive(Clone, Copy)]
struct Encoded<'a> {
    tag: u8,
    payload: &'a [u8],
}

impl<'a> Encoded<'a> {
    const NULL: Self = Self { tag: tag::NULL, payload: &[] };

    #[inline]
    fn read(input: &mut &'a [u8], depth: usize) -> Result<Self, ValueError> {
        let [tag] = take_array(input)?;
        let payload = match tag {
            tag::NULL => &[],
            tag::BOOL | tag::BYTE => take(input, 1)?,
            tag::CHAR | tag::SHORT => take(input, 2)?,
            tag::INT | tag::FLOAT => take(input, 4)?,
            tag::LONG | tag::DOUBLE => take(input, 8)?,
            tag::STRING => take_short_text(input)?,
            tag::BIG_STRING | tag::BYTES | tag::MAP | tag::LIST => return Self::read_long(tag, input, depth),
            _ => return Err(ValueError::UnknownType(tag)),
        };
        Ok(Self { tag, payload })
    }

    /// Reads the kinds that start with a 32-bit length or count.
    fn read_long(tag: u8, input: &mut &'a [u8], depth: usize) -> Result<Self, ValueError> {
        let start = *input;
        let stated = take_i32(input)?;
        let Ok(length) = usize::try_from(stated) else {
            let nullable = matches!(tag, tag::BIG_STRING | tag::MAP);
            return if nullable { Ok(Self::NULL) } else { Err(ValueError::NegativeLength(stated)) };
        };
        // Each item takes at least a byte, so a false count ends with the input.
        match tag {
            tag::MAP | tag::LIST if depth == MAX_DEPTH => return Err(ValueError::TooDeep),
            tag::MAP => (0..length).try_for_each(|_| Entry::read(input, depth + 1).map(drop))?,
            tag::LIST => (0..length).try_for_each(|_| Self::read(input, depth + 1).map(drop))?,
            _ => return Ok(Self { tag, payload: take(input, length)? }),
        }
        Ok(Self { tag, payload: &start[..start.len() - input.len()] })
    }

    fn decode(self) -> Value<'a> {
        match self.tag {
            tag::BOOL => Value::Bool(self.fixed() != [0]),
            tag::BYTE => Value::Byte(i8::from_be_bytes(self.fixed())),
            tag::CHAR => Value::Char(u16::from_be_bytes(self.fixed())),
            tag::SHORT => Value::Short(i16::from_be_bytes(self.fixed())),
            tag::INT => Value::Int(i32::from_be_bytes(self.fixed())),
            tag::LONG => Value::Long(i64::from_be_bytes(self.fixed())),
            tag::FLOAT => Value::Float(f32::from_be_bytes(self.fixed())),
            tag::DOUBLE => Value::Double(f64::from_be_bytes(self.fixed())),
            tag::STRING | tag::BIG_STRING => Value::String(mutf8::decode_lossy(self.payload)),
            tag::BYTES => Value::Bytes(self.payload.into()),
            tag::MAP => Value::Map(Map(self.payload.into())),
            tag::LIST => Value::List(List(self.payload.into())),
            _ => Value::Null,
        }
    }

    fn fixed<const N: usize>(self) -> [u8; N] {
        self.payload.try_into().expect("the tag chose the payload's length")
    }
}

fn take<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8], ValueError> {
    input.split_off(..length).ok_or(ValueError::Truncated)
}

fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], ValueError> {
    let (head, rest) = input.split_first_chunk().ok_or(ValueError::Truncated)?;
    *input = rest;
    Ok(*head)
}

fn take_i32(input: &mut &[u8]) -> Result<i32, ValueError> {
    take_array(input).map(i32::from_be_bytes)
}

fn take_short_text<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], ValueError> {
    let length = take_array(input).map(u16::from_be_bytes)?;
    take(input, length.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(value: &Value<'_>) -> Vec<u8> {
        let mut out = Vec::new();
        value.write(&mut out);
        out
    }

    #[test]
    fn values_take_javas_form() {
        let cases: [(Value, &[u8]); _] = [
            (Value::Null, b"\0"),
            (Value::Bool(true), b"\x01\x01"),
            (Value::Byte(-2), b"\x02\xFE"),
            (Value::Char(0x20AC), b"\x03\x20\xAC"),
            (Value::Short(-2), b"\x04\xFF\xFE"),
            (Value::Int(258), b"\x05\0\0\x01\x02"),
            (Value::Long(1), b"\x06\0\0\0\0\0\0\0\x01"),
            (Value::Double(1.0), b"\x07\x3F\xF0\0\0\0\0\0\0"),
            (Value::Float(1.0), b"\x08\x3F\x80\0\0"),
            (Value::String("a\0".into()), b"\x09\0\x03a\xC0\x80"),
            (Value::Bytes(b"xy".into()), b"\x0A\0\0\0\x02xy"),
            (Value::Map([("k", Value::Null)].into_iter().collect()), b"\x0B\0\0\0\x01\0\x01k\0"),
            (Value::List([Value::Byte(7)].into_iter().collect()), b"\x0C\0\0\0\x01\x02\x07"),
        ];
        for (value, bytes) in cases {
            assert_eq!(encode(&value), bytes);
            assert_eq!(Value::read(&mut &*bytes), Ok(value));
            for cut in 0..bytes.len() {
                assert_eq!(Value::read(&mut &bytes[..cut]), Err(ValueError::Truncated));
            }
        }
    }

    #[test]
    fn a_long_string_takes_the_big_form() {
        let value = Value::String("é".repeat(40_000).into());
        let bytes = encode(&value);
        assert_eq!(bytes[..5], *b"\x0D\0\x01\x38\x80");
        assert_eq!(Value::read(&mut &*bytes), Ok(value));
    }

    #[test]
    fn lengths_and_tags_are_checked() {
        let cases: [(&[u8], _); _] = [
            (b"\x0E", Err(ValueError::UnknownType(14))),
            (b"\x0A\xFF\xFF\xFF\xFF", Err(ValueError::NegativeLength(-1))),
            (b"\x0C\xFF\xFF\xFF\xFE", Err(ValueError::NegativeLength(-2))),
            (b"\x0A\x7F\xFF\xFF\xFFx", Err(ValueError::Truncated)),
            (b"\x0C\x7F\xFF\xFF\xFF\0\0", Err(ValueError::Truncated)),
            (b"\x0B\xFF\xFF\xFF\xFF", Ok(Value::Null)),
            (b"\x0D\xFF\xFF\xFF\xFF", Ok(Value::Null)),
        ];
        for (mut bytes, expected) in cases {
            assert_eq!(Value::read(&mut bytes), expected);
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth| [b"\x0C\0\0\0\x01".repeat(depth), vec![0]].concat();
        assert!(Value::read(&mut &*nested(MAX_DEPTH)).is_ok());
        assert_eq!(Value::read(&mut &*nested(MAX_DEPTH + 1)), Err(ValueError::TooDeep));
        assert_eq!(Value::read(&mut &*nested(100_000)), Err(ValueError::TooDeep));
    }

    #[test]
    fn nested_values_are_read_on_demand() {
        let list: List = [Value::Int(1), Value::Null].into_iter().collect();
        assert_eq!(list.iter().collect::<Vec<_>>(), [Ok(Value::Int(1)), Ok(Value::Null)]);
        let map: Map = [("items", Value::List(list.clone()))].into_iter().collect();
        assert_eq!(map.iter().collect::<Vec<_>>(), [Ok(("items".into(), Value::List(list)))]);
    }
}
