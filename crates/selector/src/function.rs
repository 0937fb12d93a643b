//! ActiveMQ's built-in functions. Where one of them would throw there, its value is null here.

use std::borrow::Cow;

use towline_message::Value;

use crate::expression::{Expression, Term};
use crate::field::Scope;
use crate::java_regex::JavaRegex;
use crate::operators::{self, Number, Strings};

pub(crate) enum Function {
    Regex { pattern: Pattern, text: Expression },
    Replace { text: Expression, pattern: Pattern, replacement: Expression },
    InList { list: Expression, candidate: Expression },
    MakeList(Vec<Expression>),
    Split(Split),
}

pub(crate) struct Split {
    pub(crate) text: Expression,
    pub(crate) pattern: Pattern,
    pub(crate) limit: Option<Expression>,
}

pub(crate) enum Pattern {
    Fixed(JavaRegex),
    /// It depends on the message, so it is compiled for each.
    Computed(Expression),
}

impl Function {
    pub(crate) fn is_condition(&self) -> bool {
        matches!(self, Self::Regex { .. } | Self::InList { .. })
    }

    pub(crate) fn evaluate<'a>(&'a self, scope: &'a Scope<'_>) -> Value<'a> {
        let result = match self {
            Self::Regex { pattern, text } => Some(Value::Bool(is_found(pattern, text, scope))),
            Self::Replace { text, pattern, replacement } => replace(text, pattern, replacement, scope),
            Self::InList { list, candidate } => contains(list, &candidate.evaluate(scope), scope).map(Value::Bool),
            // Only INLIST looks into a list, and it does so without building it.
            Self::MakeList(_) | Self::Split(_) => Some(Value::Bytes(Cow::default())),
        };
        result.unwrap_or(Value::Null)
    }
}

impl Pattern {
    fn regex(&self, scope: &Scope<'_>) -> Option<Cow<'_, JavaRegex>> {
        match self {
            Self::Fixed(regex) => Some(Cow::Borrowed(regex)),
            Self::Computed(pattern) => JavaRegex::new(&operators::text(&pattern.evaluate(scope))?).ok().map(Cow::Owned),
        }
    }
}

fn string<'a>(expression: &'a Expression, scope: &'a Scope<'_>) -> Option<Cow<'a, str>> {
    if let Value::String(text) = expression.evaluate(scope) { Some(text) } else { None }
}

fn is_found(pattern: &Pattern, text: &Expression, scope: &Scope<'_>) -> bool {
    operators::text(&text.evaluate(scope))
        .is_some_and(|text| pattern.regex(scope).is_some_and(|regex| regex.is_found_in(&text)))
}

fn replace(text: &Expression, pattern: &Pattern, with: &Expression, scope: &Scope<'_>) -> Option<Value<'static>> {
    let replaced = pattern.regex(scope)?.replace_all(&string(text, scope)?, &string(with, scope)?)?;
    Some(Value::String(replaced.into()))
}

fn contains(list: &Expression, candidate: &Value<'_>, scope: &Scope<'_>) -> Option<bool> {
    let is_candidate = |item: Value<'_>| {
        !matches!(item, Value::Null) && operators::equal(&item, candidate, Strings::Distinct) == Some(true)
    };
    let call = if let Some(Term::Call(function)) = list.bare() { Some(&**function) } else { None };
    match call {
        Some(Function::MakeList(items)) => Some(items.iter().any(|item| is_candidate(item.evaluate(scope)))),
        Some(Function::Split(split)) => split.contains(candidate, scope),
        _ => match list.evaluate(scope) {
            Value::List(items) => Some(items.iter().flatten().any(is_candidate)),
            _ => None,
        },
    }
}

impl Split {
    fn contains(&self, candidate: &Value<'_>, scope: &Scope<'_>) -> Option<bool> {
        let (text, regex) = (string(&self.text, scope)?, self.pattern.regex(scope)?);
        let limit = self.limit.as_ref().map_or(Some(0), |limit| Number::of(&limit.evaluate(scope))?.integer())?;
        Some(matches!(candidate, Value::String(piece) if regex.split_contains(&text, limit, piece)))
    }
}
