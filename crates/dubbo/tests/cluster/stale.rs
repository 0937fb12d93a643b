use std::time::Duration;

use tokio::task::block_in_place;
use towline_dubbo::{Client, ErrorKind};
use towline_testbed::dubbo::ORDERS;
use towline_testbed::{PATIENCE, Port, Proxy, ZooKeeper};

use crate::support::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn calls_go_on_while_zookeeper_is_away_and_while_providers_register_again() {
    let (fleet, zookeeper) = (Fleet::shared().await, ZooKeeper::start());
    let enlist_one = |index: usize| enlist(&zookeeper, "/dubbo", fleet.all()[index].address("dubbo"), "");
    let _nodes = [0, 1, 2].map(enlist_one);
    let client = Client::builder().stale_limit(PATIENCE * 10).registry_timeout(PATIENCE);
    let client = client.connect(&zookeeper.url("")).await.unwrap();
    let orders = in_turn(client.service(ORDERS)).open().await.unwrap();
    assert_eq!(answering(&orders, "").await, "abc");

    zookeeper.kill();
    assert_eq!(answering(&orders, "").await, "abc");

    // It comes back without the providers. A service that forgets at once shows when that has been seen.
    zookeeper.restart();
    let forgetful = Client::builder().stale_limit(Duration::ZERO).connect(&zookeeper.url("")).await.unwrap();
    let witness = forgetful.service(ORDERS).open().await.unwrap();
    zookeeper.delete("/dubbo");
    until(async || witness.exports().is_empty() && client.interfaces().await.unwrap().is_empty()).await;
    until(async || answering(&orders, "").await == "abc").await;

    // The first one back does not get all the load, but the last one is not waited for.
    enlist(&zookeeper, "/dubbo", fleet.a.address("dubbo"), "life=2");
    until(async || orders.exports().iter().any(|export| export.parameter("life").is_some())).await;
    assert_eq!(answering(&orders, "").await, "abc");
    enlist_one(1);
    until(async || answering(&orders, "").await == "ab").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_removed_provider_is_hung_up_on_at_the_limit_and_not_dialled_again() {
    let (fleet, zookeeper) = (Fleet::shared().await, ZooKeeper::shared());
    let proxy = Proxy::start(fleet.a.address("dubbo"));
    let node = enlist(zookeeper, "/removed", proxy.address(), "");
    let client = Client::builder().stale_limit(Duration::from_millis(300));
    let client = client.connect(&zookeeper.url("/removed")).await.unwrap();
    let orders = in_turn(client.service(ORDERS)).open().await.unwrap();
    assert_eq!(answering(&orders, "").await, "a");

    zookeeper.delete(&node);
    block_in_place(|| proxy.await_disconnection());
    assert_eq!(orders.call::<String>("who", ("",)).await.unwrap_err().kind(), ErrorKind::NoProvider);
    assert_eq!(proxy.connections(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_dead_provider_that_is_still_listed_does_not_stand_in_for_a_live_one_that_left() {
    let (fleet, zookeeper, dead) = (Fleet::shared().await, ZooKeeper::shared(), Port::reserve());
    let node = enlist(zookeeper, "/outlived", fleet.a.address("dubbo"), "");
    enlist(zookeeper, "/outlived", dead.address(), "");
    let client = connect(&zookeeper.url("/outlived")).await;
    let orders = open_with(2, in_turn(client.service(ORDERS))).await;
    for _ in 0..4 {
        assert_eq!(answering(&orders, "").await, "a");
    }

    zookeeper.delete(&node);
    // Changes come in order, so this one shows that the removal has been seen.
    let marker = Port::reserve();
    enlist(zookeeper, "/outlived", marker.address(), "");
    until(async || orders.exports().iter().any(|export| export.address() == marker.address().to_string())).await;
    until(async || orders.call::<String>("who", ("",)).await.is_ok()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_stale_list_loses_the_providers_that_are_down_until_zookeeper_is_back() {
    let (fleet, zookeeper) = (Fleet::shared().await, ZooKeeper::start());
    let proxy = Proxy::start(fleet.a.address("dubbo"));
    enlist(&zookeeper, "/dubbo", proxy.address(), "");
    enlist(&zookeeper, "/dubbo", fleet.b.address("dubbo"), "");
    let client = Client::builder().stale_limit(Duration::from_secs(1)).connect(&zookeeper.url("")).await.unwrap();
    let orders = in_turn(client.service(ORDERS)).open().await.unwrap();
    assert_eq!(answering(&orders, "").await, "ab");

    zookeeper.kill();
    proxy.close();
    until(async || orders.exports().len() == 1).await;
    assert_eq!(answering(&orders, "").await, "b");
    let error = orders.call::<String>("fail", ("stale", "standard", "")).await.unwrap_err();
    assert!(error.to_string().contains("which is unreachable"), "{error}");

    zookeeper.restart();
    until(async || orders.exports().len() == 2).await;
}
