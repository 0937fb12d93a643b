//! The brokers of a run, and which messages must arrive where.

use std::net::Ipv4Addr;
use std::sync::Arc;

use towline_federation::{DEFAULT_PRIORITY, Link, Policy, PolicyKind, Remote, Role};
use towline_message::{Destination, DestinationKind};

use crate::chance::{any_of, one_in};
use crate::network::member_url;

const QUEUE: &str = "orders";
const TOPIC: &str = "topic://news";
const SMALL_STORE_BYTES: u64 = 16 << 10;
const LARGE_STORE_BYTES: u64 = 1 << 30;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) sites: Vec<Site>,
    pub(crate) inboxes: Vec<Arc<Inbox>>,
    /// Each sender's broker, and where it sends.
    pub(crate) senders: Vec<(Ipv4Addr, Vec<Route>)>,
}

/// A broker's settings.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) name: &'static str,
    pub(crate) address: Ipv4Addr,
    pub(crate) memory_limit_bytes: usize,
    pub(crate) store_limit_bytes: u64,
    pub(crate) links: Vec<Link>,
}

/// A queue or a durable subscription.
#[derive(Debug)]
pub(crate) struct Inbox {
    pub(crate) name: String,
    pub(crate) destination: &'static str,
    /// The broker of each of its consumers.
    pub(crate) consumers: Vec<Ipv4Addr>,
    /// Where the transaction that consumes a message sends another.
    pub(crate) relays_to: Option<Route>,
}

/// A destination, and the inboxes that must each get what is sent there.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) destination: &'static str,
    pub(crate) inboxes: Vec<String>,
}

impl Plan {
    pub(crate) fn draw() -> Self {
        let mut plan = Self::default();
        let names = &["east", "west", "north"][..any_of([1, 1, 1, 2, 2, 3])];
        match *Vec::from_iter(names.iter().map(|name| plan.site(name))) {
            [broker] => plan.single(broker),
            [first, .., last] => plan.chain(first, last),
            [] => unreachable!("there is a broker"),
        }
        plan
    }

    /// A queue, and one of the ways in which a write has several parts.
    fn single(&mut self, broker: Ipv4Addr) {
        let one_or_two = || vec![broker; any_of([1, 1, 2])];
        let queue = self.queue(QUEUE, one_or_two(), None);
        let mut fan_out = |destination, sources: [&'static str; 2]| Route {
            destination,
            inboxes: sources.map(|source| self.inbox(source, vec![broker], None)).into(),
        };
        let other = match fastrand::u8(..4) {
            0 => fan_out(TOPIC, [TOPIC, TOPIC]),
            1 => fan_out("topic://VirtualTopic.news", ["Consumer.a.VirtualTopic.news", "Consumer.b.VirtualTopic.news"]),
            2 => fan_out("stock,topic://news", ["stock", TOPIC]),
            _ => {
                let receipts = self.queue("receipts", vec![broker], None);
                self.queue("payments", one_or_two(), Some(receipts))
            }
        };
        self.senders = vec![(broker, vec![queue, other]); 2];
    }

    /// A queue and a topic cross every link from the first broker to the last, and in some runs links lead back too.
    fn chain(&mut self, first: Ipv4Addr, last: Ipv4Addr) {
        let any_role = || any_of([Role::Upstream, Role::Upstream, Role::Downstream, Role::Push]);
        let roles = Vec::from_iter((1..self.sites.len()).map(|_| any_role()));
        let (leads_back, pushes) = (one_in(3), roles.contains(&Role::Push));
        for (near, role) in roles.into_iter().enumerate() {
            self.link(near, near + 1, role, &[QUEUE, TOPIC]);
            if leads_back {
                let role = any_role();
                self.link(near + 1, near, role, if pushes || role == Role::Push { &[TOPIC] } else { &[QUEUE, TOPIC] });
            }
        }
        if leads_back {
            // Two stores that are full of messages for each other wait for an operator: see `docs/federation.md`.
            let small = self.sites.iter_mut().filter(|site| site.store_limit_bytes == SMALL_STORE_BYTES);
            small.skip(1).for_each(|site| site.store_limit_bytes = LARGE_STORE_BYTES);
        }
        let queue = self.queue(QUEUE, if one_in(4) { vec![first, last] } else { vec![last] }, None);
        let subscribers = [self.sites[self.sites.len() - 2].address, last];
        let inboxes = subscribers.map(|broker| self.inbox(TOPIC, vec![broker], None)).into();
        let routes = vec![queue, Route { destination: TOPIC, inboxes }];
        self.senders.extend(leads_back.then(|| (last, routes.clone())));
        self.senders.push((first, routes));
    }

    fn site(&mut self, name: &'static str) -> Ipv4Addr {
        let address = Ipv4Addr::new(192, 0, 2, self.sites.len() as u8 + 1);
        let memory_limit_bytes = any_of([8 << 10, 64 << 10, 128 << 20]);
        let store_limit_bytes = if one_in(5) { SMALL_STORE_BYTES } else { LARGE_STORE_BYTES };
        self.sites.push(Site { name, address, memory_limit_bytes, store_limit_bytes, links: Vec::new() });
        address
    }

    /// Messages go `from` one site `to` another. The role decides which of them dials.
    fn link(&mut self, from: usize, to: usize, role: Role, destinations: &[&str]) {
        let (owner, other) = if role == Role::Upstream { (to, from) } else { (from, to) };
        let policy = |name: &&str| {
            let destination = Destination::parse(name, DestinationKind::Queue);
            let kind = match destination.kind {
                DestinationKind::Queue => PolicyKind::Queue { priority: DEFAULT_PRIORITY },
                _ => PolicyKind::Topic { max_hops: 2, subscriptions: Vec::new() },
            };
            Policy { kind, include: vec![destination], exclude: Vec::new(), drain: false, transformer: Vec::new() }
        };
        let Site { name, address, .. } = self.sites[other];
        let url = format!("failover:({})?maxReconnectDelay=100", member_url(address));
        self.sites[owner].links.push(Link {
            name: name.into(),
            role,
            remote: Remote { url, ..Remote::default() },
            policies: destinations.iter().map(policy).collect(),
            trusts_user_id: false,
        });
    }

    fn queue(&mut self, destination: &'static str, consumers: Vec<Ipv4Addr>, relays_to: Option<Route>) -> Route {
        Route { destination, inboxes: vec![self.inbox(destination, consumers, relays_to)] }
    }

    fn inbox(&mut self, destination: &'static str, consumers: Vec<Ipv4Addr>, relays_to: Option<Route>) -> String {
        let name = format!("inbox-{}", self.inboxes.len());
        self.inboxes.push(Arc::new(Inbox { name: name.clone(), destination, consumers, relays_to }));
        name
    }
}
