//! Topics, and the feeds that collect from them.
//!
//! A topic holds nothing but its history, so it is remembered only for advisories, counts and retroactive consumers.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::{Destination, Millis};
use towline_selector::Scope;

use super::Directory;
use super::route::Feed;
use super::trie::Trie;
use crate::advisory::is_advisory;
use crate::broker::Shared;
use crate::effects::Effects;
use crate::error::Error;
use crate::operator::Counts;
use crate::queue::{Queue, Role};
use crate::rules::Right;

#[derive(Default)]
pub(super) struct Topic {
    /// Its latest messages, if its policy keeps any.
    pub(super) history: Option<Arc<Queue>>,
    /// When to look next whether it is in use, if it may be removed.
    pub(super) check_at: Option<Millis>,
    /// Whether it was unused at the last look.
    pub(super) was_unused: bool,
    pub(super) published: Arc<AtomicU64>,
    /// The counts of its subscriptions that have ended.
    pub(super) past: Counts,
}

/// The feeds by the patterns that they collect from.
#[derive(Default)]
pub(super) struct Feeds {
    topics: Trie<Feed>,
    temporary: Trie<Feed>,
    /// Apart, so that `>` does not wake the advisories, and so that it is quick to see that nobody listens.
    pub(super) advisories: Trie<Feed>,
}

impl Feeds {
    fn of(&self, topic: &Destination) -> &Trie<Feed> {
        match topic.kind.is_temporary() {
            true => &self.temporary,
            false if is_advisory(topic) => &self.advisories,
            false => &self.topics,
        }
    }

    fn of_mut(&mut self, topic: &Destination) -> &mut Trie<Feed> {
        match topic.kind.is_temporary() {
            true => &mut self.temporary,
            false if is_advisory(topic) => &mut self.advisories,
            false => &mut self.topics,
        }
    }
}

impl Directory {
    pub(super) fn add_feed(&mut self, shared: &Shared, topic: &Destination, feed: Feed) {
        self.feeds.of_mut(topic).insert(&topic.name, feed);
        shared.routes_version.fetch_add(1, SeqCst);
    }

    pub(super) fn remove_feed(&mut self, topic: &Destination, queue: &Arc<Queue>) {
        self.feeds.of_mut(topic).remove(&topic.name, &|feed| Arc::ptr_eq(&feed.queue, queue));
    }

    /// The feeds that may collect from a topic, one for each queue.
    pub(super) fn feeds_of(&self, topic: &Destination) -> Vec<&Feed> {
        let mut feeds = self.feeds.of(topic).matches(&topic.name);
        feeds.retain(|feed| feed.reader.as_ref().is_none_or(|reader| self.rules.allows(reader, Right::Read, topic)));
        feeds.sort_by_key(|feed| feed.queue.list);
        feeds.dedup_by_key(|feed| feed.queue.list);
        feeds
    }

    pub(super) fn feed_from_virtual_topic(&mut self, shared: &Shared, queue: &Arc<Queue>) {
        if let Some((topic, rule)) = self.rules.virtual_topic(&queue.destination) {
            let feed = Feed { on_demand: rule.selector_aware, ..Feed::unfiltered(queue.clone()) };
            self.add_feed(shared, &topic, feed);
        }
    }

    /// At the limit, the topics that nobody would miss make way.
    pub(super) fn make_room_for_topic(&mut self, shared: &Shared, effects: &mut Effects) -> Result<(), Error> {
        let limit = self.rules.limits.destinations;
        if self.topics.len() >= limit {
            let unused = self.topics.keys().filter(|topic| self.is_unused(topic)).cloned().collect::<Vec<_>>();
            unused.iter().for_each(|topic| self.forget_topic(shared, topic, effects));
        }
        Error::check_limit(self.topics.len(), limit, "topics in use")
    }

    pub(super) fn add_topic(&mut self, shared: &Shared, topic: &Destination, effects: &mut Effects) {
        self.fit_topic(shared, topic, effects);
        self.advise_existence(shared, topic, true, effects);
    }

    pub(super) fn forget_topic(&mut self, shared: &Shared, topic: &Destination, effects: &mut Effects) {
        let Topic { history, published, .. } = self.topics.remove(topic).unwrap_or_default();
        self.past.enqueued += published.load(SeqCst);
        history.into_iter().for_each(|history| self.discard(shared, &history, effects));
        shared.routes_version.fetch_add(1, SeqCst);
        self.advise_existence(shared, topic, false, effects);
    }

    /// Has a topic follow its policy, which may give it a history or take that away.
    pub(super) fn fit_topic(&mut self, shared: &Shared, topic: &Destination, effects: &mut Effects) {
        let policy = self.rules.policy(topic);
        let mut history = self.topics.get_mut(topic).and_then(|topic| topic.history.take());
        if policy.retention.is_some() {
            history.get_or_insert_with(|| self.new_backlog(shared, topic, Role::History));
        } else if let Some(unwanted) = history.take() {
            self.discard(shared, &unwanted, effects);
        }
        let known = self.topics.entry(topic.clone()).or_default();
        (known.history, known.check_at, known.was_unused) = (history, policy.remove_idle_after.map(|_| 0), false);
    }

    pub(super) fn is_unused(&self, topic: &Destination) -> bool {
        self.topics.get(topic).and_then(|topic| topic.history.as_ref()).is_none_or(|history| history.depth() == 0)
            && !self.is_kept(topic)
            && self.feeds.of(topic).matches(&topic.name).is_empty()
    }

    /// Gives a new subscription the histories of the topics that it covers, in the order they were sent.
    pub(super) fn recall(&self, members: &[Destination], feed: &Feed, effects: &mut Effects) {
        let is_readable =
            |topic| feed.reader.as_ref().is_none_or(|reader| self.rules.allows(reader, Right::Read, topic));
        let covered = self.topics.iter().filter(|(name, _)| members.iter().any(|member| member.covers(name)));
        let histories = covered.filter(|(name, _)| is_readable(name)).filter_map(|(_, topic)| topic.history.as_ref());
        for (mut position, waiting) in histories.flat_map(|history| history.in_memory()) {
            if feed.takes(&Scope::new(&waiting.message, 0), None) {
                position.rank = feed.queue.rank_of(&waiting.message);
                feed.queue.arrive(position, waiting, effects);
            }
        }
    }
}
