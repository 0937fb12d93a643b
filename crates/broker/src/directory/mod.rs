//! Which destinations and subscriptions exist, and who consumes from them.
//!
//! Changes to the catalog are posted to the committer while the directory is still locked. So a queue's record always
//! reaches the store before its messages do.

mod consumers;
mod durable;
mod route;
mod temporary;
mod trie;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::{Destination, DestinationKind, Text};
use towline_store::{List, ListSummary};

use self::durable::Durable;
use self::route::{Feed, Leg, Route};
pub(crate) use self::route::{Keep, Parcel, Parcels, Routes};
use self::trie::Trie;
use crate::HashMap;
use crate::broker::Shared;
use crate::catalog::{self, Catalog, SubscriptionName};
use crate::committer::Job;
use crate::consumer::{Consumer, ConsumerKey};
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::queue::{Backlog, Queue, Role};
use crate::record::Table;

const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct Directory {
    /// Queues and temporary queues.
    queues: HashMap<Destination, Arc<Queue>>,
    /// Every backlog, those of subscriptions included.
    backlogs: BTreeMap<List, Arc<Queue>>,
    /// What topics feed: subscriptions, and the queues of virtual topics.
    topics: Trie<Feed>,
    temp_topics: Trie<Feed>,
    durable: HashMap<SubscriptionName, Durable>,
    /// The connection that owns each temporary destination.
    owners: HashMap<Destination, Text>,
    /// Consumers of queue patterns, which get new queues too.
    roaming: BTreeMap<ConsumerKey, Arc<Consumer>>,
    /// Consumers of advisories.
    watchers: BTreeMap<ConsumerKey, Arc<Consumer>>,
}

impl Directory {
    pub(crate) fn recover(
        &mut self,
        shared: &Shared,
        catalog: Catalog,
        lists: &[ListSummary],
    ) -> Result<(), towline_store::Error> {
        let mut unclaimed: HashMap<List, &ListSummary> = lists.iter().map(|summary| (summary.list, summary)).collect();
        let end = shared.next_position();
        let mut queue = |list, destination, role| {
            let stored = unclaimed.remove(&list).map(|summary| Backlog::stored(end, summary.next_expiration));
            Queue::new(list, destination, role, stored.unwrap_or_default(), &shared.memory)
        };
        for (list, destination) in catalog.queues {
            self.add_queue(shared, &queue(list, destination, Role::Queue));
        }
        for (list, name, terms) in catalog.subscriptions {
            let queue = queue(list, terms.topic.clone(), Role::Durable);
            self.add_durable(shared, name, terms, queue).map_err(|error| towline_store::Error::Failed(error.into()))?;
        }
        for summary in unclaimed.values() {
            tracing::warn!(
                "list {} has {} messages but no destination; they are left as they are",
                summary.list.0,
                summary.entries
            );
        }
        Ok(())
    }

    pub(crate) fn backlogs(&self) -> Vec<Arc<Queue>> {
        self.backlogs.values().cloned().collect()
    }

    /// The queue of that name, made if need be.
    pub(crate) fn queue(&mut self, shared: &Shared, destination: &Destination, effects: &mut Effects) -> Arc<Queue> {
        if let Some(queue) = self.queues.get(destination) {
            return queue.clone();
        }
        let queue = new_queue(shared, destination, Role::Queue);
        shared.mailbox.post_one(Job::Change(vec![catalog::put_queue(queue.list, destination)]));
        self.add_queue(shared, &queue);
        for consumer in self.roaming.values().filter(|consumer| consumers::roams_to(consumer, destination)) {
            queue.attach(consumer, effects);
        }
        queue
    }

    fn add_queue(&mut self, shared: &Shared, queue: &Arc<Queue>) {
        self.queues.insert(queue.destination.clone(), queue.clone());
        self.backlogs.insert(queue.list, queue.clone());
        if let Some(topic) = virtual_topic(&queue.destination) {
            self.add_feed(shared, &topic, Feed::unfiltered(queue.clone()));
        }
    }

    /// Makes a destination. A topic needs no making.
    pub(crate) fn create(
        &mut self,
        shared: &Shared,
        members: &[Destination],
        connection: &Text,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        check_names(members)?;
        for member in members {
            match member.kind {
                DestinationKind::Queue => drop(self.queue(shared, member, effects)),
                DestinationKind::Topic => {}
                _ => self.create_temporary(shared, member, connection, effects)?,
            }
        }
        Ok(())
    }

    /// Destroys, with their messages, the destinations that `pattern` covers. None of them may have a consumer.
    pub(crate) fn destroy(
        &mut self,
        shared: &Shared,
        pattern: &Destination,
        connection: &Text,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let doomed: Vec<Arc<Queue>> = match self.queues.get(pattern) {
            Some(queue) if !pattern.is_pattern() => vec![queue.clone()],
            None if pattern.kind.is_temporary() => Vec::new(),
            _ => self.backlogs.values().filter(|queue| pattern.covers(&queue.destination)).cloned().collect(),
        };
        let listening = if pattern.kind.is_queue() { Vec::new() } else { self.feeds(pattern).matches(&pattern.name) };
        let subscriptions = listening.iter().map(|feed| &feed.queue).filter(|queue| queue.role.is_subscription());
        if doomed.iter().chain(subscriptions).any(|queue| queue.is_attended()) {
            return Err(Error::new(ErrorKind::InUse, format!("{pattern} still has a consumer")));
        }
        match pattern.kind {
            DestinationKind::Queue => {
                for queue in doomed {
                    tracing::info!(destination = ?queue.destination.to_string(), "destroyed");
                    self.discard(shared, &queue);
                }
            }
            DestinationKind::Topic => self.remove_durable_on(shared, pattern),
            _ => self.delete_temporary(shared, pattern, connection, effects)?,
        }
        Ok(())
    }

    /// Removes a backlog with all its messages, and whatever feeds it.
    fn discard(&mut self, shared: &Shared, queue: &Arc<Queue>) {
        queue.close();
        if queue.role == Role::Browser {
            return;
        }
        self.backlogs.remove(&queue.list);
        let topics = if queue.role.is_subscription() {
            queue.destination.members()
        } else {
            self.queues.remove(&queue.destination);
            Vec::from_iter(virtual_topic(&queue.destination))
        };
        for topic in topics.iter().filter(|topic| !topic.kind.is_queue()) {
            self.feeds_mut(topic).remove(&topic.name, &|feed| Arc::ptr_eq(&feed.queue, queue));
        }
        shared.routes_version.fetch_add(1, SeqCst);
        shared.mailbox.post_one(match queue.role {
            Role::Queue => Job::Change(catalog::delete(Table::Queue, queue.list)),
            Role::Durable => Job::Change(catalog::delete(Table::Subscription, queue.list)),
            _ => Job::Clear(queue.list),
        });
    }

    fn add_feed(&mut self, shared: &Shared, topic: &Destination, feed: Feed) {
        self.feeds_mut(topic).insert(&topic.name, feed);
        shared.routes_version.fetch_add(1, SeqCst);
    }

    fn feeds(&self, topic: &Destination) -> &Trie<Feed> {
        if topic.kind.is_temporary() { &self.temp_topics } else { &self.topics }
    }

    fn feeds_mut(&mut self, topic: &Destination) -> &mut Trie<Feed> {
        if topic.kind.is_temporary() { &mut self.temp_topics } else { &mut self.topics }
    }

    /// The route to a destination, unless one of its queues has yet to be made.
    fn route(&self, destination: &Destination, members: &[Destination]) -> Option<Route> {
        let is_known = |member: &Destination| member.kind != DestinationKind::Queue || self.queues.contains_key(member);
        members.iter().all(is_known).then(|| self.route_as_it_is(destination, members))
    }

    fn make_route(
        &mut self,
        shared: &Shared,
        destination: &Destination,
        members: &[Destination],
        effects: &mut Effects,
    ) -> Route {
        for member in members.iter().filter(|member| member.kind == DestinationKind::Queue) {
            self.queue(shared, member, effects);
        }
        self.route_as_it_is(destination, members)
    }

    fn route_as_it_is(&self, destination: &Destination, members: &[Destination]) -> Route {
        let mut route = Route::default();
        let mut queues = Leg::default();
        for member in members {
            if member.kind.is_temporary() && !self.owners.contains_key(member) {
                route.missing = Some(member.clone());
            } else if member.kind.is_queue() {
                queues.feeds.extend(self.queues.get(member).cloned().map(Feed::unfiltered));
            } else {
                let mut feeds: Vec<Feed> = self.feeds(member).matches(&member.name).into_iter().cloned().collect();
                // A subscription to overlapping patterns gets one copy.
                feeds.sort_by_key(|feed| feed.queue.list);
                feeds.dedup_by_key(|feed| feed.queue.list);
                route.legs.push(Leg { topic: (member != destination).then(|| member.clone()), feeds });
            }
        }
        route.legs.push(queues);
        route.legs.retain(|leg| !leg.feeds.is_empty());
        route
    }
}

fn new_queue(shared: &Shared, destination: &Destination, role: Role) -> Arc<Queue> {
    Queue::new(List(shared.next_sequence()), destination.clone(), role, Backlog::default(), &shared.memory)
}

/// The topics whose messages the queue `Consumer.<application>.VirtualTopic.<rest>` collects.
fn virtual_topic(queue: &Destination) -> Option<Destination> {
    let (application, topic) = queue.name.strip_prefix("Consumer.")?.split_once('.')?;
    let is_virtual = queue.kind == DestinationKind::Queue && application != "*" && topic.starts_with("VirtualTopic.");
    is_virtual.then(|| Destination::topic(topic))
}

fn check_names(members: &[Destination]) -> Result<(), Error> {
    let problem = if members.is_empty() || members.iter().any(|member| member.name.is_empty()) {
        "a destination needs a name".to_owned()
    } else if members.iter().any(|member| member.name.len() > MAX_NAME_BYTES) {
        format!("a destination's name may have at most {MAX_NAME_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidDestination, problem))
}
