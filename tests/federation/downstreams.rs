//! Links that serve another Towline's demand.

use std::time::Duration;

use towline_client::{AckMode, ConnectOptions, ConsumerOptions, Message};
use towline_testbed::{Broker, Proxy};

use crate::site::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_downstream_follows_the_demand_and_credit_there() {
    let far = Site::start(OPEN_TO_DOWNSTREAMS);
    let near = Site::start(&federation(&[link("downstream", "far", &far.url())]));
    let (there, here) = (far.connect().await, near.connect().await);
    send(&here, "q.a", (0..2000).map(|n| Message::from(n.to_string()).with_property("odd", n % 2 == 1))).await;
    near.await_demand("far", &[]);

    let options = ConsumerOptions::new().selector("odd").prefetch(5).ack_mode(AckMode::Individual);
    let stalled = consume(&there, "q.a", options).await;
    near.await_demand("far", &["queue://q.a if odd"]);
    near.await_link("far", |link| link["counts"]["moved"].as_u64() >= Some(5));
    stalled.close().await.unwrap();
    let moved = near.await_demand("far", &[])["counts"]["moved"].as_u64().unwrap();
    assert!(moved <= 10, "{moved}");

    let mut consumer = consume(&there, "q.a", ConsumerOptions::new().selector("odd")).await;
    assert_eq!(texts(&mut consumer, 1000).await, Vec::from_iter(numbers(1..2000).step_by(2)));
    assert_eq!(empty(&here, "q.a").await, Vec::from_iter(numbers(0..2000).step_by(2)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_downstream_shares_an_equal_upstreams_connection_and_keeps_topics_while_it_is_down() {
    let far = Site::start(OPEN_TO_DOWNSTREAMS);
    let proxy = Proxy::start(far.broker.address());
    let near =
        Site::start(&federation(&[link("upstream", "in", &proxy.url()), link("downstream", "out", &proxy.url())]));
    let (there, here) = (far.connect().await, near.connect().await);
    let (mut subscriber, mut consumer) =
        (there.consumer("topic://t.a").await.unwrap(), here.consumer("q.a").await.unwrap());
    near.await_demand("in", &["queue://q.a"]);
    near.await_demand("out", &["topic://t.a"]);
    assert_eq!(proxy.connections(), 1);

    proxy.close();
    send(&here, "topic://t.a", numbers(0..100)).await;
    send(&there, "q.a", numbers(0..100)).await;
    proxy.heal();
    assert_eq!(texts(&mut subscriber, 100).await, counted(0..100));
    assert_eq!(texts(&mut consumer, 100).await, counted(0..100));

    let connections = proxy.connections();
    near.await_count("out", "moved", 100);
    near.reload(&federation(&[link("upstream", "in", &proxy.url())]));
    near.await_links(|links| links.len() == 1);
    assert_eq!((proxy.connections(), near.subscriptions()), (connections, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_downstream_that_leaves_a_shared_connection_keeps_its_order() {
    let far = Site::start(OPEN_TO_DOWNSTREAMS);
    let slow = Proxy::with_delay(far.broker.address(), Duration::from_millis(150));
    let config = |url: &str| federation(&[link("upstream", "in", &slow.url()), link("downstream", "out", url)]);
    let near = Site::start(&config(&slow.url()));
    send(&near.connect().await, "q.a", numbers(0..12_000)).await;
    let mut consumer = far.connect().await.consumer("q.a").await.unwrap();
    let mut all = texts(&mut consumer, 100).await;
    near.reload(&config(&far.url()));
    all.extend(texts(&mut consumer, 11_900).await);
    assert_eq!(all, counted(0..12_000));
    assert_eq!(slow.connections(), 1);
}

/// CVE-2026-27446.
#[tokio::test(flavor = "multi_thread")]
async fn a_downstream_needs_a_login_and_a_grant_of_its_own() {
    let users =
        format!("[groups]\nlinks = ['link']\n[[user]]\nname = 'link'\npassword-hash = '{}'\n", Broker::hash("secret"));
    let far = Site::start(&users);
    let there = ConnectOptions::new().credentials("link", "secret").connect(&far.url()).await.unwrap();
    let (mut granted, _other) = (there.consumer("q.granted").await.unwrap(), there.consumer("q.other").await.unwrap());
    let downstream = link("downstream", "far", &far.url());
    let near = Site::start(&federation(std::slice::from_ref(&downstream)));
    send(&near.connect().await, "q.granted,q.other", ["one"]).await;
    near.await_error("far", "login was refused");

    near.reload(&federation(&[format!("{downstream}user = 'link'\npassword = 'secret'\n")]));
    assert_eq!(near.await_error("far", "has no [[downstream-grant]]")["counts"]["moved"], 0);

    far.reload(&format!("{users}[[downstream-grant]]\ngroups = ['links']\ndestinations = ['q.granted']"));
    assert_eq!(texts(&mut granted, 1).await, ["one"]);
    near.await_demand("far", &["queue://q.granted"]);
    near.await_error("far", "does not cover topic://t.>");

    far.reload(&users);
    near.await_link("far", |link| open_demand(link).is_none_or(|demand| demand.is_empty()));
}
