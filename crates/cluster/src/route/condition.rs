//! Routing by condition: `when => then`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;

use super::pattern::Pattern;
use crate::member::Profile;
use crate::{ParseError, Request};

const MAX_BYTES: usize = 1 << 20;

/// In Dubbo an argument past the last has a value that only `*` matches, so it passes `!=`. No rule can hold a space.
const NO_ARGUMENT: &str = " ";

/// A rule in Dubbo's syntax: calls that pass the left of `=>` go to members that pass the right.
///
/// ```
/// # use towline_cluster::Condition;
/// let condition: Condition = "method = find*,list* & arguments[0] = 1~100 => region = $region".parse()?;
/// # Ok::<(), towline_cluster::ParseError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    when: Vec<Term>,
    /// `None` blocks the call.
    then: Option<Vec<Term>>,
    force: bool,
}

/// All that one side says of one key.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Term {
    subject: Subject,
    any_of: Vec<Pattern>,
    none_of: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Method,
    Argument(usize),
    Attachment(String),
    Parameter(String),
}

impl Condition {
    /// Whether a call fails when no member passes. By default the condition is then skipped.
    #[must_use]
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    pub(super) fn applies(&self, request: &impl Request, caller: &BTreeMap<String, String>) -> bool {
        self.when.iter().all(|term| {
            let value = match &term.subject {
                Subject::Method => Some(Cow::from(request.method())),
                Subject::Argument(index) => request.argument(*index).or(Some(NO_ARGUMENT.into())),
                Subject::Attachment(key) => request.attachment(key).map(Cow::from),
                Subject::Parameter(key) => caller.get(key).map(Cow::from),
            };
            term.passes(value.as_deref(), caller)
        })
    }

    /// Those of `candidates`, which are positions in `members`, that are left to a call that this applies to.
    pub(super) fn narrow(
        &self,
        candidates: Vec<usize>,
        members: &[&Profile],
        caller: &BTreeMap<String, String>,
    ) -> Vec<usize> {
        let Some(then) = &self.then else { return Vec::new() };
        let passes = |member: &Profile, term: &Term| matches!(&term.subject, Subject::Parameter(key) if term.passes(member.parameter(key), caller));
        let passed: Vec<_> =
            candidates.iter().copied().filter(|&index| then.iter().all(|term| passes(members[index], term))).collect();
        if passed.is_empty() && !self.force { candidates } else { passed }
    }
}

impl Term {
    fn passes(&self, value: Option<&str>, caller: &BTreeMap<String, String>) -> bool {
        value.is_some_and(|value| {
            let matches = |pattern: &Pattern| pattern.matches(value, caller);
            !self.none_of.iter().any(matches) && (self.any_of.is_empty() || self.any_of.iter().any(matches))
        })
    }
}

impl FromStr for Condition {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.len() > MAX_BYTES {
            return Err(ParseError(format!("a condition of {} bytes is over the limit of 1 MiB", text.len())));
        }
        parse(text).map_err(|problem| ParseError(format!("in the condition {text:?}: {problem}")))
    }
}

fn parse(text: &str) -> Result<Condition, String> {
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    let (when, then) = text.split_once("=>").unwrap_or(("", text));
    if then.contains("=>") {
        return Err("there is more than one `=>`".into());
    }
    let when = match when.trim() {
        "" | "true" => Vec::new(),
        "false" => vec![Term { subject: Subject::Method, any_of: Vec::new(), none_of: vec![Pattern::parse("*")?] }],
        terms => parse_terms(terms, call_subject)?,
    };
    let then = match then.trim() {
        "" | "false" => None,
        "true" => Some(Vec::new()),
        terms => Some(parse_terms(terms, member_subject)?),
    };
    Ok(Condition { when, then, force: false })
}

fn parse_terms(text: &str, subject: fn(&str) -> Result<Subject, String>) -> Result<Vec<Term>, String> {
    let mut terms = BTreeMap::new();
    for term in text.trim_matches('&').split('&') {
        let Some((key, values)) = term.split_once('=') else {
            return Err(format!("expected `key = value` or `key != value`, found {:?}", term.trim()));
        };
        let negated = key.strip_suffix('!');
        let subject = subject(word(negated.unwrap_or(key), "a key")?)?;
        let term = terms.entry(subject.clone()).or_insert(Term { subject, any_of: Vec::new(), none_of: Vec::new() });
        let patterns = if negated.is_some() { &mut term.none_of } else { &mut term.any_of };
        for value in values.trim_end().trim_end_matches(',').split(',') {
            let value = word(value, "a value")?;
            patterns.push(match value.strip_prefix('$') {
                Some(key) => Pattern::Caller(without_side(key).into()),
                None => Pattern::parse(value)?,
            });
        }
    }
    Ok(terms.into_values().collect())
}

fn word<'a>(text: &'a str, what: &str) -> Result<&'a str, String> {
    let word = text.trim();
    if word.is_empty() || word.contains(|c: char| c.is_whitespace() || "!=,".contains(c)) {
        return Err(format!("expected {what}, found {word:?}"));
    }
    Ok(word)
}

/// Dubbo lets a key say whose it is, and takes no notice.
fn without_side(key: &str) -> &str {
    key.strip_prefix("consumer.").or_else(|| key.strip_prefix("provider.")).unwrap_or(key)
}

fn call_subject(key: &str) -> Result<Subject, String> {
    let key = without_side(key);
    let subject = if let Some(rest) = key.strip_prefix("arguments[") {
        rest.strip_suffix(']').and_then(|index| index.parse().ok()).map(Subject::Argument)
    } else if let Some(rest) = key.strip_prefix("attachments[") {
        rest.strip_suffix(']').filter(|name| !name.is_empty()).map(|name| Subject::Attachment(name.into()))
    } else {
        Some(if matches!(key, "method" | "methods") { Subject::Method } else { Subject::Parameter(key.into()) })
    };
    subject.ok_or_else(|| format!("expected `arguments[number]` or `attachments[name]`, found {key:?}"))
}

fn member_subject(key: &str) -> Result<Subject, String> {
    match call_subject(key)? {
        Subject::Argument(_) | Subject::Attachment(_) => Err(format!("{key:?} belongs on the left of `=>`")),
        _ => Ok(Subject::Parameter(without_side(key).into())),
    }
}
