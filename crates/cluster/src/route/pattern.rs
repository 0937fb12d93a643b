//! The patterns that rules match values and addresses with.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::member::split_address;

/// A value in a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Pattern {
    /// Text with at most one wildcard.
    Glob(String),
    /// `$key`: the caller's own value of a parameter.
    Caller(String),
    /// `1~100`, `1~` or `~100`.
    Range(RangeInclusive<i64>),
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if let Some((low, high)) = text.split_once('~') {
            let bound = |text: &str, open| if text.is_empty() { Ok(open) } else { text.parse() };
            return match (bound(low, i64::MIN), bound(high, i64::MAX)) {
                (Ok(low), Ok(high)) if text != "~" => Ok(Self::Range(low..=high)),
                _ => Err(format!("{text:?} is not a range of integers")),
            };
        }
        Ok(Self::Glob(text.into()))
    }

    pub(super) fn matches(&self, value: &str, caller: &BTreeMap<String, String>) -> bool {
        match self {
            Self::Glob(glob) => glob_matches(glob, value),
            Self::Caller(key) => glob_matches(caller.get(key).map_or("", String::as_str), value),
            Self::Range(range) => value.parse().is_ok_and(|number| range.contains(&number)),
        }
    }
}

/// As in Dubbo, only the last `*` is a wildcard, and the text on its two sides may overlap.
fn glob_matches(glob: &str, value: &str) -> bool {
    glob.rsplit_once('*').map_or(glob == value, |(start, end)| value.starts_with(start) && value.ends_with(end))
}

/// Whether an address in a tag rule covers a member's.
pub(super) fn address_matches(pattern: &str, (host, port): (&str, Option<&str>)) -> bool {
    let (hosts, wanted_port) = split_address(pattern.trim());
    let part_matches = |(pattern, part): (&str, &str)| {
        let in_range = || {
            let (low, high) = pattern.split_once('-')?;
            Some((low.parse::<u8>().ok()?..=high.parse().ok()?).contains(&part.parse().ok()?))
        };
        pattern == "*" || pattern == part || in_range() == Some(true)
    };
    let (patterns, parts) = (hosts.split('.'), host.split('.'));
    let host_matches = matches!(hosts, "*" | "0.0.0.0" | "*.*.*.*")
        || hosts.trim_matches(['[', ']']) == host.trim_matches(['[', ']'])
        || (patterns.clone().count() == parts.clone().count() && patterns.zip(parts).all(part_matches));
    host_matches && (wanted_port.is_none() || wanted_port == port)
}
