use towline_broker::{AckKind, Config, DropCause, LastDelivered, Subject};
use towline_message::{ConsumerId, Value};

use crate::harness::{App, START, World, number, place};

fn watch(app: &mut App, subject: &str) -> ConsumerId {
    app.consume(&format!("topic://ActiveMQ.Advisory.{subject}"), 1000)
}

/// Each advisory as its topic, its subject and its count.
fn news(app: &mut App, world: &mut World, watcher: &ConsumerId) -> Vec<String> {
    let deliveries = app.receive(world, watcher);
    let lines = deliveries.iter().map(|delivery| {
        let subject = match delivery.subject.as_deref().unwrap() {
            Subject::Connected(who) => format!("+{}", who.client_id),
            Subject::Disconnected(who) => format!("-{}", who.client_id),
            Subject::ConsumerOpened(..) | Subject::ProducerOpened(..) => "+".into(),
            Subject::ConsumerClosed(_) | Subject::ProducerClosed(_) | Subject::Unsubscribed { .. } => "-".into(),
            Subject::Made(destination) => format!("+{}", destination.name),
            Subject::Removed(destination) => format!("-{}", destination.name),
            Subject::Message(message) => format!("{} {:?}", number(message), message.body.content),
        };
        let count =
            match ["consumerCount", "producerCount"].iter().find_map(|name| delivery.message.properties.get(name)) {
                Some(Value::Int(count)) => format!(" = {count}"),
                _ => String::new(),
            };
        format!("{} {subject}{count}", delivery.destination.name.trim_start_matches("ActiveMQ.Advisory."))
    });
    lines.collect()
}

#[test]
fn a_late_subscriber_hears_what_is_there_and_then_what_changes() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.consume("q", 1);
    app.client.open_producer(&app.producer(1), Some(&place("topic://t"))).unwrap();
    let mut monitor = world.connect("monitor");
    let watcher = watch(&mut monitor, ">");
    let present = [
        "Connection +app",
        "Connection +monitor",
        "Queue +q",
        "Topic +t",
        "Producer.Topic.t + = 1",
        "Consumer.Queue.q + = 1",
    ];
    assert_eq!(news(&mut monitor, &mut world, &watcher), present);

    app.consume("q", 1);
    app.client.close_session(1, LastDelivered::Nothing);
    app.client.destroy(&place("q")).unwrap();
    drop(app);
    let changes = [
        "Consumer.Queue.q + = 2",
        "Consumer.Queue.q - = 1",
        "Consumer.Queue.q - = 0",
        "Producer.Topic.t - = 0",
        "Queue -q",
        "Connection -app",
    ];
    assert_eq!(news(&mut monitor, &mut world, &watcher), changes);
}

#[test]
fn expiry_and_dead_letters_are_reported_without_the_body() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let watcher = watch(&mut app, "*.Queue.q");
    app.send_with(&mut world, "q", 0..2, |n, message| {
        (message.expiration, message.persistent) = (START + 1 + i64::from(n), n == 1)
    });
    world.wait(10);
    let expired = ["Expired.Queue.q 0 None", "Expired.Queue.q 1 None", "MessageDLQd.Queue.q 1 None"];
    assert_eq!(news(&mut app, &mut world, &watcher), expired);

    app.send(&mut world, "q", 2..3);
    let consumer = app.consume("q", 1);
    let delivery = app.receive(&mut world, &consumer).remove(0);
    app.ack(&delivery, AckKind::Rejected(None));
    assert_eq!(news(&mut app, &mut world, &watcher), ["Consumer.Queue.q + = 1", "MessageDLQd.Queue.q 2 None"]);
}

#[test]
fn advisories_obey_selectors_and_leave_other_subscribers_alone() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let everything = app.consume("topic://>", 10);
    let watcher = app.consume_with("topic://ActiveMQ.Advisory.Consumer.>", 10, |request| {
        request.selector = Some("consumerCount = 0".into());
    });
    world.drain("q");
    assert_eq!(news(&mut app, &mut world, &watcher), ["Consumer.Queue.q - = 0"]);
    assert!(app.receive(&mut world, &everything).is_empty());
}

#[test]
fn a_subscriber_that_takes_none_costs_bounded_memory() {
    let world = World::with(Config { memory_limit_bytes: 1 << 20, ..Config::default() });
    let mut monitor = world.connect("monitor");
    monitor.consume("topic://ActiveMQ.Advisory.Connection", 1);
    (0..1000).for_each(|_| drop(world.connect("visitor")));
    assert!(world.broker.dropped()[&DropCause::SlowSubscriber] > 1000);
}
