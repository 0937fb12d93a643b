//! Durable subscriptions.

use std::sync::Arc;

use towline_message::{DestinationKind, Text};
use towline_selector::Selector;

use super::Directory;
use super::route::Feed;
use crate::broker::Shared;
use crate::catalog::{self, SubscriptionName, Terms};
use crate::consumer::Consumer;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::links::{Relay, Subscription};
use crate::queue::{Queue, Role};
use crate::roster::Identity;
use crate::rules::Right;

pub(super) struct Durable {
    pub(super) terms: Terms,
    /// May change without the subscription starting afresh.
    pub(super) relay: Option<Relay>,
    pub(super) queue: Arc<Queue>,
}

impl Directory {
    /// Attaches a consumer to a subscription that has none. That is made, or made anew, if the terms are new.
    pub(super) fn open_durable(
        &mut self,
        shared: &Shared,
        name: &Text,
        consumer: &Arc<Consumer>,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let Consumer { request, client, members, .. } = &**consumer;
        let terms = Terms {
            topic: request.destination.clone(),
            selector: request.selector().cloned(),
            no_local: request.no_local,
        };
        if members.iter().any(|member| member.kind != DestinationKind::Topic) {
            let problem = format!("a durable subscription needs a topic that is not temporary, not {}", terms.topic);
            return Err(Error::new(ErrorKind::InvalidDestination, problem));
        }
        let name = SubscriptionName { client_id: client.subscriber_id(), name: name.clone() };
        let relay = request.relay.clone();
        match self.durable.get(&name) {
            Some(known) if known.terms == terms && !known.queue.is_attended() => {
                let queue = known.queue.clone();
                if known.relay != relay {
                    terms.topic.members().iter().for_each(|topic| self.remove_feed(topic, &queue));
                    self.record_durable(shared, name, Durable { terms, relay, queue: queue.clone() })?;
                }
                queue.attach(consumer, effects);
                return Ok(());
            }
            Some(_) => drop(self.remove_durable(shared, &name, client, effects)?),
            None => self.check_destination_limit()?,
        }
        let queue = self.new_backlog(shared, &terms.topic, Role::Durable);
        let feed = self.record_durable(shared, name, Durable { terms, relay, queue })?;
        self.start_subscription(shared, consumer, &feed, effects);
        Ok(())
    }

    /// Makes a subscription for an application that has yet to come, unless one of that name exists.
    pub(crate) fn ensure_durable(
        &mut self,
        shared: &Shared,
        wanted: &Subscription,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let (name, Subscription { topic, selector, no_local, .. }) = (SubscriptionName::of(wanted), wanted.clone());
        if !self.durable.contains_key(&name) {
            self.check_destination_limit()?;
            selector.as_deref().map(Selector::parse).transpose()?;
            topic.members().iter().for_each(|member| self.make(shared, member, effects));
            let queue = self.new_backlog(shared, &topic, Role::Durable);
            self.record_durable(
                shared,
                name,
                Durable { terms: Terms { topic, selector, no_local }, relay: None, queue },
            )?;
        }
        Ok(())
    }

    pub(crate) fn durable_backlog(&self, name: &SubscriptionName) -> Option<Arc<Queue>> {
        self.durable.get(name).map(|known| known.queue.clone())
    }

    fn record_durable(&mut self, shared: &Shared, name: SubscriptionName, durable: Durable) -> Result<Feed, Error> {
        let Durable { terms, relay, queue } = &durable;
        shared.mailbox.post_catalog(vec![catalog::put_subscription(queue.list, &name, terms, relay.as_ref())]);
        self.add_durable(shared, name, durable)
    }

    pub(super) fn add_durable(
        &mut self,
        shared: &Shared,
        name: SubscriptionName,
        durable: Durable,
    ) -> Result<Feed, Error> {
        let Durable { terms, relay, queue } = &durable;
        let filters = terms.selector.as_deref().map(Selector::parse).into_iter().collect::<Result<_, _>>()?;
        let not_from = terms.no_local.then(|| name.client_id.clone());
        let feed = Feed { filters, not_from, relay: relay.clone(), ..Feed::unfiltered(queue.clone()) };
        for topic in terms.topic.members() {
            self.add_feed(shared, &topic, feed.clone());
        }
        self.durable.insert(name, durable);
        shared.demand.note();
        Ok(feed)
    }

    pub(crate) fn unsubscribe(
        &mut self,
        shared: &Shared,
        name: &SubscriptionName,
        client: &Identity,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let queue = self.remove_durable(shared, name, client, effects)?;
        self.advise_unsubscribed(shared, name, &queue.destination, effects);
        Ok(())
    }

    /// Any user can claim any client id, so removing a subscription takes the right to read it.
    fn remove_durable(
        &mut self,
        shared: &Shared,
        name: &SubscriptionName,
        client: &Identity,
        effects: &mut Effects,
    ) -> Result<Arc<Queue>, Error> {
        let Some(queue) = self.durable_backlog(name) else {
            return Err(Error::new(ErrorKind::InvalidDestination, format!("there is no {name}")));
        };
        queue.destination.members().iter().try_for_each(|topic| self.rules.check(client, Right::Read, topic))?;
        if queue.is_attended() {
            return Err(Error::new(ErrorKind::InUse, format!("the {name} is in use")));
        }
        tracing::info!("removed the {name}");
        self.durable.remove(name);
        self.discard(shared, &queue, effects);
        Ok(queue)
    }

    pub(super) fn remove_durables(
        &mut self,
        shared: &Shared,
        is_doomed: impl Fn(&Arc<Queue>) -> bool,
        why: &str,
        effects: &mut Effects,
    ) {
        for (name, known) in Vec::from_iter(self.durable.extract_if(|_, known| is_doomed(&known.queue))) {
            tracing::info!("removed the {name} {why}");
            self.discard(shared, &known.queue, effects);
            self.advise_unsubscribed(shared, &name, &known.terms.topic, effects);
        }
    }
}
