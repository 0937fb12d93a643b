//! Results as JSON.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use towline_hessian::Value;

pub(crate) fn to_json(value: &Value) -> String {
    serde_json::to_string(&Json(value)).expect("every key is a string")
}

/// Java's `String.valueOf` for null, strings, whole numbers, booleans, decimals and enums. Anything else is JSON.
pub(crate) fn to_plain_text(value: &Value) -> String {
    constant(value).unwrap_or(value).to_text().map_or_else(|| to_json(value), Into::into)
}

/// The name in an object that looks like the constant of an enum.
fn constant(value: &Value) -> Option<&Value> {
    let Value::Object { fields, .. } = value else { return None };
    value.get("name").filter(|name| fields.len() == 1 && name.as_str().is_some())
}

struct Json<'a>(&'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        let restored = restore(self.0);
        let value = restored.as_ref().unwrap_or(self.0);
        if let Some(text) = value.to_text() {
            let is_number = matches!(value, Value::Object { class, .. } if class.starts_with("java.math."));
            return match is_number.then(|| serde_json::from_str::<&RawValue>(&text)) {
                Some(Ok(digits)) => digits.serialize(json),
                _ => json.serialize_str(&text),
            };
        }
        match value {
            Value::Null => json.serialize_unit(),
            Value::Bool(flag) => json.serialize_bool(*flag),
            Value::Int(number) => json.serialize_i32(*number),
            // A date here is beyond the years that have a text.
            Value::Long(number) | Value::Date(number) => json.serialize_i64(*number),
            Value::Double(number) if number.is_finite() => json.serialize_f64(*number),
            Value::Double(number) => json.serialize_str(&number.to_string().replace("inf", "Infinity")),
            Value::String(text) => json.serialize_str(text),
            Value::Binary(bytes) => json.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Value::List { items, .. } => json.collect_seq(items.iter().map(Json)),
            // Such keys would be JSON within a string, whose escapes double at each level.
            Value::Map { entries, .. } if entries.iter().any(|(key, _)| is_compound(key)) => {
                json.collect_seq(entries.iter().map(|(key, value)| [Json(key), Json(value)]))
            }
            Value::Map { entries, .. } => {
                json.collect_map(entries.iter().map(|(key, value)| (to_plain_text(key), Json(value))))
            }
            Value::Object { fields, .. } => {
                let mut seen = BTreeSet::new();
                let shown = fields.iter().filter(|(name, _)| seen.insert(name));
                json.collect_map(shown.map(|(name, value)| (name, Json(value))))
            }
        }
    }
}

fn is_compound(key: &Value) -> bool {
    match key {
        Value::List { .. } | Value::Map { .. } => true,
        Value::Object { .. } => key.to_text().is_none() && constant(key).is_none(),
        _ => false,
    }
}

/// A generic result has these as maps of their getters. This gives the objects back.
fn restore(map: &Value) -> Option<Value> {
    let class = map.get("class")?.as_str()?;
    let number = |name| map.get(name)?.as_i64();
    let seconds = |name| Some([("seconds", map.get(name)?.clone()), ("nanos", map.get("nano")?.clone())]);
    match class {
        "java.time.Instant" => Some(Value::object(class, seconds("epochSecond")?)),
        "java.time.Duration" => Some(Value::object(class, seconds("seconds")?)),
        "java.time.OffsetDateTime" | "java.time.ZonedDateTime" => {
            let field = |name, getter| Some((name, map.get(getter)?.clone()));
            let date = [field("year", "year")?, field("month", "monthValue")?, field("day", "dayOfMonth")?];
            let time = ["hour", "minute", "second", "nano"].into_iter().filter_map(|name| field(name, name));
            let both = Value::object("", [("date", Value::object("", date)), ("time", Value::object("", time))]);
            let offset = Value::object("", [("seconds", map.get("offset")?.get("totalSeconds")?.clone())]);
            let zone = map.get("zone").and_then(|zone| zone.get("id")).cloned().unwrap_or_default();
            Some(Value::object(class, [("dateTime", both), ("offset", offset), ("zoneId", zone)]))
        }
        "java.util.UUID" => {
            let mut text = format!("{:016x}{:016x}", number("mostSignificantBits")?, number("leastSignificantBits")?);
            [20, 16, 12, 8].into_iter().for_each(|index| text.insert(index, '-'));
            Some(Value::String(text))
        }
        _ => None,
    }
}
