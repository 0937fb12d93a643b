use std::borrow::Cow;

use crate::{Error, library};

/// Any Hessian value, as a tree.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// `null`, or a reference that closes a cycle.
    #[default]
    Null,
    /// `boolean`.
    Bool(bool),
    /// `int`, `short` or `byte`.
    Int(i32),
    /// `long`.
    Long(i64),
    /// `double` or `float`.
    Double(f64),
    /// `java.util.Date`, in milliseconds since 1970.
    Date(i64),
    /// `String`, `char` or `char[]`. A lone surrogate is read as U+FFFD.
    String(String),
    /// `byte[]`.
    Binary(Vec<u8>),
    /// A collection or an array.
    List {
        /// Such as `java.util.HashSet` or `[int`. Java gives none for an `ArrayList`.
        class: Option<String>,
        /// Its items.
        items: Vec<Value>,
    },
    /// A map.
    Map {
        /// Java gives none for a `HashMap`.
        class: Option<String>,
        /// Its keys and values.
        entries: Vec<(Value, Value)>,
    },
    /// Any other object. An enum has the one field `name`.
    Object {
        /// The full name of its class.
        class: String,
        /// Its fields. A name comes twice if a subclass hides a field.
        fields: Vec<(String, Value)>,
    },
}

impl Value {
    /// The object of `class` that `text` stands for, or `None` if that class has no text form.
    ///
    /// | Class | Text |
    /// |---|---|
    /// | `java.math.BigDecimal`, `BigInteger` | `-12.50`, `7` |
    /// | `java.util.Date`, `java.sql.Timestamp`, `java.time.Instant` | `2024-02-29T08:30:00.25Z`, with any offset |
    /// | `java.time.LocalDate`, `LocalTime`, `LocalDateTime` | `2024-02-29`, `08:30:00`, `2024-02-29T08:30:00` |
    /// | `java.time.OffsetDateTime`, `ZonedDateTime` | `2024-02-29T08:30:00+08:00`, then `[Asia/Shanghai]` |
    /// | `java.time.Duration` | `PT1H30M` |
    /// | `java.util.UUID` | `123e4567-e89b-12d3-a456-426614174000` |
    pub fn from_text(class: &str, text: &str) -> Option<Result<Self, Error>> {
        library::Class::named(class).map(|class| class.parse(text))
    }

    /// The text of a string, of a date, or of an object that [`from_text`](Self::from_text) could have made.
    pub fn to_text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::String(text) => Some(text.into()),
            _ => library::to_text(self).map(Cow::Owned),
        }
    }

    /// An object's field, or what a map holds under a string.
    pub fn get(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Object { fields, .. } => fields.iter().find(|field| field.0 == name).map(|field| &field.1),
            Self::Map { entries, .. } => {
                entries.iter().find(|entry| entry.0.as_str() == Some(name)).map(|entry| &entry.1)
            }
            _ => None,
        }
    }

    /// A string's text.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// An int or a long.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            _ => None,
        }
    }

    /// An object with these fields.
    pub fn object<'a>(class: impl Into<String>, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields = fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self::Object { class: class.into(), fields }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}
