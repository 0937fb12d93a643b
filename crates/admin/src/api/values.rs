//! A property or an entry of a new message: a plain JSON value, or one with its Java type.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use towline_message::Value;

pub(super) struct NewValue(pub(super) Value<'static>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    #[serde(rename = "type")]
    kind: Kind,
    value: NewValue,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    String,
}

impl Typed {
    /// A string may stand for any value, since JSON has no exact `long` and no `NaN`.
    fn convert(self) -> Option<Value<'static>> {
        let text = match self.value.0 {
            Value::String(text) => text.into_owned(),
            Value::Bool(truth) => truth.to_string(),
            Value::Int(number) => number.to_string(),
            Value::Long(number) => number.to_string(),
            Value::Double(number) => number.to_string(),
            _ => return None,
        };
        // A number that is too large would read as infinite.
        let is_meant = |is_infinite: bool| !is_infinite || text.ends_with("Infinity");
        Some(match self.kind {
            Kind::Boolean => Value::Bool(text.parse().ok()?),
            Kind::Byte => Value::Byte(text.parse().ok()?),
            Kind::Short => Value::Short(text.parse().ok()?),
            Kind::Int => Value::Int(text.parse().ok()?),
            Kind::Long => Value::Long(text.parse().ok()?),
            Kind::Float => Value::Float(text.parse().ok().filter(|it: &f32| is_meant(it.is_infinite()))?),
            Kind::Double => Value::Double(text.parse().ok().filter(|it: &f64| is_meant(it.is_infinite()))?),
            Kind::String => Value::String(text.into()),
        })
    }
}

impl<'de> Deserialize<'de> for NewValue {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        field.deserialize_any(Reader).map(Self)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Value<'static>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a number, a boolean, null, or an object with `type` and `value`")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Self::Value, E> {
        Ok(Value::Bool(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(i32::try_from(number).map_or(Value::Long(number), Value::Int))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_i64(number.try_into().map_err(|_| E::custom("it is too large for a long"))?)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Value::Double(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Value::String(text.to_owned().into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        let typed = Typed::deserialize(MapAccessDeserializer::new(fields))?;
        typed.convert().ok_or_else(|| A::Error::custom("the `value` does not fit the `type`"))
    }
}
