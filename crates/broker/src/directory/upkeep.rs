//! Keeps what exists in line with the rules: when they change, and as time passes.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::{Destination, Millis};

use super::Directory;
use crate::broker::Shared;
use crate::config::millis;
use crate::drops::DropCause;
use crate::effects::Effects;
use crate::queue::{Queue, Role};
use crate::rules::Rules;

/// Keeps the look at idle topics, during which commits wait, to about a millisecond.
const TOPICS_PER_TICK: usize = 2000;

impl Directory {
    /// Each connection closes its own consumers that the new rules forbid.
    pub(crate) fn apply(&mut self, shared: &Shared, rules: Arc<Rules>, effects: &mut Effects) {
        let old = mem::replace(&mut self.rules, rules.clone());
        for queue in self.backlogs() {
            queue.set_policy(self.policy_of(&queue.destination), effects);
            if queue.role != Role::Queue {
                continue;
            }
            if let Some((topic, _)) = old.virtual_topic(&queue.destination) {
                self.remove_feed(&topic, &queue);
            }
            self.feed_from_virtual_topic(shared, &queue);
            self.regroup_roaming(&queue, effects);
        }
        for topic in Vec::from_iter(self.topics.keys().cloned()) {
            self.fit_topic(shared, &topic, effects);
        }
        for destination in &rules.destinations {
            self.make(shared, destination, effects);
        }
        shared.demand.note();
        shared.routes_version.fetch_add(1, SeqCst);
    }

    /// Whether a destination stays however idle it is.
    pub(super) fn is_kept(&self, destination: &Destination) -> bool {
        self.presence.has_producer(destination) || self.rules.destinations.contains(destination)
    }

    /// Removes a queue that is idle, or a durable subscription that is abandoned, unless it has come to life since.
    pub(crate) fn retire(&mut self, shared: &Shared, queue: &Arc<Queue>, now: Millis, effects: &mut Effects) {
        if queue.role == Role::Queue && self.is_kept(&queue.destination) {
            return queue.touch();
        }
        let Some(dropped) = queue.retire(now) else { return };
        if queue.role == Role::Durable {
            self.remove_durables(shared, |known| Arc::ptr_eq(known, queue), "as abandoned", effects);
            effects.count_drops(&queue.destination, DropCause::Abandoned, dropped);
        } else {
            tracing::info!(destination = ?queue.destination.to_string(), "removed as idle");
            self.discard(shared, queue, effects);
        }
    }

    /// An unused topic has nothing to lose, so it is enough to find it so at the start and at the end of its idle time.
    pub(crate) fn forget_idle_topics(&mut self, shared: &Shared, now: Millis, effects: &mut Effects) {
        let due = self.topics.iter().filter(|(_, topic)| topic.check_at.is_some_and(|time| time <= now));
        for name in Vec::from_iter(due.map(|(name, _)| name.clone()).take(TOPICS_PER_TICK)) {
            let (is_unused, patience) = (self.is_unused(&name), self.rules.policy(&name).remove_idle_after);
            let Some(topic) = self.topics.get_mut(&name) else { continue };
            topic.check_at = patience.map(|patience| now.saturating_add(millis(patience)));
            if mem::replace(&mut topic.was_unused, is_unused) && is_unused {
                self.forget_topic(shared, &name, effects);
            }
        }
    }
}
