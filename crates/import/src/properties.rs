//! Java's `.properties` files.

use std::path::Path;
use std::rc::Rc;

use crate::report::Place;
use crate::{Unreadable, files};

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

pub(crate) struct Property {
    pub(crate) key: String,
    pub(crate) value: String,
    pub(crate) place: Place,
}

/// As `Properties.load` reads a stream: in ISO 8859-1. Where a key is repeated, the last counts.
pub(crate) fn read(path: &Path) -> Result<Vec<Property>, Unreadable> {
    let (text, file, mut properties) = (files::read_latin1(path)?, Rc::<Path>::from(path), Vec::new());
    let mut lines = text.lines().map(|line| line.trim_start_matches(BLANKS)).zip(1..);
    while let Some((mut piece, line)) = lines.find(|(text, _)| !text.is_empty() && !text.starts_with(['#', '!'])) {
        let mut joined = String::new();
        while (piece.len() - piece.trim_end_matches('\\').len()) % 2 == 1 {
            joined.push_str(&piece[..piece.len() - 1]);
            piece = lines.next().map_or("", |(next, _)| next);
        }
        joined.push_str(piece);
        let (place, (key, value)) = (Place { file: file.clone(), line, offset: 0 }, split(&joined));
        let Some((key, value)) = unescape(key).zip(unescape(value)) else {
            return Err(Unreadable(format!("{place}: a Unicode escape is broken")));
        };
        properties.push(Property { key, value, place });
    }
    Ok(properties)
}

fn split(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let end = line.find(|letter| {
        let ends_key = !is_escaped && (letter == '=' || letter == ':' || BLANKS.contains(&letter));
        is_escaped = !is_escaped && letter == '\\';
        ends_key
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANKS))
}

fn unescape(text: &str) -> Option<String> {
    let (mut source, mut units) = (text.encode_utf16(), Vec::new());
    while let Some(unit) = source.next() {
        if unit != u16::from(b'\\') {
            units.push(unit);
            continue;
        }
        units.push(match u8::try_from(source.next()?).ok()? {
            b'u' => (0..4)
                .try_fold(0, |unit, _| Some(unit << 4 | char::from_u32(source.next()?.into())?.to_digit(16)? as u16))?,
            b't' => 0x09,
            b'n' => 0x0a,
            b'f' => 0x0c,
            b'r' => 0x0d,
            other => other.into(),
        });
    }
    String::from_utf16(&units).ok()
}
