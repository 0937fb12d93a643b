use std::io::{Read, Write};
use std::time::Instant;

use towline_openwire::{Command, Frame, KeepAliveInfo};

use crate::broker::PATIENCE;
use crate::clients::{Client, Stomp, assert_refused, dial, over_both_protocols, start};
use crate::peer::{Peer, connection};

over_both_protocols!(
    frames_are_small_before_login_and_bounded_after,
    a_connection_past_the_limit_is_told_and_gets_in_once_there_is_room,
    strangers_push_out_each_other_and_keep_nobody_out,
    a_stranger_has_a_deadline,
    the_cores_limits_are_named,
);

fn frames_are_small_before_login_and_bounded_after<C: Client>() {
    let broker = start("limits = { max-frame-size = '8KiB', max-frame-size-before-login = '1KiB' }");
    let mut client = C::of(&broker, "");
    client.send("orders", &"x".repeat(4000)).unwrap();
    assert_refused(client.send("orders", &"x".repeat(9000)), "8192");

    // Too long for OpenWire, whose size these first bytes are, as well as for STOMP.
    let stranger = if C::address(&broker) == broker.address() { "\0\0\x07\0" } else { "CONNECT\nlogin:" };
    let mut socket = dial(C::address(&broker));
    socket.write_all(format!("{stranger}{}", "x".repeat(2000)).as_bytes()).unwrap();
    broker.await_log("limit of 1024");
}

fn a_connection_past_the_limit_is_told_and_gets_in_once_there_is_room<C: Client>() {
    let broker = start("limits.max-connections = 2");
    let (mut first, second) = (Stomp::of(&broker, ""), C::of(&broker, ""));
    assert_refused(C::log_in(&broker, "", ""), "the limit of 2 connections");
    first.send("orders", "still served").unwrap();
    drop(second);
    assert!((0..10_000).any(|_| C::log_in(&broker, "", "").is_ok()));
}

#[test]
fn a_client_that_returns_at_the_limit_takes_the_place_of_its_lost_connection() {
    let broker = start("limits.max-connections = 1");
    let mut peers = [(); 3].map(|()| Peer::greet(broker.address()));
    let [lost, returned, other] = &mut peers;
    lost.call(connection("failover"));
    returned.call(connection("failover"));
    broker.await_log("has connected again");
    other.write(&other.encode(&Frame::request(1, connection("other"))));
    assert!(matches!(other.read(), Command::ExceptionResponse(_)));
}

fn strangers_push_out_each_other_and_keep_nobody_out<C: Client>() {
    let broker = start("limits.max-handshakes = 8");
    let (mut member, mut idle_java) = (C::of(&broker, ""), Peer::greet(broker.address()));
    // The echo shows that the broker has taken note of the greeting.
    idle_java.write(&idle_java.encode(&Frame::request(1, KeepAliveInfo {})));
    idle_java.read();
    let mut strangers = Vec::from_iter((0..100).map(|_| dial(C::address(&broker))));
    C::of(&broker, "").send("orders", "a newcomer").unwrap();
    member.send("orders", "a member").unwrap();
    idle_java.call(connection("late"));
    strangers[..90].iter_mut().for_each(|stranger| _ = stranger.read_to_end(&mut Vec::new()).unwrap());
    broker.await_log("the limit of 8 unfinished handshakes");
}

fn a_stranger_has_a_deadline<C: Client>() {
    let broker = start("limits.login-timeout = '200ms'");
    dial(C::address(&broker)).read_to_end(&mut Vec::new()).unwrap();
    broker.await_log("did not log in within 200ms");
}

#[test]
fn keep_alives_do_not_put_off_the_deadline_of_a_lazy_login() {
    let broker = start("limits.lazy-login-timeout = '300ms'");
    let mut peer = Peer::greet(broker.address());
    let keep_alive = peer.encode(&Frame::request(1, KeepAliveInfo {}));
    while peer.socket.write_all(&keep_alive).is_ok() && peer.socket.read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
    broker.await_log("did not log in within 300ms");
}

#[test]
fn a_flood_of_keep_alives_does_not_put_off_the_deadline() {
    let broker = start("limits.lazy-login-timeout = '300ms'");
    let mut peer = Peer::greet(broker.address());
    let flood = peer.encode(&Frame::one_way(KeepAliveInfo {})).repeat(100_000);
    let began = Instant::now();
    while peer.socket.write_all(&flood).is_ok() {
        assert!(began.elapsed() < PATIENCE, "it is still connected");
    }
    broker.await_log("did not log in within 300ms");
}

fn the_cores_limits_are_named<C: Client>() {
    let broker = start("limits = { max-destinations = 2, max-consumers-per-connection = 2 }");
    let mut client = C::of(&broker, "");
    client.subscribe("a").unwrap();
    client.subscribe("b").unwrap();
    assert_refused(client.subscribe("a"), "the limit of 2 consumers");
    assert_refused(client.send("c", "hello"), "the limit of 2");
    client.send("a", "still served").unwrap();
}

#[test]
fn stomp_headers_and_open_transactions_are_counted() {
    let broker = start("limits = { max-stomp-headers = 4, max-transactions-per-connection = 1 }");
    let mut client = Stomp::of(&broker, "");
    client.call("BEGIN\ntransaction:a", "").unwrap();
    assert_refused(client.call("BEGIN\ntransaction:b", ""), "the limit of 1");
    client.call("SEND\ndestination:q\na:1\nb:2", "").unwrap();
    assert_refused(client.call("SEND\ndestination:q\na:1\nb:2\nc:3", ""), "the limit of 4 headers");
}
