use std::sync::atomic::Ordering::SeqCst;

use towline_broker::{AckKind, Obstacle, Policy, Receipt, TransactionId};
use towline_message::Body;

use crate::harness::{World, place, xid};

fn obstacles(world: &mut World) -> Vec<Obstacle> {
    world.wait(3000);
    world.backlog("q").obstacles
}

#[test]
fn a_queue_says_that_nobody_wants_its_messages() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    app.send(&mut world, "q", 0..500);
    assert_eq!(obstacles(&mut world), [Obstacle::NoConsumer]);
    app.consume_with("q", 10, |request| request.selector = Some("n < 0".into()));
    assert_eq!(obstacles(&mut world), [Obstacle::NoMatch]);
    world.finish(world.root().set_paused(&place("q"), true)).unwrap();
    assert_eq!(obstacles(&mut world), [Obstacle::Paused]);
}

#[test]
fn a_consumer_is_blamed_only_once_it_has_stopped_acknowledging() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let consumer = app.consume("q", 2);
    app.send(&mut world, "q", 0..1);
    assert_eq!(obstacles(&mut world), [Obstacle::Unacknowledged(consumer.clone())]);
    app.send(&mut world, "q", 1..9);
    assert_eq!(obstacles(&mut world), [Obstacle::FullPrefetch(consumer.clone())]);

    let first = app.receive(&mut world, &consumer).remove(0);
    app.ack(&first, AckKind::Consumed);
    app.sync(&mut world);
    world.wait(1000);
    assert_eq!(world.backlog("q").obstacles, []);
}

#[test]
fn a_group_that_keeps_other_consumers_idle_is_told_from_a_full_prefetch() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let [owner, _idle] = [app.consume("q", 2), app.consume("q", 2)];
    app.send_with(&mut world, "q", 0..9, |_, message| message.group_id = Some("one".into()));
    assert_eq!(obstacles(&mut world), [Obstacle::HeldGroup(owner)]);
}

#[test]
fn a_consumer_that_does_not_read_or_does_not_ask_is_named() {
    let mut world = World::new();
    let (mut sender, mut app) = (world.connect("sender"), world.connect("app"));
    sender.send_with(&mut world, "q", 0..40, |_, message| message.body = Body::bytes(vec![0; 100_000].into()));
    let puller = app.consume("q", 0);
    assert_eq!(obstacles(&mut world), [Obstacle::NotAsking(puller)]);
    app.wire.stalled.store(true, SeqCst);
    let deaf = app.consume("q", 1000);
    assert_eq!(obstacles(&mut world), [Obstacle::NotReading(deaf)]);
}

#[test]
fn messages_that_a_branch_in_doubt_has_consumed_are_explained() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let (consumer, branch) = (app.consume("q", 2), TransactionId::Xa(xid(1).into()));
    app.send(&mut world, "q", 0..1);
    let delivery = app.receive(&mut world, &consumer).remove(0);
    app.client.begin(branch.clone()).unwrap();
    app.acknowledge(&delivery, AckKind::Consumed, Some(&branch), Receipt::None);
    app.client.prepare(&xid(1), Receipt::None);
    drop(app);
    world.settle();
    assert_eq!(obstacles(&mut world), [Obstacle::InTransaction]);
}

#[test]
fn a_queue_at_its_limit_says_that_producers_are_held_back() {
    let mut world = World::with_policy("q", Policy { store_limit_bytes: Some(1), ..Policy::default() });
    world.connect("app").send(&mut world, "q", 0..1);
    assert_eq!(obstacles(&mut world), [Obstacle::NoConsumer, Obstacle::FlowControl]);
}
