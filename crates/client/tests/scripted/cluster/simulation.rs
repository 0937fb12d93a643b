//! Seeded runs of a cluster of three [models](crate::model), each of which may fail at any frame.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use futures_util::future::join_all;
use parking_lot::Mutex;
use towline_client::AckMode;

use super::*;
use crate::model::{self, Store};
use crate::simulation::{IDLE, PATIENCE, for_each_seed, open, some_timeout};

const NUMBERS: usize = 60;

#[test]
fn sends_end_truthfully_groups_keep_their_broker_and_order_and_nothing_is_lost_or_repeated() {
    for_each_seed(simulate);
}

async fn simulate(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut options = ConnectOptions::new().seed(seed).timeout(PATIENCE).max_in_flight(random.usize(1..20));
    let (mut stores, mut brokers) = (Vec::new(), Vec::new());
    for scheme in ["a", "b", "c"] {
        let (store, network) = (Arc::new(Mutex::new(Store::default())), Network::with_scheme(options, scheme));
        brokers.push(model::serve(network.0, store.clone(), random.fork()));
        stores.push(store);
        options = network.1;
    }
    let application = async {
        let connection = options.connect("cluster:(a://a,b://b,c://c)?maxReconnectDelay=50&groupWait=3600000").await;
        let connection = connection.unwrap();
        stores.iter().for_each(|store| store.lock().fault_rate = random.u32(1..150));
        let (outcomes, received) =
            tokio::join!(produce(&connection, random.fork()), consume(&connection, random.fork()));
        check(&stores, &outcomes, received);
    };
    tokio::select! {
        biased;
        _ = join_all(brokers) => unreachable!("the brokers serve for ever"),
        () = application => {}
    }
}

fn check(stores: &[Arc<Mutex<Store>>], outcomes: &[Result<(), Outcome>], mut received: Vec<usize>) {
    let (mut stored, mut groups) = (Vec::new(), BTreeMap::new());
    for (broker, store) in stores.iter().map(|store| store.lock()).enumerate() {
        assert_eq!(store.consumed.len(), store.messages.len(), "each should be acknowledged");
        for message in &store.messages {
            let number: usize = message.correlation_id.as_deref().unwrap().parse().unwrap();
            let last = message.group_id.as_deref().and_then(|group| groups.insert(group.to_owned(), (broker, number)));
            assert!(last.is_none_or(|last| last.0 == broker && last.1 < number), "{number} follows {last:?}");
            stored.push(number);
        }
    }
    stored.sort_unstable();
    received.sort_unstable();
    assert!(stored.is_sorted_by(|earlier, later| earlier < later), "stored twice: {stored:?}");
    assert_eq!(received, stored, "each should be received once");
    for (number, outcome) in outcomes.iter().enumerate().filter(|(_, outcome)| **outcome != Err(Outcome::Unknown)) {
        assert_eq!(stored.contains(&number), outcome.is_ok(), "{number} ended as {outcome:?}");
    }
}

async fn produce(connection: &Connection, mut random: Rng) -> Vec<Result<(), Outcome>> {
    let mut confirmations = Vec::new();
    for number in 0..NUMBERS {
        let message = match random.u8(..8) {
            group @ ..4 => labelled(number).with_group(&group.to_string()),
            _ => labelled(number),
        };
        confirmations.push(connection.with_timeout(some_timeout(&mut random)).send("queue", message).await.unwrap());
        if random.u8(..4) == 0 {
            sleep(Duration::from_millis(random.u64(..20))).await;
        }
    }
    join_all(confirmations).await.into_iter().map(|outcome| outcome.map_err(|error| error.outcome())).collect()
}

async fn consume(connection: &Connection, mut random: Rng) -> Vec<usize> {
    let mode = random.choice([AckMode::Auto, AckMode::Client, AckMode::Individual]).unwrap();
    let (mut consumer, mut received) = (open(connection, "queue", mode, &mut random).await, Vec::new());
    while let Some(delivery) = consumer.receive(IDLE).await.unwrap() {
        received.push(delivery.correlation_id().unwrap().parse().unwrap());
        delivery.ack();
    }
    received
}
