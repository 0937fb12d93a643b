use towline_client::{AckMode, ConsumerOptions, ErrorKind, Message, RedeliveryPolicy};
use towline_testbed::Kind;

use crate::support::*;

on_every_broker!(
    automatic_acknowledgement_covers_only_what_was_taken,
    a_client_acknowledgement_covers_earlier_messages,
    individual_acknowledgements_come_in_any_order,
    held_messages_do_not_stall_a_small_prefetch,
    a_retried_message_keeps_its_place_and_then_goes_to_the_dead_letter_queue,
    a_rejected_message_goes_to_the_dead_letter_queue,
);

async fn automatic_acknowledgement_covers_only_what_was_taken(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    send(&connection, &queue, &["a", "b", "c"]).await;
    let mut first = connection.consumer(&queue).await.unwrap();
    let taken = expect(&mut first, "a").await;
    assert_eq!(taken.ack_confirmed().await.unwrap_err().kind(), ErrorKind::AlreadySettled);
    connection.close().await.unwrap();

    let mut second = connect(kind).await.consumer(&queue).await.unwrap();
    assert_eq!(expect(&mut second, "b").await.redeliveries(), 0);
    assert_eq!(expect(&mut second, "c").await.redeliveries(), 0);
}

async fn a_client_acknowledgement_covers_earlier_messages(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    send(&connection, &queue, &["a", "b", "c", "d"]).await;
    let mut first = consumer(&connection, &queue, AckMode::Client).await;
    expect(&mut first, "a").await;
    let covering = expect(&mut first, "b").await;
    expect(&mut first, "c").await;
    covering.ack_confirmed().await.unwrap();
    first.close().await.unwrap();

    let mut second = connection.consumer(&queue).await.unwrap();
    assert_eq!(expect(&mut second, "c").await.redeliveries(), 1);
    assert_eq!(expect(&mut second, "d").await.redeliveries(), 0);
}

async fn individual_acknowledgements_come_in_any_order(kind: Kind) {
    let (connection, queue, texts) = (connect(kind).await, unique(), ["a", "b", "c", "d", "e"]);
    send(&connection, &queue, &texts).await;
    let (mut consumer, mut held) = (consumer(&connection, &queue, AckMode::Individual).await, Vec::new());
    for text in texts {
        held.push(expect(&mut consumer, text).await);
    }
    [3, 4, 1, 1].into_iter().for_each(|index| held[index].ack());
    consumer.close().await.unwrap();
    assert_eq!(drain(&connection, &queue).await, ["a", "c"]);
}

async fn held_messages_do_not_stall_a_small_prefetch(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    send(&connection, &queue, &["message"; 30]).await;
    let options = ConsumerOptions::new().ack_mode(AckMode::Individual).prefetch(1);
    let mut consumer = connection.consumer_with(&queue, options).await.unwrap();
    for number in 0..30 {
        let delivery = next(&mut consumer).await;
        if number % 3 > 0 {
            delivery.ack();
        }
    }
    consumer.close().await.unwrap();
    assert_eq!(drain(&connection, &queue).await.len(), 10);
}

async fn expect_dead_letter(kind: Kind, queue: &str) {
    let options = ConsumerOptions::new().selector(&format!("origin = '{queue}'"));
    expect(&mut connect(kind).await.consumer_with("ActiveMQ.DLQ", options).await.unwrap(), "poison").await;
}

async fn send_poison(connection: &towline_client::Connection, queue: &str) {
    connection.send(queue, Message::from("poison").with_property("origin", queue)).await.unwrap().await.unwrap();
    send(connection, queue, &["sound"]).await;
}

async fn a_retried_message_keeps_its_place_and_then_goes_to_the_dead_letter_queue(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    send_poison(&connection, &queue).await;
    let policy = RedeliveryPolicy::new().max_redeliveries(Some(2)).delay(std::time::Duration::from_millis(20));
    let options = ConsumerOptions::new().ack_mode(AckMode::Individual).redelivery(policy);
    let mut consumer = connection.consumer_with(&queue, options).await.unwrap();
    for redeliveries in 0..=2 {
        let delivery = expect(&mut consumer, "poison").await;
        assert_eq!(delivery.redeliveries(), redeliveries);
        delivery.retry();
    }
    expect(&mut consumer, "sound").await;
    expect_dead_letter(kind, &queue).await;
}

async fn a_rejected_message_goes_to_the_dead_letter_queue(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    send_poison(&connection, &queue).await;
    let mut consumer = consumer(&connection, &queue, AckMode::Client).await;
    expect(&mut consumer, "poison").await.reject("it cannot be read");
    expect(&mut consumer, "sound").await.ack_confirmed().await.unwrap();
    expect_dead_letter(kind, &queue).await;
}
