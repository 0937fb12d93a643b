//! Lists what exists, for an operator.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use towline_message::{Destination, DestinationKind, ProducerId};

use super::Directory;
use crate::advisory::is_advisory;
use crate::consumer::Consumer;
use crate::links::Subscription;
use crate::operator::{Counts, TopicStatus};
use crate::queue::{Queue, Role};

pub(crate) struct QueueEntry {
    pub(crate) queue: Arc<Queue>,
    pub(crate) producers: u64,
}

pub(crate) struct SubscriptionEntry {
    pub(crate) subscription: Subscription,
    pub(crate) queue: Arc<Queue>,
    pub(crate) is_link: bool,
}

/// A topic's status, but for what its present subscriptions add.
pub(crate) struct TopicEntry {
    pub(crate) status: TopicStatus,
    subscriptions: Vec<Arc<Queue>>,
}

impl TopicEntry {
    pub(crate) fn complete(mut self) -> TopicStatus {
        for figures in self.subscriptions.iter().map(|queue| queue.figures()) {
            self.status.counts += Counts { enqueued: 0, ..figures.counts };
            self.status.depth += figures.depth;
            self.status.in_flight += figures.in_flight;
            self.status.memory_bytes += figures.memory_bytes;
        }
        self.status
    }
}

impl Directory {
    pub(crate) fn queue_entries(&self) -> Vec<QueueEntry> {
        self.queues.values().map(|queue| self.queue_entry(queue)).collect()
    }

    pub(crate) fn queue_entry(&self, queue: &Arc<Queue>) -> QueueEntry {
        QueueEntry { queue: queue.clone(), producers: self.presence.count_producers(&queue.destination) }
    }

    pub(crate) fn topic_entries(&self) -> Vec<TopicEntry> {
        self.topics.keys().chain(self.owners.keys()).filter_map(|name| self.topic_entry(name)).collect()
    }

    pub(crate) fn topic_entry(&self, name: &Destination) -> Option<TopicEntry> {
        let counts = match self.topics.get(name) {
            Some(topic) => Counts { enqueued: topic.published.load(Relaxed), ..topic.past },
            None if name.kind == DestinationKind::TempTopic && self.owners.contains_key(name) => Counts::default(),
            None => return None,
        };
        let feeds = self.feeds_of(name);
        let subscriptions = || feeds.iter().map(|feed| &feed.queue).filter(|queue| queue.role.is_subscription());
        let status = TopicStatus {
            destination: name.clone(),
            counts,
            depth: 0,
            in_flight: 0,
            memory_bytes: 0,
            subscriptions: subscriptions().count() as u64,
            producers: self.presence.count_producers(name),
        };
        let subscriptions = subscriptions().filter(|queue| queue.destination == *name).cloned().collect();
        Some(TopicEntry { status, subscriptions })
    }

    pub(crate) fn subscription_entries(&self) -> Vec<SubscriptionEntry> {
        let entries = self.durable.iter().map(|(name, durable)| SubscriptionEntry {
            subscription: durable.terms.describe(name),
            queue: durable.queue.clone(),
            is_link: durable.relay.is_some() || name.is_of_a_link(),
        });
        entries.collect()
    }

    /// Each once, the oldest first.
    pub(crate) fn consumers(&self) -> Vec<Arc<Consumer>> {
        let by_age = BTreeMap::from_iter(self.presence.consumers().map(|(_, consumer)| (consumer.key, consumer)));
        by_age.into_values().cloned().collect()
    }

    /// Each once, the oldest first.
    pub(crate) fn producers(&self) -> Vec<ProducerId> {
        BTreeMap::from_iter(self.presence.producers()).into_values().cloned().collect()
    }

    /// The counts of all destinations, past and present, and how many messages there are.
    pub(crate) fn totals(&self) -> (Counts, u64) {
        let (mut counts, mut depth) = (self.past, 0);
        counts.enqueued += self.topics.values().map(|topic| topic.published.load(Relaxed)).sum::<u64>();
        for queue in self.backlogs.values().filter(|queue| is_counted(queue)) {
            let figures = queue.figures();
            counts += share_of_totals(queue, figures.counts);
            depth += figures.depth;
        }
        (counts, depth)
    }

    /// Keeps the counts of a backlog that ends, so that totals never fall.
    pub(super) fn remember_counts(&mut self, queue: &Queue) {
        if is_counted(queue) {
            let counts = share_of_totals(queue, queue.figures().counts);
            self.past += counts;
            self.topics.get_mut(&queue.destination).into_iter().for_each(|topic| topic.past += counts);
        }
    }
}

fn is_counted(queue: &Queue) -> bool {
    match queue.role {
        Role::Queue | Role::TempQueue => true,
        Role::Durable | Role::Subscriber => !is_advisory(&queue.destination),
        Role::Browser | Role::History | Role::Schedule => false,
    }
}

/// A published message came in once, to its topic.
fn share_of_totals(queue: &Queue, counts: Counts) -> Counts {
    if queue.role.is_subscription() { Counts { enqueued: 0, ..counts } } else { counts }
}
