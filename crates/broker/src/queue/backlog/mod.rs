//! Which of a queue's messages are in memory, which only in the store, and which with consumers.

mod inspection;

use std::collections::BTreeMap;
use std::ops::Range;

use towline_message::Millis;
use towline_store::{Entry, ListSummary, Page, Position, stored_bytes};

use super::Waiting;
use crate::HashMap;
use crate::operator::Counts;
use crate::ranges::RangeSet;

/// The rank of `JMSPriority` 0. Each higher priority comes one rank earlier.
pub(super) const LAST_RANK: u64 = 9;
/// The rank of the default priority, and of all messages where priority does not count.
pub(super) const DEFAULT_RANK: u64 = 5;

/// A message with a consumer, or on its way out of the store. Only the unstored keep their body here.
enum Out {
    Unstored(Waiting),
    Stored { bytes: u32, arrival: Millis },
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
    out: HashMap<Position, Out>,
    out_bytes: usize,
    /// Counts the messages in every state.
    depth: u64,
    stored_bytes: u64,
    /// In a browser's view, messages from this sequence on came too late to be seen.
    horizon: Option<u64>,
    /// Redelivery counts that are on their way to the store.
    recounts: HashMap<Position, u32>,
    /// No waiting message expires before this.
    next_expiration: Option<Millis>,
    /// Whether the store ever had a message of this backlog.
    has_stored: bool,
    /// When the oldest message came, if that was found out since the last one left.
    oldest_known: Option<Millis>,
    pub(crate) counts: Counts,
}

impl Backlog {
    /// A backlog that lies in the store, with sequences below `horizon`.
    pub(crate) fn recovered(list: &ListSummary, horizon: u64) -> Self {
        Self {
            depth: list.entries,
            stored_bytes: list.bytes,
            next_expiration: list.next_expiration,
            ..Self::unread(horizon)
        }
    }

    /// The gaps leave out where most new messages arrive, so that those are not read back.
    fn unread(horizon: u64) -> Self {
        let mut backlog = Self { has_stored: true, ..Self::default() };
        backlog.gaps.insert(Position::START..Position { rank: DEFAULT_RANK, sequence: horizon });
        backlog
            .gaps
            .insert(Position { rank: DEFAULT_RANK + 1, sequence: 0 }..Position { rank: LAST_RANK, sequence: horizon });
        backlog
    }

    /// A view of every message so far that has not been acknowledged, for a browser.
    pub(crate) fn snapshot(&self, horizon: u64) -> Self {
        let mut view =
            Self { horizon: Some(horizon), ..if self.has_stored { Self::unread(horizon) } else { Self::default() } };
        let out = self.out.keys().filter_map(|position| Some((position, self.unstored_out(*position)?)));
        for (&position, waiting) in self.pinned.messages.iter().chain(out) {
            view.pinned.insert(position, waiting.clone());
        }
        view
    }

    pub(crate) fn has_stored(&self) -> bool {
        self.has_stored
    }

    pub(crate) fn depth(&self) -> u64 {
        self.depth
    }

    pub(crate) fn waiting(&self) -> u64 {
        self.depth.saturating_sub(self.out.len() as u64)
    }

    pub(crate) fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    pub(crate) fn unstored_bytes(&self) -> usize {
        self.pinned.bytes + self.out_bytes
    }

    pub(crate) fn pinned(&self) -> impl Iterator<Item = (&Position, &Waiting)> {
        self.pinned.messages.iter()
    }

    pub(crate) fn pinned_bytes(&self) -> usize {
        self.pinned.bytes
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.unstored_bytes() + self.cached.bytes
    }

    /// Takes in a new message.
    pub(crate) fn admit(&mut self, position: Position, waiting: Waiting) {
        if self.depth == 0 {
            self.oldest_known = Some(waiting.message.arrival);
        }
        self.depth += 1;
        self.counts.enqueued += 1;
        self.stored_bytes += u64::from(waiting.stored_bytes);
        self.shelve(position, waiting);
    }

    fn shelve(&mut self, position: Position, waiting: Waiting) {
        self.expect_expiry(waiting.message.expiration);
        self.has_stored |= waiting.is_stored();
        let shelf = if waiting.is_stored() { &mut self.cached } else { &mut self.pinned };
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

    /// Forgets a message that waits in memory.
    pub(crate) fn remove(&mut self, position: Position) {
        if let Some(waiting) = self.unshelve(position) {
            self.count_out(waiting.stored_bytes);
        }
    }

    /// A consumer has taken a message that waited in memory.
    pub(crate) fn hand_out(&mut self, position: Position, may_come_back: bool) {
        self.counts.dispatched += 1;
        if may_come_back {
            self.check_out(position);
        } else {
            self.remove(position);
        }
    }

    /// Marks a message as out. Returns false if it does not wait in memory.
    pub(crate) fn check_out(&mut self, position: Position) -> bool {
        let out = match self.unshelve(position) {
            Some(waiting) if waiting.is_stored() => {
                Out::Stored { bytes: waiting.stored_bytes, arrival: waiting.message.arrival }
            }
            Some(waiting) => {
                self.out_bytes += waiting.bytes;
                Out::Unstored(waiting)
            }
            None => return false,
        };
        self.out.insert(position, out);
        true
    }

    /// Marks a stored message, in memory or not, as out. Returns false if it already is.
    pub(crate) fn claim(&mut self, entry: &Entry) -> bool {
        self.cached.remove(entry.position);
        let out = Out::Stored { bytes: stored_bytes(&entry.message), arrival: entry.message.arrival };
        self.out.insert(entry.position, out).is_none()
    }

    pub(crate) fn unstored_out(&self, position: Position) -> Option<&Waiting> {
        if let Out::Unstored(waiting) = self.out.get(&position)? { Some(waiting) } else { None }
    }

    /// Forgets a message that was out.
    pub(crate) fn settle(&mut self, position: Position) {
        match self.take_out(position) {
            Some(Out::Stored { bytes, .. }) => self.count_out(bytes),
            Some(Out::Unstored(_)) => self.count_out(0),
            None => {}
        }
    }

    /// Makes a message that was out wait again.
    pub(crate) fn give_back(&mut self, position: Position, redeliveries: Option<u32>, expiration: Millis) {
        if let Some(Out::Unstored(waiting)) = self.take_out(position) {
            self.shelve(position, Waiting { redeliveries: redeliveries.unwrap_or(waiting.redeliveries), ..waiting });
        } else {
            self.recounts.extend(redeliveries.map(|count| (position, count)));
            self.expect_expiry(expiration);
            self.open_gap(position);
        }
    }

    fn unshelve(&mut self, position: Position) -> Option<Waiting> {
        self.pinned.remove(position).or_else(|| self.cached.remove(position))
    }

    fn take_out(&mut self, position: Position) -> Option<Out> {
        self.out.remove(&position).inspect(|out| {
            if let Out::Unstored(waiting) = out {
                self.out_bytes -= waiting.bytes;
            }
        })
    }

    /// A browser's view counts nothing in.
    fn count_out(&mut self, stored_bytes: u32) {
        self.depth = self.depth.saturating_sub(1);
        self.counts.dequeued += 1;
        self.oldest_known = None;
        self.stored_bytes = self.stored_bytes.saturating_sub(stored_bytes.into());
    }

    /// The store now has this redelivery count.
    pub(crate) fn recounted(&mut self, position: Position, redeliveries: u32) {
        if self.recounts.get(&position) == Some(&redeliveries) {
            self.recounts.remove(&position);
        }
    }

    /// Takes in what the store has from `start` on.
    pub(crate) fn load(&mut self, start: Position, page: Page) {
        let is_in_view = |position: Position| self.horizon.is_none_or(|horizon| position.sequence < horizon);
        for entry in page
            .entries
            .into_iter()
            .filter(|entry| is_in_view(entry.position) && !self.out.contains_key(&entry.position))
        {
            let redeliveries = self.recounts.get(&entry.position).copied().unwrap_or(entry.redeliveries);
            self.cached.insert(entry.position, Waiting { redeliveries, ..Waiting::stored(entry.message) });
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
