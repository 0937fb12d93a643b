use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use towline_broker::{
    Ack, AckKind, Broker, Client, Clock, Committer, Config, Delivery, Error, ErrorKind, Event, Flow, Identity, Outbox,
    Peer, Policy, Receipt, Rules, Subscribe, TransactionId, Xid,
};
use towline_message::{
    Body, BodyKind, ConsumerId, Destination, DestinationKind, Message, MessageId, ProducerId, Value,
};
use towline_store::{Activity, FaultyDisk, Journal, JournalOptions, Store};

use crate::observed::Observed;

pub(crate) const START: i64 = 1_800_000_000_000;

pub(crate) struct World {
    pub(crate) disk: FaultyDisk,
    pub(crate) broker: Broker,
    pub(crate) committer: Committer,
    pub(crate) activity: Arc<Mutex<Activity>>,
    config: Config,
    options: JournalOptions,
    time: Arc<AtomicI64>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::with(Config::default())
    }

    /// So little memory that a few dozen messages are a deep backlog.
    pub(crate) fn cramped() -> Self {
        Self::with(Config { memory_limit_bytes: 16 << 10, ..Config::default() })
    }

    pub(crate) fn ruled(rules: Rules) -> Self {
        Self::with(Config { rules, ..Config::default() })
    }

    pub(crate) fn with_policy(pattern: &str, policy: Policy) -> Self {
        Self::ruled(policy_for(pattern, policy))
    }

    pub(crate) fn with(config: Config) -> Self {
        let options = JournalOptions { segment_bytes: 256 << 10, ..JournalOptions::default() };
        Self::open(FaultyDisk::new(1), config, options, START).unwrap()
    }

    pub(crate) fn open(
        disk: FaultyDisk,
        config: Config,
        options: JournalOptions,
        now: i64,
    ) -> Result<Self, towline_store::Error> {
        let time = Arc::new(AtomicI64::new(now));
        let reading = time.clone();
        let activity = Arc::<Mutex<Activity>>::default();
        let journal = Box::new(Observed(Journal::open_on(disk.clone(), options)?, activity.clone()));
        let (broker, committer) = Broker::open(config.clone(), Clock::new(move || reading.load(SeqCst)), journal)?;
        Ok(Self { disk, broker, committer, activity, config, options, time })
    }

    /// Cuts the power once the writes that nobody waits for have been synced too, and starts again.
    pub(crate) fn restart(&mut self) {
        self.settle();
        self.committer.sync().unwrap();
        self.disk.cut_power();
        *self = Self::open(
            self.disk.fork(2),
            Config { id: Config::default().id, ..self.config.clone() },
            self.options,
            self.now() + 1,
        )
        .unwrap();
    }

    pub(crate) fn now(&self) -> i64 {
        self.time.load(SeqCst)
    }

    pub(crate) fn advance(&mut self, millis: i64) {
        self.time.fetch_add(millis, SeqCst);
    }

    /// Lets time pass between two ticks.
    pub(crate) fn wait(&mut self, millis: i64) {
        self.tick();
        self.advance(millis);
        self.tick();
    }

    pub(crate) fn tick(&mut self) {
        while self.committer.tick().unwrap() {}
        self.settle();
    }

    pub(crate) fn settle(&mut self) {
        while self.committer.turn().unwrap() {}
    }

    /// The store as a restart would find it.
    pub(crate) fn stored(&mut self) -> impl Store + use<> {
        self.settle();
        self.committer.sync().unwrap();
        Journal::open_on(self.disk.fork(3), self.options).unwrap()
    }

    pub(crate) fn connect(&self, name: &str) -> App {
        self.connect_as(name, None)
    }

    pub(crate) fn connect_as(&self, name: &str, user: Option<&str>) -> App {
        let who = Identity { user: user.map(Into::into), ..identity(name) };
        let wire = Arc::<Wire>::default();
        let Poll::Ready(client) =
            pin!(self.broker.connect(who, wire.clone())).poll(&mut Context::from_waker(Waker::noop()))
        else {
            panic!("{name} is still connected");
        };
        App { client: client.unwrap(), wire, name: name.to_owned(), sequence: 0, consumers: 0 }
    }

    /// Consumes all that a destination has.
    pub(crate) fn drain(&mut self, destination: &str) -> Vec<u32> {
        let mut app = self.connect("drain");
        let consumer = app.consume(destination, 100);
        let numbers = app.drain(self, &consumer);
        drop(app);
        self.settle();
        numbers
    }
}

pub(crate) fn identity(name: &str) -> Identity {
    Identity { connection_id: name.into(), client_id: name.into(), repeats_sends: true, ..Identity::default() }
}

/// Takes every event, unless its reader has stalled.
#[derive(Default)]
pub(crate) struct Wire {
    pub(crate) events: Mutex<Vec<Event>>,
    pub(crate) stalled: AtomicBool,
    pub(crate) woken: AtomicBool,
}

impl Peer for Wire {
    fn flush(&self, outbox: &Outbox) {
        if !self.stalled.load(SeqCst) {
            outbox.take(usize::MAX, &mut self.events.lock());
        }
    }

    fn wake(&self) {
        self.woken.store(true, SeqCst);
    }
}

pub(crate) struct App {
    pub(crate) client: Client,
    pub(crate) wire: Arc<Wire>,
    name: String,
    sequence: i64,
    consumers: i64,
}

impl App {
    pub(crate) fn producer(&self, value: i64) -> ProducerId {
        ProducerId { connection: self.name.as_str().into(), session: 1, value }
    }

    /// A persistent message that carries `number` as the property `n`.
    pub(crate) fn message(&mut self, destination: &str, number: u32) -> Message {
        self.sequence += 1;
        Message {
            id: MessageId { producer: self.producer(1), sequence: self.sequence, text: None },
            destination: place(destination),
            persistent: true,
            properties: [("n", Value::Long(number.into()))].into_iter().collect(),
            body: Body { kind: BodyKind::Bytes, compressed: false, content: Some(vec![number as u8; 200].into()) },
            ..Message::default()
        }
    }

    pub(crate) fn post(&mut self, message: Message) {
        let receipt = Receipt::Reply(number(&message).into());
        self.client.send(Arc::new(message), None, receipt);
    }

    /// Sends messages one batch at a time, after `adjust` has seen each, and expects all to be confirmed.
    pub(crate) fn send_with(
        &mut self,
        world: &mut World,
        destination: &str,
        numbers: Range<u32>,
        adjust: impl Fn(u32, &mut Message),
    ) {
        for n in numbers.clone() {
            let mut message = self.message(destination, n);
            adjust(n, &mut message);
            self.post(message);
            if n % 10 == 9 {
                self.sync(world);
            }
        }
        self.sync(world);
        assert_eq!(self.outcomes(), numbers.map(|n| (n.into(), Ok(()))).collect::<Vec<_>>());
    }

    pub(crate) fn send(&mut self, world: &mut World, destination: &str, numbers: Range<u32>) {
        self.send_with(world, destination, numbers, |_, _| {});
    }

    /// Ends a batch, and lets the broker finish all that follows from it.
    pub(crate) fn sync(&mut self, world: &mut World) -> Flow {
        self.client.flush();
        world.settle();
        let flow = self.client.flush();
        world.settle();
        flow
    }

    pub(crate) fn request(&mut self, destination: &str, prefetch: u32) -> Subscribe {
        self.consumers += 1;
        let id = ConsumerId { connection: self.name.as_str().into(), session: 1, value: self.consumers };
        Subscribe { id, destination: place(destination), prefetch, ..Subscribe::default() }
    }

    pub(crate) fn consume_with(
        &mut self,
        destination: &str,
        prefetch: u32,
        adjust: impl FnOnce(&mut Subscribe),
    ) -> ConsumerId {
        let mut request = self.request(destination, prefetch);
        adjust(&mut request);
        self.client.open_consumer(request.clone()).unwrap();
        self.client.flush();
        request.id
    }

    pub(crate) fn consume(&mut self, destination: &str, prefetch: u32) -> ConsumerId {
        self.consume_with(destination, prefetch, |_| {})
    }

    pub(crate) fn acknowledge(
        &mut self,
        delivery: &Delivery,
        kind: AckKind,
        transaction: Option<&TransactionId>,
        receipt: Receipt,
    ) {
        let id = delivery.message.id.clone();
        let ack = Ack { kind, first: Some(id.clone()), last: id, count: 1 };
        self.client.acknowledge(&delivery.consumer, &ack, transaction, receipt);
    }

    pub(crate) fn ack(&mut self, delivery: &Delivery, kind: AckKind) {
        self.acknowledge(delivery, kind, None, Receipt::None);
    }

    /// Takes the events that `pick` wants, and leaves the rest.
    pub(crate) fn take<T>(&self, pick: impl Fn(&Event) -> Option<T>) -> Vec<T> {
        self.wire.events.lock().extract_if(.., |event| pick(event).is_some()).filter_map(|event| pick(&event)).collect()
    }

    pub(crate) fn deliveries(&self, consumer: &ConsumerId) -> Vec<Delivery> {
        self.take(|event| match event {
            Event::Delivery(delivery) if delivery.consumer == *consumer => Some(delivery.clone()),
            _ => None,
        })
    }

    pub(crate) fn receive(&mut self, world: &mut World, consumer: &ConsumerId) -> Vec<Delivery> {
        self.sync(world);
        self.deliveries(consumer)
    }

    pub(crate) fn outcomes(&self) -> Vec<(u64, Result<(), Error>)> {
        self.take(|event| match event {
            Event::Outcome(Receipt::Reply(id), outcome) => Some((*id, outcome.clone())),
            _ => None,
        })
    }

    /// Finishes the one request that is under way.
    pub(crate) fn outcome(&mut self, world: &mut World) -> Result<(), ErrorKind> {
        self.sync(world);
        let [(_, outcome)] = self.outcomes().try_into().expect("one outcome");
        outcome.map_err(|error| error.kind())
    }

    pub(crate) fn try_send(&mut self, world: &mut World, destination: &str, number: u32) -> Result<(), ErrorKind> {
        let message = self.message(destination, number);
        self.post(message);
        self.outcome(world)
    }

    pub(crate) fn try_consume(&mut self, destination: &str) -> Result<ConsumerId, ErrorKind> {
        let request = self.request(destination, 100);
        self.client.open_consumer(request.clone()).map(|_| request.id).map_err(|error| error.kind())
    }

    /// The consumers that the broker has closed.
    pub(crate) fn closed(&self) -> Vec<ConsumerId> {
        self.take(|event| if let Event::Closed(id, _) = event { Some(id.clone()) } else { None })
    }

    pub(crate) fn in_doubt(&mut self, world: &mut World) -> Vec<Xid> {
        self.client.recover(Receipt::Reply(0));
        self.sync(world);
        self.take(|event| if let Event::InDoubt(_, xids) = event { Some(xids.clone()) } else { None }).remove(0)
    }

    pub(crate) fn was_told_nothing(&self) -> bool {
        !self.take(|event| matches!(event, Event::Nothing(_)).then_some(())).is_empty()
    }

    /// Acknowledges whatever comes, until nothing does.
    pub(crate) fn drain(&mut self, world: &mut World, consumer: &ConsumerId) -> Vec<u32> {
        let mut all = Vec::new();
        loop {
            let deliveries = self.receive(world, consumer);
            if deliveries.is_empty() {
                return all;
            }
            deliveries.iter().for_each(|delivery| self.ack(delivery, AckKind::Consumed));
            all.extend(numbers(&deliveries));
        }
    }
}

pub(crate) fn policy_for(pattern: &str, policy: Policy) -> Rules {
    Rules { policies: vec![(place(pattern), policy.into())], ..Rules::default() }
}

pub(crate) fn xid(number: u32) -> Xid {
    Xid { format: number.cast_signed(), global: "global".into(), branch: "branch".into() }
}

pub(crate) fn set(message: &mut Message, name: &str, value: Value) {
    message.properties = message.properties.with(name, value);
}

pub(crate) fn place(text: &str) -> Destination {
    Destination::parse(text, DestinationKind::Queue)
}

pub(crate) fn number(message: &Message) -> u32 {
    let Some(Value::Long(number)) = message.properties.get("n") else { panic!("{message:?} has no number") };
    number as u32
}

pub(crate) fn numbers(deliveries: &[Delivery]) -> Vec<u32> {
    deliveries.iter().map(|delivery| number(&delivery.message)).collect()
}

pub(crate) fn all(numbers: Range<u32>) -> Vec<u32> {
    numbers.collect()
}
