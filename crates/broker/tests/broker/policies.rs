use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use towline_broker::{
    AckKind, Config, DeadLetterQueue, DeadLetters, DropCause, ErrorKind, Flow, LastDelivered, Policy, Receipt,
    Retention, Rules, SlowConsumers, TransactionId, WhenFull,
};
use towline_store::Store;

use crate::harness::{App, START, World, all, numbers, place, policy_for};

const SECOND: Duration = Duration::from_secs(1);

fn small(when_full: WhenFull) -> Policy {
    Policy { store_limit_bytes: Some(2000), memory_limit_bytes: Some(4000), when_full, ..Policy::default() }
}

/// Sends until one is not confirmed, and returns how many were.
fn fill(app: &mut App, world: &mut World, destination: &str, persistent: bool) -> u32 {
    let mut is_unconfirmed = |&n: &u32| {
        let mut message = app.message(destination, n);
        message.persistent = persistent;
        app.post(message);
        app.sync(world);
        app.outcomes() != [(n.into(), Ok(()))]
    };
    (0..100).find(|n| is_unconfirmed(n)).expect("a limit")
}

#[test]
fn a_full_queue_holds_back_its_own_producers_until_it_is_consumed() {
    for persistent in [true, false] {
        let mut world = World::with_policy("full.*", small(WhenFull::Block));
        let mut app = world.connect("app");
        let taken = fill(&mut app, &mut world, "full.a", persistent);
        app.send_with(&mut world, "other", 0..50, |_, message| message.id.producer.value = 2);
        app.wire.woken.store(false, SeqCst);
        assert_eq!(world.drain("full.a"), all(0..taken));
        assert!(app.wire.woken.load(SeqCst));
        assert_eq!((app.outcome(&mut world), world.drain("full.a")), (Ok(()), vec![taken]));
    }
}

#[test]
fn a_producer_does_not_wait_for_another_producers_queue() {
    let mut world = World::with_policy("*", small(WhenFull::Block));
    let mut app = world.connect("app");
    fill(&mut world.connect("filler"), &mut world, "b", true);
    fill(&mut app, &mut world, "a", true);
    let mut second = app.message("b", 99);
    second.id.producer.value = 2;
    app.post(second);
    world.drain("b");
    app.sync(&mut world);
    assert_eq!(app.outcomes(), [(99, Ok(()))]);
}

#[test]
fn a_queue_is_as_full_after_a_restart_and_takes_as_much_once_drained() {
    let mut world = World::with_policy("q", small(WhenFull::FailAfter(Duration::ZERO)));
    let taken = fill(&mut world.connect("first"), &mut world, "q", true);
    assert_eq!(world.broker.dropped(), [(DropCause::Full, 1)].into());
    world.restart();
    let mut app = world.connect("again");
    assert_eq!(app.try_send(&mut world, "q", 0), Err(ErrorKind::NoRoom));
    app.client.begin(TransactionId::Local(1)).unwrap();
    let message = app.message("q", 0);
    app.client.send(message.into(), Some(&TransactionId::Local(1)), Receipt::None);
    app.client.commit(&TransactionId::Local(1), Receipt::Reply(0));
    assert_eq!(app.outcome(&mut world), Err(ErrorKind::RolledBack));
    assert_eq!(world.drain("q"), all(0..taken));
    assert_eq!(fill(&mut app, &mut world, "q", true), taken);
}

#[test]
fn a_send_fails_after_its_time_at_either_limit() {
    let impatient = Policy { when_full: WhenFull::FailAfter(5 * SECOND), ..Policy::default() };
    let at_the_stores =
        Config { store_limit_bytes: 2000, rules: policy_for("q", impatient.clone()), ..Config::default() };
    for mut world in [World::with(at_the_stores), World::with_policy("q", small(impatient.when_full))] {
        let mut app = world.connect("app");
        fill(&mut app, &mut world, "q", true);
        world.wait(4000);
        app.sync(&mut world);
        assert_eq!(app.outcomes(), []);
        world.wait(1000);
        assert_eq!(app.outcome(&mut world), Err(ErrorKind::NoRoom));
    }
}

#[test]
fn raising_a_limit_releases_those_who_wait() {
    let mut world = World::with_policy("q", small(WhenFull::Block));
    let mut app = world.connect("app");
    fill(&mut app, &mut world, "q", true);
    world.broker.apply(Rules::default());
    assert_eq!(app.outcome(&mut world), Ok(()));
}

#[test]
fn priority_orders_a_backlog_of_any_depth_and_kind() {
    let rules = policy_for("q", Policy { priority_order: true, ..Policy::default() });
    let priority = |n: u32| (n * 7 % 10) as u8;
    for restarts in [false, true] {
        let mut world = World::with(Config { memory_limit_bytes: 16 << 10, rules: rules.clone(), ..Config::default() });
        for (name, numbers) in [("first", 0..150), ("second", 150..300)] {
            world.connect(name).send_with(&mut world, "q", numbers, |n, message| {
                (message.priority, message.persistent) = (priority(n), restarts || n % 3 == 0);
            });
            if restarts {
                world.restart();
            }
        }
        let mut expected = all(0..300);
        expected.sort_by_key(|&n| 9 - priority(n));
        let mut app = world.connect("app");
        let browser = app.consume_with("q", 7, |request| request.browser = true);
        app.send_with(&mut world, "q", 300..301, |_, message| message.priority = 0);
        assert_eq!(app.drain(&mut world, &browser), expected);
        assert_eq!(world.drain("q"), [expected, vec![300]].concat());
    }
}

#[test]
fn an_urgent_message_overtakes_what_a_busy_consumer_has_yet_to_get() {
    let mut world = World::with_policy("q", Policy { priority_order: true, ..Policy::default() });
    let mut app = world.connect("app");
    let consumer = app.consume("q", 1);
    app.send_with(&mut world, "q", 0..4, |n, message| message.priority = if n == 0 { 9 } else { 1 });
    app.send_with(&mut world, "q", 4..5, |_, message| message.priority = 8);
    assert_eq!(app.drain(&mut world, &consumer), [0, 4, 1, 2, 3]);
}

#[test]
fn the_most_specific_policy_replaces_only_a_default_prefetch() {
    let prefetch =
        |pattern, prefetch| (place(pattern), Policy { prefetch: Some(prefetch), ..Policy::default() }.into());
    let world = World::ruled(Rules { policies: vec![prefetch("eu.*", 2), prefetch(">", 3)], ..Rules::default() });
    let mut app = world.connect("app");
    for (queue, is_default, expected) in [("eu.paris", true, 2), ("us.boston", true, 3), ("eu.paris", false, 1000)] {
        let mut request = app.request(queue, 1000);
        request.has_default_prefetch = is_default;
        assert_eq!(app.client.open_consumer(request), Ok(expected));
    }
}

#[test]
fn dead_letters_go_where_the_policy_says_and_no_further() {
    let queue = DeadLetterQueue::Individual { prefix: "DLQ.".into(), suffix: "".into() };
    let dead_letters =
        DeadLetters { queue, keep_expired: false, keep_non_persistent: true, time_to_live: Some(SECOND) };
    let mut world = World::with_policy(">", Policy { dead_letters, ..Policy::default() });
    let mut app = world.connect("app");
    app.send_with(&mut world, "q", 0..3, |n, message| {
        (message.persistent, message.expiration) = (n == 0, i64::from(n / 2))
    });
    for (queue, rejected) in [("q", 2), ("DLQ.q", 1)] {
        let consumer = app.consume(queue, 10);
        let deliveries = app.receive(&mut world, &consumer);
        assert_eq!(numbers(&deliveries), [0, 1]);
        deliveries[..rejected].iter().for_each(|delivery| app.ack(delivery, AckKind::Rejected(None)));
        app.client.close_consumer(&consumer, LastDelivered::Nothing);
        app.sync(&mut world);
    }
    world.wait(1001);
    assert_eq!(world.broker.dropped(), [(DropCause::Expired, 2), (DropCause::Rejected, 1)].into());
    assert_eq!(world.stored().lists().unwrap(), []);
}

#[test]
fn a_slow_subscriber_loses_its_oldest_messages_in_memory_or_on_disk() {
    for (memory_limit_bytes, own_limit) in [(1 << 20, None), (1 << 10, None), (1 << 20, Some(5))] {
        let rules = policy_for("topic://t", Policy { pending_limit: Some(20), ..Policy::default() });
        let mut world = World::with(Config { memory_limit_bytes, rules, ..Config::default() });
        let mut app = world.connect("app");
        let slow = app.consume_with("topic://t", 1, |request| request.pending_limit = own_limit);
        let durable = app.consume_with("topic://t", 1, |request| request.durable_name = Some("s".into()));
        app.send(&mut world, "topic://t", 0..1);
        app.send(&mut world, "topic://t", 1..100);
        let kept = own_limit.unwrap_or(20) as u32;
        assert_eq!(app.drain(&mut world, &slow), [vec![0], all(100 - kept..100)].concat());
        assert_eq!(app.drain(&mut world, &durable), all(0..100));
        assert_eq!(world.broker.dropped(), [(DropCause::SlowSubscriber, u64::from(99 - kept))].into());
    }
}

#[test]
fn a_consumer_that_stops_acknowledging_is_closed_and_cannot_commit_late() {
    for close_connection in [false, true] {
        let slow_consumers = Some(SlowConsumers { ack_timeout: 5 * SECOND, close_connection });
        let mut world = World::with_policy("*", Policy { slow_consumers, ..Policy::default() });
        let mut app = world.connect("app");
        let (stuck, _idle) = (app.consume("q", 10), app.consume("empty", 10));
        app.send(&mut world, "q", 0..2);
        let deliveries = app.receive(&mut world, &stuck);
        world.wait(4000);
        app.ack(&deliveries[0], AckKind::Consumed);
        world.wait(4000);
        assert_eq!((app.sync(&mut world), app.closed()), (Flow::Open, vec![]));
        world.wait(1000);
        assert_eq!((app.sync(&mut world) == Flow::Slow, app.closed()), (close_connection, vec![stuck]));
        assert_eq!(world.drain("q"), [1]);

        app.client.begin(TransactionId::Local(1)).unwrap();
        app.acknowledge(&deliveries[1], AckKind::Consumed, Some(&TransactionId::Local(1)), Receipt::None);
        app.client.commit(&TransactionId::Local(1), Receipt::Reply(0));
        assert_eq!(app.outcome(&mut world), Err(ErrorKind::RolledBack));
    }
}

fn fleeting() -> Policy {
    Policy { remove_idle_after: Some(SECOND), remove_abandoned_after: Some(10 * SECOND), ..Policy::default() }
}

#[test]
fn only_a_queue_that_nobody_uses_or_declared_is_removed() {
    let mut world = World::ruled(Rules { destinations: vec![place("declared")], ..policy_for(">", fleeting()) });
    let mut app = world.connect("app");
    app.client.create(&place("idle")).unwrap();
    app.send(&mut world, "filled", 0..1);
    app.consume("consumed", 1);
    app.client.open_producer(&app.producer(2), Some(&place("produced"))).unwrap();
    world.wait(1000);
    let mut names: Vec<_> =
        world.stored().records(b"q").unwrap().into_iter().map(|(_, name)| name.slice(4..name.len() - 1)).collect();
    names.sort();
    assert_eq!(names, ["consumed", "declared", "filled", "produced"]);
}

#[test]
fn a_send_that_is_on_its_way_survives_the_removal_of_its_queue() {
    let mut world = World::with_policy("q", fleeting());
    let mut app = world.connect("app");
    app.client.create(&place("q")).unwrap();
    world.tick();
    let message = app.message("q", 0);
    app.post(message);
    world.wait(1000);
    app.outcome(&mut world).unwrap();
    world.restart();
    assert_eq!(world.drain("q"), [0]);
}

#[test]
fn an_abandoned_subscription_is_removed_and_then_its_topic() {
    let mut world = World::with_policy("topic://t", fleeting());
    let mut app = world.connect("app");
    let topics = app.consume("topic://ActiveMQ.Advisory.Topic", 10);
    let consumer = app.consume_with("topic://t", 1, |request| request.durable_name = Some("s".into()));
    world.wait(60_000);
    app.client.close_consumer(&consumer, LastDelivered::Nothing);
    world.wait(9000);
    app.send(&mut world, "topic://t", 0..3);
    assert_eq!(world.broker.dropped(), [].into());
    world.wait(1000);
    assert_eq!(world.broker.dropped(), [(DropCause::Abandoned, 3)].into());
    assert_eq!(app.receive(&mut world, &topics).len(), 1);
    world.wait(1000);
    assert_eq!((app.receive(&mut world, &topics).len(), world.stored().lists().unwrap()), (1, vec![]));
}

#[test]
fn a_retroactive_consumer_starts_with_what_its_topics_retain() {
    let retention = Some(Retention { count: 2, time: Some(60 * SECOND) });
    let mut world = World::with_policy("topic://prices.*", Policy { retention, ..Policy::default() });
    let mut app = world.connect("app");
    for n in 0..6 {
        app.send(&mut world, ["topic://prices.a", "topic://prices.b"][n as usize % 2], n..n + 1);
    }
    let late = app.consume_with("topic://prices.>", 10, |request| {
        (request.retroactive, request.selector) = (true, Some("n <> 3".into()));
    });
    let plain = app.consume("topic://prices.>", 10);
    world.wait(30_000);
    app.send(&mut world, "topic://prices.a", 6..7);
    assert_eq!((app.drain(&mut world, &late), app.drain(&mut world, &plain)), (vec![2, 4, 5, 6], vec![6]));

    world.wait(START + 60_000 - world.now());
    let later = app.consume_with("topic://prices.a", 10, |request| request.retroactive = true);
    assert_eq!(app.drain(&mut world, &later), [6]);
}
