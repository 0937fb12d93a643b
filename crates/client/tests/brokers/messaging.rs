use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt};
use towline_client::{Body, ConsumerOptions, Destination, ErrorKind, Message, Outcome, Value};
use towline_testbed::{Broker, Kind};

use crate::support::*;

on_every_broker!(
    pipelined_sends_arrive_in_order,
    every_form_of_send_is_confirmed,
    close_drains_the_window,
    a_topic_reaches_every_subscriber_but_one_that_skips_its_own,
    a_selector_picks_messages,
    a_durable_subscription_collects_while_away,
    browsing_consumes_nothing,
    a_consumer_without_prefetch_takes_only_what_it_asks_for,
    requests_find_their_replies,
    a_temporary_queue_ends_with_its_handle,
    an_oversized_message_fails_alone,
    large_messages_pass_a_small_memory,
    a_client_id_has_one_owner,
    older_and_plainer_wire_formats_work,
);

async fn pipelined_sends_arrive_in_order(kind: Kind) {
    const COUNT: usize = 3000;
    let (connection, queue) = (connect(kind).await, unique());
    let consumer = connection.consumer(&queue).await.unwrap();
    let producer = connection.producer(&queue).await.unwrap();
    let texts: Vec<_> = (0..COUNT).map(|number| number.to_string()).collect();
    let messages = texts.iter().map(|text| Message::from(text.as_str()).with_persistence(false));
    producer.send_batch(messages).await.await.into_iter().for_each(Result::unwrap);

    let received = consumer.take(COUNT).map_ok(|delivery| delivery.text().unwrap().into_owned());
    assert_eq!(received.try_collect::<Vec<_>>().await.unwrap(), texts);
    assert_eq!(drain(&connection, &queue).await, [""; 0]);
}

async fn every_form_of_send_is_confirmed(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    let producer = connection.producer(&queue).await.unwrap();
    let confirmation = producer.send("future").await.unwrap();
    let (done, outcome) = std::sync::mpsc::channel();
    producer.send_with("callback", move |outcome| done.send(outcome).unwrap()).await.unwrap();
    let anonymous = connection.send(&queue, "anonymous").await.unwrap();
    producer.flush().await.unwrap();
    outcome.try_recv().unwrap().unwrap();
    anonymous.await.unwrap();

    let mut consumer = connection.consumer(&queue).await.unwrap();
    let first = expect(&mut consumer, "future").await;
    assert_eq!((first.id(), first.destination()), (Some(confirmation.id()), Some(Destination::queue(&queue))));
    expect(&mut consumer, "callback").await;
    expect(&mut consumer, "anonymous").await;
}

async fn close_drains_the_window(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    let producer = connection.producer(&queue).await.unwrap();
    let mut idle = connection.consumer(unique()).await.unwrap();
    let batch = producer.send_batch(["a", "b", "c"]).await;
    connection.close().await.unwrap();
    assert!(batch.await.iter().all(Result::is_ok));
    assert!(idle.next().await.is_none());
    let late = producer.send("late").await.unwrap_err();
    assert_eq!((late.kind(), late.outcome()), (ErrorKind::Closed, Outcome::NotDone));
    assert_eq!(drain(&connect(kind).await, &queue).await, ["a", "b", "c"]);
}

async fn a_topic_reaches_every_subscriber_but_one_that_skips_its_own(kind: Kind) {
    let (ours, theirs, topic) = (connect(kind).await, connect(kind).await, Destination::topic(&unique()));
    let mut all = ours.consumer(&topic).await.unwrap();
    let mut foreign = ours.consumer_with(&topic, ConsumerOptions::new().no_local(true)).await.unwrap();
    send(&ours, &topic, &["ours"]).await;
    send(&theirs, &topic, &["theirs"]).await;
    expect(&mut all, "ours").await;
    expect(&mut all, "theirs").await;
    expect(&mut foreign, "theirs").await;
}

async fn a_selector_picks_messages(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    for (text, weight) in [("light", 1), ("heavy", 9)] {
        connection.send(&queue, Message::from(text).with_property("weight", weight)).await.unwrap().await.unwrap();
    }
    let select = |selector| connection.consumer_with(&queue, ConsumerOptions::new().selector(selector));
    expect(&mut select("weight > 5").await.unwrap(), "heavy").await;
    let error = select("weight >").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidSelector, "{error}");
}

async fn a_durable_subscription_collects_while_away(kind: Kind) {
    let connection = options().client_id(&unique()).connect(&Broker::shared(kind).url()).await.unwrap();
    let topic = Destination::topic(&unique());
    let subscribe = async || connection.consumer_with(&topic, ConsumerOptions::new().durable("all")).await.unwrap();
    subscribe().await.close().await.unwrap();
    send(&connection, &topic, &["kept"]).await;
    let mut consumer = subscribe().await;
    expect(&mut consumer, "kept").await;
    consumer.close().await.unwrap();

    send(&connection, &topic, &["deleted"]).await;
    connection.unsubscribe("all").await.unwrap();
    let mut consumer = subscribe().await;
    send(&connection, &topic, &["fresh"]).await;
    expect(&mut consumer, "fresh").await;
}

async fn browsing_consumes_nothing(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    let browse = async |selector| {
        let (mut browser, mut texts) = (connection.browse(&queue, selector).await.unwrap(), Vec::new());
        while let Some(message) = browser.next().await.unwrap() {
            texts.push(message.text().unwrap().into_owned());
        }
        texts
    };
    assert_eq!(browse(None).await, [""; 0]);
    let texts: Vec<_> = (0..40).map(|number| number.to_string()).collect();
    send(&connection, &queue, &texts.iter().map(String::as_str).collect::<Vec<_>>()).await;
    assert_eq!(browse(None).await, texts);
    assert_eq!(browse(Some("absent = 1")).await, [""; 0]);
    assert_eq!(drain(&connection, &queue).await, texts);
}

async fn a_consumer_without_prefetch_takes_only_what_it_asks_for(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    let pull = async || connection.consumer_with(&queue, ConsumerOptions::new().prefetch(0)).await.unwrap();
    // On Artemis a pull that times out can leave credit behind, so this consumer is not used again.
    let mut idle = pull().await;
    assert!(idle.receive(Duration::from_millis(20)).await.unwrap().is_none());
    idle.close().await.unwrap();

    send(&connection, &queue, &["a", "b", "c"]).await;
    let mut puller = pull().await;
    expect(&mut puller, "a").await;
    expect(&mut puller, "b").await;
    assert_eq!(drain(&connection, &queue).await, ["c"]);
}

async fn requests_find_their_replies(kind: Kind) {
    let (client, server, queue) = (connect(kind).await, connect(kind).await, unique());
    let mut requests = server.consumer(&queue).await.unwrap();
    let serving = async {
        let (first, second) = (next(&mut requests).await, next(&mut requests).await);
        for request in [second, first] {
            server.reply(&request, request.text().unwrap().to_uppercase()).await.unwrap().await.unwrap();
        }
    };
    let (replies, ()) = tokio::join!(join_all(["a", "b"].map(|text| client.request(&queue, text))), serving);
    assert!(replies.iter().map(|reply| reply.as_ref().unwrap().text().unwrap()).eq(["A", "B"]));

    let unanswered = client.with_timeout(Duration::from_millis(200)).request(&queue, "c").await.unwrap_err();
    assert_eq!((unanswered.kind(), unanswered.outcome()), (ErrorKind::Timeout, Outcome::Unknown));
}

async fn a_temporary_queue_ends_with_its_handle(kind: Kind) {
    let connection = connect(kind).await;
    for temporary in [connection.temporary_queue().await.unwrap(), connection.temporary_topic().await.unwrap()] {
        let (mut consumer, address) = (connection.consumer(&temporary).await.unwrap(), Destination::from(&temporary));
        connection.send(&address, "here").await.unwrap().await.unwrap();
        expect(&mut consumer, "here").await;
        consumer.close().await.unwrap();
        temporary.delete().await.unwrap();
        // Artemis confirms such a send.
        if address.is_queue() && kind != Kind::Artemis {
            assert_eq!(connection.send(&address, "gone").await.unwrap().await.unwrap_err().outcome(), Outcome::NotDone);
        }
    }
}

async fn an_oversized_message_fails_alone(kind: Kind) {
    let url = failover(&format!("{}?wireFormat.maxFrameSize=10000", Broker::shared(kind).url()));
    let (connection, queue) = (options().connect(&url).await.unwrap(), unique());
    let producer = connection.producer(&queue).await.unwrap();
    let outcomes = producer.send_batch(["before", &"x".repeat(10_000), "after"]).await.await;
    let errors: Vec<_> = outcomes.into_iter().map(|it| it.err().map(|error| (error.kind(), error.outcome()))).collect();
    assert_eq!(errors, [None, Some((ErrorKind::TooLarge, Outcome::NotDone)), None]);
    assert_eq!(drain(&connection, &queue).await, ["before", "after"]);
}

async fn large_messages_pass_a_small_memory(kind: Kind) {
    let (connection, queue) = (connect(kind).await, unique());
    let mut consumer = connection.consumer_with(&queue, ConsumerOptions::new().max_bytes(1 << 18)).await.unwrap();
    let producer = connection.producer(&queue).await.unwrap();
    let messages = (0..40).map(|number| Message::from(vec![number; 200_000]).with_persistence(false));
    producer.send_batch(messages).await.await.into_iter().for_each(Result::unwrap);
    for number in 0..40 {
        assert_eq!(next(&mut consumer).await.bytes().unwrap(), vec![number; 200_000]);
    }
}

async fn a_client_id_has_one_owner(kind: Kind) {
    let (options, url) = (options().client_id(&unique()), failover(&Broker::shared(kind).url()));
    let owner = options.connect(&url).await.unwrap();
    assert_eq!(options.connect(&url).await.unwrap_err().kind(), ErrorKind::ClientIdInUse);
    owner.close().await.unwrap();
    options.connect(&url).await.unwrap();
}

async fn older_and_plainer_wire_formats_work(kind: Kind) {
    let nested = Value::List(vec![Value::Null, Value::Map(BTreeMap::from([("depth".into(), Value::Int(2))]))]);
    // Artemis converts messages to a format of its own, which cannot nest.
    let value = if kind == Kind::Artemis { Value::Int(2) } else { nested };
    let body = Body::Map(BTreeMap::from([("key".into(), value)]));
    for query in [
        "wireFormat.version=10&jms.useCompression=true",
        "wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false",
    ] {
        let connection = options().connect(&format!("{}?{query}", Broker::shared(kind).url())).await.unwrap();
        let queue = unique();
        connection.send(&queue, body.clone()).await.unwrap().await.unwrap();
        assert_eq!(next(&mut connection.consumer(&queue).await.unwrap()).await.body().unwrap(), body);
    }
}
