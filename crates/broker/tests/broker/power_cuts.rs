//! Cuts the power at every disk operation of a mixed workload, and holds the broker to what it had confirmed.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use towline_broker::{AckKind, Config, Delivery, LastDelivered, Receipt, TransactionId};
use towline_message::{ConsumerId, Message, Value};
use towline_store::{Activity, Error, FaultyDisk, JournalOptions};

use crate::harness::{App, START, World, number, place, set, xid};

const TOPIC: &str = "topic://VirtualTopic.t";
const COPY: &str = "Consumer.a.VirtualTopic.t";
const DEAD: &str = "ActiveMQ.DLQ";
const QUEUES: [&str; 7] = ["in", "out", "old", "later", "xa", COPY, DEAD];

type Place = (&'static str, u32);

/// What one request does, all or nothing.
#[derive(Default)]
struct Request {
    adds: Vec<Place>,
    removes: Vec<Place>,
    /// A client repeats a plain send that was not confirmed.
    repeat: Option<Message>,
    /// For an XA branch, that is its vote.
    is_confirmed: bool,
}

struct Workload {
    random: Rng,
    requests: BTreeMap<u64, Request>,
    /// The XA branches that have not been told to commit.
    undecided: Vec<u32>,
    last: u32,
    activity: Activity,
}

fn open(disk: &FaultyDisk, now: i64) -> Result<World, Error> {
    World::open(disk.clone(), Config::default(), JournalOptions::TINY, now)
}

fn subscribe(app: &mut App) -> ConsumerId {
    app.consume_with(TOPIC, 5, |request| request.durable_name = Some("s".into()))
}

impl Workload {
    /// Runs until the power goes, or to its end.
    fn run(seed: u64, disk: &FaultyDisk) -> Self {
        let mut workload = Self {
            random: Rng::with_seed(seed),
            requests: BTreeMap::new(),
            undecided: Vec::new(),
            last: 0,
            activity: Activity::default(),
        };
        if let Ok(mut world) = open(disk, START) {
            let mut app = world.connect("app");
            workload.work(&mut world, &mut app).ok();
            workload.activity = *world.activity.lock();
            workload.listen(&app);
        }
        workload
    }

    fn listen(&mut self, app: &App) {
        for (id, outcome) in app.outcomes() {
            self.requests.get_mut(&id).unwrap().is_confirmed = outcome.is_ok();
        }
    }

    /// Leaves branches in doubt for long enough that compaction has to move them.
    fn commit_voters(&mut self, app: &mut App) {
        self.listen(app);
        for id in self.undecided.extract_if(.., |id| self.requests[&u64::from(*id)].is_confirmed) {
            app.client.commit_prepared(&xid(id), Receipt::None);
        }
    }

    fn work(&mut self, world: &mut World, app: &mut App) -> Result<(), Error> {
        let sources = [("in", app.consume("in", 5)), (COPY, app.consume(COPY, 5)), (TOPIC, subscribe(app))];
        self.send(app, "old", &["old"]);
        for round in 0..120 {
            world.advance(1);
            if round % 40 == 39 {
                self.commit_voters(app);
            }
            match self.random.u32(..7) {
                0 | 1 => self.send(app, TOPIC, &[TOPIC, COPY]),
                2 => self.send(app, "later", &["later"]),
                _ => self.send(app, "in", &["in"]),
            }
            for (source, consumer) in &sources {
                for delivery in app.deliveries(consumer) {
                    self.consume(app, source, &delivery);
                }
            }
            app.client.flush();
            if self.random.u32(..3) > 0 {
                world.committer.turn()?;
            }
            if round % 3 == 0 {
                world.committer.tick()?;
            }
        }
        Ok(())
    }

    fn send(&mut self, app: &mut App, destination: &str, places: &[&'static str]) {
        self.last += 1;
        let mut message = app.message(destination, self.last);
        if destination == "later" {
            set(&mut message, "AMQ_SCHEDULED_DELAY", Value::Long(20));
        }
        let adds = places.iter().map(|&name| (name, self.last)).collect();
        self.requests.insert(self.last.into(), Request { adds, repeat: Some(message.clone()), ..Request::default() });
        app.post(message);
    }

    fn consume(&mut self, app: &mut App, source: &'static str, delivery: &Delivery) {
        self.last += 1;
        let (n, receipt) = (number(&delivery.message), Receipt::Reply(self.last.into()));
        let mut request = Request { removes: vec![(source, n)], ..Request::default() };
        match self.random.u32(..12) {
            0 if source == "in" => {
                app.acknowledge(delivery, AckKind::Rejected(None), None, receipt);
                request.adds.push((DEAD, n));
            }
            1 | 2 => {
                let id = TransactionId::Local(self.last.into());
                app.client.begin(id.clone()).unwrap();
                app.acknowledge(delivery, AckKind::ConsumedOne, Some(&id), Receipt::None);
                for queue in ["out", "old"] {
                    let mut message = app.message(queue, self.last);
                    message.id.producer.value = 2;
                    app.client.send(message.into(), Some(&id), Receipt::None);
                    request.adds.push((queue, self.last));
                }
                app.client.commit(&id, receipt);
            }
            3 => {
                let id = TransactionId::Xa(xid(self.last).into());
                app.client.begin(id.clone()).unwrap();
                app.acknowledge(delivery, AckKind::ConsumedOne, Some(&id), Receipt::None);
                let message = app.message("xa", self.last);
                app.client.send(message.into(), Some(&id), Receipt::None);
                app.client.prepare(&xid(self.last), receipt);
                request.adds.push(("xa", self.last));
                self.undecided.push(self.last);
            }
            4..6 => app.ack(delivery, AckKind::ConsumedOne),
            _ => app.acknowledge(delivery, AckKind::ConsumedOne, None, receipt),
        }
        self.requests.insert(self.last.into(), request);
    }

    /// Restarts, resolves branches and repeats sends as real clients would, and compares what is there.
    fn check(&self, disk: &FaultyDisk) -> Result<(), String> {
        let mut world = open(disk, START + 1000).map_err(|error| error.to_string())?;
        let mut app = world.connect("app");
        app.client.create(&place(COPY)).unwrap();
        for xid in app.in_doubt(&mut world) {
            if self.requests[&u64::try_from(xid.format).unwrap()].is_confirmed {
                app.client.commit_prepared(&xid, Receipt::None);
            } else {
                app.client.roll_back(&TransactionId::Xa(xid.into()), Receipt::None);
            }
        }
        app.sync(&mut world);
        let subscriber = subscribe(&mut app);
        let unconfirmed = self.requests.values().filter(|request| !request.is_confirmed);
        unconfirmed.filter_map(|request| request.repeat.clone()).for_each(|message| app.post(message));
        let mut found: Vec<Place> = app.drain(&mut world, &subscriber).into_iter().map(|n| (TOPIC, n)).collect();
        app.client.close(LastDelivered::Nothing);
        world.wait(20);
        for queue in QUEUES {
            found.extend(world.drain(queue).into_iter().map(|n| (queue, n)));
        }
        if !found.is_sorted_by(|a, b| a.0 != b.0 || a.0 == DEAD || a.1 < b.1) {
            return Err(format!("repeated or reordered: {found:?}"));
        }

        let found = BTreeSet::from_iter(found);
        let maybe_removed: BTreeSet<_> = self.requests.values().flat_map(|request| &request.removes).collect();
        for (id, request) in &self.requests {
            let added =
                request.adds.iter().filter(|place| !maybe_removed.contains(place)).map(|place| found.contains(place));
            let done: Vec<bool> = added.chain(request.removes.iter().map(|place| !found.contains(place))).collect();
            let must_be_done = request.is_confirmed || request.repeat.is_some() || done.contains(&true);
            if must_be_done && done.contains(&false) {
                return Err(format!("request {id} (confirmed: {}) is done as {done:?}", request.is_confirmed));
            }
        }
        Ok(())
    }
}

/// The failures of the check, with the power cut after each number of operations in turn.
fn failures(seed: u64, prepare: impl Fn(&FaultyDisk)) -> impl Iterator<Item = String> {
    let whole = FaultyDisk::new(seed);
    let activity = Workload::run(seed, &whole).activity;
    assert!(activity.checkpoints > 2 && activity.compactions > 0, "too little housekeeping to test: {activity:?}");
    (0..=whole.operations()).filter_map(move |cut| {
        let disk = FaultyDisk::new(seed + cut);
        prepare(&disk);
        disk.cut_power_after(cut);
        let workload = Workload::run(seed, &disk);
        disk.cut_power();
        workload.check(&disk.fork(cut)).err().map(|failure| format!("seed {seed}, cut {cut}: {failure}"))
    })
}

#[test]
fn what_was_confirmed_survives_a_power_cut_at_any_operation() {
    assert_eq!((1..=2).flat_map(|seed| failures(seed, |_| {})).next(), None);
}

#[test]
fn without_syncs_it_does_not() {
    assert!(failures(1, FaultyDisk::ignore_syncs).any(|failure| failure.contains("confirmed: true")));
}
