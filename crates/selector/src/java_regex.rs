//! Java's regular expressions, as far as an engine that never backtracks can run them.

use std::ops::Range;

use regex::{Captures, Regex, RegexBuilder};

use crate::operators::MAX_BUILT_BYTES;

/// Parsing comes before the limit on compiled size applies, and takes kilobytes for each Unicode class.
const MAX_PATTERN_BYTES: usize = 8 << 10;
const MAX_COMPILED_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct JavaRegex(Regex);

impl JavaRegex {
    pub(crate) fn new(pattern: &str) -> Result<Self, String> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("regular expression longer than {MAX_PATTERN_BYTES} bytes"));
        }
        let mut builder = RegexBuilder::new(&translate(pattern));
        builder.crlf(true).nest_limit(50).size_limit(MAX_COMPILED_BYTES).dfa_size_limit(MAX_COMPILED_BYTES);
        builder.build().map(Self).map_err(|error| {
            // The lines before the last repeat the pattern.
            let report = error.to_string();
            let cause = report.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
            format!("bad regular expression ({cause})")
        })
    }

    /// `Matcher.find`.
    pub(crate) fn is_found_in(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// `String.replaceAll`, or `None` if the replacement is malformed or the result too long.
    pub(crate) fn replace_all(&self, text: &str, replacement: &str) -> Option<String> {
        let mut result = String::new();
        let mut copied = 0;
        for found in self.matches(text) {
            append(&mut result, &text[copied..found.start])?;
            expand(replacement, &self.0.captures_at(text, found.start)?, &mut result)?;
            copied = found.end;
        }
        append(&mut result, &text[copied..])?;
        Some(result)
    }

    /// Whether `String.split` would yield `wanted`.
    pub(crate) fn split_contains(&self, text: &str, limit: i64, wanted: &str) -> bool {
        let most_cuts = usize::try_from(limit.saturating_sub(1)).unwrap_or(usize::MAX);
        let cuts = self.matches(text).filter(|cut| cut.end > 0).take(most_cuts);
        let mut start = 0;
        let mut pieces = cuts
            .chain(std::iter::once(text.len()..text.len()))
            .map(|cut| &text[std::mem::replace(&mut start, cut.end)..cut.start]);
        // A limit of 0 drops the empty pieces at the end.
        let could_be_dropped = limit == 0 && wanted.is_empty() && !text.is_empty();
        pieces.any(|piece| piece == wanted) && (!could_be_dropped || pieces.any(|piece| !piece.is_empty()))
    }

    /// Unlike `Regex::find_iter`, Java counts an empty match right after another match.
    fn matches(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        std::iter::successors(self.0.find(text), move |last| {
            let skipped = if last.is_empty() { text[last.end()..].chars().next()?.len_utf8() } else { 0 };
            self.0.find_at(text, last.end() + skipped)
        })
        .map(|found| found.range())
    }
}

/// Rewrites the escapes that mean something else to the regex crate, or nothing.
fn translate(pattern: &str) -> String {
    let mut translated = String::new();
    let mut rest = pattern;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        translated += plain;
        let letter;
        (letter, rest) = escaped.split_at(escaped.ceil_char_boundary(1));
        match letter {
            "d" => translated += "[0-9]",
            "D" => translated += "[^0-9]",
            "s" => translated += "[[:space:]]",
            "S" => translated += "[[:^space:]]",
            "w" => translated += "[[:word:]]",
            "W" => translated += "[[:^word:]]",
            "<" | ">" => translated += letter,
            "Q" => {
                let literal;
                (literal, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                translated += &regex::escape(literal);
            }
            _ => translated.extend(["\\", letter]),
        }
    }
    translated + rest
}

/// Appends a replacement, in which `$1` and `${name}` are groups and `\` quotes the next character.
fn expand(replacement: &str, groups: &Captures<'_>, result: &mut String) -> Option<()> {
    let mut rest = replacement;
    while let Some(at) = rest.find(['\\', '$']) {
        append(result, &rest[..at])?;
        let (sign, after) = rest[at..].split_at(1);
        let piece;
        (piece, rest) = match sign {
            "$" => group(after, groups)?,
            _ => after.split_at(after.chars().next()?.len_utf8()),
        };
        append(result, piece)?;
    }
    append(result, rest)
}

/// The text of the group that `reference` starts with, and what follows.
fn group<'a>(reference: &'a str, groups: &Captures<'a>) -> Option<(&'a str, &'a str)> {
    let (found, rest) = match reference.strip_prefix('{') {
        Some(braced) => braced.split_once('}').map(|(name, rest)| (groups.name(name), rest))?,
        None => {
            // The number takes as many digits as still name a group.
            let digits = reference.bytes().take(4).take_while(u8::is_ascii_digit).count();
            let numbers = (1..=digits).filter_map(|length| Some((reference[..length].parse().ok()?, length)));
            let (number, length) = numbers.take_while(|&(number, _)| number < groups.len()).last()?;
            (groups.get(number), &reference[length..])
        }
    };
    Some((found.map_or("", |found| found.as_str()), rest))
}

fn append(result: &mut String, piece: &str) -> Option<()> {
    (result.len() + piece.len() <= MAX_BUILT_BYTES).then(|| result.push_str(piece))
}
