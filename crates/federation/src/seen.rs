//! Recognises a topic's message that comes by two links.

use std::hash::BuildHasher;
use std::mem;
use std::time::Duration;

use foldhash::quality::RandomState;
use tokio::time::Instant;
use towline_message::Message;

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

    /// Returns false if another link has brought it. Otherwise what is to be forgotten on a failure goes to `admitted`.
    pub(crate) fn admit(
        &mut self,
        message: &Message,
        link: &LinkKey,
        now: Instant,
        admitted: &mut Vec<Fingerprint>,
    ) -> bool {
        if !self.is_needed {
            return true;
        }
        if self.generations[0].len() >= COUNT || self.started.is_none_or(|started| now - started >= AGE) {
            self.generations[1] = mem::take(&mut self.generations[0]);
            self.started = Some(now);
        }
        let (name, link) = ((&message.destination, message.id.to_string()), self.hashers[0].hash_one(link));
        let fingerprint = self.hashers.each_ref().map(|hasher| hasher.hash_one(&name));
        if let Some(&first) = self.generations.iter().find_map(|generation| generation.get(&fingerprint)) {
            return first == link;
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
