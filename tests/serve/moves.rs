//! All that a broker keeps survives a move from the journal to PostgreSQL and back.

use std::fs;
use std::process::Command as Process;
use std::sync::Arc;

use towline_message::{Body, ConsumerId, Destination, Message, MessageId, ProducerId, Properties, Value};
use towline_openwire::{
    AckKind, Command, ConnectionId, ConnectionInfo, ConsumerInfo, Envelope, Frame, MessageAck, TransactionId,
    TransactionInfo, TransactionOperation, XaTransactionId,
};
use towline_testbed::{Broker, Kind, Postgres};

use crate::peer::{Peer, connection};

const CONNECTION: &str = "mover";

/// Always the same connection, as after a failover.
struct Mover {
    peer: Peer,
    inbox: Vec<Arc<Message>>,
    consumers: i64,
}

impl Mover {
    fn connect(broker: &Broker) -> Self {
        let mut peer = Peer::greet(broker.address());
        peer.call(ConnectionInfo { client_id: Some("audit".into()), ..connection(CONNECTION) });
        Self { peer, inbox: Vec::new(), consumers: 0 }
    }

    fn call(&mut self, command: impl Into<Command>) {
        self.peer.write(&self.peer.encode(&Frame::request(1, command)));
        while !self.read() {}
    }

    /// Returns whether it was a reply.
    fn read(&mut self) -> bool {
        match self.peer.read() {
            Command::MessageDispatch(dispatch) => self.inbox.extend(dispatch.message.map(|it| it.message)),
            Command::Response(_) | Command::IntegerResponse(_) => return true,
            other => panic!("{other:?}"),
        }
        false
    }

    fn send(&mut self, message: Message, transaction_id: Option<TransactionId>) {
        self.call(Envelope { transaction_id, ..Envelope::new(Arc::new(message)) });
    }

    fn consumer(&self) -> ConsumerId {
        ConsumerId { connection: CONNECTION.into(), session: 1, value: self.consumers }
    }

    /// Subscribes, durably if there is a name, and returns the bodies of the first `count` messages.
    fn receive(&mut self, destination: Destination, name: Option<&str>, count: usize) -> Vec<String> {
        self.consumers += 1;
        self.inbox.clear();
        let (consumer_id, subscription_name) = (self.consumer(), name.map(Into::into));
        let prefetch_size = count as i32;
        self.call(ConsumerInfo { consumer_id, destination, subscription_name, prefetch_size, ..Default::default() });
        while self.inbox.len() < count {
            self.read();
        }
        let text = |it: &Arc<Message>| it.body.open(100).unwrap().into_text().unwrap().unwrap().into_owned();
        self.inbox.iter().map(text).collect()
    }

    fn transaction(&mut self, operation: TransactionOperation) {
        let connection_id = ConnectionId { value: CONNECTION.into() };
        self.call(TransactionInfo { connection_id, transaction_id: Some(branch()), operation });
    }
}

fn branch() -> TransactionId {
    let id =
        XaTransactionId { format_id: 7, global_transaction_id: "global".into(), branch_qualifier: "branch".into() };
    TransactionId::Xa(Arc::new(id))
}

fn message(sequence: i64, destination: Destination, text: &str) -> Message {
    let producer = ProducerId { connection: CONNECTION.into(), session: 1, value: 1 };
    let (id, body) = (MessageId { producer, sequence, text: None }, Body::text(text).unwrap());
    Message { id, destination, persistent: true, body, ..Message::default() }
}

fn store(arguments: &[&str]) {
    let output = Process::new(env!("CARGO_BIN_EXE_towline")).arg("store").args(arguments).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !log.contains(Postgres::PASSWORD), "{log}");
}

fn orders() -> Destination {
    Destination::queue("orders")
}

fn news() -> Destination {
    Destination::topic("news")
}

fn populate(broker: &Broker) {
    let mut mover = Mover::connect(broker);
    for name in ["one", "two"] {
        mover.receive(news(), Some(name), 0);
    }
    mover.send(message(1, orders(), "consumed in the branch"), None);
    mover.send(message(2, orders(), "waiting"), None);
    mover.send(message(3, news(), "headline"), None);
    let properties = Properties::default().with("AMQ_SCHEDULED_DELAY", Value::Long(3_600_000));
    mover.send(Message { properties, ..message(4, Destination::queue("later"), "scheduled") }, None);

    mover.transaction(TransactionOperation::Begin);
    mover.send(message(5, orders(), "sent in the branch"), Some(branch()));
    mover.receive(orders(), None, 1);
    let (id, consumer_id) = (Some(mover.inbox[0].id.clone()), mover.consumer());
    mover.call(MessageAck {
        destination: Some(orders()),
        transaction_id: Some(branch()),
        consumer_id,
        kind: AckKind::Standard,
        first_message_id: id.clone(),
        last_message_id: id,
        message_count: 1,
        poison_cause: None,
    });
    mover.transaction(TransactionOperation::End);
    mover.transaction(TransactionOperation::Prepare);
    broker.kill();
}

fn verify(flags: &[&str]) {
    let broker = Broker::builder(Kind::Towline).flags(flags).start();
    broker.await_log("is in doubt");
    let mut mover = Mover::connect(&broker);
    mover.send(message(2, orders(), "a repeat"), None);
    mover.transaction(TransactionOperation::CommitTwoPhase);
    mover.send(message(6, orders(), "new"), None);
    assert_eq!(mover.receive(orders(), None, 3), ["waiting", "sent in the branch", "new"]);
    for name in ["one", "two"] {
        assert_eq!(mover.receive(news(), Some(name), 1), ["headline"]);
    }

    let properties = Properties::default().with("AMQ_SCHEDULER_ACTION", Value::String("BROWSE".into()));
    let (management, jobs) = (Destination::topic("ActiveMQ.Scheduler.Management"), Destination::queue("jobs"));
    mover.send(Message { properties, reply_to: Some(jobs.clone()), ..message(7, management, "") }, None);
    assert_eq!(mover.receive(jobs, None, 1), ["scheduled"]);
}

#[test]
fn queues_subscriptions_schedules_branches_and_marks_go_to_postgresql_and_back() {
    let (home, server) = (tempfile::tempdir().unwrap(), Postgres::shared());
    let path = |name: &str| home.path().join(name).to_str().unwrap().to_owned();
    let database = server.url(&server.new_group());
    populate(&Broker::builder(Kind::Towline).flags(&["--data", &path("first")]).start());

    store(&["export", &path("first"), &path("out")]);
    store(&["import", &path("out"), &database]);
    store(&["check", &database]);
    store(&["export", &database, &path("back")]);
    store(&["import", &path("back"), &path("second")]);
    let [out, back] = ["out", "back"].map(|name| fs::read(path(name)).unwrap());
    assert!(out == back);
    assert_eq!(out.windows(8).filter(|bytes| bytes == b"headline").count(), 1);

    verify(&["--store", &database]);
    verify(&["--data", &path("second")]);
}
