//! Standing by, taking over, being deposed, and standing by again.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use towline_testbed::{Broker, Kind, PATIENCE, Postgres, Proxy, ZooKeeper};

use super::{ENDLESS_LEASE, SHORT_LEASE, STEADY_LEASE, assert_stands_by, await_that, is_ready, on_database, stand_by};

/// A STOMP client that shows every byte that it gets.
struct Client(TcpStream);

impl Client {
    fn connect(broker: &Broker) -> Self {
        let mut client = Self(TcpStream::connect(broker.stomp_address()).unwrap());
        client.0.set_read_timeout(Some(PATIENCE)).unwrap();
        client.post("CONNECT\naccept-version:1.2\nhost:test\n\n");
        assert!(client.next().starts_with("CONNECTED"));
        client
    }

    fn post(&mut self, frame: &str) {
        self.0.write_all(format!("{frame}\0").as_bytes()).unwrap();
    }

    /// The next frame, or whatever came before the connection ended.
    fn next(&mut self) -> String {
        let (mut frame, mut byte) = (Vec::new(), [0]);
        loop {
            match self.0.read(&mut byte) {
                Ok(1) if byte != [0] => frame.push(byte[0]),
                Err(error) if error.kind() != ErrorKind::ConnectionReset => panic!("{error}"),
                _ => return String::from_utf8(frame).unwrap().trim_start().to_owned(),
            }
        }
    }

    fn post_order(&mut self, body: &str) {
        self.post(&format!("SEND\ndestination:/queue/orders\npersistent:true\nreceipt:1\n\n{body}"));
    }
}

fn send(broker: &Broker, body: &str) {
    let mut client = Client::connect(broker);
    client.post_order(body);
    assert!(client.next().starts_with("RECEIPT"));
}

/// The body of the first order, which stays in its queue.
fn first_order(broker: &Broker) -> String {
    let mut client = Client::connect(broker);
    client.post("SUBSCRIBE\nid:1\ndestination:/queue/orders\nack:client\n\n");
    client.next().split_once("\n\n").unwrap().1.to_owned()
}

fn await_ready(broker: &Broker) {
    await_that(|| is_ready(broker));
}

fn new_store() -> (String, String) {
    let group = Postgres::shared().new_group();
    (Postgres::shared().url(&group), group)
}

#[test]
fn a_clean_stop_hands_over_to_a_standby_that_has_reloaded() {
    let (url, _) = new_store();
    let holder = on_database(&url, ENDLESS_LEASE).start();
    let standby = stand_by(on_database(&url, ENDLESS_LEASE).config(""));
    assert_stands_by(&standby);
    assert!(standby.reload("[limits]\nmax-connections = 1"));
    stand_by(on_database(&url, ENDLESS_LEASE)).stop();

    send(&holder, "kept");
    holder.stop();
    await_ready(&standby);
    let mut client = Client::connect(&standby);
    client.post("SUBSCRIBE\nid:1\ndestination:/queue/orders\n\n");
    assert!(client.next().ends_with("\n\nkept"));
    let mut second = Client(TcpStream::connect(standby.stomp_address()).unwrap());
    second.post("CONNECT\n\n");
    assert!(second.next().contains("the limit of 1 connections"));
    assert!(!standby.log().contains(Postgres::PASSWORD));
}

#[test]
fn a_standby_takes_over_a_shared_folder() {
    let data = tempfile::tempdir().unwrap();
    let flags = ["--standby", "--data", data.path().to_str().unwrap()];
    let on_folder = || Broker::builder(Kind::Towline).stomp().http().flags(&flags);
    let mut holder = on_folder().start();
    send(&holder, "kept");
    for end in [Broker::kill, Broker::stop] {
        let standby = stand_by(on_folder());
        assert_stands_by(&standby);
        end(&holder);
        await_ready(&standby);
        assert_eq!(first_order(&standby), "kept");
        holder = standby;
    }
}

/// The database's clock jumps, so the holder has no idea. Only the check of the epoch stops it.
#[test]
fn a_holder_that_does_not_know_it_is_deposed_stores_and_confirms_nothing() {
    let (url, group) = new_store();
    let deposed = on_database(&url, ENDLESS_LEASE).start();
    // Only a group's first tenure writes unasked. So both of the next stay at step 0, and differ only in their epoch.
    deposed.stop();
    deposed.restart();
    let mut client = Client::connect(&deposed);
    Postgres::shared().sql(&group, "UPDATE lease SET expires = now()");
    let holder = on_database(&url, ENDLESS_LEASE).start();

    client.post_order("late");
    assert_eq!(client.next(), "");
    deposed.await_log("standing by");
    assert_stands_by(&deposed);
    assert_eq!(Postgres::shared().sql(&group, "SELECT epoch, step FROM head"), "3|0");
    send(&holder, "on time");
    assert_eq!(first_order(&holder), "on time");
}

#[test]
fn a_thawed_holder_says_nothing_more() {
    let (url, _) = new_store();
    let frozen = on_database(&url, STEADY_LEASE).start();
    let mut clients = [(); 8].map(|()| Client::connect(&frozen));
    frozen.freeze();
    let holder = on_database(&url, ENDLESS_LEASE).start();
    // Answering these needs no store.
    for client in &mut clients {
        client.post("SUBSCRIBE\nid:1\ndestination:/topic/news\nreceipt:1\n\n");
    }
    frozen.thaw();
    assert_eq!(clients.map(|mut client| client.next()), [""; 8]);
    frozen.await_log("standing by");
    holder.stop();
    await_ready(&frozen);
}

#[test]
fn a_holder_that_is_stuck_in_a_commit_drops_its_clients_and_returns_by_itself() {
    let ((_, group), network) = (new_store(), Proxy::start(Postgres::shared().address()));
    let broker = on_database(&Postgres::url_at(network.address(), &group), STEADY_LEASE).start();
    send(&broker, "confirmed");
    let mut client = Client::connect(&broker);
    network.black_hole();
    client.post_order("unconfirmed");
    assert_eq!(client.next(), "");
    await_that(|| !is_ready(&broker));
    network.heal();
    await_ready(&broker);
    assert_eq!(first_order(&broker), "confirmed");
}

#[test]
fn tenures_leave_no_thread_or_socket_behind() {
    let (url, group) = new_store();
    let broker = on_database(&url, ENDLESS_LEASE).start();
    let count = |what| fs::read_dir(format!("/proc/{}/{what}", broker.process_id())).unwrap().count();
    let before = ["fd", "task"].map(count);
    for epoch in 1..=8 {
        let mut consumer = Client::connect(&broker);
        consumer.post("SUBSCRIBE\nid:1\ndestination:/queue/orders\nack:client\n\n");
        send(&broker, "held");
        Postgres::shared().sql(&group, "UPDATE head SET epoch = 0");
        Client::connect(&broker).post_order("refused");
        while !consumer.next().is_empty() {}
        broker.await_log(&format!("as epoch {}", epoch + 1));
        await_ready(&broker);
    }
    await_that(|| count("fd") <= before[0] && count("task") <= before[1] + 1);
}

#[test]
fn the_registry_names_the_holder() {
    let ((url, _), zookeeper) = (new_store(), ZooKeeper::shared());
    let registered = |lease| on_database(&url, lease).flags(&["--registry", &zookeeper.url("/standby")]);
    let await_only = |broker: &Broker| await_that(|| zookeeper.children("/standby") == [broker.address().to_string()]);
    let first = registered(SHORT_LEASE).start();
    await_only(&first);
    first.freeze();
    let second = registered(ENDLESS_LEASE).start();
    first.thaw();
    await_only(&second);
    second.stop();
    await_only(&first);
}

#[test]
fn links_follow_the_holder() {
    let ((url, group), far) = (new_store(), Broker::builder(Kind::Towline).stomp().start());
    let linked = |network: &Proxy| {
        let config = format!(
            "[[federation]]\nname = 'sites'\n\
             [[federation.upstream]]\nname = 'far'\nurl = '{}'\npolicies = ['orders']\n\
             [[federation.queue-policy]]\nname = 'orders'\ninclude = ['orders']\ndrain = true",
            network.url()
        );
        on_database(&url, ENDLESS_LEASE).config(&config)
    };
    let networks = [(); 2].map(|()| Proxy::start(far.address()));
    let first = linked(&networks[0]).start();
    let second = stand_by(linked(&networks[1]));
    send(&far, "one");
    assert_eq!(first_order(&first), "one");
    assert_eq!(networks[1].connections(), 0);

    Postgres::shared().sql(&group, "UPDATE lease SET expires = now()");
    await_ready(&second);
    // The first finds out when it next writes.
    if let Ok(stream) = TcpStream::connect(first.stomp_address()) {
        _ = (&stream).write_all(b"CONNECT\n\n\0SEND\ndestination:/queue/late\npersistent:true\n\n\0");
        first.await_log("standing by");
    }
    networks[0].await_disconnection();

    send(&far, "two");
    let mut client = Client::connect(&second);
    client.post("SUBSCRIBE\nid:1\ndestination:/queue/orders\n\n");
    assert_eq!([(); 2].map(|()| client.next().split_once("\n\n").unwrap().1.to_owned()), ["one", "two"]);
}
