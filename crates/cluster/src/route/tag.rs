//! Routing by tag.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;

use super::pattern::address_matches;
use crate::member::Profile;

type Test = Arc<dyn Fn(Option<&str>) -> bool + Send + Sync>;

/// Assigns members to tags, ahead of the tags that they have of their own.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TagRule {
    force: bool,
    tags: BTreeMap<String, Selector>,
}

#[derive(Clone, Default)]
struct Selector {
    addresses: Vec<String>,
    tests: Vec<(String, Test)>,
}

impl TagRule {
    /// Assigns nobody.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a call fails, rather than use untagged members, when none of its tag's addresses is listed.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Gives `tag` to the members at these addresses. Each is `host:port` or a host alone. `*` and `0.0.0.0` stand for
    /// any host, and a part of an IPv4 address may be `*` or a range such as `1-20`.
    pub fn addresses(mut self, tag: impl Into<String>, addresses: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tags.entry(tag.into()).or_default().addresses.extend(addresses.into_iter().map(Into::into));
        self
    }

    /// Gives `tag` to the members whose parameter `key` passes `test`. With several tests for a tag, a member must pass
    /// them all. As in Dubbo, they count only if the tag has no addresses.
    pub fn matching(
        mut self,
        tag: impl Into<String>,
        key: impl Into<String>,
        test: impl Fn(Option<&str>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.tags.entry(tag.into()).or_default().tests.push((key.into(), Arc::new(test)));
        self
    }
}

impl Selector {
    fn selects(&self, member: &Profile) -> bool {
        if self.addresses.is_empty() {
            return !self.tests.is_empty() && self.tests.iter().all(|(key, test)| test(member.parameter(key)));
        }
        self.addresses.iter().any(|pattern| address_matches(pattern, member.host_and_port()))
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<_> = self.tests.iter().map(|(key, _)| key).collect();
        f.debug_struct("Selector").field("addresses", &self.addresses).field("keys", &keys).finish()
    }
}

/// The members of each tag, by their positions in the list.
#[derive(Default)]
pub(super) struct Groups {
    force: bool,
    assigned: HashMap<String, usize>,
    own: HashMap<String, usize>,
    members: Vec<Vec<usize>>,
}

const UNTAGGED: usize = 0;
const NOBODY: usize = usize::MAX;

impl Groups {
    pub(super) fn new(rule: &TagRule, members: &[&Profile]) -> Self {
        let mut groups = Self { force: rule.force, members: vec![Vec::new()], ..Self::default() };
        let mut assigned = vec![false; members.len()];
        for (tag, selector) in &rule.tags {
            let selected: Vec<_> = (0..members.len()).filter(|&index| selector.selects(members[index])).collect();
            // In Dubbo, tests that nobody passes leave the tag undefined, while addresses define it regardless.
            if !selected.is_empty() || !selector.addresses.is_empty() {
                selected.iter().for_each(|&index| assigned[index] = true);
                groups.assigned.insert(tag.clone(), groups.members.len());
                groups.members.push(selected);
            }
        }
        for (index, member) in members.iter().enumerate() {
            let group = match &member.tag {
                Some(tag) => *groups.own.entry(tag.clone()).or_insert_with(|| {
                    groups.members.push(Vec::new());
                    groups.members.len() - 1
                }),
                None if assigned[index] => continue,
                None => UNTAGGED,
            };
            groups.members[group].push(index);
        }
        groups
    }

    pub(super) fn select(&self, tag: &str, forced: bool) -> usize {
        if tag.is_empty() {
            return UNTAGGED;
        }
        let fallback = if forced { NOBODY } else { UNTAGGED };
        let mut levels = std::iter::successors(Some(tag), |tag| Some(tag.rsplit_once('|').filter(|_| !forced)?.0));
        match levels.find_map(|level| self.assigned.get(level)) {
            Some(&group) if self.force || !self.members(group).is_empty() => group,
            Some(_) => fallback,
            None => self.own.get(tag).copied().unwrap_or(fallback),
        }
    }

    pub(super) fn members(&self, group: usize) -> &[usize] {
        self.members.get(group).map_or(&[], Vec::as_slice)
    }
}
