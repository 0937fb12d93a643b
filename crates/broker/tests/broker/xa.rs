use towline_broker::{
    AckKind, Delivery, ErrorKind, Event, LastDelivered, Limits, Policy, Receipt, Rules, TransactionId,
};
use towline_message::{Message, Value};

use crate::harness::{App, World, numbers, set, xid};

const REPLY: Receipt = Receipt::Reply(0);

fn branch(number: u32) -> TransactionId {
    TransactionId::Xa(xid(number).into())
}

fn work(app: &mut App, number: u32, consumed: &[Delivery], sent: &[Message]) {
    let id = branch(number);
    app.client.begin(id.clone()).unwrap();
    consumed.iter().for_each(|delivery| app.acknowledge(delivery, AckKind::ConsumedOne, Some(&id), Receipt::None));
    sent.iter().for_each(|message| app.client.send(message.clone().into(), Some(&id), Receipt::None));
    app.client.end(&xid(number)).unwrap();
}

fn send_in(app: &mut App, number: u32, destination: &str, n: u32) -> Message {
    let message = app.message(destination, n);
    work(app, number, &[], std::slice::from_ref(&message));
    message
}

fn prepare(app: &mut App, world: &mut World, number: u32) -> Result<(), ErrorKind> {
    app.client.prepare(&xid(number), REPLY);
    app.outcome(world)
}

fn commit(app: &mut App, world: &mut World, number: u32) -> Result<(), ErrorKind> {
    app.client.commit_prepared(&xid(number), REPLY);
    app.outcome(world)
}

fn roll_back(app: &mut App, world: &mut World, number: u32) -> Result<(), ErrorKind> {
    app.client.roll_back(&branch(number), REPLY);
    app.outcome(world)
}

#[test]
fn branches_in_doubt_hide_both_halves_through_restarts_until_they_are_resolved() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send(&mut world, "in", 0..3);
    let consumer = app.consume("in", 10);
    for (n, delivery) in (0..2).zip(app.receive(&mut world, &consumer)) {
        let output = app.message("out", n);
        work(&mut app, n, &[delivery], &[output]);
        prepare(&mut app, &mut world, n).unwrap();
    }
    world.restart();
    assert_eq!((world.drain("in"), world.drain("out")), (vec![2], vec![]));
    world.restart();

    let mut manager = world.connect("manager");
    assert_eq!(manager.in_doubt(&mut world), [xid(0), xid(1)]);
    commit(&mut manager, &mut world, 0).unwrap();
    roll_back(&mut manager, &mut world, 1).unwrap();
    world.restart();
    let mut app = world.connect("app");
    assert_eq!(app.in_doubt(&mut world), []);
    let consumer = app.consume("in", 10);
    let back = app.receive(&mut world, &consumer);
    assert_eq!((numbers(&back), back[0].redeliveries, world.drain("out")), (vec![1], 1, vec![0]));
}

#[test]
fn a_branch_that_only_consumed_shares_its_list_with_no_other_after_the_clock_is_set_back() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send(&mut world, "in", 0..1);
    let consumer = app.consume("in", 10);
    let consumed = app.receive(&mut world, &consumer);
    work(&mut app, 0, &consumed, &[]);
    prepare(&mut app, &mut world, 0).unwrap();
    world.advance(-60_000);
    world.restart();

    let mut app = world.connect("other");
    for n in 1..20 {
        send_in(&mut app, n, "in", n);
        prepare(&mut app, &mut world, n).unwrap();
    }
    roll_back(&mut app, &mut world, 0).unwrap();
    (1..20).for_each(|n| commit(&mut app, &mut world, n).unwrap());
    assert_eq!(world.drain("in"), Vec::from_iter(0..20));
}

#[test]
fn branches_of_one_producer_may_end_in_any_order() {
    let mut world = World::new();
    let mut app = world.connect("app");
    for (number, n) in [(1, 10), (2, 20), (1, 11)] {
        send_in(&mut app, number, "q", n);
    }
    app.client.commit(&branch(2), REPLY);
    app.outcome(&mut world).unwrap();
    prepare(&mut app, &mut world, 1).unwrap();
    commit(&mut app, &mut world, 1).unwrap();
    assert_eq!(world.drain("q"), [20, 10, 11]);
}

#[test]
fn a_joined_branch_commits_the_work_of_all_its_connections() {
    let mut world = World::new();
    let (mut first, mut second) = (world.connect("first"), world.connect("second"));
    send_in(&mut first, 1, "q", 0);
    second.client.begin(branch(1)).unwrap();
    assert_eq!(prepare(&mut first, &mut world, 1), Err(ErrorKind::IllegalState));
    send_in(&mut second, 1, "q", 1);
    second.client.close(LastDelivered::Nothing);
    prepare(&mut first, &mut world, 1).unwrap();
    commit(&mut first, &mut world, 1).unwrap();
    assert_eq!(world.drain("q"), [0, 1]);
}

#[test]
fn a_branch_that_lost_a_connection_cannot_commit() {
    let mut world = World::new();
    let (mut first, mut second) = (world.connect("first"), world.connect("second"));
    send_in(&mut first, 1, "q", 0);
    send_in(&mut second, 1, "q", 1);
    drop(second);
    assert_eq!(prepare(&mut first, &mut world, 1), Err(ErrorKind::RolledBack));
    assert_eq!((first.in_doubt(&mut world), world.drain("q")), (vec![], vec![]));
}

#[test]
fn a_rollback_from_elsewhere_undoes_work_that_is_still_going_on() {
    let mut world = World::new();
    let (mut app, mut reaper) = (world.connect("app"), world.connect("reaper"));
    app.send(&mut world, "q", 0..1);
    let consumer = app.consume("q", 1);
    let delivery = app.receive(&mut world, &consumer).remove(0);
    app.client.begin(branch(1)).unwrap();
    app.acknowledge(&delivery, AckKind::Consumed, Some(&branch(1)), Receipt::None);
    roll_back(&mut reaper, &mut world, 1).unwrap();
    assert_eq!(app.client.end(&xid(1)).unwrap_err().kind(), ErrorKind::RolledBack);
    drop(app);
    assert_eq!(world.drain("q"), [0]);
}

#[test]
fn a_failover_client_may_replay_a_branch_at_any_stage() {
    for (sender, was_committed) in
        [None, Some("app"), Some("joiner")].into_iter().flat_map(|sender| [(sender, false), (sender, true)])
    {
        let mut world = World::new();
        world.connect("setup").send(&mut world, "in", 0..1);
        let mut apps = ["app", "joiner"].map(|name| world.connect(name));
        let consumer = apps[0].consume("in", 1);
        let consumed = apps[0].receive(&mut world, &consumer);
        work(&mut apps[0], 1, &consumed, &[]);
        let sent =
            sender.map(|name| usize::from(name != "app")).map(|index| (index, send_in(&mut apps[index], 1, "out", 0)));
        prepare(&mut apps[0], &mut world, 1).unwrap();
        if was_committed {
            commit(&mut apps[0], &mut world, 1).unwrap();
        }
        world.restart();

        // Java replays sends, and never acknowledgements.
        let mut apps = ["app", "joiner"].map(|name| world.connect(name));
        sent.iter().for_each(|(index, message)| work(&mut apps[*index], 1, &[], std::slice::from_ref(message)));
        work(&mut apps[0], 1, &[], &[]);
        assert_eq!(prepare(&mut apps[0], &mut world, 1).is_ok(), !was_committed);
        commit(&mut apps[0], &mut world, 1).unwrap();
        assert_eq!(apps[0].in_doubt(&mut world), []);
        assert_eq!((world.drain("in").len(), world.drain("out").len()), (0, sent.iter().len()));
    }
}

#[test]
fn a_replayed_commit_of_a_branch_that_was_rolled_back_fails() {
    let mut world = World::new();
    let mut app = world.connect("app");
    send_in(&mut app, 1, "q", 0);
    prepare(&mut app, &mut world, 1).unwrap();
    drop(app);
    roll_back(&mut world.connect("operator"), &mut world, 1).unwrap();
    assert_eq!(commit(&mut world.connect("app"), &mut world, 1), Err(ErrorKind::RolledBack));
}

#[test]
fn an_unprepared_branch_goes_on_after_a_reconnect_only_if_its_replay_is_whole() {
    for (consumes, is_joined) in [(false, false), (true, false), (false, true)] {
        let mut world = World::new();
        let (mut app, mut joiner) = (world.connect("app"), world.connect("joiner"));
        joiner.send(&mut world, "in", 0..consumes.into());
        let consumer = app.consume("in", 1);
        let (consumed, message) = (app.receive(&mut world, &consumer), [app.message("out", 0)]);
        work(&mut app, 1, &consumed, &message);
        if is_joined {
            send_in(&mut joiner, 1, "out", 1);
        }
        drop((app, joiner));
        let mut app = world.connect("app");
        work(&mut app, 1, &[], &message);
        assert_eq!(prepare(&mut app, &mut world, 1).is_ok(), !consumes && !is_joined);
    }
}

#[test]
fn a_rollback_stops_a_prepare_that_waits_for_room() {
    let mut world = World::with_policy("q", Policy { store_limit_bytes: Some(1), ..Policy::default() });
    let (mut app, mut reaper) = (world.connect("app"), world.connect("reaper"));
    reaper.send(&mut world, "q", 0..1);
    send_in(&mut app, 1, "q", 1);
    app.client.prepare(&xid(1), REPLY);
    roll_back(&mut reaper, &mut world, 1).unwrap();
    assert_eq!(world.drain("q"), [0]);
    assert_eq!((app.outcome(&mut world), app.in_doubt(&mut world)), (Err(ErrorKind::RolledBack), vec![]));
}

#[test]
fn an_xid_may_be_used_again_once_it_has_ended_and_not_before() {
    let mut world = World::new();
    let (mut app, mut other) = (world.connect("app"), world.connect("other"));
    for n in 0..2 {
        send_in(&mut app, 1, "q", n);
        prepare(&mut app, &mut world, 1).unwrap();
        send_in(&mut other, 1, "q", 9);
        assert_eq!(prepare(&mut other, &mut world, 1), Err(ErrorKind::InUse));
        commit(&mut app, &mut world, 1).unwrap();
    }
    send_in(&mut app, 1, "q", 2);
    prepare(&mut app, &mut world, 1).unwrap();
    send_in(&mut app, 1, "q", 3);
    assert_eq!(prepare(&mut app, &mut world, 1), Err(ErrorKind::InUse));
    assert_eq!(world.drain("q"), [0, 1]);
}

#[test]
fn requests_out_of_turn_are_told_apart() {
    let mut world = World::new();
    let mut app = world.connect("app");
    for request in [prepare, commit, roll_back] {
        assert_eq!(request(&mut app, &mut world, 1), Err(ErrorKind::UnknownBranch));
    }
    send_in(&mut app, 1, "q", 0);
    assert_eq!(commit(&mut app, &mut world, 1), Err(ErrorKind::IllegalState));

    work(&mut app, 2, &[], &[]);
    app.client.prepare(&xid(2), REPLY);
    app.sync(&mut world);
    assert_eq!(app.take(|event| matches!(event, Event::ReadOnly(_)).then_some(())).len(), 1);
    assert_eq!(app.in_doubt(&mut world), []);
}

#[test]
fn a_prepared_branch_commits_on_a_full_disk() {
    let mut world = World::new();
    let mut app = world.connect("app");
    send_in(&mut app, 1, "out", 0);
    prepare(&mut app, &mut world, 1).unwrap();
    world.disk.set_capacity(world.disk.used_bytes() + (2 << 20));
    assert!((0..100_000).any(|n| app.try_send(&mut world, "filler", n).is_err()));
    commit(&mut app, &mut world, 1).unwrap();
    assert_eq!(world.drain("out"), [0]);
}

#[test]
fn a_prepared_send_is_addressed_and_scheduled_at_its_commit() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let (news, mut delayed) = (app.message("topic://a,topic://b", 0), app.message("q", 1));
    set(&mut delayed, "AMQ_SCHEDULED_DELAY", Value::Long(1000));
    work(&mut app, 1, &[], &[news, delayed]);
    prepare(&mut app, &mut world, 1).unwrap();
    world.wait(5000);
    let late = app.consume_with("topic://b", 1, |request| request.durable_name = Some("s".into()));
    commit(&mut app, &mut world, 1).unwrap();
    assert_eq!((app.drain(&mut world, &late), world.drain("q")), (vec![0], vec![]));
    world.wait(1000);
    assert_eq!(world.drain("q"), [1]);
}

#[test]
fn open_and_prepared_branches_are_limited() {
    let limits = Limits { transactions_per_connection: 2, prepared_branches: 1, ..Limits::default() };
    let mut world = World::ruled(Rules { limits, ..Rules::default() });
    let mut app = world.connect("app");
    (1..4).for_each(|number| drop(send_in(&mut app, number, "q", number)));
    prepare(&mut app, &mut world, 2).unwrap();
    assert_eq!(prepare(&mut app, &mut world, 3), Err(ErrorKind::RolledBack));
    commit(&mut app, &mut world, 2).unwrap();
    // The oldest made way, and must not be resumed as if nothing had happened.
    send_in(&mut app, 1, "q", 4);
    assert_eq!(prepare(&mut app, &mut world, 1), Err(ErrorKind::RolledBack));
    (5..7).for_each(|number| app.client.begin(branch(number)).unwrap());
    assert!(app.client.begin(branch(7)).unwrap_err().to_string().contains("limit of 2 open transactions"));
}
