//! Reading and writing bodies as ActiveMQ's clients do.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};

use bytes::{BufMut, Bytes};
use flate2::Compression;
use flate2::bufread::{ZlibDecoder, ZlibEncoder};
use simd_cesu8::mutf8;

use crate::{Body, BodyKind, Map, Value, ValueError, value};

/// A text body, and a compressed bytes body, start with their length.
const LENGTH_BYTES: usize = size_of::<i32>();

/// Why a body cannot be read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyError {
    /// Its length does not fit the format, or inflates past the reader's limit.
    #[error("the body is over the limit of {0} bytes")]
    TooLarge(usize),
    /// It is marked as compressed, but is not zlib.
    #[error("the compressed body is damaged: {0}")]
    Damaged(String),
    /// Its content is not what its kind promises.
    #[error("the body is malformed: {0}")]
    Malformed(#[from] ValueError),
}

impl Body {
    /// The body of a `TextMessage`.
    pub fn text(text: &str) -> Result<Self, BodyError> {
        let text = mutf8::encode(text);
        let mut content = Vec::with_capacity(LENGTH_BYTES + text.len());
        content.put_i32(stated_length(&text)?);
        content.put_slice(&text);
        Ok(Self::plain(BodyKind::Text, content))
    }

    /// The body of a `BytesMessage`.
    pub fn bytes(bytes: Bytes) -> Self {
        Self::plain(BodyKind::Bytes, bytes)
    }

    /// The body of an `ObjectMessage`, from an object that Java has serialised.
    pub fn object(serialised: Bytes) -> Self {
        Self::plain(BodyKind::Object, serialised)
    }

    /// The body of a `MapMessage`.
    pub fn map(map: Map<'_>) -> Self {
        Self::plain(BodyKind::Map, map.into_encoded())
    }

    /// The body of a `StreamMessage`.
    pub fn stream<'v>(items: impl IntoIterator<Item = Value<'v>>) -> Self {
        let mut content = Vec::new();
        items.into_iter().for_each(|item| item.write(&mut content));
        Self::plain(BodyKind::Stream, content)
    }

    fn plain(kind: BodyKind, content: impl Into<Bytes>) -> Self {
        Self { kind, compressed: false, content: Some(content.into()) }
    }

    /// The same body, deflated, unless it already is or has no content.
    pub fn compress(&self) -> Result<Self, BodyError> {
        let Some(plain) = self.content.as_deref().filter(|_| !self.compressed) else { return Ok(self.clone()) };
        let mut content = Vec::new();
        if self.kind == BodyKind::Bytes {
            content.put_i32(stated_length(plain)?);
        }
        ZlibEncoder::new(plain, Compression::default()).read_to_end(&mut content).expect("memory is always readable");
        Ok(Self { kind: self.kind.clone(), compressed: true, content: Some(content.into()) })
    }

    /// The content, ready to be read. A plain body is shared; a compressed one may inflate to `max_bytes`.
    pub fn open(&self, max_bytes: usize) -> Result<Content<'_>, BodyError> {
        let Some(content) = &self.content else { return Ok(Content(None)) };
        if !self.compressed || content.is_empty() {
            return Ok(Content(Some(Cow::Borrowed(content))));
        }
        let (stated, deflated) = match (&self.kind, content.split_first_chunk()) {
            // Java deflates the whole buffer behind a bytes body, so only the stated length of it counts.
            (BodyKind::Bytes, Some((length, rest))) => (Some(u64::from(u32::from_be_bytes(*length))), rest),
            (BodyKind::Bytes, None) => return Err(ValueError::Truncated.into()),
            _ => (None, &content[..]),
        };
        let wanted = (max_bytes as u64).saturating_add(1).min(stated.unwrap_or(u64::MAX));
        let mut plain = Vec::new();
        match ZlibDecoder::new(deflated).take(wanted).read_to_end(&mut plain) {
            // Artemis flushes a text without ending the stream. The text's own length shows whether it is whole.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && self.kind == BodyKind::Text => {}
            Err(error) => return Err(BodyError::Damaged(error.to_string())),
            Ok(_) => {}
        }
        if plain.len() > max_bytes {
            return Err(BodyError::TooLarge(max_bytes));
        }
        if stated.is_some_and(|stated| stated > plain.len() as u64) {
            return Err(ValueError::Truncated.into());
        }
        Ok(Content(Some(Cow::Owned(plain.into()))))
    }
}

fn stated_length(bytes: &[u8]) -> Result<i32, BodyError> {
    bytes.len().try_into().map_err(|_| BodyError::TooLarge(i32::MAX as usize))
}

/// A body's content, inflated. The body's [kind](BodyKind) says which way to read it.
#[derive(Clone, Debug)]
pub struct Content<'a>(Option<Cow<'a, Bytes>>);

impl<'a> Content<'a> {
    /// The payload of a bytes or object body.
    pub fn into_bytes(self) -> Bytes {
        self.0.map(Cow::into_owned).unwrap_or_default()
    }

    /// The text of a text body, which Java allows to be null. A lone surrogate reads as U+FFFD.
    pub fn into_text(self) -> Result<Option<Cow<'a, str>>, BodyError> {
        match self.0 {
            None => Ok(None),
            Some(Cow::Borrowed(content)) => read_text(content),
            Some(Cow::Owned(content)) => Ok(read_text(&content)?.map(|text| text.into_owned().into())),
        }
    }

    /// The entries of a map body. An error is the last item.
    pub fn entries(&self) -> impl Iterator<Item = Result<(Cow<'_, str>, Value<'_>), ValueError>> {
        let map = self.0.iter().filter(|content| !content.is_empty());
        map.flat_map(|content| value::entries(content)).map(|entry| entry.map(value::Entry::decode))
    }

    /// The items of a stream body. An error is the last one.
    pub fn items(&self) -> impl Iterator<Item = Result<Value<'_>, ValueError>> {
        let mut rest: &[u8] = self.0.as_deref().map_or(&[], |content| content);
        std::iter::from_fn(move || (!rest.is_empty()).then(|| Value::read(&mut rest).inspect_err(|_| rest = &[])))
    }
}

fn read_text(content: &[u8]) -> Result<Option<Cow<'_, str>>, BodyError> {
    let (length, rest) = content.split_first_chunk().ok_or(ValueError::Truncated)?;
    let Ok(length) = usize::try_from(i32::from_be_bytes(*length)) else { return Ok(None) };
    Ok(Some(mutf8::decode_lossy(rest.get(..length).ok_or(ValueError::Truncated)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 1 << 20;

    fn text_of(content: &'static [u8]) -> Result<Option<String>, BodyError> {
        Ok(Body::plain(BodyKind::Text, content).open(LIMIT)?.into_text()?.map(Cow::into_owned))
    }

    #[test]
    fn text_takes_javas_form() {
        assert_eq!(Body::text("a\0").unwrap().content.unwrap(), b"\0\0\0\x03a\xC0\x80"[..]);
        assert_eq!(text_of(b"\0\0\0\x03a\xC0\x80"), Ok(Some("a\0".into())));
        assert_eq!(text_of(b"\xFF\xFF\xFF\xFF"), Ok(None));
        assert_eq!(text_of(b"\x7F\xFF\xFF\xFFa"), Err(ValueError::Truncated.into()));
        assert_eq!(text_of(b"\0"), Err(ValueError::Truncated.into()));
    }

    #[test]
    fn every_kind_reads_the_same_plain_or_compressed() {
        let both = |body: Body| [body.compress().unwrap().compress().unwrap(), body];
        for body in both(Body::text("🚢").unwrap()) {
            assert_eq!(body.open(LIMIT).unwrap().into_text(), Ok(Some("🚢".into())));
        }
        for body in both(Body::bytes("xy".into())).into_iter().chain(both(Body::object("xy".into()))) {
            assert_eq!(body.open(LIMIT).unwrap().into_bytes(), "xy");
        }
        for body in both(Body::map([("k", Value::Int(1))].into_iter().collect())) {
            assert!(body.open(LIMIT).unwrap().entries().eq([Ok(("k".into(), Value::Int(1)))]));
        }
        for body in both(Body::stream([Value::Null, Value::Long(2)])) {
            assert!(body.open(LIMIT).unwrap().items().eq([Ok(Value::Null), Ok(Value::Long(2))]));
        }
    }

    #[test]
    fn compressed_bytes_start_with_their_plain_length() {
        assert!(Body::bytes("xyz".into()).compress().unwrap().content.unwrap().starts_with(b"\0\0\0\x03\x78"));
    }

    #[test]
    fn compressed_bytes_are_cut_to_their_stated_length() {
        let deflated = Body::object("xyz\0\0".into()).compress().unwrap().content.unwrap();
        let open = |stated: u32| {
            let content = Some([&stated.to_be_bytes(), &deflated[..]].concat().into());
            Body { kind: BodyKind::Bytes, compressed: true, content }.open(LIMIT).map(Content::into_bytes)
        };
        assert_eq!(open(3), Ok("xyz".into()));
        assert_eq!(open(u32::MAX), Err(ValueError::Truncated.into()));
    }

    #[test]
    fn a_text_needs_no_end_of_stream_but_must_be_whole() {
        let whole = Body::text("some text to deflate").unwrap().compress().unwrap();
        let content = whole.content.as_ref().unwrap();
        let open = |end| {
            let body = Body { content: Some(content.slice(..end)), ..whole.clone() };
            body.open(LIMIT)?.into_text().map(|text| text.unwrap().into_owned())
        };
        assert_eq!(open(content.len() - 4), Ok("some text to deflate".into()));
        assert_eq!(open(content.len() / 2), Err(ValueError::Truncated.into()));
    }

    #[test]
    fn absent_content_reads_as_empty() {
        let body = Body::default();
        let content = body.open(LIMIT).unwrap();
        assert_eq!((content.entries().count(), content.items().count()), (0, 0));
        assert_eq!(content.into_text(), Ok(None));
    }

    #[test]
    fn inflation_stops_at_the_limit() {
        let body = Body::bytes(vec![0; LIMIT].into()).compress().unwrap();
        assert_eq!(body.open(LIMIT).unwrap().into_bytes().len(), LIMIT);
        assert_eq!(body.open(LIMIT - 1).unwrap_err(), BodyError::TooLarge(LIMIT - 1));
    }

    #[test]
    fn a_cut_stream_is_an_error() {
        let whole = Body::object("some bytes to deflate".into()).compress().unwrap();
        let content = whole.content.as_ref().unwrap();
        for cut in 1..content.len() {
            let body = Body { content: Some(content.slice(..cut)), ..whole.clone() };
            assert!(matches!(body.open(LIMIT), Err(BodyError::Damaged(_))), "cut at {cut}");
        }
        let body = Body::plain(BodyKind::Stream, b"\0\x05\0".as_slice());
        assert!(body.open(LIMIT).unwrap().items().eq([Ok(Value::Null), Err(ValueError::Truncated)]));
    }
}
