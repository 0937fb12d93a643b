//! Destinations whose messages go elsewhere too.

use towline_message::{Destination, DestinationKind, Text};
use towline_selector::Selector;

use super::Rules;

/// Has queues collect from topics: the queue `Consumer.billing.VirtualTopic.Orders` from `VirtualTopic.Orders`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VirtualTopic {
    /// The pattern of the topics.
    pub topics: Text,
    /// What a queue's name has before its topic's, with `*` for any one segment, as in `Consumer.*.`.
    pub prefix: Text,
    /// Whether a queue gets only the messages that one of its present consumers selects.
    pub selector_aware: bool,
}

impl Default for VirtualTopic {
    fn default() -> Self {
        Self { topics: "VirtualTopic.>".into(), prefix: "Consumer.*.".into(), selector_aware: false }
    }
}

impl VirtualTopic {
    fn source_of(&self, queue: &str) -> Option<Destination> {
        let rest = self.prefix.split_terminator('.').try_fold(queue, |rest, ours| {
            let (theirs, rest) = rest.split_once('.')?;
            (![">", "*"].contains(&theirs) && (ours == "*" || ours == theirs)).then_some(rest)
        })?;
        Some(Destination::topic(rest)).filter(|topic| Destination::topic(self.topics.clone()).includes(topic))
    }
}

/// Forwards what is sent to a destination. The sender needs rights on that one alone.
#[derive(Clone, Debug)]
pub struct Composite {
    /// The destination, or a pattern of them.
    pub pattern: Destination,
    /// Whether the destination itself keeps no copy.
    pub forward_only: bool,
    /// Where the copies go.
    pub forwards: Vec<Forward>,
}

/// One target of a [`Composite`].
#[derive(Clone, Debug)]
pub struct Forward {
    /// A queue or topic, which may be a composite's in turn.
    pub destination: Destination,
    /// Which messages it gets; by default all.
    pub selector: Option<Selector>,
}

/// A destination that a send reaches, and the filters on the way there.
pub(crate) struct Stop {
    pub(crate) destination: Destination,
    pub(crate) filters: Vec<Selector>,
}

impl Rules {
    /// The topics that a queue collects from, and by which rule.
    pub(crate) fn virtual_topic(&self, queue: &Destination) -> Option<(Destination, &VirtualTopic)> {
        let rules = self.virtual_topics.iter().filter(|_| queue.kind == DestinationKind::Queue);
        rules.filter_map(|rule| Some((rule.source_of(&queue.name)?, rule))).next()
    }

    /// Where a send to these destinations ends up.
    pub(crate) fn stops(&self, members: &[Destination]) -> Vec<Stop> {
        let mut stops = Vec::new();
        members.iter().for_each(|member| self.follow(member, &[], &[], &mut stops));
        stops
    }

    /// No way passes a composite twice, so every way ends.
    fn follow(&self, destination: &Destination, passed: &[usize], filters: &[Selector], stops: &mut Vec<Stop>) {
        let mut unused = self.composites.iter().enumerate().filter(|(index, _)| !passed.contains(index));
        let found = unused.find(|(_, composite)| composite.pattern.includes(destination));
        if found.is_none_or(|(_, composite)| !composite.forward_only) {
            stops.push(Stop { destination: destination.clone(), filters: filters.to_vec() });
        }
        let Some((index, composite)) = found else { return };
        for Forward { destination, selector } in &composite.forwards {
            self.follow(destination, &[passed, &[index]].concat(), &[filters, selector.as_slice()].concat(), stops);
        }
    }
}
