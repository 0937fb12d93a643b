//! Connects a consumer to the backlogs that its destination names.

use std::collections::BTreeMap;
use std::sync::Arc;

use towline_message::{Destination, DestinationKind};

use super::route::Feed;
use super::{Directory, check_names};
use crate::advisory::{is_about_temporaries, is_advisory};
use crate::broker::Shared;
use crate::consumer::{Consumer, LastDelivered};
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::queue::{Queue, Role};
use crate::rules::{Right, Rules};

impl Directory {
    pub(crate) fn add_consumer(
        &mut self,
        shared: &Shared,
        consumer: &Arc<Consumer>,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let Consumer { request, members, client, .. } = &**consumer;
        check_names(members)?;
        check_reader(&self.rules, consumer)?;
        if request.browser && !members.iter().all(|member| member.kind.is_queue()) {
            return Err(Error::new(ErrorKind::InvalidDestination, "only queues can be browsed"));
        }
        for member in members {
            if member.kind.is_temporary() {
                self.check_owner(member, client)?;
            } else if !is_roaming(&self.rules, member) {
                self.ensure(shared, member, Some(client), effects)?;
            }
        }

        if request.browser {
            let horizon = shared.next_sequence();
            self.queues_of(consumer).for_each(|queue| queue.view(horizon, &shared.memory).attach(consumer, effects));
            consumer.browse(effects);
        } else if let Some(name) = request.durable_name() {
            self.open_durable(shared, name, consumer, effects)?;
        } else if members.iter().all(is_about_temporaries) && consumer.selector.is_none() {
            self.watch(shared, consumer, effects);
        } else {
            self.queues_of(consumer).for_each(|queue| queue.attach(consumer, effects));
            if members.iter().any(|member| is_roaming(&self.rules, member)) {
                self.roaming.insert(consumer.key, consumer.clone());
            }
            if !members.iter().all(|member| member.kind.is_queue()) {
                self.subscribe(shared, consumer, effects);
            }
        }
        self.advise_opened(shared, consumer, effects);
        Ok(())
    }

    pub(crate) fn remove_consumer(
        &mut self,
        shared: &Shared,
        consumer: &Consumer,
        last: LastDelivered,
        effects: &mut Effects,
    ) {
        self.roaming.remove(&consumer.key);
        self.watchers.remove(&consumer.key);
        for queue in consumer.close(last, effects) {
            if matches!(queue.role, Role::Subscriber | Role::Browser) {
                self.discard(shared, &queue, effects);
            }
        }
        self.advise_closed(shared, consumer, effects);
    }

    /// Gives the consumer a backlog of its own, fed by the topics among its members.
    fn subscribe(&mut self, shared: &Shared, consumer: &Arc<Consumer>, effects: &mut Effects) {
        let feed = Feed {
            filters: Vec::from_iter(consumer.selector.clone()),
            not_from: consumer.request.no_local.then(|| consumer.client.client_id.clone()),
            reader: consumer.members.iter().any(Destination::is_pattern).then(|| consumer.client.clone()),
            ..Feed::unfiltered(self.new_backlog(shared, &consumer.request.destination, Role::Subscriber))
        };
        for topic in consumer.members.iter().filter(|member| !member.kind.is_queue()) {
            self.add_feed(shared, topic, feed.clone());
        }
        self.start_subscription(shared, consumer, &feed, effects);
    }

    /// Puts what came before into a new subscription, and only then lets its consumer at it.
    pub(super) fn start_subscription(
        &self,
        shared: &Shared,
        consumer: &Arc<Consumer>,
        feed: &Feed,
        effects: &mut Effects,
    ) {
        if consumer.request.retroactive {
            self.recall(&consumer.members, feed, effects);
        }
        if consumer.members.iter().any(is_advisory) {
            self.brief(shared, consumer, feed, effects);
        }
        feed.queue.attach(consumer, effects);
    }

    /// The distinct queues that a consumer names, or covers and may read.
    fn queues_of(&self, consumer: &Consumer) -> impl Iterator<Item = Arc<Queue>> + use<> {
        let found: BTreeMap<_, _> = if consumer.members.iter().any(|member| is_roaming(&self.rules, member)) {
            let reached = self.queues.values().filter(|queue| self.reaches(consumer, &queue.destination));
            reached.map(|queue| (queue.list, queue.clone())).collect()
        } else {
            let named = consumer.members.iter().filter_map(|member| self.queues.get(member));
            named.map(|queue| (queue.list, queue.clone())).collect()
        };
        found.into_values()
    }

    fn reaches(&self, consumer: &Consumer, queue: &Destination) -> bool {
        let covers =
            |member: &Destination| member == queue || (member.covers(queue) && is_roaming(&self.rules, member));
        consumer.members.iter().any(covers) && self.rules.allows(&consumer.client, Right::Read, queue)
    }

    /// Has a queue serve exactly those consumers of patterns that reach it.
    pub(super) fn regroup_roaming(&self, queue: &Arc<Queue>, effects: &mut Effects) {
        for consumer in self.roaming.values() {
            match (self.reaches(consumer, &queue.destination), queue.serves(consumer.key)) {
                (true, false) => queue.attach(consumer, effects),
                (false, true) => consumer.leave(queue, effects),
                _ => {}
            }
        }
    }
}

/// A pattern whose messages come together in one lasting backlog needs the right to all that it covers. Any other
/// gets those of its matches that may be read.
pub(crate) fn check_reader(rules: &Rules, consumer: &Consumer) -> Result<(), Error> {
    consumer.members.iter().try_for_each(|member| {
        let is_sifted = match member.kind.is_queue() {
            true => is_roaming(rules, member),
            false => member.is_pattern() && consumer.request.durable_name().is_none(),
        };
        if is_sifted {
            rules.check_partly(&consumer.client, member)
        } else {
            rules.check(&consumer.client, Right::Read, member)
        }
    })
}

/// Whether a member stands for all the queues that it covers. A pattern of virtual topics does not: as in ActiveMQ,
/// it names one queue, which collects from all of them.
fn is_roaming(rules: &Rules, member: &Destination) -> bool {
    member.kind == DestinationKind::Queue && member.is_pattern() && rules.virtual_topic(member).is_none()
}
