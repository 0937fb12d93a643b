use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use towline_client::{AckMode, ConnectOptions, Connection, Consumer, ConsumerOptions, Delivery, Event, Events};
use towline_client::{Destination, RedeliveryPolicy};
use towline_testbed::{Broker, Kind, PATIENCE, Proxy};

pub(crate) fn options() -> ConnectOptions {
    ConnectOptions::new().timeout(PATIENCE).redelivery(RedeliveryPolicy::new().delay(Duration::from_millis(1)))
}

pub(crate) async fn connect(kind: Kind) -> Connection {
    options().connect(&Broker::shared(kind).url()).await.unwrap()
}

/// A `failover:` connection to the shared broker, through a proxy of its own.
pub(crate) async fn connect_by_proxy(kind: Kind) -> (Connection, Proxy) {
    let proxy = Proxy::start(Broker::shared(kind).address());
    (options().connect(&failover(&proxy.url())).await.unwrap(), proxy)
}

pub(crate) fn failover(members: &str) -> String {
    format!("failover:({members})?randomize=false&maxReconnectDelay=100")
}

/// A name that no other test uses.
pub(crate) fn unique() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("test{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

pub(crate) async fn send(connection: &Connection, to: impl Into<Destination>, texts: &[&str]) {
    let producer = connection.producer(to).await.unwrap();
    producer.send_batch(texts.iter().copied()).await.await.into_iter().for_each(Result::unwrap);
}

pub(crate) async fn consumer(connection: &Connection, queue: &str, mode: AckMode) -> Consumer {
    connection.consumer_with(queue, ConsumerOptions::new().ack_mode(mode)).await.unwrap()
}

pub(crate) async fn next(consumer: &mut Consumer) -> Delivery {
    consumer.receive(PATIENCE).await.unwrap().expect("a message should come")
}

pub(crate) async fn expect(consumer: &mut Consumer, text: &str) -> Delivery {
    let delivery = next(consumer).await;
    assert_eq!(delivery.text().unwrap(), text);
    delivery
}

/// Consumes all that a queue holds, up to a marker that it sends.
pub(crate) async fn drain(connection: &Connection, queue: &str) -> Vec<String> {
    let mut consumer = connection.consumer(queue).await.unwrap();
    send(connection, queue, &["end"]).await;
    let mut texts = Vec::new();
    loop {
        match next(&mut consumer).await.text().unwrap().into_owned() {
            text if text == "end" => return texts,
            text => texts.push(text),
        }
    }
}

/// Waits until the link has been lost and replaced.
pub(crate) async fn await_failover(events: &mut Events) {
    while !matches!(events.next().await.unwrap(), Event::Interrupted { .. }) {}
    assert!(matches!(events.next().await, Some(Event::Resumed { .. })));
}

pub(crate) async fn cut(connection: &Connection, proxy: &Proxy) {
    let mut events = connection.events();
    proxy.heal();
    await_failover(&mut events).await;
}
