//! A batch of messages that are not persistent is sent, delivered and acknowledged.

use std::sync::Arc;

use criterion::{Criterion, Throughput};
use futures_util::FutureExt;
use parking_lot::Mutex;
use towline_broker::{Ack, AckKind, Broker, Clock, Config, Event, Identity, Outbox, Peer, Receipt, Subscribe};
use towline_message::{ConsumerId, Destination};
use towline_store::Journal;

const BATCH: usize = 100;

#[derive(Default)]
struct Wire(Mutex<Vec<Event>>);

impl Peer for Wire {
    fn flush(&self, outbox: &Outbox) {
        outbox.take(usize::MAX, &mut self.0.lock());
    }

    fn wake(&self) {}
}

pub(crate) fn measure(criterion: &mut Criterion) {
    let (queue, topic) = (Destination::queue("orders"), Destination::topic("orders"));
    let mut group = criterion.benchmark_group("dispatch");
    group.throughput(Throughput::Elements(BATCH as u64));
    for (name, destination, consumers, has_selectors) in [
        ("queue", &queue, 1, false),
        ("queue, 100 selectors", &queue, 100, true),
        ("queue, 1,000 selectors", &queue, 1000, true),
        ("topic, 10 subscribers", &topic, 10, false),
        ("topic, 100 selectors", &topic, 100, true),
        ("topic, 1,000 selectors", &topic, 1000, true),
    ] {
        group.bench_function(name, |b| b.iter(rig(destination, consumers, has_selectors)));
    }
}

fn rig(destination: &Destination, consumers: i32, has_selectors: bool) -> impl FnMut() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Box::new(Journal::open(folder.path()).unwrap());
    let (broker, mut committer) = Broker::open(Config::default(), Clock::new(|| 0), journal).unwrap();
    let wire = Arc::<Wire>::default();
    let identity = Identity { connection_id: "rig".into(), client_id: "rig".into(), ..Identity::default() };
    let mut client = broker.connect(identity, wire.clone()).now_or_never().unwrap().unwrap();
    for shop in 0..consumers {
        let id = ConsumerId { connection: "rig".into(), session: 1, value: shop.into() };
        let selector = has_selectors.then(|| format!("shop = {shop}").into());
        let request = Subscribe { id, destination: destination.clone(), prefetch: 1000, selector, ..<_>::default() };
        client.open_consumer(request).unwrap();
    }
    client.flush();
    committer.turn().unwrap();

    // In a repeating order, each message would find its consumer first in line.
    let mut random = fastrand::Rng::with_seed(1);
    let orders = Vec::from_iter((0..consumers).map(|shop| crate::order(destination, shop)));
    let (mut sequence, mut events) = (0, Vec::new());
    move || {
        let _in_use = (&folder, &committer);
        for _ in 0..BATCH {
            let mut order = orders[random.usize(..orders.len())].clone();
            sequence += 1;
            order.id.sequence = sequence;
            client.send(order.into(), None, Receipt::None);
        }
        client.flush();
        events.append(&mut wire.0.lock());
        assert!(events.len() >= BATCH);
        for event in events.drain(..) {
            let Event::Delivery(delivery) = event else { panic!("only deliveries should come") };
            let ack = Ack { kind: AckKind::Consumed, first: None, last: delivery.message.id.clone(), count: 1 };
            client.acknowledge(&delivery.consumer, &ack, None, Receipt::None);
        }
        client.flush();
    }
}
