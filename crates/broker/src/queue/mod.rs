//! A backlog and its consumers. Queues, subscriptions and browsers are all made of this.

mod backlog;
mod cursor;
mod detours;
mod dispatch;
mod groups;
mod limits;
mod operations;
mod waiting;

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use towline_message::{Destination, Message, Millis, Text};
use towline_selector::Scope;
use towline_store::{Entry, List, Page, Place, Position};

pub(crate) use self::backlog::Backlog;
use self::backlog::{DEFAULT_RANK, LAST_RANK};
use self::dispatch::Dispatcher;
pub(crate) use self::limits::resident_bytes;
pub(crate) use self::waiting::Waiting;
use crate::committer::{Cause, Job};
use crate::consumer::{Consumer, ConsumerKey};
use crate::effects::Effects;
use crate::links::Appetite;
use crate::memory::{Budget, Charge};
use crate::outbox::Outbox;
use crate::rules::Policy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Queue,
    TempQueue,
    /// What a durable subscription has collected.
    Durable,
    /// What a subscriber that is not durable has yet to be sent.
    Subscriber,
    /// One browser's view of a queue's list.
    Browser,
    /// A topic's latest messages, kept in memory for retroactive consumers.
    History,
    /// Stands for a list of scheduled messages, which never arrive in it.
    Schedule,
}

impl Role {
    /// Whether its persistent messages outlive the broker.
    pub(crate) fn is_durable(self) -> bool {
        matches!(self, Self::Queue | Self::Durable)
    }

    /// Whether its messages come from topics, and were filtered on the way in.
    pub(crate) fn is_subscription(self) -> bool {
        matches!(self, Self::Durable | Self::Subscriber)
    }

    /// Whether a message has to be remembered between its delivery and its acknowledgement.
    pub(crate) fn may_redeliver(self, stored: bool) -> bool {
        match self {
            Self::Queue | Self::TempQueue | Self::Durable => true,
            Self::Subscriber => stored,
            Self::Browser | Self::History | Self::Schedule => false,
        }
    }
}

pub(crate) struct Queue {
    pub(crate) list: List,
    pub(crate) destination: Destination,
    pub(crate) role: Role,
    // Senders read these without taking the lock.
    attended: AtomicBool,
    overflowing: AtomicBool,
    by_priority: AtomicBool,
    /// Whether it is at its limit for unstored, and for stored, messages.
    full: [AtomicBool; 2],
    closed: AtomicBool,
    /// It was closed for being idle, so a message that was on its way has to make it again.
    retired: AtomicBool,
    state: Mutex<State>,
}

struct State {
    backlog: Backlog,
    dispatcher: Dispatcher,
    policy: Arc<Policy>,
    charge: Charge,
    /// The connections that wait for it to have room.
    waiters: Vec<Arc<Outbox>>,
    idle_since: Option<Millis>,
    /// While it has messages: how many had left, and since when that has been so.
    moved: Option<(u64, Millis)>,
    /// Some thread's effects will dispatch this queue.
    dispatch_due: bool,
    /// The committer has been asked for a page.
    loading: bool,
    /// Counts pages, so that consumers who wait at different gaps take turns.
    loads: usize,
}

impl Queue {
    pub(crate) fn new(
        list: List,
        destination: Destination,
        role: Role,
        backlog: Backlog,
        policy: Arc<Policy>,
        memory: &Arc<Budget>,
    ) -> Arc<Self> {
        Arc::new(Self {
            list,
            destination,
            role,
            attended: AtomicBool::new(false),
            overflowing: AtomicBool::new(false),
            by_priority: AtomicBool::new(policy.priority_order && role != Role::History),
            full: Default::default(),
            closed: AtomicBool::new(false),
            retired: AtomicBool::new(false),
            state: Mutex::new(State {
                backlog,
                dispatcher: Dispatcher::default(),
                policy,
                charge: Charge::new(memory),
                waiters: Vec::new(),
                idle_since: None,
                moved: None,
                dispatch_due: false,
                loading: false,
                loads: 0,
            }),
        })
    }

    /// A browser's view of the messages whose sequence is below `horizon`.
    pub(crate) fn view(&self, horizon: u64, memory: &Arc<Budget>) -> Arc<Self> {
        let backlog = self.state.lock().backlog.snapshot(horizon);
        Self::new(self.list, self.destination.clone(), Role::Browser, backlog, Arc::default(), memory)
    }

    pub(crate) fn rank_of(&self, message: &Message) -> u64 {
        if self.by_priority.load(SeqCst) { LAST_RANK.saturating_sub(message.priority.into()) } else { DEFAULT_RANK }
    }

    /// How many messages it has, those with consumers included.
    pub(crate) fn depth(&self) -> u64 {
        self.state.lock().backlog.depth()
    }

    /// The waiting messages that only memory has.
    pub(crate) fn in_memory(&self) -> Vec<(Position, Waiting)> {
        self.state.lock().backlog.pinned().map(|(position, waiting)| (*position, waiting.clone())).collect()
    }

    pub(crate) fn serves(&self, key: ConsumerKey) -> bool {
        self.state.lock().dispatcher.consumers().any(|consumer| consumer.key == key)
    }

    pub(crate) fn is_wanted(&self, scope: &Scope) -> bool {
        self.state.lock().dispatcher.consumers().any(|consumer| consumer.wants(scope))
    }

    pub(crate) fn appetite(&self, selector: Option<&Text>, from: &Text) -> Appetite {
        let state = self.state.lock();
        state.dispatcher.appetite(selector, from, &state.backlog)
    }

    pub(crate) fn place(&self, position: Position) -> Place {
        Place { list: self.list, position }
    }

    pub(crate) fn is_attended(&self) -> bool {
        self.attended.load(SeqCst)
    }

    /// Whether further messages should go to the store even if they need not survive.
    pub(crate) fn is_overflowing(&self) -> bool {
        self.overflowing.load(SeqCst)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(SeqCst)
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.load(SeqCst)
    }

    /// Drops every message, and takes no more.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        self.closed.store(true, SeqCst);
        state.backlog = Backlog::default();
        state.charge.set(0);
        self.watch_room(&mut state);
    }

    pub(crate) fn attach(self: &Arc<Self>, consumer: &Arc<Consumer>, effects: &mut Effects) {
        consumer.add_source(self.clone());
        self.update(effects, |state| {
            state.dispatcher.attach(consumer.clone());
            state.idle_since = None;
            self.attended.store(true, SeqCst);
        });
    }

    pub(crate) fn detach(self: &Arc<Self>, consumer: ConsumerKey, effects: &mut Effects) {
        self.update(effects, |state| {
            state.dispatcher.detach(consumer);
            self.attended.store(state.dispatcher.consumers().next().is_some(), SeqCst);
        });
    }

    /// Its consumers keep what they hold, and get no more.
    pub(crate) fn dismiss_consumers(self: &Arc<Self>, effects: &mut Effects) {
        let consumers = Vec::from_iter(self.state.lock().dispatcher.consumers().cloned());
        consumers.iter().for_each(|consumer| consumer.leave(self, effects));
    }

    /// Returns false if it is closed.
    pub(crate) fn arrive(self: &Arc<Self>, position: Position, waiting: Waiting, effects: &mut Effects) -> bool {
        self.update(effects, |state| {
            state.backlog.admit(position, waiting);
            state.dispatcher.revisit(position, None);
            state.idle_since.take_if(|_| self.role == Role::Queue);
            self.watch_room(state);
        })
    }

    /// Forgets a message that was out.
    pub(crate) fn settle(&self, position: Position) {
        let mut state = self.state.lock();
        state.backlog.settle(position);
        let bytes = state.backlog.memory_bytes();
        state.charge.set(bytes);
        self.watch_room(&mut state);
    }

    /// A message that is out, if only memory has it.
    pub(crate) fn unstored_out(&self, position: Position) -> Option<Waiting> {
        self.state.lock().backlog.unstored_out(position).cloned()
    }

    /// Makes a message that was out wait again, for anyone but `except`.
    pub(crate) fn give_back(
        self: &Arc<Self>,
        position: Position,
        redeliveries: Option<u32>,
        expiration: Millis,
        except: Option<ConsumerKey>,
        effects: &mut Effects,
    ) {
        self.update(effects, |state| {
            state.backlog.give_back(position, redeliveries, expiration);
            state.dispatcher.revisit(position, except);
        });
    }

    /// Leaves a stored message that was out in the store, and offers it to nobody until [`Self::rewind`].
    pub(crate) fn set_aside(&self, position: Position, expiration: Millis) {
        self.state.lock().backlog.give_back(position, None, expiration);
    }

    pub(crate) fn rewind(self: &Arc<Self>, effects: &mut Effects) {
        self.update(effects, |state| state.dispatcher.rewind());
    }

    pub(crate) fn recounted(&self, position: Position, redeliveries: u32) {
        self.state.lock().backlog.recounted(position, redeliveries);
    }

    pub(crate) fn load(self: &Arc<Self>, start: Position, page: Page, effects: &mut Effects) {
        self.update(effects, |state| {
            state.loading = false;
            state.backlog.load(start, page);
        });
    }

    pub(crate) fn is_exhausted_for(&self, consumer: ConsumerKey) -> bool {
        let state = self.state.lock();
        state.dispatcher.is_exhausted_for(consumer, &state.backlog)
    }

    /// Dispatches to a consumer that was full.
    pub(crate) fn refill(self: &Arc<Self>, consumer: ConsumerKey, now: Millis, effects: &mut Effects) {
        let mut state = self.state.lock();
        state.dispatcher.make_room(consumer);
        self.pass(&mut state, now, effects);
    }

    pub(crate) fn dispatch(self: &Arc<Self>, now: Millis, effects: &mut Effects) {
        let mut state = self.state.lock();
        state.dispatch_due = false;
        self.pass(&mut state, now, effects);
    }

    /// Expires what is due in memory, and returns whether the store should be searched for more.
    pub(crate) fn sweep(self: &Arc<Self>, now: Millis, effects: &mut Effects) -> bool {
        let mut state = self.state.lock();
        state.backlog.shrink();
        if state.dispatcher.tick() {
            self.schedule(&mut state, effects);
        }
        let Some(expired) = state.backlog.start_sweep(now) else { return false };
        self.expire(&mut state.backlog, expired, effects);
        self.schedule(&mut state, effects);
        state.backlog.has_stored()
    }

    /// Checks out a message that was found in the store, unless a consumer has it.
    pub(crate) fn claim(&self, entry: &Entry) -> bool {
        self.state.lock().backlog.claim(entry)
    }

    pub(crate) fn expect_expiry(&self, expiration: Millis) {
        self.state.lock().backlog.expect_expiry(expiration);
    }

    fn update(self: &Arc<Self>, effects: &mut Effects, change: impl FnOnce(&mut State)) -> bool {
        let mut state = self.state.lock();
        let is_open = !self.is_closed();
        if is_open {
            change(&mut state);
            self.schedule(&mut state, effects);
        }
        is_open
    }

    fn schedule(self: &Arc<Self>, state: &mut State, effects: &mut Effects) {
        if !mem::replace(&mut state.dispatch_due, true) {
            effects.dispatch(self.clone());
        }
    }

    fn pass(self: &Arc<Self>, state: &mut State, now: Millis, effects: &mut Effects) {
        if self.role == Role::History {
            return self.cut_history(state, now);
        }
        let mut pass = state.dispatcher.pass(self, &mut state.backlog, now, effects);
        self.expire(&mut state.backlog, pass.expired, effects);
        if pass.unfinished {
            return self.schedule(state, effects);
        }
        if self.role == Role::Subscriber {
            pass.blocked_at.extend(self.shed(state, effects));
        }
        self.fit_memory(state);
        if !pass.blocked_at.is_empty() && !mem::replace(&mut state.loading, true) {
            state.loads = state.loads.wrapping_add(1);
            let start = pass.blocked_at[state.loads % pass.blocked_at.len()];
            effects.submit(Job::Load(self.clone(), start..state.backlog.end_of_gaps()));
        }
        for consumer in state.dispatcher.consumers().filter(|consumer| consumer.awaits_end()) {
            effects.resume(consumer.clone());
        }
    }

    fn expire(self: &Arc<Self>, backlog: &mut Backlog, positions: Vec<Position>, effects: &mut Effects) {
        for position in positions {
            if matches!(self.role, Role::Browser | Role::History) {
                backlog.remove(position);
            } else {
                backlog.check_out(position);
                effects.submit(Job::Bury(self.clone(), position, Cause::Expired));
            }
        }
    }
}
