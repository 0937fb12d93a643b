//! Status, as far as the operator may see it. Lists are in order of name, or else of age.
//!
//! The directory is locked only to list what there is. Each backlog is then looked at on its own.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::{Destination, Text};

use super::{
    BacklogStatus, BranchStatus, ConnectionStatus, ConsumerStatus, Obstacle, Operator, OperatorError, Outcome,
    Overview, QueueStatus, Stored, SubscriptionStatus, TopicStatus,
};
use crate::HashMap;
use crate::advisory::is_advisory;
use crate::catalog::SubscriptionName;
use crate::directory::{QueueEntry, SubscriptionEntry, TopicEntry};
use crate::queue::Queue;

/// How many backlogs' first messages are read from the store between two commits.
const PEEKS_PER_ERRAND: usize = 16;

impl Operator {
    /// The whole broker, which anyone may see.
    pub fn overview(&self) -> Overview {
        let shared = &*self.shared;
        let directory = shared.directory.read();
        // Under the lock, so that a backlog which ends meanwhile counts exactly once.
        let (counts, depth) = directory.totals();
        let (consumers, producers) = (directory.consumers().len() as u64, directory.producers().len() as u64);
        drop(directory);
        let (connections, total_connections) = shared.roster.lock().counts();
        Overview {
            name: shared.config.name.clone(),
            id: shared.config.id.clone(),
            started_at: shared.started_at,
            now: shared.clock.now(),
            counts,
            depth,
            connections,
            total_connections,
            consumers,
            producers,
            memory_bytes: shared.memory.used() as u64,
            memory_limit_bytes: shared.memory.limit() as u64,
            store_bytes: shared.store_bytes.load(SeqCst),
            store_limit_bytes: shared.config.store_limit_bytes,
            is_at_store_limit: shared.at_store_limit.load(SeqCst),
            is_disk_full: shared.disk_full.load(SeqCst),
            dropped: shared.drops.lock().totals.clone(),
            syncs: shared.syncs.lock().clone(),
        }
    }

    /// Queues and temporary queues.
    pub fn queues(&self) -> Vec<QueueStatus> {
        let mut entries = self.shared.directory.read().queue_entries();
        entries.retain(|entry| self.sees(&entry.queue.destination));
        entries.sort_unstable_by(|one, other| one.queue.destination.cmp(&other.queue.destination));
        entries.into_iter().map(|entry| self.queue_status(entry)).collect()
    }

    /// One queue.
    pub fn queue(&self, destination: &Destination) -> Outcome<QueueStatus> {
        let queue = self.find_queue(destination)?;
        let entry = self.shared.directory.read().queue_entry(&queue);
        Ok(self.queue_status(entry))
    }

    /// Topics and temporary topics, without the advisories.
    pub fn topics(&self) -> Vec<TopicStatus> {
        let mut entries = self.shared.directory.read().topic_entries();
        entries.retain(|entry| self.sees(&entry.status.destination));
        entries.sort_unstable_by(|one, other| one.status.destination.cmp(&other.status.destination));
        entries.into_iter().map(TopicEntry::complete).collect()
    }

    /// One topic.
    pub fn topic(&self, destination: &Destination) -> Outcome<TopicStatus> {
        self.check_sight(destination)?;
        let entry = self.shared.directory.read().topic_entry(destination);
        entry.map(TopicEntry::complete).ok_or_else(|| OperatorError::not_found(destination))
    }

    /// Durable subscriptions.
    pub fn subscriptions(&self) -> Vec<SubscriptionStatus> {
        let mut entries = self.shared.directory.read().subscription_entries();
        entries.retain(|entry| self.sees(&entry.subscription.topic));
        entries.sort_unstable_by(|one, other| one.subscription.cmp(&other.subscription));
        entries.into_iter().map(|entry| self.subscription_status(entry)).collect()
    }

    /// One durable subscription.
    pub fn subscription(&self, client_id: Text, name: Text) -> Outcome<SubscriptionStatus> {
        let name = SubscriptionName { client_id, name };
        let (backlog, entries) = (self.find_subscription(&name)?, self.shared.directory.read().subscription_entries());
        let entry = entries.into_iter().find(|entry| Arc::ptr_eq(&entry.queue, &backlog));
        entry.map(|entry| self.subscription_status(entry)).ok_or_else(|| OperatorError::not_found(name))
    }

    /// Consumers and browsers, but for those of advisories.
    pub fn consumers(&self) -> Vec<ConsumerStatus> {
        let consumers = self.shared.directory.read().consumers();
        let seen = consumers.iter().filter(|consumer| self.sees(&consumer.request.destination));
        seen.map(|consumer| consumer.status(|queue| self.backlog_status(queue))).collect()
    }

    /// All connections, or those of its own user if it does not see everything.
    pub fn connections(&self) -> Vec<ConnectionStatus> {
        let directory = self.shared.directory.read();
        let (consumers, producers) = (directory.consumers(), directory.producers());
        drop(directory);
        let mut counts = HashMap::<&Text, (u64, u64)>::default();
        consumers.iter().for_each(|consumer| counts.entry(&consumer.client.connection_id).or_default().0 += 1);
        producers.iter().for_each(|producer| counts.entry(&producer.connection).or_default().1 += 1);

        let mut connections = self.shared.roster.lock().statuses();
        connections
            .retain(|it| self.oversees() || (it.identity.user.is_some() && it.identity.user.as_ref() == self.user()));
        connections.sort_unstable_by_key(|it| (it.connected_at, it.identity.connection_id.clone()));
        for it in &mut connections {
            (it.consumers, it.producers) = counts.get(&it.identity.connection_id).copied().unwrap_or_default();
        }
        connections
    }

    /// The XA branches in doubt.
    pub async fn branches(&self) -> Outcome<Vec<BranchStatus>> {
        self.check_oversight()?;
        self.errand(|committer| committer.branches().map(Ok)).await
    }

    /// What the schedule holds.
    pub async fn scheduled(&self) -> Outcome<Stored> {
        self.check_oversight()?;
        self.errand(|committer| committer.scheduled().map(Ok)).await
    }

    /// Finds out how old the messages are that only the store has. It reads only for backlogs that have changed.
    pub async fn refresh_ages(&self) -> Outcome<()> {
        let mut backlogs = self.shared.directory.read().backlogs();
        backlogs.retain(|queue| queue.has_unknown_age() && self.sees(&queue.destination));
        for some in backlogs.chunks(PEEKS_PER_ERRAND).map(<[_]>::to_vec) {
            self.errand(move |committer| some.iter().try_for_each(|queue| committer.peek(queue)).map(Ok)).await?;
        }
        Ok(())
    }

    pub(super) fn find_queue(&self, destination: &Destination) -> Outcome<Arc<Queue>> {
        self.check_sight(destination)?;
        let queue = self.shared.directory.read().existing_queue(destination);
        queue.ok_or_else(|| OperatorError::not_found(destination))
    }

    pub(super) fn find_subscription(&self, name: &SubscriptionName) -> Outcome<Arc<Queue>> {
        let backlog = self.shared.directory.read().durable_backlog(name);
        backlog.filter(|queue| self.sees(&queue.destination)).ok_or_else(|| OperatorError::not_found(name))
    }

    /// Comes before the look-up, so that a refusal does not tell whether the destination exists.
    fn check_sight(&self, destination: &Destination) -> Outcome<()> {
        if self.sees(destination) { Ok(()) } else { Err(self.lacks(&format!("a right on {destination}"))) }
    }

    fn queue_status(&self, QueueEntry { queue, producers }: QueueEntry) -> QueueStatus {
        QueueStatus {
            destination: queue.destination.clone(),
            backlog: self.backlog_status(&queue),
            producers,
            is_paused: queue.is_paused(),
            has_dead_letters: self.rules.is_dead_letter_queue(&queue.destination),
        }
    }

    fn subscription_status(
        &self,
        SubscriptionEntry { subscription, queue, is_link }: SubscriptionEntry,
    ) -> SubscriptionStatus {
        SubscriptionStatus { subscription, backlog: self.backlog_status(&queue), is_link }
    }

    fn backlog_status(&self, queue: &Queue) -> BacklogStatus {
        let mut status = queue.status(self.shared.clock.now());
        let store_is_full = self.shared.at_store_limit.load(SeqCst) || self.shared.disk_full.load(SeqCst);
        let is_held_up = store_is_full && status.store_bytes > 0 && !is_advisory(&queue.destination);
        if is_held_up || queue.is_full(false) || queue.is_full(true) {
            status.obstacles.push(Obstacle::FlowControl);
        }
        status
    }
}
