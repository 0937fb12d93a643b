use std::sync::atomic::Ordering::SeqCst;

use towline_broker::{AckKind, Config, ErrorKind, Event, Flow, LastDelivered, Receipt, TransactionId};
use towline_message::Message;
use towline_store::{JournalOptions, Store};

use crate::harness::{App, World, all, numbers, place};

/// A broker whose store has just reached its limit, with the messages from 0 to 50 in the queue `q`.
fn at_the_limit() -> (World, App) {
    let mut world = World::with(Config { store_limit_bytes: 10_000, ..Config::default() });
    let mut app = world.connect("app");
    (0..50).map(|n| app.message("q", n)).collect::<Vec<_>>().into_iter().for_each(|message| app.post(message));
    app.sync(&mut world);
    assert_eq!(app.outcomes().len(), 50);
    (world, app)
}

/// A broker on a disk that has filled up, and how many messages it took first.
fn on_a_full_disk() -> (World, App, u32) {
    let mut world = World::new();
    world.disk.set_capacity(2 << 20);
    let mut app = world.connect("app");
    for n in 0.. {
        let mut message = app.message("q", n);
        message.body.content = Some(vec![0; 5000].into());
        app.post(message);
        app.sync(&mut world);
        world.tick();
        if let Err(error) = app.outcomes().remove(0).1 {
            assert_eq!(error.kind(), ErrorKind::NoRoom);
            return (world, app, n);
        }
    }
    unreachable!()
}

#[test]
fn at_the_limit_a_waiting_producer_is_held_back_alone() {
    let (mut world, mut app) = at_the_limit();
    let held = app.message("q", 50);
    app.post(held);
    assert_eq!(app.sync(&mut world), Flow::Open);
    assert_eq!(app.outcomes(), []);

    let news = app.consume("topic://news", 10);
    app.send_with(&mut world, "topic://news", 0..1, |_, message| {
        (message.persistent, message.id.producer.value) = (false, 2)
    });
    assert_eq!(app.drain(&mut world, &news), [0]);

    let consumer = app.consume("q", 10);
    assert_eq!(app.drain(&mut world, &consumer), all(0..51));
    assert_eq!(app.outcomes(), [(50, Ok(()))]);
}

#[test]
fn at_the_limit_a_window_is_not_refunded() {
    let (mut world, mut app) = at_the_limit();
    let (message, receipt) = (app.message("q", 50), Receipt::Window { producer: app.producer(1), bytes: 1234 });
    let refunds = |app: &App| {
        app.take(|event| matches!(event, Event::Outcome(sent, Ok(())) if *sent == receipt).then_some(())).len()
    };
    app.client.send(message.into(), None, receipt.clone());
    assert_eq!((app.sync(&mut world), refunds(&app)), (Flow::Open, 0));
    world.drain("q");
    assert_eq!((app.sync(&mut world), refunds(&app)), (Flow::Open, 1));
}

#[test]
fn at_the_limit_a_one_way_sender_is_paused_and_woken() {
    let (mut world, mut app) = at_the_limit();
    let message = app.message("q", 50);
    app.client.send(message.into(), None, Receipt::None);
    assert_eq!(app.sync(&mut world), Flow::Paused);

    app.wire.woken.store(false, SeqCst);
    assert_eq!(world.drain("q"), all(0..50));
    assert!(app.wire.woken.load(SeqCst));
    assert_eq!(app.sync(&mut world), Flow::Open);
    assert_eq!(world.drain("q"), [50]);
}

#[test]
fn at_the_limit_only_a_transaction_that_also_consumes_commits() {
    let (mut world, mut app) = at_the_limit();
    let consumer = app.consume("q", 1);
    let delivery = app.receive(&mut world, &consumer).remove(0);
    for n in [1, 2] {
        let (id, message) = (TransactionId::Local(n.into()), app.message("out", n));
        app.client.begin(id.clone()).unwrap();
        app.client.send(message.into(), Some(&id), Receipt::None);
    }
    app.acknowledge(&delivery, AckKind::Consumed, Some(&TransactionId::Local(1)), Receipt::None);
    [1, 2].into_iter().for_each(|id| app.client.commit(&TransactionId::Local(id), Receipt::Reply(id as u64)));
    app.sync(&mut world);
    assert_eq!(app.outcomes(), [(1, Ok(()))]);
}

#[test]
fn a_connection_is_not_read_while_the_store_is_behind() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let mut message = app.message("q", 0);
    message.body.content = Some(vec![0; 5 << 20].into());
    app.post(message);
    assert_eq!(app.client.flush(), Flow::Paused);
    world.settle();
    assert!(app.wire.woken.load(SeqCst));
    assert_eq!(app.client.flush(), Flow::Open);
}

#[test]
fn a_full_disk_refuses_sends_lets_consumers_drain_and_recovers() {
    let (mut world, mut app, taken) = on_a_full_disk();
    assert_eq!(world.drain("q"), all(0..taken));
    (0..3).for_each(|_| world.tick());
    app.send(&mut world, "q", 0..10);
    assert_eq!(world.drain("q"), all(0..10));
}

#[test]
fn a_commit_on_a_full_disk_is_rolled_back_whole() {
    let (mut world, mut app, taken) = on_a_full_disk();
    let consumer = app.consume("q", 1);
    let (delivery, output) = (app.receive(&mut world, &consumer).remove(0), app.message("out", 0));
    app.client.begin(TransactionId::Local(1)).unwrap();
    app.acknowledge(&delivery, AckKind::Consumed, Some(&TransactionId::Local(1)), Receipt::None);
    app.client.send(output.into(), Some(&TransactionId::Local(1)), Receipt::None);
    app.client.commit(&TransactionId::Local(1), Receipt::Reply(1));
    app.sync(&mut world);
    assert_eq!(app.outcomes()[0].1.as_ref().unwrap_err().kind(), ErrorKind::RolledBack);
    drop(app);
    assert_eq!((world.drain("out"), world.drain("q")), (vec![], all(0..taken)));
}

#[test]
fn a_message_that_cannot_be_buried_on_a_full_disk_comes_back_when_there_is_room() {
    let (mut world, mut app, taken) = on_a_full_disk();
    let consumer = app.consume("q", 1);
    let delivery = app.receive(&mut world, &consumer).remove(0);
    app.ack(&delivery, AckKind::Rejected(None));
    let mut rest = app.drain(&mut world, &consumer);
    (0..3).for_each(|_| world.tick());
    rest.extend(numbers(&app.receive(&mut world, &consumer)));
    rest.sort_unstable();
    assert_eq!(rest, all(0..taken));
}

#[test]
fn a_transaction_past_the_limit_fails_and_frees_its_memory() {
    let mut world = World::with(Config { transaction_limit_bytes: 10_000, ..Config::default() });
    let mut app = world.connect("app");
    for (id, count) in [(1, 100), (2, 5)] {
        app.client.begin(TransactionId::Local(id)).unwrap();
        for n in 0..count {
            let message = app.message("q", n);
            app.client.send(message.into(), Some(&TransactionId::Local(id)), Receipt::None);
        }
    }
    [1, 2].into_iter().for_each(|id| app.client.commit(&TransactionId::Local(id), Receipt::Reply(id as u64)));
    app.sync(&mut world);
    let outcomes = app.outcomes();
    assert!(outcomes[0].1.as_ref().unwrap_err().to_string().contains("limit of 10000 bytes"));
    assert_eq!((&outcomes[1].1, world.drain("q")), (&Ok(()), all(0..5)));
}

fn commit_transient(app: &mut App, destination: &str, count: u32) {
    app.client.begin(TransactionId::Local(1)).unwrap();
    for n in 0..count {
        let message = Message { persistent: false, ..app.message(destination, n) };
        app.client.send(message.into(), Some(&TransactionId::Local(1)), Receipt::None);
    }
    app.client.commit(&TransactionId::Local(1), Receipt::Reply(1));
}

#[test]
fn at_the_limit_a_commit_that_needs_no_disk_goes_on() {
    let (mut world, mut app) = at_the_limit();
    commit_transient(&mut app, "replies", 3);
    app.sync(&mut world);
    assert_eq!((app.outcomes(), world.drain("replies")), (vec![(1, Ok(()))], all(0..3)));
}

#[test]
fn at_the_limit_a_close_is_held_back_in_place_of_its_sends() {
    let (mut world, mut app) = at_the_limit();
    let (message, receipt) = (app.message("q", 50), Receipt::Window { producer: app.producer(1), bytes: 1 });
    app.client.send(message.into(), None, receipt);
    app.client.close(LastDelivered::Nothing);
    app.client.answer(Receipt::Reply(1), Ok(()));
    app.sync(&mut world);
    assert_eq!((app.outcomes(), app.client.wind_down()), (vec![], false));
    assert_eq!(world.drain("q"), all(0..51));
    app.sync(&mut world);
    assert_eq!((app.outcomes(), app.client.wind_down()), (vec![(1, Ok(()))], true));
}

#[test]
fn a_transaction_too_large_for_memory_is_spilled() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    commit_transient(&mut app, "q", 1000);
    app.sync(&mut world);
    assert!(world.disk.written_bytes() > 200_000);
    assert_eq!(world.drain("q"), all(0..1000));
}

#[test]
fn a_transaction_too_wide_for_one_write_is_rolled_back() {
    let mut world = World::new();
    let mut app = world.connect("app");
    (0..1000).for_each(|_| drop(app.consume("topic://t", 1)));
    commit_transient(&mut app, "topic://t", 5001);
    app.sync(&mut world);
    assert!(app.outcomes()[0].1.as_ref().unwrap_err().to_string().contains("at most 5000000"));
    assert!(app.wire.events.lock().is_empty());
}

#[test]
fn a_full_disk_refuses_what_memory_has_no_room_for() {
    let (mut world, mut app, _) = on_a_full_disk();
    for n in 0..20 {
        let mut message = Message { persistent: false, ..app.message("idle", n) };
        message.body.content = Some(vec![0; 1 << 20].into());
        app.post(message);
        app.sync(&mut world);
    }
    assert_eq!(app.outcomes().iter().filter(|(_, outcome)| outcome.is_ok()).count(), 8);
}

#[test]
fn a_disk_too_full_for_new_queues_still_restarts_drains_and_records_them_later() {
    let (mut world, mut app, taken) = on_a_full_disk();
    let name = |n: u32| format!("{n}{}", "x".repeat(1000));
    (0..400).for_each(|n| app.client.create(&place(&name(n))).unwrap());
    drop(app);
    assert!(world.stored().records(b"q").unwrap().len() < 400, "the room for records never ran out");

    let mut restarted =
        World::open(world.disk.fork(9), Config::default(), JournalOptions::default(), world.now()).unwrap();
    assert_eq!(restarted.drain("q"), all(0..taken));

    world.disk.set_capacity(u64::MAX);
    (0..3).for_each(|_| world.tick());
    world.connect("late").send(&mut world, &name(399), 0..1);
    world.restart();
    assert_eq!(world.drain(&name(399)), [0]);
}
