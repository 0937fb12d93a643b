use std::io::Write;
use std::thread;
use std::time::Instant;

use towline_openwire::{Frame, KeepAliveInfo};
use towline_testbed::{Broker, Kind};

use crate::broker::PATIENCE;
use crate::clients::{Client, OpenWire, Stomp, assert_refused, over_both_protocols, start, users};
use crate::peer::{Peer, connection};

over_both_protocols!(only_those_whose_login_has_become_invalid_are_dropped, rights_change_under_open_connections);

fn only_those_whose_login_has_become_invalid_are_dropped<C: Client>() {
    let kept = users(&["kept"]);
    let broker = start(&format!("allow-anonymous = true\n{kept}{}", users(&["rehashed", "changed", "removed"])));
    let staying = ["kept", "rehashed"].map(|user| C::of(&broker, user));
    let leaving = ["changed", "removed", ""].map(|user| C::of(&broker, user));
    assert_refused(C::log_in(&broker, "added", "added secret"), "wrong");

    let changed = format!("[[user]]\nname = 'changed'\npassword-hash = '{}'", Broker::hash("another"));
    assert!(broker.reload(&format!("{kept}{}{changed}", users(&["rehashed", "added"]))));
    staying.into_iter().for_each(|mut client| client.send("orders", "hello").unwrap());
    leaving.into_iter().for_each(|mut client| assert_refused(client.receive(), "login is no longer valid"));
    assert_refused(C::log_in(&broker, "changed", "changed secret"), "wrong");
    C::log_in(&broker, "changed", "another").unwrap();
    C::of(&broker, "added");
}

#[test]
fn an_endless_frame_does_not_outlast_its_login() {
    let (broker, config) = (start(""), users(&["shop"]));
    let mut peer = Peer::greet(broker.address());
    peer.call(connection("anonymous"));
    let mut head = peer.encode(&Frame::request(1, KeepAliveInfo {}));
    head[..4].copy_from_slice(&i32::MAX.to_be_bytes());
    peer.write(&head);
    let trickle = thread::spawn(move || {
        let began = Instant::now();
        while peer.socket.write_all(&[0]).is_ok() {
            assert!(began.elapsed() < PATIENCE, "it is still connected");
        }
    });
    broker.await_log("over the limit");
    assert!(broker.reload(&config));
    trickle.join().unwrap();
}

fn rights_change_under_open_connections<C: Client>() {
    let only = |queue| format!("grant = [{{ destination = '{queue}', read = '*', write = '*', admin = '*' }}]");
    let broker = start(&only("old"));
    let mut client = C::of(&broker, "");
    client.subscribe("old").unwrap();
    assert_refused(client.send("new", "hello"), "not authorized");

    assert!(broker.reload(&only("new")));
    assert_refused(client.receive(), "not authorized to read");
    assert_refused(client.send("old", "hello"), "not authorized to write");
    client.subscribe("new").unwrap();
    client.send("new", "hello").unwrap();
    assert_eq!(client.receive().unwrap().text, "hello");
}

#[test]
fn policies_routes_and_limits_are_applied_and_the_rest_is_named() {
    let broker = start("name = 'east'");
    let mut client = Stomp::of(&broker, "");
    assert!(broker.reload(
        "name = 'west'
        store-limit = '1GiB'
        limits.max-connections = 1
        composite = [{ destination = 'in', forward = [{ destination = 'out' }] }]
        policy = [{ destination = 'small', memory-limit = '1KiB', when-full = 'fail' }]"
    ));
    assert!(broker.log().contains("need a restart: name, store-limit\n"), "{}", broker.log());
    assert_refused(OpenWire::log_in(&broker, "", ""), "the limit of 1 connections");
    client.send("small", &"x".repeat(2000)).unwrap();
    assert_refused(client.send("small", "more"), "limit");
    client.send("in", "forwarded").unwrap();
    client.subscribe("out").unwrap();
    assert_eq!(client.receive().unwrap().text, "forwarded");
}

#[test]
fn a_failed_reload_changes_nothing() {
    let broker = start(&users(&["shop"]));
    let mut client = OpenWire::of(&broker, "shop");
    assert!(!broker.reload(&format!("grant = []\n{}[[policy]]\ndestinaton = 'a'", users(&["clerk"]))));
    broker.await_log("did you mean `destination`?");
    client.send("orders", "hello").unwrap();
    assert_refused(OpenWire::log_in(&broker, "clerk", "clerk secret"), "wrong");
}

#[test]
fn with_no_file_a_hangup_is_logged_and_survived() {
    let broker = Broker::start(Kind::Towline);
    assert!(!broker.reload(""));
    OpenWire::of(&broker, "").send("orders", "hello").unwrap();
}
