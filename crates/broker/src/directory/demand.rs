//! Tells links what is wanted here.

use std::sync::Arc;

use towline_message::{Destination, DestinationKind};

use super::Directory;
use crate::advisory::is_advisory;
use crate::links::{Demand, Relay, Want};
use crate::queue::Queue;

impl Directory {
    pub(crate) fn demand(&self) -> Demand {
        let mut demand = Demand::default();
        for (member, consumer) in self.presence.consumers() {
            let request = &consumer.request;
            if !request.browser && request.durable_name().is_none() && !member.kind.is_temporary() {
                let selector = request.selector().filter(|_| member.kind.is_queue()).cloned();
                demand.wants.insert(Want { selector, ..want(member.clone(), request.relay.as_ref()) });
            }
        }
        for (name, durable) in &self.durable {
            let (topic, relay) = (&durable.terms.topic, durable.relay.as_ref());
            let subscribed = relay.is_none().then(|| topic.clone());
            let members = topic.members().into_iter().filter(|member| !is_advisory(member));
            demand.wants.extend(members.map(|member| Want { subscribed: subscribed.clone(), ..want(member, relay) }));
            if relay.is_none() || name.is_of_a_link() {
                demand.subscriptions.insert(durable.terms.describe(name));
            }
        }
        for queue in self.queues.keys().filter(|queue| !queue.kind.is_temporary()) {
            demand.wants.extend(self.rules.virtual_topic(queue).map(|(topic, _)| want(topic, None)));
            demand.queues.insert(queue.clone());
        }
        let composites = self.rules.composites.iter().map(|composite| &composite.pattern);
        let topics = composites.filter(|pattern| pattern.kind == DestinationKind::Topic);
        demand.wants.extend(topics.map(|topic| want(topic.clone(), None)));
        demand
    }

    pub(crate) fn existing_queue(&self, destination: &Destination) -> Option<Arc<Queue>> {
        self.queues.get(destination).cloned()
    }

    /// The backlogs of the applications' durable subscriptions to such topics.
    pub(crate) fn subscriptions_to(&self, is_such: impl Fn(&Destination) -> bool) -> impl Iterator<Item = &Arc<Queue>> {
        let applications = self.durable.values().filter(|durable| durable.relay.is_none());
        applications.filter(move |durable| is_such(&durable.terms.topic)).map(|durable| &durable.queue)
    }
}

fn want(destination: Destination, relay: Option<&Relay>) -> Want {
    let path = relay.map(|relay| relay.path.clone()).unwrap_or_default();
    Want { destination, selector: None, path, subscribed: None }
}
