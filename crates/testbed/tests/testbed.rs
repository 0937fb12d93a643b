//! The test bed itself, proved with Java's client so that a failure elsewhere is not its fault.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use towline_testbed::{Broker, Kind, PATIENCE, Proxy, Traffic, java};

fn samples_survive_a_kill(kind: Kind) {
    let broker = Broker::start(kind);
    java::send_samples(&broker.url(), "samples", false);
    java::send_samples(&broker.url(), "samples", true);
    broker.kill();
    assert!(TcpStream::connect(broker.address()).is_err());
    broker.restart();
    java::check_samples(&broker.url(), "samples");
    java::check_samples(&broker.url(), "samples");
}

#[test]
fn samples_survive_a_kill_of_towline() {
    samples_survive_a_kill(Kind::Towline);
}

#[test]
fn samples_survive_a_kill_of_classic() {
    samples_survive_a_kill(Kind::Classic);
}

#[test]
fn samples_survive_a_kill_of_artemis() {
    samples_survive_a_kill(Kind::Artemis);
}

#[test]
fn a_wrong_sample_is_named() {
    let url = Broker::shared(Kind::Towline).url();
    java::send_samples(&format!("{url}?jms.disableTimeStampsByDefault=true"), "wrong", false);
    let differences = java::differences(&url, "wrong").unwrap();
    assert!(differences.contains("text: time to live should be Long 3600000, but is "), "{differences}");
}

#[test]
fn the_proxy_loses_and_cuts() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Proxy::start(listener.local_addr().unwrap());
    let mut client = TcpStream::connect(proxy.address()).unwrap();
    let mut server = listener.accept().unwrap().0;

    proxy.lose_replies();
    client.write_all(b"request").unwrap();
    server.write_all(b"reply").unwrap();
    proxy.await_forwarded(b"request");
    proxy.await_lost(b"reply");
    proxy.black_hole();
    client.write_all(b"more").unwrap();
    proxy.await_lost(b"more");
    proxy.heal();

    for (mut stream, expected) in [(client, ""), (server, "request")] {
        let mut received = String::new();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.read_to_string(&mut received).unwrap();
        assert_eq!(received, expected);
    }
    assert_eq!(proxy.connections(), 1);
}

#[test]
fn the_proxy_delays_each_way_and_counts() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let delay = Duration::from_millis(25);
    let proxy = Proxy::with_delay(listener.local_addr().unwrap(), delay);
    let mut client = TcpStream::connect(proxy.address()).unwrap();
    let mut server = listener.accept().unwrap().0;

    let began = Instant::now();
    client.write_all(b"request").unwrap();
    server.read_exact(&mut [0; 7]).unwrap();
    server.write_all(b"reply").unwrap();
    drop(server);
    let mut reply = String::new();
    client.read_to_string(&mut reply).unwrap();
    assert_eq!(reply, "reply");
    assert!(began.elapsed() >= 2 * delay);
    assert_eq!(proxy.traffic(), Traffic { requests: 7, replies: 5 });
}
