use std::io::Write;

use serde_json::json;

use super::{AWKWARD, Caller, FOREIGN, accounts, dial_http, encode, start, start_with_users};

const ORDERS: &str = "/api/message/orders?type=queue";
const NOW: &str = "/api/message/orders?type=queue&readTimeout=0";
const NEWS: &str = "/api/message/news?clientId=desk&readTimeout=0";

#[test]
fn sending_and_receiving_obey_rights_and_origins_and_are_audited() {
    let broker = start_with_users();
    let [nobody, operator, watcher, shop] = ["", "operator", "watcher", "shop"].map(|user| Caller(&broker, user));
    for method in ["GET", "DELETE", "POST"] {
        let line = format!("{method} {NOW}");
        nobody.call(&line, &[], "").refused(401, "");
        watcher.call(&line, &[], "").refused(403, "the read-only role");
        shop.call(&line.replace("orders", "payments"), &[], "").refused(403, "shop");
        operator.call(&line, &[FOREIGN], "").refused(403, "another origin");
    }
    operator.call(&format!("GET {NOW}"), &[("sec-fetch-site", "cross-site")], "").refused(403, "another origin");
    assert_eq!(operator.call(&format!("HEAD {NOW}"), &[], "").status, 405);

    let answer = shop.get(NOW);
    assert_eq!((answer.text().as_str(), answer.headers["JMSXUserID"].to_str().unwrap()), ("hello", "operator"));
    broker.await_log(r#"action="receive" target="queue://orders" outcome="done" count=1"#);
    assert_eq!(broker.log().matches(r#"outcome="refused""#).count(), 10);
    broker.restart();
    assert_eq!(shop.get(NOW).status, 204);
    assert_eq!(operator.get(&NOW.replace("orders", "payments")).text(), "hello");
}

#[test]
fn a_client_id_keeps_a_subscription_for_its_user_while_that_has_the_right() {
    let broker = start_with_users();
    let [operator, shop] = ["operator", "shop"].map(|user| Caller(&broker, user));
    assert_eq!(operator.get(NEWS).status, 204);
    (0..2).for_each(|_| operator.send("topic://news", ""));
    assert_eq!(shop.get(NEWS).status, 204);
    assert_eq!([NEWS; 3].map(|path| operator.get(path).status), [200, 200, 204]);

    operator.call("POST /api/message?clientId=desk&action=unsubscribe", &[], "").text();
    (0..2).for_each(|_| operator.send("topic://news", ""));
    assert_eq!([operator, shop].map(|user| user.get(NEWS).status), [204, 200]);
    assert!(broker.reload(&accounts().replace(", 'topic://news'", "")));
    shop.get(NEWS).refused(403, "shop");
    broker.stop();
}

#[test]
fn a_wait_ends_with_a_message_and_one_that_was_given_up_takes_none() {
    let broker = start("");
    let anyone = Caller(&broker, "");
    let await_consumers = |count| broker.api().await_that("/api/v1/queues/orders", |it| it["consumers"] == count);
    let mut quitter = dial_http(&broker);
    write!(quitter, "GET {ORDERS} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    await_consumers(1);
    drop(quitter);
    broker.await_log("the client closed its side");
    anyone.send("orders", "");
    assert_eq!(anyone.get(ORDERS).text(), "hello");

    await_consumers(0);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| anyone.get(ORDERS));
        await_consumers(1);
        anyone.send("orders", "");
        assert_eq!(waiting.join().unwrap().text(), "hello");
    });
}

#[test]
fn properties_cannot_steer_the_answer() {
    let broker = start("");
    let anyone = Caller(&broker, "");
    let value = encode("1\r\nSet-Cookie: a=é");
    anyone.send("orders", &format!("Content-Length=1&Refresh=0&id=7&set-cookie=a&{}=b&note={value}", encode(AWKWARD)));
    let answer = anyone.get(NOW);
    assert_eq!(answer.text(), "hello");
    assert_eq!(answer.headers["note"].as_bytes(), "1%0D%0ASet-Cookie: a=é".as_bytes());
    let names = ["content-length", "refresh", "id", "set-cookie"];
    assert_eq!(names.map(|name| answer.headers[&format!("property-{name}")].clone()), ["1", "0", "7", "a"]);
    assert_eq!(answer.headers[&encode(AWKWARD)], "b");
    assert!(!answer.headers.contains_key("set-cookie") && !answer.headers.contains_key("refresh"));
    assert!(answer.headers["content-security-policy"].as_bytes().starts_with(b"sandbox"));
}

#[test]
fn every_body_comes_back_whole_or_goes_to_the_dead_letters() {
    let broker = start("");
    let (anyone, post) = (Caller(&broker, ""), format!("POST {ORDERS}"));
    let large = vec![b'x'; 3 << 20];
    for body in [&b"\xff\x00"[..], br#"{"a":"100%+&b"}"#, b"<?xml version='1.0'?><a/>", b"", &large] {
        anyone.call(&post, &[("content-type", "application/x-www-form-urlencoded")], body).text();
        assert!(anyone.get(NOW).body == body);
    }
    anyone.call("POST /api/v1/queues/orders/messages", &[], json!({ "entries": { "a": 1 } }).to_string()).text();
    assert_eq!(anyone.get(NOW).json()["entries"]["a"]["value"], 1);

    let crowded = json!({ "text": "a", "properties": { "note": "x".repeat(300_000) } });
    anyone.call("POST /api/v1/queues/orders/messages", &[], crowded.to_string()).text();
    anyone.get(NOW).refused(422, "HTTP cannot carry it");
    assert_eq!(broker.api().get("/api/v1/queues/ActiveMQ.DLQ")["depth"], 1);
}

#[test]
fn a_prefix_in_the_path_names_the_kind() {
    let broker = start("");
    let anyone = Caller(&broker, "");
    for path in ["queue://eu/orders", "queue:%2F%2Feu.orders", "channel://eu/orders"] {
        anyone.call(&format!("POST /api/message/{path}"), &[], "hello").text();
    }
    assert_eq!(broker.api().get("/api/v1/queues/eu.orders")["depth"], 3);
}

#[test]
fn jolokia_makes_no_queue_whose_name_java_cannot_read() {
    let broker = start("");
    let anyone = Caller(&broker, "");
    anyone.call(&format!("POST {ORDERS}"), &[], "hello").text();
    let orders = ",destinationType=Queue,destinationName=orders/moveMatchingMessagesTo/[null]";
    for operation in ["/addQueue", orders] {
        let path = format!("/api/jolokia/exec/org.apache.activemq:type=Broker,brokerName=localhost{operation}");
        let answer = anyone.get(&format!("{path}/a%3F%25=1")).text();
        assert!(answer.contains("% after ?"), "{answer}");
    }
    assert_eq!(broker.api().get("/api/v1/queues/orders")["depth"], 1);
}

#[test]
fn a_wrong_request_is_told_its_cause_and_sends_nothing() {
    let broker = start("");
    let anyone = Caller(&broker, "");
    for (parameters, cause) in [
        ("JMSPriority=10", "from 0 to 9"),
        ("JMSTimeToLive=soon", "whole number"),
        ("JMSDeliveryMode=durable", "persistent or non_persistent"),
        ("a=1&a=2", "two values"),
        ("a=%ff", "UTF-8"),
        ("=1", "no name"),
        ("body=a", "both a body and"),
        ("destination=a.*", "pattern"),
        ("destination=%01", "needs a name"),
        ("destination=a%3F%25=1", "% after ?"),
        ("JMSReplyTo=", "needs a name"),
        ("JMSReplyTo=%20", "needs a name"),
        ("JMSReplyTo=a,topic://", "needs a name"),
        ("JMSReplyTo=a%3F%25=1", "% after ?"),
    ] {
        anyone.call(&format!("POST {ORDERS}&{parameters}"), &[], "hello").refused(400, cause);
    }
    let form = [("content-type", "application/x-www-form-urlencoded")];
    let long = format!("body=a&JMSType={}", "x".repeat(40_000));
    anyone.call(&format!("POST {ORDERS}"), &form, long).refused(400, "OpenWire can carry");
    anyone.call("POST /api/message/orders?type=qeueu", &[], "").refused(400, "queue or topic");
    anyone.get("/api/message/").refused(400, "name a destination");
    anyone.get(&format!("{ORDERS}&readTimeout=1s")).refused(400, "whole number");
    anyone.call(&format!("GET {NOW}"), &[("selector", "a = = 1")], "").refused(400, "position 5");
    assert_eq!(broker.api().get("/api/v1/overview")["depth"], 0);
}
