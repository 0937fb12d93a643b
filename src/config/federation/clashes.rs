//! Policies that are each sound, but together would double messages or send them round for ever.

use std::mem::discriminant;

use towline_broker::VirtualTopic;
use towline_federation::{Policy, PolicyKind, Role};
use towline_message::{Destination, Text};

use super::links::Entry;
use crate::config::problem::Problem;

pub(super) fn check(entries: &[Entry], virtual_topics: &[VirtualTopic]) -> Result<(), Problem> {
    for one in entries {
        for other in entries.iter().filter(|other| std::ptr::eq(one, *other) || one.peer.is(&other.peer)) {
            for (ours, theirs) in uses(one).flat_map(|ours| uses(other).map(move |theirs| (ours, theirs))) {
                if ours.is_inward() == theirs.is_inward() {
                    virtual_topics.iter().try_for_each(|rule| check_doubling(ours, theirs, rule))?;
                } else if ours.is_inward() {
                    check_circling(ours, theirs)?;
                }
            }
        }
    }
    Ok(())
}

/// One policy of one link.
#[derive(Clone, Copy)]
struct Use<'a> {
    entry: &'a Entry<'a>,
    index: usize,
}

fn uses<'a>(entry: &'a Entry<'a>) -> impl Iterator<Item = Use<'a>> {
    (0..entry.link.policies.len()).map(move |index| Use { entry, index })
}

impl<'a> Use<'a> {
    fn policy(self) -> &'a Policy {
        &self.entry.link.policies[self.index]
    }

    fn name(self) -> &'a Text {
        &self.entry.policy_names[self.index]
    }

    fn is_inward(self) -> bool {
        self.entry.link.role == Role::Upstream
    }

    /// The parts of `pattern` that follow this policy, and not an earlier one of its link.
    fn share(self, pattern: &Destination) -> impl Iterator<Item = Destination> + use<'a> {
        let takes_all = |policy: &Policy, part: &Destination| {
            policy.overlap(part).contains(part) && !policy.exclude.iter().any(|exclude| exclude.overlaps(part))
        };
        let earlier = &self.entry.link.policies[..self.index];
        let parts = self.policy().overlap(pattern).into_iter();
        parts.filter(move |part| !earlier.iter().any(|policy| takes_all(policy, part)))
    }

    fn link(self) -> String {
        format!("the {} link {:?}", self.entry.link.role, self.entry.link.name)
    }
}

/// A message would reach a consumer queue once by its topic, and once from the other broker's queue.
fn check_doubling(topics: Use, queues: Use, rule: &VirtualTopic) -> Result<(), Problem> {
    let prefix_segments = rule.prefix.matches('.').count();
    let source = |queue: Destination| queue.name.splitn(prefix_segments + 1, '.').nth(prefix_segments).map(Text::from);
    let consumers_of = |topic: &Text| Destination::queue(format!("{}{topic}", rule.prefix));
    // Most policies take no consumer queue, and need not be held against each topic.
    if queues.share(&consumers_of(&rule.topics)).next().is_none() {
        return Ok(());
    }
    for topic in topics.share(&Destination::topic(rule.topics.clone())) {
        let consumers = consumers_of(&topic.name);
        let mut sources = queues.share(&consumers).filter_map(source).map(Destination::topic);
        if sources.any(|source| topics.share(&source).next().is_some()) {
            let carriers = if std::ptr::eq(topics.entry, queues.entry) {
                topics.link()
            } else {
                format!("{} and {}", topics.link(), queues.link())
            };
            let message = format!(
                "the virtual topic {:?} and its consumer queues both cross by {carriers}, \
                 so each message would arrive twice",
                topic.name,
            );
            return Err(queues.entry.table.blame("policies", message).help(format_args!(
                "exclude {:?} in the policy {:?}, or {:?} in the policy {:?}",
                consumers.name,
                queues.name(),
                topic.name,
                topics.name(),
            )));
        }
    }
    Ok(())
}

/// Neither link waits for a consumer, so nothing would come to rest. A drained subscription's namesake is demand itself.
fn check_circling(inward: Use, outward: Use) -> Result<(), Problem> {
    let is_of_topics = matches!(outward.policy().kind, PolicyKind::Topic { .. });
    let sends_everything = outward.entry.link.role == Role::Push || outward.policy().drain || is_of_topics;
    let is_same_kind = discriminant(&inward.policy().kind) == discriminant(&outward.policy().kind);
    if !(inward.policy().drain && sends_everything && is_same_kind) {
        return Ok(());
    }
    let pushed = inward.policy().include.iter().flat_map(|include| outward.share(include));
    let Some(both) = pushed.flat_map(|part| inward.share(&part)).next() else { return Ok(()) };
    let harm = match inward.policy().kind {
        PolicyKind::Queue { .. } => "its messages would go back and forth for ever",
        PolicyKind::Topic { .. } => "the drained subscriptions would get each message from here twice",
    };
    let message =
        format!("{} sends {both} to the broker that {} drains it from, so {harm}", outward.link(), inward.link());
    let help = format!(
        "exclude {:?} in the policy {:?}, or take `drain` off the policy {:?}",
        both.name,
        outward.name(),
        inward.name()
    );
    Err(outward.entry.table.blame("policies", message).help(help))
}
