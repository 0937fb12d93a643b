//! Which destinations and subscriptions exist, and who consumes from them.
//!
//! Changes to the catalog are posted to the committer while the directory is still locked. So a queue's record always
//! reaches the store before its messages do.

mod advisories;
mod census;
mod consumers;
mod demand;
mod durable;
mod parcel;
mod route;
mod temporary;
mod topics;
mod trie;
mod upkeep;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::{Destination, DestinationKind, Text};
use towline_store::{List, ListSummary};

use self::advisories::Presence;
pub(crate) use self::census::{QueueEntry, SubscriptionEntry, TopicEntry};
pub(crate) use self::consumers::check_reader;
use self::durable::Durable;
pub(crate) use self::parcel::{Keep, Parcel, Parcels, Target};
pub(crate) use self::route::Routes;
use self::topics::{Feeds, Topic};
use crate::HashMap;
use crate::advisory::is_advisory;
use crate::broker::Shared;
use crate::catalog::{self, Catalog, SubscriptionName};
use crate::committer::Job;
use crate::consumer::{Consumer, ConsumerKey};
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::operator::Counts;
use crate::queue::{Backlog, Queue, Role};
use crate::record::Table;
use crate::roster::Identity;
use crate::rules::{Policy, Right, Rules};

const MAX_NAME_BYTES: usize = 1024;
const MAX_MEMBERS: usize = 1000;

#[derive(Default)]
pub(crate) struct Directory {
    pub(crate) rules: Arc<Rules>,
    /// Queues and temporary queues.
    queues: HashMap<Destination, Arc<Queue>>,
    /// Every backlog, those of subscriptions included.
    backlogs: BTreeMap<List, Arc<Queue>>,
    topics: HashMap<Destination, Topic>,
    /// What topics feed: subscriptions, and the queues of virtual topics.
    feeds: Feeds,
    durable: HashMap<SubscriptionName, Durable>,
    /// The connection that owns each temporary destination.
    owners: HashMap<Destination, Text>,
    temporary_topics: usize,
    /// Consumers of queue patterns, which get new queues too.
    roaming: BTreeMap<ConsumerKey, Arc<Consumer>>,
    /// Consumers of the advisories about temporary destinations, and of nothing else.
    watchers: BTreeMap<ConsumerKey, Arc<Consumer>>,
    presence: Presence,
    /// What the backlogs and topics that have ended add to the totals.
    past: Counts,
}

impl Directory {
    /// Takes from `lists` those that the catalog names. [`apply`](Self::apply) must follow.
    pub(crate) fn recover(
        &mut self,
        shared: &Shared,
        catalog: Catalog,
        lists: &mut HashMap<List, ListSummary>,
    ) -> Result<(), towline_store::Error> {
        let horizon = shared.next_sequence();
        let mut recovered = |list, destination, role| {
            let backlog = lists.remove(&list).map(|summary| Backlog::recovered(&summary, horizon));
            Queue::new(list, destination, role, backlog.unwrap_or_default(), Arc::default(), &shared.memory)
        };
        for (list, destination, is_paused) in catalog.queues {
            let queue = recovered(list, destination.clone(), Role::Queue);
            queue.restore_pause(is_paused);
            self.backlogs.insert(list, queue.clone());
            self.queues.insert(destination, queue);
        }
        for (list, name, terms, relay) in catalog.subscriptions {
            let queue = recovered(list, terms.topic.clone(), Role::Durable);
            self.backlogs.insert(list, queue.clone());
            terms.topic.members().iter().for_each(|topic| self.make(shared, topic, &mut Effects::default()));
            self.add_durable(shared, name, Durable { terms, relay, queue })
                .map_err(|error| towline_store::Error::Failed(error.into()))?;
        }
        Ok(())
    }

    pub(crate) fn backlogs(&self) -> Vec<Arc<Queue>> {
        self.backlogs.values().cloned().collect()
    }

    pub(crate) fn backlog(&self, list: List) -> Option<Arc<Queue>> {
        self.backlogs.get(&list).cloned()
    }

    /// The queue of that name, made if need be.
    pub(crate) fn queue(&mut self, shared: &Shared, destination: &Destination, effects: &mut Effects) -> Arc<Queue> {
        if let Some(queue) = self.queues.get(destination) {
            return queue.clone();
        }
        let queue = self.new_backlog(shared, destination, Role::Queue);
        shared.mailbox.post_catalog(vec![catalog::put_queue(queue.list, destination, false)]);
        self.queues.insert(destination.clone(), queue.clone());
        shared.demand.note();
        self.feed_from_virtual_topic(shared, &queue);
        self.regroup_roaming(&queue, effects);
        self.advise_existence(shared, destination, true, effects);
        queue
    }

    /// Whether it is a queue or topic that its first use has yet to make.
    fn lacks(&self, member: &Destination) -> bool {
        match member.kind {
            DestinationKind::Queue => !self.queues.contains_key(member),
            DestinationKind::Topic => !self.topics.contains_key(member) && !member.is_pattern() && !is_advisory(member),
            DestinationKind::TempQueue | DestinationKind::TempTopic => false,
        }
    }

    /// Makes a queue or topic on its first use. What a client makes is subject to its rights, and to the limit.
    fn ensure(
        &mut self,
        shared: &Shared,
        member: &Destination,
        client: Option<&Identity>,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        match client.filter(|_| self.lacks(member)) {
            Some(client) if member.kind.is_queue() => self.check_creation(client, member)?,
            Some(_) => self.make_room_for_topic(shared, effects)?,
            None => {}
        }
        self.make(shared, member, effects);
        Ok(())
    }

    fn make(&mut self, shared: &Shared, member: &Destination, effects: &mut Effects) {
        match member.kind.is_queue() {
            _ if !self.lacks(member) => {}
            true => drop(self.queue(shared, member, effects)),
            false => self.add_topic(shared, member, effects),
        }
    }

    fn check_creation(&self, client: &Identity, member: &Destination) -> Result<(), Error> {
        self.rules.check(client, Right::Admin, member).and_then(|()| self.check_destination_limit())
    }

    fn check_destination_limit(&self) -> Result<(), Error> {
        let count = self.queues.len() + self.durable.len() + self.temporary_topics;
        Error::check_limit(count, self.rules.limits.destinations, "destinations and durable subscriptions")
    }

    /// Makes a destination at a client's request.
    pub(crate) fn create(
        &mut self,
        shared: &Shared,
        members: &[Destination],
        client: &Identity,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        check_names(members)?;
        members.iter().try_for_each(|member| match member.kind.is_temporary() {
            true => self.create_temporary(shared, member, client, effects),
            false => {
                self.rules.check(client, Right::Admin, member)?;
                self.ensure(shared, member, Some(client), effects)
            }
        })
    }

    /// Destroys, with their messages, the destinations that `pattern` covers. None of them may have a consumer.
    pub(crate) fn destroy(
        &mut self,
        shared: &Shared,
        pattern: &Destination,
        client: &Identity,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        if pattern.kind.is_temporary() {
            self.check_owner(pattern, client)?;
        } else {
            self.rules.check(client, Right::Admin, pattern)?;
        }
        let doomed: Vec<Arc<Queue>> = match self.queues.get(pattern) {
            Some(queue) if !pattern.is_pattern() => vec![queue.clone()],
            None if pattern.kind.is_temporary() => Vec::new(),
            _ => self.backlogs.values().filter(|queue| self.condemns(client, pattern, queue)).cloned().collect(),
        };
        let listening = if pattern.kind.is_queue() { Vec::new() } else { self.feeds_of(pattern) };
        let subscriptions = listening.iter().map(|feed| &feed.queue).filter(|queue| queue.role.is_subscription());
        if doomed.iter().chain(subscriptions).any(|queue| queue.is_attended()) {
            return Err(in_use(pattern));
        }
        match pattern.kind {
            DestinationKind::Queue => doomed.iter().try_for_each(|queue| self.destroy_queue(shared, queue, effects))?,
            DestinationKind::Topic => {
                let lists = foldhash::HashSet::from_iter(doomed.iter().map(|queue| queue.list));
                self.remove_durables(shared, |queue| lists.contains(&queue.list), "with its topic", effects);
                for topic in Vec::from_iter(self.topics.keys().filter(|topic| pattern.covers(topic)).cloned()) {
                    self.forget_topic(shared, &topic, effects);
                }
            }
            _ => self.delete_temporary(shared, pattern, effects),
        }
        Ok(())
    }

    /// Destroys one queue, even if its name is a pattern.
    pub(crate) fn destroy_queue(
        &mut self,
        shared: &Shared,
        queue: &Arc<Queue>,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        if queue.is_attended() {
            return Err(in_use(&queue.destination));
        }
        if !queue.is_closed() {
            tracing::info!(destination = ?queue.destination.to_string(), "destroyed");
            self.discard(shared, queue, effects);
        }
        Ok(())
    }

    pub(crate) fn set_paused(&mut self, shared: &Shared, queue: &Arc<Queue>, is_paused: bool, effects: &mut Effects) {
        if queue.set_paused(is_paused, effects) && queue.role == Role::Queue {
            shared.mailbox.post_catalog(vec![catalog::put_queue(queue.list, &queue.destination, is_paused)]);
        }
    }

    /// A backlog's own name may be a wider pattern than the client has the right to.
    fn condemns(&self, client: &Identity, pattern: &Destination, queue: &Queue) -> bool {
        pattern.covers(&queue.destination)
            && queue.destination.members().iter().all(|member| self.rules.allows(client, Right::Admin, member))
    }

    fn new_backlog(&mut self, shared: &Shared, destination: &Destination, role: Role) -> Arc<Queue> {
        let (list, policy) = (List(shared.next_sequence()), self.policy_of(destination));
        let queue = Queue::new(list, destination.clone(), role, Backlog::default(), policy, &shared.memory);
        self.backlogs.insert(list, queue.clone());
        queue
    }

    /// A subscription to several topics follows the policy of the first.
    fn policy_of(&self, destination: &Destination) -> Arc<Policy> {
        self.rules.policy(destination.members().first().unwrap_or(destination))
    }

    /// Removes a backlog with all its messages, and whatever feeds it.
    fn discard(&mut self, shared: &Shared, queue: &Arc<Queue>, effects: &mut Effects) {
        self.remember_counts(queue);
        queue.close();
        if queue.role == Role::Browser {
            return;
        }
        self.backlogs.remove(&queue.list);
        let topics = if queue.role.is_subscription() {
            queue.destination.members()
        } else {
            self.queues.remove(&queue.destination);
            Vec::from_iter(self.rules.virtual_topic(&queue.destination).map(|(topic, _)| topic))
        };
        topics.iter().filter(|topic| !topic.kind.is_queue()).for_each(|topic| self.remove_feed(topic, queue));
        shared.routes_version.fetch_add(1, SeqCst);
        if queue.role.is_durable() {
            shared.demand.note();
        }
        match queue.role {
            Role::Queue => {
                shared.mailbox.post_catalog(catalog::delete(Table::Queue, queue.list));
                self.advise_existence(shared, &queue.destination, false, effects);
            }
            Role::Durable => shared.mailbox.post_catalog(catalog::delete(Table::Subscription, queue.list)),
            _ => shared.mailbox.post_one(Job::Clear(queue.list)),
        }
    }
}

fn in_use(destination: &Destination) -> Error {
    Error::new(ErrorKind::InUse, format!("{destination} still has a consumer"))
}

fn check_names(members: &[Destination]) -> Result<(), Error> {
    let problem = if members.is_empty() {
        "a destination needs a name".to_owned()
    } else if let Some(flaw) = members.iter().find_map(Destination::flaw) {
        flaw.to_owned()
    } else if members.iter().any(|member| member.name.len() > MAX_NAME_BYTES) {
        format!("a destination's name may have at most {MAX_NAME_BYTES} bytes")
    } else if members.len() > MAX_MEMBERS {
        format!("a composite destination may have at most {MAX_MEMBERS} members")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidDestination, problem))
}
