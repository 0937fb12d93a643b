use std::fmt;

use crate::Text;

/// How a destination hands out its messages, and how long it lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DestinationKind {
    /// Each message goes to one consumer.
    #[default]
    Queue,
    /// Each message goes to every subscription.
    Topic,
    /// A queue that ends with the connection that made it.
    TempQueue,
    /// A topic that ends with the connection that made it.
    TempTopic,
}

impl DestinationKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Queue, Self::Topic, Self::TempQueue, Self::TempTopic];

    /// Whether this is a queue, temporary or not.
    pub fn is_queue(self) -> bool {
        matches!(self, Self::Queue | Self::TempQueue)
    }

    /// Whether the destination ends with its connection.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::TempQueue | Self::TempTopic)
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Queue => "queue://",
            Self::Topic => "topic://",
            Self::TempQueue => "temp-queue://",
            Self::TempTopic => "temp-topic://",
        }
    }
}

/// A queue or topic, a pattern of them (`orders.*`, `orders.>`), or a composite of several (`a,topic://b`).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Destination {
    /// The kind, which a composite's members inherit unless they have a prefix.
    pub kind: DestinationKind,
    /// The name, without a prefix.
    pub name: Text,
}

impl Destination {
    /// The queue of that name.
    pub fn queue(name: impl Into<Text>) -> Self {
        Self { kind: DestinationKind::Queue, name: name.into() }
    }

    /// The topic of that name.
    pub fn topic(name: impl Into<Text>) -> Self {
        Self { kind: DestinationKind::Topic, name: name.into() }
    }

    /// Reads a name with a prefix such as `topic://`, or a bare name of the given kind.
    pub fn parse(text: &str, bare: DestinationKind) -> Self {
        let prefixed = |kind: DestinationKind| Some((kind, text.strip_prefix(kind.prefix())?));
        let (kind, name) = DestinationKind::ALL.into_iter().find_map(prefixed).unwrap_or((bare, text));
        Self { kind, name: name.into() }
    }

    /// The distinct members of a composite, in order; any other destination is its own only member.
    pub fn members(&self) -> Vec<Self> {
        if !self.name.contains(',') {
            return vec![self.clone()];
        }
        let mut seen = std::collections::HashSet::new();
        let names = self.name.split(',').map(str::trim).filter(|name| !name.is_empty());
        names.map(|name| Self::parse(name, self.kind)).filter(|member| seen.insert(member.clone())).collect()
    }

    /// Whether a segment of the name is a wildcard.
    pub fn is_pattern(&self) -> bool {
        self.name.split('.').any(|segment| segment == "*" || segment == ">")
    }

    /// Whether this name or pattern covers `other`. `*` stands for one segment and `>` for all the rest, which, as in
    /// ActiveMQ, may be none.
    pub fn covers(&self, other: &Self) -> bool {
        if self.kind != other.kind {
            return false;
        }
        let mut theirs = other.name.split('.');
        for ours in self.name.split('.') {
            if ours == ">" {
                return true;
            }
            if !theirs.next().is_some_and(|segment| ours == "*" || ours == segment) {
                return false;
            }
        }
        theirs.next().is_none()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind.prefix(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_inherit_the_kind_unless_prefixed() {
        let members = Destination::queue("a, topic://b,,a").members();
        assert_eq!(members, [Destination::queue("a"), Destination::topic("b")]);
    }

    #[test]
    fn patterns_match_by_segment() {
        for (pattern, name, expected) in [
            ("eu.*", "eu.paris", true),
            ("eu.*", "eu", false),
            ("eu.*", "eu.paris.north", false),
            ("*.paris", "us.paris", true),
            ("eu.>", "eu.paris.north", true),
            ("eu.>", "eu", true),
            ("eu.>", "europe.rome", false),
            ("eu*", "europe", false),
            ("eu", "eu", true),
        ] {
            assert_eq!(Destination::topic(pattern).covers(&Destination::topic(name)), expected, "{pattern} {name}");
        }
        assert!(!Destination::topic(">").covers(&Destination::queue("a")));
    }
}
