//! The manager's states, on a broker in this process.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use tempfile::TempDir;
use towline_broker::{Broker, Clock, Config, Rules};
use towline_federation::{Federation, Link, LinkState, Manager, Policy, PolicyKind, Remote, Role, State, Status};
use towline_message::Destination;
use towline_store::Journal;
use towline_testbed::{PATIENCE, Proxy};

use crate::site::*;

/// A broker whose one virtual topic is demand for `VirtualTopic.x`, and a proxy to the broker that it can link to.
struct Rig {
    far: Site,
    proxy: Proxy,
    broker: Broker,
    committer: Option<JoinHandle<()>>,
    _folder: TempDir,
}

impl Rig {
    fn new() -> (Self, Manager) {
        let (far, folder) = (Site::start(""), TempDir::new().unwrap());
        let rules = Rules { destinations: vec![Destination::queue("Consumer.a.VirtualTopic.x")], ..Rules::default() };
        let journal = Box::new(Journal::open(folder.path()).unwrap());
        let (broker, committer) =
            Broker::open(Config { rules, ..Config::default() }, Clock::system(), journal).unwrap();
        let (proxy, manager) = (Proxy::start(far.broker.address()), Manager::new(broker.clone()));
        let committer = Some(thread::spawn(|| committer.run().unwrap()));
        (Self { far, proxy, broker, committer, _folder: folder }, manager)
    }

    fn federation(&self, name: &str) -> Federation {
        let kind = PolicyKind::Topic { max_hops: 1, subscriptions: Vec::new() };
        let include = vec![Destination::topic(">")];
        let policies = vec![Policy { kind, include, exclude: Vec::new(), drain: false, transformer: Vec::new() }];
        let remote = Remote { url: self.proxy.url(), ..Remote::default() };
        let link = Link { name: "far".into(), role: Role::Upstream, remote, policies, trusts_user_id: false };
        Federation { name: name.into(), links: vec![link] }
    }

    /// No socket, no note and no task is left, but for the one that watches the demand.
    async fn assert_nothing_is_left(&self, manager: &Manager) {
        until(manager, |status| status.federations.is_empty() && tasks() <= 1).await;
        self.proxy.await_disconnection();
        assert_eq!((self.broker.notes(""), self.far.subscriptions()), (Vec::new(), 0));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.broker.stop();
        self.committer.take().map(JoinHandle::join);
    }
}

fn tasks() -> usize {
    tokio::runtime::Handle::current().metrics().num_alive_tasks()
}

fn states(manager: &Manager) -> (State, Vec<State>) {
    let status = manager.status();
    (status.state, status.federations.iter().map(|federation| federation.state).collect())
}

async fn until(manager: &Manager, is_wanted: impl Fn(&Status) -> bool) {
    let (mut looks, deadline) =
        (tokio::time::interval(Duration::from_millis(10)), tokio::time::Instant::now() + PATIENCE);
    while !is_wanted(&manager.status()) {
        assert!(looks.tick().await < deadline, "{:#?}", manager.status());
    }
}

fn is_subscribed(status: &Status) -> bool {
    let mut links = status.federations.iter().flat_map(|federation| &federation.links);
    links.all(|link| link.state == LinkState::Connected && link.demand.first().is_some_and(|demand| demand.open))
}

#[tokio::test(flavor = "multi_thread")]
async fn each_step_may_be_repeated_and_what_is_added_starts_at_once() {
    let (rig, manager) = Rig::new();
    assert_eq!(states(&manager), (State::Stopped, vec![]));
    (0..2).for_each(|_| manager.deploy(rig.federation("first")));
    assert_eq!(states(&manager), (State::Deployed, vec![State::Deployed]));
    (0..2).for_each(|_| manager.start());
    (0..2).for_each(|_| manager.deploy(rig.federation("second")));
    assert_eq!(states(&manager), (State::Started, vec![State::Started; 2]));
    until(&manager, is_subscribed).await;
    manager.deploy(rig.federation("first"));
    manager.start();

    assert!(manager.stop_federation("first").await && manager.stop_federation("first").await);
    assert_eq!(states(&manager), (State::Started, vec![State::Stopped, State::Started]));
    assert_eq!(rig.proxy.connections(), 2);
    assert!(manager.undeploy("first") && manager.undeploy("second") && !manager.undeploy("second"));
    assert!(!manager.start_federation("first") && !manager.stop_federation("first").await);
    rig.assert_nothing_is_left(&manager).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_passes_through_stopping_and_keeps_what_is_published_meanwhile() {
    let (rig, manager) = Rig::new();
    manager.deploy(rig.federation("sites"));
    manager.start();
    until(&manager, is_subscribed).await;
    rig.proxy.lose_replies();
    tokio::join!(manager.stop(), async { assert_eq!(states(&manager), (State::Stopping, vec![State::Stopping])) });
    manager.stop().await;
    assert_eq!(states(&manager), (State::Stopped, vec![State::Stopped]));
    rig.proxy.heal();

    send(&rig.far.connect().await, "topic://VirtualTopic.x", ["kept"]).await;
    manager.start();
    until(&manager, |status| status.federations[0].links[0].counts.moved == 1).await;
    manager.undeploy("sites");
    rig.assert_nothing_is_left(&manager).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_federation_that_is_stopped_before_it_starts_leaves_nothing() {
    let (rig, manager) = Rig::new();
    manager.deploy(rig.federation("sites"));
    manager.stop().await;
    assert_eq!((states(&manager), rig.proxy.connections(), tasks()), ((State::Stopped, vec![State::Stopped]), 0, 0));
    manager.undeploy("sites");
    rig.assert_nothing_is_left(&manager).await;
    assert_eq!(rig.proxy.connections(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_order_of_steps_leaks() {
    let ((rig, manager), mut random) = (Rig::new(), fastrand::Rng::with_seed(1));
    for _ in 0..150 {
        let name = ["first", "second"][random.usize(..2)];
        let seen = rig.proxy.traffic();
        match random.u8(..7) {
            0 => manager.start(),
            1 => manager.stop().await,
            2 | 3 => manager.deploy(rig.federation(name)),
            4 => assert!(manager.undeploy(name) || !manager.start_federation(name)),
            5 => assert_eq!(manager.stop_federation(name).await, manager.start_federation(name)),
            _ => {
                until(&manager, |status| {
                    status.state != State::Started || is_subscribed(status) || rig.proxy.traffic() != seen
                })
                .await
            }
        }
    }
    manager.apply(towline_federation::Settings::default());
    rig.assert_nothing_is_left(&manager).await;
    drop(manager);
    until(&Manager::new(rig.broker.clone()), |_| tasks() == 0).await;
}
