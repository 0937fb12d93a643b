//! What all the tests share: a Towline with one link, and short ways to send and receive.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;
use towline_client::{ConnectOptions, Connection, Consumer, Delivery, Destination, Message};
use towline_testbed::{Broker, Kind, PATIENCE};

/// A name that no other test uses.
pub(crate) fn unique() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("stock{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

/// A config with one link, and one policy. `link` and `policy` are the other keys of each.
pub(crate) fn config(role: &str, link: &str, policy_kind: &str, policy: &str) -> String {
    format!(
        "[[federation]]\nname = 'sites'\n\
         [[federation.{role}]]\nname = 'far'\npolicies = ['only']\n{link}\n\
         [[federation.{policy_kind}-policy]]\nname = 'only'\n{policy}\n"
    )
}

/// A Towline with one link.
pub(crate) struct Near {
    pub(crate) broker: Broker,
}

impl Near {
    pub(crate) fn start(config: &str) -> Self {
        Self { broker: Broker::builder(Kind::Towline).config(config).flags(&["--name", &unique()]).http().start() }
    }

    /// With a link to the shared broker of that kind.
    pub(crate) fn linked(kind: Kind, role: &str, policy_kind: &str, policy: &str) -> Self {
        Self::start(&config(role, &shared_url(kind), policy_kind, policy))
    }

    pub(crate) async fn connect(&self) -> Connection {
        connect(&self.broker).await
    }

    /// Waits until the link's status is as wanted, and returns it.
    #[track_caller]
    pub(crate) fn await_link(&self, mut is_wanted: impl FnMut(&Value) -> bool) -> Value {
        let link = |status: &Value| status["federations"][0]["links"][0].clone();
        link(&self.broker.api().await_that("/api/v1/federations", |status| is_wanted(&link(status))))
    }

    /// Waits until the link is up with just this many consumers, all open.
    #[track_caller]
    pub(crate) fn await_demand(&self, count: usize) {
        self.await_link(|link| {
            let is_open = |demand: &Vec<Value>| demand.len() == count && demand.iter().all(|one| one["open"] == true);
            link["state"] == "connected" && link["demand"].as_array().is_some_and(is_open)
        });
    }

    /// Waits until the link has moved this many messages in all, and the far broker has heard so.
    #[track_caller]
    pub(crate) fn await_moved(&self, count: u64) {
        self.await_link(|link| link["counts"]["moved"] == count && link["batches_in_doubt"] == 0);
    }
}

/// The `url` key of a link to the shared broker.
pub(crate) fn shared_url(kind: Kind) -> String {
    format!("url = '{}'", Broker::shared(kind).url())
}

pub(crate) fn options() -> ConnectOptions {
    ConnectOptions::new().timeout(PATIENCE)
}

pub(crate) async fn connect(broker: &Broker) -> Connection {
    options().connect(&broker.url()).await.unwrap()
}

pub(crate) async fn connect_as(broker: &Broker, client_id: &str) -> Connection {
    options().client_id(client_id).connect(&broker.url()).await.unwrap()
}

/// Sends in one transaction, so that a stock broker syncs once.
pub(crate) async fn send(
    connection: &Connection,
    to: impl Into<Destination>,
    messages: impl IntoIterator<Item = impl Into<Message>>,
) {
    let (mut transaction, to) = (connection.transaction(), to.into());
    for message in messages {
        transaction.send(&to, message).unwrap();
    }
    transaction.commit().await.unwrap();
}

pub(crate) fn numbers(range: Range<usize>) -> impl Iterator<Item = String> {
    range.map(|number| number.to_string())
}

pub(crate) async fn next(consumer: &mut Consumer) -> Delivery {
    consumer.receive(PATIENCE).await.unwrap().expect("a message should come")
}

pub(crate) async fn texts(consumer: &mut Consumer, count: usize) -> Vec<String> {
    let mut texts = Vec::new();
    while texts.len() < count {
        texts.push(next(consumer).await.text().unwrap().into_owned());
    }
    texts
}

/// The texts before the next "end".
pub(crate) async fn texts_until_end(consumer: &mut Consumer) -> Vec<String> {
    let mut texts = Vec::new();
    loop {
        match next(consumer).await.text().unwrap().into_owned() {
            text if text == "end" => return texts,
            text => texts.push(text),
        }
    }
}

/// Consumes all that a queue holds, up to a marker that it sends. No link may be consuming from it.
pub(crate) async fn empty(connection: &Connection, queue: &str) -> Vec<String> {
    send(connection, queue, ["end"]).await;
    let mut consumer = connection.consumer(queue).await.unwrap();
    let texts = texts_until_end(&mut consumer).await;
    consumer.close().await.unwrap();
    texts
}

pub(crate) const NOTHING: [&str; 0] = [];
