//! Durable subscriptions.

use std::sync::Arc;

use towline_message::{Destination, DestinationKind};
use towline_selector::Selector;

use super::route::Feed;
use super::{Directory, new_queue};
use crate::broker::Shared;
use crate::catalog::{self, SubscriptionName, Terms};
use crate::committer::Job;
use crate::error::{Error, ErrorKind};
use crate::queue::{Queue, Role};

pub(super) struct Durable {
    terms: Terms,
    queue: Arc<Queue>,
}

impl Directory {
    /// The backlog of a durable subscription that has no consumer. It is made, or made anew, if the terms are new.
    pub(super) fn open_durable(
        &mut self,
        shared: &Shared,
        name: SubscriptionName,
        terms: Terms,
    ) -> Result<Arc<Queue>, Error> {
        if terms.topic.members().iter().any(|member| member.kind != DestinationKind::Topic) {
            let problem = format!("a durable subscription needs a topic that is not temporary, not {}", terms.topic);
            return Err(Error::new(ErrorKind::InvalidDestination, problem));
        }
        match self.durable.get(&name) {
            Some(known) if known.terms == terms && !known.queue.is_attended() => return Ok(known.queue.clone()),
            Some(_) => self.unsubscribe(shared, &name)?,
            None => {}
        }
        let queue = new_queue(shared, &terms.topic, Role::Durable);
        shared.mailbox.post_one(Job::Change(vec![catalog::put_subscription(queue.list, &name, &terms)]));
        self.add_durable(shared, name, terms, queue.clone())?;
        Ok(queue)
    }

    pub(super) fn add_durable(
        &mut self,
        shared: &Shared,
        name: SubscriptionName,
        terms: Terms,
        queue: Arc<Queue>,
    ) -> Result<(), Error> {
        let selector = terms.selector.as_deref().map(Selector::parse).transpose()?;
        let feed = Feed { queue: queue.clone(), selector, not_from: terms.no_local.then(|| name.client_id.clone()) };
        for topic in terms.topic.members() {
            self.add_feed(shared, &topic, feed.clone());
        }
        self.backlogs.insert(queue.list, queue.clone());
        self.durable.insert(name, Durable { terms, queue });
        Ok(())
    }

    pub(crate) fn unsubscribe(&mut self, shared: &Shared, name: &SubscriptionName) -> Result<(), Error> {
        let described = format!("durable subscription {:?} of client {:?}", name.name, name.client_id);
        let Some(queue) = self.durable.get(name).map(|known| known.queue.clone()) else {
            return Err(Error::new(ErrorKind::InvalidDestination, format!("there is no {described}")));
        };
        if queue.is_attended() {
            return Err(Error::new(ErrorKind::InUse, format!("the {described} is in use")));
        }
        tracing::info!("removed the {described}");
        self.durable.remove(name);
        self.discard(shared, &queue);
        Ok(())
    }

    /// Removes the subscriptions to the topics that `pattern` covers.
    pub(super) fn remove_durable_on(&mut self, shared: &Shared, pattern: &Destination) {
        let doomed: Vec<_> = self.durable.extract_if(|_, known| pattern.covers(&known.terms.topic)).collect();
        for (name, known) in doomed {
            tracing::info!(
                "removed the durable subscription {:?} of client {:?} with its topic",
                name.name,
                name.client_id
            );
            self.discard(shared, &known.queue);
        }
    }
}
