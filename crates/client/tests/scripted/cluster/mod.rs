//! `cluster:` URLs.

mod consuming;
mod sending;
mod simulation;

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout};
use towline_client::{ConnectOptions, Connection, ConsumerOptions, ErrorKind, Event, Message, Outcome};
use towline_openwire::{Command, Envelope, ExceptionKind};

use crate::peer::*;

const MOMENT: Duration = Duration::from_millis(1);

/// A connection to the brokers `a` and `b`, and their sides of it.
struct Pair {
    connection: Connection,
    peers: [Peer; 2],
    network: Network,
}

impl Pair {
    async fn new(query: &str) -> Self {
        Self::with(ConnectOptions::new(), query).await
    }

    async fn with(options: ConnectOptions, query: &str) -> Self {
        let (mut network, options) = Network::new(options);
        let url = format!("cluster:(fake://a,fake://b)?{query}");
        let logins = async { [network.accept_login().await, network.accept_login().await] };
        let (connection, mut peers) = tokio::join!(options.connect(&url), logins);
        peers.sort_by_key(|peer| peer.host.clone());
        Self { connection: connection.unwrap(), peers, network }
    }

    async fn hang_up(&mut self, index: usize) {
        self.peers[index].stream.shutdown().await.unwrap();
        sleep(MOMENT).await;
    }

    async fn bring_back(&mut self, index: usize) {
        self.peers[index] = self.network.accept_from(["a", "b"][index]).await;
    }

    /// The sends that a broker has been given since the last look.
    async fn sends(&mut self, index: usize) -> Vec<(i32, Envelope)> {
        let mut sends = Vec::new();
        while let Ok(Some(frame)) = timeout(MOMENT, self.peers[index].read()).await {
            let Command::Message(envelope) = frame.command else { panic!("expected a send, got {frame:?}") };
            sends.push((frame.id, envelope));
        }
        sends
    }

    /// Confirms those sends, and gives their correlation ids.
    async fn store(&mut self, index: usize) -> Vec<String> {
        let mut labels = Vec::new();
        for (id, envelope) in self.sends(index).await {
            self.peers[index].confirm(id).await;
            labels.push(envelope.message.correlation_id.as_deref().unwrap().to_owned());
        }
        labels
    }

    /// Finds a message group that belongs to a broker.
    async fn group_of(&mut self, index: usize) -> String {
        for group in (0..100).map(|number| format!("group{number}")) {
            let confirmation = self.connection.send("queue", labelled("probe").with_group(&group)).await.unwrap();
            let stored = [self.store(0).await, self.store(1).await];
            confirmation.await.unwrap();
            if !stored[index].is_empty() {
                return group;
            }
        }
        panic!("no group belongs to broker {index}");
    }
}

impl Network {
    /// Answers the first attempt on `host` that the client has not given up.
    async fn accept_from(&mut self, host: &str) -> Peer {
        loop {
            let mut peer = self.accept().await;
            if peer.host == host && peer.stream.write(&[]).await.is_ok() {
                peer.log_in().await;
                return peer;
            }
        }
    }
}

fn labelled(label: impl ToString) -> Message {
    Message::from("").with_correlation_id(&label.to_string())
}

#[test]
fn a_wrong_url_is_refused_with_its_cause() {
    for (url, cause) in [
        ("cluster:()", "either brokers or one registry"),
        ("cluster://a:1", "either brokers or one registry"),
        ("cluster:(tcp://a:1,zookeeper://z/x)", "either brokers or one registry"),
        ("cluster:(discovery:(zookeeper://z/x))", "either brokers or one registry"),
        ("cluster:(tcp://a)", "has no port"),
        ("cluster:(tcp://a:1)?groupWiat=1", "did you mean `groupWait`?"),
        ("cluster:(tcp://a:1)?moveUnconfirmedAfter=-1", "milliseconds from 0"),
        ("cluster:(tcp://a:1)?loadbalance=fastest", "`roundrobin`, `random` or `leastactive`"),
        ("cluster:(tcp://a:1)?randomize=false", "it is for `failover:`"),
        ("cluster:(tcp://a:1)?nested.keepAlve=true", "did you mean `keepAlive`?"),
        ("failover:(cluster:(tcp://a:1))", "must be the whole URL"),
        ("zookeeper://z/x", "write `discovery:(zookeeper://z/x)` or `cluster:(zookeeper://z/x)`"),
        ("discovery:(multicast://default)", "it takes one registry"),
    ] {
        let error = ConnectOptions::new().check(url).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidOptions && error.to_string().contains(cause), "{url}: {error}");
    }
    let url = "cluster:(failover:(tcp://a:1,tcp://b:1),ssl://c:1)?linger=0&jms.clientID=x&nested.keepAlive=true";
    ConnectOptions::new().check(url).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_silent_broker_delays_the_start_by_two_seconds_and_all_silent_are_named() {
    let (mut network, options) = Network::new(ConnectOptions::new());
    let connecting = taking(Duration::from_secs(2), options.connect("cluster:(fake://a,fake://b)"));
    let (connection, peer) = tokio::join!(connecting, network.accept_login());
    assert_eq!(connection.unwrap().brokers(), [format!("fake://{}", peer.host)]);

    let error = taking(TIMEOUT, options.connect("cluster:(fake://c,fake://d)")).await.unwrap_err().to_string();
    assert!(error.contains("fake://c: ") && error.contains("fake://d: "), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_broker_that_answers_just_in_time_is_enough() {
    let (mut network, options) = Network::new(ConnectOptions::new());
    let (connection, _peer) = tokio::join!(options.connect("cluster:(fake://a,fake://b)"), async {
        sleep(TIMEOUT - Duration::from_secs(1)).await;
        network.accept_from("a").await
    });
    assert_eq!(connection.unwrap().brokers(), ["fake://a"]);
}

#[tokio::test(start_paused = true)]
async fn a_second_close_ends_by_its_own_deadline() {
    let Pair { connection, peers: _silent, network: _network } = Pair::new("").await;
    timeout(MOMENT, connection.close()).await.unwrap_err();
    let outcome = taking(MOMENT, connection.with_timeout(MOMENT).close()).await;
    assert_eq!(verdict(outcome), (ErrorKind::Timeout, Outcome::Unknown));
}

#[tokio::test(start_paused = true)]
async fn one_refused_password_fails_the_start() {
    let (mut network, options) = Network::new(ConnectOptions::new());
    let (connection, _peers) = tokio::join!(options.connect("cluster:(fake://a,fake://b)"), async {
        let (willing, mut strict) = (network.accept_login().await, network.accept().await);
        strict.shake_hands(Duration::ZERO).await;
        let (id, _) = read!(strict, ConnectionInfo);
        strict.refuse(id, ExceptionKind::Security).await;
        (willing, strict)
    });
    assert_eq!(verdict(connection), (ErrorKind::Unauthorized, Outcome::NotDone));
}

#[tokio::test(start_paused = true)]
async fn it_is_interrupted_only_without_any_broker() {
    let mut pair = Pair::new("").await;
    let mut events = pair.connection.events();
    assert!(matches!(events.next().await, Some(Event::Connected { .. })));
    pair.hang_up(0).await;
    assert!(pair.connection.is_connected() && timeout(MOMENT, events.next()).await.is_err());
    pair.hang_up(1).await;
    assert!(matches!(events.next().await, Some(Event::Interrupted { uri, .. }) if uri == "fake://b"));
    assert!(!pair.connection.is_connected());
    pair.bring_back(0).await;
    assert!(matches!(events.next().await, Some(Event::Resumed { uri, .. }) if uri == "fake://a"));
}

#[tokio::test(start_paused = true)]
async fn it_fails_when_every_member_has_given_up() {
    let mut pair = Pair::new("maxReconnectAttempts=0").await;
    pair.hang_up(0).await;
    assert_eq!(pair.connection.brokers(), ["fake://b"]);
    pair.hang_up(1).await;
    assert_eq!(verdict(pair.connection.send("queue", "").await), (ErrorKind::Disconnected, Outcome::NotDone));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_last_handle_says_goodbye_to_every_broker() {
    let Pair { connection, peers, network: _network } = Pair::new("").await;
    drop(connection);
    for mut peer in peers {
        while !peer.read().await.expect("a goodbye should come").response_required {}
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_cluster_does_not_offer_is_refused_at_once() {
    let Pair { connection, mut peers, .. } = Pair::new("").await;
    let id = connection.transaction().send("queue", "").unwrap();
    let errors = [
        connection.temporary_queue().await.unwrap_err(),
        connection.consumer_with("queue", ConsumerOptions::new().exclusive(true)).await.unwrap_err(),
        connection.send("queue", labelled("").with_id(id)).await.unwrap_err(),
        connection.send("temp-queue://x", "").await.unwrap().await.unwrap_err(),
        connection.transaction().send("temp-queue://x", "").unwrap_err(),
        connection.add_uri("fake://c", false).unwrap_err(),
    ];
    for error in errors {
        assert!(error.outcome() == Outcome::NotDone && error.to_string().starts_with("a cluster "), "{error}");
    }
    for peer in &mut peers {
        peer.assert_quiet().await;
    }
}
