//! Messages cross exactly once while both brokers are killed and the network fails, at seeded points of progress.
//!
//! Nothing is sent or read during a fault, so a loss or a repeat can only be the link's. `TOWLINE_SEED` picks another
//! storm, and `TOWLINE_STORM_MESSAGES` a longer one.

use std::env;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard, oneshot};
use towline_client::{AckMode, ConsumerOptions, Destination};
use towline_testbed::{Broker, Kind, Proxy};

use crate::rig::*;

on_brokers!(
    [towline: Towline, classic: Classic, artemis: Artemis]
    a_queue_crosses_once_and_in_order,
    a_queue_is_shared_with_a_far_consumer,
    a_topic_crosses_once_and_in_order,
    a_pushed_queue_crosses_once_and_in_order,
);

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillNear,
    KillFar,
    Cut,
    /// Only the near broker learns of the cut, so the far one still holds the old connection when the new one comes.
    HalfCut,
    /// It lasts until the link gives up.
    BlackHole,
    LostReplies,
}

use Fault::*;

const EVERY_FAULT: [Fault; 6] = [KillNear, KillFar, Cut, HalfCut, BlackHole, LostReplies];
/// These take next to no time.
const QUICK_FAULTS: [Fault; 3] = [KillNear, Cut, LostReplies];
/// Each so many messages add a round of those.
const MESSAGES_PER_ROUND: usize = 25_000;

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn size() -> usize {
    setting("TOWLINE_STORM_MESSAGES", 12_000)
}

struct Storm {
    far: MutexGuard<'static, Option<Broker>>,
    proxy: Proxy,
    near: Near,
    /// How many more messages a rival consumer may take before the next fault.
    spare: Arc<AtomicI64>,
    random: Rng,
}

impl Storm {
    async fn new(kind: Kind, role: &str, policy_kind: &str, policy: &str) -> Self {
        // The storms take turns at one broker of each kind, since a JVM is slow to start.
        static FAR: [Mutex<Option<Broker>>; Kind::ALL.len()] = [const { Mutex::const_new(None) }; _];
        let mut far = FAR[kind as usize].lock().await;
        let address = far.get_or_insert_with(|| Broker::builder(kind).strict_order().start()).address();
        // The delay keeps batches at every step of the hand-over at once.
        let proxy = Proxy::with_delay(address, Duration::from_millis(2));
        let patience = "wireFormat.maxInactivityDuration=1000&wireFormat.maxInactivityDurationInitalDelay=1000";
        let link = format!("url = 'failover:({}?{patience})?maxReconnectDelay=100'", proxy.url());
        let near = Near::start(&config(role, &link, policy_kind, policy));
        Self { far, proxy, near, spare: Arc::default(), random: Rng::with_seed(setting("TOWLINE_SEED", 1) as u64) }
    }

    fn far(&self) -> &Broker {
        self.far.as_ref().unwrap()
    }

    /// Sends the numbers and an "end". Before each fault the source gets a share of them, and the fault strikes
    /// when the link has moved some part of that share.
    async fn rage(&mut self, source: fn(&Self) -> &Broker, to: &Destination) {
        let (count, moved) = (size(), |link: &Value| link["counts"]["moved"].as_u64().unwrap());
        let mut faults = [&EVERY_FAULT[..], &QUICK_FAULTS.repeat(count.div_ceil(MESSAGES_PER_ROUND))].concat();
        self.random.shuffle(&mut faults);
        self.proxy.close();
        for (leg, &fault) in faults.iter().enumerate() {
            let share = count * leg / faults.len()..count * (leg + 1) / faults.len();
            let before = moved(&self.near.await_link(|link| link["state"] == "connecting"));
            // The link is sure to get this far, whatever a rival takes and holds.
            let point = before + self.random.u64(1..=share.len() as u64 * 2 / 3);
            self.spare.store(share.len() as i64 / 4, Ordering::Relaxed);
            let connection = connect(source(self)).await;
            send(&connection, to, numbers(share)).await;
            connection.close().await.unwrap();
            self.proxy.heal();
            let link = self.near.await_link(|link| moved(link) >= point);
            println!("{fault:?} at {}, with {} in doubt", moved(&link), link["batches_in_doubt"]);
            self.strike(fault);
        }
        send(&connect(source(self)).await, to, ["end"]).await;
        self.proxy.heal();
    }

    /// Leaves both brokers up, and the network closed.
    fn strike(&self, fault: Fault) {
        let (proxy, replies) = (&self.proxy, self.proxy.traffic().replies);
        match fault {
            KillNear => self.near.broker.kill(),
            KillFar => self.far().kill(),
            Cut => {}
            HalfCut => proxy.cut_clients(),
            BlackHole => {
                proxy.black_hole();
                proxy.await_connections(proxy.connections() + 1);
            }
            LostReplies => {
                proxy.lose_replies();
                proxy.await_traffic(|traffic| traffic.replies > replies);
            }
        }
        proxy.close();
        match fault {
            KillNear => self.near.broker.restart(),
            KillFar => self.far().restart(),
            _ => {}
        }
    }

    /// Removes the link, once it has nothing in doubt.
    fn end(&self) {
        self.near.await_link(|link| link["state"] == "connected" && link["batches_in_doubt"] == 0);
        assert!(self.near.broker.reload(""));
        self.near.await_link(Value::is_null);
    }
}

/// Names the first difference, where `assert_eq!` would print every number.
#[track_caller]
fn assert_all_in_order(texts: &[String]) {
    let count = size();
    if let Some(at) = texts.iter().zip(numbers(0..count)).position(|(text, number)| *text != number) {
        panic!("of {} messages, those from {at} on are {:?}", texts.len(), &texts[at..texts.len().min(at + 10)]);
    }
    assert_eq!(texts.len(), count);
}

async fn a_queue_crosses_once_and_in_order(kind: Kind) {
    let queue = unique();
    let mut storm = Storm::new(kind, "upstream", "queue", &format!("include = ['{queue}']\ndrain = true")).await;
    storm.rage(Storm::far, &Destination::queue(&queue)).await;

    let local = storm.near.connect().await;
    assert_all_in_order(&texts_until_end(&mut local.consumer(&queue).await.unwrap()).await);
    storm.end();
    assert_eq!(empty(&local, &queue).await, NOTHING);
    assert_eq!(empty(&connect(storm.far()).await, &queue).await, NOTHING);
}

/// Early batches are smaller than the page that Classic reads ahead.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn branches_that_a_restarted_classic_rolls_back_keep_their_order() {
    let queue = unique();
    let storm = Storm::new(Kind::Classic, "upstream", "queue", &format!("include = ['{queue}']\ndrain = true")).await;
    storm.proxy.close();
    send(&connect(storm.far()).await, &queue, numbers(0..size()).chain(["end".to_owned()])).await;
    storm.proxy.heal();
    storm.near.await_link(|link| link["counts"]["moved"] != 0);
    storm.proxy.lose_replies();
    storm.proxy.await_connections(storm.proxy.connections() + 1);
    storm.strike(KillFar);
    storm.proxy.heal();

    assert_all_in_order(&texts_until_end(&mut storm.near.connect().await.consumer(&queue).await.unwrap()).await);
    storm.end();
}

async fn a_queue_is_shared_with_a_far_consumer(kind: Kind) {
    let [queue, taken] = [unique(), unique()];
    let mut storm = Storm::new(kind, "upstream", "queue", &format!("include = ['{queue}']\ndrain = true")).await;
    let (stop, stopped) = oneshot::channel();
    let rival = tokio::spawn(compete(storm.far().url(), [queue.clone(), taken.clone()], storm.spare.clone(), stopped));
    storm.rage(Storm::far, &Destination::queue(&queue)).await;
    stop.send(()).unwrap();
    rival.await.unwrap();

    let (local, far) = (storm.near.connect().await, connect(storm.far()).await);
    let mut all = empty(&far, &taken).await;
    assert_ne!(all.len(), 0, "the far consumer should have had a share");
    let mut consumer = local.consumer(&queue).await.unwrap();
    all.extend(texts(&mut consumer, size() + 1 - all.len()).await);
    consumer.close().await.unwrap();
    storm.end();
    all.retain(|text| text != "end");
    all.sort_by_key(|text| text.parse::<usize>().unwrap());
    assert_all_in_order(&all);
    assert_eq!(empty(&local, &queue).await, NOTHING);
    assert_eq!(empty(&far, &queue).await, NOTHING);
}

/// Moves messages to another queue of the same broker in transactions, so that a kill leaves no doubt what it took.
/// It leaves the "end" for the link.
async fn compete(url: String, [from, to]: [String; 2], spare: Arc<AtomicI64>, mut stop: oneshot::Receiver<()>) {
    const BATCH: u32 = 20;
    let connection = options().connect(&format!("failover:({url})?maxReconnectDelay=100")).await.unwrap();
    let options = ConsumerOptions::new().ack_mode(AckMode::Individual).prefetch(BATCH);
    let mut consumer = connection.consumer_with(&from, options).await.unwrap();
    let mut pace = tokio::time::interval(Duration::from_millis(20));
    while stop.try_recv().is_err() {
        pace.tick().await;
        let mut transaction = connection.transaction();
        while spare.load(Ordering::Relaxed) > 0
            && let Ok(Some(delivery)) = consumer.try_receive()
            && delivery.text().unwrap() != "end"
        {
            transaction.send(&to, delivery.text().unwrap().into_owned()).unwrap();
            transaction.ack(&delivery).unwrap();
            spare.fetch_sub(1, Ordering::Relaxed);
        }
        transaction.commit().await.ok();
    }
    connection.close().await.unwrap();
}

async fn a_topic_crosses_once_and_in_order(kind: Kind) {
    let topic = Destination::topic(&unique());
    let mut storm = Storm::new(kind, "upstream", "topic", "").await;
    let subscribe = async |storm: &Storm| {
        let connection = connect_as(&storm.near.broker, "auditor").await;
        (connection.consumer_with(&topic, ConsumerOptions::new().durable("audit")).await.unwrap(), connection)
    };
    subscribe(&storm).await.1.close().await.unwrap();
    storm.near.await_demand(1);
    storm.rage(Storm::far, &topic).await;

    let (mut subscriber, local) = subscribe(&storm).await;
    assert_all_in_order(&texts_until_end(&mut subscriber).await);
    storm.end();
    send(&local, &topic, ["end"]).await;
    assert_eq!(texts_until_end(&mut subscriber).await, NOTHING);
}

/// No client can prevent this, so the manual lists it as an exception.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn artemis_counts_lost_connections_against_what_waits_in_the_link() {
    const MAX_DELIVERY_ATTEMPTS: usize = 10;
    let queue = unique();
    let storm = Storm::new(Kind::Artemis, "upstream", "queue", "").await;
    let far = connect(storm.far()).await;
    let mut dead_letters = far.consumer("ActiveMQ.DLQ").await.unwrap();
    send(&far, &queue, numbers(0..10)).await;
    let stalled = ConsumerOptions::new().ack_mode(AckMode::Individual).prefetch(1);
    let _consumer = storm.near.connect().await.consumer_with(&queue, stalled).await.unwrap();

    for cuts in 0..3 * MAX_DELIVERY_ATTEMPTS {
        storm.near.await_demand(1);
        if dead_letters.try_receive().unwrap().is_some() {
            return assert!(cuts >= MAX_DELIVERY_ATTEMPTS, "{cuts}");
        }
        let connections = storm.proxy.connections();
        storm.proxy.cut();
        storm.proxy.await_connections(connections + 1);
    }
    panic!("Artemis no longer does this");
}

async fn a_pushed_queue_crosses_once_and_in_order(kind: Kind) {
    let queue = unique();
    let mut storm = Storm::new(kind, "push", "queue", "").await;
    storm.rage(|storm| &storm.near.broker, &Destination::queue(&queue)).await;

    let far = connect(storm.far()).await;
    let mut consumer = far.consumer(&queue).await.unwrap();
    assert_all_in_order(&texts_until_end(&mut consumer).await);
    consumer.close().await.unwrap();
    storm.end();
    assert_eq!(empty(&far, &queue).await, NOTHING);
    assert_eq!(empty(&storm.near.connect().await, &queue).await, NOTHING);
}
