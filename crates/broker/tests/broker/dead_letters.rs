use towline_broker::AckKind;
use towline_message::{Message, Value};

use crate::harness::{START, World, all, numbers, place};

#[test]
fn messages_expire_deep_in_a_backlog_that_nobody_consumes() {
    let mut world = World::cramped();
    world.connect("app").send_with(&mut world, "q", 0..3000, |n, message| {
        message.expiration = [0, START + 1000, START + 5000][n as usize % 3];
        message.persistent = n < 2700;
    });
    world.advance(2000);
    world.tick();
    assert_eq!(world.drain("ActiveMQ.DLQ"), (1..2700).step_by(3).collect::<Vec<_>>());

    world.restart();
    world.advance(4000);
    world.tick();
    assert_eq!(world.drain("ActiveMQ.DLQ"), (2..2700).step_by(3).collect::<Vec<_>>());
    assert_eq!(world.drain("q"), (0..2700).step_by(3).collect::<Vec<_>>());
}

#[test]
fn a_message_that_expires_with_its_consumer_is_buried_once() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let consumer = app.consume("q", 10);
    app.send_with(&mut world, "q", 0..2, |_, message| message.expiration = START + 10);
    let held = app.receive(&mut world, &consumer);
    world.advance(20);
    world.tick();
    assert_eq!(world.drain("ActiveMQ.DLQ"), []);

    app.ack(&held[0], AckKind::Expired);
    drop(app);
    world.tick();
    assert_eq!(world.drain("ActiveMQ.DLQ"), all(0..2));
}

#[test]
fn a_sweep_leaves_alone_a_message_that_has_yet_to_arrive() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send_with(&mut world, "q", 0..2, |n, message| message.expiration = [0, START + 10][n as usize]);
    let late = Message { expiration: START + 10, ..app.message("q", 2) };
    app.post(late);
    app.client.flush();
    world.advance(20);
    world.committer.tick().unwrap();
    world.committer.turn().unwrap();
    assert_eq!(world.drain("ActiveMQ.DLQ"), [1]);

    world.tick();
    assert_eq!(world.drain("ActiveMQ.DLQ"), [2]);
    assert_eq!(world.drain("q"), [0]);
}

#[test]
fn a_client_whose_clock_is_ahead_does_not_expire_a_message_for_others() {
    let mut world = World::new();
    let mut hasty = world.connect("hasty");
    let consumer = hasty.consume("q", 10);
    hasty.send_with(&mut world, "q", 0..1, |_, message| message.expiration = START + 10);
    let held = hasty.receive(&mut world, &consumer);
    hasty.ack(&held[0], AckKind::Expired);
    assert_eq!(numbers(&hasty.receive(&mut world, &consumer)), []);
    assert_eq!(world.drain("q"), [0]);
}

#[test]
fn a_rejected_message_moves_with_its_cause_and_stays_moved() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let consumer = app.consume_with("topic://t.>", 10, |request| request.durable_name = Some("s".into()));
    app.send(&mut world, "topic://t.a", 0..1);
    let held = app.receive(&mut world, &consumer);
    app.ack(&held[0], AckKind::Rejected(Some("too spicy".into())));
    drop(app);
    world.restart();

    let mut app = world.connect("app");
    let consumer = app.consume("ActiveMQ.DLQ", 10);
    let letter = app.receive(&mut world, &consumer).remove(0);
    assert_eq!(letter.message.id, held[0].message.id);
    assert_eq!(letter.original_destination(), Some(&place("topic://t.a")));
    assert_eq!(letter.message.properties.get("dlqDeliveryFailureCause"), Some(Value::String("too spicy".into())));
    let consumer = app.consume_with("topic://t.>", 10, |request| request.durable_name = Some("s".into()));
    assert_eq!(app.drain(&mut world, &consumer), []);
}
