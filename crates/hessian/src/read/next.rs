//! A value whose head has been read.

use std::borrow::Cow;

use super::{Class, Decoder};
use crate::error::Result;
use crate::{Value, library, tag};

/// A whole scalar, or the head of a container.
pub(super) enum Token<'de> {
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Date(i64),
    String(Cow<'de, str>),
    Binary(Cow<'de, [u8]>),
    /// With no length, it runs to an end mark, as a map does.
    List {
        class: Option<Cow<'de, str>>,
        length: Option<usize>,
    },
    Map {
        class: Option<Cow<'de, str>>,
    },
    /// The number of its class.
    Object(usize),
}

pub(super) struct Next<'a, 'de> {
    pub(super) decoder: &'a mut Decoder<'de>,
    pub(super) token: Token<'de>,
    /// It was reached by a reference, so the stream goes on whether it is read or not.
    pub(super) is_copy: bool,
}

/// What is left of a container's values.
pub(super) struct Items<'a, 'de> {
    pub(super) decoder: &'a mut Decoder<'de>,
    pub(super) left: Option<usize>,
    pub(super) taken: usize,
}

impl<'a, 'de> Items<'a, 'de> {
    pub(super) fn new(decoder: &'a mut Decoder<'de>, length: Option<usize>) -> Self {
        Self { decoder, left: length, taken: 0 }
    }

    /// Moves on to the next value, if there is one. The caller then reads it.
    pub(super) fn advance(&mut self) -> bool {
        if self.left.is_none() && self.decoder.input.eat(tag::END) {
            self.left = Some(0);
        }
        if self.left == Some(0) {
            return false;
        }
        self.left = self.left.map(|left| left - 1);
        self.taken += 1;
        true
    }

    pub(super) fn skip_rest(&mut self) -> Result<()> {
        while self.advance() {
            self.decoder.skip()?;
        }
        Ok(())
    }

    /// It reserves nothing, since a length is only a claim.
    fn collect<T>(mut self, mut read: impl FnMut(&mut Decoder<'de>, usize) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while self.advance() {
            items.push(read(self.decoder, items.len())?);
        }
        Ok(items)
    }
}

impl<'de> Next<'_, 'de> {
    pub(super) fn class(&self) -> Option<&Class<'de>> {
        if let Token::Object(number) = self.token { Some(&self.decoder.classes[number]) } else { None }
    }

    pub(super) fn skip(self) -> Result<()> {
        let length = match self.token {
            _ if self.is_copy => return Ok(()),
            Token::List { length, .. } => length,
            Token::Map { .. } => None,
            _ => Some(self.class().map_or(0, |class| class.fields.len())),
        };
        Items::new(self.decoder, length).skip_rest()
    }

    pub(super) fn into_value(self) -> Result<Value> {
        let Self { decoder, token, .. } = self;
        Ok(match token {
            Token::Null => Value::Null,
            Token::Bool(flag) => Value::Bool(flag),
            Token::Int(number) => Value::Int(number),
            Token::Long(number) => Value::Long(number),
            Token::Double(number) => Value::Double(number),
            Token::Date(millis) => Value::Date(millis),
            Token::String(text) => Value::String(text.into_owned()),
            Token::Binary(bytes) => Value::Binary(bytes.into_owned()),
            Token::List { class, length } => Value::List {
                class: class.map(Cow::into_owned),
                items: Items::new(decoder, length).collect(|decoder, _| decoder.value())?,
            },
            Token::Map { class } => Value::Map {
                class: class.map(Cow::into_owned),
                entries: Items::new(decoder, None).collect(|decoder, _| Ok((decoder.value()?, decoder.value()?)))?,
            },
            Token::Object(number) => {
                let Class { name, fields, .. } = &decoder.classes[number];
                let (class, length) = (name.to_string(), fields.len());
                let fields = Items::new(decoder, Some(length)).collect(|decoder, index| {
                    Ok((decoder.classes[number].fields[index].to_string(), decoder.value()?))
                })?;
                library::unbox(Value::Object { class, fields })
            }
        })
    }
}
