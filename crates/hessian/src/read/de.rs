//! Hessian as serde's data model.

use std::borrow::Cow;

use serde::de::value::{CowStrDeserializer, MapAccessDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::next::{Items, Next, Token};
use crate::error::{Error, Result};
use crate::{Value, library};

/// What the caller asked for, where a value can be read in several ways.
#[derive(Clone, Copy, PartialEq)]
enum Want {
    Anything,
    Integer,
    Float,
    Text,
    Sequence,
}

impl<'de> Next<'_, 'de> {
    fn visit<V: Visitor<'de>>(self, want: Want, visitor: V) -> Result<V::Value> {
        match self.token {
            Token::Null => visitor.visit_unit(),
            Token::Bool(flag) => visitor.visit_bool(flag),
            Token::Int(number) => visitor.visit_i32(number),
            Token::Long(number) => visitor.visit_i64(number),
            Token::Double(number) => visitor.visit_f64(number),
            Token::Date(millis) => visit_library(Value::Date(millis), want, visitor),
            Token::String(Cow::Borrowed(text)) => visitor.visit_borrowed_str(text),
            Token::String(Cow::Owned(text)) => visitor.visit_string(text),
            Token::Binary(bytes) if want == Want::Sequence => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            Token::Binary(Cow::Borrowed(bytes)) => visitor.visit_borrowed_bytes(bytes),
            Token::Binary(Cow::Owned(bytes)) => visitor.visit_byte_buf(bytes),
            Token::List { length, .. } => {
                let mut items = Items::new(self.decoder, length);
                let (value, taken) = (visitor.visit_seq(&mut items)?, items.taken);
                if items.advance() {
                    return Err(Error::new(format_args!("expected {taken} items, found more")));
                }
                Ok(value)
            }
            Token::Map { .. } => Entries { items: Items::new(self.decoder, None), class: None }.visit(visitor),
            Token::Object(_) if self.class().is_some_and(|class| class.is_library) => {
                visit_library(self.into_value()?, want, visitor)
            }
            Token::Object(_) if want == Want::Text && self.may_be_constant() => {
                self.decoder.next(|name| name.visit(want, visitor))
            }
            Token::Object(number) => {
                let length = self.decoder.classes[number].fields.len();
                Entries { items: Items::new(self.decoder, Some(length)), class: Some(number) }.visit(visitor)
            }
        }
    }

    /// Nothing tells the constant of an enum from a bean whose only field is `name`.
    fn may_be_constant(&self) -> bool {
        self.class().is_some_and(|class| class.fields == ["name"])
    }
}

/// Dates, decimals and the like are text, unless a number is asked for.
fn visit_library<'de, V: Visitor<'de>>(value: Value, want: Want, visitor: V) -> Result<V::Value> {
    match (library::sql_date(&value).unwrap_or(&value), want) {
        (&Value::Int(number), _) => return visitor.visit_i32(number),
        (&Value::Double(number), _) => return visitor.visit_f64(number),
        (&Value::Date(millis), Want::Integer) => return visitor.visit_i64(millis),
        _ => {}
    }
    let text = library::to_text(&value).ok_or_else(|| match value {
        Value::Object { class, .. } => Error::new(format_args!("a {class} is malformed or out of range")),
        _ => Error::new("a date is not within the years -9999 to 9999; read it as an integer"),
    })?;
    match (want, text.parse::<i128>()) {
        (Want::Integer, Ok(number)) => match (i64::try_from(number), u64::try_from(number)) {
            (Ok(number), _) => visitor.visit_i64(number),
            (_, Ok(number)) => visitor.visit_u64(number),
            _ => visitor.visit_i128(number),
        },
        (Want::Float, _) if let Ok(number) = text.parse() => visitor.visit_f64(number),
        _ => visitor.visit_string(text),
    }
}

macro_rules! wanting {
    ($want:ident: $($method:ident($($unused:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            self.visit(Want::$want, visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Next<'_, 'de> {
    type Error = Error;

    wanting!(Anything: deserialize_any() deserialize_bool() deserialize_bytes() deserialize_byte_buf());
    wanting!(Anything: deserialize_map() deserialize_struct(&'static str, &'static [&'static str]));
    wanting!(Anything: deserialize_unit_struct(&'static str));
    wanting!(Integer: deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128());
    wanting!(Integer: deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128());
    wanting!(Float: deserialize_f32() deserialize_f64());
    wanting!(Text: deserialize_char() deserialize_str() deserialize_string() deserialize_identifier());
    wanting!(Sequence: deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize));

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if matches!(self.token, Token::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_ignored_any(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Some(class) = self.class() {
            if let Some(variant) = variants.iter().find(|&&variant| variant == class.name) {
                return visitor.visit_enum(Subclass { variant, object: self });
            }
            if !self.may_be_constant() {
                return Err(de::Error::unknown_variant(&class.name, variants));
            }
            return self.decoder.next(|constant| constant.deserialize_enum(name, variants, visitor));
        }
        match self.token {
            Token::String(constant) => visitor.visit_enum(CowStrDeserializer::new(constant)),
            Token::Map { .. } => {
                let mut entries = Entries { items: Items::new(self.decoder, None), class: None };
                let value = visitor.visit_enum(MapAccessDeserializer::new(&mut entries))?;
                entries.items.skip_rest().map(|()| value)
            }
            _ => self.visit(Want::Anything, visitor),
        }
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.advance() {
            return Ok(None);
        }
        self.decoder.next(|item| seed.deserialize(item)).map(Some).map_err(|error| error.in_item(self.taken - 1))
    }

    /// A length is only a claim, and lists nest.
    fn size_hint(&self) -> Option<usize> {
        self.left.map(|left| left.min(1024))
    }
}

/// A map's entries, or the fields of an object of some class.
struct Entries<'a, 'de> {
    items: Items<'a, 'de>,
    class: Option<usize>,
}

impl<'de> Entries<'_, 'de> {
    fn visit<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_map(&mut self)?;
        self.items.skip_rest().map(|()| value)
    }

    fn field(&self) -> Option<&Cow<'de, str>> {
        self.items.decoder.classes[self.class?].fields.get(self.items.taken.checked_sub(1)?)
    }

    fn is_hidden(&self) -> bool {
        self.class.is_some_and(|class| self.items.decoder.classes[class].hidden.contains(&(self.items.taken - 1)))
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        while self.items.advance() {
            match self.field() {
                Some(_) if self.is_hidden() => self.items.decoder.skip()?,
                Some(name) => return seed.deserialize(CowStrDeserializer::new(name.clone())).map(Some),
                None => return self.items.decoder.next(|key| seed.deserialize(key)).map(Some),
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let value = self.items.decoder.next(|value| seed.deserialize(value));
        value.map_err(|error| self.field().into_iter().fold(error, |error, name| error.in_field(name)))
    }
}

/// An object, as the variant of an enum that is named after its class.
struct Subclass<'a, 'de> {
    variant: &'static str,
    object: Next<'a, 'de>,
}

impl<'a, 'de> de::EnumAccess<'de> for Subclass<'a, 'de> {
    type Error = Error;
    type Variant = Next<'a, 'de>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant)> {
        seed.deserialize(self.variant.into_deserializer()).map(|variant| (variant, self.object))
    }
}

impl<'de> de::VariantAccess<'de> for Next<'_, 'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.skip()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.visit(Want::Sequence, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.visit(Want::Anything, visitor)
    }
}
