//! What an operator sees of a consumer.

use std::time::Duration;

use towline_message::Millis;

use super::Consumer;
use crate::config::has_passed;
use crate::operator::{BacklogStatus, ConsumerStatus, Obstacle};
use crate::queue::Queue;

/// A consumer or a backlog that has not moved for this long is worth explaining.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

impl Consumer {
    pub(crate) fn held(&self) -> usize {
        self.state.lock().window.len()
    }

    pub(crate) fn prefetch(&self) -> usize {
        self.state.lock().window.prefetch()
    }

    /// What is wrong with it, if it holds messages and has stopped acknowledging.
    pub(crate) fn hindrance(&self, now: Millis) -> Option<Obstacle> {
        let state = self.state.lock();
        state.quiet_since.filter(|since| has_passed(PATIENCE, *since, now))?;
        let id = self.request.id.clone();
        Some(match state.window.has_room() {
            _ if self.outbox.is_backed_up() => Obstacle::NotReading(id),
            false if state.window.prefetch() > 0 => Obstacle::FullPrefetch(id),
            _ => Obstacle::Unacknowledged(id),
        })
    }

    pub(crate) fn status(&self, status_of: impl FnOnce(&Queue) -> BacklogStatus) -> ConsumerStatus {
        let (request, state) = (&self.request, self.state.lock());
        let status = ConsumerStatus {
            id: request.id.clone(),
            client_id: self.client.client_id.clone(),
            user: self.client.user.clone(),
            destination: request.destination.clone(),
            selector: request.selector().cloned(),
            durable_name: request.durable_name().cloned(),
            is_browser: request.browser,
            is_exclusive: request.exclusive,
            is_link: request.relay.is_some() || self.client.is_link,
            priority: request.priority,
            prefetch: state.window.prefetch() as u64,
            held: state.window.len() as u64,
            dispatched: state.window.total(),
            quiet_since: state.quiet_since,
            subscription: None,
        };
        let subscription = state.sources.iter().find(|queue| queue.role.is_subscription()).cloned();
        // A queue is locked before its consumers.
        drop(state);
        ConsumerStatus { subscription: subscription.as_deref().map(status_of), ..status }
    }
}
