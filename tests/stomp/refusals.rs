use crate::peer::SHARED;

#[test]
fn a_frame_that_makes_no_sense_is_refused_and_the_connection_goes_on() {
    let long_reply = format!("SEND\ndestination:q\nreply-to:/queue/q{}", ",/temp-topic/t".repeat(700));
    let mut peer = SHARED.connect();
    peer.request("BEGIN\ntransaction:open", "");
    for (head, cause) in [
        ("CONNECT", "already connected"),
        ("SEND", "the header destination is missing"),
        ("SEND\ndestination:/queue/", "needs a name"),
        ("SEND\ndestination:q\nexpires:soon", "expires is \"soon\""),
        ("SEND\ndestination:q\n:value", "a header has no name"),
        ("SEND\ndestination:q\namq-msg-type:map", "must be text or bytes"),
        ("SEND\ndestination:q\nAMQ_SCHEDULED_CRON:daily", "AMQ_SCHEDULED_CRON"),
        (&long_reply, "that OpenWire can carry"),
        ("SUBSCRIBE\ndestination:q", "the header id is missing"),
        ("SUBSCRIBE\nid:1\ndestination:q\nactivemq.subscriptionName:n", "needs a topic"),
        ("SUBSCRIBE\nid:1\ndestination:/topic/t\nbrowser:true", "only queues"),
        ("UNSUBSCRIBE\nid:1", "no such subscription"),
        ("ACK\nmessage-id:1", "the header id is missing"),
        ("BEGIN\ntransaction:open", "has already begun"),
        ("COMMIT\ntransaction:other", "has not begun"),
    ] {
        peer.ask(head, "").assert_error(cause);
    }
    peer.disconnect();
}

#[test]
fn version_1_0_can_neither_reject_nor_browse() {
    let mut peer = SHARED.connect_with("accept-version:1.0");
    peer.ask("NACK\nmessage-id:1", "").assert_error("needs STOMP 1.1");
    peer.ask("SUBSCRIBE\ndestination:q\nbrowser:true", "").assert_error("needs STOMP 1.1");
}

#[test]
fn a_frame_that_cannot_be_read_ends_the_connection_after_the_earlier_answers() {
    for (command, rest, cause) in [
        ("PUBLISH", "\n".to_owned(), "\"PUBLISH\" is not a STOMP command"),
        ("SEND", "content-length:200000000\n\n".into(), "the limit of 104857600 bytes"),
        ("SEND", "content-length:1\n\né".into(), "must count bytes"),
        ("SEND", "x".repeat(1 << 20), "the limit of 10240 bytes"),
        ("SEND", "a:b\n".repeat(1000), "the limit of 1000 headers"),
    ] {
        let mut peer = SHARED.connect();
        peer.write(format!("SEND\ndestination:before\npersistent:true\nreceipt:1\n\n\0{command}\nreceipt:2\n{rest}"));
        assert_eq!(peer.next().command, "RECEIPT");
        let error = peer.next();
        error.assert_error(cause);
        assert_eq!(error.get("receipt-id"), Some("2"));
        peer.assert_closed();
    }
}

#[test]
fn a_client_that_takes_its_receipts_late_gets_them_all() {
    let (mut peer, id) = (SHARED.connect(), "r".repeat(10_000));
    let mut writer = peer.socket.get_ref().try_clone().unwrap();
    let frames = format!("SEND\ndestination:/topic/void\nreceipt:{id}\n\n\0").repeat(2000);
    let writing = std::thread::spawn(move || std::io::Write::write_all(&mut writer, frames.as_bytes()));
    (0..2000).for_each(|_| assert_eq!(peer.next().get("receipt-id"), Some(&*id)));
    writing.join().unwrap().unwrap();
}
