//! Queues between two Towlines.

use towline_client::{AckMode, ConsumerOptions, Message, Value};
use towline_testbed::Proxy;

use crate::site::*;

fn pair(queues: &str) -> (Site, Site) {
    let far = Site::start("");
    let near = Site::start(&federation_with(&[upstream("far", &far)], queues, ""));
    (far, near)
}

/// Takes `prefetch` messages and no more.
fn stalled(prefetch: u32) -> ConsumerOptions {
    ConsumerOptions::new().prefetch(prefetch).ack_mode(AckMode::Individual)
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_move_only_for_a_local_consumer_and_in_order() {
    let (far, near) = pair("exclude = ['q.local']");
    let (there, here) = (far.connect().await, near.connect().await);
    for queue in ["q.wanted", "q.idle", "q.local", "other"] {
        send(&there, queue, numbers(0..3000)).await;
    }
    let _unserved = (here.consumer("q.local").await, here.consumer("other").await, here.browse("q.idle", None).await);
    let mut consumer = here.consumer("q.wanted").await.unwrap();
    assert_eq!(texts(&mut consumer, 3000).await, counted(0..3000));
    near.await_demand("far", &["queue://q.wanted"]);
    near.await_count("far", "moved", 3000);
}

/// ARTEMIS-4653.
#[tokio::test(flavor = "multi_thread")]
async fn each_selector_is_sent_upstream() {
    let (far, near) = pair("");
    let (there, here) = (far.connect().await, near.connect().await);
    send(&there, "q.a", (0..9).map(|n| Message::from(n.to_string()).with_property("kind", n % 3))).await;
    let mut first = consume(&here, "q.a", ConsumerOptions::new().selector("kind = 0")).await;
    let mut second = consume(&here, "q.a", ConsumerOptions::new().selector("kind = 1")).await;
    assert_eq!(texts(&mut first, 3).await, ["0", "3", "6"]);
    assert_eq!(texts(&mut second, 3).await, ["1", "4", "7"]);
    near.await_demand("far", &["queue://q.a if kind = 0", "queue://q.a if kind = 1"]);
    assert_eq!(empty(&there, "q.a").await, ["2", "5", "8"]);
}

/// ARTEMIS-4035 and -4642.
#[tokio::test(flavor = "multi_thread")]
async fn demand_lasts_while_any_consumer_does() {
    let (far, near) = pair("");
    let here = near.connect().await;
    let mut last = here.consumer("q.a").await.unwrap();
    for _ in 0..20 {
        let passing = near.connect().await;
        passing.consumer("q.a,q.b").await.unwrap().close().await.unwrap();
        let _dropped_with_its_connection = passing.consumer("q.a").await.unwrap();
        passing.close().await.unwrap();
    }
    near.await_demand("far", &["queue://q.a"]);
    send(&far.connect().await, "q.a", ["still"]).await;
    assert_eq!(texts(&mut last, 1).await, ["still"]);
    last.close().await.unwrap();
    near.await_demand("far", &[]);
}

/// ARTEMIS-5215.
#[tokio::test(flavor = "multi_thread")]
async fn a_consumer_that_leaves_in_mid_flow_leaves_each_message_on_one_broker() {
    let far = Site::start("");
    let proxy = Proxy::with_delay(far.broker.address(), std::time::Duration::from_millis(10));
    let near = Site::start(&federation(&[link("upstream", "far", &proxy.url())]));
    let (there, here) = (far.connect().await, near.connect().await);
    send(&there, "q.a", numbers(0..5000)).await;
    let mut consumer = consume(&here, "q.a", ConsumerOptions::new().prefetch(50)).await;
    let mut all = texts(&mut consumer, 500).await;
    consumer.close().await.unwrap();
    let stranded = near.await_demand("far", &[])["stranded"].as_u64().unwrap() as usize;

    near.reload("");
    let left_here = empty(&here, "q.a").await;
    assert!(stranded == left_here.len() && stranded < 1500, "{stranded} and {}", left_here.len());
    all.extend(left_here);
    all.extend(empty(&there, "q.a").await);
    assert_eq!(all, counted(0..5000));
}

/// ARTEMIS-4314.
#[tokio::test(flavor = "multi_thread")]
async fn backlogs_on_both_sides_do_not_go_back_and_forth() {
    let (east, west) = (Site::start(""), Site::start(""));
    let (in_east, in_west) = (east.connect().await, west.connect().await);
    send(&in_east, "q.a", numbers(0..1000)).await;
    send(&in_west, "q.a", numbers(1000..2000)).await;
    let mut slow = consume(&in_east, "q.a", stalled(1)).await;
    let mut fast = consume(&in_west, "q.a", stalled(1)).await;
    let _held = (next(&mut slow).await, next(&mut fast).await);
    east.reload(&federation(&[upstream("west", &west)]));
    west.reload(&federation(&[upstream("east", &east)]));
    east.await_demand("west", &["queue://q.a"]);
    west.await_demand("east", &["queue://q.a"]);
    assert_eq!((east.total("moved"), west.total("moved")), (0, 0));

    let mut fast = in_west.consumer("q.a").await.unwrap();
    for _ in 0..1900 {
        let message = next(&mut fast).await;
        let hops = message.property("towlinePath").map_or(0, |path| format!("{path:?}").matches(',').count());
        assert!(hops <= 1, "{:?}", message.properties());
    }
    assert_eq!(east.total("moved"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stuck_consumer_does_not_keep_a_links_window_from_the_others() {
    let far = Site::start(OPEN_TO_DOWNSTREAMS);
    let near = Site::start(&federation(&[upstream("in", &far), link("downstream", "out", &far.url())]));
    let (there, here) = (far.connect().await, near.connect().await);
    let check = async |source, target, queue| {
        send(source, queue, numbers(0..100)).await;
        let mut stuck = consume(target, queue, stalled(1)).await;
        let _held = next(&mut stuck).await;
        let mut rest = texts(&mut consume(source, queue, ConsumerOptions::new()).await, 97).await;
        rest.sort();
        rest.dedup();
        assert_eq!(rest.len(), 97);
    };
    tokio::join!(check(&there, &here, "q.in"), check(&here, &there, "q.out"));
    assert!(near.links().iter().all(|link| link["connections"] == 1 && link["last_error"].is_null()));
}

/// AMQ-2324 and -2484.
#[tokio::test(flavor = "multi_thread")]
async fn a_stranded_message_goes_back_with_its_id() {
    let (east, west) = (Site::start(""), Site::start(""));
    east.reload(&federation(&[upstream("west", &west)]));
    west.reload(&federation(&[upstream("east", &east)]));
    let (in_east, in_west) = (east.connect().await, west.connect().await);
    send(&in_east, "q.a", ["wanderer"]).await;
    let mut leaving = consume(&in_west, "q.a", stalled(10)).await;
    let id = next(&mut leaving).await.id();
    leaving.close().await.unwrap();
    west.await_link("east", |link| link["stranded"] == 1);

    let mut consumer = in_east.consumer("q.a").await.unwrap();
    let returned = next(&mut consumer).await;
    assert_eq!((returned.id(), returned.redeliveries()), (id, 1));
    west.await_link("east", |link| link["stranded"] == 0);
}

/// AMQ-3576 and -4952.
#[tokio::test(flavor = "multi_thread")]
async fn a_virtual_topics_copies_share_an_id_and_each_crosses_once() {
    let far = Site::start("destinations = ['Consumer.a.VirtualTopic.x', 'Consumer.b.VirtualTopic.x']");
    let proxy = Proxy::start(far.broker.address());
    let config = federation(&[link("upstream", "far", &proxy.url())]).replace("'q.>'", "'Consumer.>'");
    let near = Site::start(&config);
    send(&far.connect().await, "topic://VirtualTopic.x", numbers(0..2000).chain(["end".into()])).await;
    let here = near.connect().await;
    for queue in ["Consumer.a.VirtualTopic.x", "Consumer.b.VirtualTopic.x"] {
        let mut consumer = consume(&here, queue, ConsumerOptions::new().prefetch(100)).await;
        let mut all = texts(&mut consumer, 300).await;
        proxy.cut();
        all.extend(texts_until_end(&mut consumer).await);
        assert_eq!(all, counted(0..2000));
    }
    near.await_count("far", "moved", 4002);
}

/// ARTEMIS-5650.
#[tokio::test(flavor = "multi_thread")]
async fn a_full_store_holds_the_link_back_and_drops_nothing() {
    let far = Site::start("");
    let config = federation_with(&[upstream("far", &far)], "drain = true", "");
    let near = Site::start(&format!("store-limit = '1MiB'\n{config}"));
    let (there, padding) = (far.connect().await, "x".repeat(20_000));
    send(&there, "q.a", numbers(0..3000).map(|n| Message::from(n).with_property("padding", &*padding))).await;
    let moved = near.await_error("far", "no room")["counts"]["moved"].as_u64().unwrap();
    assert!(moved < 3000, "{moved}");
    let mut consumer = near.connect().await.consumer("q.a").await.unwrap();
    assert_eq!(texts(&mut consumer, 3000).await, counted(0..3000));
    assert_eq!(empty(&there, "ActiveMQ.DLQ").await, NOTHING);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transformer_changes_filters_or_dead_letters() {
    let far = Site::start("");
    let steps = "steps = [{ filter = 'skip IS NULL' }, { rename = 'old', to = 'new' }, \
                 { set = 'site', value = 'far' }, { remove = 'secret' }]";
    let config = federation_with(&[upstream("far", &far)], "transformer = 'tidy'", "");
    let near = Site::start(&format!("{config}[[federation.transformer]]\nname = 'tidy'\n{steps}"));
    let with =
        |text: &str, names: &[&str]| names.iter().fold(Message::from(text), |it, name| it.with_property(name, 1));
    let messages = [with("filtered", &["skip"]), with("clash", &["old", "new"]), with("kept", &["old", "secret"])];
    send(&far.connect().await, "q.a", messages).await;

    let here = near.connect().await;
    let mut consumer = here.consumer("q.a").await.unwrap();
    let kept = next(&mut consumer).await;
    assert_eq!(Vec::from_iter(kept.properties().unwrap().into_keys()), ["new", "site", "towlinePath"]);
    assert_eq!(kept.property("site"), Some(Value::from("far")));
    let mut letters = here.consumer("ActiveMQ.DLQ").await.unwrap();
    let letter = next(&mut letters).await;
    let cause = format!("{:?}", letter.property("dlqDeliveryFailureCause"));
    assert!(cause.contains("sites/upstream/far") && cause.contains("cannot be renamed"), "{cause}");
    assert_eq!((&*letter.text().unwrap(), letter.original_destination()), ("clash", Some("q.a".into())));
    let counts = &near.await_count("far", "moved", 1)["counts"];
    assert!(counts["filtered"] == 1 && counts["dead_lettered"] == 1, "{counts}");
}

#[tokio::test(flavor = "multi_thread")]
async fn drain_moves_every_listed_queue_with_its_dead_letters() {
    let far = Site::start("");
    let there = far.connect().await;
    let queues = Vec::from_iter((0..300).map(|n| format!("q.{n}")).chain(["ActiveMQ.DLQ".to_owned()]));
    send(&there, &*queues.join(","), ["one"]).await;
    let near = Site::start(&federation_with(&[upstream("far", &far)], "drain = true", "").replace("'q.>'", "'>'"));
    near.await_count("far", "moved", 301);
    send(&there, "q.later", ["one"]).await;
    near.await_count("far", "moved", 302);
    assert_eq!(empty(&near.connect().await, "ActiveMQ.DLQ").await, ["one"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_finds_its_way_back_after_the_responders_broker_restarts() {
    let (far, near) = pair("drain = true");
    let requester = far.connect().await;
    let replies = requester.temporary_queue().await.unwrap();
    let mut inbox = requester.consumer(&replies).await.unwrap();
    send(&requester, "q.requests", [Message::from("ping").with_reply_to(&replies)]).await;
    near.await_count("far", "moved", 1);
    near.broker.restart();
    near.await_demand("far", &["queue://q.requests"]);

    let responder = near.connect().await;
    let request = next(&mut responder.consumer("q.requests").await.unwrap()).await;
    responder.reply(&request, "pong").await.unwrap().await.unwrap();
    assert_eq!(texts(&mut inbox, 1).await, ["pong"]);
    near.await_count("far", "replies", 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_too_large_for_the_other_broker_is_a_dead_letter() {
    let far = Site::start("");
    let url = format!("{}?wireFormat.maxFrameSize=100000", far.url());
    let near = Site::start(&federation(&[link("push", "far", &url)]));
    let here = near.connect().await;
    send(&here, "q.a", ["before".to_owned(), "x".repeat(200_000), "after".to_owned()]).await;
    near.await_count("far", "dead_lettered", 1);
    near.await_count("far", "moved", 2);
    assert_eq!(empty(&far.connect().await, "q.a").await, ["before", "after"]);
    assert_eq!(empty(&here, "ActiveMQ.DLQ").await[0].len(), 200_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_that_drains_dead_letters_leaves_its_own() {
    let far = Site::start("");
    let url = format!("{}?wireFormat.maxFrameSize=100000", far.url());
    let near = Site::start(&federation_with(&[link("push", "far", &url)], "drain = true", "").replace("'q.>'", "'>'"));
    let here = near.connect().await;
    send(&here, "q.a", ["x".repeat(200_000)]).await;
    near.await_link("far", |link| link["counts"]["dead_lettered"] != 0);
    send(&here, "ActiveMQ.DLQ", ["another's"]).await;
    assert_eq!(texts(&mut far.connect().await.consumer("ActiveMQ.DLQ").await.unwrap(), 1).await, ["another's"]);
    assert_eq!(near.total("dead_lettered"), 1);
    let letter = next(&mut here.consumer("ActiveMQ.DLQ").await.unwrap()).await;
    assert_eq!(letter.original_destination(), Some("q.a".into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_address_that_names_several_destinations_has_no_mirror() {
    let (far, near) = pair("");
    let (there, here) = (far.connect().await, near.connect().await);
    send(&here, "private", ["stays"]).await;
    let replies = there.temporary_queue().await.unwrap();
    let mut inbox = there.consumer(&replies).await.unwrap();
    let odd = ["temp-queue://a,queue://private", "temp-queue://>"].map(|to| Message::from("odd").with_reply_to(to));
    send(&there, "q.a", odd.into_iter().chain([Message::from("ping").with_reply_to(&replies)])).await;
    let mut requests = here.consumer("q.a").await.unwrap();
    assert_eq!(texts(&mut requests, 2).await, ["odd"; 2]);
    here.reply(&*next(&mut requests).await, "pong").await.unwrap().await.unwrap();
    assert_eq!(texts(&mut inbox, 1).await, ["pong"]);
    near.await_count("far", "replies", 1);
    assert_eq!(empty(&here, "private").await, ["stays"]);
}
