//! Which sends of one connection have been taken, in bounded space.
//!
//! A producer numbers its sends in order, so one number tells which were taken. A closed producer sends nothing new,
//! so it needs not even that, and closed producers are numbered in order too: they shrink to a few ranges.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;

use bytes::Bytes;
use towline_message::{Millis, Text};
use towline_store::Change;

use super::ledger::Stamp;
use super::resolved::Resolved;
use crate::ranges::RangeSet;
use crate::record::{Reader, Table, Unreadable, Writer};

/// A producer's session and number.
pub(crate) type ProducerKey = (i64, i64);

/// The latest closed producers keep their exact mark, because a send on another thread can race with the close.
/// Older ones are folded into ranges this many at a time, so that the ranges are seldom written.
const RECENTLY_CLOSED: usize = 64;
/// A set of ranges is cut to this many. The oldest go, which are the least likely to be repeated.
const MAX_RANGES: usize = 1024;

#[derive(Default)]
pub(super) struct Trail {
    marks: BTreeMap<ProducerKey, Mark>,
    /// Producers that are closed, and whose every send was taken.
    closed: RangeSet<ProducerKey>,
    /// Those that were closed when the connection last came back. Only they can be repeating themselves.
    closed_before: RangeSet<ProducerKey>,
    recently_closed: VecDeque<Range<ProducerKey>>,
    lost_at: Option<Millis>,
    /// Once a send has been refused, a closed session no longer vouches for its producers.
    has_refused: bool,
    has_sent: bool,
    is_changed: bool,
    changed_marks: Vec<ProducerKey>,
    /// How often the connection has come since the broker started.
    pub(super) visit: u64,
    pub(super) resolved: Resolved,
}

#[derive(Default)]
struct Mark {
    /// The highest sequence seen.
    last: i64,
    /// The lower ones that were not taken.
    missing: RangeSet<i64>,
    /// Those of them that a taken one had passed when the connection last came back, if it has had any refused.
    overtaken: RangeSet<i64>,
    /// Whether it has risen since the connection last came back.
    is_current: bool,
    /// The key of its record, once it has one.
    key: Option<Bytes>,
}

impl Mark {
    fn resume(&mut self, has_refused: bool) {
        (self.is_current, self.overtaken) = (false, RangeSet::default());
        let passed = self.missing.iter().filter(|range| has_refused && range.end <= self.last);
        passed.for_each(|range| self.overtaken.insert(range));
    }

    fn miss(&mut self, sequences: Range<i64>) {
        self.missing.insert(sequences);
        self.missing.keep_highest(MAX_RANGES);
    }
}

impl Trail {
    pub(super) fn has_sent(&self) -> bool {
        self.has_sent
    }

    /// Has it outlast its connection.
    pub(super) fn keep(&mut self) {
        self.is_changed |= !mem::replace(&mut self.has_sent, true);
    }

    /// Notes a send as taken, and returns false if it had been already.
    pub(super) fn admit(&mut self, Stamp { producer, sequence }: Stamp) -> bool {
        if self.closed_before.contains(producer) && !self.marks.contains_key(&producer) {
            return false;
        }
        let mark = self.marks.entry(producer).or_insert_with(|| Mark { last: i64::MIN, ..Mark::default() });
        if sequence > mark.last {
            // With `trackMessages`, Java replays its latest sends ahead of older ones that never arrived.
            if !mem::replace(&mut mark.is_current, true) {
                mark.miss(mark.last.max(0).saturating_add(1)..sequence);
            }
            mark.last = sequence;
        } else if mark.missing.contains(sequence) {
            mark.missing.remove(only(sequence));
        } else {
            return false;
        }
        self.keep();
        self.touch(producer);
        true
    }

    /// Whether a send is the replay of one whose refusal was lost, and would now be stored behind later ones. That holds
    /// once, so an application that has heard may try again under the same id.
    pub(super) fn take_overtaken(&mut self, Stamp { producer, sequence }: Stamp) -> bool {
        let mark = self.marks.get_mut(&producer).filter(|mark| mark.overtaken.contains(sequence));
        mark.is_some_and(|mark| {
            mark.overtaken.remove(only(sequence));
            mark.missing.contains(sequence)
        })
    }

    pub(super) fn has_refused(&self) -> bool {
        self.has_refused
    }

    /// Takes back an admission whose write failed. Whatever else that write had for this trail is written again.
    pub(super) fn withdraw(&mut self, Stamp { producer, sequence }: Stamp) {
        if let Some(mark) = self.marks.get_mut(&producer) {
            mark.miss(only(sequence));
            (self.has_refused, self.is_changed) = (true, true);
            self.touch(producer);
        }
    }

    /// A client that replays a transaction opens its closed producers again.
    pub(super) fn open_producer(&mut self, producer: ProducerKey) {
        self.recently_closed.retain(|closed| *closed != one_producer(producer));
        if self.closed.contains(producer) || self.closed_before.contains(producer) {
            self.closed.remove(one_producer(producer));
            self.closed_before.remove(one_producer(producer));
            self.is_changed = true;
        }
    }

    pub(super) fn close_producer(&mut self, producer: ProducerKey, changes: &mut Vec<Change>) {
        self.close(one_producer(producer), changes);
    }

    pub(super) fn close_session(&mut self, session: i64, changes: &mut Vec<Change>) {
        self.close((session, i64::MIN)..(session.saturating_add(1), i64::MIN), changes);
    }

    fn close(&mut self, producers: Range<ProducerKey>, changes: &mut Vec<Change>) {
        self.recently_closed.push_back(producers);
        if self.recently_closed.len() < 2 * RECENTLY_CLOSED {
            return;
        }
        for producers in self.recently_closed.drain(..RECENTLY_CLOSED).filter(|producers| !producers.is_empty()) {
            if !self.has_refused || producers == one_producer(producers.start) {
                self.closed.insert(producers.clone());
            }
            for (producer, mark) in self.marks.extract_if(producers, |_, _| true) {
                changes.extend(mark.key.map(Change::Delete));
                if !self.has_refused || mark.missing.is_empty() {
                    self.closed.insert(one_producer(producer));
                } else {
                    // Better to store one of its repeats twice than to confirm one that was never stored.
                    self.closed.remove(one_producer(producer));
                }
            }
        }
        self.closed.keep_highest(MAX_RANGES);
        self.is_changed = true;
    }

    /// Notes that the connection is away, and returns since when.
    pub(super) fn suspend(&mut self, now: Millis) -> Millis {
        self.is_changed |= self.lost_at.is_none();
        *self.lost_at.get_or_insert(now)
    }

    /// Notes that the connection is back, and returns since when it was away.
    pub(super) fn resume(&mut self) -> Option<Millis> {
        self.visit += 1;
        self.closed_before = self.closed.clone();
        self.marks.values_mut().for_each(|mark| mark.resume(self.has_refused));
        self.is_changed |= self.lost_at.is_some();
        self.lost_at.take()
    }

    fn touch(&mut self, producer: ProducerKey) {
        if self.changed_marks.last() != Some(&producer) {
            self.changed_marks.push(producer);
        }
    }

    /// Adds the changes that bring the store up to date. A connection with nothing to repeat has no records.
    pub(super) fn save(&mut self, connection: &Text, changes: &mut Vec<Change>) {
        if self.has_sent && mem::take(&mut self.is_changed) {
            let head =
                Writer::default().flag(self.has_refused).flag(self.lost_at.is_some()).number(self.lost_at.unwrap_or(0));
            let value = self.closed.iter().fold(head, |value, Range { start, end }| {
                value.number(start.0).number(start.1).number(end.0).number(end.1)
            });
            changes.push(Change::Put { key: key(connection), value: value.finish() });
        }
        for producer in self.changed_marks.drain(..) {
            let Some(mark) = self.marks.get_mut(&producer) else { continue };
            let new_key =
                || Writer::key(Table::Producer).text(connection).number(producer.0).number(producer.1).finish();
            let head = Writer::default().number(mark.last);
            let value = mark.missing.iter().fold(head, |value, range| value.number(range.start).number(range.end));
            changes.push(Change::Put { key: mark.key.get_or_insert_with(new_key).clone(), value: value.finish() });
        }
    }

    pub(super) fn erase(self, connection: &Text, changes: &mut Vec<Change>) {
        self.resolved.erase(connection, changes);
        let marks = self.marks.into_values().filter_map(|mark| mark.key);
        changes.extend(marks.chain(self.has_sent.then(|| key(connection))).map(Change::Delete));
    }

    pub(super) fn load(value: &[u8]) -> Result<Self, Unreadable> {
        let mut fields = Reader::value(value);
        let (has_refused, is_lost, lost_at) = (fields.flag()?, fields.flag()?, fields.number()?);
        let mut trail = Self { has_refused, lost_at: is_lost.then_some(lost_at), has_sent: true, ..Self::default() };
        while !fields.is_done() {
            trail.closed.insert((fields.number()?, fields.number()?)..(fields.number()?, fields.number()?));
        }
        Ok(trail)
    }

    pub(super) fn load_mark(&mut self, key: Bytes, value: &[u8]) -> Result<(), Unreadable> {
        let (mut names, mut fields) = (Reader::key(&key), Reader::value(value));
        let (_, producer) = (names.text()?, (names.number()?, names.number()?));
        let mut mark = Mark { last: fields.number()?, key: Some(key), ..Mark::default() };
        while !fields.is_done() {
            mark.missing.insert(fields.number()?..fields.number()?);
        }
        self.marks.insert(producer, mark);
        self.has_sent = true;
        Ok(())
    }
}

fn key(connection: &Text) -> Bytes {
    Writer::key(Table::Connection).text(connection).finish()
}

fn only(sequence: i64) -> Range<i64> {
    sequence..sequence.saturating_add(1)
}

fn one_producer((session, value): ProducerKey) -> Range<ProducerKey> {
    (session, value)..(session, value.saturating_add(1))
}
