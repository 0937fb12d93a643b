//! Output for people.

use std::fmt::Write;

/// Escapes whatever could move the cursor, start a line or turn the text round.
pub(crate) fn printable(text: &str) -> String {
    // Selectors are full of quotes, which do no harm.
    text.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\"")
}

/// JSON on one line. The controls that JSON lets pass are escaped too, which does not change its value.
pub(crate) fn json_line(value: &serde_json::Value) -> String {
    let mut line = String::new();
    for letter in value.to_string().chars() {
        if matches!(letter, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            write!(line, "\\u{:04x}", u32::from(letter)).expect("a string takes any text");
        } else {
            line.push(letter);
        }
    }
    line
}

/// Sets rows in columns, with a line for each row. The cells may be anyone's text.
pub(crate) fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    let widths: [_; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            // One long cell does not push all the other rows off the screen.
            write!(line, "{cell:0$}  ", width.min(40)).expect("a string takes any text");
        }
        line.trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
