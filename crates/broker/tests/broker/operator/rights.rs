use towline_broker::{Action, OperatorError, Selection, Source};
use towline_message::Value;

use super::{numbers_of, queue};
use crate::harness::{World, place, set, xid};
use crate::rights::rules;

fn is_denied<T>(outcome: Result<T, OperatorError>) -> bool {
    matches!(outcome, Err(OperatorError::Denied(_)))
}

#[test]
fn each_action_needs_its_rights() {
    let to = || place("to");
    let cases = [
        (Action::Look, "r", ""),
        (Action::Remove, "a", ""),
        (Action::CopyTo(to()), "r", "w"),
        (Action::MoveTo(to()), "ra", "w"),
        (Action::Retry, "ra", ""),
    ];
    for (action, needed_here, needed_there) in cases {
        for (here, there) in ["r", "w", "a", "ra", "rwa"].into_iter().flat_map(|here| [(here, "r"), (here, "w")]) {
            let mut world = World::ruled(rules(&[("q", "ann", here), ("to", "ann", there)]));
            ["q", "to"].into_iter().for_each(|name| world.finish(world.root().create(&place(name))).unwrap());
            let ann = world.broker.operator(Some("ann".into()), false);
            let is_allowed = needed_here.chars().all(|right| here.contains(right)) && there.contains(needed_there);
            let outcome = world.scan_as(&ann, &queue("q"), &Selection::default(), &action);
            assert_eq!(is_denied(outcome), !is_allowed, "{action:?} with {here} and {there}");
        }
    }
}

#[test]
fn a_user_sees_only_where_it_has_a_right() {
    let mut world = World::ruled(rules(&[("mine", "ann", "r")]));
    let mut root = world.connect_as("r", Some("root"));
    root.client.create(&place("temp-queue://r:1")).unwrap();
    for (n, name) in (0..).zip(["mine", "secret"]) {
        root.consume(name, 1);
        root.send_with(&mut world, name, n..n + 1, |_, message| set(message, "AMQ_SCHEDULED_DELAY", Value::Long(1000)));
    }

    let ann = world.broker.operator(Some("ann".into()), false);
    assert_eq!((ann.queues().len(), ann.consumers().len(), ann.connections().len()), (1, 1, 0));
    assert!(["secret", "absent", "temp-queue://r:1"].into_iter().all(|name| is_denied(ann.queue(&place(name)))));
    assert!(is_denied(world.finish(ann.branches())) && is_denied(ann.disconnect(&"r".into())));
    let mut schedule = |action| world.scan_as(&ann, &Source::Schedule, &Selection::default(), &action).unwrap();
    assert_eq!((numbers_of(&schedule(Action::Look).found), schedule(Action::Remove).affected), (vec![0], 0));
}

#[test]
fn a_forged_dead_letter_cannot_reach_a_queue_that_the_operator_may_not_write_to() {
    let mut world = World::ruled(rules(&[("mine", "ann", "rwa")]));
    let mut app = world.connect_as("a", Some("ann"));
    app.send_with(&mut world, "mine", 0..1, |_, message| message.original_destination = Some(place("payments")));
    let ann = world.broker.operator(Some("ann".into()), false);
    let retry = world.scan_as(&ann, &queue("mine"), &Selection::default(), &Action::Retry).unwrap();
    assert_eq!((retry.affected, retry.skipped, world.root().queues().len()), (0, 1, 1));
}

#[test]
fn a_viewer_sees_everything_and_changes_nothing() {
    let mut world = World::new();
    let mut app = world.connect("app");
    app.send(&mut world, "q", 0..1);
    let (viewer, q) = (world.broker.operator(Some("eve".into()), true), place("q"));
    assert_eq!((viewer.queues().len(), viewer.connections().len()), (1, 1));

    for (source, action) in
        [(queue("q"), Action::Remove), (queue("q"), Action::CopyTo(place("to"))), (Source::Schedule, Action::Remove)]
    {
        assert!(is_denied(world.scan_as(&viewer, &source, &Selection::default(), &action)));
    }
    assert!(is_denied(world.finish(viewer.send(app.message("q", 1)))));
    assert!(is_denied(world.finish(viewer.connect(None, "here".into(), app.wire.clone()))));
    assert!(is_denied(world.finish(viewer.create(&q))) && is_denied(world.finish(viewer.destroy(&q))));
    assert!(is_denied(world.finish(viewer.set_paused(&q, true))) && is_denied(viewer.disconnect(&"app".into())));
    assert!(is_denied(world.finish(viewer.resolve(xid(0), true))));
}
