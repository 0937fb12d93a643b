//! ActiveMQ's maps from patterns to entries, of which one applies to a destination.

use std::collections::HashMap;

use towline_message::{Destination, DestinationKind};

use super::destinations::{self, everything};
use crate::report::Setting;
use crate::xml::Element;

/// Each name is held against each of them.
const MAX_WILDCARDS: usize = 1000;

#[derive(Default)]
pub(super) struct PatternMap<'a> {
    /// In the order of the file.
    pub(super) patterns: Vec<Destination>,
    entries: HashMap<Destination, Element<'a>>,
    wildcards: Vec<Destination>,
}

impl<'a> PatternMap<'a> {
    /// Reads the entries named `entry` in the child `list`, and the one in `<defaultEntry>`.
    pub(super) fn read(holder: Option<Element<'a>>, list: &str, entry: &str) -> Self {
        let (Some(holder), mut map) = (holder, Self::default()) else { return Self::default() };
        for element in holder.within(&[list]).filter(|child| child.name() == entry) {
            element.ignored("it names no destination that an earlier entry does not");
            destinations::of_entry(element).into_iter().for_each(|pattern| map.insert(pattern, element));
        }
        if let Some(element) = holder.open(&["defaultEntry"]).and_then(|default| default.child(entry)) {
            element.ignored("other entries cover every destination");
            for unused in ["queue", "topic"].into_iter().filter_map(|name| element.attribute(name)) {
                unused.ignored("a default entry applies whatever it names");
            }
            DestinationKind::ALL.into_iter().for_each(|kind| map.insert(everything(kind), element));
        }
        map
    }

    fn insert(&mut self, pattern: Destination, entry: Element<'a>) {
        if self.entries.contains_key(&pattern) {
            return;
        }
        if pattern.is_pattern() {
            if self.wildcards.len() == MAX_WILDCARDS {
                return entry.refused(format_args!("a map may have {MAX_WILDCARDS} patterns with wildcards"));
            }
            if let Some(other) = self.crossing(&pattern) {
                entry.part("overlap").unsupported(format_args!(
                    "where {pattern} and {other} both match, ActiveMQ goes by the alphabet, \
                     and Towline by the first segment that is more specific"
                ));
            }
            self.wildcards.push(pattern.clone());
        }
        self.entries.insert(pattern.clone(), entry);
        self.patterns.push(pattern);
    }

    /// A pattern that shares some destinations with this one, while neither includes the other.
    pub(super) fn crossing(&self, pattern: &Destination) -> Option<&Destination> {
        self.wildcards.iter().find(|it| it.overlaps(pattern) && !it.includes(pattern) && !pattern.includes(it))
    }

    /// The narrowest entry that covers all of a pattern.
    pub(super) fn entry_for(&self, pattern: &Destination) -> Option<Element<'a>> {
        let narrowest = || {
            let covering = self.wildcards.iter().filter(|wide| wide.includes(pattern));
            self.entries.get(covering.reduce(|best, next| if best.includes(next) { next } else { best })?)
        };
        self.entries.get(pattern).or_else(narrowest).copied()
    }
}
