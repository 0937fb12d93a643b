//! The brokers that a message has left, kept in a property so that it survives any broker.

use std::borrow::Cow;
use std::fmt::{self, Write};

use towline_message::{Message, MessageId, Properties, Value};

/// Holds a checksum of the `JMSMessageID` and then the sites, oldest first, with a comma before each.
///
/// An application that sends on what it has received copies the properties but gets a new id. The checksum tells that
/// its message has been nowhere yet.
pub const PATH_PROPERTY: &str = "towlinePath";

/// A queue's message may wander for ever, so only its latest sites are kept.
const MAX_SITES: usize = 32;

/// The brokers that a message has left by a link.
pub struct Journey<'a> {
    message: &'a Message,
    /// The whole property, or nothing.
    text: Cow<'a, str>,
}

impl<'a> Journey<'a> {
    /// Reads it from the message.
    pub fn of(message: &'a Message) -> Self {
        let is_own = |text: &str| {
            text.split_once(',').and_then(|(seal, _)| u32::from_str_radix(seal, 16).ok()) == Some(seal(&message.id))
        };
        let text = match message.properties.get(PATH_PROPERTY) {
            Some(Value::String(text)) if is_own(&text) => text,
            _ => Cow::default(),
        };
        Self { message, text }
    }

    /// How many links it has crossed.
    pub fn hops(&self) -> usize {
        self.sites().count()
    }

    /// Whether it has been at this site before.
    pub fn has_left(&self, site: &str) -> bool {
        self.sites().any(|left| left == site)
    }

    /// The message's properties once it has left `site` too.
    pub fn leave(&self, site: &str) -> Properties {
        let mut text = format!("{:08x}", seal(&self.message.id));
        for site in self.sites().skip((self.hops() + 1).saturating_sub(MAX_SITES)).chain([site]) {
            text.extend([",", site]);
        }
        self.message.properties.with(PATH_PROPERTY, Value::String(text.into()))
    }

    fn sites(&self) -> impl Iterator<Item = &str> {
        self.text.split(',').skip(1)
    }
}

fn seal(id: &MessageId) -> u32 {
    struct Checksum(crc32fast::Hasher);

    impl Write for Checksum {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.update(text.as_bytes());
            Ok(())
        }
    }

    let mut checksum = Checksum(crc32fast::Hasher::new());
    write!(checksum, "{id}").ok();
    checksum.0.finalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leave(message: &Message, site: &str) -> Message {
        Message { properties: Journey::of(message).leave(site), ..message.clone() }
    }

    #[test]
    fn lists_the_latest_sites() {
        let message = (0..40).fold(Message::default(), |message, site| leave(&message, &site.to_string()));
        let journey = Journey::of(&message);
        assert_eq!(journey.hops(), MAX_SITES);
        assert!(journey.has_left("39") && journey.has_left("8") && !journey.has_left("7"));
    }

    #[test]
    fn a_new_message_with_copied_properties_has_been_nowhere() {
        let mut message = leave(&Message::default(), "east");
        assert_eq!(Journey::of(&message).hops(), 1);
        message.id.sequence += 1;
        assert_eq!(Journey::of(&message).hops(), 0);
        assert!(!Journey::of(&leave(&message, "west")).has_left("east"));
    }
}
