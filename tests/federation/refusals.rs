//! What a link does when the other broker says no.

use std::time::Instant;

use towline_client::{ConnectOptions, ConsumerOptions, Message};
use towline_testbed::{Broker, Proxy};

use crate::site::*;

fn grants(patterns: &[&str]) -> String {
    let grant = |pattern| format!("[[grant]]\ndestination = '{pattern}'\nread = ['*']\nwrite = ['*']\nadmin = ['*']\n");
    patterns.iter().map(grant).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_login_backs_off_until_it_is_admitted() {
    let far = Site::start(&format!("[[user]]\nname = 'ann'\npassword-hash = '{}'\n", Broker::hash("secret")));
    let (proxy, began) = (Proxy::start(far.broker.address()), Instant::now());
    let near = Site::start(&federation(&[link("upstream", "far", &proxy.url())]));
    assert_eq!(near.await_error("far", "login was refused")["state"], "connecting");
    proxy.await_connections(9);
    assert!(began.elapsed().as_millis() > 500, "{:?}", began.elapsed());
    far.reload("");
    near.await_demand("far", &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_right_to_read_rests_that_consumer_alone() {
    let far = Site::start(&grants(&["q.open"]));
    let near = Site::start(&federation(&[upstream("far", &far)]));
    let mut consumer = near.connect().await.consumer("q.open,q.shut").await.unwrap();
    near.await_error("far", "not authorized to read from queue://q.shut");
    let there = far.connect().await;
    send(&there, "q.open", ["open"]).await;
    assert_eq!(texts(&mut consumer, 1).await, ["open"]);
    far.reload(&grants(&["q.>"]));
    send(&there, "q.shut", ["shut"]).await;
    assert_eq!(texts(&mut consumer, 1).await, ["shut"]);
    assert_eq!(near.await_demand("far", &["queue://q.open", "queue://q.shut"])["connections"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_right_to_write_holds_up_that_queue_alone_and_loses_nothing() {
    let far = Site::start(&grants(&["q.open"]));
    let near = Site::start(&federation(&[link("push", "far", &far.url())]));
    send(&near.connect().await, "q.open,q.shut", numbers(0..100)).await;
    near.await_error("far", "not authorized to write to queue://q.shut");
    near.await_link("far", |link| link["counts"]["moved"] == 100);
    far.reload(&grants(&["q.>"]));
    near.await_count("far", "moved", 200);
    let there = far.connect().await;
    assert_eq!(empty(&there, "q.open").await, counted(0..100));
    assert_eq!(empty(&there, "q.shut").await, counted(0..100));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_queue_there_holds_up_no_other_and_loses_nothing() {
    let check = async |when_full, cause| {
        let far = Site::start(&format!(
            "[[policy]]\ndestination = 'q.full'\nstore-limit = '1MiB'\nwhen-full = '{when_full}'"
        ));
        let near = Site::start(&federation(&[link("push", "far", &far.url())]));
        let (there, here) = (far.connect().await, near.connect().await);
        send(&there, "q.full", ["x".repeat(2 << 20)]).await;
        send(&here, "q.full,q.free", numbers(0..100)).await;
        near.await_error("far", cause);
        assert_eq!(texts(&mut there.consumer("q.free").await.unwrap(), 100).await, counted(0..100));
        let connections = near.await_count("far", "moved", 100)["connections"].as_u64().unwrap();
        assert!(connections < 10, "{connections}");

        assert_eq!(texts(&mut there.consumer("q.full").await.unwrap(), 101).await[1..], counted(0..100));
        near.await_count("far", "moved", 200);
    };
    check("fail", "is at its store limit").await;
    check("block", "has no room").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_downstream_to_a_full_broker_lets_the_upstream_on_its_connection_make_room() {
    let far = Site::start(&format!("store-limit = '1MiB'\n{OPEN_TO_DOWNSTREAMS}"));
    let near = Site::start(&federation(&[upstream("in", &far), link("downstream", "out", &far.url())]));
    let (there, here) = (far.connect_as("app").await, near.connect().await);
    let mut subscriber = consume(&there, "topic://t.a", ConsumerOptions::new().durable("all")).await;
    near.await_demand("out", &["topic://t.a"]);
    send(&there, "q.a", numbers(0..100).map(|n| Message::from(n).with_property("padding", &*"x".repeat(20_000)))).await;
    far.broker.await_log("the store has reached its limit");
    send(&here, "topic://t.a", ["news", "end"]).await;
    near.await_link("out", |link| link["batches_in_doubt"] != 0);

    assert_eq!(texts(&mut here.consumer("q.a").await.unwrap(), 100).await, counted(0..100));
    assert_eq!(texts_until_end(&mut subscriber).await, ["news"]);
    near.await_count("out", "moved", 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_that_leads_back_by_another_address_is_refused() {
    let site = Site::start("");
    let proxy = Proxy::start(site.broker.address());
    site.reload(&federation(&[link("upstream", "loop", &proxy.url())]));
    assert_eq!(site.await_error("loop", "this broker itself")["connections"], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_senders_name_crosses_only_a_trusted_link() {
    let far = Site::start(&format!("[[user]]\nname = 'ann'\npassword-hash = '{}'\n", Broker::hash("secret")));
    let there = ConnectOptions::new().credentials("ann", "secret").connect(&far.url()).await.unwrap();
    for (is_trusted, expected) in [(false, None), (true, Some("ann"))] {
        let keys = format!("user = 'ann'\npassword = 'secret'\ntrust-user-id = {is_trusted}\n");
        let near = Site::start(&federation(&[upstream("far", &far) + &keys]));
        let mut consumer = near.connect().await.consumer(&*format!("q.{is_trusted}")).await.unwrap();
        send(&there, &*format!("q.{is_trusted}"), ["signed"]).await;
        assert_eq!(next(&mut consumer).await.user_id(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_that_is_left_out_at_a_start_keeps_its_backlog() {
    let far = Site::start("");
    let proxy = Proxy::start(far.broker.address());
    proxy.close();
    let config = federation(&[link("push", "far", &proxy.url())]);
    let near = Site::start(&config);
    near.await_link("far", |link| open_demand(link).is_some_and(|demand| demand.len() == 1));
    send(&near.connect().await, "topic://t.a", ["kept"]).await;
    near.broker.stop();
    near.broker.rewrite("");
    near.broker.restart();
    near.broker.await_log("link sites/push/far is not configured");
    proxy.heal();
    near.reload(&config);
    near.await_count("far", "moved", 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pattern_that_is_refused_does_not_stand_in_for_its_topics() {
    let far = Site::start(&grants(&["other"]));
    let near = Site::start(&federation(&[upstream("far", &far)]));
    let here = near.connect().await;
    let mut wide = here.consumer("topic://t.>").await.unwrap();
    near.await_error("far", "not authorized to read from topic://t.>");
    let mut narrow = here.consumer("topic://t.a").await.unwrap();
    near.await_error("far", "not authorized to read from topic://t.a");

    far.reload(&grants(&["topic://t.>"]));
    near.await_link("far", |link| open_demand(link).is_some_and(|demand| demand.contains("topic://t.>")));
    let there = far.connect().await;
    for text in ["first", "second", "third"] {
        send(&there, "topic://t.a", [text]).await;
        assert_eq!([texts(&mut narrow, 1).await, texts(&mut wide, 1).await], [[text]; 2]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removal_that_is_refused_backs_off_until_it_is_allowed() {
    let far = Site::start("");
    let proxy = Proxy::start(far.broker.address());
    let near = Site::start(&federation_with(&[link("upstream", "far", &proxy.url())], "", "drain = true"));
    let here = near.connect_as("app").await;
    consume(&here, "topic://t.a", ConsumerOptions::new().durable("all")).await.close().await.unwrap();
    near.await_demand("far", &["topic://t.a"]);
    far.reload(&grants(&["other"]));
    near.await_error("far", "not authorized");

    let (began, before) = (Instant::now(), proxy.traffic().replies);
    here.unsubscribe("all").await.unwrap();
    proxy.await_traffic(|now| now.replies > before + 300);
    far.reload("");
    near.await_demand("far", &[]);
    let (bytes, seconds) = (proxy.traffic().replies - before, began.elapsed().as_secs() as usize);
    assert!(bytes < 1500 + 200 * seconds, "{bytes} bytes of refusals in {seconds} s");
    assert_eq!(far.subscriptions(), 0);
}
