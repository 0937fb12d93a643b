use std::sync::atomic::Ordering::SeqCst;

use towline_broker::{Ack, AckKind, ErrorKind, LastDelivered, Pull, Receipt, TransactionId};

use crate::harness::{World, all, numbers};

#[test]
fn a_mixed_backlog_larger_than_memory_arrives_whole_and_in_order() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    app.send_with(&mut world, "q", 0..3000, |n, message| message.persistent = n % 3 == 0);
    assert_eq!(world.drain("q"), all(0..3000));
}

#[test]
fn spilled_messages_that_are_not_persistent_end_with_the_broker() {
    let mut world = World::cramped();
    world.connect("app").send_with(&mut world, "q", 0..300, |n, message| message.persistent = n % 100 == 0);
    world.restart();
    assert_eq!(world.drain("q"), [0, 100, 200]);
}

#[test]
fn a_selector_finds_a_message_behind_a_deep_backlog_and_disturbs_nothing() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    app.send(&mut world, "q", 0..5000);
    let stuck = app.consume("q", 1);
    let picky = app.consume_with("q", 1, |request| request.selector = Some("n = 2500 OR n >= 4999".into()));
    assert_eq!(app.drain(&mut world, &picky), [2500, 4999]);
    app.send(&mut world, "q", 5000..5001);
    assert_eq!(app.drain(&mut world, &picky), [5000]);
    assert_eq!(app.drain(&mut world, &stuck), [all(0..2500), all(2501..4999)].concat());
}

#[test]
fn a_busy_group_does_not_starve_the_one_behind_it() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    let owner = app.consume("q", 1);
    app.send_with(&mut world, "q", 0..3001, |n, message| {
        message.group_id = Some(if n < 3000 { "busy" } else { "other" }.into())
    });
    let second = app.consume("q", 10);
    assert_eq!(app.drain(&mut world, &second), [3000]);

    app.client.close_consumer(&owner, LastDelivered::Nothing);
    assert_eq!(app.drain(&mut world, &second), all(0..3000));
}

#[test]
fn a_burst_goes_to_the_higher_priority_while_its_prefetch_has_room() {
    let mut world = World::new();
    let (mut high, mut low, mut sender) = (world.connect("high"), world.connect("low"), world.connect("sender"));
    let preferred = high.consume_with("q", 100, |request| request.priority = 1);
    let spare = low.consume("q", 100);
    for n in 0..102 {
        let mut message = sender.message("q", n);
        (message.persistent, message.body.content) = (false, Some(vec![0; 50_000].into()));
        sender.post(message);
    }
    sender.sync(&mut world);
    assert_eq!(numbers(&high.deliveries(&preferred)), all(0..100));
    assert_eq!(numbers(&low.deliveries(&spare)), [100, 101]);
}

#[test]
fn a_connection_that_stops_reading_is_sent_little_and_misses_nothing() {
    let mut world = World::new();
    let (mut slow, mut prompt, mut sender) = (world.connect("slow"), world.connect("prompt"), world.connect("sender"));
    let (behind, ahead) = (slow.consume("topic://t", 32_767), prompt.consume("topic://t", 32_767));
    slow.wire.stalled.store(true, SeqCst);
    sender.send_with(&mut world, "topic://t", 0..200, |_, message| {
        (message.persistent, message.body.content) = (false, Some(vec![0; 100_000].into()));
    });
    assert_eq!(prompt.drain(&mut world, &ahead), all(0..200));
    assert!(world.disk.written_bytes() > 8_000_000, "the backlog was kept in memory");

    slow.wire.stalled.store(false, SeqCst);
    assert_eq!(slow.drain(&mut world, &behind), all(0..200));
}

#[test]
fn a_pull_looks_through_the_store_before_it_comes_to_nothing() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    app.send(&mut world, "q", 0..2000);
    let puller = app.consume_with("q", 0, |request| request.selector = Some("n = 1999".into()));
    app.client.pull(&puller, Pull::Now);
    assert_eq!(numbers(&app.receive(&mut world, &puller)), [1999]);
    assert!(!app.was_told_nothing());

    app.client.pull(&puller, Pull::Now);
    assert!(app.receive(&mut world, &puller).is_empty());
    assert!(app.was_told_nothing());
}

#[test]
fn a_pull_is_answered_once() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let puller = app.consume("q", 0);
    app.client.pull(&puller, Pull::UntilEnded);
    app.send(&mut world, "q", 0..2);
    app.client.end_pull(&puller);
    assert_eq!(numbers(&app.receive(&mut world, &puller)), [0]);
    assert!(!app.was_told_nothing());
}

#[test]
fn a_browser_sees_stored_unstored_and_unacknowledged_messages() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    app.send_with(&mut world, "q", 0..500, |n, message| message.persistent = n % 2 == 0);
    let holder = app.consume("q", 4);
    let held = app.receive(&mut world, &holder);
    app.ack(&held[0], AckKind::Consumed);

    let browser = app.consume_with("q", 7, |request| request.browser = true);
    assert_eq!(app.drain(&mut world, &browser), all(1..500));
    assert!(app.was_told_nothing());
    drop(app);
    assert_eq!(world.drain("q"), all(1..500));
}

#[test]
fn redelivery_counts_survive_a_restart() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send(&mut world, "q", 0..2);
    for _ in 0..3 {
        let consumer = app.consume("q", 10);
        let first = app.receive(&mut world, &consumer)[0].sequence;
        app.client.close_consumer(&consumer, LastDelivered::Sequence(first));
    }
    drop(app);
    world.restart();
    let mut app = world.connect("app");
    let consumer = app.consume("q", 10);
    let counts: Vec<_> = app.receive(&mut world, &consumer).iter().map(|delivery| delivery.redeliveries).collect();
    assert_eq!(counts, [3, 0]);
}

#[test]
fn a_transaction_keeps_its_acknowledgements_when_the_consumer_closes_first() {
    for commits in [true, false] {
        let mut world = World::new();
        let mut app = world.connect("app");
        app.send(&mut world, "q", 0..2);
        let consumer = app.consume("q", 10);
        let deliveries = app.receive(&mut world, &consumer);
        app.client.begin(TransactionId::Local(1)).unwrap();
        app.acknowledge(&deliveries[0], AckKind::Consumed, Some(&TransactionId::Local(1)), Receipt::None);
        app.client.close_consumer(&consumer, LastDelivered::Nothing);
        if commits {
            app.client.commit(&TransactionId::Local(1), Receipt::None)
        } else {
            app.client.roll_back(&TransactionId::Local(1), Receipt::None)
        }
        app.sync(&mut world);
        assert_eq!(world.drain("q"), all(u32::from(commits)..2));
    }
}

#[test]
fn a_transaction_that_acknowledges_what_it_does_not_hold_cannot_commit() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let consumer = app.consume("in", 10);
    let output = app.message("out", 1);
    let stale = Ack { kind: AckKind::Consumed, first: None, last: app.message("in", 0).id, count: 1 };
    app.client.begin(TransactionId::Local(1)).unwrap();
    app.client.send(output.into(), Some(&TransactionId::Local(1)), Receipt::None);
    app.client.acknowledge(&consumer, &stale, Some(&TransactionId::Local(1)), Receipt::None);
    app.client.commit(&TransactionId::Local(1), Receipt::Reply(1));
    app.sync(&mut world);
    assert_eq!(app.outcomes()[0].1.as_ref().unwrap_err().kind(), ErrorKind::RolledBack);
    assert_eq!(world.drain("out"), []);
}
