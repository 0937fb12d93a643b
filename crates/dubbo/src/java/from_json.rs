//! JSON as the values of a generic call. It is read as raw text, so that no number passes through a float.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use towline_hessian::Value;

use super::type_name::TypeName;
use crate::protocol::{Fault, FaultKind};

/// Each level reads its text once more. It leaves room below Hessian's own limit for the objects of dates.
const MAX_DEPTH: usize = 100;

/// How the names of the collections in `java.util` and its subpackages end.
const COLLECTIONS: [&str; 7] = ["Collection", "List", "Set", "Queue", "Deque", "Vector", "Stack"];
const MAPS: [&str; 2] = ["Map", "Hashtable"];

pub(super) fn split(array: &str) -> Result<Vec<&RawValue>, Fault> {
    serde_json::from_str(array.trim_start_matches('\u{feff}')).map_err(|error| {
        let message = format_args!("the arguments must be a JSON array, such as [\"text\", 7]: {error}");
        Fault::not_sent(FaultKind::BadArgument, message)
    })
}

/// The value for a parameter of a type, which is `Object` where it is unknown.
pub(super) fn convert(json: &RawValue, java_type: TypeName<'_>) -> Result<Value, String> {
    Json { text: json.get(), depth: 0 }.to(java_type)
}

#[derive(Clone, Copy)]
struct Json<'a> {
    text: &'a str,
    depth: usize,
}

impl<'a> Json<'a> {
    fn to(self, java_type: TypeName<'_>) -> Result<Value, String> {
        if self.depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} deep"));
        }
        let utility = java_type.base.strip_prefix("java.util.").unwrap_or_default();
        let is_among = |endings: &[&str]| endings.iter().any(|ending| utility.ends_with(ending));
        let value = match (self.text.as_bytes().first(), java_type.element()) {
            (Some(b'n'), _) => (!java_type.is_primitive()).then_some(Value::Null),
            (Some(b'"'), Some(_)) if java_type.erased() == "byte[]" => {
                let bytes = BASE64_STANDARD.decode(self.parse::<String>()?);
                Some(Value::Binary(bytes.map_err(|error| format!("expected byte[] as Base64: {error}"))?))
            }
            (Some(b'"'), Some(_)) if java_type.erased() == "char[]" => Some(Value::String(self.parse()?)),
            (Some(b'['), Some(element)) => Some(self.list(element)?),
            (Some(b'['), None) if is_among(&COLLECTIONS) => Some(self.list(java_type.last_argument())?),
            (Some(b'{'), None) if is_among(&MAPS) => Some(self.map(java_type.last_argument())?),
            (_, Some(_)) => None,
            _ if is_among(&COLLECTIONS) || is_among(&MAPS) => None,
            _ => self.scalar(java_type.base)?,
        };
        value.ok_or_else(|| {
            let shown = &self.text[..self.text.floor_char_boundary(60)];
            let rest = if shown.len() < self.text.len() { "…" } else { "" };
            format!("expected {}, found {shown}{rest}", java_type.erased())
        })
    }

    /// Numbers may be in quotes, which is how JSON often carries longs.
    fn scalar(self, class: &str) -> Result<Option<Value>, String> {
        let quoted: Option<String> = self.text.starts_with('"').then(|| self.parse()).transpose()?;
        let text = quoted.as_deref().unwrap_or(self.text);
        Ok(match class.strip_prefix("java.lang.").unwrap_or(class) {
            "boolean" | "Boolean" => self.text.parse().ok().map(Value::Bool),
            "byte" | "Byte" => text.parse::<i8>().ok().map(|number| Value::Int(number.into())),
            "short" | "Short" => text.parse::<i16>().ok().map(|number| Value::Int(number.into())),
            "int" | "Integer" => text.parse().ok().map(Value::Int),
            "long" | "Long" => text.parse().ok().map(Value::Long),
            "float" | "Float" => floating(text, |number| (number as f32).into()),
            "double" | "Double" => floating(text, |number| number),
            "char" | "Character" => quoted.filter(|text| text.encode_utf16().count() == 1).map(Value::String),
            "String" => quoted.map(Value::String),
            "java.util.Date" if let Ok(millis) = self.text.parse() => Some(Value::Date(millis)),
            "java.util.Date" | "java.sql.Timestamp" if is_dubbo_date(text) => quoted.map(Value::String),
            // Of any other object, the provider would make a new value, which for a `Date` is the present time.
            _ if self.text.starts_with('{') && spelled_out(&self.parse::<Members>()?.0).is_some() => {
                Some(self.untyped()?)
            }
            _ => Some(match Value::from_text(class, text) {
                Some(value) => value.map_err(|error| error.to_string())?,
                None => self.untyped()?,
            }),
        })
    }

    /// The provider converts these to what the method declares.
    fn untyped(self) -> Result<Value, String> {
        match self.text.as_bytes().first() {
            Some(b'[') => self.list(TypeName::OBJECT),
            Some(b'{') => self.map(TypeName::OBJECT),
            Some(b'"') => self.parse().map(Value::String),
            Some(b't' | b'f') => self.parse().map(Value::Bool),
            _ => number(self.text),
        }
    }

    fn list(self, element: TypeName<'_>) -> Result<Value, String> {
        let items = self.parse::<Vec<&RawValue>>()?.into_iter().map(|item| self.part(item).to(element));
        Ok(Value::List { class: None, items: items.collect::<Result<_, _>>()? })
    }

    fn map(self, value_type: TypeName<'_>) -> Result<Value, String> {
        let Members(members) = self.parse()?;
        if let Some((class, value)) = spelled_out(&members) {
            return self.part(value).to(TypeName::new(&class));
        }
        let entries =
            members.into_iter().map(|(key, value)| Ok((Value::String(key), self.part(value).to(value_type)?)));
        Ok(Value::Map { class: None, entries: entries.collect::<Result<_, String>>()? })
    }

    fn part(self, json: &'a RawValue) -> Self {
        Self { text: json.get(), depth: self.depth + 1 }
    }

    fn parse<T: Deserialize<'a>>(self) -> Result<T, String> {
        serde_json::from_str(self.text).map_err(|error| error.to_string())
    }
}

/// Refuses digits that are infinite as the type that `narrow` rounds to.
fn floating(text: &str, narrow: fn(f64) -> f64) -> Option<Value> {
    let has_digits = text.contains(|c: char| c.is_ascii_digit());
    text.parse().ok().filter(|&number| !has_digits || narrow(number).is_finite()).map(Value::Double)
}

/// Dubbo's own form, which the provider reads in its time zone.
fn is_dubbo_date(text: &str) -> bool {
    let shape = text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    shape.eq(*b"0000-00-00 00:00:00")
}

/// The narrowest value that the provider turns into any type of number with no digit changed.
fn number(text: &str) -> Result<Value, String> {
    if let Ok(number) = text.parse::<i64>() {
        return Ok(i32::try_from(number).map_or(Value::Long(number), Value::Int));
    }
    // Within these bounds, Java prints a double as Rust does.
    if let Ok(number) = text.parse::<f64>()
        && (text.len() <= 15 && (1e-3..1e7).contains(&number.abs()) || number == 0.0)
        && format!("{number:?}") == text
    {
        return Ok(Value::Double(number));
    }
    let class = if text.contains(['.', 'e', 'E']) { "java.math.BigDecimal" } else { "java.math.BigInteger" };
    Value::from_text(class, text).expect("both classes have a text form").map_err(|error| error.to_string())
}

/// `{"class": "java.util.Date", "value": …}` gives a type where the signature does not reach, as in a bean's field.
fn spelled_out<'a>(members: &[(String, &'a RawValue)]) -> Option<(String, &'a RawValue)> {
    let member = |name| members.iter().find(|member| member.0 == name).map(|member| member.1);
    let class: String = serde_json::from_str(member("class").filter(|_| members.len() == 2)?.get()).ok()?;
    (class == "byte[]" || class.starts_with("java.")).then_some((class, member("value")?))
}

/// The members of a JSON object, in order.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
