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

    /// Why Java's client could not read this name. It would fail its whole connection, so one message that carried the
    /// name would stop every consumer.
    pub fn flaw(&self) -> Option<&'static str> {
        let is_blank = |name: &str| name.bytes().all(|byte| byte <= b' ');
        let has_blank_member = || self.members().iter().any(|member| is_blank(&member.name));
        if is_blank(&self.name) || (self.name.contains(',') && has_blank_member()) {
            Some("a destination needs a name")
        } else if self.name.split_once('?').is_some_and(|(_, options)| options.contains('%')) {
            Some("a destination's name has % after ?, which Java's client would decode as an option")
        } else {
            None
        }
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

    /// Whether this pattern covers every name that the other does.
    pub fn includes(&self, other: &Self) -> bool {
        let mut theirs = other.name.split('.');
        for ours in self.name.split('.') {
            if ours == ">" {
                return self.kind == other.kind;
            }
            if !theirs.next().is_some_and(|theirs| ours == theirs || (ours == "*" && theirs != ">")) {
                return false;
            }
        }
        self.kind == other.kind && theirs.next().is_none()
    }

    /// Whether some name is covered by both patterns.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.meet(other, |_| {})
    }

    /// The pattern of the names that both cover, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let mut segments = Vec::new();
        self.meet(other, |segment| segments.push(segment))
            .then(|| Self { kind: self.kind, name: segments.join(".").into() })
    }

    fn meet<'a>(&'a self, other: &'a Self, mut common: impl FnMut(&'a str)) -> bool {
        let (mut ours, mut theirs) = (self.name.split('.'), other.name.split('.'));
        loop {
            match (ours.next(), theirs.next()) {
                (Some(">"), next) => break next.into_iter().chain(theirs).for_each(common),
                (next, Some(">")) => break next.into_iter().chain(ours).for_each(common),
                (None, None) => break,
                (Some("*"), Some(segment)) | (Some(segment), Some("*")) => common(segment),
                (Some(ours), Some(theirs)) if ours == theirs => common(ours),
                _ => return false,
            }
        }
        self.kind == other.kind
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

    fn spelled_with(segments: &[&str], length: usize) -> Vec<Destination> {
        let mut names = Vec::from_iter(segments.iter().map(ToString::to_string));
        for _ in 1..length {
            let longer = names.iter().flat_map(|name| segments.iter().map(move |last| format!("{name}.{last}")));
            names = segments.iter().map(ToString::to_string).chain(longer).collect();
        }
        names.into_iter().map(Destination::queue).collect()
    }

    #[test]
    fn inclusion_and_intersection_agree_with_the_names_covered() {
        let (patterns, names) = (spelled_with(&["a", "b", "*", ">"], 3), spelled_with(&["a", "b", "c"], 4));
        for (one, other) in patterns.iter().flat_map(|one| patterns.iter().map(move |other| (one, other))) {
            let (covered, both) = (|| names.iter().filter(|name| other.covers(name)), one.intersection(other));
            assert!(!one.includes(other) || covered().all(|name| one.covers(name)), "{one} {other}");
            assert!(other.is_pattern() || one.includes(other) == one.covers(other), "{one} {other}");
            assert_eq!(one.overlaps(other), covered().any(|name| one.covers(name)), "{one} {other}");
            let in_both = names.iter().filter(|name| both.as_ref().is_some_and(|both| both.covers(name)));
            assert!(in_both.eq(covered().filter(|name| one.covers(name))), "{one} {other}");
        }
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
