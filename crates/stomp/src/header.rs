//! Reading header lines.

use std::borrow::Cow;
use std::collections::HashSet;

use memchr::memchr;

use crate::Version;

/// Up to this many headers, comparing each name with all before it is quicker than hashing.
const FEW_HEADERS: usize = 16;

/// Reads whole lines, each of which ends in a line feed. Bytes that are not UTF-8 read as U+FFFD.
pub(crate) fn parse(lines: &[u8], count: usize, version: Version) -> Vec<(Cow<'_, str>, Cow<'_, str>)> {
    let mut headers: Vec<(Cow<str>, _)> = Vec::with_capacity(count);
    let mut names = (count > FEW_HEADERS).then(HashSet::new);
    for line in lines.split(|&byte| byte == b'\n').take(count) {
        let (name, value) = split(line, version);
        let name = unescape(name, version);
        let is_first = match &mut names {
            Some(names) => names.insert(name.clone()),
            None => headers.iter().all(|header| header.0 != name),
        };
        if is_first {
            headers.push((name, unescape(value, version)));
        }
    }
    headers
}

/// A line's name and value, still escaped. One without a colon has an empty value.
fn split(line: &[u8], version: Version) -> (&[u8], &[u8]) {
    // Only in 1.1 is a carriage return part of the value.
    let line = line.strip_suffix(b"\r").filter(|_| version != Version::V1_1).unwrap_or(line);
    let (name, value) = memchr(b':', line).map_or((line, &[][..]), |colon| (&line[..colon], &line[colon + 1..]));
    (name, if version == Version::V1_0 { value.trim_ascii() } else { value })
}

/// As in ActiveMQ, escapes count in every version and in `CONNECT`, and a backslash that starts none stands for itself.
fn unescape(bytes: &[u8], version: Version) -> Cow<'_, str> {
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    if !text.contains('\\') {
        return text;
    }
    let (mut plain, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some((before, after)) = rest.split_once('\\') {
        let meaning = match after.as_bytes().first() {
            Some(b'n') => Some('\n'),
            Some(b'c') => Some(':'),
            Some(b'\\') => Some('\\'),
            Some(b'r') if version == Version::V1_2 => Some('\r'),
            _ => None,
        };
        plain.push_str(before);
        plain.push(meaning.unwrap_or('\\'));
        rest = &after[usize::from(meaning.is_some())..];
    }
    (plain + rest).into()
}
