//! Recognises a topic's message that comes by two links, or twice from Classic.

use std::hash::BuildHasher;
use std::mem;
use std::time::Duration;

use foldhash::quality::RandomState;
use tokio::time::Instant;
use towline_broker::{Audience, Import};

use crate::names::LinkKey;

/// A message is remembered for at least this long, or until this many more have come.
const AGE: Duration = Duration::from_mins(10);
const COUNT: usize = 200_000;

/// Wide enough that no two messages share one.
pub(crate) type Fingerprint = [u64; 2];

#[derive(Default)]
pub(crate) struct Seen {
    /// Whether the links could bring a message twice at all.
    is_needed: bool,
    hashers: [RandomState; 2],
    /// The link that brought each message, in the current generation and in the one before.
    generations: [foldhash::HashMap<Fingerprint, u64>; 2],
    started: Option<Instant>,
}

impl Seen {
    pub(crate) fn set_needed(&mut self, is_needed: bool) {
        if is_needed != self.is_needed {
            *self = Self { is_needed, ..Self::default() };
        }
    }

    /// Returns false if another link has brought it, or this one from a peer that `repeats`. Otherwise what is to be
    /// forgotten on a failure goes to `admitted`.
    pub(crate) fn admit(
        &mut self,
        Import { message, audience, .. }: &Import,
        link: &LinkKey,
        repeats: bool,
        now: Instant,
        admitted: &mut Vec<Fingerprint>,
    ) -> bool {
        let subscription = match audience {
            Audience::All | Audience::Sparing(_) if self.is_needed || repeats => None,
            Audience::Only(subscription) if repeats => Some((&subscription.client_id, &subscription.name)),
            _ => return true,
        };
        if self.generations[0].len() >= COUNT || self.started.is_none_or(|started| now - started >= AGE) {
            self.generations[1] = mem::take(&mut self.generations[0]);
            self.started = Some(now);
        }
        let (name, link) =
            ((&message.destination, message.id.to_string(), subscription), self.hashers[0].hash_one(link));
        let fingerprint = self.hashers.each_ref().map(|hasher| hasher.hash_one(&name));
        if let Some(&first) = self.generations.iter().find_map(|generation| generation.get(&fingerprint)) {
            return first == link && !repeats;
        }
        self.generations[0].insert(fingerprint, link);
        admitted.push(fingerprint);
        true
    }

    pub(crate) fn forget(&mut self, fingerprints: &[Fingerprint]) {
        for generation in &mut self.generations {
            for fingerprint in fingerprints {
                generation.remove(fingerprint);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use towline_broker::Subscription;
    use towline_message::{Destination, Message};

    use super::*;
    use crate::Role;

    fn admits_twice(repeats: bool, audiences: [Audience; 2]) -> bool {
        let link = LinkKey { federation: "sites".into(), role: Role::Upstream, name: "old".into() };
        let mut seen = Seen::default();
        audiences.into_iter().all(|audience| {
            let import = Import { message: Message::default(), is_redelivery: false, audience };
            seen.admit(&import, &link, repeats, Instant::now(), &mut Vec::new())
        })
    }

    fn only(name: &str) -> Audience {
        let (client_id, topic) = ("desk".into(), Destination::topic("news"));
        let subscription = Subscription { client_id, name: name.into(), topic, selector: None, no_local: false };
        Audience::Only(Arc::new(subscription))
    }

    #[test]
    fn a_peer_that_repeats_brings_a_message_once_for_each_audience() {
        assert!(!admits_twice(true, [Audience::All, Audience::All]));
        assert!(!admits_twice(true, [only("audit"), only("audit")]));
        assert!(admits_twice(true, [only("audit"), only("billing")]));
        assert!(admits_twice(true, [Audience::All, only("audit")]));
        assert!(admits_twice(false, [Audience::All, Audience::All]));
    }
}
