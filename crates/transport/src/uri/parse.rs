//! The grammar. No URL standard covers composite URIs.

use super::options::secret_at;
use super::{Options, Uri, UriError};

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 8;
const MAX_LISTED: usize = 1024;

/// Without parentheses, a query stays on the member that it follows, but Java reads these options as the whole URI's.
const OUTER_PREFIX: &str = "jms.";

pub(super) fn parse(text: &str) -> Result<Uri, UriError> {
    let text = text.trim();
    if text.len() > MAX_BYTES {
        return Err(UriError::new(format!("the URI is longer than {MAX_BYTES} bytes")));
    }
    if text.contains(|c: char| c.is_control() && !c.is_ascii_whitespace()) {
        return Err(UriError::new("the URI holds a control character"));
    }
    Parser { whole: text }.uri(text, 0)
}

/// Reads URIs that are separated by commas or stand one on a line. A line that starts with `#` is a comment.
pub(crate) fn parse_list(text: &str) -> Result<Vec<Uri>, UriError> {
    let mut uris = Vec::new();
    for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim) {
        if !line.starts_with('#') {
            for member in (Parser { whole: line }).split(line)? {
                if uris.len() == MAX_LISTED {
                    return Err(UriError::new(format!("the list has more than {MAX_LISTED} URIs")));
                }
                uris.push(parse(member)?);
            }
        }
    }
    Ok(uris)
}

struct Parser<'a> {
    whole: &'a str,
}

impl<'a> Parser<'a> {
    fn uri(&self, text: &'a str, depth: usize) -> Result<Uri, UriError> {
        if depth > MAX_DEPTH {
            return Err(UriError::new(format!("URIs are nested more than {MAX_DEPTH} deep")));
        }
        let Some((scheme, rest)) = split_scheme(text) else {
            let piece = self.quote(text);
            return Err(UriError::new(format!("{piece} is not a URI like `tcp://host:61616` or `failover:(…)`")));
        };
        let mut uri = Uri {
            scheme: scheme.to_ascii_lowercase(),
            authority: String::new(),
            path: String::new(),
            members: None,
            options: Options::default(),
        };
        let members = |list| -> Result<Vec<Uri>, UriError> {
            self.split(list)?.into_iter().map(|member| self.uri(member, depth + 1)).collect()
        };
        if rest.starts_with('(') {
            let (list, query) = self.parenthesised(rest)?;
            uri.members = Some(members(list)?);
            uri.options = Options::parse(query)?;
        } else if split_scheme(rest).is_some() {
            let mut members = members(rest)?;
            if let Some(last) = members.last_mut() {
                uri.options = last.options.take_prefixed(OUTER_PREFIX, OUTER_PREFIX);
            }
            uri.members = Some(members);
        } else {
            let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
            self.check_place(place)?;
            let (authority, path) = place.split_at(place.find('/').unwrap_or(place.len()));
            (uri.authority, uri.path, uri.options) = (authority.to_owned(), path.to_owned(), Options::parse(query)?);
        }
        Ok(uri)
    }

    /// Errors show a URI's authority and path, so no password may end up there.
    fn check_place(&self, place: &'a str) -> Result<(), UriError> {
        let wrong = |message: String| Err(UriError::new(message));
        let lacks_port = || place.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        if place.contains('@') || (self.whole[self.offset(place)..].contains('@') && lacks_port()) {
            wrong("a URI takes no `user:password@`; give the login apart from it, or as options".to_owned())
        } else if let Some(at) = place.find(['(', ')']) {
            Err(self.unbalanced(&place[at..]))
        } else if place.contains("://") {
            wrong(format!(
                "{} runs into another URI; separate URIs with commas, within `failover:(…)`",
                self.quote(place)
            ))
        } else if let Some(at) = place.find(['&', '=', ';']) {
            wrong(format!("options must follow a `?`, but {} has none", self.quote(&place[..at])))
        } else if place.split(',').any(|host| host.trim().contains(char::is_whitespace)) {
            wrong(format!("{} holds a space", self.quote(place)))
        } else {
            Ok(())
        }
    }

    /// Splits `(list)?query`.
    fn parenthesised(&self, text: &'a str) -> Result<(&'a str, &'a str), UriError> {
        let mut depth = 0;
        let close = text.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        let close = close.ok_or_else(|| self.unbalanced(text))?;
        let (list, tail) = (&text[1..close], text[close + 1..].trim_start().trim_start_matches('/'));
        match tail.chars().next() {
            None => Ok((list, "")),
            Some('?') => Ok((list, &tail[1..])),
            Some('(' | ')') => Err(self.unbalanced(tail)),
            Some(_) => Err(UriError::new(format!("options must follow a `?`, but {} follows `)`", self.quote(tail)))),
        }
    }

    /// Splits at the commas outside parentheses that a new URI follows. Others belong to a value or a list of hosts.
    fn split(&self, list: &'a str) -> Result<Vec<&'a str>, UriError> {
        let (mut members, mut start, mut open) = (Vec::new(), 0, Vec::new());
        for (at, mark) in list.match_indices(['(', ')', ',']) {
            match mark {
                "(" => open.push(at),
                ")" => drop(open.pop().ok_or_else(|| self.unbalanced(&list[at..]))?),
                _ => {
                    let next = list[at + 1..].trim_start();
                    if open.is_empty() && (next.is_empty() || next.starts_with(',') || split_scheme(next).is_some()) {
                        members.push(list[start..at].trim());
                        start = at + 1;
                    }
                }
            }
        }
        if let Some(&at) = open.first() {
            return Err(self.unbalanced(&list[at..]));
        }
        members.push(list[start..].trim());
        members.retain(|member| !member.is_empty());
        Ok(members)
    }

    fn unbalanced(&self, from: &'a str) -> UriError {
        let what = if from.starts_with('(') { "`(` is never closed" } else { "`)` closes nothing" };
        UriError::new(format!("unbalanced parenthesis at character {}: {what}", self.column(from)))
    }

    /// Names a piece by its text up to any options, or by its position if it may be part of a password.
    fn quote(&self, piece: &'a str) -> String {
        let piece = &piece[..piece.find(['?', '=']).unwrap_or(piece.len())];
        let (start, end) = (self.offset(piece), self.offset(piece) + piece.len());
        if self.whole[start..].contains('@') || secret_at(self.whole).is_some_and(|at| at < end) {
            format!("the text at character {}", self.column(piece))
        } else {
            format!("`{}`", piece.chars().take(80).collect::<String>().escape_debug())
        }
    }

    fn column(&self, piece: &'a str) -> usize {
        self.whole[..self.offset(piece)].chars().count() + 1
    }

    /// Every piece is a slice of the whole.
    fn offset(&self, piece: &'a str) -> usize {
        piece.as_ptr().addr() - self.whole.as_ptr().addr()
    }
}

/// The scheme and what follows its `:` or `://`, if the text starts like a URI and not like `host:port`.
fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let mut rest = text;
    let mut first = None;
    // In `failover:tcp://host`, only the last of the schemes has slashes.
    for _ in 0..=MAX_DEPTH {
        let (scheme, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c))?);
        rest = tail.strip_prefix(':').filter(|_| scheme.starts_with(|c: char| c.is_ascii_alphabetic()))?;
        let found = *first.get_or_insert((scheme, rest.strip_prefix("//").unwrap_or(rest).trim_start()));
        if rest.starts_with("//") || rest.trim_start().starts_with('(') {
            return Some(found);
        }
    }
    None
}
