use bytes::Bytes;

/// A message's properties, as the primitive map that the sender wrote.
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
}
