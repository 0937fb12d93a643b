//! Feeds an application's durable subscriptions here from their namesakes on the other broker.

use std::sync::Arc;

use towline_message::{Destination, DestinationKind, Text};

use super::Channel;
use super::flow::Flow;
use crate::orders::Mode;
use crate::plan::{Source, Terms};
use crate::{Link, Subscription};

impl Flow {
    /// The name of the application's subscription that it drains.
    pub(super) fn namesake(&self) -> Option<&Text> {
        let (destination, name) = &self.key.source;
        name.as_ref().filter(|_| destination.kind == DestinationKind::Topic)
    }

    /// The selector that its consumer is to have.
    pub(super) fn selector(&self) -> Option<&Text> {
        match self.namesake() {
            Some(_) => self.wanted.as_ref().or(self.terms.as_ref())?.subscription.as_ref()?.selector.as_ref(),
            None => self.key.source.1.as_ref(),
        }
    }
}

impl Channel {
    pub(super) fn plan_takeover(&self, link: &Link, client_id: &Text) -> Vec<(Source, Terms)> {
        let all = self.subscriptions_from(client_id, &Text::default()).take_while(|it| it.client_id == *client_id);
        let terms = |it: &Subscription| Terms { subscription: Some(Arc::new(it.clone())), ..Terms::default() };
        let drained = all.filter(|it| link.drains_subscription(&it.topic));
        drained.map(|it| ((it.topic.clone(), Some(it.name.clone())), terms(it))).collect()
    }

    /// Whether the flow drains a subscription that its application has removed here, so that the namesake must go too.
    pub(super) fn is_given_up(&self, flow: &Flow) -> bool {
        self.key.takeover.as_ref().zip(flow.namesake()).is_some_and(|(client_id, name)| {
            self.subscriptions_from(client_id, name)
                .next()
                .is_none_or(|it| (&it.client_id, &it.name) != (client_id, name))
        })
    }

    /// The application's client id, while its subscriptions need that. To settle batches the link's own will do, and
    /// the application may have gone back.
    pub(super) fn borrowed_client_id(&self) -> Option<&Text> {
        self.key.takeover.as_ref().filter(|_| self.orders.mode == Mode::Run || self.has_given_up_any())
    }

    pub(super) fn has_given_up_any(&self) -> bool {
        self.flows.iter().any(|(_, flow)| self.is_given_up(flow))
    }

    /// This broker's subscriptions in order, from the one with this client id and name on.
    fn subscriptions_from(&self, client_id: &Text, name: &Text) -> impl Iterator<Item = &Subscription> + use<'_> {
        let (client_id, name, topic) = (client_id.clone(), name.clone(), Destination::default());
        self.demand.subscriptions.range(Subscription { client_id, name, topic, selector: None, no_local: false }..)
    }
}
