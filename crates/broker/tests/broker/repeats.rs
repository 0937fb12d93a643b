use std::time::Duration;

use towline_broker::{Config, LastDelivered, Receipt, TransactionId};
use towline_message::Message;
use towline_store::Store;

use crate::harness::{App, World, all, place};

/// Sends messages again on a new connection, and expects each to be confirmed.
fn repeat(world: &mut World, messages: &[Message]) -> App {
    let mut app = world.connect("app");
    messages.iter().for_each(|message| app.post(message.clone()));
    app.sync(world);
    assert_eq!(app.outcomes().iter().filter(|(_, outcome)| outcome.is_ok()).count(), messages.len());
    app
}

fn record_bytes(world: &mut World) -> usize {
    let records = world.stored().records(b"").unwrap();
    records.iter().filter(|(key, _)| !b"iq".contains(&key[0])).map(|(key, value)| key.len() + value.len()).sum()
}

#[test]
fn repeats_of_many_producers_are_stored_once_even_after_consumption_and_a_restart() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let mut messages: Vec<_> = (0..6000).map(|n| app.message("q", n)).collect();
    messages.iter_mut().zip(0..).for_each(|(message, n)| message.id.producer.value = n % 2000);
    messages[..4000].iter().for_each(|message| app.post(message.clone()));
    drop(app);
    assert_eq!(world.drain("q"), all(0..4000));

    drop(repeat(&mut world, &messages[..5000]));
    world.restart();
    drop(repeat(&mut world, &[&messages[..], &messages[..]].concat()));
    assert_eq!(world.drain("q"), all(4000..6000));
}

#[test]
fn a_producer_or_session_for_each_send_is_recognised_in_bounded_space() {
    for own_session in [false, true] {
        let mut world = World::new();
        let mut app = world.connect("app");
        let mut messages = Vec::new();
        for n in 0..3000 {
            let mut message = app.message("q", n);
            message.id.sequence = 1;
            let producer = &mut message.id.producer;
            *(if own_session { &mut producer.session } else { &mut producer.value }) = n.into();
            let producer = producer.clone();
            app.client.open_producer(&producer, None).unwrap();
            app.post(message.clone());
            if own_session {
                app.client.close_session(producer.session, LastDelivered::Nothing)
            } else {
                app.client.close_producer(&producer)
            }
            messages.push(message);
        }
        drop(app);
        assert!(record_bytes(&mut world) < 5000);
        world.restart();
        drop(repeat(&mut world, &messages));
        assert_eq!(world.drain("q"), all(0..3000));
    }
}

#[test]
fn a_send_that_races_with_its_producers_close_is_kept() {
    let mut world = World::new();
    let mut app = world.connect("app");
    (1..500).for_each(|value| app.client.close_producer(&app.producer(value)));
    app.send(&mut world, "q", 0..1);
    assert_eq!(world.drain("q"), [0]);
}

#[test]
fn the_replay_of_a_refused_send_is_neither_confirmed_unstored_nor_stored_behind_later_ones() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let (refused, taken) = (app.message("q,temp-queue://late:1", 0), app.message("q", 1));
    let last = app.message("q,temp-queue://late:1", 2);
    [&refused, &taken, &last].into_iter().for_each(|message| app.post(message.clone()));
    drop(app);
    world.restart();

    let mut late = world.connect("late");
    late.client.create(&place("temp-queue://late:1")).unwrap();
    let mut app = world.connect("app");
    [&refused, &taken, &last].into_iter().for_each(|message| app.post(message.clone()));
    app.sync(&mut world);
    let confirmed = Vec::from_iter(app.outcomes().into_iter().map(|(n, outcome)| (n, outcome.is_ok())));
    assert_eq!((confirmed, world.drain("q")), (vec![(0, false), (1, true), (2, true)], vec![1, 2]));

    // Now its application knows, and may try again.
    app.post(refused);
    assert_eq!((app.outcome(&mut world), world.drain("q")), (Ok(()), vec![0]));
}

#[test]
fn records_end_with_a_clean_close() {
    let mut world = World::new();
    for n in 0..50 {
        let mut app = world.connect(&n.to_string());
        app.send(&mut world, "q", n..n + 1);
        assert!(record_bytes(&mut world) > 0);
        app.client.close(LastDelivered::Nothing);
        assert_eq!(record_bytes(&mut world), 0);
    }
}

#[test]
fn records_end_a_window_after_their_connection_was_lost_whatever_restarts() {
    let mut world = World::with(Config { duplicate_window: Duration::from_secs(60), ..Config::default() });
    let mut app = world.connect("app");
    app.send(&mut world, "q", 0..1);
    world.advance(1_000_000);
    world.tick();
    for _ in 0..2 {
        world.restart();
        world.advance(29_000);
        world.tick();
        assert!(record_bytes(&mut world) > 0);
    }
    world.advance(2_000);
    world.tick();
    assert_eq!(record_bytes(&mut world), 0);
}

#[test]
fn a_message_that_another_producer_named_is_never_a_repeat() {
    let mut world = World::new();
    let message = world.connect("origin").message("q", 0);
    drop(repeat(&mut world, &[message.clone(), message]));
    assert_eq!(world.drain("q"), [0, 0]);
}

/// Java replays in this order with `trackMessages`.
#[test]
fn newer_sends_that_are_replayed_first_do_not_hide_older_ones() {
    for arrived in [0, 3] {
        let mut world = World::new();
        let mut app = world.connect("app");
        let messages: Vec<_> = (0..10).map(|n| app.message("q", n)).collect();
        messages[..arrived].iter().for_each(|message| app.post(message.clone()));
        drop(app);
        drop(repeat(&mut world, &messages[7..]));
        world.restart();
        drop(repeat(&mut world, &messages));
        assert_eq!(world.drain("q"), [all(0..arrived as u32), all(7..10), all(arrived as u32..7)].concat());
    }
}

#[test]
fn a_replayed_transaction_keeps_the_sends_of_its_closed_producers() {
    let mut world = World::new();
    let (mut app, id) = (world.connect("app"), TransactionId::Local(1));
    let mut messages: Vec<_> = (0..300).map(|n| app.message("q", n)).collect();
    messages.iter_mut().zip(1..).for_each(|(message, n)| message.id.producer.value = n);
    for commits in [false, true] {
        app.client.begin(id.clone()).unwrap();
        for message in &messages {
            app.client.send(message.clone().into(), Some(&id), Receipt::None);
            app.client.close_producer(&message.id.producer);
        }
        if commits {
            app.client.commit(&id, Receipt::None);
        }
        drop(app);
        app = world.connect("app");
    }
    assert_eq!(world.drain("q"), all(0..300));
    assert!(world.stored().records(b"p").unwrap().len() < 128);
}

#[test]
fn a_repeat_that_is_not_persistent_is_delivered_once() {
    let mut world = World::new();
    let message = Message { persistent: false, ..world.connect("app").message("q", 0) };
    drop(repeat(&mut world, std::slice::from_ref(&message)));
    drop(repeat(&mut world, &[message]));
    assert_eq!(world.drain("q"), [0]);
}
