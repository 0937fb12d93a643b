//! Rules that narrow the members that a call may use.

mod condition;
mod pattern;
mod tag;

use std::collections::BTreeMap;

use smallvec::SmallVec;

pub use condition::Condition;
use tag::Groups;
pub use tag::TagRule;

use crate::Request;
use crate::member::Profile;

/// The routing rules of a cluster: tags first, then each condition in turn. Members' own tags apply without any rule.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Routes {
    tags: TagRule,
    conditions: Vec<Condition>,
}

impl Routes {
    /// No rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the rule that assigns members to tags.
    pub fn tags(self, tags: TagRule) -> Self {
        Self { tags, ..self }
    }

    /// Adds conditions after those already here.
    pub fn conditions(mut self, conditions: impl IntoIterator<Item = Condition>) -> Self {
        self.conditions.extend(conditions);
        self
    }
}

/// All that routing takes from a request. Requests with equal keys have the same candidates.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    group: usize,
    /// A bit for each condition that applies.
    conditions: SmallVec<[u64; 2]>,
}

/// The rules, as they bear on one list of members.
#[derive(Default)]
pub(crate) struct Router {
    routes: Routes,
    groups: Groups,
}

impl Router {
    pub(crate) fn new(routes: Routes, members: &[&Profile]) -> Self {
        Self { groups: Groups::new(&routes.tags, members), routes }
    }

    pub(crate) fn set_members(&mut self, members: &[&Profile]) {
        self.groups = Groups::new(&self.routes.tags, members);
    }

    pub(crate) fn key(&self, request: &impl Request, caller: &BTreeMap<String, String>) -> Key {
        let bits =
            |word: &[Condition]| word.iter().rfold(0, |bits, it| bits << 1 | u64::from(it.applies(request, caller)));
        Key {
            group: self.groups.select(request.tag().unwrap_or_default(), request.force_tag()),
            conditions: self.routes.conditions.chunks(64).map(bits).collect(),
        }
    }

    /// The positions in `members` of the candidates, in rising order.
    pub(crate) fn candidates(&self, key: &Key, members: &[&Profile], caller: &BTreeMap<String, String>) -> Vec<usize> {
        let conditions = self.routes.conditions.iter().enumerate();
        conditions
            .filter(|(index, _)| key.conditions[index / 64] >> (index % 64) & 1 == 1)
            .fold(self.groups.members(key.group).to_vec(), |left, (_, it)| it.narrow(left, members, caller))
    }
}
