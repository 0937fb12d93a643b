//! Who is connected, consuming and producing, and telling those who subscribe to that.

use std::collections::BTreeMap;
use std::sync::Arc;

use towline_message::{Destination, DestinationKind, Message, ProducerId, Text};
use towline_selector::Scope;
use towline_store::Position;

use super::Directory;
use super::route::Feed;
use crate::HashMap;
use crate::advisory::{Channel, News, Subject, is_advisory, topics_under};
use crate::broker::Shared;
use crate::catalog::SubscriptionName;
use crate::client::Producer;
use crate::consumer::{Consumer, ConsumerKey};
use crate::drops::DropCause;
use crate::effects::Effects;
use crate::queue::Waiting;
use crate::roster::Identity;
use crate::rules::Right;

/// What a late subscriber has to be told.
#[derive(Default)]
pub(super) struct Presence {
    connections: BTreeMap<Text, Arc<Identity>>,
    /// By the name or pattern that they gave.
    consumers: HashMap<Destination, BTreeMap<ConsumerKey, Arc<Consumer>>>,
    /// The patterns among those.
    patterns: crate::HashSet<Destination>,
    producers: HashMap<Destination, BTreeMap<u64, ProducerId>>,
}

impl Presence {
    pub(super) fn has_producer(&self, destination: &Destination) -> bool {
        self.producers.contains_key(destination)
    }

    pub(super) fn count_producers(&self, destination: &Destination) -> u64 {
        self.producers.get(destination).map_or(0, |producers| producers.len() as u64)
    }

    /// Each producer with its key, once for each member of its destination.
    pub(super) fn producers(&self) -> impl Iterator<Item = (&u64, &ProducerId)> {
        self.producers.values().flatten()
    }

    /// Each consumer, once for each member of its destination.
    pub(super) fn consumers(&self) -> impl Iterator<Item = (&Destination, &Arc<Consumer>)> {
        self.consumers.iter().flat_map(|(member, consumers)| consumers.values().map(move |consumer| (member, consumer)))
    }

    /// Those of the patterns that cover it count too.
    fn count_consumers(&self, about: &Destination) -> usize {
        let wider = self.patterns.iter().filter(|pattern| *pattern != about && pattern.covers(about));
        wider.chain([about]).filter_map(|name| self.consumers.get(name)).map(BTreeMap::len).sum()
    }
}

impl Directory {
    pub(crate) fn add_connection(&mut self, shared: &Shared, who: &Arc<Identity>, effects: &mut Effects) {
        self.presence.connections.insert(who.connection_id.clone(), who.clone());
        self.advise(shared, Channel::Connections, || Subject::Connected(who.clone()).into(), effects);
    }

    pub(crate) fn remove_connection(&mut self, shared: &Shared, who: &Arc<Identity>, effects: &mut Effects) {
        self.presence.connections.remove(&who.connection_id);
        self.advise(shared, Channel::Connections, || Subject::Disconnected(who.clone()).into(), effects);
    }

    pub(crate) fn add_producer(&mut self, shared: &Shared, producer: &Producer, effects: &mut Effects) {
        for member in producer.members.iter().filter(|member| !is_advisory(member)) {
            let count = join(&mut self.presence.producers, member, producer.key, producer.id.clone());
            let news = || News::of_producers(Subject::ProducerOpened(producer.id.clone(), member.clone()), count);
            self.advise(shared, Channel::Producers(member), news, effects);
        }
    }

    pub(crate) fn remove_producer(&mut self, shared: &Shared, producer: &Producer, effects: &mut Effects) {
        for member in producer.members.iter().filter(|member| !is_advisory(member)) {
            let count = part(&mut self.presence.producers, member, &producer.key);
            let news = || News::of_producers(Subject::ProducerClosed(producer.id.clone()), count);
            self.advise(shared, Channel::Producers(member), news, effects);
        }
    }

    pub(super) fn advise_opened(&mut self, shared: &Shared, consumer: &Arc<Consumer>, effects: &mut Effects) {
        for member in consumer.members.iter().filter(|member| !is_advisory(member)) {
            join(&mut self.presence.consumers, member, consumer.key, consumer.clone());
            note_demand(shared, member);
            self.presence.patterns.extend(member.is_pattern().then(|| member.clone()));
            self.advise(
                shared,
                Channel::Consumers(member),
                || opened(consumer, self.presence.count_consumers(member)),
                effects,
            );
        }
    }

    pub(super) fn advise_closed(&mut self, shared: &Shared, consumer: &Consumer, effects: &mut Effects) {
        for member in consumer.members.iter().filter(|member| !is_advisory(member)) {
            if part(&mut self.presence.consumers, member, &consumer.key) == 0 {
                self.presence.patterns.remove(member);
            }
            note_demand(shared, member);
            let news = || {
                News::of_consumers(
                    Subject::ConsumerClosed(consumer.request.id.clone()),
                    self.presence.count_consumers(member),
                )
            };
            self.advise(shared, Channel::Consumers(member), news, effects);
        }
    }

    pub(super) fn advise_unsubscribed(
        &self,
        shared: &Shared,
        name: &SubscriptionName,
        topics: &Destination,
        effects: &mut Effects,
    ) {
        for topic in topics.members().iter().filter(|topic| !is_advisory(topic)) {
            let subject = || Subject::Unsubscribed { client_id: name.client_id.clone(), name: name.name.clone() };
            self.advise(
                shared,
                Channel::Consumers(topic),
                || News::of_consumers(subject(), self.presence.count_consumers(topic)),
                effects,
            );
        }
    }

    pub(super) fn advise_existence(&self, shared: &Shared, about: &Destination, exists: bool, effects: &mut Effects) {
        self.advise(shared, Channel::Destinations(about.kind), || existence(about, exists), effects);
    }

    pub(crate) fn advise_fate(&self, shared: &Shared, channel: Channel, message: &Message, effects: &mut Effects) {
        self.advise(shared, channel, || News::of_message(message), effects);
    }

    /// Advisories stay in memory, so a subscriber that is too far behind misses some.
    fn advise(&self, shared: &Shared, channel: Channel, news: impl FnOnce() -> News, effects: &mut Effects) {
        if self.feeds.advisories.is_empty() {
            return;
        }
        let topic = channel.topic();
        let feeds = self.feeds_of(&topic);
        if feeds.is_empty() {
            return;
        }
        let advisory = news().publish(topic, shared);
        for feed in feeds {
            if feed.queue.is_swamped() {
                effects.count_drops(&feed.queue.destination, DropCause::SlowSubscriber, 1);
            } else {
                deliver(feed, advisory.clone(), effects);
            }
        }
    }

    /// Tells a new subscription of what is there already.
    pub(super) fn brief(&self, shared: &Shared, consumer: &Consumer, feed: &Feed, effects: &mut Effects) {
        let members = || consumer.members.iter().filter(|member| is_advisory(member));
        let may_want = |segment| members().any(|member| member.overlaps(&topics_under(segment)));
        let wanted = |channel: Channel| {
            let is_covered = |topic: &Destination| members().any(|member| member.covers(topic));
            Some(channel.topic())
                .filter(|topic| is_covered(topic) && self.rules.allows(&consumer.client, Right::Read, topic))
        };
        let mut tell = |topic: &Destination, news: News| deliver(feed, news.publish(topic.clone(), shared), effects);

        if let Some(topic) = wanted(Channel::Connections) {
            self.presence.connections.values().for_each(|who| tell(&topic, Subject::Connected(who.clone()).into()));
        }
        for kind in DestinationKind::ALL {
            let Some(topic) = wanted(Channel::Destinations(kind)) else { continue };
            let queues = self.queues.keys().filter(|queue| !queue.kind.is_temporary());
            let all = queues.chain(self.topics.keys()).chain(self.owners.keys());
            all.filter(|about| about.kind == kind).for_each(|about| tell(&topic, existence(about, true)));
        }
        for (about, producers) in may_want("Producer").then_some(&self.presence.producers).into_iter().flatten() {
            let Some(topic) = wanted(Channel::Producers(about)) else { continue };
            let subjects = producers.values().map(|id| Subject::ProducerOpened(id.clone(), about.clone()));
            subjects.for_each(|subject| tell(&topic, News::of_producers(subject, producers.len())));
        }
        for (about, consumers) in may_want("Consumer").then_some(&self.presence.consumers).into_iter().flatten() {
            let Some(topic) = wanted(Channel::Consumers(about)) else { continue };
            let count = self.presence.count_consumers(about);
            consumers.values().for_each(|consumer| tell(&topic, opened(consumer, count)));
        }
    }
}

fn note_demand(shared: &Shared, member: &Destination) {
    if !member.kind.is_temporary() {
        shared.demand.note();
    }
}

pub(super) fn existence(about: &Destination, exists: bool) -> News {
    if exists { Subject::Made(about.clone()) } else { Subject::Removed(about.clone()) }.into()
}

fn opened(consumer: &Consumer, count: usize) -> News {
    News::of_consumers(Subject::ConsumerOpened(consumer.client.clone(), consumer.request.clone()), count)
}

fn deliver(feed: &Feed, (advisory, sequence): (Waiting, u64), effects: &mut Effects) {
    if feed.takes(&Scope::new(&advisory.message, 0), None) {
        feed.queue.arrive(Position { rank: feed.queue.rank_of(&advisory.message), sequence }, advisory, effects);
    }
}

/// Returns how many the destination has then.
fn join<K: Ord, V>(all: &mut HashMap<Destination, BTreeMap<K, V>>, member: &Destination, key: K, value: V) -> usize {
    let present = all.entry(member.clone()).or_default();
    present.insert(key, value);
    present.len()
}

/// Returns how many the destination has left.
fn part<K: Ord, V>(all: &mut HashMap<Destination, BTreeMap<K, V>>, member: &Destination, key: &K) -> usize {
    let left = all.get_mut(member).map_or(0, |present| {
        present.remove(key);
        present.len()
    });
    if left == 0 {
        all.remove(member);
    }
    left
}
