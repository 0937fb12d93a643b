use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use towline_broker::{ErrorKind, Grant, Identity, LastDelivered, Limits, Receipt, Rules, TransactionId, Users};
use towline_message::Value;

use crate::harness::{Wire, World, identity, place, set};

const DENIED: ErrorKind = ErrorKind::Denied;

/// Each grant is a pattern, a user, and some of the letters `r`, `w` and `a`. The user `root` may do everything.
pub(crate) fn rules(grants: &[(&str, &str, &str)]) -> Rules {
    let grant = |&(pattern, user, rights): &(&str, &str, &str)| {
        let [read, write, admin] = ['r', 'w', 'a'].map(|right| Users {
            names: rights.contains(right).then(|| user.into()).into_iter().collect(),
            ..Users::default()
        });
        Grant { pattern: place(pattern), read, write, admin }
    };
    let root = [(">", "root", "rwa"), ("topic://>", "root", "rwa")];
    Rules { grants: Some(grants.iter().chain(&root).map(grant).collect()), ..Rules::default() }
}

#[test]
fn each_member_of_a_composite_is_checked_before_any_is_used() {
    let mut world = World::ruled(rules(&[("open.>", "ann", "rwa")]));
    let mut ann = world.connect_as("a", Some("ann"));
    ann.client.create(&place("temp-queue://a:1")).unwrap();
    for composite in ["open.q,closed", "open.q,topic://open.q", "temp-queue://a:1,queue://closed"] {
        assert_eq!(ann.try_send(&mut world, composite, 0), Err(DENIED), "{composite}");
        assert_eq!(ann.try_consume(composite), Err(DENIED), "{composite}");
    }
    let consumer = ann.try_consume("open.q").unwrap();
    assert_eq!(ann.drain(&mut world, &consumer), []);
}

#[test]
fn a_wildcard_gets_only_the_matches_that_may_be_read() {
    for kind in ["queue://", "topic://"] {
        let mut world = World::ruled(rules(&[(&format!("{kind}eu.*"), "ann", "r")]));
        let (mut ann, mut root) = (world.connect_as("a", Some("ann")), world.connect_as("r", Some("root")));
        assert_eq!(ann.try_consume(&format!("{kind}us.>")), Err(DENIED));
        let consumer = ann.try_consume(&format!("{kind}>")).unwrap();
        for (n, name) in (0..).zip(["eu.paris", "us.boston", "eu.paris.north", "eu.>"]) {
            root.try_send(&mut world, &format!("{kind}{name}"), n).unwrap();
        }
        assert_eq!(ann.drain(&mut world, &consumer), [0], "{kind}");
    }
}

#[test]
fn what_lasts_or_destroys_needs_the_right_to_the_whole_pattern() {
    let grants = [("topic://eu.*", "ann", "ra"), ("Consumer.ann.VirtualTopic.*", "ann", "ra")];
    let world = World::ruled(rules(&grants));
    let mut ann = world.connect_as("a", Some("ann"));
    let mut request = ann.request("topic://eu.>", 1);
    request.durable_name = Some("s".into());
    assert_eq!(ann.client.open_consumer(request).unwrap_err().kind(), DENIED);
    assert_eq!(ann.try_consume("Consumer.ann.VirtualTopic.>"), Err(DENIED));
    assert_eq!(ann.client.destroy(&place("topic://eu.>")).unwrap_err().kind(), DENIED);
}

#[test]
fn making_a_queue_by_using_it_takes_the_admin_right() {
    let mut world = World::ruled(Rules { destinations: vec![place("declared")], ..rules(&[(">", "ann", "rw")]) });
    let mut ann = world.connect_as("a", Some("ann"));
    assert_eq!((ann.try_send(&mut world, "new", 0), ann.try_consume("new")), (Err(DENIED), Err(DENIED)));
    assert_eq!(ann.try_send(&mut world, "declared", 0), Ok(()));
}

#[test]
fn new_rules_close_only_the_consumers_that_they_forbid() {
    let mut world = World::ruled(rules(&[(">", "ann", "rwa")]));
    let (mut ann, mut root) = (world.connect_as("a", Some("ann")), world.connect_as("r", Some("root")));
    root.client.create(&place("eu.paris,eu.rome")).unwrap();
    let [kept, lost, narrowed] = ["kept", "lost", "eu.*"].map(|name| ann.try_consume(name).unwrap());
    ann.client.begin(TransactionId::Local(1)).unwrap();
    let message = ann.message("lost", 9);
    ann.client.send(message.into(), Some(&TransactionId::Local(1)), Receipt::None);

    world.broker.apply(rules(&[("kept", "ann", "r"), ("eu.rome", "ann", "r")]));
    ann.client.commit(&TransactionId::Local(1), Receipt::Reply(0));
    assert_eq!((ann.outcome(&mut world), ann.closed()), (Err(ErrorKind::RolledBack), vec![lost.clone()]));
    for (n, name) in (0..).zip(["kept", "lost", "eu.paris", "eu.rome"]) {
        root.try_send(&mut world, name, n).unwrap();
    }
    assert_eq!([kept, lost, narrowed].map(|consumer| ann.drain(&mut world, &consumer)), [vec![0], vec![], vec![3]]);
}

#[test]
fn another_user_cannot_act_under_a_connection_id_or_a_client_id() {
    let mut world = World::ruled(rules(&[("q", "eve", "rwa")]));
    let mut root = world.connect_as("app", Some("root"));
    let eve = Identity { user: Some("eve".into()), ..identity("app") };
    let entering =
        pin!(world.broker.connect(eve, Arc::<Wire>::default())).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(entering, Poll::Ready(Err(error)) if error.kind() == DENIED));
    root.consume_with("topic://t", 1, |request| request.durable_name = Some("s".into()));
    root.client.close(LastDelivered::Nothing);

    let mut eve = world.connect_as("app", Some("eve"));
    assert_eq!(eve.client.unsubscribe("s".into()).unwrap_err().kind(), DENIED);
    eve.send(&mut world, "q", 0..1);
    drop(eve);
    let mut root = world.connect_as("app", Some("root"));
    root.send(&mut world, "q", 1..2);
    let consumer = root.consume("q", 10);
    assert_eq!(root.drain(&mut world, &consumer), [0, 1]);
}

#[test]
fn the_scheduler_shows_and_removes_only_what_the_client_has_rights_to() {
    let mut world =
        World::ruled(rules(&[("own.>", "ann", "rwa"), ("topic://ActiveMQ.Scheduler.Management", "ann", "w")]));
    let (mut ann, mut root) = (world.connect_as("a", Some("ann")), world.connect_as("r", Some("root")));
    for (n, name) in (0..).zip(["own.q", "other"]) {
        root.send_with(&mut world, name, n..n + 1, |_, message| set(message, "AMQ_SCHEDULED_DELAY", Value::Int(10)));
    }
    for action in ["BROWSE", "REMOVEALL"] {
        ann.send_with(&mut world, "topic://ActiveMQ.Scheduler.Management", 0..1, |_, request| {
            request.reply_to = Some(place("own.listing"));
            set(request, "AMQ_SCHEDULER_ACTION", Value::String(action.into()));
        });
    }
    world.wait(10);
    let consumers = ["own.listing", "own.q", "other"].map(|name| root.consume(name, 10));
    assert_eq!(consumers.map(|consumer| root.drain(&mut world, &consumer)), [vec![0], vec![], vec![1]]);
}

#[test]
fn no_spelling_of_the_schedulers_topic_avoids_its_right() {
    let mut world = World::ruled(rules(&[(">", "ann", "rwa")]));
    let mut ann = world.connect_as("a", Some("ann"));
    for kind in ["queue", "temp-queue", "topic"] {
        assert_eq!(ann.try_send(&mut world, &format!("{kind}://activemq.scheduler.management"), 0), Err(DENIED));
    }
}

#[test]
fn the_user_id_cannot_be_forged() {
    let mut world = World::ruled(Rules { stamp_user_id: true, ..Rules::default() });
    for user in [Some("ann"), None] {
        let mut app = world.connect_as("app", user);
        let consumer = app.consume_with("topic://t", 1, |request| {
            request.selector = Some("JMSXUserID IS NULL OR JMSXUserID <> 'root'".into())
        });
        app.send_with(&mut world, "topic://t", 0..1, |_, message| {
            message.user_id = Some("root".into());
            set(message, "JMSXUserID", Value::String("root".into()));
        });
        assert_eq!(app.receive(&mut world, &consumer)[0].message.user_id.as_deref(), user);
    }
}

#[test]
fn each_limit_is_named_by_its_refusal() {
    let limits = Limits {
        destinations: 2,
        consumers_per_connection: 2,
        producers_per_connection: 1,
        transactions_per_connection: 1,
        ..Limits::default()
    };
    let mut world = World::ruled(Rules { limits, ..Rules::default() });
    let mut app = world.connect("app");
    app.client.create(&place("q,temp-topic://app:1")).unwrap();
    (0..9).for_each(|n| app.try_send(&mut world, &format!("topic://passing.{n}"), n).unwrap());
    app.consume("topic://a", 1);
    app.consume("topic://b", 1);
    app.client.open_producer(&app.producer(1), Some(&place("q"))).unwrap();
    app.client.begin(TransactionId::Local(1)).unwrap();

    let request = app.request("q", 1);
    for (refusal, limit) in [
        (app.client.create(&place("third")), "2 destinations"),
        (app.client.create(&place("topic://c")), "2 topics"),
        (app.client.open_consumer(request).map(drop), "2 consumers"),
        (app.client.open_producer(&app.producer(2), Some(&place("q"))), "1 producers"),
        (app.client.begin(TransactionId::Local(2)), "1 open transactions"),
    ] {
        assert!(refusal.unwrap_err().to_string().contains(limit), "{limit}");
    }
}
