//! Random consumers come, go, pull and stall on a queue that is mostly on disk, while the committer lags at random.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use towline_broker::{AckKind, Config, Delivery, LastDelivered, Pull, Receipt};
use towline_message::ConsumerId;

use crate::harness::{App, World, number};

struct Taker {
    id: ConsumerId,
    /// It selects the numbers that this divides.
    divisor: u32,
    pulls: bool,
    held: Vec<Delivery>,
}

struct Run {
    world: World,
    app: App,
    random: Rng,
    takers: Vec<Taker>,
    sent: u32,
    waiting: BTreeSet<u32>,
    /// How often each message has come back from a consumer that saw it.
    returns: BTreeMap<u32, u32>,
}

impl Run {
    fn step(&mut self) {
        let pick = self.random.usize(..self.takers.len().max(1));
        match self.random.u32(..100) {
            0..25 => (0..self.random.u32(1..40)).for_each(|_| self.send()),
            25..30 if self.takers.len() < 4 => self.join(),
            30..33 if pick < self.takers.len() => self.leave(pick),
            33..75 if pick < self.takers.len() => self.consume(pick),
            _ => drop(self.world.committer.turn().unwrap()),
        }
        self.app.client.flush();
        self.collect();
    }

    fn send(&mut self) {
        let mut message = self.app.message("q", self.sent);
        message.persistent = self.random.bool();
        // With no receipt, a message that is not persistent may go round the committer.
        self.app.client.send(message.into(), None, Receipt::None);
        self.waiting.insert(self.sent);
        self.sent += 1;
    }

    fn join(&mut self) {
        let (divisor, prefetch) = ([1, 1, 7, 61][self.random.usize(..4)], self.random.u32(..20));
        let id = self
            .app
            .consume_with("q", prefetch, |request| request.selector = Some(format!("n % {divisor} = 0").into()));
        self.takers.push(Taker { id, divisor, pulls: prefetch == 0, held: Vec::new() });
    }

    fn leave(&mut self, index: usize) {
        let taker = self.takers.remove(index);
        self.app.client.close_consumer(&taker.id, LastDelivered::Unknown);
        for n in taker.held.iter().map(|delivery| number(&delivery.message)) {
            self.waiting.insert(n);
            *self.returns.entry(n).or_default() += 1;
        }
    }

    fn consume(&mut self, index: usize) {
        let taker = &mut self.takers[index];
        while !taker.held.is_empty() && self.random.u32(..8) > 0 {
            let delivery = taker.held.swap_remove(self.random.usize(..taker.held.len()));
            self.app.ack(&delivery, AckKind::ConsumedOne);
        }
        self.app.client.pull(&taker.id, Pull::UntilEnded);
    }

    /// Each delivery is of the oldest waiting message that its consumer selects.
    fn collect(&mut self) -> usize {
        let deliveries = self.app.take(|event| match event {
            towline_broker::Event::Delivery(delivery) => Some(delivery.clone()),
            _ => None,
        });
        for delivery in &deliveries {
            let taker = self.takers.iter_mut().find(|taker| taker.id == delivery.consumer).unwrap();
            let n = number(&delivery.message);
            assert_eq!(Some(&n), self.waiting.iter().find(|&n| n % taker.divisor == 0));
            assert_eq!(delivery.redeliveries, self.returns.get(&n).copied().unwrap_or(0));
            self.waiting.remove(&n);
            taker.held.push(delivery.clone());
        }
        deliveries.len()
    }

    /// Once everyone has taken all it can, nothing that anyone selects is left.
    fn run_dry(&mut self) {
        loop {
            for taker in &mut self.takers {
                taker.held.drain(..).for_each(|delivery| self.app.ack(&delivery, AckKind::ConsumedOne));
                if taker.pulls {
                    self.app.client.pull(&taker.id, Pull::UntilEnded);
                }
            }
            self.app.sync(&mut self.world);
            if self.collect() == 0 {
                break;
            }
        }
        assert_eq!(self.waiting.iter().find(|&n| self.takers.iter().any(|taker| n % taker.divisor == 0)), None);
    }
}

#[test]
fn every_message_is_delivered_in_order_once_and_without_starving() {
    for seed in 0..30 {
        println!("seed {seed}");
        let world = World::with(Config { memory_limit_bytes: 4 << (10 + seed % 10), ..Config::default() });
        let (app, random) = (world.connect("app"), Rng::with_seed(seed));
        let mut run =
            Run { world, app, random, takers: Vec::new(), sent: 0, waiting: BTreeSet::new(), returns: BTreeMap::new() };
        for _ in 0..3 {
            (0..150).for_each(|_| run.step());
            run.run_dry();
        }
        drop(run.app);
        assert_eq!(run.world.drain("q"), Vec::from_iter(run.waiting));
    }
}
