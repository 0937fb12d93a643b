use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Waker};

use towline_broker::{ErrorKind, Event, Flow, LastDelivered, Receipt, Subject, TransactionId};
use towline_message::Message;
use towline_store::Store;

use crate::harness::{App, Wire, World, all, identity, place};

#[test]
fn a_body_is_written_once_for_all_who_hold_it() {
    let mut world = World::new();
    let mut app = world.connect("app");
    for n in 0..10 {
        let queue = app.consume(&format!("Consumer.{n}.VirtualTopic.t"), 0);
        let durable =
            app.consume_with("topic://VirtualTopic.t", 0, |request| request.durable_name = Some(n.to_string().into()));
        [queue, durable].iter().for_each(|consumer| app.client.close_consumer(consumer, LastDelivered::Nothing));
    }
    app.sync(&mut world);
    app.send_with(&mut world, "topic://VirtualTopic.t", 0..1, |_, message| {
        message.body.content = Some(vec![7; 1 << 20].into())
    });
    assert!(world.disk.used_bytes() < 4 << 20);
    assert_eq!(world.stored().lists().unwrap().len(), 20);

    drop(app);
    world.restart();
    let mut app = world.connect("app");
    let consumer = app.consume("Consumer.9.VirtualTopic.t", 1);
    let delivery = app.receive(&mut world, &consumer).remove(0);
    assert_eq!(delivery.destination, place("Consumer.9.VirtualTopic.t"));
    assert_eq!(delivery.original_destination(), Some(&place("topic://VirtualTopic.t")));
}

#[test]
fn a_pattern_of_virtual_topics_collects_from_each() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let consumer = app.consume("Consumer.audit.VirtualTopic.>", 10);
    app.send(&mut world, "topic://VirtualTopic.a", 0..1);
    app.send(&mut world, "topic://VirtualTopic.b.c", 1..2);
    assert_eq!(app.drain(&mut world, &consumer), [0, 1]);
}

#[test]
fn overlapping_patterns_bring_one_copy() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let consumers = [app.consume("topic://a.*,a.>,a.b", 10), app.consume("a.*,a.>,a.b", 10)];
    app.send(&mut world, "a.b,topic://a.b", 0..3);
    consumers.iter().for_each(|consumer| assert_eq!(app.drain(&mut world, consumer), all(0..3)));
}

#[test]
fn destroying_leaves_nothing_in_the_store() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let durable = app.consume_with("topic://t", 0, |request| request.durable_name = Some("s".into()));
    app.send(&mut world, "q.a,q.b,topic://t", 0..5);
    assert_eq!(app.client.destroy(&place("topic://t")).unwrap_err().kind(), ErrorKind::InUse);

    app.client.close_consumer(&durable, LastDelivered::Nothing);
    let late = app.message("q.a", 5);
    app.post(late);
    app.client.destroy(&place("q.>,topic://t")).unwrap();
    app.client.close(LastDelivered::Nothing);
    let mut store = world.stored();
    assert_eq!((store.lists().unwrap(), store.records(b"").unwrap()), (vec![], store.records(b"i").unwrap()));
}

#[test]
fn only_its_owner_consumes_from_or_deletes_a_temporary_destination() {
    let world = World::new();
    let (mut owner, mut other) = (world.connect("owner"), world.connect("other"));
    for name in ["temp-queue://owner:1", "temp-topic://owner:2"] {
        owner.client.create(&place(name)).unwrap();
        for disguise in [name.to_owned(), format!("q,{name}")] {
            let request = other.request(&disguise, 1);
            assert_eq!(other.client.open_consumer(request).unwrap_err().kind(), ErrorKind::InvalidDestination);
        }
        assert!(other.client.create(&place(name)).is_err() && other.client.destroy(&place(name)).is_err());
    }
    drop(other);
    owner.consume("temp-queue://owner:1", 1);
}

#[test]
fn a_temporary_destination_is_announced_ahead_of_the_request_that_names_it() {
    let mut world = World::new();
    let (mut server, mut client) = (world.connect("server"), world.connect("client"));
    server.consume("topic://ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic", 1);
    server.consume("requests", 1);
    client.client.create(&place("temp-queue://client:1")).unwrap();
    client.send(&mut world, "requests", 0..1);
    drop(client);
    let subjects = server.take(|event| {
        if let Event::Delivery(delivery) = event { Some(delivery.subject.as_deref().cloned()) } else { None }
    });
    assert!(matches!(subjects[..], [Some(Subject::Made(_)), None, Some(Subject::Removed(_))]));
}

#[test]
fn a_reconnect_waits_for_its_old_connection_to_go() {
    let world = World::new();
    let mut old = world.connect("app");
    let mut connecting = pin!(world.broker.connect(identity("app"), Arc::<Wire>::default()));
    let cx = &mut Context::from_waker(Waker::noop());
    assert!(connecting.as_mut().poll(cx).is_pending());
    assert!(old.wire.woken.load(SeqCst));
    assert_eq!(old.client.flush(), Flow::Displaced);
    drop(old);
    assert!(matches!(connecting.poll(cx), Poll::Ready(Ok(_))));
}

#[test]
fn a_name_may_be_neither_empty_nor_endless() {
    let world = World::new();
    let mut app = world.connect("app");
    for name in [String::new(), ",".into(), "a.".repeat(20_000)] {
        let request = app.request(&format!("topic://{name}"), 1);
        assert_eq!(app.client.open_consumer(request).unwrap_err().kind(), ErrorKind::InvalidDestination);
    }
}

#[test]
fn a_durable_subscription_that_is_away_collects_what_is_not_persistent_too() {
    let mut world = World::new();
    let mut app = world.connect("app");
    let subscribe = |app: &mut App| app.consume_with("topic://t", 1, |request| request.durable_name = Some("s".into()));
    let consumer = subscribe(&mut app);
    app.client.close_consumer(&consumer, LastDelivered::Nothing);
    app.send_with(&mut world, "topic://t", 0..2, |n, message| message.persistent = n == 1);
    let consumer = subscribe(&mut app);
    assert_eq!(app.drain(&mut world, &consumer), [0, 1]);
}

#[test]
fn a_name_that_would_fail_a_java_consumer_is_refused_as_destination_and_as_reply_address() {
    let mut world = World::new();
    let mut app = world.connect("app");
    for name in ["", " ", "a,topic://", "a?b=%"] {
        assert_eq!(app.try_send(&mut world, name, 0), Err(ErrorKind::InvalidDestination), "{name:?}");
        let transaction = TransactionId::Local(1);
        app.client.begin(transaction.clone()).unwrap();
        for transaction in [None, Some(&transaction)] {
            let request = Message { reply_to: Some(place(name)), ..app.message("q", 0) };
            app.client.send(request.into(), transaction, Receipt::Reply(0));
            assert_eq!(app.outcome(&mut world), Err(ErrorKind::InvalidDestination), "{name:?}");
        }
    }
}
