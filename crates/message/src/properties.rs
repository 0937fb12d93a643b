use std::borrow::Cow;

use bytes::Bytes;

use crate::value::{self, Entry};
use crate::{Map, Value, ValueError};

/// A message's properties, as the primitive map that the sender wrote.
///
/// The bytes are checked only as they are read, and a malformed map has no properties past its fault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties(Option<Bytes>);

impl Properties {
    /// Wraps an encoded map without looking at it.
    pub fn from_encoded(encoded: Option<Bytes>) -> Self {
        Self(encoded)
    }

    /// The encoded map.
    pub fn encoded(&self) -> Option<&Bytes> {
        self.0.as_ref()
    }

    /// Scans for a property. If the name repeats, the last one counts, as it does for a Java consumer.
    ///
    /// It allocates only for text that is not standard UTF-8.
    pub fn get(&self, name: &str) -> Option<Value<'_>> {
        let entries = value::entries(self.0.as_ref()?).map_while(Result::ok);
        entries.filter(|entry| entry.is_named(name)).last().map(Entry::value)
    }

    /// The properties, in the order written. An error is the last item.
    pub fn iter(&self) -> impl Iterator<Item = Result<(Cow<'_, str>, Value<'_>), ValueError>> {
        self.entries().map(|entry| entry.map(Entry::decode))
    }

    /// A copy with one property replaced or added. The others keep their bytes.
    #[must_use]
    pub fn with(&self, name: &str, value: Value<'_>) -> Self {
        let others = self.entries().map_while(Result::ok).filter(|entry| !entry.is_named(name));
        let encoded = value::write_counted(others.map(Some).chain([None]), |out, other| match other {
            Some(other) => out.extend_from_slice(other.bytes),
            None => value::write_entry(out, name, &value),
        });
        Self(Some(encoded.into()))
    }

    /// A copy without the properties of these names.
    #[must_use]
    pub fn without(&self, names: &[&str]) -> Self {
        let others =
            self.entries().map_while(Result::ok).filter(|entry| !names.iter().any(|name| entry.is_named(name)));
        Self(Some(value::write_counted(others, |out, other| out.extend_from_slice(other.bytes)).into()))
    }

    fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>, ValueError>> {
        self.0.iter().flat_map(|map| value::entries(map))
    }
}

impl<'v, K: AsRef<str>> FromIterator<(K, Value<'v>)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, Value<'v>)>>(entries: I) -> Self {
        Self(Some(Map::from_iter(entries).into_encoded().into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(bytes: &[u8]) -> Properties {
        Properties::from_encoded(Some(Bytes::copy_from_slice(bytes)))
    }

    #[test]
    fn finds_a_property_by_name() {
        let properties = Properties::from_iter([("a", Value::Int(1)), ("b", Value::Null), ("a", Value::Int(2))]);
        assert_eq!(properties.get("a"), Some(Value::Int(2)));
        assert_eq!(properties.get("b"), Some(Value::Null));
        assert_eq!(properties.get("c"), None);
    }

    #[test]
    fn absent_and_null_maps_are_empty() {
        for properties in [Properties::default(), encoded(b"\xFF\xFF\xFF\xFF")] {
            assert_eq!(properties.iter().count(), 0);
            assert_eq!(properties.with("a", Value::Null), Properties::from_iter([("a", Value::Null)]));
        }
    }

    #[test]
    fn reads_modified_and_standard_utf8() {
        let modified = Properties::from_iter([("🚢", Value::String("🚢".into()))]);
        let standard = encoded("\0\0\0\x01\0\x04🚢\x09\0\x04🚢".as_bytes());
        assert_ne!(modified, standard);
        for properties in [modified, standard] {
            assert_eq!(properties.get("🚢"), Some(Value::String("🚢".into())));
            assert_eq!(properties.iter().next().unwrap().unwrap().0, "🚢");
        }
    }

    #[test]
    fn a_malformed_map_ends_at_its_fault() {
        let properties = encoded(b"\x7F\xFF\xFF\xFF\0\x01a\x02\x07\0\x01b\x63\0\x01c\0");
        assert_eq!(properties.get("a"), Some(Value::Byte(7)));
        assert_eq!(properties.get("c"), None);
        let entries: Vec<_> = properties.iter().collect();
        assert_eq!(entries, [Ok(("a".into(), Value::Byte(7))), Err(ValueError::UnknownType(0x63))]);
    }

    #[test]
    fn with_keeps_the_other_entries_bytes() {
        let lone_surrogate = b"\0\x01s\x09\0\x03\xED\xA0\xBD".as_slice();
        let before = encoded(&[b"\0\0\0\x02\0\x01a\0", lone_surrogate].concat());
        let after = encoded(&[b"\0\0\0\x02", lone_surrogate, b"\0\x01a\x01\x01"].concat());
        assert_eq!(before.with("a", Value::Bool(true)), after);
    }

    #[test]
    fn any_bytes_can_be_read_and_extended() {
        let mut random = fastrand::Rng::with_seed(1);
        let list = Value::List([Value::Long(1), Value::Bytes(b"xy".into())].into_iter().collect());
        let map = Value::Map([("list", list)].into_iter().collect());
        let sound = Properties::from_iter([("text", Value::String("a\0".into())), ("map", map)]);
        for _ in 0..20_000 {
            let mut bytes = sound.encoded().unwrap().to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = if random.bool() { random.u8(..14) } else { random.u8(..) };
            }
            let damaged = encoded(&bytes);
            let extended = damaged.with("added", Value::Int(1));
            assert_eq!(extended.get("added"), Some(Value::Int(1)));
            assert!(extended.iter().all(|entry| entry.is_ok()));
            assert_eq!(extended.iter().count(), damaged.iter().flatten().count() + 1);
        }
    }
}
