//! What an operator may change while the broker runs.

mod forwarding;

mod policy;
mod rights;

use std::sync::{Arc, LazyLock};

use towline_message::{Destination, Message, Millis};

pub(crate) use self::forwarding::Stop;
pub use self::forwarding::{Composite, Forward, VirtualTopic};

pub use self::policy::{DeadLetterQueue, DeadLetters, Policy, Redelivery, Retention, SlowConsumers, WhenFull};
pub(crate) use self::rights::Right;
pub use self::rights::{Grant, Users};
use crate::roster::Identity;

const USER_ID: &str = "JMSXUserID";

/// Rights, policies and limits. [`Broker::apply`](crate::Broker::apply) replaces them as a whole.
#[derive(Clone, Debug)]
pub struct Rules {
    /// How many of each thing there may be.
    pub limits: Limits,
    /// Policies by pattern. A destination follows the most specific one, and no other.
    pub policies: Vec<(Destination, Arc<Policy>)>,
    /// Who may do what. With none, everyone may do everything.
    pub grants: Option<Vec<Grant>>,
    /// Which queues collect from topics.
    pub virtual_topics: Vec<VirtualTopic>,
    /// Which destinations forward to others.
    pub composites: Vec<Composite>,
    /// Queues and topics that are made at once, and never removed for being idle.
    pub destinations: Vec<Destination>,
    /// Whether `JMSXUserID` is set to the sender's user, whatever the sender put there.
    pub stamp_user_id: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            policies: Vec::new(),
            grants: None,
            virtual_topics: vec![VirtualTopic::default()],
            composites: Vec::new(),
            destinations: Vec::new(),
            stamp_user_id: false,
        }
    }
}

impl Rules {
    pub(crate) fn policy(&self, destination: &Destination) -> Arc<Policy> {
        static DEFAULT: LazyLock<Arc<Policy>> = LazyLock::new(Arc::default);
        let matching = self.policies.iter().filter(|(pattern, _)| pattern.includes(destination));
        matching.max_by_key(|(pattern, _)| specificity(pattern)).map_or(&*DEFAULT, |found| &found.1).clone()
    }

    /// Whether any policy, the default included, sends dead letters there.
    pub(crate) fn is_dead_letter_queue(&self, queue: &Destination) -> bool {
        let default = DeadLetters::default();
        let mut all = self.policies.iter().map(|(_, policy)| &policy.dead_letters).chain([&default]);
        all.any(|dead_letters| dead_letters.queue.names(queue))
    }

    /// Marks a message as it comes from its sender.
    pub(crate) fn admit(&self, message: &mut Message, sender: &Identity, now: Millis) {
        message.arrival = now;
        if self.stamp_user_id {
            message.user_id.clone_from(&sender.user);
            // Readers fall back to a property of that name.
            if message.properties.get(USER_ID).is_some() {
                message.properties = message.properties.without(&[USER_ID]);
            }
        }
    }
}

/// Orders the patterns that cover one name: from the left, a word beats `*`, which beats `>`.
fn specificity(pattern: &Destination) -> Vec<u8> {
    let weight = |segment| [">", "*"].iter().position(|wildcard| *wildcard == segment).map_or(2, |index| index as u8);
    pattern.name.split('.').map(weight).chain([2]).collect()
}

/// Past any of these, the request is refused with an error that names the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Queues, temporary destinations and durable subscriptions together; and as many topics again.
    pub destinations: usize,
    /// Consumers and browsers of one connection.
    pub consumers_per_connection: usize,
    /// Producers of one connection.
    pub producers_per_connection: usize,
    /// Open transactions of one connection, local or XA.
    pub transactions_per_connection: usize,
    /// XA branches that are prepared and not yet resolved.
    pub prepared_branches: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            destinations: 100_000,
            consumers_per_connection: 20_000,
            producers_per_connection: 100_000,
            transactions_per_connection: 10_000,
            prepared_branches: 10_000,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrower_pattern_is_the_more_specific() {
        let ascending = [">", "*.eu", "orders.>", "orders.*", "orders.eu.>", "orders.eu"];
        assert!(ascending.map(|name| specificity(&Destination::queue(name))).is_sorted_by(|one, other| one < other));
    }
}
