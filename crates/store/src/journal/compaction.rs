//! Empties thinly used segments by copying what they still hold to the head of the log.
//!
//! A sweep goes through the index in order, a short step at a time. Its moves are not logged: the old copies stay
//! until a checkpoint has recorded the new ones.

use std::collections::BTreeMap;

use super::error::Result;
use super::page::Item;
use super::record::{Extent, HEADER_BYTES, Kind};
use super::reserve::Reserve;
use super::segments::Span;
use super::state::State;
use super::supply::Supply;
use crate::{Disk, List, Place, Position};

/// What one step may copy or read, which bounds how long it holds up a commit.
const STEP_BYTES: u64 = 256 << 10;
/// What looking at a page or an entry counts for in a step.
const VISIT_BYTES: u64 = 32;
/// Bounds the memory of a sweep. Beyond it, shared messages are left for the next.
const MAX_REMEMBERED: usize = 16 << 10;

pub(super) struct Sweep {
    /// The segments to empty, in order.
    victims: Vec<Span>,
    /// The room that copies must leave.
    pub(super) reserve: Reserve,
    /// Entries before this place have been dealt with.
    cursor: Place,
    /// The new address of each message that was copied, by its old one, so that a shared message stays shared.
    moved: BTreeMap<u64, u64>,
    /// Whether anything has left the victims.
    pub(super) made_progress: bool,
    lacked_room: bool,
}

impl Sweep {
    pub(super) fn new(victims: Vec<Span>, reserve: Reserve) -> Self {
        let cursor = Place { list: List(0), position: Position::START };
        Self { victims, reserve, cursor, moved: BTreeMap::new(), made_progress: false, lacked_room: false }
    }

    /// Returns whether the sweep is complete.
    pub(super) fn step(&mut self, state: &mut State<impl Disk>, supply: &mut Supply) -> Result<bool> {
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
                        spent_bytes += self.relocate(state, key.list, item, supply)?;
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
    fn relocate(&mut self, state: &mut State<impl Disk>, list: List, item: Item, supply: &mut Supply) -> Result<u64> {
        // The entry that the copy was made for may be gone by now, and the copy's segment with it.
        let copy = self.moved.get(&item.address).map(|&address| Extent { address, bytes: item.bytes });
        let (is_shared, can_remember) = (item.weight < item.bytes, self.moved.len() < MAX_REMEMBERED);
        let (address, weight, copied_bytes) = match copy.filter(|copy| state.log.segments.holds(*copy)) {
            Some(copy) => (copy.address, 1, 0),
            None if is_shared && !can_remember || self.lacked_room => return Ok(0),
            None if !self.reserve.secure(state, supply, item.bytes.into())? => {
                self.lacked_room = true;
                return Ok(0);
            }
            None => {
                let record = state.log.fetch(item.extent())?;
                let copy = match state.log.salt.verify(&record, item.address, Kind::Message) {
                    Some((_, payload)) => state.log.append(Kind::Message, &[payload])?,
                    None => state.log.append(Kind::Damaged, &[&record[HEADER_BYTES..]])?,
                };
                if can_remember {
                    self.moved.insert(item.address, copy.address);
                }
                // The first holder takes on the whole weight, less the byte that shows that there may be others.
                (copy.address, item.bytes - u32::from(is_shared), item.bytes.into())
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
