//! The brokers of a run, and which messages must arrive where.

use std::net::Ipv4Addr;
use std::sync::Arc;

use crate::chance::{any_of, one_in};

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) sites: Vec<Site>,
    pub(crate) inboxes: Vec<Arc<Inbox>>,
    /// The routes of each sender, which all start at one broker.
    pub(crate) senders: Vec<Vec<Route>>,
}

/// A broker's settings.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) name: &'static str,
    pub(crate) address: Ipv4Addr,
    pub(crate) memory_limit_bytes: usize,
    pub(crate) store_limit_bytes: u64,
}

/// A queue or a durable subscription, and those who read it.
#[derive(Debug)]
pub(crate) struct Inbox {
    pub(crate) name: String,
    pub(crate) broker: Ipv4Addr,
    pub(crate) destination: &'static str,
    pub(crate) consumers: usize,
    /// Where the transaction that consumes a message sends another.
    pub(crate) relays_to: Option<Route>,
}

/// A destination, and the inboxes that must each get what is sent there.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) broker: Ipv4Addr,
    pub(crate) destination: &'static str,
    pub(crate) inboxes: Vec<String>,
}

impl Plan {
    pub(crate) fn draw() -> Self {
        let mut plan = Self::default();
        let routes = plan.single_broker();
        plan.senders.extend([routes.clone(), routes]);
        plan
    }

    pub(crate) fn broker_of(routes: &[Route]) -> Ipv4Addr {
        routes[0].broker
    }

    fn single_broker(&mut self) -> Vec<Route> {
        let broker = self.site("east");
        let route = |destination, inboxes: &[String]| Route { broker, destination, inboxes: inboxes.to_vec() };
        let orders = self.inbox(broker, "orders", if one_in(3) { 2 } else { 1 }, None);
        let mut pair = |one, other| [one, other].map(|destination| self.inbox(broker, destination, 1, None));
        let second = match any_of(["topic://news", "topic://VirtualTopic.news", "stock,topic://audit", "payments"]) {
            to @ "topic://news" => route(to, &pair(to, to)),
            to @ "topic://VirtualTopic.news" => {
                route(to, &pair("Consumer.a.VirtualTopic.news", "Consumer.b.VirtualTopic.news"))
            }
            to @ "stock,topic://audit" => route(to, &pair("stock", "topic://audit")),
            to => {
                let onward = route("receipts", &[self.inbox(broker, "receipts", 1, None)]);
                route(to, &[self.inbox(broker, to, any_of([1, 2]), Some(onward))])
            }
        };
        vec![route("orders", &[orders]), second]
    }

    fn site(&mut self, name: &'static str) -> Ipv4Addr {
        let address = Ipv4Addr::new(192, 0, 2, self.sites.len() as u8 + 1);
        let memory_limit_bytes = any_of([8 << 10, 64 << 10, 128 << 20]);
        let store_limit_bytes = if one_in(5) { 16 << 10 } else { 1 << 30 };
        self.sites.push(Site { name, address, memory_limit_bytes, store_limit_bytes });
        address
    }

    fn inbox(&mut self, broker: Ipv4Addr, from: &'static str, consumers: usize, relays_to: Option<Route>) -> String {
        let name = format!("inbox-{}", self.inboxes.len());
        self.inboxes.push(Arc::new(Inbox { name: name.clone(), broker, destination: from, consumers, relays_to }));
        name
    }
}
