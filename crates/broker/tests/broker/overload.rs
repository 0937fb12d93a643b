//! Producers that offer more than the committer can take.

use std::sync::atomic::Ordering::SeqCst;

use towline_broker::{AckKind, Flow, LastDelivered};

use crate::harness::{App, World, all, number, numbers};

/// Hands over one message of 300 KiB, which is about what one read brings.
fn flood(app: &mut App, number: u32) -> Flow {
    let mut message = app.message("flood", number);
    message.body.content = Some(vec![0; 300 << 10].into());
    app.post(message);
    app.client.flush()
}

#[test]
fn a_consumers_page_does_not_wait_for_a_flood_of_sends() {
    let mut world = World::new();
    world.connect("filler").send(&mut world, "q", 0..10);
    world.restart();
    let (mut producer, mut app) = (world.connect("producer"), world.connect("app"));
    (0..10).for_each(|number| _ = flood(&mut producer, number));
    let consumer = app.consume("q", 10);
    app.client.flush();

    world.committer.turn().unwrap();
    assert_eq!(numbers(&app.deliveries(&consumer)), all(0..10));
    assert_eq!(producer.outcomes(), [(0, Ok(()))]);

    // With no page to wait for, the rest share one sync.
    world.committer.turn().unwrap();
    assert_eq!(producer.outcomes(), Vec::from_iter((1..10).map(|number| (number, Ok(())))));
}

#[test]
fn producers_keep_their_share_however_many_queues_wait_for_pages() {
    let mut world = World::new();
    let queues = ["a", "b", "c", "d"];
    queues.iter().for_each(|queue| world.connect(queue).send(&mut world, queue, 0..1));
    world.restart();
    let (mut producer, mut app) = (world.connect("producer"), world.connect("app"));
    (0..10).for_each(|number| _ = flood(&mut producer, number));
    let consumers = queues.map(|queue| app.consume(queue, 1));

    world.committer.turn().unwrap();
    assert_eq!(consumers.map(|consumer| app.deliveries(&consumer).len()), [1; 4]);
    assert_eq!(producer.outcomes().len(), 4);
}

#[test]
fn a_page_that_goes_first_does_not_bring_back_what_was_consumed() {
    let mut world = World::new();
    world.connect("filler").send(&mut world, "q", 0..3);
    let (mut producer, mut app) = (world.connect("producer"), world.connect("app"));
    let first = app.consume("q", 3);
    let held = app.receive(&mut world, &first);
    (0..3).for_each(|number| _ = flood(&mut producer, number));
    app.ack(&held[1], AckKind::ConsumedOne);
    app.client.close_consumer(&first, LastDelivered::Unknown);

    let second = app.consume("q", 3);
    app.client.flush();
    world.committer.turn().unwrap();
    let again = Vec::from_iter(app.deliveries(&second).iter().map(|it| (number(&it.message), it.redeliveries)));
    assert_eq!(again, [(0, 1), (2, 1)]);
}

#[test]
fn a_browsers_page_waits_for_the_acknowledgements_before_it() {
    let mut world = World::new();
    world.connect("filler").send(&mut world, "q", 0..2);
    let (mut producer, mut app) = (world.connect("producer"), world.connect("app"));
    let consumer = app.consume("q", 2);
    let held = app.receive(&mut world, &consumer);
    (0..3).for_each(|number| _ = flood(&mut producer, number));
    app.ack(&held[0], AckKind::ConsumedOne);

    let browser = app.consume_with("q", 10, |request| request.browser = true);
    assert_eq!(numbers(&app.receive(&mut world, &browser)), [1]);
}

#[test]
fn many_producers_hand_over_one_batch_each() {
    let mut world = World::new();
    let mut producers = Vec::from_iter((0..40).map(|number| world.connect(&format!("producer-{number}"))));
    let flows = Vec::from_iter(producers.iter_mut().map(|producer| flood(producer, 0)));
    // 8 MiB are 27 of these batches.
    assert_eq!(flows, [vec![Flow::Open; 27], vec![Flow::Paused; 13]].concat());

    let last = producers.last_mut().unwrap();
    last.wire.woken.store(false, SeqCst);
    world.settle();
    assert!(last.wire.woken.load(SeqCst));
    assert_eq!((last.outcomes(), flood(last, 1)), (vec![(0, Ok(()))], Flow::Open));
}
