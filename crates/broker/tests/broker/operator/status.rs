use towline_broker::{AckKind, Counts, LastDelivered};

use crate::harness::{START, World, place};

#[test]
fn a_queue_counts_what_came_went_and_is_in_flight() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.client.open_producer(&app.producer(1), Some(&place("q"))).unwrap();
    app.send_with(&mut world, "q", 0..10, |n, message| message.expiration = if n == 9 { START + 5 } else { 0 });
    let consumer = app.consume("q", 3);
    let first = app.receive(&mut world, &consumer).remove(0);
    app.ack(&first, AckKind::Consumed);
    app.sync(&mut world);
    world.wait(10);

    let root = world.root();
    let [dead_letters, queue] = root.queues().try_into().unwrap();
    assert_eq!(queue.backlog.counts, Counts { enqueued: 10, dispatched: 4, dequeued: 2, expired: 1 });
    assert_eq!((queue.backlog.depth, queue.backlog.in_flight, queue.backlog.consumers, queue.producers), (8, 3, 1, 1));
    assert_eq!((dead_letters.has_dead_letters, queue.has_dead_letters), (true, false));
    let ([consumer], [connection]) = (root.consumers().try_into().unwrap(), root.connections().try_into().unwrap());
    assert_eq!((consumer.held, consumer.dispatched, consumer.prefetch), (3, 4, 3));
    assert_eq!((connection.consumers, connection.producers, connection.connected_at), (1, 1, START));
    let overview = root.overview();
    assert_eq!(
        (overview.depth, overview.store_bytes),
        (9, queue.backlog.store_bytes + dead_letters.backlog.store_bytes)
    );
    assert!(overview.syncs.count > 0);
}

#[test]
fn a_published_message_counts_once_however_many_subscribe_and_totals_never_fall() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send_with(&mut world, "topic://news", 0..2, |n, message| message.persistent = n == 0);
    let consumers = [app.consume("topic://news", 10), app.consume("topic://news", 10)];
    let repeated = app.message("topic://news", 2);
    app.post(repeated.clone());
    app.post(repeated);
    consumers.iter().for_each(|consumer| assert_eq!(app.drain(&mut world, consumer), [2]));

    let (root, expected) = (world.root(), Counts { enqueued: 3, dispatched: 2, dequeued: 2, expired: 0 });
    assert_eq!(root.topic(&place("topic://news")).unwrap().subscriptions, 2);
    app.client.close_consumer(&consumers[0], LastDelivered::Nothing);
    assert_eq!((root.topics()[0].counts, root.overview().counts), (expected, expected));
    drop(app);
    world.finish(root.destroy(&place("topic://news"))).unwrap();
    assert_eq!((root.topics(), root.overview().counts), (vec![], expected));
}

#[test]
fn the_age_of_the_oldest_message_is_found_in_memory_with_a_consumer_and_on_disk() {
    let mut world = World::new();
    for n in 0..3 {
        world.connect(&format!("app-{n}")).send(&mut world, "q", n..n + 1);
        world.advance(1000);
    }
    assert_eq!(world.backlog("q").oldest_arrival, Some(START));
    let mut app = world.connect("app");
    let consumer = app.consume("q", 2);
    let held = app.receive(&mut world, &consumer);
    assert_eq!(world.backlog("q").oldest_arrival, Some(START));
    app.ack(&held[0], AckKind::Consumed);
    drop(app);

    world.restart();
    world.finish(world.root().refresh_ages()).unwrap();
    assert_eq!(world.backlog("q").oldest_arrival, Some(START + 1000));
    world.drain("q");
    assert_eq!(world.backlog("q").oldest_arrival, None);
}
