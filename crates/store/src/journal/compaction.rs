//! Empties thinly used segments by copying what they still hold to the head of the log.
//!
//! A sweep goes through the index in order, a short step at a time. Its moves are not logged: the old copies stay
//! until a checkpoint has recorded the new ones.

use std::collections::BTreeMap;

use super::error::Result;
use super::page::Item;
use super::record::{Extent, HEADER_BYTES, Kind};
use super::segments::Span;
use super::state::State;
use crate::{Disk, List, Place, Position};

/// What one step may copy or read, which bounds how long it holds up a commit.
const STEP_BYTES: u64 = 256 << 10;
/// What looking at a page or an entry counts for in a step.
const VISIT_BYTES: u64 = 32;
/// Bounds the memory of a sweep. What it leaves is moved by the next.
const MAX_MOVES: usize = 16 << 10;

pub(super) struct Sweep {
    /// The segments to empty, in order.
    victims: Vec<Span>,
    /// Entries before this place have been dealt with.
    cursor: Place,
    /// The new address of each message that was copied, by its old one, so that a shared message stays shared.
    moved: BTreeMap<u64, u64>,
    /// Whether anything has left the victims.
    pub(super) made_progress: bool,
    lacked_room: bool,
}

impl Sweep {
    pub(super) fn new(victims: Vec<Span>) -> Self {
        let cursor = Place { list: List(0), position: Position::START };
        Self { victims, cursor, moved: BTreeMap::new(), made_progress: false, lacked_room: false }
    }

    pub(super) fn victims(&self) -> usize {
        self.victims.len()
    }

    /// Returns whether the sweep is complete. `make_room` says whether that many bytes may be appended.
    pub(super) fn step<D: Disk>(
        &mut self,
        state: &mut State<D>,
        mut make_room: impl FnMut(&mut State<D>, u64) -> Result<bool>,
    ) -> Result<bool> {
        let mut spent_bytes = 0;
        while spent_bytes < STEP_BYTES {
            let directory = &mut state.index.directory;
            let from = directory.key_at(self.cursor).unwrap_or(self.cursor);
            let mut keys = directory.pages().range(from..).map(|(key, page)| (*key, page.stored));
            let Some((key, stored)) = keys.next() else { return Ok(self.finish(state)) };
            let next = keys.next();
            spent_bytes += VISIT_BYTES;

            let must_move = stored.is_some_and(|stored| self.touches(stored.extent.into()));
            if must_move || stored.is_none_or(|stored| self.touches(stored.messages)) {
                let items = &directory.load(&mut state.log, key)?.items;
                spent_bytes += items.len() as u64 * VISIT_BYTES;
                let stranded: Vec<_> = items.iter().filter(|it| self.touches(it.extent().into())).copied().collect();
                if must_move {
                    directory.change(&mut state.log, key, |_| ());
                    self.made_progress = true;
                }
                let start = self.cursor;
                for item in stranded {
                    let place = Place { list: key.list, position: item.position };
                    if place >= start {
                        spent_bytes += self.relocate(state, key.list, item, &mut make_room)?;
                    }
                    if spent_bytes >= 2 * STEP_BYTES {
                        self.cursor = place;
                        return state.trim(0).map(|()| false);
                    }
                }
                state.trim(0)?;
            }
            let Some((next, _)) = next else { return Ok(self.finish(state)) };
            self.cursor = next;
        }
        Ok(false)
    }

    fn touches(&self, span: Span) -> bool {
        let first = self.victims.partition_point(|victim| victim.end <= span.start);
        self.victims.get(first).is_some_and(|victim| victim.start < span.end)
    }

    /// Returns the number of bytes copied.
    fn relocate<D: Disk>(
        &mut self,
        state: &mut State<D>,
        list: List,
        item: Item,
        make_room: &mut impl FnMut(&mut State<D>, u64) -> Result<bool>,
    ) -> Result<u64> {
        // The entry that the copy was made for may be gone by now, and the copy's segment with it.
        let copy = self.moved.get(&item.address).map(|&address| Extent { address, bytes: item.bytes });
        let (address, weight, copied_bytes) = match copy.filter(|copy| state.log.segments.holds(*copy)) {
            Some(copy) => (copy.address, 1, 0),
            None if self.moved.len() >= MAX_MOVES || self.lacked_room => return Ok(0),
            None if !make_room(state, u64::from(item.bytes) + HEADER_BYTES as u64)? => {
                self.lacked_room = true;
                return Ok(0);
            }
            None => {
                let record = state.log.fetch(item.extent())?;
                let copy = match state.log.salt.verify(&record, item.address, Kind::Message) {
                    Some((_, payload)) => state.log.append(Kind::Message, &[payload])?,
                    None => state.log.append(Kind::Damaged, &[&record[HEADER_BYTES..]])?,
                };
                self.moved.insert(item.address, copy.address);
                (copy.address, item.bytes, item.bytes.into())
            }
        };
        state.index.set(&mut state.log, list, Item { address, weight, ..item })?;
        self.made_progress = true;
        Ok(copied_bytes)
    }

    fn finish(&self, state: &mut State<impl Disk>) -> bool {
        if !self.made_progress && !self.lacked_room {
            for segment in state.log.segments.table.iter_mut().filter(|segment| self.touches(segment.span)) {
                segment.immovable_weight = segment.weight();
            }
        }
        true
    }
}
