/// Why a selector was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at position {position}")]
pub struct Error {
    cause: Box<str>,
    position: usize,
}

impl Error {
    /// An error at a byte offset of the selector.
    pub(crate) fn new(selector: &str, offset: usize, cause: impl Into<Box<str>>) -> Self {
        Self { cause: cause.into(), position: selector[..offset].chars().count() + 1 }
    }

    /// The character at which the fault lies, counted from 1.
    pub fn position(&self) -> usize {
        self.position
    }
}

/// Quotes the start of a user's text, escaped so that it cannot break a log line.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_BYTES: usize = 40;
    let shown = &text[..text.floor_char_boundary(MAX_BYTES)];
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}
