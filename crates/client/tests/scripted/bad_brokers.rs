//! A silent, slow or nonsensical broker costs at most the deadline.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use towline_client::{AckMode, ConnectOptions, ConsumerOptions, ErrorKind, Event, Outcome};
use towline_message::{Body, BodyKind, ConsumerId, Message};
use towline_openwire::{ExceptionKind, Response};

use crate::peer::*;

/// AMQ-6763, apache/activemq#1739, jenkinsci/jms-messaging-plugin#383.
#[tokio::test(start_paused = true)]
async fn connecting_ends_by_the_deadline_with_the_cause_for_each_uri() {
    let (mut network, options) = Network::new(ConnectOptions::new());
    tokio::spawn(async move {
        let mut silent = Vec::new();
        loop {
            let mut peer = network.accept().await;
            match peer.host.as_str() {
                "web" => drop(peer.stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await),
                "stuck" => drop(peer.shake_hands(Duration::ZERO).await),
                _ => {}
            }
            silent.push(peer);
        }
    });
    let connecting = options.connect("failover:(fake://web,fake://mute,fake://stuck)?randomize=false");
    let error = taking(TIMEOUT, connecting).await.unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (ErrorKind::Timeout, Outcome::NotDone));
    for cause in ["fake://web: ", "over the limit", "fake://mute: ", "fake://stuck: no answer to the login"] {
        assert!(error.to_string().contains(cause), "{error}");
    }
}

/// AMQ-9569, apache/activemq#1882.
#[tokio::test(start_paused = true)]
async fn a_stalled_handshake_does_not_hold_up_the_next_member() {
    let (mut network, options) = Network::new(ConnectOptions::new());
    let brokers = async { (network.accept().await, network.accept_login().await) };
    let (connection, _peers) = tokio::join!(options.connect("failover:(fake://a,fake://b)"), brokers);
    assert!(connection.unwrap().is_connected());
}

/// AMQ-6763.
#[tokio::test(start_paused = true)]
async fn every_call_ends_by_its_deadline() {
    use ErrorKind::Timeout;
    use Outcome::{NotDone, Unknown};
    const SHORT: Duration = Duration::from_secs(2);

    let mut scene = Scene::new().await;
    let connection = scene.connection.clone();
    scene.connection = connection.with_timeout(SHORT);
    let (producer, (mut consumer, id)) = (scene.producer().await, scene.consumer(AckMode::Client).await);
    let (browser, _) = tokio::join!(scene.connection.browse("queue", None), scene.peer.accept_consumer());
    scene.peer.dispatch(&id, 1).await;
    let (delivery, short) = (receive(&mut consumer, 1).await, &scene.connection);

    assert_eq!(verdict(taking(TIMEOUT, connection.producer("queue")).await), (Timeout, NotDone));
    assert_eq!(verdict(taking(SHORT, short.consumer("queue")).await), (Timeout, NotDone));
    assert_eq!(verdict(taking(SHORT, short.temporary_queue()).await), (Timeout, NotDone));
    assert_eq!(verdict(taking(SHORT, browser.unwrap().next()).await), (Timeout, NotDone));
    assert_eq!(verdict(taking(SHORT, short.unsubscribe("name")).await), (Timeout, Unknown));
    assert_eq!(verdict(taking(SHORT, short.request("queue", "?")).await), (Timeout, Unknown));
    assert_eq!(verdict(taking(SHORT, producer.send("a").await.unwrap()).await), (Timeout, Unknown));
    assert_eq!(verdict(taking(SHORT, delivery.ack_confirmed()).await), (Timeout, Unknown));
    assert!(taking(SHORT, consumer.receive(SHORT)).await.unwrap().is_none());
    assert_eq!(verdict(taking(SHORT, consumer.close()).await), (Timeout, Unknown));

    let patient = connection.send("queue", "b").await.unwrap();
    assert_eq!(verdict(taking(SHORT, short.flush()).await), (Timeout, Unknown));
    assert_eq!(verdict(taking(SHORT, short.close()).await), (Timeout, Unknown));
    assert_eq!(verdict(taking(Duration::ZERO, patient).await), (Timeout, Unknown));
}

/// AMQ-6792.
#[tokio::test(start_paused = true)]
async fn a_blocked_write_holds_up_neither_failover_nor_close() {
    let (mut network, options) = Network::new(ConnectOptions::new().timeout(Duration::from_hours(1)));
    let deaf = async {
        let mut peer = network.accept().await;
        peer.shake_hands(Duration::from_secs(3)).await;
        peer.accept_login().await;
        peer
    };
    let (connection, _deaf) = tokio::join!(options.connect(URL), deaf);
    let (connection, start) = (connection.unwrap(), tokio::time::Instant::now());
    let confirmation = connection.send("queue", vec![0; 1 << 20]).await.unwrap();
    let _deaf_too = network.accept_login().await;
    assert!(start.elapsed() < Duration::from_secs(20));

    taking(TIMEOUT, connection.with_timeout(TIMEOUT).close()).await.unwrap_err();
    assert_eq!(verdict(confirmation.await), (ErrorKind::Timeout, Outcome::Unknown));
}

#[tokio::test(start_paused = true)]
async fn stray_frames_are_passed_over_and_garbage_ends_only_the_link() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Auto).await;
    for correlation_id in [-1, 0, 1, 999] {
        scene.peer.write(Response { correlation_id }).await;
        scene.peer.refuse(correlation_id, ExceptionKind::Security).await;
    }
    scene.peer.dispatch(&ConsumerId { value: 77, ..id.clone() }, 1).await;
    let body = Body { kind: BodyKind::Text, compressed: true, content: Some("not zlib".into()) };
    scene.peer.dispatch_message(&id, Message { body, ..Message::default() }).await;
    assert_eq!(consumer.next().await.unwrap().unwrap().body().unwrap_err().kind(), ErrorKind::InvalidMessage);

    scene.peer.stream.write_all(b"\0\0\0\x01\xFF").await.unwrap();
    let mut second = scene.network.accept_login().await;
    second.accept_consumer().await;
    second.dispatch(&id, 2).await;
    receive(&mut consumer, 2).await;
}

#[tokio::test(start_paused = true)]
async fn a_broker_that_ignores_the_prefetch_cannot_fill_the_memory() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer_with(ConsumerOptions::new().prefetch(1).max_bytes(1000)).await;
    for number in 0..100 {
        scene.peer.dispatch(&id, number).await;
    }
    read!(scene.peer, RemoveInfo);
    assert_eq!(verdict(consumer.next().await.unwrap()).0, ErrorKind::TooLarge);
    assert!(consumer.next().await.is_none());
}

/// AMQ-3792.
#[tokio::test(start_paused = true)]
async fn a_refused_login_is_reported_at_once_even_on_a_reconnect() {
    for (refusal, kind) in
        [(ExceptionKind::Security, ErrorKind::Unauthorized), (ExceptionKind::InvalidClientId, ErrorKind::ClientIdInUse)]
    {
        let mut scene = Scene::new().await;
        let ((mut consumer, _), mut events) = (scene.consumer(AckMode::Auto).await, scene.connection.events());
        scene.hang_up().await;
        let waiting = scene.connection.send("queue", "a").await.unwrap();
        // A broker that is stopping refuses too, but its successor will not.
        for refusal in [ExceptionKind::Jms, refusal] {
            let mut peer = scene.network.accept().await;
            peer.shake_hands(Duration::ZERO).await;
            let (id, _) = read!(peer, ConnectionInfo);
            peer.refuse(id, refusal).await;
        }
        assert_eq!(verdict(taking(Duration::ZERO, waiting).await), (kind, Outcome::NotDone));
        assert_eq!(verdict(consumer.next().await.unwrap()).0, kind);
        assert_eq!(verdict(scene.connection.producer("queue").await).0, kind);
        assert!(matches!(events.next().await, Some(Event::Connected { .. })));
        assert!(matches!(events.next().await, Some(Event::Interrupted { .. })));
        assert!(matches!(events.next().await, Some(Event::Failed { error, .. }) if error.kind() == kind));
        assert!(events.next().await.is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_url_ends_with_its_link() {
    let mut scene = Scene::with(ConnectOptions::new(), "fake://a").await;
    let (mut consumer, _) = scene.consumer(AckMode::Auto).await;
    let confirmation = scene.connection.send("queue", "a").await.unwrap();
    read!(scene.peer, Message);
    scene.hang_up().await;
    assert_eq!(verdict(confirmation.await), (ErrorKind::Disconnected, Outcome::Unknown));
    assert_eq!(verdict(consumer.next().await.unwrap()).0, ErrorKind::Disconnected);
}
