//! Seeded runs of a whole connection against the [model](crate::model). `TOWLINE_SEEDS` sets how many.
//!
//! Numbers are sent to one queue, moved to a second in transactions, and received from there.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::Instant;
use towline_client::{AckMode, ConnectOptions, Connection, Consumer, ConsumerOptions, Outcome, RedeliveryPolicy};

use crate::model::{self, Store};
use crate::peer::{Network, URL};

const NUMBERS: u32 = 60;
const WINDOW: usize = 8;
pub(crate) const PATIENCE: Duration = Duration::from_hours(1);

/// Silence this long means that a consumer has had everything.
pub(crate) const IDLE: Duration = Duration::from_mins(1);

type Outcomes = Vec<(u32, Result<(), Outcome>)>;

#[test]
fn calls_end_truthfully_and_nothing_is_lost_or_repeated() {
    for_each_seed(simulate);
}

pub(crate) fn for_each_seed(simulate: impl AsyncFn(u64)) {
    let seeds = std::env::var("TOWLINE_SEEDS").map_or(100, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let run = std::panic::AssertUnwindSafe(simulate(seed)).catch_unwind();
        assert!(runtime.block_on(run).is_ok(), "seed {seed} failed");
    }
}

async fn simulate(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let policy =
        RedeliveryPolicy::new().max_redeliveries(None).delay(Duration::from_millis(5)).keep_order(random.bool());
    let options = ConnectOptions::new().seed(seed).timeout(PATIENCE).max_in_flight(WINDOW).redelivery(policy);
    let (network, options) = Network::new(options);
    let store = Arc::new(Mutex::new(Store::default()));
    store.lock().fault_rate = random.u32(1..80);
    let broker = model::serve(network, store.clone(), random.fork());

    let application = async {
        let connection = options.connect(&format!("{URL}?maxReconnectDelay=50")).await.unwrap();
        let (outcomes, (), received) = tokio::join!(
            produce(&connection, random.fork()),
            relay(&connection, random.fork()),
            consume(&connection, random.fork()),
        );
        store.lock().fault_rate = 0;
        check(&store.lock(), &outcomes, &received);

        let filling = (0..=WINDOW).map_while(|_| connection.send("spare", "").now_or_never());
        assert_eq!(filling.count(), WINDOW, "every place in the window should be free");
        connection.close().await.unwrap();
    };
    tokio::select! {
        biased;
        () = broker => unreachable!("the broker serves for ever"),
        () = application => {}
    }
}

fn check(store: &Store, outcomes: &Outcomes, received: &[u32]) {
    let numbers = |queue: &str| -> Vec<u32> {
        let messages = store.messages.iter().filter(|message| &*message.destination.name == queue);
        messages.map(|message| message.body.open(0).unwrap().into_text().unwrap().unwrap().parse().unwrap()).collect()
    };
    let sorted = |numbers: &[u32]| {
        let mut numbers = numbers.to_vec();
        numbers.sort_unstable();
        numbers
    };
    let stored = numbers("first");
    assert!(stored.is_sorted_by(|earlier, later| earlier < later), "out of order or stored twice: {stored:?}");
    assert_eq!(outcomes.iter().map(|(number, _)| number).collect::<BTreeSet<_>>().len(), NUMBERS as usize);
    for (number, outcome) in outcomes.iter().filter(|(_, outcome)| *outcome != Err(Outcome::Unknown)) {
        assert_eq!(stored.contains(number), outcome.is_ok(), "{number} ended as {outcome:?}");
    }
    assert_eq!(sorted(&numbers("second")), stored, "each should be relayed once");
    assert_eq!(received, numbers("second"), "each should be received once, in order");
    assert_eq!(store.consumed.len(), store.messages.len(), "each should be acknowledged");
}

async fn produce(connection: &Connection, mut random: Rng) -> Outcomes {
    let producer = connection.producer("first").await.unwrap();
    let outcomes = Arc::new(Mutex::new(Vec::new()));
    for number in 0..NUMBERS {
        let (timeout, start, outcomes) = (some_timeout(&mut random), Instant::now(), outcomes.clone());
        let record = move |outcome: towline_client::Result<()>| {
            // A late call goes unrecorded, which the check notices.
            assert!(start.elapsed() <= timeout);
            outcomes.lock().push((number, outcome.map_err(|error| error.outcome())));
        };
        producer.with_timeout(timeout).send_with(number.to_string(), record).await.unwrap();
        if random.u8(..4) == 0 {
            tokio::time::sleep(Duration::from_millis(random.u64(..20))).await;
        }
    }
    producer.flush().await.unwrap();
    outcomes.lock().clone()
}

async fn relay(connection: &Connection, mut random: Rng) {
    let mut consumer = open(connection, "first", AckMode::Individual, &mut random).await;
    while let Some(first) = consumer.receive(IDLE).await.unwrap() {
        let (timeout, mut batch) = (some_timeout(&mut random), vec![first]);
        while random.bool() {
            batch.extend(consumer.receive(Duration::from_millis(10)).await.unwrap());
        }
        let mut transaction = connection.transaction().with_timeout(timeout);
        for delivery in &batch {
            // The commit must fail by itself after an error here.
            transaction.ack(delivery).ok();
            transaction.send("second", delivery.message().clone()).unwrap();
        }
        match random.u8(..10) {
            0 => transaction.rollback(),
            1 => drop(tokio::time::timeout(Duration::from_millis(random.u64(..2)), transaction.commit()).await),
            _ => {
                let start = Instant::now();
                transaction.commit().await.ok();
                assert!(start.elapsed() <= timeout);
            }
        }
    }
}

async fn consume(connection: &Connection, mut random: Rng) -> Vec<u32> {
    let mode = random.choice([AckMode::Auto, AckMode::Client, AckMode::Individual]).unwrap();
    let (mut consumer, mut received) = (open(connection, "second", mode, &mut random).await, Vec::new());
    while let Some(delivery) = consumer.receive(2 * IDLE).await.unwrap() {
        received.push(delivery.text().unwrap().parse().unwrap());
        if random.u8(..4) == 0 {
            tokio::time::sleep(Duration::from_millis(random.u64(..50))).await;
        }
        delivery.ack();
    }
    received
}

pub(crate) async fn open(connection: &Connection, queue: &str, mode: AckMode, random: &mut Rng) -> Consumer {
    let prefetch = random.choice([0, 1, 2, 5, 100]).unwrap();
    connection.consumer_with(queue, ConsumerOptions::new().ack_mode(mode).prefetch(prefetch)).await.unwrap()
}

pub(crate) fn some_timeout(random: &mut Rng) -> Duration {
    if random.u8(..4) == 0 { Duration::from_millis(random.u64(..100)) } else { PATIENCE }
}
