use std::io::Read;
use std::net::Shutdown;

use crate::peer::{SHARED, Server};

#[test]
fn connected_states_the_terms() {
    let mut peer = SHARED.socket();
    peer.post("STOMP\naccept-version:1.0,1.1\nheart-beat:90000, 60000\nclient-id:a\\cb\nrequest-id:7", "");
    let connected = peer.next();
    let terms = ["version", "heart-beat", "session", "response-id"].map(|name| connected.get(name).unwrap());
    assert_eq!(terms, ["1.1", "60000,90000", "a:b", "7"]);
}

#[test]
fn a_bad_first_frame_is_told_why_and_closed() {
    let _owner = SHARED.connect_with("client-id:taken");
    for (head, cause) in [
        ("CONNECT\naccept-version:2.0", "the versions are 1.0, 1.1 and 1.2"),
        ("CONNECT\nheart-beat:1000", "must be two numbers"),
        ("CONNECT\nclient-id:taken", "taken"),
        ("SEND\ndestination:early", "the first frame must be CONNECT"),
        ("SEND\ncontent-length:70000", "the limit of 65536 bytes"),
    ] {
        let mut peer = SHARED.socket();
        peer.ask(head, "").assert_error(cause);
        peer.assert_closed();
    }
}

#[test]
fn the_broker_beats_and_drops_a_client_that_does_not() {
    let mut listener = SHARED.connect_with("accept-version:1.2\nheart-beat:0,20");
    let mut beats = [0; 4];
    listener.socket.read_exact(&mut beats).unwrap();
    assert_eq!(&beats, b"\n\n\n\n");
    SHARED.connect_with("accept-version:1.2\nheart-beat:20,0").assert_closed();
    SHARED.connect_with(&format!("heart-beat:{0},{0}", i64::MAX)).disconnect();
}

#[test]
fn a_script_that_writes_everything_and_stops_gets_its_receipts() {
    let mut peer = SHARED.socket();
    peer.write(
        "CONNECT\n\n\0SEND\ndestination:piped\npersistent:true\nreceipt:1\n\nwhole\0SEND\ndestination:piped\n\ncut",
    );
    peer.socket.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!([peer.next().command, peer.next().command], ["CONNECTED", "RECEIPT"]);
    peer.assert_closed();
    assert_eq!(SHARED.drain("piped"), ["whole"]);
}

#[test]
fn frames_before_a_reset_are_handled() {
    let (mut peer, mut reader) = (SHARED.socket(), SHARED.connect());
    peer.post("CONNECT\naccept-version:1.2", "");
    // Closing on the unread answer is a reset. The browser keeps the last frame waiting until a write has failed.
    peer.socket.get_ref().peek(&mut [0]).unwrap();
    peer.write(concat!(
        "SEND\ndestination:reset\npersistent:true\nreceipt:1\n\nfirst\0",
        "SUBSCRIBE\nid:1\ndestination:reset\nbrowser:true\n\n\0SEND\ndestination:reset\n\nlast\0",
    ));
    drop(peer);
    reader.subscribe("reset", "id:1");
    reader.expect(["first", "last"]);
}

#[test]
fn receipts_mean_on_disk() {
    let server = Server::start();
    let mut peer = server.connect_with("accept-version:1.2\nclient-id:keeper");
    peer.send("/queue/kept", &["acknowledged", "left"]);
    peer.subscribe("/queue/kept", "id:1\nack:client");
    let [first, _] = peer.expect(["acknowledged", "left"]);
    peer.ack(&first);
    peer.subscribe("/topic/kept", "id:2\nactivemq.subscriptionName:inbox");
    server.restart();

    assert_eq!(server.drain("/queue/kept"), ["left"]);
    let mut peer = server.connect_with("accept-version:1.2\nclient-id:keeper");
    peer.send("/topic/kept", &["news"]);
    peer.subscribe("/topic/kept", "id:2\nactivemq.subscriptionName:inbox");
    peer.expect(["news"]);
}
