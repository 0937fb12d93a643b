use bytes::Bytes;
use towline_message::Text;

use super::cache::{Cacheable, NOT_STORED};
use super::reader::to_text;
use super::{Decoded, Encoded, Object, Reader, Writer};
use crate::error::fail;
use crate::{BrokerId, DecodeCause};

/// A way for a field of type `T` to lie on the wire.
pub(crate) trait Form<T> {
    fn read(reader: &mut Reader) -> Decoded<T>;
    fn write(value: &T, writer: &mut Writer) -> Encoded;
}

/// The usual form of each type.
pub(crate) struct Inline;

/// An object that the sender may replace by the cache slot in which it was sent before.
pub(crate) struct Cached;

/// An optional string that, like ids and names, tends to repeat on a connection.
pub(crate) struct Repeated;

/// An array that Java leaves null when there is nothing in it.
pub(crate) struct NullIfEmpty;

/// Text that travels as an array of brokers' ids, null if empty.
pub(crate) struct BrokerPath;

/// Each row is a form, a type, how to read it and how to write it.
///
/// Most fields take a few instructions. Left to itself the compiler calls them, which makes a frame a fifth slower.
macro_rules! forms {
    ($(
        $form:ident $(<$param:ident: $bound:ident>)? for $type:ty {
            |$reader:ident| $read:expr,
            |$value:ident, $writer:ident| $write:expr,
        }
    )*) => {$(
        impl $(<$param: $bound>)? Form<$type> for $form {
            #[inline(always)]
            fn read($reader: &mut Reader) -> Decoded<$type> {
                $read
            }

            #[inline(always)]
            fn write($value: &$type, $writer: &mut Writer) -> Encoded {
                $write;
                Ok(())
            }
        }
    )*};
}

forms! {
    Inline for bool {
        |reader| reader.flag(),
        |value, writer| writer.flag(*value),
    }
    Inline for i8 {
        |reader| reader.array().map(i8::from_be_bytes),
        |value, writer| writer.put(&value.to_be_bytes()),
    }
    Inline for i32 {
        |reader| reader.array().map(i32::from_be_bytes),
        |value, writer| writer.put(&value.to_be_bytes()),
    }
    Inline for i64 {
        |reader| reader.long(),
        |value, writer| writer.long(*value),
    }
    // The strings that cannot be null are ids and names, which repeat.
    Inline for Text {
        |reader| reader.required().and_then(|()| read_repeated(reader)),
        |value, writer| write_nullable(Some(value), writer, Writer::string)?,
    }
    Inline for Option<Text> {
        |reader| read_nullable(reader, |reader| to_text(reader.string()?)),
        |value, writer| write_nullable(value.as_ref(), writer, Writer::string)?,
    }
    Repeated for Option<Text> {
        |reader| read_nullable(reader, read_repeated),
        |value, writer| Inline::write(value, writer)?,
    }
    Inline for Bytes {
        |reader| Inline::read(reader).map(Option::<Bytes>::unwrap_or_default),
        |value, writer| write_nullable(Some(value), writer, Writer::byte_array)?,
    }
    // Copied, because a slice of the read buffer would pin all of it for as long as the message lives.
    Inline for Option<Bytes> {
        |reader| read_nullable(reader, |reader| reader.byte_array().map(Bytes::copy_from_slice)),
        |value, writer| write_nullable(value.as_ref(), writer, Writer::byte_array)?,
    }
    Inline<T: Object> for T {
        |reader| reader.required().and_then(|()| reader.object()),
        |value, writer| write_nullable(Some(value), writer, Writer::object)?,
    }
    Inline<T: Object> for Option<T> {
        |reader| read_nullable(reader, Reader::object),
        |value, writer| write_nullable(value.as_ref(), writer, Writer::object)?,
    }
    Cached<T: Cacheable> for T {
        |reader| read_cached(reader)?.map_or_else(|| fail(DecodeCause::Null), Ok),
        |value, writer| write_cached(Some(value), writer)?,
    }
    Cached<T: Cacheable> for Option<T> {
        |reader| read_cached(reader),
        |value, writer| write_cached(value.as_ref(), writer)?,
    }
    Inline<T: Object> for Vec<T> {
        |reader| read_array(reader, <Inline as Form<T>>::read),
        |value, writer| write_array(Some(value), writer, <Inline as Form<T>>::write)?,
    }
    NullIfEmpty<T: Object> for Vec<T> {
        |reader| read_array(reader, <Inline as Form<T>>::read),
        |value, writer| write_array(unless_empty(value), writer, <Inline as Form<T>>::write)?,
    }
    BrokerPath for Vec<Text> {
        |reader| read_array(reader, |reader| Inline::read(reader).map(|id: BrokerId| id.value)),
        |path, writer| write_array(unless_empty(path), writer, |id, writer| {
            Inline::write(&BrokerId { value: id.clone() }, writer)
        })?,
    }
}

#[inline(always)]
fn read_nullable<'a, T>(
    reader: &mut Reader<'a>,
    read: impl FnOnce(&mut Reader<'a>) -> Decoded<T>,
) -> Decoded<Option<T>> {
    if reader.flag()? { read(reader).map(Some) } else { Ok(None) }
}

#[inline(always)]
fn write_nullable<'a, T>(
    value: Option<T>,
    writer: &mut Writer<'a>,
    write: impl FnOnce(&mut Writer<'a>, T) -> Encoded,
) -> Encoded {
    writer.flag(value.is_some());
    if let Some(value) = value { write(writer, value) } else { Ok(()) }
}

#[inline(always)]
fn read_repeated(reader: &mut Reader) -> Decoded<Text> {
    let string = reader.string()?;
    reader.repeated(string)
}

#[inline(always)]
fn read_array<T>(reader: &mut Reader, element: impl FnMut(&mut Reader) -> Decoded<T>) -> Decoded<Vec<T>> {
    if reader.flag()? { reader.elements(element) } else { Ok(Vec::new()) }
}

#[inline(always)]
fn write_array<T>(array: Option<&[T]>, writer: &mut Writer, write: impl FnMut(&T, &mut Writer) -> Encoded) -> Encoded {
    write_nullable(array, writer, |writer, array| writer.elements(array, write))
}

fn unless_empty<T>(array: &[T]) -> Option<&[T]> {
    (!array.is_empty()).then_some(array)
}

#[inline(always)]
fn read_cached<T: Cacheable>(reader: &mut Reader) -> Decoded<Option<T>> {
    let slots = reader.format.cache_slots;
    if slots == 0 {
        return read_nullable(reader, Reader::object);
    }
    let is_new = reader.flag()?;
    let slot = i16::from_be_bytes(reader.array()?);
    if is_new && slot == NOT_STORED {
        return read_nullable(reader, Reader::object);
    }
    let Some(index) = usize::try_from(slot).ok().filter(|&index| index < slots.into()) else {
        return fail(DecodeCause::BadCacheSlot { slot, slots });
    };
    if !is_new {
        return reader.cache.get(index);
    }
    let value = read_nullable(reader, Reader::object)?;
    reader.cache.set(index, value.as_ref())?;
    Ok(value)
}

#[inline(always)]
fn write_cached<T: Cacheable>(value: Option<&T>, writer: &mut Writer) -> Encoded {
    if writer.format.cache_slots > 0 {
        let (slot, is_new) = writer.cache.slot_for(value);
        writer.flag(is_new);
        writer.put(&slot.to_be_bytes());
        if !is_new {
            return Ok(());
        }
    }
    write_nullable(value, writer, Writer::object)
}
