//! Decides which consumer gets which message.

mod diagnosis;

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;
use towline_message::{Millis, Text};
use towline_selector::Scope;
use towline_store::Position;

use super::backlog::Backlog;
use super::cursor::Cursor;
use super::detours::Detours;
use super::groups::Groups;
use super::{Queue, Role, Waiting};
use crate::consumer::{Consumer, ConsumerKey};
use crate::effects::Effects;
use crate::links::Appetite;

/// A pass ends after looking at this much, so that the sockets are written and the queue's lock is free meanwhile.
const PASS_BYTES: usize = 256 << 10;

struct Subscriber {
    consumer: Arc<Consumer>,
    cursor: Cursor,
    /// It turned a message down for lack of room, and will say when it has some.
    full: bool,
    /// It passed over a message only because another consumer owned the group.
    passed_a_group: bool,
    /// It is a link, and left a message to a consumer with a better way.
    passed_a_detour: bool,
    taken: u64,
}

/// What a pass left undone.
#[derive(Default)]
pub(crate) struct Pass {
    /// It ran out of its allowance.
    pub(crate) unfinished: bool,
    /// The gaps at which consumers wait.
    pub(crate) blocked_at: SmallVec<[Position; 2]>,
    /// Messages that it found expired, and left where they were.
    pub(crate) expired: Vec<Position>,
}

enum Offer {
    Taken,
    /// Those with room want other messages.
    Declined,
    /// Nobody who has come this far has room.
    NoRoom,
}

#[derive(Default)]
pub(crate) struct Dispatcher {
    /// By priority, then by how many links away their applications are, then by whose turn it is.
    subscribers: VecDeque<Subscriber>,
    exclusive: Option<ConsumerKey>,
    groups: Groups,
    detours: Detours,
    /// No cursor has been past this.
    furthest: Position,
    pub(crate) is_paused: bool,
}

impl Dispatcher {
    pub(crate) fn consumers(&self) -> impl Iterator<Item = &Arc<Consumer>> {
        self.subscribers.iter().map(|subscriber| &subscriber.consumer)
    }

    pub(crate) fn attach(&mut self, consumer: Arc<Consumer>) {
        let cursor = Cursor::default();
        self.line_up(Subscriber {
            consumer,
            cursor,
            full: false,
            passed_a_group: false,
            passed_a_detour: false,
            taken: 0,
        });
        self.elect_exclusive();
    }

    pub(crate) fn detach(&mut self, key: ConsumerKey) {
        let place = self.subscribers.iter().position(|subscriber| subscriber.consumer.key == key);
        match place.and_then(|place| self.subscribers.remove(place)).map(|subscriber| subscriber.consumer) {
            Some(link) if link.request.relay.is_some() => self.reopen_detours(),
            Some(application) if self.consumers().any(|other| other.request.relay.is_some()) => {
                self.detours.note_departure(application);
            }
            _ => {}
        }
        self.elect_exclusive();
        if self.groups.release(key) {
            self.reopen_groups(Position::START);
            self.subscribers.iter_mut().for_each(|subscriber| subscriber.passed_a_group = false);
        }
    }

    /// Returns whether links may now take what they had to leave.
    pub(crate) fn tick(&mut self) -> bool {
        let has_changed = self.detours.tick();
        if has_changed {
            self.reopen_detours();
        }
        has_changed
    }

    pub(crate) fn appetite(&self, selector: Option<&Text>, from: &Text, backlog: &Backlog) -> Appetite {
        let counts = |Subscriber { consumer, .. }: &&Subscriber| {
            consumer.request.selector() == selector
                && consumer.request.relay.as_ref().is_none_or(|relay| !relay.path.contains(from))
                && self.may_take(consumer.key)
        };
        let counted = || self.subscribers.iter().filter(counts);
        let credit = counted().filter(|it| is_at_end(&it.cursor, backlog)).map(|it| it.consumer.credit() as u64).sum();
        Appetite { credit, waiting: backlog.waiting(), taken: counted().map(|it| it.taken).sum() }
    }

    pub(crate) fn make_room(&mut self, key: ConsumerKey) {
        if let Some(subscriber) = self.subscribers.iter_mut().find(|subscriber| subscriber.consumer.key == key) {
            subscriber.full = false;
        }
    }

    /// Has everyone but `except` look at a message that appeared at `position`.
    pub(crate) fn revisit(&mut self, position: Position, except: Option<ConsumerKey>) {
        if position < self.furthest {
            let others = self.subscribers.iter_mut().filter(|subscriber| Some(subscriber.consumer.key) != except);
            others.for_each(|subscriber| subscriber.cursor.revisit(position));
        }
    }

    pub(crate) fn rewind(&mut self) {
        self.subscribers.iter_mut().for_each(|subscriber| subscriber.cursor.rewind(Position::START));
    }

    /// Whether nothing that waits now will go to this consumer.
    pub(crate) fn is_exhausted_for(&self, key: ConsumerKey, backlog: &Backlog) -> bool {
        let eligible = self.subscribers.iter().find(|subscriber| subscriber.consumer.key == key && self.may_take(key));
        eligible.is_none_or(|subscriber| is_at_end(&subscriber.cursor, backlog))
    }

    /// Hands out what can be handed out.
    ///
    /// It walks the backlog in runs. A run starts at the rearmost cursor and takes along every consumer it meets. It
    /// ends at a gap, where they all wait for the store; the next run starts at the first cursor beyond.
    pub(crate) fn pass(
        &mut self,
        queue: &Arc<Queue>,
        backlog: &mut Backlog,
        now: Millis,
        effects: &mut Effects,
    ) -> Pass {
        let mut pass = Pass::default();
        let mut allowance = PASS_BYTES;
        let mut floor = Position::START;
        'runs: while let Some(mut at) = self.hungry(floor).map(|subscriber| subscriber.cursor.at()).min() {
            let gap = backlog.gap_from(at);
            while let Some((position, waiting)) = backlog.first_in(at..gap.unwrap_or(Position::END)) {
                if allowance == 0 {
                    self.advance(floor, at);
                    pass.unfinished = true;
                    return pass;
                }
                allowance = allowance.saturating_sub(waiting.bytes);
                at = position.next();
                if waiting.message.is_expired(now) {
                    pass.expired.push(position);
                    continue;
                }
                match self.offer(queue, floor, position, waiting, effects) {
                    Offer::Taken => backlog.hand_out(position, queue.role.may_redeliver(waiting.is_stored())),
                    Offer::Declined => {}
                    Offer::NoRoom => continue 'runs,
                }
            }
            self.advance(floor, gap.unwrap_or(at));
            let Some(gap) = gap else { break };
            if self.hungry(floor).any(|subscriber| subscriber.cursor.at() == gap) {
                pass.blocked_at.push(gap);
            }
            floor = gap.next();
        }
        pass
    }

    fn offer(
        &mut self,
        queue: &Arc<Queue>,
        floor: Position,
        position: Position,
        waiting: &Waiting,
        effects: &mut Effects,
    ) -> Offer {
        let message = &waiting.message;
        let group = message.group_id.as_ref().filter(|_| matches!(queue.role, Role::Queue | Role::TempQueue));
        let owner = group.and_then(|group| self.groups.owner(group));
        let scope = Scope::new(message, waiting.redeliveries);
        let mut outcome = Offer::NoRoom;
        for index in 0..self.subscribers.len() {
            if !self.is_hungry(&self.subscribers[index], floor) || self.subscribers[index].cursor.at() > position {
                continue;
            }
            let relay = self.subscribers[index].consumer.request.relay.as_ref().filter(|_| queue.role == Role::Queue);
            let is_detour = relay.is_some_and(|relay| {
                self.detours.forbids(relay, waiting, self.consumers().filter(|other| self.may_take(other.key)))
            });
            let subscriber = &mut self.subscribers[index];
            let key = subscriber.consumer.key;
            if !queue.role.is_subscription() && !subscriber.consumer.wants(&scope) {
                outcome = Offer::Declined;
            } else if owner.is_some_and(|owner| owner != key) {
                subscriber.passed_a_group = true;
                outcome = Offer::Declined;
            } else if is_detour {
                subscriber.passed_a_detour = true;
                outcome = Offer::Declined;
            } else if subscriber.consumer.offer(queue, position, waiting, group.is_some() && owner.is_none(), effects) {
                subscriber.taken += 1;
                self.end_turn(index);
                match group {
                    Some(group) if message.group_sequence < 0 => {
                        self.groups.close(group);
                        self.reopen_groups(position.next());
                    }
                    Some(group) if owner.is_none() => self.groups.assign(group, key),
                    _ => {}
                }
                return Offer::Taken;
            } else {
                subscriber.full = true;
                subscriber.cursor.advance(position);
                self.furthest = self.furthest.max(position);
            }
        }
        outcome
    }

    fn may_take(&self, key: ConsumerKey) -> bool {
        !self.is_paused && self.exclusive.is_none_or(|exclusive| exclusive == key)
    }

    fn is_hungry(&self, subscriber: &Subscriber, floor: Position) -> bool {
        !subscriber.full && subscriber.cursor.at() >= floor && self.may_take(subscriber.consumer.key)
    }

    fn hungry(&self, floor: Position) -> impl Iterator<Item = &Subscriber> {
        self.subscribers.iter().filter(move |subscriber| self.is_hungry(subscriber, floor))
    }

    /// Cursors stand still during a run, so that a message which the next in line takes touches no other consumer.
    fn advance(&mut self, floor: Position, to: Position) {
        self.furthest = self.furthest.max(to);
        for index in 0..self.subscribers.len() {
            if self.is_hungry(&self.subscribers[index], floor) {
                self.subscribers[index].cursor.advance(to);
            }
        }
    }

    fn end_turn(&mut self, index: usize) {
        if self.subscribers.len() > 1
            && let Some(subscriber) = self.subscribers.remove(index)
        {
            self.line_up(subscriber);
        }
    }

    fn line_up(&mut self, subscriber: Subscriber) {
        let standing = |Subscriber { consumer, .. }: &Subscriber| {
            (consumer.request.priority, Reverse(consumer.request.relay.as_ref().map_or(0, |relay| relay.path.len())))
        };
        let place = self.subscribers.partition_point(|other| standing(other) >= standing(&subscriber));
        self.subscribers.insert(place, subscriber);
    }

    fn elect_exclusive(&mut self) {
        let candidates = self.consumers().filter(|consumer| consumer.request.exclusive);
        self.exclusive =
            candidates.min_by_key(|consumer| (Reverse(consumer.request.priority), consumer.key)).map(|c| c.key);
    }

    fn reopen_detours(&mut self) {
        for subscriber in &mut self.subscribers {
            if std::mem::take(&mut subscriber.passed_a_detour) {
                subscriber.cursor.rewind(Position::START);
            }
        }
    }

    fn reopen_groups(&mut self, from: Position) {
        let passed = self.subscribers.iter_mut().filter(|subscriber| subscriber.passed_a_group);
        passed.for_each(|subscriber| subscriber.cursor.rewind(from));
    }
}

fn is_at_end(cursor: &Cursor, backlog: &Backlog) -> bool {
    backlog.first_in(cursor.at()..Position::END).is_none() && backlog.gap_from(cursor.at()).is_none()
}
