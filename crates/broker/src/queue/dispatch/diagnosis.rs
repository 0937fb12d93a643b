//! Says why a backlog does not move.

use towline_message::Millis;

use super::{Dispatcher, Subscriber, is_at_end};
use crate::operator::Obstacle;
use crate::queue::Backlog;

impl Dispatcher {
    /// `is_stalled` tells that no message has left for a while.
    pub(crate) fn obstacle(&self, backlog: &Backlog, is_stalled: bool, now: Millis) -> Option<Obstacle> {
        let eligible = || self.subscribers.iter().filter(|it| self.may_take(it.consumer.key));
        let is_content = |it: &Subscriber| is_at_end(&it.cursor, backlog);
        let has_waiting = backlog.waiting() > 0;
        if has_waiting && self.subscribers.is_empty() {
            return Some(Obstacle::NoConsumer);
        }
        if has_waiting && eligible().all(|it| is_content(it) && !it.passed_a_detour) {
            return Some(Obstacle::NoMatch);
        }
        // One that keeps messages waiting is the better explanation than one that only sits on its own.
        let hindered = self.subscribers.iter().filter_map(|it| Some((it, it.consumer.hindrance(now)?)));
        if let Some((culprit, hindrance)) = hindered.min_by_key(|(it, _)| (!it.full, it.consumer.key)) {
            let holds_a_group = culprit.full
                && self.groups.has_any(culprit.consumer.key)
                && eligible().any(|it| it.passed_a_group && is_content(it));
            return Some(if holds_a_group {
                Obstacle::HeldGroup(culprit.consumer.request.id.clone())
            } else {
                hindrance
            });
        }
        if !is_stalled {
            return None;
        }
        let held: usize = self.consumers().map(|consumer| consumer.held()).sum();
        match eligible().find(|it| has_waiting && it.full && it.consumer.prefetch() == 0) {
            _ if held == 0 && backlog.waiting() < backlog.depth() => Some(Obstacle::InTransaction),
            Some(idle) => Some(Obstacle::NotAsking(idle.consumer.request.id.clone())),
            None => eligible()
                .find(|it| has_waiting && it.consumer.outbox.is_backed_up())
                .map(|it| Obstacle::NotReading(it.consumer.request.id.clone())),
        }
    }
}
