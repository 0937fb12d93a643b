//! JMX object names and their patterns.

use std::fmt::{self, Display};

use towline_broker::Subscription;
use towline_message::{Destination, DestinationKind};

use super::fault::Fault;

pub(super) const DOMAIN: &str = "org.apache.activemq";

/// It displays with its keys in the order given, which is not significant.
#[derive(Clone)]
pub(super) struct Name {
    domain: String,
    keys: Vec<(String, String)>,
    /// Whether it has `*` for any further keys.
    is_open: bool,
}

impl Name {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let malformed = |cause| Fault::invalid(format_args!("Invalid object name {text:?}: {cause}"));
        let (domain, list) = text.split_once(':').ok_or_else(|| malformed("it needs a domain and a colon"))?;
        let (mut name, mut is_quoted) = (Self { domain: domain.into(), keys: Vec::new(), is_open: false }, false);
        let is_separator = |character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        };
        for part in list.split(is_separator) {
            match part.split_once('=') {
                Some((key, value)) if !key.is_empty() => name.keys.push((key.into(), value.into())),
                None if part == "*" => name.is_open = true,
                _ => return Err(malformed("each part must be KEY=VALUE or *")),
            }
        }
        if name.sorted_keys().is_sorted_by(|one, next| one.0 < next.0) {
            Ok(name)
        } else {
            Err(malformed("a key is repeated"))
        }
    }

    pub(super) fn of_broker(name: &str) -> Self {
        Self { domain: DOMAIN.into(), keys: Vec::new(), is_open: false }.with("type", "Broker").with("brokerName", name)
    }

    /// That of a destination of this broker.
    pub(super) fn with_destination(&self, destination: &Destination) -> Self {
        let kind = match destination.kind {
            DestinationKind::Queue => "Queue",
            DestinationKind::Topic => "Topic",
            DestinationKind::TempQueue => "TempQueue",
            DestinationKind::TempTopic => "TempTopic",
        };
        self.clone().with("destinationType", kind).with("destinationName", &destination.name)
    }

    /// That of a durable subscription of this broker.
    pub(super) fn with_subscription(&self, Subscription { client_id, name, topic, .. }: &Subscription) -> Self {
        let endpoint = self.with_destination(topic).with("endpoint", "Consumer").with("clientId", client_id);
        endpoint.with("consumerId", &format!("Durable({client_id}:{name})"))
    }

    /// Replaces what JMX reserves as ActiveMQ does, so that different values may come out alike.
    pub(super) fn with(mut self, key: &str, value: &str) -> Self {
        let mut encoded = String::with_capacity(value.len());
        for character in value.chars() {
            match character {
                ':' | ',' | '\'' | '"' => encoded.push('_'),
                '?' => encoded.push_str("&qe;"),
                '=' => encoded.push_str("&amp;"),
                '*' => encoded.push_str("&ast;"),
                _ => encoded.push(character),
            }
        }
        self.keys.push((key.into(), encoded));
        self
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.keys.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    pub(super) fn is_pattern(&self) -> bool {
        let has_wildcard = |text: &str| text.contains(['*', '?']);
        self.is_open || has_wildcard(&self.domain) || self.keys.iter().any(|(_, value)| has_wildcard(value))
    }

    pub(super) fn covers(&self, name: &Self) -> bool {
        (self.is_open || self.keys.len() == name.keys.len())
            && self.keys.iter().all(|(key, pattern)| name.get(key).is_some_and(|value| matches(pattern, value)))
            && matches(&self.domain, &name.domain)
    }

    /// With its keys in order.
    pub(super) fn canonical(&self) -> String {
        self.spell(self.sorted_keys())
    }

    fn sorted_keys(&self) -> Vec<&(String, String)> {
        let mut keys = Vec::from_iter(&self.keys);
        keys.sort_unstable();
        keys
    }

    fn spell<'a>(&self, keys: impl IntoIterator<Item = &'a (String, String)>) -> String {
        let parts = keys.into_iter().map(|(key, value)| format!("{key}={value}"));
        format!("{}:{}", self.domain, Vec::from_iter(parts.chain(self.is_open.then(|| "*".into()))).join(","))
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(&self.keys))
    }
}

/// `*` stands for any text and `?` for one character. Only the latest `*` ever takes more, so nothing recurses.
fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text, mut after_star) = (pattern.chars(), text.chars(), None);
    loop {
        let wanted = pattern.next();
        if wanted == Some('*') {
            after_star = Some((pattern.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next(), &mut after_star) {
            (wanted, None, _) => return wanted.is_none(),
            (Some(wanted), Some(found), _) if wanted == found || wanted == '?' => {}
            (_, _, None) => return false,
            (_, _, Some((rest, start))) => {
                start.next();
                (pattern, text) = (rest.clone(), start.clone());
            }
        }
    }
}
