use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use towline_message::Text;

use crate::HashMap;
use crate::consumer::ConsumerKey;

/// Open groups beyond this many share buckets, so memory stays bounded and no group changes hands.
const MAX_NAMED_GROUPS: usize = 65_536;
const BUCKETS: u64 = 1024;

/// Which consumer owns each message group of a queue.
#[derive(Default)]
pub(crate) struct Groups {
    named: HashMap<Text, ConsumerKey>,
    buckets: HashMap<u64, ConsumerKey>,
}

impl Groups {
    pub(crate) fn owner(&self, group: &Text) -> Option<ConsumerKey> {
        self.named.get(group).or_else(|| self.buckets.get(&bucket(group))).copied()
    }

    pub(crate) fn assign(&mut self, group: &Text, owner: ConsumerKey) {
        if self.named.len() < MAX_NAMED_GROUPS {
            self.named.insert(group.clone(), owner);
        } else {
            self.buckets.insert(bucket(group), owner);
        }
    }

    pub(crate) fn close(&mut self, group: &Text) {
        self.named.remove(group);
    }

    pub(crate) fn has_any(&self, consumer: ConsumerKey) -> bool {
        self.named.values().chain(self.buckets.values()).any(|owner| *owner == consumer)
    }

    /// Frees a consumer's groups, and returns whether it had any.
    pub(crate) fn release(&mut self, consumer: ConsumerKey) -> bool {
        let before = self.named.len() + self.buckets.len();
        self.named.retain(|_, owner| *owner != consumer);
        self.buckets.retain(|_, owner| *owner != consumer);
        self.named.len() + self.buckets.len() < before
    }
}

fn bucket(group: &Text) -> u64 {
    FixedState::default().hash_one(group) % BUCKETS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_past_the_limit_keep_their_owner_in_bounded_memory() {
        let mut groups = Groups::default();
        let names: Vec<Text> = (0..2 * MAX_NAMED_GROUPS).map(|n| n.to_string().into()).collect();
        let mut owners = Vec::new();
        for (n, name) in names.iter().enumerate() {
            if groups.owner(name).is_none() {
                groups.assign(name, ConsumerKey(n as u64 % 3));
            }
            owners.push(groups.owner(name));
        }
        assert!(names.iter().map(|name| groups.owner(name)).eq(owners));
        assert_eq!(groups.named.len() + groups.buckets.len(), MAX_NAMED_GROUPS + BUCKETS as usize);
    }
}
