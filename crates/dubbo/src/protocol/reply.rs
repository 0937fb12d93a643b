use std::fmt;

use bytes::Bytes;
use serde::Deserialize;
use towline_hessian::Decoder;

use super::Fault;
use crate::java;

/// What a method returned. The default is Java's `null`.
#[derive(Clone)]
pub struct Reply {
    /// A Hessian stream that starts with the result.
    stream: Bytes,
    attachments: Vec<(String, String)>,
}

impl Reply {
    pub(super) fn new(stream: Option<Bytes>, attachments: Vec<(String, String)>) -> Self {
        Self { stream: stream.unwrap_or(Bytes::from_static(b"N")), attachments }
    }

    /// Reads the result as a `T`. Use an `Option` wherever Java may give `null`.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        Decoder::new(&self.stream).decode().map_err(Fault::unreadable_reply)
    }

    /// The result as compact JSON, in which every number is exact.
    pub fn to_json(&self) -> Result<String, Fault> {
        Decoder::new(&self.stream).value().map(|value| java::to_json(&value)).map_err(Fault::unreadable_reply)
    }

    /// An attachment that the provider sent back. The key's case does not matter, since `tri://` may lose it.
    pub fn attachment(&self, key: &str) -> Option<&str> {
        self.attachments().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    /// All the attachments that the provider sent back.
    pub fn attachments(&self) -> impl Iterator<Item = (&str, &str)> {
        self.attachments.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

impl Default for Reply {
    fn default() -> Self {
        Self::new(None, Vec::new())
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("bytes", &self.stream.len()).finish_non_exhaustive()
    }
}
