use std::collections::BTreeMap;

use bytes::Bytes;
use towline_message as inner;
use towline_message::{BodyError, BodyKind};

use super::value::{decode_entries, decode_items, encode_entries};
use crate::{Error, ErrorKind, Result, Value};

/// What a compressed body may inflate to.
pub(super) const MAX_INFLATED_BYTES: usize = 256 << 20;

/// What a message carries. The variants are the JMS message types.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Body {
    /// A plain `Message`, or a `TextMessage` whose text is null.
    #[default]
    Empty,
    /// A `TextMessage`.
    Text(String),
    /// A `BytesMessage`.
    Bytes(Bytes),
    /// A `MapMessage`.
    Map(BTreeMap<String, Value>),
    /// A `StreamMessage`.
    Stream(Vec<Value>),
    /// An `ObjectMessage`, as Java serialised it. It is never deserialised here.
    Object(Bytes),
    /// The URL of the payload of ActiveMQ's `BlobMessage`. It is never fetched here.
    Blob(String),
}

impl Body {
    pub(super) fn encode(self) -> Result<inner::Body> {
        Ok(match self {
            Self::Empty => inner::Body::default(),
            Self::Text(text) => inner::Body::text(&text).map_err(body_error)?,
            Self::Bytes(bytes) => inner::Body::bytes(bytes),
            Self::Map(map) => inner::Body::map(encode_entries(&map, 0)?),
            Self::Stream(items) => {
                inner::Body::stream(items.iter().map(|item| item.encode(0)).collect::<Result<Vec<_>>>()?)
            }
            Self::Object(serialised) => inner::Body::object(serialised),
            Self::Blob(url) => {
                let blob = inner::Blob { url: Some(url.into()), ..<_>::default() };
                inner::Body { kind: BodyKind::Blob(blob.into()), ..<_>::default() }
            }
        })
    }

    pub(super) fn decode(body: &inner::Body) -> Result<Self, BodyError> {
        let content = body.open(MAX_INFLATED_BYTES)?;
        Ok(match &body.kind {
            BodyKind::Empty => Self::Empty,
            BodyKind::Text => content.into_text()?.map_or(Self::Empty, |text| Self::Text(text.into_owned())),
            BodyKind::Bytes => Self::Bytes(content.into_bytes()),
            BodyKind::Map => Self::Map(decode_entries(content.entries())?),
            BodyKind::Stream => Self::Stream(decode_items(content.items())?),
            BodyKind::Object => Self::Object(content.into_bytes()),
            BodyKind::Blob(blob) => Self::Blob(blob.url.as_deref().unwrap_or_default().into()),
        })
    }
}

pub(super) fn body_error(error: BodyError) -> Error {
    let kind = if matches!(error, BodyError::TooLarge(_)) { ErrorKind::TooLarge } else { ErrorKind::InvalidMessage };
    Error::new(kind, error)
}
