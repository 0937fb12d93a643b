//! Serde's data model as Hessian.

use std::borrow::Cow;

use serde::ser::{self, Serialize};

use super::output::Output;
use super::{Class, Encoder};
use crate::error::{Error, Result};
use crate::{Decoder, library, tag};

/// The Java type that a value stands for.
type Type = Option<&'static str>;

pub(super) struct Serializer<'a>(pub(super) &'a mut Encoder);

fn class_named(name: &'static str) -> Type {
    name.contains('.').then_some(name)
}

impl<'a> Serializer<'a> {
    fn write(self, java_type: &'static str, write: impl FnOnce(&mut Output)) -> Result<Type> {
        write(&mut self.0.output);
        Ok(Some(java_type))
    }

    fn library(self, class: library::Class, text: &str) -> Result<Type> {
        self.0.value(&class.parse(text)?);
        Ok(Some(class.name()))
    }

    /// Opens the map in which a variant's name is the only key.
    fn variant(self, name: &str) -> Self {
        self.0.output.tag(tag::MAP);
        self.0.string(name);
        self
    }

    fn list(self, length: Option<usize>) -> Parts<'a> {
        match length {
            Some(length) => self.0.list_head(None, length),
            None => self.0.output.tag(tag::OPEN_LIST),
        }
        Parts { length, ends: length.is_none().into(), ..Parts::new(self.0, Some("java.util.List")) }
    }

    fn map(self, java_type: Type) -> Parts<'a> {
        self.0.output.tag(tag::MAP);
        Parts { ends: 1, ..Parts::new(self.0, java_type) }
    }

    /// Serde names the fields only as it goes, so a new class is given its number now and its definition at the end.
    fn object(self, name: &'static str, java_type: Type) -> Parts<'a> {
        let encoder = self.0;
        let known = encoder.classes.iter().position(|class| class.name == name);
        let class = known.unwrap_or(encoder.classes.len());
        if known.is_none() {
            encoder.classes.push(Class { name: name.into(), fields: None });
        }
        let define_at = known.is_none().then_some(encoder.output.0.len());
        encoder.output.object_head(class);
        let object = Object { class, define_at, first_field: encoder.open_fields.len() };
        Parts { object: Some(object), ..Parts::new(encoder, java_type) }
    }
}

macro_rules! primitives {
    ($($method:ident($rust:ty) => $write:ident as $java:literal,)*) => {$(
        fn $method(self, value: $rust) -> Result<Type> {
            self.write($java, |output| output.$write(value.into()))
        }
    )*};
}

impl<'a> ser::Serializer for Serializer<'a> {
    type Ok = Type;
    type Error = Error;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    primitives! {
        serialize_bool(bool) => bool as "boolean",
        serialize_i8(i8) => int as "byte",
        serialize_i16(i16) => int as "short",
        serialize_i32(i32) => int as "int",
        serialize_i64(i64) => long as "long",
        serialize_u8(u8) => int as "short",
        serialize_u16(u16) => int as "int",
        serialize_u32(u32) => long as "long",
        serialize_f32(f32) => double as "float",
        serialize_f64(f64) => double as "double",
        serialize_str(&str) => string as "java.lang.String",
        serialize_bytes(&[u8]) => binary as "byte[]",
    }

    fn serialize_u64(self, number: u64) -> Result<Type> {
        self.serialize_i64(number.try_into().map_err(|_| Error::new(format_args!("{number} does not fit a long")))?)
    }

    fn serialize_i128(self, number: i128) -> Result<Type> {
        self.library(library::Class::BigInteger, &number.to_string())
    }

    fn serialize_u128(self, number: u128) -> Result<Type> {
        self.library(library::Class::BigInteger, &number.to_string())
    }

    fn serialize_char(self, character: char) -> Result<Type> {
        if character.len_utf16() > 1 {
            return Err(Error::new(format_args!("{character:?} does not fit a char; use a string")));
        }
        self.write("char", |output| output.string(character.encode_utf8(&mut [0; 4])))
    }

    fn serialize_none(self) -> Result<Type> {
        self.0.output.tag(tag::NULL);
        Ok(None)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Type> {
        Ok(value.serialize(self)?.map(|java_type| match java_type {
            "boolean" => "java.lang.Boolean",
            "byte" => "java.lang.Byte",
            "short" => "java.lang.Short",
            "int" => "java.lang.Integer",
            "long" => "java.lang.Long",
            "float" => "java.lang.Float",
            "double" => "java.lang.Double",
            "char" => "java.lang.Character",
            class => class,
        }))
    }

    fn serialize_unit(self) -> Result<Type> {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result<Type> {
        if class_named(name).is_some() { self.serialize_struct(name, 0)?.finish() } else { self.serialize_none() }
    }

    fn serialize_unit_variant(self, name: &'static str, _: u32, variant: &'static str) -> Result<Type> {
        if class_named(variant).is_some() {
            return self.object(variant, class_named(name)).finish();
        }
        if class_named(name).is_some() {
            self.0.object_head(name, ["name"].into_iter());
        }
        self.0.string(variant);
        Ok(class_named(name))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result<Type> {
        let Some(class) = library::Class::named(name) else {
            return value.serialize(self).map(|inner| class_named(name).or(inner));
        };
        let mut inner = Encoder::new();
        inner.encode(value)?;
        self.0.value(&class.convert(Decoder::new(inner.as_bytes()).value()?)?);
        Ok(Some(name))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Type> {
        if class_named(variant).is_some() {
            return value.serialize(self).map(|_| class_named(name));
        }
        let encoder = self.variant(variant).0;
        encoder.encode(value)?;
        encoder.output.tag(tag::END);
        Ok(None)
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Parts<'a>> {
        Ok(self.list(length))
    }

    fn serialize_tuple(self, length: usize) -> Result<Parts<'a>> {
        Ok(self.list(Some(length)))
    }

    fn serialize_tuple_struct(self, _: &'static str, length: usize) -> Result<Parts<'a>> {
        Ok(self.list(Some(length)))
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Parts<'a>> {
        Ok(Parts { ends: 1, java_type: None, ..self.variant(variant).list(Some(length)) })
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'a>> {
        Ok(self.map(Some("java.util.Map")))
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Parts<'a>> {
        Ok(if class_named(name).is_some() { self.object(name, Some(name)) } else { self.map(None) })
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts<'a>> {
        if class_named(variant).is_some() {
            return Ok(self.object(variant, class_named(name)));
        }
        Ok(Parts { ends: 2, ..self.variant(variant).map(None) })
    }
}

/// A list, a map or an object that is being written.
pub(super) struct Parts<'a> {
    encoder: &'a mut Encoder,
    java_type: Type,
    /// The number of items that the head promised.
    length: Option<usize>,
    written: usize,
    /// How many end marks close it.
    ends: usize,
    object: Option<Object>,
}

struct Object {
    class: usize,
    define_at: Option<usize>,
    first_field: usize,
}

impl<'a> Parts<'a> {
    fn new(encoder: &'a mut Encoder, java_type: Type) -> Self {
        Self { encoder, java_type, length: None, written: 0, ends: 0, object: None }
    }

    fn item<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
        self.encoder.encode(item).map_err(|error| error.in_item(self.written))?;
        self.written += 1;
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        if self.object.is_some() {
            self.encoder.open_fields.push(name);
        } else {
            self.encoder.string(name);
        }
        self.encoder.encode(value).map(drop).map_err(|error| error.in_field(name))
    }

    /// All objects of a class have the same fields, so one that is skipped is null.
    fn skipped_field(&mut self, name: &'static str) -> Result<()> {
        if self.object.is_some() { self.field(name, &()) } else { Ok(()) }
    }

    fn finish(self) -> Result<Type> {
        let Encoder { output, classes, open_fields, .. } = self.encoder;
        if let Some(length) = self.length.filter(|&length| length != self.written) {
            return Err(Error::new(format_args!("a sequence promised {length} items, and gave {}", self.written)));
        }
        (0..self.ends).for_each(|_| output.tag(tag::END));
        if let Some(Object { class, define_at, first_field }) = self.object {
            let (Class { name, fields }, given) = (&mut classes[class], &open_fields[first_field..]);
            if fields.get_or_insert_with(|| given.iter().copied().map(Cow::Borrowed).collect()) != given {
                return Err(Error::new(format_args!("two structs with different fields are both named {name}")));
            }
            if let Some(start) = define_at {
                let object_bytes = output.0.len() - start;
                output.class(name, given);
                output.0[start..].rotate_left(object_bytes);
            }
            open_fields.truncate(first_field);
        }
        Ok(self.java_type)
    }
}

macro_rules! parts {
    ($($kind:ident { $($methods:tt)* })*) => {$(
        impl ser::$kind for Parts<'_> {
            type Ok = Type;
            type Error = Error;

            $($methods)*

            fn end(self) -> Result<Type> {
                self.finish()
            }
        }
    )*};
}

macro_rules! items {
    ($method:ident) => {
        fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
            self.item(item)
        }
    };
}

macro_rules! fields {
    () => {
        fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
            self.field(name, value)
        }

        fn skip_field(&mut self, name: &'static str) -> Result<()> {
            self.skipped_field(name)
        }
    };
}

parts! {
    SerializeSeq { items!(serialize_element); }
    SerializeTuple { items!(serialize_element); }
    SerializeTupleStruct { items!(serialize_field); }
    SerializeTupleVariant { items!(serialize_field); }
    SerializeStruct { fields!(); }
    SerializeStructVariant { fields!(); }
    SerializeMap {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
            self.encoder.encode(key).map(drop)
        }

        items!(serialize_value);
    }
}
