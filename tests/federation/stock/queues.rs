use towline_client::{AckMode, ConsumerOptions, Message};
use towline_testbed::{Broker, Kind};

use crate::rig::*;

on_stock_brokers!(
    only_what_a_local_selector_wants_is_moved,
    the_far_brokers_own_consumers_come_first,
    what_waits_there_is_not_counted_as_redelivered,
    drain_takes_listed_queues_and_dead_letters,
);
on_brokers!([classic: Classic] drain_finds_queues_by_pattern, a_wildcard_consumer_is_demand);

async fn only_what_a_local_selector_wants_is_moved(kind: Kind) {
    let queue = unique();
    let far = connect(Broker::shared(kind)).await;
    let colours = ["red", "green", "blue", "red", "green", "blue"];
    send(&far, &queue, colours.map(|colour| Message::from(colour).with_property("colour", colour))).await;

    let near = Near::linked(kind, "upstream", "queue", "");
    let local = near.connect().await;
    for colour in ["red", "blue"] {
        let selector = ConsumerOptions::new().selector(&format!("colour = '{colour}'"));
        let mut consumer = local.consumer_with(&queue, selector).await.unwrap();
        assert_eq!(texts(&mut consumer, 2).await, [colour; 2]);
    }
    near.await_moved(4);
    near.await_demand(0);
    assert_eq!(empty(&far, &queue).await, ["green"; 2]);
}

async fn the_far_brokers_own_consumers_come_first(kind: Kind) {
    let queue = unique();
    let near = Near::linked(kind, "upstream", "queue", "");
    let mut here = near.connect().await.consumer(&queue).await.unwrap();
    near.await_demand(1);

    let far = connect(Broker::shared(kind)).await;
    let mut there = far.consumer(&queue).await.unwrap();
    send(&far, &queue, numbers(0..10)).await;
    assert_eq!(texts(&mut there, 10).await, Vec::from_iter(numbers(0..10)));
    there.close().await.unwrap();
    send(&far, &queue, ["end"]).await;
    assert_eq!(texts_until_end(&mut here).await, NOTHING);
}

/// Otherwise consumers that come and go here would send the far broker's messages to its dead-letter queue.
async fn what_waits_there_is_not_counted_as_redelivered(kind: Kind) {
    let queue = unique();
    let far = connect(Broker::shared(kind)).await;
    send(&far, &queue, numbers(0..500)).await;

    let near = Near::linked(kind, "upstream", "queue", "");
    let slow = ConsumerOptions::new().ack_mode(AckMode::Individual).prefetch(1);
    let mut consumer = near.connect().await.consumer_with(&queue, slow).await.unwrap();
    assert_eq!(texts(&mut consumer, 1).await, ["0"]);
    consumer.close().await.unwrap();
    near.await_demand(0);

    let first_left = next(&mut far.consumer(&queue).await.unwrap()).await;
    assert_eq!(first_left.redeliveries(), 0);
}

async fn drain_takes_listed_queues_and_dead_letters(kind: Kind) {
    let [idle, failing] = [unique(), unique()];
    let far = connect(Broker::shared(kind)).await;
    send(&far, &idle, numbers(0..3)).await;
    send(&far, &failing, ["poison"]).await;
    let mut consumer = far.consumer_with(&failing, ConsumerOptions::new().ack_mode(AckMode::Individual)).await.unwrap();
    next(&mut consumer).await.reject("no such customer");

    let near = Near::linked(kind, "upstream", "queue", &format!("include = ['{idle}', 'ActiveMQ.DLQ']\ndrain = true"));
    near.await_moved(4);
    near.broker.reload("");
    let local = near.connect().await;
    assert_eq!(empty(&local, &idle).await, ["0", "1", "2"]);
    assert_eq!(empty(&far, &idle).await, NOTHING);

    let letter = next(&mut local.consumer("ActiveMQ.DLQ").await.unwrap()).await;
    assert_eq!(letter.text().unwrap(), "poison");
    let cause = format!("{:?}", letter.property("dlqDeliveryFailureCause"));
    assert!(cause.contains("no such customer"), "{cause}");
}

async fn drain_finds_queues_by_pattern(kind: Kind) {
    let prefix = unique();
    let [old, new, kept] = ["old", "new", "kept"].map(|name| format!("{prefix}.{name}"));
    let far = connect(Broker::shared(kind)).await;
    send(&far, &old, ["old"]).await;
    send(&far, &kept, ["kept"]).await;

    let policy = format!("include = ['{prefix}.>']\nexclude = ['{kept}']\ndrain = true");
    let near = Near::linked(kind, "upstream", "queue", &policy);
    near.await_moved(1);
    send(&far, &new, ["new"]).await;
    near.await_moved(2);

    let local = near.connect().await;
    assert_eq!(empty(&local, &old).await, ["old"]);
    assert_eq!(empty(&local, &new).await, ["new"]);
    assert_eq!(empty(&far, &kept).await, ["kept"]);
}

async fn a_wildcard_consumer_is_demand(kind: Kind) {
    let prefix = unique();
    let queue = format!("{prefix}.paid");
    send(&connect(Broker::shared(kind)).await, &queue, ["order"]).await;

    let near = Near::linked(kind, "upstream", "queue", "");
    let mut consumer = near.connect().await.consumer(&format!("{prefix}.>")).await.unwrap();
    assert_eq!(next(&mut consumer).await.destination().unwrap().name(), queue);
}
