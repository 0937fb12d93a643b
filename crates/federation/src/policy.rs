//! Which destinations a policy takes.

use towline_message::{Destination, DestinationKind};

use crate::{Link, Policy, PolicyKind};

impl Policy {
    /// The parts of `pattern` that it takes, but for those that it wholly excludes.
    pub fn overlap(&self, pattern: &Destination) -> Vec<Destination> {
        let parts = self.include.iter().filter_map(|include| include.intersection(pattern));
        parts.filter(|part| !self.shuns(part)).collect()
    }

    pub(crate) fn takes(&self, destination: &Destination) -> bool {
        self.include.iter().any(|include| include.covers(destination)) && !self.shuns(destination)
    }

    pub(crate) fn max_hops(&self) -> usize {
        match self.kind {
            PolicyKind::Queue { .. } => crate::MAX_HOPS,
            PolicyKind::Topic { max_hops, .. } => max_hops,
        }
    }

    /// A pattern would match a composite by its first member, and the other broker may choose the rest.
    fn shuns(&self, part: &Destination) -> bool {
        let is_own_business = match part.kind {
            DestinationKind::Queue => keeps_dead_letters(part) && !self.drain && !self.include.contains(part),
            _ => is_under(part, "ActiveMQ.Advisory"),
        };
        is_own_business || is_composite(part) || self.exclude.iter().any(|exclude| exclude.includes(part))
    }
}

pub(crate) fn keeps_dead_letters(destination: &Destination) -> bool {
    destination.kind == DestinationKind::Queue && ["ActiveMQ.DLQ", "DLQ"].iter().any(|root| is_under(destination, root))
}

pub(crate) fn is_composite(destination: &Destination) -> bool {
    destination.name.contains(',')
}

fn is_under(destination: &Destination, root: &str) -> bool {
    destination.name.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Link {
    pub(crate) fn policy_for(&self, destination: &Destination) -> Option<&Policy> {
        self.policies.iter().find(|policy| policy.takes(destination))
    }

    pub(crate) fn topic_policies(&self) -> impl Iterator<Item = &Policy> {
        self.policies.iter().filter(|policy| matches!(policy.kind, PolicyKind::Topic { .. }))
    }

    /// An application's durable subscription that collects from any of these is fed by its namesake upstream.
    pub(crate) fn drains_subscription(&self, topic: &Destination) -> bool {
        let is_drained =
            |member| self.topic_policies().any(|policy| policy.drain && !policy.overlap(member).is_empty());
        topic.members().iter().any(is_drained)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn place(name: &str) -> Destination {
        Destination::parse(name, DestinationKind::Queue)
    }

    pub(crate) fn policy(include: &[&str], exclude: &[&str]) -> Policy {
        let (include, exclude): (Vec<_>, _) =
            (include.iter().copied().map(place).collect(), exclude.iter().copied().map(place).collect());
        let kind = match include[0].kind {
            DestinationKind::Queue => PolicyKind::Queue { priority: -5 },
            _ => PolicyKind::Topic { max_hops: 3, subscriptions: Vec::new() },
        };
        Policy { kind, include, exclude, drain: false, transformer: Vec::new() }
    }

    #[test]
    fn an_exclude_wins_and_the_brokers_own_destinations_stay() {
        let all = policy(&[">", "DLQ.orders", "topic://>"], &["local.>"]);
        for (name, is_taken) in [
            ("orders", true),
            ("local.a", false),
            ("ActiveMQ.DLQ", false),
            ("ActiveMQ.DLQ.Queue.orders", false),
            ("DLQ.orders", true),
            ("DLQs", true),
            ("topic://ActiveMQ.Advisory.Queue", false),
            ("temp-queue://ID:1", false),
            ("orders,local.a", false),
            ("topic://news,queue://local.a", false),
        ] {
            assert_eq!(all.takes(&place(name)), is_taken, "{name}");
        }
        assert!(Policy { drain: true, ..all }.takes(&place("ActiveMQ.DLQ")));
    }
}
