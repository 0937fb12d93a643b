//! What an operator sees of a backlog, and does to it.

use std::ops::Range;
use std::sync::Arc;

use towline_message::Millis;
use towline_store::Position;

use super::{Queue, State, Waiting};
use crate::config::has_passed;
use crate::consumer::PATIENCE;
use crate::effects::Effects;
use crate::operator::{BacklogStatus, Obstacle};

impl Queue {
    /// The part of its status that is quick to tell.
    pub(crate) fn figures(&self) -> BacklogStatus {
        self.state.lock().figures()
    }

    pub(crate) fn status(&self, now: Millis) -> BacklogStatus {
        let state = self.state.lock();
        let State { backlog, dispatcher, moved, .. } = &*state;
        let is_stalled = moved.is_some_and(|(_, at)| has_passed(PATIENCE, at, now));
        BacklogStatus {
            oldest_arrival: backlog.oldest_arrival(),
            obstacles: match backlog.depth() {
                0 => Vec::new(),
                _ if dispatcher.is_paused => vec![Obstacle::Paused],
                _ => Vec::from_iter(dispatcher.obstacle(backlog, is_stalled, now)),
            },
            ..state.figures()
        }
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.state.lock().dispatcher.is_paused
    }

    /// Returns false if it is closed.
    pub(crate) fn set_paused(self: &Arc<Self>, is_paused: bool, effects: &mut Effects) -> bool {
        self.update(effects, |state| state.dispatcher.is_paused = is_paused)
    }

    /// For a queue that is being recovered, and so has nobody to dispatch to.
    pub(crate) fn restore_pause(&self, is_paused: bool) {
        self.state.lock().dispatcher.is_paused = is_paused;
    }

    pub(crate) fn count_expiry(&self) {
        self.state.lock().backlog.counts.expired += 1;
    }

    pub(crate) fn has_unknown_age(&self) -> bool {
        self.state.lock().backlog.has_unknown_age()
    }

    pub(crate) fn note_oldest_stored(&self, arrival: Millis) {
        self.state.lock().backlog.note_oldest_stored(arrival);
    }

    pub(crate) fn is_out(&self, position: Position) -> bool {
        self.state.lock().backlog.is_out(position)
    }

    /// The first `limit` messages within `range` that only memory has, those with consumers included.
    pub(crate) fn unstored_in(&self, range: Range<Position>, limit: usize) -> Vec<(Position, Waiting)> {
        self.state.lock().backlog.unstored_in(range, limit)
    }

    /// Checks out a message that only memory has, unless it has left or a consumer has it.
    pub(crate) fn claim_unstored(&self, position: Position) -> bool {
        self.state.lock().backlog.check_out(position)
    }
}

impl State {
    fn figures(&self) -> BacklogStatus {
        let Self { backlog, dispatcher, policy, .. } = self;
        BacklogStatus {
            depth: backlog.depth(),
            in_flight: backlog.depth() - backlog.waiting(),
            store_bytes: backlog.stored_bytes(),
            memory_bytes: backlog.memory_bytes() as u64,
            memory_limit_bytes: policy.memory_limit_bytes.map(|limit| limit as u64),
            counts: backlog.counts,
            consumers: dispatcher.consumers().count() as u64,
            ..BacklogStatus::default()
        }
    }

    /// Keeps track of since when it has had messages and none has left.
    pub(super) fn watch_movement(&mut self, now: Millis) {
        let dequeued = self.backlog.counts.dequeued;
        let since = self.moved.filter(|(count, _)| *count == dequeued).map_or(now, |(_, at)| at);
        self.moved = (self.backlog.depth() > 0).then_some((dequeued, since));
    }
}
