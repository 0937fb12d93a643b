use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::UriError;
use crate::alarm::LONGEST;

const MAX_OPTIONS: usize = 256;

/// A URI's options. Each part of a client takes those that it knows, and the rest are refused as unknown.
///
/// Ask for every option that you know, present or not: the names asked for are the ones suggested for a misspelling.
#[derive(Clone, Default)]
pub struct Options {
    given: Vec<Given>,
    known: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
struct Given {
    name: String,
    value: String,
    /// It may be the rest of a password that holds an unescaped `&`.
    follows_secret: bool,
}

impl Options {
    pub(super) fn parse(query: &str) -> Result<Self, UriError> {
        let (mut options, mut follows_secret) = (Self::default(), false);
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            // `&amp;` is how a URI copied from an XML file separates its options.
            let name = name.trim().trim_start_matches("amp;");
            let may_hold_login = value.contains("://") && query.contains('@');
            options.put(Given { name: name.to_owned(), value: value.into_owned(), follows_secret });
            follows_secret |= may_hold_login || secret_at(name).is_some();
            if options.given.len() > MAX_OPTIONS {
                return Err(UriError::new(format!("the URI has more than {MAX_OPTIONS} options")));
            }
        }
        Ok(options)
    }

    fn put(&mut self, option: Given) {
        self.given.retain(|given| given.name != option.name);
        self.given.push(option);
    }

    /// Sets an option, unless it is there already.
    pub fn set_default(&mut self, name: &str, value: &str) {
        if self.given.iter().all(|given| given.name != name) {
            self.given.push(Given { name: name.to_owned(), value: value.to_owned(), follows_secret: false });
        }
    }

    /// Takes an option as it is.
    pub fn text(&mut self, name: &str) -> Option<String> {
        self.known.push(name.to_owned());
        let index = self.given.iter().position(|given| given.name == name)?;
        Some(self.given.remove(index).value)
    }

    /// Takes an option that `read` understands. `expected` completes "must be …" in the error if it does not.
    pub fn value<T>(
        &mut self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, UriError> {
        let Some(text) = self.text(name) else { return Ok(None) };
        read(text.trim()).map(Some).ok_or_else(|| {
            // A wrong separator can leave a later password inside this value.
            let is_secret = secret_at(name).is_some() || secret_at(&text).is_some();
            let found = if is_secret { String::new() } else { format!(", not `{}`", text.escape_debug()) };
            UriError::new(format!("`{name}` must be {expected}{found}"))
        })
    }

    /// Takes an option that is `true` or `false`.
    pub fn flag(&mut self, name: &str) -> Result<Option<bool>, UriError> {
        self.value(name, "`true` or `false`", |text| text.to_ascii_lowercase().parse().ok())
    }

    /// Takes an option that is a number of type `T`.
    pub fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, UriError> {
        self.value(name, "a number within its range", |text| text.parse().ok())
    }

    /// Takes an option that is a time in milliseconds. Java's -1 for "none" reads as zero.
    pub fn millis(&mut self, name: &str) -> Result<Option<Duration>, UriError> {
        self.value(name, "a whole number of milliseconds", |text| match text {
            "-1" => Some(Duration::ZERO),
            _ => Some(Duration::from_millis(text.parse().ok()?).min(LONGEST)),
        })
    }

    /// Accepts an option that has no effect, with a warning that says `why`.
    pub fn ignore(&mut self, name: &str, why: &str) {
        if self.text(name).is_some() {
            self.warnings.push(format!("`{name}` has no effect: {why}"));
        }
    }

    /// Refuses an option if it is there, and says `why`.
    pub fn refuse(&mut self, name: &str, why: &str) -> Result<(), UriError> {
        self.text(name).map_or(Ok(()), |_| Err(UriError::new(format!("`{name}` is not supported: {why}"))))
    }

    /// Refuses the first option that nobody took, or else gives the warnings. A [`Connector`](crate::Connector) does
    /// this for the URIs that it is given, and logs the warnings.
    pub fn finish(&mut self) -> Result<Vec<String>, UriError> {
        self.finish_with(|_| None)
    }

    /// `misplaced` gives advice on a name that belongs elsewhere in the URI.
    pub(crate) fn finish_with(&mut self, misplaced: impl Fn(&str) -> Option<String>) -> Result<Vec<String>, UriError> {
        let Some(Given { name, follows_secret, .. }) = self.given.first() else {
            return Ok(std::mem::take(&mut self.warnings));
        };
        let suggestion = || nearest(name, &self.known).map(|known| format!("did you mean `{known}`?"));
        let shown = secret_at(name).map_or(name.as_str(), |end| &name[..end]).escape_debug();
        Err(UriError::new(match misplaced(name).or_else(suggestion) {
            Some(advice) => format!("unknown option `{shown}`; {advice}"),
            None if *follows_secret => "unknown option after a password; write `&` in a password as `%26`".to_owned(),
            None if name.starts_with("transport.") => format!("`{shown}` is an option of a broker's listener"),
            None => format!("unknown option `{shown}`"),
        }))
    }

    pub(crate) fn knows(&self, name: &str) -> bool {
        self.known.iter().any(|known| known == name)
    }

    /// Takes the options under a prefix, and replaces that with `new_prefix`.
    pub(crate) fn take_prefixed(&mut self, prefix: &str, new_prefix: &str) -> Self {
        let taken = self.given.extract_if(.., |given| given.name.starts_with(prefix));
        let renamed = taken.map(|given| Given { name: given.name.replacen(prefix, new_prefix, 1), ..given });
        Self { given: renamed.collect(), ..Self::default() }
    }

    pub(crate) fn override_with(&mut self, other: &Self) {
        other.given.iter().cloned().for_each(|given| self.put(given));
    }
}

impl PartialEq for Options {
    fn eq(&self, other: &Self) -> bool {
        self.given == other.given
    }
}

impl Eq for Options {}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("left", &self.given.len()).finish_non_exhaustive()
    }
}

/// Where the first word that announces a secret ends.
pub(super) fn secret_at(text: &str) -> Option<usize> {
    let text = text.to_ascii_lowercase();
    ["password", "secret", "token"].iter().filter_map(|word| Some(text.find(word)? + word.len())).min()
}

/// The known name that `wrong` is most likely a slip for: a few keys off, or lacking its prefix.
pub(crate) fn nearest(wrong: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let wrong = wrong.chars().take(100).collect::<String>().to_lowercase();
    let distance = |name: &str| {
        let name = name.to_lowercase();
        if name.ends_with(&format!(".{wrong}")) { 1 } else { strsim::osa_distance(&wrong, &name) }
    };
    let (distance, name) = known.into_iter().map(|name| (distance(name.as_ref()), name)).min_by_key(|pair| pair.0)?;
    let last_word = wrong.rsplit('.').next().unwrap_or_default();
    (distance <= (last_word.len() / 3).max(1)).then(|| name.as_ref().to_owned())
}
