use towline_client::{AckMode, ConsumerOptions, ErrorKind, Message, Outcome};
use towline_testbed::Kind;

use crate::support::*;

on_every_broker!(
    only_a_commit_takes_effect,
    a_failed_send_rolls_back_the_rest,
    a_transaction_may_be_larger_than_the_prefetch,
    a_consumer_that_is_dropped_stays_for_its_transaction,
);

async fn only_a_commit_takes_effect(kind: Kind) {
    let (connection, input, output) = (connect(kind).await, unique(), unique());
    send(&connection, &input, &["a", "b"]).await;
    let mut consumer = consumer(&connection, &input, AckMode::Individual).await;
    for (redeliveries, result) in [(0, "rolled back"), (1, "committed")] {
        let mut transaction = connection.transaction();
        let delivery = expect(&mut consumer, "a").await;
        assert_eq!(delivery.redeliveries(), redeliveries);
        transaction.ack(&delivery).unwrap();
        transaction.send(&output, result).unwrap();
        if result == "committed" {
            transaction.commit().await.unwrap();
        }
    }
    consumer.close().await.unwrap();
    assert_eq!(drain(&connection, &input).await, ["b"]);
    assert_eq!(drain(&connection, &output).await, ["committed"]);
}

async fn a_failed_send_rolls_back_the_rest(kind: Kind) {
    let (connection, input, output) = (connect(kind).await, unique(), unique());
    send(&connection, &input, &["a"]).await;
    let mut consumer = consumer(&connection, &input, AckMode::Client).await;

    let mut transaction = connection.transaction();
    transaction.ack(&expect(&mut consumer, "a").await).unwrap();
    transaction.send(&output, "half").unwrap();
    transaction.send(&output, Message::from("unsendable").with_jms_type(&"x".repeat(70_000))).unwrap();
    let error = transaction.commit().await.unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (ErrorKind::RolledBack, Outcome::NotDone));

    expect(&mut consumer, "a").await.ack_confirmed().await.unwrap();
    consumer.close().await.unwrap();
    assert_eq!(drain(&connection, &input).await, [""; 0]);
    assert_eq!(drain(&connection, &output).await, [""; 0]);
}

async fn a_transaction_may_be_larger_than_the_prefetch(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    let mut transaction = connection.transaction();
    (0..60).for_each(|number| drop(transaction.send(&queue, number.to_string()).unwrap()));
    transaction.commit().await.unwrap();

    let options = ConsumerOptions::new().ack_mode(AckMode::Client).prefetch(4);
    let mut consumer = connection.consumer_with(&queue, options).await.unwrap();
    for first in [0, 20, 40] {
        let mut transaction = connection.transaction();
        for number in first..first + 20 {
            transaction.ack(&expect(&mut consumer, &number.to_string()).await).unwrap();
        }
        transaction.commit().await.unwrap();
    }
    consumer.close().await.unwrap();
    assert_eq!(drain(&connection, &queue).await, [""; 0]);
}

async fn a_consumer_that_is_dropped_stays_for_its_transaction(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    send(&connection, &queue, &["a", "b"]).await;
    let (mut consumer, mut transaction) =
        (consumer(&connection, &queue, AckMode::Client).await, connection.transaction());
    transaction.ack(&expect(&mut consumer, "a").await).unwrap();
    drop(consumer);
    transaction.commit().await.unwrap();
    assert_eq!(drain(&connection, &queue).await, ["b"]);
}
