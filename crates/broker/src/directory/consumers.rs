//! Connects a consumer to the backlogs that its destination names.

use std::collections::BTreeMap;
use std::sync::Arc;

use towline_message::{Destination, DestinationKind};

use super::route::Feed;
use super::temporary::is_advisory;
use super::{Directory, check_names, new_queue, virtual_topic};
use crate::broker::Shared;
use crate::catalog::{SubscriptionName, Terms};
use crate::client::Subscribe;
use crate::consumer::{Consumer, LastDelivered};
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::queue::{Queue, Role};
use crate::roster::Identity;

impl Directory {
    pub(crate) fn add_consumer(
        &mut self,
        shared: &Shared,
        client: &Identity,
        request: &Subscribe,
        consumer: &Arc<Consumer>,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let members = &consumer.members;
        check_names(members)?;
        for member in members.iter().filter(|member| member.kind.is_temporary()) {
            self.check_owner(member, &client.connection_id)?;
        }
        if request.browser {
            if !members.iter().all(|member| member.kind.is_queue()) {
                return Err(Error::new(ErrorKind::InvalidDestination, "only queues can be browsed"));
            }
            let end = shared.next_position();
            for queue in self.queues_of(shared, members, effects) {
                queue.view(end, &shared.memory).attach(consumer, effects);
            }
            consumer.browse(effects);
        } else if let Some(name) = request.durable_name.clone().filter(|_| !request.destination.kind.is_queue()) {
            let name = SubscriptionName { client_id: client.client_id.clone(), name };
            let (topic, selector) = (request.destination.clone(), request.selector().cloned());
            self.open_durable(shared, name, Terms { topic, selector, no_local: request.no_local })?
                .attach(consumer, effects);
        } else if members.iter().all(is_advisory) {
            self.watch(shared, consumer, effects);
        } else {
            self.queues_of(shared, members, effects).iter().for_each(|queue| queue.attach(consumer, effects));
            if members.iter().any(is_roaming) {
                self.roaming.insert(consumer.key, consumer.clone());
            }
            if !members.iter().all(|member| member.kind.is_queue()) {
                self.subscribe(shared, client, &request.destination, consumer, effects);
            }
        }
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
                self.discard(shared, &queue);
            }
        }
    }

    /// Gives the consumer a backlog of its own, fed by the topics among its members.
    fn subscribe(
        &mut self,
        shared: &Shared,
        client: &Identity,
        destination: &Destination,
        consumer: &Arc<Consumer>,
        effects: &mut Effects,
    ) {
        let queue = new_queue(shared, destination, Role::Subscriber);
        queue.attach(consumer, effects);
        self.backlogs.insert(queue.list, queue.clone());
        let not_from = consumer.no_local.then(|| client.client_id.clone());
        let feed = Feed { queue, selector: consumer.selector.clone(), not_from };
        for topic in consumer.members.iter().filter(|member| !member.kind.is_queue()) {
            self.add_feed(shared, topic, feed.clone());
        }
    }

    /// The distinct queues that the members name or cover. Those that they name are made.
    fn queues_of(&mut self, shared: &Shared, members: &[Destination], effects: &mut Effects) -> Vec<Arc<Queue>> {
        let mut found = BTreeMap::new();
        for member in members.iter().filter(|member| member.kind.is_queue()) {
            if is_roaming(member) {
                let covered = self.queues.values().filter(|queue| member.covers(&queue.destination));
                found.extend(covered.map(|queue| (queue.list, queue.clone())));
            } else {
                let queue = self.queue(shared, member, effects);
                found.insert(queue.list, queue);
            }
        }
        found.into_values().collect()
    }
}

/// Whether a member stands for all the queues that it covers. A pattern of virtual topics does not: as in ActiveMQ,
/// it names one queue, which collects from all of them.
fn is_roaming(member: &Destination) -> bool {
    member.kind == DestinationKind::Queue && member.is_pattern() && virtual_topic(member).is_none()
}

pub(super) fn roams_to(consumer: &Consumer, queue: &Destination) -> bool {
    consumer.members.iter().any(|member| is_roaming(member) && member.covers(queue))
}
