//! Why a message became a dead letter, in a form that is the same for all that met the same fault.

use std::borrow::Cow;

use towline_broker::FAILURE_CAUSE_PROPERTY;
use towline_message::{Message, Value};

use crate::reading::cut;

/// How much of a cause is looked at. A filter does it for each message, while commits wait.
const MAX_READ_BYTES: usize = 2 << 10;
const MAX_BYTES: usize = 512;
const VARYING: &str = "#";
/// A word of hexadecimal digits that is this long is taken for an id, even if it has only letters.
const HASH_DIGITS: usize = 8;

/// The cause as the consumer or the broker gave it.
pub(crate) fn stated(message: &Message) -> Option<Cow<'_, str>> {
    match message.properties.get(FAILURE_CAUSE_PROPERTY)? {
        Value::String(cause) => Some(cause),
        _ => None,
    }
}

/// Keeps the first line, with `#` for each id and number.
pub(crate) fn normalise(stated: &str) -> String {
    let line = cut(stated.trim_start(), MAX_READ_BYTES).lines().next().unwrap_or_default();
    let mut normal = String::with_capacity(line.len());
    let is_in_word = |c: char| c.is_alphanumeric() || "-_:.".contains(c);
    for piece in line.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        push_word(word, &mut normal);
        normal.push_str(&piece[word.len()..]);
    }
    cut(&normal, MAX_BYTES).trim_end().to_owned()
}

fn push_word(word: &str, normal: &mut String) {
    if let Some(at) = word.find("ID:") {
        push_word(&word[..at], normal);
        return normal.push_str(VARYING);
    }
    for piece in word.split_inclusive([':', '.']) {
        let part = piece.trim_end_matches([':', '.']);
        let is_hash = part.len() >= HASH_DIGITS && part.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        let varies = is_hash || (part.contains(|c: char| c.is_ascii_digit()) && !is_class(part));
        normal.push_str(if varies { VARYING } else { part });
        normal.push_str(&piece[part.len()..]);
    }
}

/// As in `AmazonS3Exception`.
fn is_class(word: &str) -> bool {
    word.ends_with("Exception") || word.ends_with("Error")
}
