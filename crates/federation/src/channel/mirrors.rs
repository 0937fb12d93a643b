//! Stands in, where a request goes, for the temporary destination that it names, and brings the replies back.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Duration;

use tokio::time::Instant;
use towline_broker::{Journey, Note, Subscribe};
use towline_message::{Destination, Message, Text};
use towline_openwire::{DestinationInfo, DestinationOperation};

use super::Channel;
use super::flow::{Direction, FlowId, FlowKey};
use super::survey::TEMPORARIES;
use super::visit::{Product, Purpose};
use crate::names::{alias, note_key, note_subject, original};
use crate::plan::Terms;
use crate::policy::is_composite;

/// A mirror outlives its original by this long, since a requester that fails over makes that again.
const GRACE: Duration = Duration::from_secs(10);
/// Where no advisory tells of the original's end, a mirror ends this long after its last request.
const IDLE: Duration = Duration::from_hours(24);
/// Past this many, the one that would end first does so at once.
const MAX_MIRRORS: usize = 10_000;

/// Each by the direction of its replies: those that go out are read from a mirror here.
#[derive(Default)]
pub(super) struct Mirrors {
    ends: BTreeMap<(Direction, Destination), Instant>,
    by_end: BTreeSet<(Instant, Direction, Destination)>,
    is_watching_here: bool,
}

impl Mirrors {
    pub(super) fn has(&self, direction: Direction) -> bool {
        [self.ends.first_key_value(), self.ends.last_key_value()]
            .into_iter()
            .flatten()
            .any(|(key, _)| key.0 == direction)
    }

    fn set_end(&mut self, direction: Direction, temporary: &Destination, end: Instant) {
        if let Some(before) = self.ends.insert((direction, temporary.clone()), end) {
            self.by_end.remove(&(before, direction, temporary.clone()));
        }
        self.by_end.insert((end, direction, temporary.clone()));
    }

    fn end_of(&self, direction: Direction, temporary: &Destination) -> Option<Instant> {
        self.ends.get(&(direction, temporary.clone())).copied()
    }
}

impl Channel {
    /// Called before a request crosses to the site `to`. One that returns there finds the original, or an earlier mirror.
    pub(super) fn mirror_reply_to(&mut self, request: &mut Message, id: FlowId, to: &Text, now: Instant) {
        // Any sender chooses this name, and the link would read whatever it covers with the link's own rights.
        let is_one_temporary = |it: &Destination| it.kind.is_temporary() && !it.is_pattern() && !is_composite(it);
        let Some(temporary) = &request.reply_to.clone().filter(is_one_temporary) else { return };
        let direction = if self.flows[id].key.direction == Direction::In { Direction::Out } else { Direction::In };
        if let Some(original) = original(self.site(), temporary).filter(|_| direction == Direction::Out) {
            request.reply_to = Some(original);
            return;
        }
        match self.mirrors.end_of(direction, temporary) {
            Some(end) if end > now + GRACE && end < now + IDLE / 2 => {
                self.mirrors.set_end(direction, temporary, now + IDLE)
            }
            Some(_) => {}
            None if Journey::of(request).has_left(to) => {}
            None => {
                if self.add_mirror(direction, temporary, now) {
                    let value = Some(vec![u8::from(direction == Direction::Out)].into());
                    self.local.note(Note { key: note_key(&self.key.mirrors(), temporary), value });
                }
            }
        }
        if direction == Direction::In && self.mirrors.end_of(direction, temporary).is_some() {
            request.reply_to = Some(self.name_there(temporary));
        }
    }

    /// What the other broker calls the source of a flow that comes in.
    pub(super) fn name_there(&self, source: &Destination) -> Destination {
        match self.visit.as_ref().filter(|visit| source.kind.is_temporary() && visit.product() != Product::Towline) {
            Some(visit) => alias(&visit.connection_id().value, source),
            None => source.clone(),
        }
    }

    /// Requests that were stored before a restart still name them.
    pub(super) fn restore_mirrors(&mut self, now: Instant) {
        let prefix = self.key.mirrors();
        for (key, is_here) in self.context.broker.notes(&prefix) {
            let direction = if is_here.first() == Some(&1) { Direction::Out } else { Direction::In };
            if !self.add_mirror(direction, &note_subject(&prefix, &key), now) {
                self.local.note(Note { key, value: None });
            }
        }
    }

    /// Those on the other broker ended with the last connection.
    pub(super) fn renew_mirrors(&mut self) {
        let there = self.mirrors.ends.keys().filter(|(direction, _)| *direction == Direction::In);
        for (_, temporary) in Vec::from_iter(there.cloned()) {
            self.change_there(temporary, DestinationOperation::Add);
        }
    }

    /// The original of a mirror whose replies go in that direction has been made, or removed.
    pub(super) fn note_temporary(&mut self, temporary: &Destination, direction: Direction, exists: bool, now: Instant) {
        if let Some(end) = self.mirrors.end_of(direction, temporary) {
            self.mirrors.set_end(direction, temporary, if exists { now + IDLE } else { end.min(now + GRACE) });
        }
    }

    pub(super) fn expire_mirrors(&mut self, now: Instant) {
        while self.mirrors.by_end.first().is_some_and(|(end, ..)| *end <= now || self.mirrors.ends.len() > MAX_MIRRORS)
        {
            self.end_first_mirror(now);
        }
    }

    /// Its flow has gone.
    pub(super) fn retire_mirror(&mut self, key: &FlowKey) {
        let temporary = &key.source.0;
        if let Some(end) = self.mirrors.ends.remove(&(key.direction, temporary.clone())) {
            self.mirrors.by_end.remove(&(end, key.direction, temporary.clone()));
        }
        self.local.note(Note { key: note_key(&self.key.mirrors(), temporary), value: None });
        match key.direction {
            // It fails only if the requester has come here and taken it over.
            Direction::Out => drop(self.local.client.destroy(temporary)),
            Direction::In => self.change_there(temporary.clone(), DestinationOperation::Remove),
        }
    }

    /// Returns false if a destination of that name is here already, and gets the replies itself.
    fn add_mirror(&mut self, direction: Direction, temporary: &Destination, now: Instant) -> bool {
        match direction {
            Direction::Out if self.local.client.create(temporary).is_err() => return false,
            Direction::Out => {}
            Direction::In => {
                self.change_there(temporary.clone(), DestinationOperation::Add);
                self.watch_here();
            }
        }
        self.mirrors.set_end(direction, temporary, now + IDLE);
        self.flows.want(&self.mirror_flow(direction, temporary), Some(Terms::default()), now);
        self.expire_mirrors(now);
        true
    }

    fn end_first_mirror(&mut self, now: Instant) {
        if let Some((_, direction, temporary)) = self.mirrors.by_end.pop_first() {
            self.flows.want(&self.mirror_flow(direction, &temporary), None, now);
            self.mirrors.ends.remove(&(direction, temporary));
        }
    }

    fn mirror_flow(&self, direction: Direction, temporary: &Destination) -> FlowKey {
        FlowKey { link: self.key.link.clone(), direction, source: (temporary.clone(), None) }
    }

    fn change_there(&mut self, destination: Destination, operation: DestinationOperation) {
        if let Some(visit) = self.visit.as_ref().filter(|visit| visit.phase == super::Phase::Up) {
            let (connection_id, destination) = (Some(visit.connection_id()), self.name_there(&destination));
            self.request(
                DestinationInfo { connection_id, destination, operation, ..DestinationInfo::default() },
                Purpose::Attempt,
            );
        }
    }

    fn watch_here(&mut self) {
        if !mem::replace(&mut self.mirrors.is_watching_here, true) {
            let number = self.flows.next_number();
            let request = Subscribe {
                id: self.consumer_here(number),
                destination: Destination::topic(TEMPORARIES),
                ..Subscribe::default()
            };
            self.local.client.open_consumer(request).ok();
        }
    }
}
