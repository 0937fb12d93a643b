use std::time::Duration;

use towline_client::{AckMode, ConsumerOptions, ErrorKind, Outcome, RedeliveryPolicy};
use towline_message::Message;
use towline_openwire::AckKind::{Delivered, Expired, Poison, Standard};
use towline_openwire::{ConsumerControl, Envelope, MessageDispatch};

use crate::peer::*;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn acknowledgements_that_are_ready_together_are_one_range() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Auto).await;
    for number in 1..=5 {
        scene.peer.dispatch(&id, number).await;
    }
    scene.peer.assert_quiet().await;
    for number in 1..=4 {
        receive(&mut consumer, number).await;
    }
    drop(consumer);
    assert_eq!(scene.peer.read_ack().await, (Standard, 1, 4));
    read!(scene.peer, RemoveInfo);
}

/// AMQ-2560.
#[tokio::test(start_paused = true)]
async fn an_old_links_acknowledgement_is_never_sent() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Individual).await;
    scene.peer.dispatch(&id, 1).await;
    let stale = receive(&mut consumer, 1).await;
    scene.fail_over().await;
    scene.peer.accept_consumer().await;
    assert_eq!(verdict(stale.ack_confirmed().await), (ErrorKind::Interrupted, Outcome::NotDone));
    scene.peer.dispatch(&id, 1).await;
    let _again = receive(&mut consumer, 1).await;
    stale.ack();
    stale.reject("too late");
    scene.peer.assert_quiet().await;
}

/// AMQ-7298, AMQ-9829.
#[tokio::test(start_paused = true)]
async fn only_what_the_application_acknowledged_is_taken_for_a_repeat() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Client).await;
    for number in 1..=5 {
        scene.peer.dispatch(&id, number).await;
    }
    receive(&mut consumer, 1).await.ack();
    receive(&mut consumer, 2).await;
    let covering = receive(&mut consumer, 3).await;
    receive(&mut consumer, 4).await;
    for _ in 0..2 {
        scene.fail_over().await;
        scene.peer.accept_consumer().await;
    }
    covering.ack();
    for number in 1..=5 {
        scene.peer.dispatch(&id, number).await;
    }
    receive(&mut consumer, 4).await;
    receive(&mut consumer, 5).await;
    assert_eq!(scene.peer.read_ack().await, (Standard, 1, 3));
}

#[tokio::test(start_paused = true)]
async fn redelivery_backs_off_and_then_gives_up() {
    let mut scene = Scene::new().await;
    let policy = RedeliveryPolicy::new().max_redeliveries(Some(3)).back_off(2.0, 3 * SECOND).keep_order(false);
    let options = ConsumerOptions::new().ack_mode(AckMode::Individual).prefetch(16).redelivery(policy);
    let (mut consumer, id) = scene.consumer_with(options).await;
    scene.peer.dispatch(&id, 1).await;
    scene.peer.dispatch(&id, 2).await;
    receive(&mut consumer, 1).await.retry();
    taking(Duration::ZERO, receive(&mut consumer, 2)).await;
    for seconds in 1..=3 {
        taking(seconds * SECOND, receive(&mut consumer, 1)).await.retry();
    }
    assert_eq!(scene.peer.read_ack().await, (Poison, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_expired_in_the_buffer_is_not_delivered() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Client).await;
    scene.peer.dispatch_message(&id, Message { expiration: 1, ..Message::default() }).await;
    scene.peer.dispatch(&id, 1).await;
    receive(&mut consumer, 1).await;
    assert_eq!(scene.peer.read_ack().await, (Expired, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn unacknowledged_messages_widen_the_prefetch_only_while_they_fit_in_memory() {
    let mut scene = Scene::new().await;
    let options = ConsumerOptions::new().ack_mode(AckMode::Individual).prefetch(1).max_bytes(size_of::<Message>() * 2);
    let (mut consumer, id) = scene.consumer_with(options).await;
    scene.peer.dispatch(&id, 1).await;
    let first = receive(&mut consumer, 1).await;
    assert_eq!(scene.peer.read_ack().await, (Delivered, 1, 1));
    scene.peer.dispatch(&id, 2).await;
    receive(&mut consumer, 2).await;
    scene.peer.assert_quiet().await;
    first.ack();
    assert_eq!([scene.peer.read_ack().await, scene.peer.read_ack().await], [(Standard, 1, 1), (Delivered, 2, 2)]);
}

#[tokio::test(start_paused = true)]
async fn a_broker_can_change_the_prefetch_and_close_the_consumer() {
    let mut scene = Scene::new().await;
    let (mut consumer, consumer_id) = scene.consumer(AckMode::Auto).await;
    let (end, ()) = tokio::join!(consumer.next(), async {
        let control = ConsumerControl { consumer_id, prefetch: 0, ..<_>::default() };
        scene.peer.write(control.clone()).await;
        read!(scene.peer, MessagePull);
        scene.peer.write(ConsumerControl { close: true, ..control }).await;
    });
    assert_eq!(verdict(end.unwrap()).0, ErrorKind::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_browse_fails_rather_than_start_again() {
    let mut scene = Scene::new().await;
    let (browser, info) = tokio::join!(scene.connection.browse("queue", None), scene.peer.accept_consumer());
    let mut browser = browser.unwrap();
    scene.peer.dispatch(&info.consumer_id, 1).await;
    browser.next().await.unwrap().unwrap();
    scene.hang_up().await;
    assert_eq!(verdict(browser.next().await).0, ErrorKind::Interrupted);
}

/// AMQ-7298.
#[tokio::test(start_paused = true)]
async fn a_high_count_from_the_broker_dead_letters_a_message_only_on_request() {
    for check in [false, true] {
        let mut scene = Scene::new().await;
        let policy = RedeliveryPolicy::new().check_arrivals(check);
        let (mut consumer, consumer_id) = scene.consumer_with(ConsumerOptions::new().redelivery(policy)).await;
        let message = Some(Envelope::default());
        scene.peer.write(MessageDispatch { consumer_id, message, redelivery_counter: 7, destination: None }).await;
        assert_eq!(consumer.receive(SECOND).await.unwrap().is_none(), check);
    }
}

#[tokio::test(start_paused = true)]
async fn an_acknowledgement_that_may_yet_take_effect_is_not_reported_as_not_done() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer(AckMode::Individual).await;
    scene.peer.dispatch(&id, 1).await;
    let delivery = receive(&mut consumer, 1).await;
    // The client finds the link dead before it writes the acknowledgement.
    drop(scene.peer);
    let outcome = delivery.ack_confirmed().await;

    let mut peer = scene.network.accept_login().await;
    peer.accept_consumer().await;
    peer.dispatch(&id, 1).await;
    assert!(consumer.receive(SECOND).await.unwrap().is_none());
    assert_eq!(peer.read_ack().await, (Standard, 1, 1));
    assert_eq!(verdict(outcome), (ErrorKind::Interrupted, Outcome::Unknown));
}

#[tokio::test(start_paused = true)]
async fn closing_makes_up_for_the_acknowledgements_that_a_failover_lost() {
    for closes_connection in [false, true] {
        let mut scene = Scene::new().await;
        let (mut consumer, id) = scene.consumer(AckMode::Auto).await;
        scene.peer.dispatch(&id, 1).await;
        receive(&mut consumer, 1).await;
        scene.fail_over().await;
        scene.peer.accept_consumer().await;
        scene.peer.dispatch(&id, 1).await;
        scene.peer.dispatch(&id, 2).await;
        scene.peer.assert_quiet().await;
        tokio::spawn(
            async move { if closes_connection { scene.connection.close().await } else { consumer.close().await } },
        );
        assert_eq!(scene.peer.read_ack().await, (Standard, 1, 1));
        read!(scene.peer, RemoveInfo);
    }
}

#[tokio::test(start_paused = true)]
async fn a_consumer_with_no_memory_still_fetches_one_message_at_a_time() {
    let mut scene = Scene::new().await;
    let (mut consumer, id) = scene.consumer_with(ConsumerOptions::new().prefetch(0).max_bytes(0)).await;
    tokio::join!(receive(&mut consumer, 1), async {
        read!(scene.peer, MessagePull);
        scene.peer.dispatch(&id, 1).await;
    });
}
