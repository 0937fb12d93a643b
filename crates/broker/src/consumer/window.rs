//! The messages that one consumer holds, and whether it has room for another.

use std::collections::VecDeque;
use std::ops::Range;

use towline_message::MessageId;

/// A consumer that holds this many unacknowledged messages gets no more, however it widens its prefetch.
const MAX_HELD: usize = 1_000_000;

/// A message that was sent to a consumer.
pub(crate) struct Held<T> {
    /// Counts this consumer's deliveries, from 1.
    serial: u64,
    id: MessageId,
    pub(crate) item: T,
}

/// Acknowledgements name ranges in the order of delivery, never of ids, so that is the order kept here.
pub(crate) struct Window<T> {
    prefetch: usize,
    /// With no prefetch, whether a message has been asked for.
    pulling: bool,
    held: VecDeque<Held<T>>,
    last_serial: u64,
    /// The application has seen the messages up to this serial, so they no longer count against the prefetch.
    seen_serial: u64,
}

impl<T> Window<T> {
    pub(crate) fn new(prefetch: usize) -> Self {
        Self { prefetch, pulling: false, held: VecDeque::new(), last_serial: 0, seen_serial: 0 }
    }

    pub(crate) fn prefetch(&self) -> usize {
        self.prefetch
    }

    pub(crate) fn set_prefetch(&mut self, prefetch: usize) {
        self.prefetch = prefetch;
    }

    /// Asks for one message, and returns whether that means anything: only a consumer without a prefetch pulls.
    pub(crate) fn pull(&mut self) -> bool {
        self.pulling = self.prefetch == 0;
        self.pulling
    }

    /// Withdraws the pull, and returns whether one was unanswered.
    pub(crate) fn end_pull(&mut self) -> bool {
        std::mem::take(&mut self.pulling)
    }

    pub(crate) fn len(&self) -> usize {
        self.held.len()
    }

    /// How many messages it has ever held.
    pub(crate) fn total(&self) -> u64 {
        self.last_serial
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.last_serial == 0
    }

    pub(crate) fn is_at_limit(&self) -> bool {
        self.held.len() >= MAX_HELD
    }

    pub(crate) fn has_room(&self) -> bool {
        let held = self.held.len();
        !self.is_at_limit() && (self.pulling || held < self.prefetch || held - self.seen() < self.prefetch)
    }

    /// How many more it would take. One that pulls is taken to be about to.
    pub(crate) fn credit(&self) -> usize {
        self.prefetch.max(1).saturating_sub(self.held.len() - self.seen())
    }

    /// How many of the first messages the application is known to have seen.
    pub(crate) fn seen(&self) -> usize {
        self.held.partition_point(|held| held.serial <= self.seen_serial)
    }

    pub(crate) fn push(&mut self, id: MessageId, item: T) {
        self.pulling = false;
        self.last_serial += 1;
        self.held.push_back(Held { serial: self.last_serial, id, item });
    }

    /// Finds the messages from `first`, or the oldest, to `last`. A composite can bring a consumer the same id twice,
    /// so `count` is tried first.
    pub(crate) fn find(&self, first: Option<&MessageId>, last: &MessageId, count: usize) -> Option<Range<usize>> {
        let start = first.map_or(Some(0), |first| self.held.iter().position(|held| held.id == *first))?;
        let expected = start + count.saturating_sub(1);
        if self.held.get(expected).is_some_and(|held| held.id == *last) {
            return Some(start..expected + 1);
        }
        self.held.range(start..).position(|held| held.id == *last).map(|offset| start..start + offset + 1)
    }

    /// Finds the messages up to `last`, which most likely lies just past those already seen.
    pub(crate) fn find_seen(&self, last: &MessageId) -> Option<Range<usize>> {
        let seen = self.seen();
        let index = self.held.range(seen..).position(|held| held.id == *last).map(|offset| seen + offset);
        index.map(|index| 0..index + 1).or_else(|| self.find(None, last, 0))
    }

    pub(crate) fn mark_seen(&mut self, range: Range<usize>) {
        self.seen_serial = self.seen_serial.max(self.held[range.end - 1].serial);
    }

    pub(crate) fn drain(&mut self, range: Range<usize>) -> impl Iterator<Item = Held<T>> {
        self.held.drain(range)
    }

    /// Takes back messages whose acknowledgement was rolled back. The client redelivers them from its own buffer.
    pub(crate) fn restore(&mut self, messages: impl Iterator<Item = Held<T>>) {
        for held in messages {
            self.seen_serial = self.seen_serial.max(held.serial);
            self.held.push_front(held);
        }
        self.held.make_contiguous().sort_by_key(|held| held.serial);
    }

    pub(crate) fn take_all(&mut self) -> Vec<T> {
        std::mem::take(&mut self.held).into_iter().map(|held| held.item).collect()
    }
}
