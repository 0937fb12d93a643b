//! Against Debian's ZooKeeper.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use tokio::time::timeout;
use towline_testbed::{self as testbed, PATIENCE, Port, Proxy};
use towline_zookeeper::{Error, View, ZooKeeper};

async fn connect(url: &str) -> ZooKeeper {
    ZooKeeper::connect(&url.parse().unwrap(), PATIENCE).await.unwrap()
}

async fn becomes<T: Debug + PartialEq>(view: &mut View<T>, expected: T) {
    let reached = timeout(PATIENCE, view.wait_for(|value| *value == expected)).await.is_ok();
    assert!(reached, "{:?} never became {expected:?}", *view.borrow());
}

fn entries(pairs: &[(&str, &str)]) -> BTreeMap<String, Vec<u8>> {
    pairs.iter().map(|&(name, data)| (name.into(), data.into())).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn reads_and_lists() {
    let server = testbed::ZooKeeper::shared();
    server.put("/read/b", "2");
    server.put("/read/a", "ü");
    let zookeeper = connect(&server.url("/ignored")).await;
    assert_eq!(zookeeper.read("/read/a").await.unwrap(), Some("ü".into()));
    assert_eq!(zookeeper.read("/read/c").await.unwrap(), None);
    assert_eq!(zookeeper.list("/read").await.unwrap(), ["a", "b"]);
    assert_eq!(zookeeper.list("/read/c").await.unwrap(), [""; 0]);
    assert!(matches!(zookeeper.read("no/slash").await, Err(Error::Refused { .. })));
    assert!(matches!(zookeeper.watch_entries("/a//b").await, Err(Error::Refused { .. })));
}

#[tokio::test(flavor = "multi_thread")]
async fn views_follow_a_path_from_before_it_exists_until_after_it_is_gone() {
    let server = testbed::ZooKeeper::shared();
    let zookeeper = connect(&server.url("")).await;
    let mut data = zookeeper.watch_data("/view/deep/a").await.unwrap();
    let mut names = zookeeper.watch_children("/view/deep").await.unwrap();
    let mut all = zookeeper.watch_entries("/view/deep").await.unwrap();
    for _ in 0..2 {
        assert!(data.borrow().is_none() && names.borrow().is_empty() && all.borrow().is_empty());
        server.put("/view/deep/a", "1");
        server.put("/view/deep/b", "2");
        becomes(&mut names, ["a".into(), "b".into()].into()).await;
        becomes(&mut all, entries(&[("a", "1"), ("b", "2")])).await;

        server.put("/view/deep/a", "3");
        server.delete("/view/deep/b");
        becomes(&mut data, Some("3".into())).await;
        becomes(&mut all, entries(&[("a", "3")])).await;

        server.delete("/view");
        becomes(&mut data, None).await;
        becomes(&mut names, [].into()).await;
        becomes(&mut all, entries(&[])).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_view_leaves_another_of_the_same_path_working() {
    let server = testbed::ZooKeeper::shared();
    let zookeeper = connect(&server.url("")).await;
    let mut kept = zookeeper.watch_entries("/twice").await.unwrap();
    for round in 0..20 {
        let dropped = zookeeper.watch_entries("/twice").await.unwrap();
        server.put("/twice/a", &round.to_string());
        drop(dropped);
        becomes(&mut kept, entries(&[("a", &round.to_string())])).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn views_and_announcements_outlive_a_restart_and_an_expiry() {
    let server = testbed::ZooKeeper::start();
    let zookeeper = connect(&server.url("")).await;
    let announcement = zookeeper.announce("/app/workers/me", "here").await.unwrap();
    let mut all = zookeeper.watch_entries("/app/workers").await.unwrap();

    server.kill();
    let error = zookeeper.with_timeout(Duration::from_millis(200)).list("/app").await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }), "{error}");
    assert_eq!(*all.borrow(), entries(&[("me", "here")]));
    server.restart();
    server.put("/app/workers/other", "1");
    becomes(&mut all, entries(&[("me", "here"), ("other", "1")])).await;

    let first_owner = server.owner("/app/workers/me");
    server.expire_sessions();
    server.put("/app/workers/other", "2");
    becomes(&mut all, entries(&[("me", "here"), ("other", "2")])).await;
    assert_ne!(server.owner("/app/workers/me").unwrap(), first_owner.unwrap());

    server.delete("/app");
    becomes(&mut all, entries(&[("me", "here")])).await;
    announcement.withdraw().await.unwrap();
    assert_eq!(server.owner("/app/workers/me"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_is_told_even_if_the_server_only_falls_silent() {
    let network = Proxy::start(testbed::ZooKeeper::shared().address());
    let mut outage = connect(&format!("zookeeper://{}", network.address())).await.watch_outage();
    assert_eq!(*outage.borrow(), None);
    network.black_hole();
    becomes(&mut outage, Some(format!("{}: the connection was lost", network.address()))).await;
    network.heal();
    becomes(&mut outage, None).await;
}

/// A Dubbo provider once took the node of its dead session for its own, and vanished with it.
#[tokio::test(flavor = "multi_thread")]
async fn an_announcement_does_not_vanish_with_the_session_before_it() {
    let server = testbed::ZooKeeper::shared();
    let network = Proxy::start(server.address());
    let old = connect(&format!("zookeeper://{}", network.address())).await;
    let _stale = (old.announce("/stale/me", "old").await.unwrap(), old.announce("/stale/sign", "").await.unwrap());
    network.black_hole();

    let new = connect(&server.url("")).await;
    let _fresh = new.announce("/stale/me", "new").await.unwrap();
    let owner = server.owner("/stale/me");
    becomes(&mut new.watch_data("/stale/sign").await.unwrap(), None).await;
    assert_eq!((server.owner("/stale/me"), server.data("/stale/me").as_deref()), (owner, Some("new")));
}

#[tokio::test(flavor = "multi_thread")]
async fn two_processes_do_not_fight_over_a_node() {
    let server = testbed::ZooKeeper::shared();
    let (first, second) = (connect(&server.url("")).await, connect(&server.url("")).await);
    let _waiting = first.announce("/rivals/node", "first").await.unwrap();
    let ousted = first.announce("/rivals/other", "first").await.unwrap();
    let (winner, _kept) =
        (second.announce("/rivals/node", "second").await.unwrap(), second.announce("/rivals/other", "second").await);

    ousted.withdraw().await.unwrap();
    assert_eq!(server.data("/rivals/other").unwrap(), "second");
    assert_eq!(server.data("/rivals/node").unwrap(), "second");
    winner.withdraw().await.unwrap();
    becomes(&mut first.watch_data("/rivals/node").await.unwrap(), Some("first".into())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_live_server_is_enough_and_none_is_an_error_that_names_each() {
    let (a, b) = (Port::reserve(), Port::reserve());
    let dead = format!("zookeeper://{},{}", a.address(), b.address());
    let error = ZooKeeper::connect(&dead.parse().unwrap(), Duration::from_secs(2)).await.unwrap_err().to_string();
    for port in [&a, &b] {
        assert!(error.contains(&format!("{}: Connection refused", port.address())), "{error}");
    }
    connect(&format!("{dead},{}", testbed::ZooKeeper::shared().address())).await;
}
