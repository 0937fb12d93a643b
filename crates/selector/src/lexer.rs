//! Cuts a selector into tokens, one at a time.

use crate::error::{Error, excerpt};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token {
    /// A keyword in upper case, or punctuation.
    Symbol(&'static str),
    Name,
    QuotedName,
    String,
    /// The sign is a token of its own, so the magnitude may be one more than a long can hold.
    Integer {
        magnitude: u64,
        is_long: bool,
    },
    Float(f32),
    Double(f64),
    End,
}

const KEYWORDS: [&str; 13] =
    ["AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE", "XPATH", "XQUERY"];
/// Longer ones come before their prefixes.
const PUNCTUATION: [&str; 14] = ["<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "%", "(", ")", ","];
const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// A cursor that always stands on a token.
pub(crate) struct Lexer<'a> {
    selector: &'a str,
    last_line_end: Option<usize>,
    token: Token,
    start: usize,
    end: usize,
}

impl<'a> Lexer<'a> {
    /// Stands on the first token from `offset` on.
    pub(crate) fn new(selector: &'a str, offset: usize) -> Result<Self, Error> {
        let last_line_end = selector.rfind(LINE_ENDS);
        let mut lexer = Self { selector, last_line_end, token: Token::End, start: offset, end: offset };
        lexer.advance()?;
        Ok(lexer)
    }

    pub(crate) fn token(&self) -> Token {
        self.token
    }

    /// The byte offset of the token.
    pub(crate) fn offset(&self) -> usize {
        self.start
    }

    /// The token as it was written.
    pub(crate) fn text(&self) -> &'a str {
        &self.selector[self.start..self.end]
    }

    /// The content of a string or a quoted name.
    pub(crate) fn unquoted(&self) -> String {
        let (quote, rest) = self.text().split_at(1);
        rest[..rest.len() - 1].replace(&quote.repeat(2), quote)
    }

    pub(crate) fn error_at(&self, offset: usize, cause: impl Into<Box<str>>) -> Error {
        Error::new(self.selector, offset, cause)
    }

    pub(crate) fn error(&self, cause: impl Into<Box<str>>) -> Error {
        self.error_at(self.start, cause)
    }

    pub(crate) fn unexpected(&self, expected: &str) -> Error {
        let found = if self.token == Token::End { "the end".into() } else { excerpt(self.text()) };
        self.error(format!("expected {expected} but found {found}"))
    }

    pub(crate) fn advance(&mut self) -> Result<(), Error> {
        self.skip_blanks_and_comments()?;
        let rest = &self.selector[self.start..];
        let (token, length) = match rest.as_bytes() {
            [] => (Token::End, 0),
            [b'\'', ..] => (Token::String, quoted(rest, '\'').ok_or_else(|| self.error("unclosed string"))?),
            [b'"', ..] => (Token::QuotedName, quoted(rest, '"').ok_or_else(|| self.error("unclosed quoted name"))?),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest).map_err(|cause| self.error(cause))?,
            _ => word(rest).or_else(|| punctuation(rest)).ok_or_else(|| {
                self.error(format!("unexpected character {}", excerpt(&rest[..rest.ceil_char_boundary(1)])))
            })?,
        };
        self.token = token;
        self.end = self.start + length;
        Ok(())
    }

    /// Advances if the token is `symbol`.
    pub(crate) fn accept(&mut self, symbol: &'static str) -> Result<bool, Error> {
        let found = self.token == Token::Symbol(symbol);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub(crate) fn expect(&mut self, symbol: &'static str) -> Result<(), Error> {
        if self.accept(symbol)? { Ok(()) } else { Err(self.unexpected(&excerpt(symbol))) }
    }

    fn skip_blanks_and_comments(&mut self) -> Result<(), Error> {
        let mut rest = &self.selector[self.end..];
        loop {
            rest = rest.trim_start();
            self.start = self.selector.len() - rest.len();
            if let Some(comment) = rest.strip_prefix("/*") {
                rest = comment.split_once("*/").ok_or_else(|| self.error("unclosed comment"))?.1;
            } else if rest.starts_with("--") && self.last_line_end > Some(self.start) {
                // With no line end to close it, ActiveMQ reads this as two minus signs: `a--1`.
                rest = rest.trim_start_matches(|c| !LINE_ENDS.contains(&c));
            } else {
                return Ok(());
            }
        }
    }
}

/// The length of a quoted token, in which a doubled quote stands for itself.
fn quoted(text: &str, quote: char) -> Option<usize> {
    let mut rest = text;
    while let Some(content) = rest.strip_prefix(quote) {
        rest = content.split_once(quote)?.1;
    }
    Some(text.len() - rest.len())
}

fn word(text: &str) -> Option<(Token, usize)> {
    let length = text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(text.len());
    let keyword = KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(&text[..length]));
    (length > 0).then_some((keyword.map_or(Token::Name, Token::Symbol), length))
}

fn punctuation(text: &str) -> Option<(Token, usize)> {
    PUNCTUATION.into_iter().find(|symbol| text.starts_with(symbol)).map(|symbol| (Token::Symbol(symbol), symbol.len()))
}

/// A numeric literal in Java's syntax, and its length.
fn number(text: &str) -> Result<(Token, usize), &'static str> {
    let lower_at = |at: usize| text.as_bytes().get(at).map_or(0, u8::to_ascii_lowercase);
    let digits_end = |from: usize, radix| from + text[from..].chars().take_while(|c| c.is_digit(radix)).count();
    let integer = |from: usize, end: usize, radix| {
        let magnitude = u64::from_str_radix(&text[from..end], radix).map_err(|error| match error.kind() {
            std::num::IntErrorKind::PosOverflow => TOO_LARGE,
            _ => MALFORMED,
        })?;
        let is_long = lower_at(end) == b'l';
        Ok((Token::Integer { magnitude, is_long }, end + usize::from(is_long)))
    };

    if text.starts_with('0') && lower_at(1) == b'x' {
        return integer(2, digits_end(2, 16), 16);
    }
    let whole_end = digits_end(0, 10);
    let mut end = if lower_at(whole_end) == b'.' { digits_end(whole_end + 1, 10) } else { whole_end };
    if lower_at(end) == b'e' {
        end = digits_end(end + 1 + usize::from(matches!(lower_at(end + 1), b'+' | b'-')), 10);
    }
    let digits = &text[..end];
    match lower_at(end) {
        b'f' => Ok((Token::Float(digits.parse().or(Err(MALFORMED))?), end + 1)),
        b'd' => Ok((Token::Double(digits.parse().or(Err(MALFORMED))?), end + 1)),
        _ if end > whole_end => Ok((Token::Double(digits.parse().or(Err(MALFORMED))?), end)),
        _ => integer(0, end, if text.starts_with('0') { 8 } else { 10 }),
    }
}

const MALFORMED: &str = "malformed number";
pub(crate) const TOO_LARGE: &str = "number too large for a long";
