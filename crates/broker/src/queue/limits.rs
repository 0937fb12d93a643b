//! Holds a backlog to its policy: its memory, its room, its slow consumers and its idle time.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::Millis;
use towline_store::Position;

use super::{Queue, Role, State};
use crate::committer::{Cause, Job};
use crate::config::has_passed;
use crate::drops::DropCause;
use crate::effects::Effects;
use crate::memory::Budget;
use crate::outbox::Outbox;
use crate::rules::{Policy, WhenFull};

/// What one queue keeps in memory of its stored messages, and again of its unstored ones: enough that a consumer who
/// is a few thousand small messages behind never waits for the disk.
pub(crate) fn resident_bytes(memory: &Budget) -> usize {
    (memory.limit() / 4).min(8 << 20)
}

impl Queue {
    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.state.lock().policy.clone()
    }

    pub(crate) fn set_policy(self: &Arc<Self>, policy: Arc<Policy>, effects: &mut Effects) {
        self.update(effects, |state| {
            self.by_priority.store(policy.priority_order && self.role != Role::History, SeqCst);
            state.policy = policy;
            state.alert_waiters();
        });
    }

    /// Whether it is at its limit for stored, or for unstored, messages.
    pub(crate) fn is_full(&self, is_stored: bool) -> bool {
        self.full[usize::from(is_stored)].load(SeqCst)
    }

    /// Whether it [is full](Self::is_full). If so, the sender is alerted once it is not.
    pub(crate) fn makes_wait(&self, is_stored: bool, sender: &Arc<Outbox>) -> bool {
        self.is_full(is_stored) && {
            let mut state = self.state.lock();
            if !state.waiters.iter().any(|waiter| Arc::ptr_eq(waiter, sender)) {
                state.waiters.push(sender.clone());
            }
            self.is_full(is_stored)
        }
    }

    /// Whether it holds all that it may of messages that cannot go to disk.
    pub(crate) fn is_swamped(&self) -> bool {
        let state = self.state.lock();
        state.backlog.pinned_bytes() >= resident_bytes(state.charge.budget())
    }

    pub(super) fn watch_room(&self, state: &mut State) {
        let State { policy, backlog, .. } = state;
        let is_full = [
            policy.memory_limit_bytes.is_some_and(|limit| backlog.unstored_bytes() >= limit),
            policy.store_limit_bytes.is_some_and(|limit| backlog.stored_bytes() >= limit),
        ];
        for (flag, is_full) in self.full.iter().zip(is_full) {
            let is_full = is_full && !self.is_closed() && self.role != Role::History;
            if flag.load(SeqCst) != is_full {
                flag.store(is_full, SeqCst);
                state.alert_waiters();
            }
        }
    }

    pub(super) fn fit_memory(&self, state: &mut State) {
        let (budget, own_limit) = (state.charge.budget(), state.policy.memory_limit_bytes);
        let (used, limit) = (budget.used(), budget.limit());
        // A queue that nobody consumes leaves half of the broker's memory to those that move.
        let is_scarce = used >= if self.is_attended() { limit } else { limit / 2 };
        let allowed = if is_scarce { 0 } else { resident_bytes(budget) };
        // The last page may overdraw the budget a little, or it would be read again for every message in it.
        if self.is_attended() && used < limit + limit / 8 {
            state.backlog.trim(allowed.min(own_limit.unwrap_or(usize::MAX)))
        } else {
            state.backlog.evict_all()
        }
        let is_overflowing = state.backlog.pinned_bytes() > allowed && (is_scarce || own_limit.is_none());
        self.overflowing.store(is_overflowing, SeqCst);
        state.charge.set(state.backlog.memory_bytes());
        self.watch_room(state);
    }

    /// Drops the oldest messages of a subscriber that is too far behind. Returns the gap to load if more have to go.
    pub(super) fn shed(self: &Arc<Self>, state: &mut State, effects: &mut Effects) -> Option<Position> {
        let own_limits = state.dispatcher.consumers().filter_map(|consumer| consumer.request.pending_limit);
        let limit = own_limits.chain(state.policy.pending_limit).min()?;
        let mut dropped = 0;
        let gap = state.backlog.gap_from(Position::START);
        while state.backlog.waiting() > limit
            && let Some((position, oldest)) = state.backlog.first_in(Position::START..gap.unwrap_or(Position::END))
        {
            if oldest.is_stored() {
                state.backlog.check_out(position);
                effects.submit(Job::Bury(self.clone(), position, Cause::Shed));
            } else {
                state.backlog.remove(position);
            }
            dropped += 1;
        }
        effects.count_drops(&self.destination, DropCause::SlowSubscriber, dropped);
        gap.filter(|_| state.backlog.waiting() > limit)
    }

    /// Cuts a topic's history to its policy, and gives it up while the broker is short of memory.
    pub(super) fn cut_history(&self, state: &mut State, now: Millis) {
        let Some(retention) = state.policy.retention else { return };
        let budget = state.charge.budget();
        let allowed = state.policy.memory_limit_bytes.unwrap_or_else(|| resident_bytes(budget));
        let allowed = if budget.used() >= budget.limit() / 2 { 0 } else { allowed };
        while let Some((position, oldest)) = state.backlog.first_in(Position::START..Position::END)
            && (state.backlog.waiting() > retention.count
                || state.backlog.pinned_bytes() > allowed
                || retention.time.is_some_and(|time| has_passed(time, oldest.message.arrival, now)))
        {
            state.backlog.remove(position);
        }
        state.charge.set(state.backlog.memory_bytes());
    }

    /// Does what the policy ties to the clock, and returns whether the backlog should be [retired](Self::retire).
    pub(crate) fn inspect(&self, now: Millis) -> bool {
        let mut state = self.state.lock();
        state.dispatcher.consumers().for_each(|consumer| consumer.inspect(state.policy.slow_consumers, now));
        state.watch_movement(now);
        if state.policy.when_full == WhenFull::Block {
            state.waiters.retain(|waiter| !waiter.is_closed());
        } else {
            state.alert_waiters();
        }
        if self.role == Role::History {
            self.cut_history(&mut state, now);
        }
        self.is_overdue(&mut state, now)
    }

    /// Starts its idle time anew.
    pub(crate) fn touch(&self) {
        self.state.lock().idle_since = None;
    }

    /// Closes it if it is still overdue, and returns how many messages that drops.
    pub(crate) fn retire(&self, now: Millis) -> Option<u64> {
        let mut state = self.state.lock();
        self.is_overdue(&mut state, now).then(|| {
            self.retired.store(self.role == Role::Queue, SeqCst);
            self.closed.store(true, SeqCst);
            state.backlog.depth()
        })
    }

    fn is_overdue(&self, state: &mut State, now: Millis) -> bool {
        let patience = match self.role {
            _ if self.is_attended() || self.is_closed() || state.dispatcher.is_paused => None,
            Role::Queue if state.backlog.depth() == 0 => state.policy.remove_idle_after,
            Role::Durable => state.policy.remove_abandoned_after,
            _ => None,
        };
        state.idle_since = patience.map(|_| state.idle_since.unwrap_or(now));
        patience.zip(state.idle_since).is_some_and(|(patience, since)| has_passed(patience, since, now))
    }
}

impl State {
    fn alert_waiters(&mut self) {
        self.waiters.drain(..).for_each(|waiter| waiter.alert());
    }
}
