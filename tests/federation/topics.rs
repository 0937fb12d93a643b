//! Topics between two Towlines.

use towline_client::{ConsumerOptions, Message};
use towline_testbed::{Broker, Kind, Proxy};

use crate::rig::{connect, connect_as, options, unique};
use crate::site::*;

fn durable(name: &str) -> ConsumerOptions {
    ConsumerOptions::new().durable(name)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_crosses_once_for_all_who_subscribe() {
    let far = Site::start("");
    let proxy = Proxy::start(far.broker.address());
    let near = Site::start(&federation_with(&[link("upstream", "far", &proxy.url())], "", "exclude = ['t.local']"));
    let (there, here) = (far.connect().await, near.connect_as("app").await);
    let mut subscribers = vec![here.consumer("topic://>").await.unwrap()];
    near.await_demand("far", &["topic://t.>"]);
    subscribers.push(here.consumer("topic://t.a").await.unwrap());
    subscribers.push(here.consumer("topic://t.*").await.unwrap());
    subscribers.push(consume(&here, "topic://t.a", durable("all")).await);
    for topic in ["topic://t.local", "topic://other"] {
        send(&there, topic, ["stays"]).await;
    }
    let padding = "x".repeat(10_000);
    send(&there, "topic://t.a", numbers(0..100).map(|n| Message::from(n).with_property("padding", &*padding))).await;
    for subscriber in &mut subscribers {
        assert_eq!(texts(subscriber, 100).await, counted(0..100));
    }
    near.await_count("far", "moved", 100);
    assert!(proxy.traffic().replies < 1_200_000, "{:?}", proxy.traffic());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wider_pattern_after_a_narrow_one_repeats_nothing() {
    let far = Site::start("");
    let near = Site::start(&federation(&[upstream("far", &far)]));
    let (there, here) = (far.connect().await, near.connect().await);
    let mut narrow = here.consumer("topic://t.a").await.unwrap();
    near.await_demand("far", &["topic://t.a"]);
    let mut wide = here.consumer("topic://t.>").await.unwrap();
    near.await_demand("far", &["topic://t.a", "topic://t.>"]);
    send(&there, "topic://t.a", numbers(0..10)).await;
    near.await_count("far", "skipped", 10);
    near.await_count("far", "moved", 10);
    send(&there, "topic://t.b", ["end"]).await;
    assert_eq!(texts_until_end(&mut wide).await, counted(0..10));
    assert_eq!(texts(&mut narrow, 10).await, counted(0..10));
}

/// ARTEMIS-5381.
#[tokio::test(flavor = "multi_thread")]
async fn what_is_published_while_either_end_is_down_is_kept() {
    let far = Site::start("");
    let proxy = Proxy::start(far.broker.address());
    let near = Site::start(&federation(&[link("upstream", "far", &proxy.url())]));
    consume(&near.connect_as("app").await, "topic://t.a", durable("all")).await.close().await.unwrap();
    near.await_demand("far", &["topic://t.a"]);
    proxy.close();
    send(&far.connect().await, "topic://t.a", numbers(0..10)).await;
    far.broker.restart();
    near.broker.restart();
    send(&far.connect().await, "topic://t.a", numbers(10..20)).await;
    proxy.heal();
    let here = near.connect_as("app").await;
    assert_eq!(texts(&mut consume(&here, "topic://t.a", durable("all")).await, 20).await, counted(0..20));
    assert_eq!(far.subscriptions(), 1);
}

/// ARTEMIS-5656 and -4658.
#[tokio::test(flavor = "multi_thread")]
async fn two_links_neither_reflect_nor_keep_each_other_alive() {
    let (east, west) = (Site::start(""), Site::start(""));
    east.reload(&federation_with(&[upstream("west", &west)], "", "max-hops = 10"));
    west.reload(&federation_with(&[upstream("east", &east)], "", "max-hops = 10"));
    let (in_east, in_west) = (east.connect().await, west.connect().await);
    let mut eastern = in_east.consumer("topic://t.a").await.unwrap();
    let mut western = in_west.consumer("topic://t.a").await.unwrap();
    east.await_demand("west", &["topic://t.a"]);
    west.await_demand("east", &["topic://t.a"]);
    send(&in_east, "topic://t.a", numbers(0..10)).await;
    assert_eq!(texts(&mut western, 10).await, counted(0..10));
    send(&in_west, "topic://t.a", ["end"]).await;
    assert_eq!(texts_until_end(&mut eastern).await, counted(0..10));
    assert_eq!(east.await_count("west", "moved", 1)["counts"]["skipped"], 0, "no copy came back");

    eastern.close().await.unwrap();
    western.close().await.unwrap();
    east.await_demand("west", &[]);
    west.await_demand("east", &[]);
    assert_eq!((east.subscriptions(), west.subscriptions()), (0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn virtual_and_composite_topics_are_demand() {
    let far = Site::start("");
    let rules = "destinations = ['Consumer.a.VirtualTopic.x']\n\
                 [[composite]]\ndestination = 'topic://t.a'\nforward = [{ destination = 'copies' }]\n";
    let config = federation(&[upstream("far", &far)]).replace("'t.>'", "'t.>', 'VirtualTopic.>'");
    let near = Site::start(&format!("{rules}{config}"));
    near.await_demand("far", &["topic://VirtualTopic.x", "topic://t.a"]);
    send(&far.connect().await, "topic://VirtualTopic.x,topic://t.a", ["one"]).await;
    near.await_count("far", "moved", 2);
    let here = near.connect().await;
    assert_eq!(empty(&here, "Consumer.a.VirtualTopic.x").await, ["one"]);
    assert_eq!(empty(&here, "copies").await, ["one"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn drain_feeds_each_durable_subscription_from_its_namesake() {
    let far = Site::start("");
    for client_id in ["moved", "listed"] {
        let application = far.connect_as(client_id).await;
        consume(&application, "topic://t.a", durable("all")).await.close().await.unwrap();
        application.close().await.unwrap();
    }
    let there = far.connect().await;
    send(&there, "topic://t.a", numbers(0..10)).await;
    let policy = "drain = true\nsubscriptions = [{ client-id = 'listed', name = 'all', topic = 't.a' }]";
    let near = Site::start(&federation_with(&[upstream("far", &far)], "", policy));
    near.await_count("far", "moved", 10);
    let (moved, listed) = (near.connect_as("moved").await, near.connect_as("listed").await);
    let mut passing = moved.consumer("topic://t.a").await.unwrap();
    let mut subscriber = consume(&moved, "topic://t.a", durable("all")).await;
    near.await_link("far", |link| open_demand(link).is_some() && link["demand"].as_array().unwrap().len() == 3);
    send(&there, "topic://t.a", ["new"]).await;
    near.await_count("far", "moved", 23);

    send(&moved, "topic://t.a", ["end"]).await;
    let all = [counted(0..10), vec!["new".to_owned()]].concat();
    assert_eq!(texts_until_end(&mut subscriber).await, all);
    assert_eq!(texts_until_end(&mut consume(&listed, "topic://t.a", durable("all")).await).await, all);
    assert_eq!(texts_until_end(&mut passing).await, ["new"]);

    subscriber.close().await.unwrap();
    moved.unsubscribe("all").await.unwrap();
    near.await_link("far", |link| link["demand"].as_array().unwrap().len() == 2);
    near.reload("");
    near.await_links(<[_]>::is_empty);
    assert_eq!(far.subscriptions(), 1, "what an application has not given up stays");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_link_collects_before_it_has_ever_connected() {
    let far = Site::start("");
    let proxy = Proxy::start(far.broker.address());
    proxy.close();
    let near = Site::start(&federation(&[link("push", "far", &proxy.url())]));
    near.await_link("far", |link| open_demand(link).is_some_and(|demand| demand.contains("topic://t.>")));
    let mut subscriber = far.connect().await.consumer("topic://t.a").await.unwrap();
    send(&near.connect().await, "topic://t.a", numbers(0..100)).await;
    near.broker.restart();
    proxy.heal();
    assert_eq!(texts(&mut subscriber, 100).await, counted(0..100));
    near.reload("");
    near.await_links(<[_]>::is_empty);
    assert_eq!(near.subscriptions(), 0);
}

/// A broker admits one connection for each client id.
async fn check_drain_of_one_client_id(far: &Broker) {
    let (topic, client_id) = (format!("topic://t.{}", unique()), unique());
    let subscribe = async |connection, name| consume(connection, &topic, durable(name)).await;
    let (there, application) = (connect(far).await, connect_as(far, &client_id).await);
    for name in ["first", "second"] {
        subscribe(&application, name).await.close().await.unwrap();
        send(&there, &*topic, [name]).await;
    }
    application.close().await.unwrap();
    send(&there, &*topic, ["end"]).await;

    let near = Site::start(&federation_with(&[link("upstream", "far", &far.url())], "", "drain = true"));
    let here = near.connect_as(&client_id).await;
    let (mut first, mut second) = (subscribe(&here, "first").await, subscribe(&here, "second").await);
    assert_eq!(texts_until_end(&mut first).await, ["first", "second"]);
    assert_eq!(texts_until_end(&mut second).await, ["second"]);

    first.close().await.unwrap();
    here.unsubscribe("first").await.unwrap();
    let link = near.await_link("far", |link| link["demand"].as_array().unwrap().len() == 1);
    assert_eq!(link["demand"][0]["subscription"], format!("{client_id}:second"));
    send(&there, &*topic, ["later"]).await;
    assert_eq!(texts(&mut second, 1).await, ["later"]);

    let mut first = subscribe(&here, "first").await;
    near.await_link("far", |link| open_demand(link).is_some() && link["demand"].as_array().unwrap().len() == 2);
    send(&there, &*topic, ["end"]).await;
    assert_eq!(texts_until_end(&mut first).await, NOTHING, "its namesake was removed");
}

#[tokio::test(flavor = "multi_thread")]
async fn drain_takes_over_all_the_subscriptions_of_one_client_id() {
    check_drain_of_one_client_id(&Site::start("").broker).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn drain_takes_over_all_the_subscriptions_of_one_client_id_on_stock_brokers() {
    for kind in [Kind::Classic, Kind::Artemis] {
        check_drain_of_one_client_id(Broker::shared(kind)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_drain_left_in_doubt_is_settled_after_it_has_ended() {
    let far = Site::start("");
    let proxy = Proxy::start(far.broker.address());
    let links = [link("upstream", "far", &proxy.url())];
    let policy = "drain = true\nsubscriptions = [{ client-id = 'app', name = 'all', topic = 't.a' }]";
    let near = Site::start(&federation_with(&links, "", policy));
    near.await_demand("far", &["topic://t.a"]);
    near.broker.kill();
    let _gone_back = loop {
        if let Ok(application) = options().client_id("app").connect(&far.url()).await {
            break application;
        }
    };
    near.broker.rewrite(&federation(&links));
    near.broker.restart();
    near.await_demand("far", &["topic://t.a"]);
    near.reload("");
    near.await_links(<[_]>::is_empty);
    proxy.await_disconnection();
    near.broker.stop();
    near.broker.restart();
    near.reload("");
    assert!(!near.broker.log().contains("is not configured"), "{}", near.broker.log());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_whose_removal_went_unanswered_gets_no_twin() {
    let far = Site::start("");
    let proxy = Proxy::with_delay(far.broker.address(), std::time::Duration::from_millis(100));
    let near = Site::start(&federation(&[link("upstream", "far", &proxy.url())]));
    let here = near.connect().await;
    let wide = here.consumer("topic://t.>").await.unwrap();
    near.await_demand("far", &["topic://t.>"]);
    let open = proxy.traffic();
    wide.close().await.unwrap();
    // The consumer's closing is answered, and then the removal is asked for.
    proxy.await_traffic(|now| now.replies > open.replies);
    let closed = proxy.traffic();
    proxy.await_traffic(|now| now.requests > closed.requests);
    proxy.black_hole();

    let (mut narrow, _later) = (here.consumer("topic://t.a").await.unwrap(), here.consumer("q.a").await.unwrap());
    near.await_link("far", |link| link["demand"].to_string().contains("queue://q.a"));
    proxy.heal();
    near.await_link("far", |link| link["connections"] != 1 && open_demand(link).is_some());
    let there = far.connect().await;
    for text in ["first", "second", "third"] {
        send(&there, "topic://t.a", [text]).await;
        assert_eq!(texts(&mut narrow, 1).await, [text]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_links_to_one_broker_bring_a_message_once() {
    let far = Site::start("");
    let near = Site::start(&federation(&[upstream("one", &far), upstream("two", &far)]));
    let mut subscriber = near.connect().await.consumer("topic://t.a").await.unwrap();
    near.await_demand("one", &["topic://t.a"]);
    near.await_demand("two", &["topic://t.a"]);
    let there = far.connect().await;
    for round in [0..100, 100..200] {
        send(&there, "topic://t.a", numbers(round.clone())).await;
        assert_eq!(texts(&mut subscriber, 100).await, counted(round));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_follows_a_thousand_topics_that_come_one_by_one() {
    let far = Site::start("");
    let near = Site::start(&federation(&[upstream("far", &far)]));
    let (there, here) = (far.connect().await, near.connect().await);
    let (topics, mut subscribers) = (Vec::from_iter((0..1000).map(|n| format!("topic://t.{n}"))), Vec::new());
    for topic in &topics {
        subscribers.push(here.consumer(&**topic).await.unwrap());
    }
    near.await_demand("far", &Vec::from_iter(topics.iter().map(String::as_str)));
    send(&there, &*topics.join(","), ["one"]).await;
    for subscriber in &mut subscribers {
        assert_eq!(texts(subscriber, 1).await, ["one"]);
    }
    here.close().await.unwrap();
    near.await_demand("far", &[]);
    assert_eq!(far.subscriptions(), 0);
}
