use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use simd_cesu8::mutf8;

/// A Java string that is cheap to clone.
///
/// Java strings may hold lone surrogates, which `str` cannot. They read as U+FFFD here, but the original bytes are
/// kept, so a forwarded value arrives as it was sent.
#[derive(Clone)]
pub struct Text(Repr);

#[derive(Clone)]
enum Repr {
    /// UTF-8 and modified UTF-8 agree, as they do for nearly all text.
    Plain(Arc<str>),
    Both(Arc<(Box<str>, Box<[u8]>)>),
}

impl Text {
    /// Reads modified UTF-8, or the standard UTF-8 that some clients send instead.
    pub fn from_java(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) => Self(Repr::Both(Arc::new((mutf8::decode_lossy(bytes).into(), bytes.into())))),
        }
    }

    /// The text in modified UTF-8.
    pub fn java_bytes(&self) -> &[u8] {
        match &self.0 {
            Repr::Plain(text) => text.as_bytes(),
            Repr::Both(both) => &both.1,
        }
    }

    /// The text in UTF-8.
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Repr::Plain(text) => text,
            Repr::Both(both) => &both.0,
        }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        let java = mutf8::encode(text);
        if java.len() == text.len() {
            Self(Repr::Plain(text.into()))
        } else {
            Self(Repr::Both(Arc::new((text.into(), java.into()))))
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Default for Text {
    fn default() -> Self {
        Self(Repr::Plain(Arc::default()))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.java_bytes(), other.java_bytes());
        std::ptr::eq(ours, theirs) || ours == theirs
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.java_bytes().cmp(other.java_bytes())
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.java_bytes().hash(state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nul_and_astral_characters_take_javas_form() {
        let text = Text::from("a\0🚢");
        assert_eq!(text.java_bytes(), b"a\xC0\x80\xED\xA0\xBD\xED\xBA\xA2");
        assert_eq!(Text::from_java(text.java_bytes()).as_str(), "a\0🚢");
        assert_eq!(Text::from_java("a\0🚢".as_bytes()), text);
    }

    #[test]
    fn a_lone_surrogate_keeps_its_bytes() {
        let text = Text::from_java(b"x\xED\xA0\xBD");
        assert_eq!(text.java_bytes(), b"x\xED\xA0\xBD");
        assert!(text.starts_with("x\u{FFFD}"));
        assert_ne!(text, Text::from_java(b"x\xED\xA0\xBE"));
    }
}
