//! Which of a queue's messages are in memory, which only in the store, and which with consumers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use towline_message::{Message, Millis};
use towline_store::{Page, Position};

use crate::HashMap;
use crate::ranges::RangeSet;

/// A message in memory.
#[derive(Clone, Debug)]
pub(crate) struct Waiting {
    pub(crate) message: Arc<Message>,
    pub(crate) redeliveries: u32,
    /// Whether the store has it too.
    pub(crate) stored: bool,
    pub(crate) bytes: usize,
}

impl Waiting {
    pub(crate) fn new(message: Arc<Message>, stored: bool) -> Self {
        Self { bytes: message.memory_bytes(), message, redeliveries: 0, stored }
    }
}

#[derive(Default)]
struct Shelf {
    messages: BTreeMap<Position, Waiting>,
    bytes: usize,
}

impl Shelf {
    fn insert(&mut self, position: Position, waiting: Waiting) {
        self.bytes += waiting.bytes;
        self.bytes -= self.messages.insert(position, waiting).map_or(0, |replaced| replaced.bytes);
    }

    fn remove(&mut self, position: Position) -> Option<Waiting> {
        self.messages.remove(&position).inspect(|waiting| self.bytes -= waiting.bytes)
    }

    fn first_in(&self, range: Range<Position>) -> Option<(Position, &Waiting)> {
        if self.messages.is_empty() || range.is_empty() {
            return None;
        }
        self.messages.range(range).next().map(|(&position, waiting)| (position, waiting))
    }
}

/// Every message of a queue is in exactly one state: pinned, cached, out, or only in the store and within a gap.
#[derive(Default)]
pub(crate) struct Backlog {
    /// Messages that exist only here.
    pinned: Shelf,
    /// Stored messages, which may be evicted at any time.
    cached: Shelf,
    /// Where the store may have messages that are not in memory. Dispatch never steps over a gap.
    gaps: RangeSet<Position>,
    /// The page that was loaded last. It is evicted last, because someone is waiting for it.
    page: Range<Position>,
    /// Messages with a consumer, or on their way out of the store. Only the unstored keep their body here.
    out: HashMap<Position, Option<Waiting>>,
    out_bytes: usize,
    /// Redelivery counts that are on their way to the store.
    recounts: HashMap<Position, u32>,
    /// No waiting message expires before this.
    next_expiration: Option<Millis>,
    /// Whether the store ever had a message of this backlog.
    has_stored: bool,
}

impl Backlog {
    /// A backlog whose messages before `end` lie in the store.
    pub(crate) fn stored(end: Position, next_expiration: Option<Millis>) -> Self {
        let mut backlog = Self { next_expiration, has_stored: true, ..Self::default() };
        backlog.gaps.insert(Position::START..end);
        backlog
    }

    /// A view of every message before `end` that has not been acknowledged, for a browser.
    pub(crate) fn snapshot(&self, end: Position) -> Self {
        let mut view = if self.has_stored { Self::stored(end, None) } else { Self::default() };
        let out = self.out.iter().filter_map(|(position, waiting)| Some((position, waiting.as_ref()?)));
        for (&position, waiting) in self.pinned.messages.iter().chain(out) {
            view.pinned.insert(position, waiting.clone());
        }
        view
    }

    pub(crate) fn has_stored(&self) -> bool {
        self.has_stored
    }

    pub(crate) fn pinned_bytes(&self) -> usize {
        self.pinned.bytes
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.pinned.bytes + self.cached.bytes + self.out_bytes
    }

    pub(crate) fn insert(&mut self, position: Position, waiting: Waiting) {
        self.expect_expiry(waiting.message.expiration);
        self.has_stored |= waiting.stored;
        let shelf = if waiting.stored { &mut self.cached } else { &mut self.pinned };
        shelf.insert(position, waiting);
    }

    /// The first message in memory within `range`.
    pub(crate) fn first_in(&self, range: Range<Position>) -> Option<(Position, &Waiting)> {
        let pinned = self.pinned.first_in(range.clone());
        self.cached.first_in(range.start..pinned.map_or(range.end, |(position, _)| position)).or(pinned)
    }

    /// The first position from `start` on that is in a gap.
    pub(crate) fn gap_from(&self, start: Position) -> Option<Position> {
        self.gaps.first_from(start)
    }

    pub(crate) fn end_of_gaps(&self) -> Position {
        self.gaps.iter().next_back().map_or(Position::START, |gap| gap.end)
    }

    /// Takes a message out of memory for good.
    pub(crate) fn remove(&mut self, position: Position) -> Option<Waiting> {
        self.pinned.remove(position).or_else(|| self.cached.remove(position))
    }

    /// Marks a waiting message, in memory or not, as out. Returns false if it already is.
    pub(crate) fn check_out(&mut self, position: Position) -> bool {
        let unstored = self.remove(position).filter(|waiting| !waiting.stored);
        self.out_bytes += unstored.as_ref().map_or(0, |waiting| waiting.bytes);
        // A message that is already out is on no shelf, so this replaces nothing that is needed.
        !self.out.contains_key(&position) && self.out.insert(position, unstored).is_none()
    }

    pub(crate) fn unstored_out(&self, position: Position) -> Option<Arc<Message>> {
        Some(self.out.get(&position)?.as_ref()?.message.clone())
    }

    /// Forgets a message that was out. Returns it if only memory had it.
    pub(crate) fn settle(&mut self, position: Position) -> Option<Waiting> {
        self.out.remove(&position).flatten().inspect(|waiting| self.out_bytes -= waiting.bytes)
    }

    /// Makes a message that was out wait again.
    pub(crate) fn give_back(&mut self, position: Position, redeliveries: Option<u32>, expiration: Millis) {
        match self.settle(position) {
            Some(waiting) => {
                self.insert(
                    position,
                    Waiting { redeliveries: redeliveries.unwrap_or(waiting.redeliveries), ..waiting },
                );
            }
            None => {
                self.recounts.extend(redeliveries.map(|count| (position, count)));
                self.expect_expiry(expiration);
                self.open_gap(position);
            }
        }
    }

    /// The store now has this redelivery count.
    pub(crate) fn recounted(&mut self, position: Position, redeliveries: u32) {
        if self.recounts.get(&position) == Some(&redeliveries) {
            self.recounts.remove(&position);
        }
    }

    /// Takes in what the store has from `start` on.
    pub(crate) fn load(&mut self, start: Position, page: Page) {
        for entry in page.entries.into_iter().filter(|entry| !self.out.contains_key(&entry.position)) {
            let redeliveries = self.recounts.get(&entry.position).copied().unwrap_or(entry.redeliveries);
            self.cached.insert(entry.position, Waiting { redeliveries, ..Waiting::new(entry.message, true) });
        }
        self.page = start..page.end;
        self.gaps.remove(self.page.clone());
    }

    /// Evicts stored messages, the newest first, until they take at most `max_bytes` besides the last page.
    pub(crate) fn trim(&mut self, max_bytes: usize) {
        while self.cached.bytes > max_bytes {
            let after = self.cached.messages.range(self.page.end..).next_back();
            let before = || self.cached.messages.range(..self.page.start).next_back();
            let Some((&position, _)) = after.or_else(before) else { return };
            self.cached.remove(position);
            self.open_gap(position);
        }
    }

    pub(crate) fn evict_all(&mut self) {
        self.page = Range::default();
        self.trim(0);
    }

    /// Joins the neighbouring gaps unless a cached message lies between, so that gaps never outnumber those.
    fn open_gap(&mut self, position: Position) {
        let is_vacant = |range: Range<Position>| self.cached.first_in(range).is_none();
        let start = self.gaps.at_or_before(position).map(|gap| gap.end).filter(|&end| is_vacant(end..position));
        let end = self.gaps.first_from(position).filter(|&start| is_vacant(position..start));
        let next = position.next();
        self.gaps.insert(start.map_or(position, |start| start.min(position))..end.map_or(next, |end| end.max(next)));
    }

    pub(crate) fn expect_expiry(&mut self, expiration: Millis) {
        if expiration > 0 && self.next_expiration.is_none_or(|next| expiration < next) {
            self.next_expiration = Some(expiration);
        }
    }

    /// If anything may have expired, lists the pinned messages that have. The caller then looks in the store, and
    /// reports when the next message there expires.
    pub(crate) fn start_sweep(&mut self, now: Millis) -> Option<Vec<Position>> {
        self.next_expiration.take_if(|next| *next < now)?;
        let (mut expired, mut next) = (Vec::new(), None);
        for (&position, Waiting { message, .. }) in &self.pinned.messages {
            if message.is_expired(now) {
                expired.push(position);
            } else if message.expiration > 0 {
                next = Some(message.expiration.min(next.unwrap_or(Millis::MAX)));
            }
        }
        self.next_expiration = next;
        Some(expired)
    }

    /// Gives back the room that a burst left in the tables.
    pub(crate) fn shrink(&mut self) {
        if self.out.is_empty() {
            self.out.shrink_to_fit();
            self.recounts.shrink_to_fit();
        }
    }
}
