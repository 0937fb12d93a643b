//! Measures a link between two brokers of each product: Towline's upstream, Classic's network connector and Artemis's
//! queue federation.
//!
//! `cargo bench --bench links [-- WORD...]`, where words such as `loopback`, `50ms` and `Towline` pick what to run.
//!
//! In a round the far broker gets a backlog, and then one consumer opens on the near broker. The clock runs from that
//! opening to the last message. The brokers' data goes under `TMPDIR`, which must be on a real disk.

use std::time::{Duration, Instant};
use std::{env, mem};

use towline_client::{Body, ConnectOptions, Connection};
use towline_testbed::{Broker, Kind, PATIENCE, Proxy};

const NETWORKS: [(&str, Option<Duration>); 2] = [("loopback", None), ("50ms", Some(Duration::from_millis(25)))];
const BODY_BYTES: usize = 1024;
const ROUNDS: usize = 3;
/// The JVMs need this much traffic to reach their speed.
const WARM_UP: Duration = Duration::from_secs(12);
/// Each backlog is sized to last this long at the previous round's rate.
const ROUND: Duration = Duration::from_secs(3);
const MIN_BACKLOG: usize = 5000;
/// A deeper one would make Artemis page, and so slow it down.
const MAX_BACKLOG: usize = 300_000;
const SENDS_PER_COMMIT: usize = 1000;

struct Pair {
    kind: Kind,
    far: Connection,
    near: Connection,
    backlog: usize,
    rounds: usize,
    rates: Vec<f64>,
    _parts: ([Broker; 2], Option<Proxy>),
}

impl Pair {
    async fn start(kind: Kind, delay: Option<Duration>) -> Self {
        let builder = || Broker::builder(kind).full_speed();
        let listener = builder().start();
        let proxy = delay.map(|delay| Proxy::with_delay(listener.address(), delay));
        let address = proxy.as_ref().map_or(listener.address(), Proxy::address);
        let [far, near] = match kind {
            Kind::Towline => [listener, builder().config(&upstream(&format!("tcp://{address}"))).start()],
            Kind::Artemis => [listener, builder().consuming_from(address).start()],
            Kind::Classic => [builder().forwarding_to(address).start(), listener],
        };
        let options = ConnectOptions::new().timeout(PATIENCE);
        Self {
            kind,
            far: options.connect(&far.url()).await.unwrap(),
            near: options.connect(&near.url()).await.unwrap(),
            backlog: MIN_BACKLOG,
            rounds: 0,
            rates: Vec::new(),
            _parts: ([far, near], proxy),
        }
    }

    /// Returns the messages a second.
    async fn round(&mut self) -> f64 {
        self.rounds += 1;
        let queue = format!("orders.{}", self.rounds);
        for first in (0..self.backlog).step_by(SENDS_PER_COMMIT) {
            let mut transaction = self.far.transaction();
            for number in first..self.backlog.min(first + SENDS_PER_COMMIT) {
                let mut body = number.to_be_bytes().to_vec();
                body.resize(BODY_BYTES, 0);
                transaction.send(&queue, Body::Bytes(body.into())).unwrap();
            }
            transaction.commit().await.unwrap();
        }

        let began = Instant::now();
        let mut consumer = self.near.consumer(&queue).await.unwrap();
        // Artemis's federation does not keep the order.
        let mut has_come = vec![false; self.backlog];
        for _ in 0..self.backlog {
            let delivery = consumer.receive(PATIENCE).await.unwrap().expect("the whole backlog should come");
            let number = usize::from_be_bytes(*delivery.bytes().unwrap().first_chunk().unwrap());
            assert!(!mem::replace(&mut has_come[number], true), "{number} came twice");
        }
        let rate = self.backlog as f64 / began.elapsed().as_secs_f64();
        consumer.close().await.unwrap();
        eprintln!("{:?}: {} messages at {rate:.0} a second", self.kind, self.backlog);
        self.backlog = ((rate * ROUND.as_secs_f64()) as usize).clamp(MIN_BACKLOG, MAX_BACKLOG);
        rate
    }
}

fn upstream(url: &str) -> String {
    format!(
        "[[federation]]\nname = 'sites'\n\
         [[federation.upstream]]\nname = 'far'\nurl = '{url}'\npolicies = ['queues']\n\
         [[federation.queue-policy]]\nname = 'queues'"
    )
}

/// Those that a word names, or all if none is named.
fn picked<T: Copy>(all: &[T], name: impl Fn(T) -> String) -> Vec<T> {
    let named: Vec<_> = all.iter().copied().filter(|&one| env::args().any(|word| word == name(one))).collect();
    if named.is_empty() { all.to_vec() } else { named }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("| Network | Link | Messages a second, median | Range | The first is faster by |\n|---|---|---|---|---|");
    for (network, delay) in picked(&NETWORKS, |(name, _)| name.to_owned()) {
        let mut pairs = Vec::new();
        for kind in picked(&Kind::ALL, |kind| format!("{kind:?}")) {
            let mut pair = Pair::start(kind, delay).await;
            let began = Instant::now();
            while began.elapsed() < WARM_UP {
                pair.round().await;
            }
            pairs.push(pair);
        }
        for _ in 0..ROUNDS {
            for pair in &mut pairs {
                let rate = pair.round().await;
                pair.rates.push(rate);
                pair.rates.sort_by(f64::total_cmp);
            }
        }
        for Pair { kind, rates, .. } in &pairs {
            let (median, first) = (rates[ROUNDS / 2], pairs[0].rates[ROUNDS / 2]);
            let range = format!("{:.0} to {:.0}", rates[0], rates[ROUNDS - 1]);
            println!("| {network} | {kind:?} | {median:.0} | {range} | {:.1} |", first / median);
        }
    }
}
