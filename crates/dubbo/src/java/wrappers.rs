//! Newtypes that give a value a Java type. The Hessian codec knows each by its serde name.

use std::fmt;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! wrappers {
    ($($(#[$doc:meta])* $name:ident $(= $default:ty)? as $class:literal;)*) => {$(
        #[doc = concat!("A `", $class, "`,")]
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename = $class)]
        pub struct $name<T $(= $default)?>(pub T);
    )*};
}

wrappers! {
    /// from a number or from text such as `-12.50`, whose scale it keeps.
    BigDecimal = String as "java.math.BigDecimal";
    /// from a number or from its digits.
    BigInteger = String as "java.math.BigInteger";
    /// from milliseconds since 1970 or from text such as `2024-02-29T08:30:00Z`.
    Date = String as "java.util.Date";
    /// from what a [`Date`] is made from. Hessian keeps only milliseconds.
    Timestamp = String as "java.sql.Timestamp";
    /// from text such as `2024-02-29T08:30:00.000000001Z`.
    Instant = String as "java.time.Instant";
    /// from text such as `2024-02-29`.
    LocalDate = String as "java.time.LocalDate";
    /// from text such as `08:30:00`.
    LocalTime = String as "java.time.LocalTime";
    /// from text such as `2024-02-29T08:30:00`.
    LocalDateTime = String as "java.time.LocalDateTime";
    /// from text such as `2024-02-29T08:30:00+08:00`.
    OffsetDateTime = String as "java.time.OffsetDateTime";
    /// from text such as `2024-02-29T08:30:00+08:00[Asia/Shanghai]`.
    ZonedDateTime = String as "java.time.ZonedDateTime";
    /// from text such as `PT1H30M`.
    Duration = String as "java.time.Duration";
    /// from text such as `123e4567-e89b-12d3-a456-426614174000`.
    Uuid = String as "java.util.UUID";
    /// for a parameter of that type. Serde tells no set from a list.
    Set as "java.util.Set";
    /// for a parameter of that type.
    Object as "java.lang.Object";
}

/// A `byte[]`. To serde, a bare `Vec<u8>` is a list of numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes<T = Vec<u8>>(pub T);

impl<T: AsRef<[u8]>> Serialize for Bytes<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_ref())
    }
}

impl<'de, T: From<Vec<u8>>> Deserialize<'de> for Bytes<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_byte_buf(BytesVisitor).map(|bytes| Self(bytes.into()))
    }
}

struct BytesVisitor;

impl<'de> Visitor<'de> for BytesVisitor {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("bytes")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }

    fn visit_byte_buf<E: de::Error>(self, bytes: Vec<u8>) -> Result<Vec<u8>, E> {
        Ok(bytes)
    }

    /// So that a struct with one can also be read from a format that has no bytes, such as JSON.
    fn visit_seq<A: SeqAccess<'de>>(self, numbers: A) -> Result<Vec<u8>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(numbers))
    }
}
