use towline_client::{AckMode, ConsumerOptions, Destination, ErrorKind, Event, Message, Outcome};
use towline_testbed::{Broker, Kind, Port, Proxy};

use crate::support::*;

on_every_broker!(
    a_send_whose_reply_was_lost_is_stored_once,
    a_send_repeated_under_its_id_is_stored_once,
    a_durable_subscription_is_taken_over_from_a_link_that_the_broker_still_has,
    a_lost_acknowledgement_causes_no_repeat_and_a_missing_one_does,
    a_transaction_that_only_sends_survives,
    a_transaction_that_consumed_fails,
    a_waiting_pull_is_reissued,
    members_can_change_at_run_time,
    nothing_confirmed_is_lost_when_the_broker_is_killed,
);

/// AMQ-2800, AMQ-2803.
async fn a_send_whose_reply_was_lost_is_stored_once(kind: Kind) {
    let ((connection, proxy), queue) = (connect_by_proxy(kind).await, unique());
    let mut witness = connect(kind).await.consumer(&queue).await.unwrap();
    let producer = connection.producer(&queue).await.unwrap();
    proxy.lose_replies();
    let batch = producer.send_batch(["a", "b"]).await;
    expect(&mut witness, "a").await;
    expect(&mut witness, "b").await;
    proxy.heal();
    batch.await.into_iter().for_each(Result::unwrap);
    producer.send("c").await.unwrap().await.unwrap();
    expect(&mut witness, "c").await;
}

async fn a_send_repeated_under_its_id_is_stored_once(kind: Kind) {
    let ((connection, proxy), queue) = (connect_by_proxy(kind).await, unique());
    let producer = connection.producer(&queue).await.unwrap();
    let confirmation = producer.send("once").await.unwrap();
    let repeat = Message::from("once").with_id(confirmation.id());
    confirmation.await.unwrap();
    cut(&connection, &proxy).await;
    producer.send(repeat).await.unwrap().await.unwrap();
    assert_eq!(drain(&connection, &queue).await, ["once"]);
}

async fn a_durable_subscription_is_taken_over_from_a_link_that_the_broker_still_has(kind: Kind) {
    let (proxy, direct) = (Proxy::start(Broker::shared(kind).address()), Broker::shared(kind).url());
    let connection = options().client_id(&unique()).connect(&failover(&proxy.url())).await.unwrap();
    let topic = Destination::topic(&unique());
    let mut durable = connection.consumer_with(&topic, ConsumerOptions::new().durable("all")).await.unwrap();
    let mut events = connection.events();
    proxy.black_hole();
    connection.add_uri(&direct, false).unwrap();
    connection.remove_uri(&proxy.url(), true).unwrap();
    await_failover(&mut events).await;
    send(&connection, &topic, &["durable"]).await;
    // The others drop the first link by themselves.
    if kind == Kind::Artemis {
        proxy.heal();
    }
    expect(&mut durable, "durable").await;
}

/// AMQ-7298, AMQ-9829.
async fn a_lost_acknowledgement_causes_no_repeat_and_a_missing_one_does(kind: Kind) {
    let ((connection, proxy), queue) = (connect_by_proxy(kind).await, unique());
    send(&connection, &queue, &["lost", "late", "unsettled", "prefetched"]).await;
    let mut consumer = consumer(&connection, &queue, AckMode::Individual).await;
    let (lost, late) = (expect(&mut consumer, "lost").await, expect(&mut consumer, "late").await);
    expect(&mut consumer, "unsettled").await;
    proxy.black_hole();
    lost.ack();
    proxy.await_loss();
    cut(&connection, &proxy).await;
    late.ack();

    expect(&mut consumer, "unsettled").await.ack();
    expect(&mut consumer, "prefetched").await.ack();
    consumer.close().await.unwrap();
    assert_eq!(drain(&connection, &queue).await, [""; 0]);
}

async fn a_transaction_that_only_sends_survives(kind: Kind) {
    let ((connection, proxy), queue) = (connect_by_proxy(kind).await, unique());
    let mut transaction = connection.transaction();
    transaction.send(&queue, "before the break").unwrap();
    cut(&connection, &proxy).await;
    send(&connection, &queue, &["outside"]).await;
    transaction.send(&queue, "staged twice").unwrap();
    proxy.lose_replies();
    let commit = tokio::spawn(transaction.commit());
    proxy.await_forwarded(b"staged twice");
    proxy.heal();
    commit.await.unwrap().unwrap();
    assert_eq!(drain(&connection, &queue).await, ["outside", "before the break", "staged twice"]);
}

/// AMQ-5854.
async fn a_transaction_that_consumed_fails(kind: Kind) {
    let ((connection, proxy), input, output) = (connect_by_proxy(kind).await, unique(), unique());
    send(&connection, &input, &["order"]).await;
    let (mut consumer, mut transaction) =
        (consumer(&connection, &input, AckMode::Client).await, connection.transaction());
    transaction.ack(&expect(&mut consumer, "order").await).unwrap();
    transaction.send(&output, "invoice").unwrap();
    cut(&connection, &proxy).await;
    let error = transaction.commit().await.unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (ErrorKind::RolledBack, Outcome::NotDone));
    expect(&mut consumer, "order").await;
    assert_eq!(drain(&connection, &output).await, [""; 0]);
}

/// AMQ-2877.
async fn a_waiting_pull_is_reissued(kind: Kind) {
    let ((connection, proxy), queue) = (connect_by_proxy(kind).await, unique());
    let mut puller = connection.consumer_with(&queue, ConsumerOptions::new().prefetch(0)).await.unwrap();
    proxy.black_hole();
    let waiting = tokio::spawn(async move { expect(&mut puller, "pulled").await });
    proxy.await_loss();
    cut(&connection, &proxy).await;
    send(&connection, &queue, &["pulled"]).await;
    waiting.await.unwrap();
}

async fn members_can_change_at_run_time(kind: Kind) {
    let (dead, [first, second]) = (Port::reserve(), [(); 2].map(|()| Proxy::start(Broker::shared(kind).address())));
    let connection = options().connect(&failover(&format!("tcp://{},{}", dead.address(), first.url()))).await.unwrap();
    let (mut events, queue) = (connection.events(), unique());
    assert!(matches!(events.next().await, Some(Event::Connected { uri, .. }) if uri == first.url()));
    let mut consumer = connection.consumer(&queue).await.unwrap();

    assert_eq!(connection.add_uri("tpc://host:1", false).unwrap_err().kind(), ErrorKind::InvalidOptions);
    connection.add_uri(&second.url(), false).unwrap();
    connection.remove_uri(&first.url(), true).unwrap();
    while !matches!(events.next().await.unwrap(), Event::Resumed { uri, .. } if uri == second.url()) {}
    send(&connection, &queue, &["moved"]).await;
    expect(&mut consumer, "moved").await;
}

async fn nothing_confirmed_is_lost_when_the_broker_is_killed(kind: Kind) {
    const COUNT: usize = 600;
    let broker = Broker::start(kind);
    let connection = options().max_in_flight(100).connect(&failover(&broker.url())).await.unwrap();
    let (producer, mut events) = (connection.producer("orders").await.unwrap(), connection.events());
    let temporary = connection.temporary_queue().await.unwrap();
    let mut private = connection.consumer(&temporary).await.unwrap();
    let mut confirmations = Vec::new();
    for number in 0..COUNT {
        confirmations.push(producer.send(number.to_string()).await.unwrap());
        if number == COUNT / 2 {
            broker.restart();
            await_failover(&mut events).await;
        }
    }
    for confirmation in confirmations {
        confirmation.await.unwrap();
    }
    send(&connection, &temporary, &["restored"]).await;
    expect(&mut private, "restored").await;

    let mut numbers: Vec<usize> = drain(&connection, "orders").await.iter().map(|text| text.parse().unwrap()).collect();
    if kind != Kind::Towline {
        numbers.sort_unstable();
        numbers.dedup();
    }
    assert_eq!(numbers, (0..COUNT).collect::<Vec<_>>());
}
