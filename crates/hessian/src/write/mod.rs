//! Writing. Rust's values are trees, so no reference to a value is ever written.

mod output;
mod ser;

use std::borrow::Cow;

use serde::Serialize;

use self::output::Output;
use crate::error::Result;
use crate::{Value, tag};

/// Writes the values of one stream in turn. After an error, the stream is of no use.
#[derive(Debug, Default)]
pub struct Encoder {
    output: Output,
    classes: Vec<Class>,
    types: Vec<String>,
    /// The fields so far of each struct that is being written, the innermost last.
    open_fields: Vec<&'static str>,
}

#[derive(Debug)]
struct Class {
    name: Cow<'static, str>,
    /// Unknown until the first struct of the class has ended.
    fields: Option<Vec<Cow<'static, str>>>,
}

impl Encoder {
    /// An empty stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// A stream that starts at the end of `bytes`.
    pub fn after(bytes: Vec<u8>) -> Self {
        Self { output: Output(bytes), ..Self::default() }
    }

    /// Writes a value, and gives the Java type that it stands for, such as `int`, `java.lang.Integer` for `Some(1)`, or
    /// `java.util.List`. Null has none, nor has a struct or an enum that names no class.
    pub fn encode<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<Option<&'static str>> {
        value.serialize(ser::Serializer(self))
    }

    /// Writes a dynamic value.
    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.output.tag(tag::NULL),
            Value::Bool(flag) => self.output.bool(*flag),
            Value::Int(number) => self.output.int(*number),
            Value::Long(number) => self.output.long(*number),
            Value::Double(number) => self.output.double(*number),
            Value::Date(millis) => self.output.date(*millis),
            Value::String(text) => self.output.string(text),
            Value::Binary(bytes) => self.output.binary(bytes),
            Value::List { class, items } => {
                self.list_head(class.as_deref(), items.len());
                items.iter().for_each(|item| self.value(item));
            }
            Value::Map { class, entries } => {
                self.output.tag(if class.is_some() { tag::TYPED_MAP } else { tag::MAP });
                class.iter().for_each(|class| self.write_type(class));
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| self.value(part));
                self.output.tag(tag::END);
            }
            Value::Object { class, fields } => {
                self.object_head(class, fields.iter().map(|(name, _)| name.as_str()));
                fields.iter().for_each(|(_, value)| self.value(value));
            }
        }
    }

    /// Writes a string.
    pub fn string(&mut self, text: &str) {
        self.output.string(text);
    }

    /// Writes a map from strings to strings.
    pub fn string_map<'a>(&mut self, entries: impl IntoIterator<Item = (&'a str, &'a str)>) {
        self.output.tag(tag::MAP);
        entries.into_iter().flat_map(<[_; 2]>::from).for_each(|text| self.string(text));
        self.output.tag(tag::END);
    }

    /// Copies in values from another encoder. They keep their meaning if that one's stream began with them, and if
    /// this stream has no [tables](Self::has_tables) before them and needs none after.
    pub fn splice(&mut self, values: &[u8]) {
        self.output.0.extend_from_slice(values);
    }

    /// Whether a class or a type has been defined. If not, what comes next is also a stream of its own.
    pub fn has_tables(&self) -> bool {
        !self.classes.is_empty() || !self.types.is_empty()
    }

    /// All that has been written.
    pub fn as_bytes(&self) -> &[u8] {
        &self.output.0
    }

    /// All that has been written.
    pub fn into_bytes(self) -> Vec<u8> {
        self.output.0
    }

    fn list_head(&mut self, class: Option<&str>, length: usize) {
        let (short, long) =
            if class.is_some() { (tag::TYPED_SHORT_LIST, tag::TYPED_LIST) } else { (tag::SHORT_LIST, tag::LIST) };
        self.output.tag(if length < 8 { short + length as u8 } else { long });
        class.iter().for_each(|class| self.write_type(class));
        if length >= 8 {
            self.output.count(length);
        }
    }

    fn write_type(&mut self, name: &str) {
        if let Some(number) = self.types.iter().position(|known| known == name) {
            self.output.count(number);
        } else {
            self.types.push(name.to_owned());
            self.output.string(name);
        }
    }

    fn object_head<'a>(&mut self, name: &str, fields: impl Iterator<Item = &'a str> + Clone) {
        let is_same = |class: &Class| {
            class.name == name && class.fields.as_ref().is_some_and(|known| known.iter().eq(fields.clone()))
        };
        let number = self.classes.iter().position(is_same).unwrap_or_else(|| {
            let fields: Vec<_> = fields.map(|field| Cow::Owned(field.to_owned())).collect();
            self.output.class(name, &fields);
            self.classes.push(Class { name: name.to_owned().into(), fields: Some(fields) });
            self.classes.len() - 1
        });
        self.output.object_head(number);
    }
}
