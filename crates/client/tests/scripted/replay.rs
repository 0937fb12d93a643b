use std::time::Duration;

use towline_client::{AckMode, ConnectOptions, Connection, ConsumerOptions, ErrorKind, Outcome};
use towline_message::Message;
use towline_openwire::{ConnectionControl, ConsumerInfo, ExceptionKind, MessageDispatch};

use crate::peer::*;

/// AMQ-2800, AMQ-2803.
#[tokio::test(start_paused = true)]
async fn state_and_unconfirmed_sends_are_replayed_in_order_under_the_same_ids() {
    let mut scene = Scene::new().await;
    let (temporary, made) = tokio::join!(scene.connection.temporary_queue(), async {
        let (id, info) = read!(scene.peer, DestinationInfo);
        scene.peer.confirm(id).await;
        info
    });
    let (_temporary, (_consumer, consumer_id)) = (temporary.unwrap(), scene.consumer(AckMode::Auto).await);
    let batch = scene.producer().await.send_batch(["confirmed", "unconfirmed", "refused later"]).await;
    let sent = [read!(scene.peer, Message), read!(scene.peer, Message), read!(scene.peer, Message)];
    scene.peer.confirm(sent[0].0).await;
    scene.hang_up().await;

    let mut peer = scene.network.accept().await;
    let login = peer.log_in().await;
    assert!(login.failover_reconnect && login.fault_tolerant && login.connection_id.value == consumer_id.connection);
    assert_eq!(read!(peer, DestinationInfo).1, made);
    assert_eq!(peer.accept_consumer().await.consumer_id, consumer_id);
    assert_eq!(peer.accept_producer().await.producer_id, sent[0].1.message.id.producer);
    assert_eq!([read!(peer, Message), read!(peer, Message)], sent[1..]);
    peer.confirm(sent[1].0).await;
    peer.refuse(sent[2].0, ExceptionKind::ResourceAllocation).await;
    let outcomes = batch.await.into_iter().map(|outcome| outcome.map_err(|error| error.outcome()));
    assert!(outcomes.eq([Ok(()), Ok(()), Err(Outcome::Unknown)]));
}

/// AMQ-8515.
#[tokio::test(start_paused = true)]
async fn an_oversized_message_stays_out_of_the_replay() {
    let mut scene = Scene::with(ConnectOptions::new(), "failover:(fake://a?wireFormat.maxFrameSize=1000)").await;
    let confirmation = scene.connection.send("queue", vec![0; 1000]).await.unwrap();
    assert_eq!(verdict(confirmation.await), (ErrorKind::TooLarge, Outcome::NotDone));
    scene.peer.assert_quiet().await;
    scene.fail_over().await;
    scene.peer.assert_quiet().await;
}

/// AMQ-6603, AMQ-3792.
#[tokio::test(start_paused = true)]
async fn what_the_broker_refuses_is_reported_and_forgotten() {
    let mut scene = Scene::new().await;
    let (refused, ()) = tokio::join!(scene.connection.consumer("forbidden"), async {
        let (id, _) = read!(scene.peer, ConsumerInfo);
        scene.peer.refuse(id, ExceptionKind::Security).await;
    });
    assert_eq!(verdict(refused), (ErrorKind::Unauthorized, Outcome::NotDone));
    let (producer, (mut consumer, _)) = (scene.producer().await, scene.consumer(AckMode::Auto).await);

    scene.fail_over().await;
    for id in [read!(scene.peer, ProducerInfo).0, read!(scene.peer, ConsumerInfo).0] {
        scene.peer.refuse(id, ExceptionKind::Security).await;
    }
    assert_eq!(verdict(consumer.next().await.unwrap()).0, ErrorKind::Unauthorized);
    assert_eq!(verdict(producer.send("a").await), (ErrorKind::Unauthorized, Outcome::NotDone));
    scene.fail_over().await;
    scene.peer.assert_quiet().await;
}

#[tokio::test(start_paused = true)]
async fn the_connections_own_producer_is_replaced_after_a_refusal() {
    let mut scene = Scene::new().await;
    scene.hang_up().await;
    let mut peer = scene.network.accept().await;
    peer.shake_hands(Duration::ZERO).await;
    let (id, _) = read!(peer, ConnectionInfo);
    peer.confirm(id).await;
    read!(peer, SessionInfo);
    let (id, refused) = read!(peer, ProducerInfo);
    peer.refuse(id, ExceptionKind::ResourceAllocation).await;
    peer.assert_quiet().await;

    let confirmation = scene.connection.send("queue", "a").await.unwrap();
    let producer = peer.accept_producer().await.producer_id;
    let (id, sent) = read!(peer, Message);
    assert!(sent.message.id.producer == producer && producer != refused.producer_id);
    peer.confirm(id).await;
    confirmation.await.unwrap();
}

/// AMQ-2877.
#[tokio::test(start_paused = true)]
async fn only_a_pull_that_is_still_awaited_is_reissued() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer_with(ConsumerOptions::new().prefetch(0)).await;
    tokio::join!(receive(&mut consumer, 1), async {
        read!(scene.peer, MessagePull);
        scene.fail_over().await;
        scene.peer.accept_consumer().await;
        assert!(read!(scene.peer, MessagePull).1.timeout > 0);
        scene.peer.dispatch(&id, 1).await;
    });
    scene.hang_up().await;
    assert!(consumer.receive(Duration::from_millis(1)).await.unwrap().is_none());
    scene.peer = scene.network.accept_login().await;
    scene.peer.accept_consumer().await;
    scene.peer.assert_quiet().await;
}

/// AMQ-6248.
#[tokio::test(start_paused = true)]
async fn a_link_that_was_given_up_cannot_harm_the_next() {
    let mut scene = Scene::with(ConnectOptions::new(), "failover:(fake://a,fake://b)?randomize=false").await;
    scene.connection.remove_uri("fake://a", true).unwrap();
    let mut second = scene.network.accept_login().await;
    let confirmation = scene.connection.send("queue", "a").await.unwrap();
    let (id, _) = read!(second, Message);
    scene.peer.refuse(id, ExceptionKind::Jms).await;
    drop(scene.peer);
    second.assert_quiet().await;
    second.confirm(id).await;
    confirmation.await.unwrap();
}

/// AMQ-7165.
#[tokio::test(start_paused = true)]
async fn the_configured_member_stays_behind_those_that_a_broker_names() {
    let mut scene = Scene::with(ConnectOptions::new(), "failover:(fake://configured)?randomize=false").await;
    let control = ConnectionControl { connected_brokers: Some("fake://named".into()), ..<_>::default() };
    scene.peer.write(control).await;
    scene.hang_up().await;
    assert_eq!(scene.network.accept().await.host, "named");
    assert_eq!(scene.network.accept_login().await.host, "configured");
}

#[tokio::test(start_paused = true)]
async fn a_planned_move_waits_for_the_sends_in_flight() {
    let mut scene = Scene::with(ConnectOptions::new(), "failover:(fake://a)?randomize=false").await;
    let confirmation = scene.connection.send("queue", "a").await.unwrap();
    let (id, _) = read!(scene.peer, Message);
    scene.peer.write(ConnectionControl { reconnect_to: Some("fake://b".into()), ..<_>::default() }).await;
    let mut second = scene.network.accept().await;
    second.shake_hands(Duration::ZERO).await;
    second.assert_quiet().await;
    scene.peer.confirm(id).await;
    confirmation.await.unwrap();
    taking(Duration::ZERO, second.accept_login()).await;
    second.assert_quiet().await;
}

#[tokio::test(start_paused = true)]
async fn without_replay_only_the_login_outlives_a_link() {
    let mut scene = Scene::with(ConnectOptions::new().replay(false), URL).await;
    let (producer, (mut consumer, _)) = (scene.producer().await, scene.consumer(AckMode::Auto).await);
    let confirmation = producer.send("a").await.unwrap();
    read!(scene.peer, Message);
    scene.fail_over().await;
    scene.peer.assert_quiet().await;
    assert_eq!(verdict(confirmation.await), (ErrorKind::Interrupted, Outcome::Unknown));
    assert_eq!(verdict(producer.send("b").await), (ErrorKind::Interrupted, Outcome::NotDone));
    assert_eq!(verdict(consumer.next().await.unwrap()).0, ErrorKind::Interrupted);
    scene.producer().await;
}

#[tokio::test(start_paused = true)]
async fn a_durable_subscription_that_stays_taken_fails_after_a_minute() {
    let mut scene = Scene::with(ConnectOptions::new().client_id("shop"), URL).await;
    let opening = scene.connection.consumer_with("topic://news", ConsumerOptions::new().durable("all"));
    let mut consumer = tokio::join!(opening, scene.peer.accept_consumer()).0.unwrap();
    scene.fail_over().await;
    tokio::spawn(async move {
        while let Some(frame) = scene.peer.read().await {
            scene.peer.refuse(frame.id, ExceptionKind::IllegalState).await;
        }
    });
    assert_eq!(verdict(taking(Duration::from_mins(1), consumer.next()).await.unwrap()).0, ErrorKind::Refused);
}

#[tokio::test(start_paused = true)]
async fn an_open_request_keeps_its_reply_queue_and_a_later_one_gets_another() {
    async fn accept_queue(peer: &mut Peer) -> ConsumerInfo {
        read!(peer, DestinationInfo);
        peer.accept_consumer().await
    }

    let mut scene = Scene::new().await;
    let request = |connection: Connection| tokio::spawn(async move { connection.request("queue", "?").await });
    let open = request(scene.connection.clone());
    let first = accept_queue(&mut scene.peer).await;
    scene.fail_over().await;
    assert_eq!(accept_queue(&mut scene.peer).await, first);
    let (id, sent) = read!(scene.peer, Message);
    scene.peer.confirm(id).await;

    request(scene.connection.clone());
    assert_ne!(accept_queue(&mut scene.peer).await.destination, first.destination);
    scene.peer.dispatch_message(&first.consumer_id, Message::clone(&sent.message)).await;
    assert_eq!(open.await.unwrap().unwrap().text().unwrap(), "?");
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_arrives_just_before_the_link_ends_is_delivered() {
    let mut scene = Scene::new().await;
    let (reply, ()) = tokio::join!(scene.connection.request("queue", "?"), async {
        read!(scene.peer, DestinationInfo);
        let replies = scene.peer.accept_consumer().await.consumer_id;
        let (id, sent) = read!(scene.peer, Message);
        scene.peer.confirm(id).await;
        scene.peer.dispatch_message(&replies, Message::clone(&sent.message)).await;
        drop(scene.peer);
    });
    assert_eq!(reply.unwrap().text().unwrap(), "?");
}

#[tokio::test(start_paused = true)]
async fn a_consumer_that_has_ended_is_not_restored() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Individual).await;
    scene.peer.dispatch(&id, 1).await;
    let mut transaction = scene.connection.transaction();
    transaction.ack(&receive(&mut consumer, 1).await).unwrap();
    consumer.close().await.unwrap();

    let (browser, info) = tokio::join!(scene.connection.browse("queue", None), scene.peer.accept_consumer());
    let mut browser = browser.unwrap();
    scene.peer.dispatch(&info.consumer_id, 2).await;
    scene.peer.write(MessageDispatch { consumer_id: info.consumer_id, ..<_>::default() }).await;

    scene.fail_over().await;
    assert_eq!(browser.next().await.unwrap().unwrap().text().unwrap(), "2");
    assert!(browser.next().await.unwrap().is_none());
    scene.peer.assert_quiet().await;
    drop((browser, transaction));
    scene.peer.assert_quiet().await;
}
