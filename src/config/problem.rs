//! What is wrong with the settings, shown as a compiler would.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::schema;

pub(super) const PEM_START: &str = "-----BEGIN";

/// A stretch of the config file.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) span: Range<usize>,
    pub(super) is_secret: bool,
}

#[derive(Debug)]
pub(super) struct Problem {
    message: String,
    /// None for a setting that the file did not give.
    place: Option<Place>,
    help: Option<String>,
}

impl Problem {
    pub(super) fn new(place: Option<Place>, message: impl Display) -> Self {
        Self { message: message.to_string(), place, help: None }
    }

    pub(super) fn syntax(error: &toml::de::Error) -> Self {
        Self::new(error.span().map(|span| Place { span, is_secret: true }), error.message())
    }

    pub(super) fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Where in the file it starts.
    pub(super) fn offset(&self) -> Option<usize> {
        self.place.as_ref().map(|place| place.span.start)
    }

    /// On one line, and without the file's text.
    pub(super) fn summary(&self) -> String {
        self.help.as_ref().map_or_else(|| self.message.clone(), |help| format!("{}; {help}", self.message))
    }

    pub(super) fn render(&self, text: &str, path: &Path) -> String {
        let mut report = Group::with_title(Level::ERROR.no_name().primary_title(&self.message));
        if let Some(Place { span, is_secret }) = &self.place {
            let at = text.floor_char_boundary(span.start);
            let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
            let line = text[start..].lines().next().unwrap_or_default();
            let span = (at - start).min(line.len())..line.floor_char_boundary(span.end - start);
            let snippet = Snippet::source(without_secrets(line, if *is_secret { 0..0 } else { span.clone() }))
                .path(path.display().to_string())
                .line_start(text[..start].matches('\n').count() + 1)
                .annotation(AnnotationKind::Primary.span(span));
            report = report.element(snippet);
        }
        Renderer::plain().render(&[report.elements(self.help.iter().map(|help| Level::HELP.message(help)))])
    }
}

/// Blots out the values of any line that could hold a password, as one with a misspelt key could.
fn without_secrets(line: &str, shown: Range<usize>) -> String {
    // A URL's login or a private key can be the very value that is wrong.
    let has_secret = line.contains(PEM_START) || (line.contains("://") && line.contains('@'));
    let shown = if has_secret { 0..0 } else { shown };
    let key = line.split_once('=').map_or("", |(key, _)| key);
    let is_known = schema::home(key.trim()).is_some() && !schema::is_secret(key.trim());
    if (is_known || line.trim_start().starts_with('[')) && !has_secret && !line.to_lowercase().contains("pass") {
        return line.to_owned();
    }
    // What stands before an equals sign may as well be the start of a value.
    let is_key = key.trim().chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
    let values = if is_key && !key.is_empty() { key.len() + 1 } else { 0 };
    let blot = |(at, letter): (usize, char)| {
        let is_shown = at < values || shown.contains(&at) || " \t\"".contains(letter);
        if is_shown { letter.to_string() } else { "*".repeat(letter.len_utf8()) }
    };
    line.char_indices().map(blot).collect()
}

/// The name that `wrong` was most likely meant to be.
pub(super) fn likeliest<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let wrong = letters(wrong);
    let likeness = |name: &str| {
        let name = letters(name);
        let is_part = wrong.len().min(name.len()) > 3 && (name.contains(&wrong) || wrong.contains(&name));
        strsim::normalized_damerau_levenshtein(&wrong, &name) + if is_part { 0.5 } else { 0.0 }
    };
    let rated = names.into_iter().map(|name| (likeness(name), name)).filter(|(likeness, _)| *likeness > 0.55);
    rated.max_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(one.1))).map(|(_, name)| name)
}
