//! Seeded writes and queries that use every kind of change.

use bytes::Bytes;
use fastrand::Rng;
use towline_message::Message;
use towline_store::{Change, List, Place, Position, Query, Slot};

use crate::model::Model;
use crate::support::{insert_at, message};

const LISTS: u64 = 5;
const FIRST_SEQUENCE: u64 = 1 << 60;

pub(crate) struct Workload {
    pub(crate) rng: Rng,
    sequence: u64,
    /// About how many entries are kept waiting.
    backlog: usize,
}

impl Workload {
    pub(crate) fn new(seed: u64, backlog: usize) -> Self {
        Self { rng: Rng::with_seed(seed), sequence: FIRST_SEQUENCE, backlog }
    }

    pub(crate) fn write(&mut self, model: &Model) -> Vec<Change> {
        let count = if self.rng.u8(..10) == 0 { self.rng.usize(..20) } else { self.rng.usize(1..4) };
        (0..count).map(|_| self.change(model)).collect()
    }

    pub(crate) fn query(&mut self, model: &Model) -> Query {
        let (from, to) = (self.old_place(model), self.old_place(model));
        let start = if self.rng.bool() { from.position } else { Position::START };
        let end = if self.rng.bool() { to.position } else { Position::END };
        let expired_by = self.rng.bool().then(|| self.rng.i64(0..110));
        Query { list: from.list, range: start..end, expired_by, max_bytes: [0, 2000, usize::MAX][self.rng.usize(..3)] }
    }

    fn change(&mut self, model: &Model) -> Change {
        let insert_percent = if model.entries.len() < self.backlog { 60 } else { 15 };
        match self.rng.u8(..100) {
            roll if roll < insert_percent => self.insert(model),
            ..65 => Change::Remove(self.first_place(model)),
            65..80 => Change::Remove(self.old_place(model)),
            80..86 => Change::Link { from: self.old_place(model), to: self.slot(model) },
            86..91 => Change::Recount { place: self.old_place(model), redeliveries: self.rng.u32(..300) },
            91..97 => Change::Put { key: self.key(), value: vec![self.rng.u8(..); self.rng.usize(..20)].into() },
            99 if self.rng.usize(..self.backlog) < 20 => Change::Clear(List(self.rng.u64(..LISTS))),
            _ => Change::Delete(self.key()),
        }
    }

    fn insert(&mut self, model: &Model) -> Change {
        let padding_bytes = if self.rng.u8(..60) == 0 { self.rng.usize(..20_000) } else { self.rng.usize(..600) };
        let expiration = if self.rng.u8(..4) == 0 { self.rng.i64(1..100) } else { 0 };
        let copies = if self.rng.u8(..5) == 0 { self.rng.usize(..5) } else { 1 };
        let slots: Vec<_> = (0..copies).map(|_| self.slot(model)).collect();
        insert_at(Message { expiration, ..message(self.sequence, padding_bytes) }, slots)
    }

    /// List 0 is a schedule, list 1 has priorities, and list 2 is mostly volatile.
    fn slot(&mut self, model: &Model) -> Slot {
        self.sequence += self.rng.u64(1..1000);
        let list = self.rng.u64(..LISTS);
        let rank = self.rng.u64(..[u64::MAX, 3, 1, 1, 1][list as usize]);
        let new = Place { list: List(list), position: Position { rank, sequence: self.sequence } };
        let place = if self.rng.u8(..20) == 0 { self.old_place(model) } else { new };
        Slot { place, volatile: self.rng.u8(..10) < if list == 2 { 9 } else { 1 } }
    }

    fn old_place(&mut self, model: &Model) -> Place {
        let found = model.entries.keys().nth(self.rng.usize(..=model.entries.len()));
        found.copied().unwrap_or(Place { list: List(self.rng.u64(..LISTS)), position: Position::START })
    }

    /// The head of a list, but never of the last, whose old messages call for compaction.
    fn first_place(&mut self, model: &Model) -> Place {
        let start = Place { list: List(self.rng.u64(..LISTS - 1)), position: Position::START };
        model.entries.range(start..).next().map(|(place, _)| *place).filter(|it| it.list == start.list).unwrap_or(start)
    }

    fn key(&mut self) -> Bytes {
        format!("key/{}", self.rng.u8(..12)).into()
    }
}
