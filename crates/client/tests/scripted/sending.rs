use std::sync::mpsc;
use std::time::Duration;

use futures_util::FutureExt;
use towline_client::{ConnectOptions, ErrorKind, Outcome};
use towline_openwire::{ExceptionKind, ObjectId};

use crate::peer::*;

#[tokio::test(start_paused = true)]
async fn no_way_of_ending_keeps_a_place_in_the_window() {
    let mut scene = Scene::with(ConnectOptions::new().max_in_flight(1), URL).await;
    let producer = scene.producer().await;
    let timed_out = producer.send("timed out").await.unwrap();
    assert!(producer.send("cancelled").now_or_never().is_none());
    let impatient = producer.with_timeout(TIMEOUT / 2).send("never let in").await.unwrap();
    assert_eq!(verdict(impatient.await), (ErrorKind::Timeout, Outcome::NotDone));
    assert_eq!(verdict(timed_out.await), (ErrorKind::Timeout, Outcome::Unknown));
    let (late, _) = read!(scene.peer, Message);

    producer.send_with("panics", |_| panic!("in a callback")).await.unwrap();
    let (id, _) = read!(scene.peer, Message);
    scene.peer.confirm(id).await;
    drop(producer.send("dropped").await.unwrap());
    let (id, _) = read!(scene.peer, Message);
    scene.peer.confirm(id).await;

    let refused = producer.send("refused").await.unwrap();
    let (id, _) = read!(scene.peer, Message);
    scene.peer.confirm(late).await;
    scene.peer.refuse(id, ExceptionKind::ResourceAllocation).await;
    assert_eq!(verdict(refused.await), (ErrorKind::NoRoom, Outcome::NotDone));
}

#[tokio::test(start_paused = true)]
async fn a_callback_may_use_the_connection() {
    let mut scene = Scene::new().await;
    let (producer, connection, (done, outcome)) = (scene.producer().await, scene.connection.clone(), mpsc::channel());
    producer.send_with("a", move |_| done.send(connection.is_connected()).unwrap()).await.unwrap();
    let (id, _) = read!(scene.peer, Message);
    scene.peer.confirm(id).await;
    producer.flush().await.unwrap();
    assert_eq!(outcome.try_recv(), Ok(true));
}

#[tokio::test(start_paused = true)]
async fn a_batch_has_one_deadline() {
    let mut scene = Scene::with(ConnectOptions::new().max_in_flight(1), URL).await;
    let producer = scene.producer().await;
    let outcomes = taking(TIMEOUT, async { producer.send_batch(["a", "b", "c"]).await.await }).await;
    assert!(outcomes.into_iter().map(|outcome| verdict(outcome).1).eq([
        Outcome::Unknown,
        Outcome::NotDone,
        Outcome::NotDone
    ]));
}

/// AMQ-3352.
#[tokio::test(start_paused = true)]
async fn what_is_kept_for_a_replay_is_bounded_in_bytes() {
    let mut scene =
        Scene::with(ConnectOptions::new().max_in_flight_bytes(25_000).max_transaction_bytes(25_000), URL).await;
    scene.hang_up().await;
    let send = || scene.connection.send("queue", vec![0; 10_000]).now_or_never();
    assert_eq!([send(), send(), send()].map(|send| send.is_some()), [true, true, false]);

    let (mut first, mut second) = (scene.connection.transaction(), scene.connection.transaction());
    first.send("queue", vec![0; 20_000]).unwrap();
    assert_eq!(verdict(second.send("queue", vec![0; 20_000])), (ErrorKind::TooLarge, Outcome::NotDone));
    first.rollback();
    second.send("queue", vec![0; 20_000]).unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_urls_timeout_bounds_only_the_wait_for_a_link() {
    let limit = Duration::from_secs(3);
    let mut scene = Scene::with(ConnectOptions::new(), &format!("{URL}?timeout=3000")).await;
    let mut written = scene.connection.send("queue", "written").await.unwrap();
    assert!(tokio::time::timeout(2 * limit, &mut written).await.is_err());
    scene.hang_up().await;
    assert_eq!(verdict(taking(limit, written).await), (ErrorKind::Timeout, Outcome::Unknown));
    tokio::time::advance(limit / 2).await;
    let waiting = scene.connection.send("queue", "waiting").await.unwrap();
    assert_eq!(verdict(taking(limit, waiting).await), (ErrorKind::Timeout, Outcome::NotDone));
}

#[tokio::test(start_paused = true)]
async fn dropping_every_handle_drains_and_says_goodbye() {
    let mut scene = Scene::new().await;
    let confirmation = scene.producer().await.send("a").await.unwrap();
    let Scene { connection, mut peer, .. } = scene;
    let (id, _) = read!(peer, Message);
    drop(connection);
    // Only the connection's own producer closes: the other has a send in flight.
    read!(peer, RemoveInfo);
    peer.assert_quiet().await;
    peer.confirm(id).await;
    confirmation.await.unwrap();
    loop {
        let (id, removal) = read!(peer, RemoveInfo);
        if matches!(removal.object_id, ObjectId::Connection(_)) {
            break peer.confirm(id).await;
        }
    }
    read!(peer, ShutdownInfo);
    assert!(peer.read().await.is_none());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_that_share_a_producer_number_their_messages_in_the_order_sent() {
    let mut scene = Scene::with(ConnectOptions::new().max_in_flight(50), URL).await;
    let producer = scene.producer().await;
    for producer in std::iter::repeat_n(producer, 4) {
        tokio::spawn(async move { producer.send_batch(["a"; 1000]).await.await });
    }
    for sequence in 1..=4000 {
        let (id, envelope) = read!(scene.peer, Message);
        assert_eq!(envelope.message.id.sequence, sequence);
        scene.peer.confirm(id).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_send_to_several_destinations_may_have_reached_some() {
    let mut scene = Scene::new().await;
    let confirmation = scene.connection.send("roomy,full", "a").await.unwrap();
    let (id, _) = read!(scene.peer, Message);
    scene.peer.refuse(id, ExceptionKind::ResourceAllocation).await;
    assert_eq!(verdict(confirmation.await), (ErrorKind::NoRoom, Outcome::Unknown));
}
