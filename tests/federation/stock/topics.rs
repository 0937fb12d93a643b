use towline_client::{ConsumerOptions, Destination, Message};
use towline_testbed::{Broker, Kind};

use crate::rig::*;

on_stock_brokers!(
    a_wildcard_brings_each_topic_once_for_all_subscribers,
    a_virtual_topics_queue_is_demand,
    the_far_subscription_outlasts_a_restart_but_not_its_demand,
    drain_takes_over_the_backlogs_of_durable_subscriptions,
    a_push_link_publishes_there,
);

async fn a_wildcard_brings_each_topic_once_for_all_subscribers(kind: Kind) {
    let prefix = unique();
    let [sport, local_news, all] =
        ["sport", "local.today", ">"].map(|end| Destination::topic(&format!("{prefix}.{end}")));
    let near = Near::linked(kind, "upstream", "topic", "");
    let local = near.connect().await;
    let subscribers = [local.consumer(&all).await.unwrap(), local.consumer(&all).await.unwrap()];
    near.await_demand(1);

    let far = connect(Broker::shared(kind)).await;
    for topic in [&sport, &local_news] {
        send(&far, topic, ["news"]).await;
    }
    send(&far, &sport, ["end"]).await;
    for mut subscriber in subscribers {
        for topic in [&sport, &local_news] {
            assert_eq!(next(&mut subscriber).await.destination().as_ref(), Some(topic));
        }
        assert_eq!(texts_until_end(&mut subscriber).await, NOTHING);
    }
    near.await_moved(3);
}

async fn a_virtual_topics_queue_is_demand(kind: Kind) {
    let topic = format!("VirtualTopic.{}", unique());
    let near = Near::linked(kind, "upstream", "topic", "");
    let local = near.connect().await;
    let mut billing = local.consumer(&format!("Consumer.billing.{topic}")).await.unwrap();
    let mut shipping = local.consumer(&format!("Consumer.shipping.{topic}")).await.unwrap();
    near.await_demand(1);

    send(&connect(Broker::shared(kind)).await, Destination::topic(&topic), ["paid", "end"]).await;
    assert_eq!(texts_until_end(&mut billing).await, ["paid"]);
    assert_eq!(texts_until_end(&mut shipping).await, ["paid"]);
}

async fn the_far_subscription_outlasts_a_restart_but_not_its_demand(kind: Kind) {
    let topic = Destination::topic(&unique());
    let durable = || ConsumerOptions::new().durable("audit");
    let far = connect(Broker::shared(kind)).await;
    let near = Near::linked(kind, "upstream", "topic", "");
    connect_as(&near.broker, "auditor").await.consumer_with(&topic, durable()).await.unwrap().close().await.unwrap();
    near.await_demand(1);

    near.broker.kill();
    send(&far, &topic, ["while down"]).await;
    near.broker.restart();
    let local = connect_as(&near.broker, "auditor").await;
    let mut subscriber = local.consumer_with(&topic, durable()).await.unwrap();
    assert_eq!(texts(&mut subscriber, 1).await, ["while down"]);

    subscriber.close().await.unwrap();
    local.unsubscribe("audit").await.unwrap();
    near.await_demand(0);
    // A subscription that was left there would keep this for the next demand.
    send(&far, &topic, ["unwanted"]).await;
    let mut subscriber = local.consumer(&topic).await.unwrap();
    near.await_demand(1);
    send(&far, &topic, ["end"]).await;
    assert_eq!(texts_until_end(&mut subscriber).await, NOTHING);
}

async fn drain_takes_over_the_backlogs_of_durable_subscriptions(kind: Kind) {
    let [name, moved, listed] = [unique(), unique(), unique()];
    let topic = Destination::topic(&name);
    let subscribe = async |broker, client_id, selector| {
        let connection = connect_as(broker, client_id).await;
        let options = ConsumerOptions::new().durable("audit").selector(selector);
        (connection.consumer_with(&topic, options).await.unwrap(), connection)
    };
    let far = connect(Broker::shared(kind)).await;
    let publish = async |texts: &[&str]| {
        send(&far, &topic, texts.iter().map(|&text| Message::from(text).with_property("text", text))).await;
    };
    subscribe(Broker::shared(kind), &moved, "text <> 'b'").await.1.close().await.unwrap();
    publish(&["a", "b"]).await;
    subscribe(Broker::shared(kind), &listed, "text <> 'c'").await.1.close().await.unwrap();
    publish(&["c", "d"]).await;

    let list = format!("[{{ client-id = '{listed}', name = 'audit', topic = '{name}', selector = \"text <> 'c'\" }}]");
    let near = Near::linked(kind, "upstream", "topic", &format!("drain = true\nsubscriptions = {list}"));
    near.await_moved(1);
    let (mut subscriber, _connection) = subscribe(&near.broker, &moved, "text <> 'b'").await;
    publish(&["e", "end"]).await;
    assert_eq!(texts_until_end(&mut subscriber).await, ["a", "c", "d", "e"]);
    let (mut subscriber, _connection) = subscribe(&near.broker, &listed, "text <> 'c'").await;
    assert_eq!(texts_until_end(&mut subscriber).await, ["d", "e"]);
}

async fn a_push_link_publishes_there(kind: Kind) {
    let name = unique();
    let topic = Destination::topic(&format!("{name}.sport"));
    let mut subscriber = connect(Broker::shared(kind)).await.consumer(&topic).await.unwrap();
    let near = Near::linked(kind, "push", "topic", &format!("include = ['{name}.>']"));
    near.await_demand(1);
    send(&near.connect().await, &topic, ["goal", "end"]).await;
    assert_eq!(texts_until_end(&mut subscriber).await, ["goal"]);
}
