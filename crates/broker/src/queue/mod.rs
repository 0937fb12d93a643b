//! A backlog and its consumers. Queues, subscriptions and browsers are all made of this.

mod backlog;
mod cursor;
mod dispatch;
mod groups;

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use towline_message::{Destination, Message, Millis};
use towline_store::{List, Page, Place, Position};

pub(crate) use self::backlog::{Backlog, Waiting};
use self::dispatch::Dispatcher;
use crate::committer::{Cause, Job};
use crate::consumer::{Consumer, ConsumerKey};
use crate::effects::Effects;
use crate::memory::{Budget, Charge};

/// What one queue keeps in memory of its stored messages, and again of its unstored ones: enough that a consumer who
/// is a few thousand small messages behind never waits for the disk.
pub(crate) fn resident_bytes(memory: &Budget) -> usize {
    (memory.limit() / 4).min(8 << 20)
}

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
            Self::Browser => false,
        }
    }
}

pub(crate) struct Queue {
    pub(crate) list: List,
    pub(crate) destination: Destination,
    pub(crate) role: Role,
    // Senders read these three without taking the lock.
    attended: AtomicBool,
    overflowing: AtomicBool,
    closed: AtomicBool,
    state: Mutex<State>,
}

struct State {
    backlog: Backlog,
    dispatcher: Dispatcher,
    charge: Charge,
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
        memory: &Arc<Budget>,
    ) -> Arc<Self> {
        let (dispatcher, charge) = (Dispatcher::default(), Charge::new(memory));
        Arc::new(Self {
            list,
            destination,
            role,
            attended: AtomicBool::new(false),
            overflowing: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            state: Mutex::new(State { backlog, dispatcher, charge, dispatch_due: false, loading: false, loads: 0 }),
        })
    }

    /// A browser's view of the messages before `end`.
    pub(crate) fn view(&self, end: Position, memory: &Arc<Budget>) -> Arc<Self> {
        Self::new(self.list, self.destination.clone(), Role::Browser, self.state.lock().backlog.snapshot(end), memory)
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

    /// Drops every message, and takes no more.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        self.closed.store(true, SeqCst);
        state.backlog = Backlog::default();
        state.charge.set(0);
    }

    pub(crate) fn attach(self: &Arc<Self>, consumer: &Arc<Consumer>, effects: &mut Effects) {
        consumer.add_source(self.clone());
        self.update(effects, |state| {
            state.dispatcher.attach(consumer.clone());
            self.attended.store(true, SeqCst);
        });
    }

    pub(crate) fn detach(self: &Arc<Self>, consumer: ConsumerKey, effects: &mut Effects) {
        self.update(effects, |state| {
            state.dispatcher.detach(consumer);
            self.attended.store(state.dispatcher.consumers().next().is_some(), SeqCst);
        });
    }

    pub(crate) fn arrive(self: &Arc<Self>, position: Position, waiting: Waiting, effects: &mut Effects) {
        self.update(effects, |state| {
            state.backlog.insert(position, waiting);
            state.dispatcher.revisit(position, None);
        });
    }

    /// Forgets a message that was out.
    pub(crate) fn settle(&self, position: Position) {
        let mut state = self.state.lock();
        if state.backlog.settle(position).is_some() {
            let bytes = state.backlog.memory_bytes();
            state.charge.set(bytes);
        }
    }

    /// Forgets and returns a message that was out, if only memory has it.
    pub(crate) fn settle_unstored(&self, position: Position) -> Option<Arc<Message>> {
        let message = self.state.lock().backlog.unstored_out(position)?;
        self.settle(position);
        Some(message)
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
        let Some(expired) = state.backlog.start_sweep(now) else { return false };
        self.expire(&mut state.backlog, expired, effects);
        self.schedule(&mut state, effects);
        state.backlog.has_stored()
    }

    /// Claims a stored message that a sweep found, unless a consumer has it.
    pub(crate) fn claim(&self, position: Position) -> bool {
        self.state.lock().backlog.check_out(position)
    }

    pub(crate) fn expect_expiry(&self, expiration: Millis) {
        self.state.lock().backlog.expect_expiry(expiration);
    }

    fn update(self: &Arc<Self>, effects: &mut Effects, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if !self.is_closed() {
            change(&mut state);
            self.schedule(&mut state, effects);
        }
    }

    fn schedule(self: &Arc<Self>, state: &mut State, effects: &mut Effects) {
        if !mem::replace(&mut state.dispatch_due, true) {
            effects.dispatch(self.clone());
        }
    }

    fn pass(self: &Arc<Self>, state: &mut State, now: Millis, effects: &mut Effects) {
        let pass = state.dispatcher.pass(self, &mut state.backlog, now, effects);
        self.expire(&mut state.backlog, pass.expired, effects);
        if pass.unfinished {
            return self.schedule(state, effects);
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

    fn fit_memory(&self, state: &mut State) {
        let budget = state.charge.budget();
        let (used, limit) = (budget.used(), budget.limit());
        // A queue that nobody consumes leaves half of the broker's memory to those that move.
        let is_scarce = used >= if self.is_attended() { limit } else { limit / 2 };
        let allowed = if is_scarce { 0 } else { resident_bytes(budget) };
        // The last page may overdraw the budget a little, or it would be read again for every message in it.
        if self.is_attended() && used < limit + limit / 8 {
            state.backlog.trim(allowed)
        } else {
            state.backlog.evict_all()
        }
        self.overflowing.store(state.backlog.pinned_bytes() > allowed, SeqCst);
        state.charge.set(state.backlog.memory_bytes());
    }

    fn expire(self: &Arc<Self>, backlog: &mut Backlog, positions: Vec<Position>, effects: &mut Effects) {
        for position in positions {
            let needs_store = backlog
                .first_in(position..position.next())
                .is_some_and(|(_, waiting)| waiting.stored || waiting.message.persistent);
            if needs_store && self.role != Role::Browser {
                backlog.check_out(position);
                effects.submit(Job::Bury(self.clone(), position, Cause::Expired));
            } else {
                backlog.remove(position);
            }
        }
    }
}
