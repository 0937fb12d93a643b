use std::time::Duration;

use towline_broker::{Config, Flow, LastDelivered, OperatorError, Policy, Receipt, TransactionId};

use crate::harness::{START, World, place, xid};

#[test]
fn a_paused_queue_takes_messages_and_delivers_none_even_after_a_restart() {
    let mut world = World::with_policy("q", Policy { remove_idle_after: Some(Duration::ZERO), ..Policy::default() });
    world.finish(world.root().create(&place("q"))).unwrap();
    world.finish(world.root().set_paused(&place("q"), true)).unwrap();
    world.wait(1000);
    world.connect("app").send(&mut world, "q", 0..2);
    world.restart();

    let mut app = world.connect("app");
    let consumer = app.consume("q", 10);
    assert_eq!(app.drain(&mut world, &consumer), []);
    world.finish(world.root().set_paused(&place("q"), false)).unwrap();
    assert_eq!(app.drain(&mut world, &consumer), [0, 1]);
}

#[test]
fn a_change_is_on_disk_when_it_is_answered() {
    let mut world = World::new();
    let message = world.connect("app").message("sent", 7);
    world.finish(world.root().send(message)).unwrap();
    world.finish(world.root().create(&place("made"))).unwrap();
    world.disk.cut_power();

    world = World::open(world.disk.fork(5), Config::default(), Default::default(), START + 1).unwrap();
    assert_eq!((world.backlog("made").depth, world.drain("sent")), (0, vec![7]));
}

#[test]
fn a_send_is_refused_where_a_producer_would_wait() {
    let mut world = World::with_policy("q", Policy { store_limit_bytes: Some(1), ..Policy::default() });
    let message = world.connect("app").message("q", 0);
    world.finish(world.root().send(message.clone())).unwrap();
    assert!(matches!(world.finish(world.root().send(message)), Err(OperatorError::NoRoom(_))));
    assert_eq!(world.drain("q"), [0]);
}

#[test]
fn only_what_is_named_and_unused_is_destroyed() {
    let mut world = World::new();
    let (mut app, root) = (world.connect("app"), world.root());
    let consumers = [
        app.consume("Consumer.a.VirtualTopic.>", 1),
        app.consume_with("topic://news", 1, |request| request.durable_name = Some("s".into())),
    ];
    app.send(&mut world, "Consumer.a.VirtualTopic.x", 0..1);
    let remove_both = |world: &mut World| {
        let queue = world.finish(root.destroy(&place("Consumer.a.VirtualTopic.>")));
        [queue, world.finish(root.unsubscribe("app".into(), "s".into()))]
    };
    assert!(matches!(remove_both(&mut world), [Err(OperatorError::InUse(_)), Err(OperatorError::InUse(_))]));
    consumers.iter().for_each(|consumer| app.client.close_consumer(consumer, LastDelivered::Nothing));
    assert_eq!(remove_both(&mut world), [Ok(()), Ok(())]);
    assert!(matches!(remove_both(&mut world), [Err(OperatorError::NotFound(_)), Err(OperatorError::NotFound(_))]));
    assert!(matches!(world.finish(root.destroy(&place("topic://>"))), Err(OperatorError::Invalid(_))));
    assert_eq!(world.drain("Consumer.a.VirtualTopic.x"), [0]);
}

#[test]
fn branches_in_doubt_are_listed_and_resolved() {
    let mut world = World::new();
    let (mut app, root) = (world.connect("app"), world.root());
    for n in 0..2 {
        let (branch, message) = (TransactionId::Xa(xid(n).into()), app.message("q", n));
        app.client.begin(branch.clone()).unwrap();
        app.client.send(message.into(), Some(&branch), Receipt::None);
        app.client.prepare(&xid(n), Receipt::None);
    }
    app.sync(&mut world);

    let branches = world.finish(root.branches()).unwrap();
    assert_eq!(
        Vec::from_iter(branches.iter().map(|it| (it.xid.clone(), it.sends.messages))),
        [(xid(0), 1), (xid(1), 1)]
    );
    world.finish(root.resolve(xid(0), false)).unwrap();
    world.finish(root.resolve(xid(1), true)).unwrap();
    assert!(matches!(world.finish(root.resolve(xid(1), true)), Err(OperatorError::NotFound(_))));
    assert_eq!(world.drain("q"), [1]);
}

#[test]
fn a_connection_is_closed_on_request() {
    let mut world = World::new();
    let mut app = world.connect("app");
    world.root().disconnect(&"app".into()).unwrap();
    assert_eq!(app.sync(&mut world), Flow::Expelled);
}
