use crate::peer::{Frame, SHARED};

/// What a subscriber gets for a `SEND`.
pub(crate) fn echo(subscription: &str, headers: &str, body: impl AsRef<[u8]>) -> Frame {
    let mut peer = SHARED.connect();
    peer.subscribe("/temp-queue/echo", subscription);
    peer.request(&format!("SEND\ndestination:/temp-queue/echo\n{headers}"), body);
    peer.message()
}

#[test]
fn headers_arrive_as_they_do_from_activemq() {
    for (sent, name, expected) in [
        ("priority:12", "priority", Some("9")),
        ("JMSPriority:7", "priority", Some("7")),
        ("JMSType:t", "type", Some("t")),
        ("JMSDeliveryMode:PERSISTENT", "persistent", Some("true")),
        ("timestamp:5", "timestamp", Some("5")),
        ("reply-to:mailbox", "reply-to", Some("mailbox")),
        ("reply-to:/queue/a,/topic/b,/queue/c", "reply-to", Some("/queue/a,topic\\c//b,c")),
        ("a\\cb:1", "a\\cb", Some("1")),
        ("redelivered:true", "redelivered", None),
        ("JMSXUserID:admin", "JMSXUserID", None),
        ("subscription:other", "subscription", Some("1")),
        ("content-length:0", "content-length", Some("0")),
        ("amq-msg-type:bytes", "content-length", Some("0")),
        ("amq-msg-type:text", "content-length", None),
    ] {
        assert_eq!(echo("id:1", sent, "").get(name), expected, "{sent}");
    }
    assert_ne!(echo("id:1\nack:client", "ack:forged", "").get("ack"), Some("forged"));
}

#[test]
fn no_body_loses_a_byte() {
    assert_eq!(echo("id:1", "a:b", b"Latin-1: \xE9").body, b"Latin-1: \xE9");
    assert_eq!(echo("id:1", "amq-msg-type:text\ncontent-length:6", "a\0🚢").text(), "a\0🚢");
}

#[test]
fn a_bare_or_padded_name_is_a_queue() {
    let mut peer = SHARED.connect();
    for name in ["bare", " /queue/bare ", "/queue/bare?consumer.prefetchSize=1", "/topic/elsewhere, /queue/bare"] {
        peer.send(name, &[name]);
        assert_eq!(SHARED.drain("/queue/bare"), [name]);
    }
}

#[test]
fn a_schedule_is_read_from_text() {
    let mut peer = SHARED.connect();
    peer.subscribe("scheduled", "id:1");
    peer.request("SEND\ndestination:scheduled\nAMQ_SCHEDULED_PERIOD:10\nAMQ_SCHEDULED_REPEAT:1", "twice");
    assert!(peer.expect(["twice", "twice"])[0].get("scheduledJobId").is_some());
}
