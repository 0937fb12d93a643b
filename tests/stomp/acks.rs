use std::io::BufRead;
use std::net::Shutdown;

use crate::peer::SHARED;

#[test]
fn each_mode_covers_its_own_in_every_version() {
    for version in ["1.0", "1.1", "1.2"] {
        for (mode, left) in [("client", &["c"][..]), ("client-individual", &["a", "c"])] {
            let (mut peer, queue) = (SHARED.connect_with(&format!("accept-version:{version}")), "/queue/modes");
            peer.send(queue, &["a", "b", "c"]);
            peer.subscribe(queue, &format!("id:1\nack:{mode}"));
            let [_, second, _] = peer.expect(["a", "b", "c"]);
            peer.ack(&second);
            peer.ask(&format!("ACK\n{}", second.reference()), "").assert_error("awaits an acknowledgement");
            peer.disconnect();
            assert_eq!(SHARED.drain(queue), left, "{version} {mode}");
        }
    }
}

#[test]
fn version_1_0_needs_no_subscription_id() {
    let mut peer = SHARED.connect_with("login:");
    peer.send("/queue/nameless", &["a", "b"]);
    peer.subscribe("/queue/nameless", "ack:client");
    let [first, _] = peer.expect(["a", "b"]);
    assert_eq!(first.get("subscription"), None);
    peer.request(&format!("ACK\nmessage-id: {}", first.get("message-id").unwrap()), "");
    peer.request("UNSUBSCRIBE\ndestination:/queue/nameless", "");
    peer.subscribe("/queue/nameless", "ack:auto");
    assert_eq!(peer.expect(["b"])[0].get("redelivered"), Some("true"));
}

#[test]
fn auto_goes_on_past_its_prefetch_and_repeats_nothing() {
    let (mut peer, queue) = (SHARED.connect(), "/queue/auto");
    peer.subscribe(queue, "id:1\nactivemq.prefetchSize:3");
    (0..500).for_each(|number| peer.post(&format!("SEND\ndestination:{queue}"), number.to_string()));
    (0..500).for_each(|number| assert_eq!(peer.message().text(), number.to_string()));
    peer.socket.get_ref().shutdown(Shutdown::Write).unwrap();
    peer.assert_closed();
    assert_eq!(SHARED.drain(queue), [""; 0]);
}

#[test]
fn auto_gives_back_what_it_could_not_write() {
    let (mut producer, mut stuck, queue) = (SHARED.connect(), SHARED.connect(), "/queue/unwritten");
    let large = "x".repeat(48 << 20);
    producer.send(queue, &[&large]);
    producer.subscribe("/queue/unwritten.marker", "id:marker");
    stuck.subscribe("/queue/unwritten.other", "id:other");
    stuck.subscribe(queue, "id:1");
    stuck.socket.skip_until(b':').unwrap();
    stuck.post("UNSUBSCRIBE\nid:other", "");
    stuck.post("SEND\ndestination:/queue/unwritten.marker", "unsubscribed");
    producer.expect(["unsubscribed"]);
    drop(stuck);
    producer.subscribe(queue, "id:1");
    assert_eq!(producer.message().body.len(), large.len());
}

#[test]
fn a_nack_rejects_only_the_message_that_it_names() {
    let (mut peer, queue) = (SHARED.connect(), "/queue/nacked");
    peer.send(queue, &["a", "poison", "c"]);
    peer.subscribe(queue, "id:1\nack:client");
    let [_, poison, _] = peer.expect(["a", "poison", "c"]);
    peer.request(&format!("NACK\n{}", poison.reference()), "");
    let selector = format!("JMSMessageID = '{}'", poison.get("message-id").unwrap());
    peer.subscribe("/queue/ActiveMQ.DLQ", &format!("id:2\nselector:{selector}"));
    let [letter] = peer.expect(["poison"]);
    assert_eq!(letter.get("original-destination"), Some(queue));
    assert_eq!(letter.get("dlqDeliveryFailureCause"), Some("its consumer sent a NACK"));
    peer.disconnect();
    assert_eq!(SHARED.drain(queue), ["a", "c"]);
}

#[test]
fn an_id_from_an_earlier_connection_acknowledges_nothing() {
    let (mut first, mut second, queue) = (SHARED.connect(), SHARED.connect(), "/queue/stale");
    first.send(queue, &["a"]);
    first.subscribe(queue, "id:1\nack:client");
    let [stale] = first.expect(["a"]);
    first.disconnect();
    second.subscribe(queue, "id:1\nack:client");
    second.expect(["a"]);
    second.ask(&format!("ACK\n{}", stale.reference()), "").assert_error("awaits an acknowledgement");
}
