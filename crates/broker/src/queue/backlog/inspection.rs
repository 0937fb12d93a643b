//! Looks at a backlog without moving anything.

use std::iter::successors;
use std::ops::Range;

use towline_message::Millis;
use towline_store::Position;

use super::{Backlog, Out};
use crate::queue::Waiting;

impl Backlog {
    pub(crate) fn is_out(&self, position: Position) -> bool {
        self.out.contains_key(&position)
    }

    /// Within a rank, messages wait in order of arrival, so only the first of each matters.
    pub(crate) fn oldest_arrival(&self) -> Option<Millis> {
        let first_from = |start| self.first_in(start..Position::END);
        let firsts = successors(first_from(Position::START), |(position, _)| first_from(position.next_rank()));
        let out = self.out.values().map(|out| match out {
            Out::Unstored(waiting) => waiting.message.arrival,
            Out::Stored { arrival, .. } => *arrival,
        });
        firsts.map(|(_, waiting)| waiting.message.arrival).chain(out).chain(self.oldest_known).min()
    }

    /// Whether the store may have a message that is older than all that are known here.
    pub(crate) fn has_unknown_age(&self) -> bool {
        let in_memory = self.pinned.messages.len() + self.cached.messages.len();
        self.oldest_known.is_none() && self.waiting() > in_memory as u64
    }

    pub(crate) fn note_oldest_stored(&mut self, arrival: Millis) {
        self.oldest_known = Some(arrival).filter(|_| self.depth > 0);
    }

    pub(crate) fn unstored_in(&self, range: Range<Position>, limit: usize) -> Vec<(Position, Waiting)> {
        let out = self.out.keys().filter(|position| self.out_bytes > 0 && range.contains(position));
        let mut found = Vec::from_iter(out.filter_map(|position| Some((position, self.unstored_out(*position)?))));
        found.extend(self.pinned.messages.range(range).take(limit));
        found.sort_unstable_by_key(|(position, _)| **position);
        found.into_iter().take(limit).map(|(position, waiting)| (*position, waiting.clone())).collect()
    }
}
