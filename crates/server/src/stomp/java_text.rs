//! Values as Java prints them, since that is what ActiveMQ's clients have learnt to parse.

use std::fmt::{self, Debug, Display, Formatter, UpperExp};

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use towline_message::Value;

/// Prints bytes in Base64, where Java would print their address.
pub(super) struct JavaText<'a>(pub(super) &'a Value<'a>);

impl Display for JavaText<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("null"),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Byte(value) => write!(f, "{value}"),
            Value::Short(value) => write!(f, "{value}"),
            Value::Int(value) => write!(f, "{value}"),
            Value::Long(value) => write!(f, "{value}"),
            Value::Float(value) => float(*value, f),
            Value::Double(value) => float(*value, f),
            Value::Char(unit) => f.write_str(&String::from_utf16_lossy(&[*unit])),
            Value::String(text) => f.write_str(text),
            Value::Bytes(bytes) => write!(f, "{}", Base64Display::new(bytes, &BASE64_STANDARD)),
            Value::Map(map) => {
                f.write_str("{")?;
                for (index, (name, value)) in map.iter().map_while(Result::ok).enumerate() {
                    write!(f, "{}{name}={}", separator(index), JavaText(&value))?;
                }
                f.write_str("}")
            }
            Value::List(list) => {
                f.write_str("[")?;
                for (index, item) in list.iter().map_while(Result::ok).enumerate() {
                    write!(f, "{}{}", separator(index), JavaText(&item))?;
                }
                f.write_str("]")
            }
        }
    }
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "" } else { ", " }
}

fn float(value: impl Copy + Debug + UpperExp + Into<f64>, f: &mut Formatter<'_>) -> fmt::Result {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        f.write_str(if wide > 0.0 { "Infinity" } else { "-Infinity" })
    } else if wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        write!(f, "{value:?}")
    } else {
        let text = format!("{value:E}");
        f.write_str(&if text.contains('.') { text } else { text.replace('E', ".0E") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_in_java() {
        let list = Value::List([Value::Null, Value::Char(0xE9)].into_iter().collect());
        for (value, text) in [
            (Value::Double(6.0), "6.0"),
            (Value::Double(1e7), "1.0E7"),
            (Value::Double(-0.00025), "-2.5E-4"),
            (Value::Float(0.1), "0.1"),
            (Value::Float(f32::NEG_INFINITY), "-Infinity"),
            (Value::Map([("a", Value::Int(1)), ("b", list)].into_iter().collect()), "{a=1, b=[null, é]}"),
        ] {
            assert_eq!(JavaText(&value).to_string(), text);
        }
    }
}
