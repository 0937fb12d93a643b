use std::pin::pin;
use std::task::{Context, Waker};

use towline_broker::{AckKind, Action, Config, FAILURE_CAUSE_PROPERTY, OperatorError, Policy, Selection, Source};
use towline_message::Value;

use super::{keyed, matching, numbers_of, queue};
use crate::harness::{START, World, all, number, numbers, place, set};

#[test]
fn pages_show_each_message_once_and_in_order_wherever_it_is_kept() {
    for mut world in [World::new(), World::cramped()] {
        let mut app = world.connect("app");
        app.send_with(&mut world, "q", 0..2500, |n, message| message.persistent = n % 3 == 0);
        let consumer = app.consume("q", 5);
        let held = app.receive(&mut world, &consumer).len();

        let (root, source, everything, mut from, mut seen) = (world.root(), queue("q"), matching(""), None, Vec::new());
        loop {
            let page = world.finish(root.scan(&source, &everything, &Action::Look, from, 77)).unwrap();
            assert!(page.found.len() <= 77);
            seen.extend(page.found);
            // What comes meanwhile is left out, or the scan might never end.
            app.send(&mut world, "q", 9000..9100);
            let Some(next) = page.next else { break };
            from = Some(next.to_string().parse().unwrap());
        }
        assert_eq!(numbers_of(&seen), all(0..2500));
        assert_eq!(seen.iter().filter(|found| found.is_in_flight).count(), held);
    }
}

#[test]
fn a_scan_follows_priority_order() {
    let mut world = World::with_policy("q", Policy { priority_order: true, ..Policy::default() });
    world.connect("app").send_with(&mut world, "q", 0..6, |n, message| message.priority = [1, 9, 4][n as usize % 3]);
    assert_eq!(numbers_of(&world.look(&queue("q"))), [1, 4, 2, 5, 0, 3]);
}

#[test]
fn a_removal_takes_what_is_selected_and_leaves_what_consumers_hold() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send_with(&mut world, "q", 0..200, |n, message| message.persistent = n % 2 == 0);
    let consumer = app.consume("q", 2);
    assert_eq!(numbers(&app.receive(&mut world, &consumer)), [0, 1]);

    assert_eq!(world.act("q", "n < 10", Action::Remove), (8, 2));
    let chosen = keyed(&world.look(&queue("q"))[2..152]);
    assert_eq!(world.scan_as(&world.root(), &queue("q"), &chosen, &Action::Remove).unwrap().affected, 150);
    assert_eq!(world.backlog("q").depth, 42);
    drop(app);
    assert_eq!(world.drain("q"), [all(0..2), all(160..200)].concat());
}

#[test]
fn a_deep_purge_lets_sends_through_between_its_pages() {
    let mut world = World::cramped();
    let mut app = world.connect("app");
    app.send(&mut world, "q", 0..5000);
    let (root, source, everything) = (world.root(), queue("q"), Selection::default());
    let page = world.finish(root.scan(&source, &everything, &Action::Remove, None, usize::MAX)).unwrap();
    assert!((1..2500).contains(&page.affected) && page.next.is_some());
    app.send(&mut world, "q", 5000..5001);
    assert_eq!(world.act("q", "n < 5000", Action::Remove), (5000 - page.affected, 0));
    drop(app);
    world.restart();
    assert_eq!(world.drain("q"), [5000]);
}

#[test]
fn a_message_that_is_written_in_the_same_turn_is_not_touched() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send(&mut world, "q", 0..1);
    let late = app.message("q", 1);
    app.post(late);
    app.client.flush();
    assert_eq!(world.act("q", "", Action::Remove), (1, 0));
    assert_eq!((world.backlog("q").depth, world.drain("q")), (1, vec![1]));
}

#[test]
fn a_power_cut_during_a_move_leaves_each_message_in_exactly_one_queue() {
    let mut world = World::new();
    world.connect("app").send(&mut world, "from", 0..2500);
    let (root, source, everything, action) = (world.root(), queue("from"), matching(""), Action::MoveTo(place("to")));
    let first = world.finish(root.scan(&source, &everything, &action, None, usize::MAX)).unwrap();
    world.disk.cut_power();
    world = World::open(world.disk.fork(5), Config::default(), Default::default(), START + 1).unwrap();

    let moved = first.affected as u32;
    assert_eq!((world.drain("to"), world.drain("from")), (all(0..moved), all(moved..2500)));
}

#[test]
fn a_move_keeps_the_id_and_a_copy_keeps_the_original() {
    let mut world = World::new();
    world.connect("app").send_with(&mut world, "q", 0..4, |n, message| message.persistent = n % 2 == 0);
    let before = world.look(&queue("q"));
    assert_eq!(world.act("q", "n < 2", Action::MoveTo(place("moved"))), (2, 0));
    assert_eq!(world.act("q", "", Action::CopyTo(place("copies"))), (2, 0));

    let moved = &world.look(&queue("moved"))[0].message;
    assert_eq!((&moved.id, &moved.original_destination), (&before[0].message.id, &Some(place("q"))));
    assert_eq!([world.drain("moved"), world.drain("copies"), world.drain("q")], [[0, 1], [2, 3], [2, 3]]);
}

#[test]
fn a_move_that_the_disk_has_no_room_for_changes_nothing() {
    let mut world = World::new();
    world.disk.set_capacity(2 << 20);
    let mut app = world.connect("app");
    let stored = (0..).take_while(|n| app.try_send(&mut world, "q", *n).is_ok()).count() as u32;
    let refusal = world.scan_as(&world.root(), &queue("q"), &matching(""), &Action::MoveTo(place("to"))).unwrap_err();
    assert!(matches!(refusal, OperatorError::NoRoom(_)));
    assert_eq!(world.act("q", "n = 0", Action::Remove), (1, 0));
    assert_eq!((world.drain("to"), world.drain("q")), (vec![], all(1..stored)));
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let mut world = World::new();
    world.connect("app").send(&mut world, "q", 0..1);
    let mut refusal =
        |name, selector, action| world.scan_as(&world.root(), &queue(name), &matching(selector), &action).unwrap_err();
    assert!(matches!(refusal("other", "", Action::Look), OperatorError::NotFound(_)));
    assert!(matches!(refusal("q", "n =", Action::Look), OperatorError::Invalid(_)));
    for target in ["q", "topic://news", "orders.>", ""] {
        assert!(matches!(refusal("q", "", Action::MoveTo(place(target))), OperatorError::Invalid(_)), "{target}");
    }
}

#[test]
fn a_dead_letter_goes_back_to_its_queue_as_it_was() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send_with(&mut world, "q", 0..2, |_, message| message.expiration = START + 10);
    app.send(&mut world, "ActiveMQ.DLQ", 2..3);
    world.wait(20);
    assert_eq!(world.act("ActiveMQ.DLQ", "n = 1", Action::MoveTo(place("aside"))), (1, 0));

    assert_eq!(world.act("ActiveMQ.DLQ", "", Action::Retry), (1, 1));
    assert_eq!(world.act("aside", "", Action::Retry), (1, 0));
    for (n, found) in (0..).zip(world.look(&queue("q"))) {
        let message = &found.message;
        assert_eq!((number(message), message.expiration, &message.original_destination), (n, 0, &None));
        assert_eq!(message.properties.get(FAILURE_CAUSE_PROPERTY), None);
    }
    assert_eq!((world.drain("q"), world.drain("ActiveMQ.DLQ")), (vec![0, 1], vec![2]));
}

#[test]
fn a_topics_dead_letter_goes_back_to_the_one_subscription_that_rejected_it() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let [picky, other] = ["picky", "other"]
        .map(|name| app.consume_with("topic://news", 10, |request| request.durable_name = Some(name.into())));
    app.send(&mut world, "topic://news", 0..1);
    assert_eq!(app.drain(&mut world, &other), [0]);
    let delivery = app.receive(&mut world, &picky).remove(0);
    app.ack(&delivery, AckKind::Rejected(Some("no".into())));
    app.sync(&mut world);

    assert_eq!(world.act("ActiveMQ.DLQ", "", Action::Retry), (1, 0));
    let source = Source::Subscription { client_id: "app".into(), name: "picky".into() };
    assert_eq!(numbers_of(&world.look(&source)), [0]);
    assert_eq!((app.drain(&mut world, &picky), app.drain(&mut world, &other)), (vec![0], vec![]));
}

#[test]
fn a_retry_does_not_publish_again_what_only_names_a_topic_as_its_origin() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let subscriber = app.consume("topic://news", 10);
    app.send_with(&mut world, "ActiveMQ.DLQ", 0..2, |n, message| {
        message.original_destination = Some(place("topic://news"));
        if n == 1 {
            // As a link marks what it cannot pass on.
            set(message, "originalExpiration", Value::Long(0));
        }
    });
    assert_eq!(world.act("ActiveMQ.DLQ", "", Action::Retry), (1, 1));
    assert_eq!((app.drain(&mut world, &subscriber), world.drain("ActiveMQ.DLQ")), (vec![1], vec![0]));
}

#[test]
fn scheduled_messages_are_listed_and_removed_even_after_they_have_moved_on() {
    let mut world = World::new();
    world.connect("app").send_with(&mut world, "q", 0..3, |n, message| {
        set(message, "AMQ_SCHEDULED_DELAY", Value::Long([60_000, 70_000, 1000][n as usize]));
        if n == 2 {
            set(message, "AMQ_SCHEDULED_PERIOD", Value::Long(1000));
            set(message, "AMQ_SCHEDULED_REPEAT", Value::Int(100));
        }
    });
    let jobs = world.look(&Source::Schedule);
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| job.due.unwrap() - START)), [60_000, 70_000, 1000]);
    assert_eq!(world.finish(world.root().scheduled()).unwrap().messages, 3);
    world.wait(1500);

    let removal = world.scan_as(&world.root(), &Source::Schedule, &keyed(&jobs[1..]), &Action::Remove).unwrap();
    assert_eq!(removal.affected, 2);
    world.wait(100_000);
    assert_eq!(world.drain("q"), [2, 0]);
}

#[test]
fn a_request_ends_when_the_committer_has_gone() {
    let World { broker, committer, .. } = World::new();
    let (root, mut context) = (broker.operator(None, false), Context::from_waker(Waker::noop()));
    let (mut before, mut after) = (pin!(root.branches()), pin!(root.branches()));
    assert!(before.as_mut().poll(&mut context).is_pending());
    drop(committer);
    assert_eq!(before.poll(&mut context), Err(OperatorError::Stopped).into());
    assert_eq!(after.as_mut().poll(&mut context), Err(OperatorError::Stopped).into());
}
