//! What the operators make of values: three-valued logic, in which `None` is unknown, and Java's numbers.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use towline_message::Value;

/// The longest string that `+` or REPLACE may build. Nested, they could otherwise fill the memory.
pub(crate) const MAX_BUILT_BYTES: usize = 1 << 20;

pub(crate) fn truth(value: &Value<'_>) -> Option<bool> {
    match value {
        Value::Null => None,
        _ => Some(matches!(value, Value::Bool(true))),
    }
}

pub(crate) fn or(left: Option<bool>, right: impl FnOnce() -> Option<bool>) -> Option<bool> {
    match left {
        Some(true) => left,
        Some(false) => right(),
        None => right().filter(|&right| right),
    }
}

pub(crate) fn and(left: Option<bool>, right: impl FnOnce() -> Option<bool>) -> Option<bool> {
    match left {
        Some(false) => left,
        Some(true) => right(),
        None => right().filter(|&right| !right),
    }
}

/// How a string compares with a number or a boolean.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strings {
    /// Every comparison is false.
    Distinct,
    /// The string is read as the other's type.
    Converted,
}

/// JMS makes this unknown if either side is missing. These are ActiveMQ's answers, which its applications get today.
pub(crate) fn equal(left: &Value<'_>, right: &Value<'_>, strings: Strings) -> Option<bool> {
    match (left, right) {
        (Value::Null, Value::Null) => Some(true),
        (Value::Null, _) => None,
        (Value::String(left), Value::String(right)) => Some(left == right),
        _ => Some(order(left, right, strings) == Some(Ordering::Equal)),
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    Less,
    AtMost,
    AtLeast,
    Greater,
}

impl Comparison {
    pub(crate) fn apply(self, left: &Value<'_>, right: &Value<'_>, strings: Strings) -> Option<bool> {
        if matches!(left, Value::Null) || matches!(right, Value::Null) {
            return None;
        }
        Some(order(left, right, strings).is_some_and(match self {
            Self::Less => Ordering::is_lt,
            Self::AtMost => Ordering::is_le,
            Self::AtLeast => Ordering::is_ge,
            Self::Greater => Ordering::is_gt,
        }))
    }
}

/// The order of two values, if their types have one.
fn order(left: &Value<'_>, right: &Value<'_>, strings: Strings) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.encode_utf16().cmp(right.encode_utf16())),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        (Value::Char(left), Value::Char(right)) => Some(left.cmp(right)),
        (Value::String(text), _) if strings == Strings::Converted => order(&convert(text, right)?, right, strings),
        (_, Value::String(text)) if strings == Strings::Converted => order(left, &convert(text, left)?, strings),
        _ => Number::of(left)?.order(Number::of(right)?),
    }
}

/// Reads text as a value of the same type as `model`.
fn convert(text: &str, model: &Value<'_>) -> Option<Value<'static>> {
    if let Value::Bool(_) = model {
        return Some(Value::Bool(text.eq_ignore_ascii_case("true")));
    }
    match Number::of(model)? {
        Number::Int(_) => text.parse().ok().map(Value::Int),
        Number::Long(_) => text.parse().ok().map(Value::Long),
        Number::Float(_) => text.trim().parse().ok().map(Value::Float),
        Number::Double(_) => text.trim().parse().ok().map(Value::Double),
    }
}

/// A number after Java's unary promotion.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

impl Number {
    pub(crate) fn of(value: &Value<'_>) -> Option<Self> {
        match *value {
            Value::Byte(number) => Some(Self::Int(number.into())),
            Value::Short(number) => Some(Self::Int(number.into())),
            Value::Int(number) => Some(Self::Int(number)),
            Value::Long(number) => Some(Self::Long(number)),
            Value::Float(number) => Some(Self::Float(number)),
            Value::Double(number) => Some(Self::Double(number)),
            _ => None,
        }
    }

    pub(crate) fn integer(self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            Self::Float(_) | Self::Double(_) => None,
        }
    }

    fn float(self) -> f32 {
        self.integer().map_or_else(|| self.double() as f32, |number| number as f32)
    }

    fn double(self) -> f64 {
        match self {
            Self::Int(number) => number.into(),
            Self::Long(number) => number as f64,
            Self::Float(number) => number.into(),
            Self::Double(number) => number,
        }
    }

    fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Double(_), _) | (_, Self::Double(_)) => self.double().partial_cmp(&other.double()),
            (Self::Float(_), _) | (_, Self::Float(_)) => self.float().partial_cmp(&other.float()),
            _ => Some(self.integer().cmp(&other.integer())),
        }
    }
}

pub(crate) fn negate(value: &Value<'_>) -> Value<'static> {
    match Number::of(value) {
        Some(Number::Int(number)) => Value::Int(number.wrapping_neg()),
        Some(Number::Long(number)) => Value::Long(number.wrapping_neg()),
        Some(Number::Float(number)) => Value::Float(-number),
        Some(Number::Double(number)) => Value::Double(-number),
        None => Value::Null,
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    /// The result, or null if the operands' types allow none.
    pub(crate) fn apply<'a>(self, left: Value<'a>, right: &Value<'_>) -> Value<'a> {
        let result = match (self, left) {
            (Self::Add, Value::String(left)) => text(right)
                .filter(|right| left.len() + right.len() <= MAX_BUILT_BYTES)
                .map(|right| Value::String((left.into_owned() + &right).into())),
            (_, left) => Number::of(&left).zip(Number::of(right)).map(|(left, right)| self.calculate(left, right)),
        };
        result.unwrap_or(Value::Null)
    }

    /// As in ActiveMQ, integers wrap, and a quotient, a remainder or anything with a float is a double.
    fn calculate(self, left: Number, right: Number) -> Value<'static> {
        let exact = left.integer().zip(right.integer()).and_then(|(left, right)| match self {
            Self::Add => Some(left.wrapping_add(right)),
            Self::Subtract => Some(left.wrapping_sub(right)),
            Self::Multiply => Some(left.wrapping_mul(right)),
            Self::Divide | Self::Remainder => None,
        });
        match (exact, left, right) {
            (Some(result), Number::Int(_), Number::Int(_)) => Value::Int(result as i32),
            (Some(result), ..) => Value::Long(result),
            (None, ..) => Value::Double(match self {
                Self::Add => left.double() + right.double(),
                Self::Subtract => left.double() - right.double(),
                Self::Multiply => left.double() * right.double(),
                Self::Divide => left.double() / right.double(),
                Self::Remainder => left.double() % right.double(),
            }),
        }
    }
}

/// Java's `toString` of a primitive or a string.
pub(crate) fn text<'a>(value: &'a Value<'_>) -> Option<Cow<'a, str>> {
    let written = match value {
        Value::String(text) => return Some(text.as_ref().into()),
        Value::Bool(answer) => answer.to_string(),
        Value::Char(unit) => String::from_utf16_lossy(&[*unit]),
        Value::Float(number) => decimal_text(*number),
        Value::Double(number) => decimal_text(*number),
        _ => Number::of(value)?.integer()?.to_string(),
    };
    Some(written.into())
}

fn decimal_text(number: impl Into<f64> + Copy + fmt::Debug + fmt::UpperExp) -> String {
    let magnitude = number.into().abs();
    if magnitude == 0.0 || (1e-3..1e7).contains(&magnitude) {
        return format!("{number:?}");
    }
    match format!("{number:E}") {
        written if written.contains('.') => written,
        written => written.replace('E', ".0E").replace("inf", "Infinity"),
    }
}
