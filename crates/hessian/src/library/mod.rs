//! The classes of Java's library that stand for one value, such as decimals and dates, to and from text.

mod number;
mod time;

use crate::Value;
use crate::error::{Error, Result};

/// The package of the stand-ins that Java writes for what Hessian has no form of.
const HANDLES: &str = "com.alibaba.com.caucho.hessian.io.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    BigDecimal,
    BigInteger,
    Uuid,
    Date,
    SqlDate,
    SqlTime,
    SqlTimestamp,
    Instant,
    LocalDate,
    LocalTime,
    LocalDateTime,
    OffsetDateTime,
    ZonedDateTime,
    Duration,
}

/// Each class with its name and an example of its text, in the order of [`Class`].
const CLASSES: [(Class, &str, &str); 14] = [
    (Class::BigDecimal, "java.math.BigDecimal", "-12.50"),
    (Class::BigInteger, "java.math.BigInteger", "-12, of at most 10,000 digits"),
    (Class::Uuid, "java.util.UUID", "123e4567-e89b-12d3-a456-426614174000"),
    (Class::Date, "java.util.Date", "2024-02-29T08:30:00Z"),
    (Class::SqlDate, "java.sql.Date", "2024-02-29T00:00:00+08:00"),
    (Class::SqlTime, "java.sql.Time", "1970-01-01T08:30:00+08:00"),
    (Class::SqlTimestamp, "java.sql.Timestamp", "2024-02-29T08:30:00Z"),
    (Class::Instant, "java.time.Instant", "2024-02-29T08:30:00Z"),
    (Class::LocalDate, "java.time.LocalDate", "2024-02-29"),
    (Class::LocalTime, "java.time.LocalTime", "08:30:00"),
    (Class::LocalDateTime, "java.time.LocalDateTime", "2024-02-29T08:30:00"),
    (Class::OffsetDateTime, "java.time.OffsetDateTime", "2024-02-29T08:30:00+08:00"),
    (Class::ZonedDateTime, "java.time.ZonedDateTime", "2024-02-29T08:30:00+08:00[Asia/Shanghai]"),
    (Class::Duration, "java.time.Duration", "PT1H30M"),
];

impl Class {
    pub(crate) fn named(name: &str) -> Option<Self> {
        CLASSES.iter().find(|class| class.1 == name).map(|class| class.0)
    }

    /// The class that is written under this name. Those of `java.time` travel as handles.
    fn written_as(name: &str) -> Option<Self> {
        let Some(handled) = handled(name).and_then(|name| name.strip_prefix("java8.")) else {
            return Self::named(name);
        };
        CLASSES.iter().find(|class| class.1.strip_prefix("java.time.") == Some(handled)).map(|class| class.0)
    }

    pub(crate) fn name(self) -> &'static str {
        CLASSES[self as usize].1
    }

    pub(crate) fn parse(self, text: &str) -> Result<Value> {
        let holding = |is_valid: bool| is_valid.then(|| Value::object(self.name(), [("value", text.into())]));
        let value = match self {
            Self::BigDecimal => holding(number::is_decimal(text)),
            Self::BigInteger => number::big_integer(text),
            Self::Uuid => holding(is_uuid(text)),
            _ => time::parse(self, text),
        };
        value.ok_or_else(|| self.refuse(format_args!("{:?}", text.chars().take(60).collect::<String>())))
    }

    /// Makes one from text, from a number, or for a date from milliseconds. Null stays null.
    pub(crate) fn convert(self, value: Value) -> Result<Value> {
        match (self, &value, value.as_i64()) {
            (_, Value::Null, _) => Ok(value),
            (Self::Date | Self::SqlDate | Self::SqlTime | Self::SqlTimestamp, _, Some(millis)) => {
                Ok(time::date(self, millis))
            }
            (_, _, Some(number)) => self.parse(&number.to_string()),
            (_, Value::Double(number), _) => self.parse(&number.to_string()),
            _ => self.parse(&value.to_text().ok_or_else(|| self.refuse("what is neither text nor a number"))?),
        }
    }

    fn refuse(self, found: impl std::fmt::Display) -> Error {
        let (_, name, example) = CLASSES[self as usize];
        Error::new(format_args!("expected a {name} such as {example}, found {found}"))
    }
}

/// Whether an object of this class on the wire is one value rather than a bean.
pub(crate) fn is_written_as(name: &str) -> bool {
    Class::written_as(name).is_some() || matches!(handled(name), Some("Byte" | "Short" | "Float"))
}

/// In its compact mode, `hessian-lite` 4 defines these with no fields, and then writes one.
pub(crate) fn has_undeclared_field(name: &str) -> bool {
    matches!(Class::named(name), Some(Class::LocalDate | Class::LocalTime))
}

/// `hessian-lite` 4 wraps a `Byte`, a `Short` or a `Float` in a handle. Anything else stays as it is.
pub(crate) fn unbox(object: Value) -> Value {
    let Value::Object { class, .. } = &object else { return object };
    match (handled(class), object.get("_value")) {
        (Some("Byte" | "Short"), Some(&Value::Int(number))) => Value::Int(number),
        // By way of its shortest text, so that 0.1f is 0.1.
        (Some("Float"), Some(&Value::Double(number))) => {
            Value::Double((number as f32).to_string().parse().unwrap_or(number))
        }
        _ => object,
    }
}

/// The date in one of `java.sql`'s subclasses of `Date`.
pub(crate) fn sql_date(value: &Value) -> Option<&Value> {
    value.get("value").filter(|inner| matches!(inner, Value::Date(_)))
}

pub(crate) fn to_text(value: &Value) -> Option<String> {
    let class = match value {
        Value::Date(_) => Class::Date,
        Value::Object { class, .. } => Class::written_as(class)?,
        _ => return None,
    };
    let held = || value.get("value")?.as_str().map(str::to_owned);
    match class {
        Class::BigDecimal => held().filter(|text| number::is_decimal(text)),
        Class::BigInteger => number::big_integer_text(value),
        Class::Uuid => held(),
        _ => time::to_text(class, value),
    }
}

/// `Float` for `FloatHandle`.
fn handled(name: &str) -> Option<&str> {
    name.strip_prefix(HANDLES)?.strip_suffix("Handle")
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
