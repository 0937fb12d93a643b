//! Reading. A reference is followed by reading its target's bytes again, so nothing is kept but where values start.

mod de;
mod input;
mod next;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem;

use serde::Deserialize;

use self::input::{Input, unexpected};
use self::next::{Next, Token};
use crate::error::{Error, Result};
use crate::{Value, library, tag};

/// How deep lists, maps and objects may nest.
pub const MAX_DEPTH: usize = 128;

/// About what a value takes in memory, apart from its text.
const VALUE_BYTES: usize = 32;
const BASE_ALLOWANCE_BYTES: usize = 32 << 20;
const MAX_EXPANSION: usize = 64;

/// Reads the values of one stream in turn. After an error, the rest of the stream is lost.
#[derive(Debug)]
pub struct Decoder<'de> {
    input: Input<'de>,
    classes: Vec<Class<'de>>,
    types: Vec<Cow<'de, str>>,
    /// Every list, map and object so far, which is what references count.
    containers: Vec<Container<'de>>,
    /// The number of the next container. It is below `containers.len()` while a reference is followed.
    next_container: usize,
    is_rereading: bool,
    depth: usize,
    allowance_bytes: usize,
}

#[derive(Debug)]
struct Class<'de> {
    name: Cow<'de, str>,
    fields: Vec<Cow<'de, str>>,
    /// Where a name comes again: Java writes a subclass's field, and then the one of its parent that it hides.
    hidden: BTreeSet<usize>,
    /// What its names add to each object.
    name_bytes: usize,
    is_library: bool,
}

#[derive(Debug)]
struct Container<'de> {
    start: Input<'de>,
    /// It is being read, so a reference to it closes a cycle.
    is_open: bool,
}

impl<'de> Decoder<'de> {
    /// A decoder at the start of a stream.
    pub fn new(bytes: &'de [u8]) -> Self {
        Self {
            input: Input(bytes),
            classes: Vec::new(),
            types: Vec::new(),
            containers: Vec::new(),
            next_container: 0,
            is_rereading: false,
            depth: 0,
            allowance_bytes: bytes.len().saturating_mul(MAX_EXPANSION).saturating_add(BASE_ALLOWANCE_BYTES),
        }
    }

    /// Reads the next value as a `T`. References are not followed in the parts that `T` ignores.
    pub fn decode<T: Deserialize<'de>>(&mut self) -> Result<T> {
        self.next(|next| T::deserialize(next))
    }

    /// Like [`decode`](Self::decode), and gives the value's class too if it is an object.
    pub fn decode_with_class<T: Deserialize<'de>>(&mut self) -> Result<(Option<String>, T)> {
        self.next(|next| Ok((next.class().map(|class| class.name.to_string()), T::deserialize(next)?)))
    }

    /// Reads the next value, whatever it is.
    pub fn value(&mut self) -> Result<Value> {
        self.next(|next| next.into_value())
    }

    /// Passes over the next value. Later values may still refer to its parts.
    pub fn skip(&mut self) -> Result<()> {
        self.next(|next| next.skip())
    }

    /// Whether all of the stream has been read.
    pub fn is_at_end(&self) -> bool {
        self.input.0.is_empty()
    }

    /// Reads the head of the next value, and has `read` take the rest.
    fn next<T>(&mut self, read: impl FnOnce(Next<'_, 'de>) -> Result<T>) -> Result<T> {
        while self.input.eat(tag::CLASS) {
            self.define_class()?;
        }
        if !self.input.eat(tag::REFERENCE) {
            return self.enter(false, read);
        }
        let number = self.input.count()?;
        let target = self.containers.get(number).ok_or_else(|| unknown("value", number))?;
        if target.is_open {
            self.charge(VALUE_BYTES)?;
            return read(Next { decoder: self, token: Token::Null, is_copy: true });
        }
        let resume = (
            mem::replace(&mut self.input, target.start),
            mem::replace(&mut self.next_container, number),
            mem::replace(&mut self.is_rereading, true),
        );
        let value = self.enter(true, read);
        (self.input, self.next_container, self.is_rereading) = resume;
        value
    }

    fn enter<T>(&mut self, is_copy: bool, read: impl FnOnce(Next<'_, 'de>) -> Result<T>) -> Result<T> {
        let start = self.input;
        let token = self.token()?;
        self.charge(VALUE_BYTES + start.0.len() - self.input.0.len())?;
        if !matches!(token, Token::List { .. } | Token::Map { .. } | Token::Object(_)) {
            return read(Next { decoder: self, token, is_copy });
        }
        if self.depth == MAX_DEPTH {
            return Err(Error::new(format_args!("values nest more than {MAX_DEPTH} deep")));
        }
        let number = self.next_container.min(self.containers.len());
        if number == self.containers.len() {
            self.containers.push(Container { start, is_open: false });
        }
        self.next_container = number + 1;
        let was_open = mem::replace(&mut self.containers[number].is_open, true);
        self.depth += 1;
        let mut next = Next { decoder: self, token, is_copy };
        if was_open {
            // A reference has led from this container to one that holds it.
            next.skip()?;
            next = Next { decoder: self, token: Token::Null, is_copy: true };
        }
        let value = read(next);
        self.depth -= 1;
        self.containers[number].is_open = was_open;
        value
    }

    fn token(&mut self) -> Result<Token<'de>> {
        let input = &mut self.input;
        let tag = input.byte()?;
        Ok(match tag {
            tag::NULL => Token::Null,
            tag::TRUE | tag::FALSE => Token::Bool(tag == tag::TRUE),
            0x80..=0xd7 | tag::INT => Token::Int(input.int(tag)?),
            0xd8..=0xef => Token::Long(input.compact::<0>(tag, tag::LONG_ZEROS[0])?.into()),
            0xf0..=0xff => Token::Long(input.compact::<1>(tag, tag::LONG_ZEROS[1])?.into()),
            0x38..=0x3f => Token::Long(input.compact::<2>(tag, tag::LONG_ZEROS[2])?.into()),
            tag::LONG_AS_INT => Token::Long(i32::from_be_bytes(input.array()?).into()),
            tag::LONG => Token::Long(i64::from_be_bytes(input.array()?)),
            tag::DOUBLE_ZERO => Token::Double(0.0),
            tag::DOUBLE_ONE => Token::Double(1.0),
            tag::DOUBLE_AS_BYTE => Token::Double(i8::from_be_bytes(input.array()?).into()),
            tag::DOUBLE_AS_SHORT => Token::Double(i16::from_be_bytes(input.array()?).into()),
            tag::DOUBLE_AS_THOUSANDTHS => Token::Double(0.001 * f64::from(i32::from_be_bytes(input.array()?))),
            tag::DOUBLE => Token::Double(f64::from_be_bytes(input.array()?)),
            tag::DATE => Token::Date(i64::from_be_bytes(input.array()?)),
            tag::DATE_AS_MINUTES => Token::Date(60_000 * i64::from(i32::from_be_bytes(input.array()?))),
            0x00..=0x1f | 0x30..=0x33 | b'R' | b'S' => Token::String(input.string(tag)?),
            0x20..=0x2f | 0x34..=0x37 | b'A' | b'B' => Token::Binary(input.binary(tag)?),
            0x78..=0x7f => Token::List { class: None, length: Some((tag - tag::SHORT_LIST).into()) },
            tag::LIST => Token::List { class: None, length: Some(input.count()?) },
            tag::OPEN_LIST => Token::List { class: None, length: None },
            0x70..=0x77 => Token::List { class: self.read_type()?, length: Some((tag - tag::TYPED_SHORT_LIST).into()) },
            tag::TYPED_LIST => Token::List { class: self.read_type()?, length: Some(self.input.count()?) },
            tag::TYPED_OPEN_LIST => Token::List { class: self.read_type()?, length: None },
            tag::MAP => Token::Map { class: None },
            tag::TYPED_MAP => Token::Map { class: self.read_type()? },
            0x60..=0x6f | tag::OBJECT => {
                let number = if tag == tag::OBJECT { input.count()? } else { (tag - tag::SHORT_OBJECT).into() };
                self.charge(self.classes.get(number).ok_or_else(|| unknown("class", number))?.name_bytes)?;
                Token::Object(number)
            }
            _ => return Err(unexpected(tag, "a value")),
        })
    }

    /// A type is spelled out once, and is a number from then on.
    fn read_type(&mut self) -> Result<Option<Cow<'de, str>>> {
        let name = if matches!(self.input.0.first(), Some(0x80..=0xd7 | &tag::INT)) {
            let number = self.input.count()?;
            self.types.get(number).ok_or_else(|| unknown("type", number))?.clone()
        } else {
            let name = self.input.name()?;
            if !self.is_rereading {
                self.types.push(name.clone());
            }
            name
        };
        self.charge(name.len())?;
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    fn define_class(&mut self) -> Result<()> {
        let unread_bytes = self.input.0.len();
        let name = self.input.name()?;
        let mut fields = (0..self.input.count()?).map(|_| self.input.name()).collect::<Result<Vec<_>>>()?;
        let name_bytes = unread_bytes - self.input.0.len();
        self.charge(VALUE_BYTES * (1 + fields.len()) + name_bytes)?;
        if fields.is_empty() && library::has_undeclared_field(&name) {
            fields.push("value".into());
        }
        if !self.is_rereading {
            let (is_library, hidden) = (library::is_written_as(&name), repeats(&fields));
            self.classes.push(Class { name, fields, hidden, name_bytes, is_library });
        }
        Ok(())
    }

    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.allowance_bytes = self.allowance_bytes.checked_sub(bytes).ok_or_else(|| {
            Error::new(format_args!("references make the data more than {MAX_EXPANSION} times as large"))
        })?;
        Ok(())
    }
}

/// The places of the names that have come before.
fn repeats(names: &[Cow<'_, str>]) -> BTreeSet<usize> {
    let mut seen = BTreeSet::new();
    (0..names.len()).filter(|&index| !seen.insert(&names[index])).collect()
}

fn unknown(what: &str, number: usize) -> Error {
    Error::new(format_args!("a reference is to {what} {number}, which has not been defined"))
}
