//! Brokers and clients that meet through a real ZooKeeper.

use std::io::Write;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use towline_client::transport::Tls;
use towline_client::{ConnectOptions, Connection};
use towline_testbed::{Broker, Certificates, Kind, PATIENCE, Port, Proxy, ZooKeeper};

use crate::run::{drain, numbers, piped, start, towline};

fn join(registry: &str) -> Broker {
    let broker = Broker::builder(Kind::Towline).flags(&["--registry", registry]).start();
    broker.await_log("announced as");
    broker
}

/// A broker that clients reach through a proxy.
fn join_by_proxy(registry: &str) -> (Broker, Proxy) {
    let broker = Broker::start(Kind::Towline);
    let proxy = Proxy::start(broker.address());
    let (_, path) = registry.rsplit_once('/').unwrap();
    let entry = json!({ "version": 1, "url": proxy.url() });
    ZooKeeper::shared().put(&format!("/{path}/{}", proxy.address()), &entry.to_string());
    (broker, proxy)
}

fn stop(broker: &Broker) {
    kill_process(Pid::from_raw(broker.process_id() as i32).unwrap(), Signal::TERM).unwrap();
    broker.await_log("stopped");
}

async fn connect(url: &str) -> Connection {
    ConnectOptions::new().timeout(PATIENCE).connect(url).await.unwrap()
}

/// A cluster reports no event for one broker among several, so this looks again and again.
async fn await_brokers(connection: &Connection, count: usize) {
    let reached = async {
        while connection.brokers().len() != count {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, reached).await.unwrap_or_else(|_| panic!("connected to {:?}", connection.brokers()));
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort_by_cached_key(|line| line.parse::<usize>().unwrap());
    lines
}

#[test]
fn messages_reach_all_three_brokers_once_while_one_restarts_and_another_joins() {
    let registry = ZooKeeper::shared().url("/restarts");
    let (steady, restless) = (join(&registry), join(&registry));
    let mut sender = start(&["send", &format!("cluster:({registry})"), "orders", "--timeout", "2m"]);
    let mut sent = Vec::new();
    // Each part is several times what the pipe and the sender's buffers hold, so sends are in flight when this returns.
    let mut feed = || {
        let part: Vec<_> = (sent.len()..sent.len() + 3000).map(|number| format!("{number:0>400}")).collect();
        sender.stdin().write_all((part.join("\n") + "\n").as_bytes()).unwrap();
        sent.extend(part);
    };
    feed();
    restless.restart();
    restless.await_log("announced as");
    feed();
    let newcomer = join(&registry);
    feed();
    stop(&restless);
    restless.restart();
    feed();
    feed();
    let ended = sender.finish();
    assert!(ended.stderr.contains("connection interrupted"), "{}", ended.stderr);
    ended.succeeded();

    let held = [&steady, &restless, &newcomer].map(|broker| drain(&broker.url(), "orders"));
    assert!(held.iter().all(|lines| !lines.is_empty()), "{:?}", held.each_ref().map(Vec::len));
    let arrived = sorted(held.concat());
    assert_eq!(arrived.iter().zip(&sent).find(|(arrived, sent)| arrived != sent), None);
    assert_eq!(arrived.len(), sent.len());
}

#[test]
fn send_stops_at_a_failed_line_while_an_earlier_one_is_in_doubt() {
    let [mute, steady] = [(); 2].map(|()| Broker::start(Kind::Towline));
    let proxy = Proxy::start(mute.address());
    let url = format!("cluster:({},{})?nested.wireFormat.maxFrameSize=5000", proxy.url(), steady.url());
    let mut sender = start(&["send", &url, "orders", "--in-flight", "2", "--timeout", "6s"]);
    sender.stdin().write_all(b"ready\nready\n").unwrap();
    proxy.await_forwarded(b"ready");
    proxy.lose_replies();
    let rest = ["in doubt\n".repeat(2), "x".repeat(10_000), "\nlate".repeat(100)].concat();
    sender.stdin().write_all(rest.as_bytes()).unwrap();
    sender.finish().failed(1, &["confirmed before it"]);
    let stored = drain(&steady.url(), "orders");
    assert!(stored.iter().filter(|line| *line == "late").count() < 50, "{stored:?}");
}

#[test]
fn receive_reads_every_broker_and_one_that_joins_later() {
    let registry = ZooKeeper::shared().url("/receive");
    let (brokers, url) = ([join(&registry), join(&registry)], format!("cluster:({registry})"));
    let lines = numbers(300);
    piped(lines[..200].join("\n"), &["send", &url, "orders"]).succeeded();
    let mut receiver = start(&["receive", &url, "orders", "--count", "300"]);
    let mut received: Vec<_> = (0..200).map(|_| receiver.line()).collect();
    let late = join(&registry);
    piped(lines[200..].join("\n"), &["send", &late.url(), "orders"]).succeeded();
    received.extend(receiver.finish().succeeded().lines().map(Into::into));
    assert_eq!(sorted(received), lines);
    assert!(brokers.iter().chain([&late]).all(|broker| drain(&broker.url(), "orders").is_empty()));

    let report: Value = towline(&["perf", &url, "--duration", "300ms", "--json"]).succeeded().parse().unwrap();
    assert!(report["received_per_second"].as_f64().unwrap() > 0.0, "{report}");
    towline(&["receive", &url, "topic://news", "--durable", "mine"]).failed(2, &["a broker that joins would drop"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_send_in_doubt_outwaits_its_brokers_absence_from_the_registry_and_then_dialling_stops() {
    let (zookeeper, registry) = (ZooKeeper::shared(), ZooKeeper::shared().url("/doubt"));
    let (leaver, proxy) = join_by_proxy(&registry);
    let connection = connect(&format!("cluster:({registry})?linger=0")).await;
    proxy.lose_replies();
    let confirmation = connection.send("orders", "in doubt").await.unwrap();
    proxy.await_forwarded(b"in doubt");
    proxy.close();
    await_brokers(&connection, 0).await;

    zookeeper.delete(&format!("/doubt/{}", proxy.address()));
    let other = join(&registry);
    connection.send("orders", "free").await.unwrap().await.unwrap();
    proxy.heal();
    confirmation.await.unwrap();
    proxy.await_disconnection();
    await_brokers(&connection, 1).await;
    assert_eq!(connection.brokers(), [other.url()]);
    assert_eq!([drain(&leaver.url(), "orders"), drain(&other.url(), "orders")], [["in doubt"], ["free"]]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_follows_its_entry_to_another_scheme() {
    let (zookeeper, registry) = (ZooKeeper::shared(), ZooKeeper::shared().url("/scheme"));
    let (_steady, changed) = (join(&registry), Broker::start(Kind::Towline));
    let list = |url: String| zookeeper.put("/scheme/changed", &json!({ "version": 1, "url": url }).to_string());
    let proxy = Proxy::start(changed.address());
    proxy.close();
    list(format!("ssl://{}", proxy.address()));
    let roots = Tls::new().trust_pem(&std::fs::read(Certificates::generate().roots()).unwrap()).unwrap();
    let options = ConnectOptions::new().timeout(PATIENCE).tls(roots);
    let connection = options.connect(&format!("cluster:({registry})")).await.unwrap();
    list(proxy.url());
    // TLS that reached the plain port would end the member, so a later entry has to show that the change was seen.
    let _later = join(&registry);
    await_brokers(&connection, 2).await;
    proxy.heal();
    await_brokers(&connection, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn discovery_fails_over_to_a_broker_that_joined_later() {
    let registry = ZooKeeper::shared().url("/discovery");
    let first = join(&registry);
    let connection = connect(&format!("discovery:({registry})?maxReconnectDelay=100")).await;
    connection.send("orders", "1").await.unwrap().await.unwrap();
    let second = join(&registry);
    assert_eq!(drain(&first.url(), "orders"), ["1"]);
    first.kill();
    connection.send("orders", "2").await.unwrap().await.unwrap();
    assert_eq!((connection.brokers(), drain(&second.url(), "orders")), (vec![second.url()], vec!["2".into()]));
}

#[tokio::test(flavor = "multi_thread")]
async fn brokers_and_clients_ride_out_an_expired_session_and_zookeepers_absence() {
    let zookeeper = ZooKeeper::start();
    let registry = zookeeper.url("/towline");
    let brokers = [join(&registry), join(&registry)];
    let connection = connect(&format!("cluster:({registry})")).await;
    let entry = format!("/towline/{}", brokers[0].address());
    let first_session = zookeeper.owner(&entry).unwrap();
    zookeeper.expire_sessions();
    brokers.iter().for_each(|broker| broker.await_log("in ZooKeeper again"));
    assert_ne!(zookeeper.owner(&entry).unwrap(), first_session);

    zookeeper.kill();
    brokers[1].await_log("lost the connection to ZooKeeper");
    zookeeper.restart();
    let _late = join(&registry);
    await_brokers(&connection, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn while_zookeeper_is_away_clients_go_on_with_the_last_list_and_a_broker_still_stops() {
    let network = Proxy::start(ZooKeeper::shared().address());
    let registry = format!("zookeeper://{}/away", network.address());
    let brokers = [join(&ZooKeeper::shared().url("/away")), join(&registry)];
    let connection = connect(&format!("cluster:({registry})?linger=0")).await;
    await_brokers(&connection, 2).await;
    network.close();
    brokers[0].kill();
    await_brokers(&connection, 1).await;
    brokers[0].restart();
    await_brokers(&connection, 2).await;
    for line in numbers(10) {
        connection.send("orders", line).await.unwrap().await.unwrap();
    }
    assert_eq!(brokers.each_ref().map(|broker| drain(&broker.url(), "orders").len()), [5, 5]);
    stop(&brokers[1]);
    assert!(brokers[1].log().contains("cannot withdraw"), "{}", brokers[1].log());
}

#[test]
fn a_broker_writes_its_entry_and_withdraws_it_in_a_clean_stop() {
    let zookeeper = ZooKeeper::shared();
    let flags = ["--registry", &zookeeper.url("/entry/deep"), "--advertise", "ssl://east.test:7", "--name", "\"east\""];
    let broker = Broker::builder(Kind::Towline).flags(&flags).start();
    broker.await_log("announced as ssl://east.test:7");
    let entry: Value = zookeeper.data("/entry/deep/east.test:7").unwrap().parse().unwrap();
    assert_eq!(entry, json!({ "version": 1, "name": "\"east\"", "url": "ssl://east.test:7" }));
    stop(&broker);
    assert!(broker.log().contains("withdrawn from") && zookeeper.children("/entry/deep").is_empty());
}

#[test]
fn malformed_entries_are_skipped_with_a_warning() {
    let (zookeeper, registry) = (ZooKeeper::shared(), ZooKeeper::shared().url("/malformed"));
    let broker = join(&registry);
    let entries = [
        ("{", "it is not JSON"),
        (r#"{"url": "tcp://127.0.0.1:1"}"#, "it has no `version`"),
        (r#"{"version": 2, "url": "tcp://127.0.0.1:1"}"#, "it has version 2"),
        (r#"{"version": 1}"#, "it has no `url`"),
        (r#"{"version": 1, "url": "tcp://127.0.0.1"}"#, "has no port"),
        (r#"{"version": 1, "url": "ssl://127.0.0.1:1?verifyHostName=false"}"#, "is not just tcp://host:port"),
    ];
    for (number, (entry, _)) in entries.iter().enumerate() {
        zookeeper.put(&format!("/malformed/{number}"), entry);
    }
    for scheme in ["cluster", "discovery"] {
        let ended = towline(&["send", &format!("{scheme}:({registry})"), "orders", scheme]);
        assert!(entries.iter().all(|(_, cause)| ended.stderr.matches(cause).count() == 1), "{}", ended.stderr);
        ended.succeeded();
    }
    assert_eq!(drain(&broker.url(), "orders"), ["cluster", "discovery"]);
}

#[test]
fn a_registry_that_is_unreachable_or_empty_at_the_start_is_an_error_by_the_deadline() {
    let (port, listener, data) = (Port::reserve(), Port::reserve(), tempfile::tempdir().unwrap());
    let (registry, refused) = (format!("zookeeper://{}/x", port.address()), format!("{}: Conn", port.address()));
    let (listener, data) = (listener.address().to_string(), data.path().to_str().unwrap());
    let broker = start(&["serve", "--registry", &registry, "--openwire", &listener, "--data", data]);
    for scheme in ["cluster", "discovery"] {
        let url = format!("{scheme}:({registry})");
        towline(&["send", &url, "orders", "1", "--timeout", "3s"]).failed(1, &["cannot reach ZooKeeper", &refused]);
    }
    let empty = format!("cluster:({})", ZooKeeper::shared().url("/empty"));
    towline(&["send", &empty, "orders", "1", "--timeout", "3s"]).failed(1, &["no broker is listed in zookeeper://"]);
    broker.finish().failed(1, &["cannot reach ZooKeeper", &refused]);
}

#[test]
fn wrong_flags_and_urls_are_refused_before_anything_starts() {
    let registry = format!("zookeeper://{}/x", Port::reserve().address());
    let serve = |flags: &[&str], cause| towline(&[&["serve"], flags].concat()).failed(2, &[cause]);
    serve(&["--registry", &registry, "--openwire", "0.0.0.0:61616", "--allow-anonymous"], "give --advertise");
    serve(&["--registry", &registry, "--advertise", "tcp://0.0.0.0:61616"], "wildcard address");
    serve(&["--registry", &registry, "--advertise", "host:61616"], "not a URI like");
    serve(&["--registry", &registry, "--advertise", "tcp://host:61616?trace=true"], "no path or options");
    serve(&["--registry", registry.trim_end_matches("/x")], "needs a path");
    serve(&["--registry", "127.0.0.1:2181"], "not a ZooKeeper URL");
    serve(&["--advertise", "tcp://host:61616"], "needs --registry");

    let send = |url: String, cause| towline(&["send", &url, "orders", "1"]).failed(2, &[cause]);
    send(format!("cluster:({registry}?linger=1)"), "options follow the parenthesis");
    send(format!("cluster:({registry})?nested.keepAlve=true"), "did you mean `keepAlive`?");
    send(format!("discovery:({})", registry.trim_end_matches("/x")), "needs the path");
}
