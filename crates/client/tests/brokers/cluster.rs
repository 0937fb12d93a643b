//! A cluster of Towline, ActiveMQ Classic and Artemis.

use std::collections::{BTreeMap, HashSet};

use towline_client::{AckMode, ConnectOptions, Connection, ConsumerOptions, Message};
use towline_testbed::{Broker, Kind, PATIENCE};

use crate::support::*;

async fn cluster(options: ConnectOptions) -> Connection {
    let url = format!("cluster:({})", Kind::ALL.map(|kind| Broker::shared(kind).url()).join(","));
    let connection = options.connect(&url).await.unwrap();
    // On a loaded machine a broker may be slower than the start allows for, and a browse waits for all.
    let mut browser = connection.browse(unique(), None).await.unwrap();
    while tokio::time::timeout(PATIENCE, browser.next()).await.unwrap().unwrap().is_some() {}
    connection
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn messages_are_spread_browsed_and_consumed_under_the_ids_that_their_sender_saw() {
    let (connection, queue) = (cluster(options()).await, unique());
    let producer = connection.producer(&queue).await.unwrap();
    let mut ids = HashSet::new();
    for number in 0..30 {
        let confirmation = producer.send(number.to_string()).await.unwrap();
        ids.insert(confirmation.id());
        confirmation.await.unwrap();
    }
    for kind in Kind::ALL {
        assert_eq!(count(&connect(kind).await, &queue).await, 10, "{kind:?}");
    }
    assert_eq!(count(&connection, &queue).await, 30);

    let mut consumer = consumer(&connection, &queue, AckMode::Client).await;
    for left in (0..30).rev() {
        let delivery = next(&mut consumer).await;
        assert!(ids.remove(&delivery.id().unwrap()), "{:?}", delivery.id());
        if left == 0 {
            delivery.ack_confirmed().await.unwrap();
        }
    }
    consumer.close().await.unwrap();
    assert_eq!(count(&connection, &queue).await, 0);
    connection.close().await.unwrap();
}

async fn count(connection: &Connection, queue: &str) -> usize {
    let (mut browser, mut count) = (connection.browse(queue, None).await.unwrap(), 0);
    while browser.next().await.unwrap().is_some() {
        count += 1;
    }
    count
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_client_keeps_a_group_on_the_same_broker_in_order() {
    let queue = unique();
    for round in 0..2 {
        let producer = cluster(options()).await.producer(&queue).await.unwrap();
        let messages = (0..60).map(|group| Message::from(format!("{group} {round}")).with_group(&group.to_string()));
        producer.send_batch(messages).await.await.into_iter().for_each(Result::unwrap);
    }
    let mut seen = BTreeMap::<String, Vec<_>>::new();
    for kind in Kind::ALL {
        let texts = drain(&connect(kind).await, &queue).await;
        assert!(!texts.is_empty(), "{kind:?} has no group");
        for (group, round) in texts.iter().filter_map(|text| text.split_once(' ')) {
            seen.entry(group.into()).or_default().push((kind, round.to_owned()));
        }
    }
    assert_eq!(seen.len(), 60);
    assert!(seen.values().all(|it| *it == [(it[0].0, "0".into()), (it[0].0, "1".into())]), "{seen:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_transaction_sends_where_it_acknowledges() {
    let (connection, input, output) = (cluster(options()).await, unique(), unique());
    for kind in Kind::ALL {
        send(&connect(kind).await, &input, &[&format!("{kind:?}")]).await;
    }
    let mut consumer = consumer(&connection, &input, AckMode::Individual).await;
    for _ in Kind::ALL {
        let (delivery, mut transaction) = (next(&mut consumer).await, connection.transaction());
        transaction.send(&output, delivery.text().unwrap().into_owned()).unwrap();
        transaction.ack(&delivery).unwrap();
        transaction.commit().await.unwrap();
    }
    consumer.close().await.unwrap();
    assert_eq!(count(&connection, &input).await, 0);
    for kind in Kind::ALL {
        assert_eq!(drain(&connect(kind).await, &output).await, [format!("{kind:?}")]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reply_returns_through_the_broker_of_its_request() {
    let (client, server, queue) = (cluster(options()).await, cluster(options()).await, unique());
    let mut requests = server.consumer(&queue).await.unwrap();
    for text in ["a", "b", "c", "d"] {
        let (reply, ()) = tokio::join!(client.request(&queue, text), async {
            let request = expect(&mut requests, text).await;
            server.reply(&request, text.to_uppercase()).await.unwrap().await.unwrap();
        });
        assert_eq!(reply.unwrap().text().unwrap(), text.to_uppercase());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn subscribers_get_each_publication_once_and_durable_ones_while_away() {
    let (connection, topic) = (cluster(options().client_id(&unique())).await, format!("topic://{}", unique()));
    let durable = || connection.consumer_with(&topic, ConsumerOptions::new().durable("mine"));
    durable().await.unwrap().close().await.unwrap();
    let plain = connection.consumer(&topic).await.unwrap();
    let texts = ["a", "b", "c", "d", "e", "f"];
    send(&connection, &topic, &texts).await;
    for mut consumer in [plain, durable().await.unwrap()] {
        let mut received = Vec::new();
        for _ in texts {
            received.push(next(&mut consumer).await.text().unwrap().into_owned());
        }
        received.sort();
        assert_eq!(received, texts);
        consumer.close().await.unwrap();
    }
    connection.unsubscribe("mine").await.unwrap();
}
