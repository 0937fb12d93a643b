//! What links are known by, in the store and on other brokers. Nothing here may change: subscriptions would be orphaned.

use std::fmt::{self, Display};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use towline_message::{Destination, DestinationKind, Text};

use crate::Role;

/// Leaves nothing that a broker takes for a wildcard or a separator.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

fn escape(text: &str) -> impl Display {
    utf8_percent_encode(text, ESCAPED)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LinkKey {
    pub(crate) federation: Text,
    pub(crate) role: Role,
    pub(crate) name: Text,
}

impl Display for LinkKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", escape(&self.federation), self.role, escape(&self.name))
    }
}

impl LinkKey {
    /// Starts the key of each note of a subscription that it has made.
    pub(crate) fn subscriptions(&self) -> String {
        format!("{self} subscription ")
    }

    /// All of this broker's links share a client id here, while each has its own on another broker.
    pub(crate) fn subscription_name(&self, topic: &Destination) -> Text {
        match self.role {
            Role::Upstream => escape(&topic.name).to_string().into(),
            Role::Downstream | Role::Push => format!("{self}/{}", escape(&topic.name)).into(),
        }
    }

    /// Starts the key of each note of the channels that drain applications' subscriptions.
    pub(crate) fn takeovers(&self) -> String {
        format!("{self}+")
    }

    /// The link that a note belongs to, as it is displayed.
    pub(crate) fn owner_of(note: &str) -> &str {
        note.split([' ', '+']).next().unwrap_or(note)
    }
}

/// Names a channel after the link that opens it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChannelKey {
    pub(crate) link: LinkKey,
    /// The client id whose subscriptions it drains. A broker admits one connection for each.
    pub(crate) takeover: Option<Text>,
}

impl Display for ChannelKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.link)?;
        self.takeover.iter().try_for_each(|client_id| write!(f, "+{}", escape(client_id)))
    }
}

impl ChannelKey {
    /// The channel that one of the link's [`takeovers`](LinkKey::takeovers) notes belongs to.
    pub(crate) fn of_takeover(link: &LinkKey, note: &str) -> Self {
        let client_id = note.split([' ', '+']).nth(1).map(|escaped| percent_decode_str(escaped).decode_utf8_lossy());
        Self { link: link.clone(), takeover: client_id.as_deref().map(Text::from) }
    }

    /// The same for each connection, so that a new one displaces one that the other broker has not yet seen die.
    pub(crate) fn connection_id(&self, site: &str) -> Text {
        format!("towline-{site}-{self}").into()
    }

    pub(crate) fn marks(&self) -> String {
        format!("{self} mark ")
    }

    pub(crate) fn mirrors(&self) -> String {
        format!("{self} mirror ")
    }
}

/// The name of a mirror on a stock broker. On Classic, only the connection whose id starts a temporary destination's
/// name may consume from it. On Artemis, the name that a sender chose could be that of any queue.
pub(crate) fn alias(connection_id: &str, temporary: &Destination) -> Destination {
    Destination { kind: temporary.kind, name: format!("{connection_id}:{}", escape(&temporary.name)).into() }
}

/// Undoes [`alias`], if a link of this site made the name.
pub(crate) fn original(site: &str, alias: &Destination) -> Option<Destination> {
    let (_, escaped) = alias.name.strip_prefix("towline-")?.strip_prefix(site)?.rsplit_once(':')?;
    Some(Destination { kind: alias.kind, name: percent_decode_str(escaped).decode_utf8_lossy().as_ref().into() })
}

/// The key of the note about a destination.
pub(crate) fn note_key(prefix: &str, about: &Destination) -> Text {
    format!("{prefix}{}", escape(&about.to_string())).into()
}

/// Undoes [`note_key`].
pub(crate) fn note_subject(prefix: &str, key: &str) -> Destination {
    let escaped = key.strip_prefix(prefix).unwrap_or(key);
    Destination::parse(&percent_decode_str(escaped).decode_utf8_lossy(), DestinationKind::Topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_never_change_and_never_run_together() {
        let link = LinkKey { federation: "a/b".into(), role: Role::Push, name: "west 1".into() };
        let channel = ChannelKey { link: link.clone(), takeover: Some("app+ 1".into()) };
        let topic = Destination::topic("news.>");
        assert_eq!(&*channel.connection_id("site"), "towline-site-a%2Fb/push/west%201+app%2B%201");
        assert_eq!(ChannelKey::of_takeover(&link, &channel.marks()), channel);
        assert_eq!(&*link.subscription_name(&topic), "a%2Fb/push/west%201/news.%3E");
        assert_eq!(LinkKey::owner_of(&channel.marks()), link.to_string());
        assert_eq!(note_subject(&link.subscriptions(), &note_key(&link.subscriptions(), &topic)), topic);

        let inbox = Destination::parse("temp-queue://ID:host-1:1:7", DestinationKind::Queue);
        let mirror = alias(&channel.connection_id("site"), &inbox);
        assert_eq!((original("site", &mirror), original("other", &mirror)), (Some(inbox), None));
    }
}
