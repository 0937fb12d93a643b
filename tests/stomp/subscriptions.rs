use crate::peer::SHARED;

#[test]
fn the_receipt_comes_before_the_first_message() {
    let mut peer = SHARED.connect();
    peer.send("/queue/waiting", &["a"]);
    peer.post("SUBSCRIBE\nid:1\ndestination:/queue/waiting\nreceipt:r", "");
    assert_eq!([peer.next().command, peer.next().command], ["RECEIPT", "MESSAGE"]);
    peer.post("SUBSCRIBE\nid:2\ndestination:/queue/empty\nbrowser:true\nreceipt:r", "");
    assert_eq!(peer.next().command, "RECEIPT");
    assert_eq!(peer.next().get("browser"), Some("end"));
}

#[test]
fn a_browser_sees_past_its_prefetch_and_takes_nothing() {
    let (mut peer, queue) = (SHARED.connect(), "/queue/browsed");
    peer.send(queue, &["a", "b", "c"]);
    peer.subscribe(queue, "id:1\nbrowser:true\nactivemq.prefetchSize:0");
    assert_eq!(peer.expect(["a", "b", "c", ""])[3].get("browser"), Some("end"));
    assert_eq!(SHARED.drain(queue), ["a", "b", "c"]);
}

#[test]
fn a_browser_sees_the_sends_that_were_not_waited_for() {
    let send = "SEND\ndestination:/queue/fresh\npersistent:true\n\nnew\0";
    let browse = "SUBSCRIBE\nid:1\ndestination:/queue/fresh\nbrowser:true\n\n\0";
    let mut peer = SHARED.connect();
    peer.write([send, send, browse].concat());
    peer.expect(["new", "new", ""]);
    peer.write([send, browse].concat());
    peer.expect(["new", "new", "new", ""]);
}

#[test]
fn activemqs_options_decide_who_gets_a_message() {
    for option in ["priority:5", "exclusive:true"] {
        let (mut peer, queue) = (SHARED.connect(), "/queue/contested");
        peer.subscribe(queue, "id:plain");
        peer.subscribe(queue, &format!("id:favoured\nactivemq.{option}"));
        peer.send(queue, &["a", "b"]);
        assert!(peer.expect(["a", "b"]).iter().all(|message| message.get("subscription") == Some("favoured")));
        peer.disconnect();
    }
}

#[test]
fn no_local_skips_the_connections_own_messages() {
    let (mut peer, topic) = (SHARED.connect(), "/topic/local");
    peer.subscribe(topic, "id:1\nactivemq.noLocal:true");
    peer.send(topic, &["own"]);
    SHARED.connect().send(topic, &["other"]);
    peer.expect(["other"]);
}

#[test]
fn a_pending_limit_drops_the_oldest() {
    let (mut peer, topic) = (SHARED.connect(), "/topic/limited");
    peer.subscribe(topic, "id:1\nack:client\nactivemq.prefetchSize:1\nactivemq.maximumPendingMessageLimit:1");
    peer.send(topic, &["a", "b", "c", "d"]);
    let [first] = peer.expect(["a"]);
    peer.ack(&first);
    peer.expect(["d"]);
}

#[test]
fn a_retroactive_subscriber_starts_with_what_is_retained() {
    let mut peer = SHARED.connect();
    peer.send("/topic/retained", &["earlier", "last"]);
    peer.subscribe("/topic/retained", "id:1\nactivemq.retroactive:true");
    peer.expect(["last"]);
}

#[test]
fn a_durable_subscription_is_removed_only_when_closed() {
    let (mut peer, removal) = (SHARED.connect(), "UNSUBSCRIBE\nid:1\nactivemq.subscriptionName:inbox");
    peer.subscribe("/topic/removed", "id:1\nactivemq.subscriptionName:inbox");
    peer.ask(removal, "").assert_error("is in use");
    peer.request("UNSUBSCRIBE\nid:1", "");
    peer.request(removal, "");
    peer.ask(removal, "").assert_error("there is no");
}

#[test]
fn a_temporary_destination_has_a_private_name_and_ends_with_its_connection() {
    for kind in ["queue", "topic"] {
        let (mut asker, mut server, own) = (SHARED.connect(), SHARED.connect(), format!("/temp-{kind}/replies"));
        server.subscribe("/queue/questions", "id:1");
        asker.subscribe(&own, "id:1");
        asker.request(&format!("SEND\ndestination:/queue/questions\nreply-to:{own}"), "?");
        let reply_to = server.message().get("reply-to").unwrap().to_owned();
        assert!(reply_to.starts_with(&format!("/remote-temp-{kind}/ID")), "{reply_to}");
        server.send(&reply_to, &["!"]);
        assert_eq!(asker.expect(["!"])[0].get("destination"), Some(&*own));
        asker.disconnect();
        server.ask(&format!("SEND\ndestination:{reply_to}"), "").assert_error("does not exist");
        server.disconnect();
    }
}

#[test]
fn a_subscriber_that_never_reads_holds_up_nobody() {
    let (mut stuck, mut reader, topic) = (SHARED.connect(), SHARED.connect(), "/topic/unread");
    stuck.subscribe(topic, "id:1");
    reader.subscribe(topic, "id:1");
    let large = "x".repeat(1 << 20);
    for _ in 0..32 {
        reader.send(topic, &[&large]);
        assert_eq!(reader.message().body.len(), large.len());
    }
    (0..32).for_each(|_| assert_eq!(stuck.message().body.len(), large.len()));
}
