use std::collections::VecDeque;

/// The room that a request takes in a [`Window`](super::Window) until it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    requests: usize,
    bytes: usize,
}

impl Room {
    /// No room: the request never waits.
    pub const NONE: Self = Self { requests: 0, bytes: 0 };

    /// One place, and this many bytes.
    pub const fn bytes(bytes: usize) -> Self {
        Self { requests: 1, bytes }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.bytes += other.bytes;
    }
}

/// Hands out room, strictly in the order asked for, so that small requests never starve a large one.
pub(super) struct Gate<C> {
    limit: Room,
    taken: Room,
    /// In the order of their tickets.
    waiting: VecDeque<(u64, Room, C)>,
    next_ticket: u64,
}

impl<C> Gate<C> {
    pub(super) fn new(max_requests: usize, max_bytes: usize) -> Self {
        let limit = Room { requests: max_requests.max(1), bytes: max_bytes };
        Self { limit, taken: Room::NONE, waiting: VecDeque::new(), next_ticket: 0 }
    }

    pub(super) fn try_enter(&mut self, room: Room) -> bool {
        room == Room::NONE || (self.waiting.is_empty() && self.take(room))
    }

    pub(super) fn wait(&mut self, room: Room, call: C) -> u64 {
        self.next_ticket += 1;
        self.waiting.push_back((self.next_ticket, room, call));
        self.next_ticket
    }

    pub(super) fn release(&mut self, room: Room) {
        self.taken.requests -= room.requests;
        self.taken.bytes -= room.bytes;
    }

    /// Lets in the call that has waited longest, if it fits now.
    pub(super) fn admit_next(&mut self) -> Option<C> {
        let &(_, room, _) = self.waiting.front()?;
        self.take(room).then(|| self.waiting.pop_front())?.map(|(_, _, call)| call)
    }

    pub(super) fn withdraw(&mut self, ticket: u64) -> Option<C> {
        let index = self.waiting.binary_search_by_key(&ticket, |waiting| waiting.0).ok()?;
        self.waiting.remove(index).map(|(_, _, call)| call)
    }

    pub(super) fn remove_where(&mut self, mut is_removed: impl FnMut(&C) -> bool) -> Vec<C> {
        let (removed, kept): (VecDeque<_>, _) = self.waiting.drain(..).partition(|(_, _, call)| is_removed(call));
        self.waiting = kept;
        removed.into_iter().map(|(_, _, call)| call).collect()
    }

    pub(super) fn waiting(&self) -> impl Iterator<Item = &C> {
        self.waiting.iter().map(|(_, _, call)| call)
    }

    fn take(&mut self, room: Room) -> bool {
        let has_bytes = self.taken.bytes.checked_add(room.bytes).is_some_and(|bytes| bytes <= self.limit.bytes);
        let fits = self.taken.requests == 0 || (self.taken.requests < self.limit.requests && has_bytes);
        if fits {
            self.taken.add(room);
        }
        fits
    }
}
