//! Sending, browsing, and acting on messages.

use serde_json::{Value, json};
use towline_testbed::Broker;

use super::{call, each, start};
use crate::clients::{Client, OpenWire};

pub(super) fn fill(broker: &Broker, queue: &str, count: u64) {
    for n in 0..count {
        let message = json!({ "text": n.to_string(), "properties": { "n": n } });
        call(broker, &format!("POST /queues/{queue}/messages"), message).ok();
    }
}

pub(super) fn texts(broker: &Broker, queue: &str) -> String {
    let texts = each(&call(broker, &format!("GET /queues/{queue}/messages"), "").ok(), "/body/text");
    Vec::from_iter(texts.as_array().unwrap().iter().filter_map(Value::as_str)).join(" ")
}

/// As if a consumer had rejected it.
pub(super) fn bury(broker: &Broker, queue: &str, text: &str, cause: &str) {
    let message = json!({ "text": text, "properties": { "dlqDeliveryFailureCause": cause } });
    call(broker, &format!("POST /queues/{queue}/messages"), message).ok();
    call(broker, &format!("POST /queues/{queue}/move"), json!({ "to": "ActiveMQ.DLQ" })).ok();
}

#[test]
fn a_message_survives_a_kill_with_its_types_and_reaches_a_client() {
    let (broker, text) = (start(""), format!("<b>\"\n\0{}", "é".repeat(1 << 20)));
    let typed = json!({ "type": "long", "value": i64::MIN.to_string() });
    let message = json!({
        "text": text, "priority": 9, "correlation_id": "c", "reply_to": "topic://r", "type": "t", "group": "g",
        "properties": { "i": 1, "l": 1_i64 << 40, "d": 0.5, "s": "x", "b": true, "n": null, "min": typed },
    });
    let id = call(&broker, "POST /queues/a%2F%0Ab/messages", message).ok()["id"].clone();
    broker.kill();
    broker.restart();

    let preview = call(&broker, "GET /queues/a%2F%0Ab/messages", "").ok()["items"][0].clone();
    assert_eq!((&preview["id"], &preview["body"]["truncated"]), (&id, &json!(true)));
    let found = call(&broker, &format!("GET /queues/a%2F%0Ab/messages/{}", preview["key"].as_str().unwrap()), "").ok();
    assert!(found["body"]["text"] == text);
    let headers = ["priority", "correlation_id", "reply_to", "type", "group"].map(|name| &found[name]);
    assert_eq!(json!(headers), json!([9, "c", "topic://r", "t", "g"]));
    let types = ["i", "l", "d", "s", "b", "n"].map(|name| &found["properties"][name]["type"]);
    assert_eq!(json!(types), json!(["int", "long", "double", "string", "boolean", "null"]));
    assert_eq!(found["properties"]["min"], typed);

    let mut consumer = OpenWire::of(&broker, "");
    consumer.subscribe("a/\nb").unwrap();
    assert!(consumer.receive().unwrap().text == text);
}

#[test]
fn browsing_and_bulk_actions_go_on_where_they_stopped_and_never_reach_later_messages() {
    let broker = start("");
    fill(&broker, "a", 6);
    let first = call(&broker, "GET /queues/a/messages?selector=n+%3E+1&limit=3", "").ok();
    let rest = format!("GET /queues/a/messages?selector=n+%3E+1&from={}", first["next"].as_str().unwrap());
    assert_eq!(each(&first, "/body/text"), json!(["2", "3", "4"]));
    assert_eq!(each(&call(&broker, &rest, "").ok(), "/body/text"), json!(["5"]));

    call(&broker, "POST /queues/a/copy", json!({ "to": "copies", "keys": each(&first, "/key") })).ok();
    let moved = call(&broker, "POST /queues/a/move", json!({ "to": "b", "limit": 2 })).ok();
    fill(&broker, "a", 1);
    let rest = json!({ "to": "b", "selector": "n <> 3", "from": moved["next"] });
    assert_eq!(call(&broker, "POST /queues/a/move", rest).ok(), json!({ "affected": 3, "skipped": 0, "next": null }));
    assert_eq!(["a", "b", "copies"].map(|queue| texts(&broker, queue)), ["3 0", "0 1 2 4 5", "2 3 4"]);
    broker.await_log(r#"action="move" target="queue://a to queue://b, where n <> 3" outcome="done" count=3"#);

    let three = format!("DELETE /queues/a/messages/{}", first["items"][1]["key"].as_str().unwrap());
    call(&broker, &three, "").done();
    call(&broker, &three, "").refused(404, "there is no message");
    assert_eq!(call(&broker, "POST /queues/b/purge", json!({ "keys": [] })).ok()["affected"], 0);
    assert_eq!(call(&broker, "POST /queues/b/purge", "").ok()["affected"], 5);
}

#[test]
fn what_a_consumer_holds_is_left_alone() {
    let broker = start("");
    fill(&broker, "a", 1);
    let mut consumer = OpenWire::of(&broker, "");
    consumer.subscribe("a").unwrap();
    consumer.receive().unwrap();
    let held = call(&broker, "GET /queues/a/messages", "").ok()["items"][0].clone();
    assert_eq!(held["in_flight"], true);
    call(&broker, &format!("DELETE /queues/a/messages/{}", held["key"].as_str().unwrap()), "").refused(409, "holds");
    assert_eq!(call(&broker, "POST /queues/a/purge", "").ok(), json!({ "affected": 0, "skipped": 1, "next": null }));
    call(&broker, "DELETE /queues/a", "").refused(409, "consumer");
}

#[test]
fn dead_letters_are_counted_and_retried_by_cause() {
    let broker = start("");
    bury(&broker, "a", "first", "no order 17\n\tat Shop");
    bury(&broker, "b", "second", "timed out");
    bury(&broker, "b", "third", "no order 18");
    let causes = call(&broker, "GET /queues/ActiveMQ.DLQ/causes", "").ok();
    assert_eq!(json!([each(&causes, "/cause"), each(&causes, "/count")]), json!([["no order #", "timed out"], [2, 1]]));
    assert_eq!(causes["items"][0]["origins"][1], json!({ "destination": "queue://b", "count": 1 }));
    assert_eq!(each(&call(&broker, "GET /queues?only=dead-letters", "").ok(), "/stuck"), json!([false]));

    call(&broker, "POST /queues/ActiveMQ.DLQ/retry", json!({ "cause": "no order #" })).ok();
    assert_eq!(["a", "b", "ActiveMQ.DLQ"].map(|queue| texts(&broker, queue)), ["first", "third", "second"]);
}

#[test]
fn scheduled_messages_are_listed_and_deleted() {
    let broker = start("");
    for text in ["one", "two"] {
        let message = json!({ "text": text, "properties": { "AMQ_SCHEDULED_DELAY": 3_600_000 } });
        call(&broker, "POST /queues/a/messages", message).ok();
    }
    assert_eq!(call(&broker, "GET /storage", "").ok()["scheduled"]["messages"], 2);
    let first = call(&broker, "GET /schedule/messages", "").ok()["items"][0].clone();
    assert!(first["due_ms"].as_i64() > first["arrival_ms"].as_i64());
    call(&broker, &format!("DELETE /schedule/messages/{}", first["key"].as_str().unwrap()), "").done();
    assert_eq!(call(&broker, "POST /schedule/purge", "").ok()["affected"], 1);
}

#[test]
fn a_wrong_request_names_its_fault_and_changes_nothing() {
    let (broker, long, most) = (start(""), "x".repeat(8193), u64::MAX);
    fill(&broker, "a", 1);
    for (line, body, cause) in [
        ("POST /queues/a/purge?selector=n", "", "unknown parameter \"selector\"; this route takes none"),
        ("POST /queues/a/purge", r#"{"selecter": "n = 7"}"#, "unknown field `selecter`"),
        ("POST /queues/a/purge", r#"{"selector": null}"#, "selector: invalid type: null"),
        ("POST /queues/a/purge", r#"{"selector": ""}"#, "selector is blank"),
        ("POST /queues/a/move", r#"{"to": "b", "selector": " \n"}"#, "selector is blank"),
        ("POST /queues/a/purge", r#"{"selector": "n = "}"#, "selector"),
        ("POST /queues/a/purge", r#"{"selector": "n = 7", "selector": ""}"#, "duplicate field"),
        ("POST /queues/a/purge", r#"{"keys": ["ID:1"]}"#, "keys[0]: \"ID:1\" is not the key"),
        ("POST /queues/a/purge", r#"{"limit": 0}"#, "limit: the least is 1"),
        ("POST /queues/a/purge", r#"{"to": "b"}"#, "only a move"),
        ("POST /queues/a/purge", "[]", "must be a JSON object"),
        ("POST /queues/a/purge", "{} {}", "trailing"),
        ("DELETE /queues/a", r#"{"selector": "n = 7"}"#, "takes no body"),
        ("POST /queues/a/move", "{}", "needs `to`"),
        ("POST /queues/a/move", r#"{"to": "a"}"#, "another queue"),
        ("POST /queues/a/move", r#"{"to": "a,b"}"#, "has a comma"),
        ("POST /queues/a/move", r#"{"to": "b "}"#, "ends with white space"),
        ("POST /queues/a/move", r#"{"to": "b.>"}"#, "pattern"),
        ("POST /queues/a/move", r#"{"to": "topic://b"}"#, "another queue"),
        ("POST /queues/a/messages", "", "needs a body"),
        ("POST /queues/a/messages", r#"{"text": "", "base64": ""}"#, "at most one"),
        ("POST /queues/a/messages", r#"{"base64": "?"}"#, "not Base64"),
        ("POST /queues/a/messages", r#"{"priority": 10}"#, "priority: the most is 9"),
        ("POST /queues/a/messages", r#"{"properties": {"n": {"type": "byte", "value": 128}}}"#, "does not fit"),
        ("POST /queues/a/messages", r#"{"properties": {"n": [1]}}"#, "properties.n: invalid type"),
        ("POST /queues/a/messages", &format!(r#"{{"entries": {{"n": {}"#, r#"{"value":"#.repeat(999)), "recursion"),
        ("POST /queues/a/messages", &format!(r#"{{"group": "{long}"}}"#), "group: the most is 8192 bytes"),
        ("POST /queues/topic:%2F%2Fa/messages", "{}", "is not a queue"),
        (&format!("PUT /queues/{long}"), "", "1 to 8192 bytes"),
        ("PUT /topics/ActiveMQ.Advisory.Queue", "", "is an advisory"),
        ("GET /queues/%FF", "", "UTF-8"),
        ("GET /queues?limit=10001", "", "limit: the most is 10000"),
        ("GET /queues?sort=size", "", "sort: unknown variant `size`"),
        ("GET /subscription?name=n", "", "missing field `client_id`"),
        ("POST /branches/1:f:/commit", "", "is not an xid"),
    ] {
        call(&broker, line, body).refused(400, cause);
    }
    for place in ["queues/a", "schedule"] {
        for part in [0, 1, 2, most] {
            let key = format!("{part}-{most}-{most}");
            call(&broker, &format!("DELETE /{place}/messages/{key}"), "").refused(404, "there is no message");
            call(&broker, &format!("GET /{place}/messages?from={key}-{most}"), "").ok();
        }
    }
    assert_eq!(texts(&broker, "a"), "0");
    assert_eq!(each(&call(&broker, "GET /queues", "").ok(), "/name"), json!(["a"]));
}
