//! A consumer at one end of a channel, whose messages go to the other.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use tokio::time::Instant;
use towline_message::Message;

use super::batch::Share;
use super::pace::Pace;
use crate::names::LinkKey;
use crate::plan::{Source, Terms};

pub(super) type FlowId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Direction {
    In,
    Out,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FlowKey {
    pub(super) link: LinkKey,
    pub(super) direction: Direction,
    pub(super) source: Source,
}

/// The state of its consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Closed,
    Opening,
    Open,
    Closing,
    Unsubscribing,
}

/// A message that has been delivered, and is in no batch yet.
pub(super) struct Held {
    pub(super) message: Arc<Message>,
    pub(super) is_redelivery: bool,
}

pub(super) struct Flow {
    pub(super) key: FlowKey,
    pub(super) state: State,
    /// What its consumer is to be open with, if at all, and what it was last opened with.
    pub(super) wanted: Option<Terms>,
    pub(super) terms: Option<Terms>,
    /// Since when it is not wanted.
    pub(super) unwanted_at: Option<Instant>,
    /// The number in its consumer's id, which is new each time that it opens.
    pub(super) consumer: i64,
    pub(super) prefetch: u64,
    pub(super) held: VecDeque<Held>,
    /// How many open batches have a share of it.
    pub(super) unsettled: usize,
    pub(super) pace: Pace,
    /// How often it has failed since it last moved a message, and when it may try again.
    pub(super) failures: u32,
    pub(super) retry_at: Option<Instant>,
    pub(super) error: Option<String>,
    is_listed: bool,
}

impl Flow {
    /// Whether its consumer is as it should be.
    pub(super) fn is_current(&self) -> bool {
        self.state == State::Open && self.wanted == self.terms
    }

    pub(super) fn is_for_replies(&self) -> bool {
        self.key.source.0.kind.is_temporary()
    }
}

#[derive(Default)]
pub(super) struct Flows {
    flows: BTreeMap<FlowId, Flow>,
    ids: BTreeMap<FlowKey, FlowId>,
    by_consumer: foldhash::HashMap<i64, FlowId>,
    last_number: i64,
    /// Those that hold messages, in the order of their turns.
    pub(super) holding: VecDeque<FlowId>,
    pub(super) held_bytes: usize,
    /// How many wait to hear that their consumer has opened.
    pub(super) opening: usize,
    /// When each next has to be tended. So a turn costs nothing for the flows that need nothing.
    reminders: BTreeSet<(Instant, FlowId)>,
    /// Whether the status has to be written anew.
    pub(super) has_changed: bool,
}

impl Flows {
    pub(super) fn iter(&self) -> impl Iterator<Item = (FlowId, &Flow)> {
        self.flows.iter().map(|(id, flow)| (*id, flow))
    }

    pub(super) fn get(&self, id: FlowId) -> Option<&Flow> {
        self.flows.get(&id)
    }

    pub(super) fn find(&self, key: &FlowKey) -> Option<FlowId> {
        self.ids.get(key).copied()
    }

    pub(super) fn of_consumer(&self, consumer: i64) -> Option<FlowId> {
        self.by_consumer.get(&consumer).copied()
    }

    /// A number that no flow or consumer of the channel has had.
    pub(super) fn next_number(&mut self) -> i64 {
        self.last_number += 1;
        self.last_number
    }

    /// Says what a flow should be, making it if need be.
    pub(super) fn want(&mut self, key: &FlowKey, wanted: Option<Terms>, now: Instant) {
        let (id, is_new) = self.find(key).map_or_else(|| (self.add(key.clone()), true), |id| (id, false));
        if is_new || self[id].wanted != wanted {
            (self[id].unwanted_at, self[id].wanted) = (wanted.is_none().then_some(now), wanted);
            self.has_changed = true;
            self.remind(id, now);
        }
    }

    pub(super) fn remove(&mut self, id: FlowId) -> Option<Flow> {
        self.has_changed = true;
        self.flows.remove(&id).inspect(|flow| {
            self.ids.remove(&flow.key);
        })
    }

    /// Only an opening or open consumer is given messages.
    pub(super) fn set_state(&mut self, id: FlowId, state: State) {
        let before = mem::replace(&mut self[id].state, state);
        self.opening = self.opening + usize::from(state == State::Opening) - usize::from(before == State::Opening);
        self.has_changed = true;
        match state {
            State::Opening => {
                self[id].consumer = self.next_number();
                self.by_consumer.insert(self[id].consumer, id);
            }
            State::Open => {}
            State::Closed | State::Closing | State::Unsubscribing => {
                self.by_consumer.remove(&self[id].consumer.clone());
                let held = mem::take(&mut self[id].held);
                self.held_bytes -= held.iter().map(|held| held.message.memory_bytes()).sum::<usize>();
                self[id].unsettled = 0;
                self[id].pace.rewind();
            }
        }
    }

    pub(super) fn hold(&mut self, id: FlowId, held: Held) {
        let bytes = held.message.memory_bytes();
        self.held_bytes += bytes;
        let flow = &mut self[id];
        flow.pace.note_size(bytes);
        flow.held.push_back(held);
        if !mem::replace(&mut flow.is_listed, true) {
            self.holding.push_back(id);
        }
    }

    /// The flow whose turn it is, if it still holds messages. It goes to the back of the line.
    pub(super) fn next_holding(&mut self) -> Option<FlowId> {
        let id = self.holding.pop_front()?;
        let flow = self.flows.get_mut(&id)?;
        flow.is_listed = !flow.held.is_empty();
        flow.is_listed.then(|| self.holding.push_back(id)).map(|()| id)
    }

    /// Messages that come in arrive when they are stored, and those that go out when they are committed.
    pub(super) fn land(&mut self, share: &Share, direction: Direction) {
        if let Some(flow) = self.flows.get_mut(&share.flow).filter(|flow| flow.key.direction == direction) {
            flow.pace.landed += share.messages;
        }
    }

    pub(super) fn settle(&mut self, id: FlowId, now: Instant) {
        let Some(flow) = self.flows.get_mut(&id) else { return };
        flow.unsettled = flow.unsettled.saturating_sub(1);
        if flow.retry_at.is_none_or(|time| time <= now) {
            flow.failures = 0;
        }
        if flow.unsettled == 0 {
            self.remind(id, now);
        }
    }

    /// Whether no consumer is open and, if they are `to_go`, no flow is left.
    pub(super) fn are_idle(&self, to_go: bool) -> bool {
        self.flows.values().all(|flow| !to_go && flow.state == State::Closed)
    }

    pub(super) fn remind(&mut self, id: FlowId, at: Instant) {
        self.reminders.insert((at, id));
    }

    pub(super) fn remind_all(&mut self, at: Instant) {
        self.reminders = self.flows.keys().map(|id| (at, *id)).collect();
    }

    pub(super) fn next_reminder(&self) -> Option<Instant> {
        self.reminders.first().map(|(at, _)| *at)
    }

    pub(super) fn next_due(&mut self, now: Instant) -> Option<FlowId> {
        self.next_reminder().filter(|at| *at <= now).and_then(|_| self.reminders.pop_first()).map(|(_, id)| id)
    }

    fn add(&mut self, key: FlowKey) -> FlowId {
        let id = self.next_number().cast_unsigned();
        self.ids.insert(key.clone(), id);
        let flow = Flow {
            key,
            state: State::Closed,
            wanted: None,
            terms: None,
            unwanted_at: None,
            consumer: 0,
            prefetch: 0,
            held: VecDeque::new(),
            unsettled: 0,
            pace: Pace::default(),
            failures: 0,
            retry_at: None,
            error: None,
            is_listed: false,
        };
        self.flows.insert(id, flow);
        id
    }
}

impl Index<FlowId> for Flows {
    type Output = Flow;

    fn index(&self, id: FlowId) -> &Flow {
        &self.flows[&id]
    }
}

impl IndexMut<FlowId> for Flows {
    fn index_mut(&mut self, id: FlowId) -> &mut Flow {
        self.flows.get_mut(&id).expect("a flow is removed only when nothing refers to it")
    }
}
