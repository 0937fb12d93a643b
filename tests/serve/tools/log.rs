use serde_json::{Value, json};
use towline_testbed::{Broker, Kind};

use super::{AWKWARD, Caller};

fn lines(broker: &Broker) -> Vec<Value> {
    broker.log().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn each_line_is_one_json_object_on_request() {
    let broker = Broker::builder(Kind::Towline).http().flags(&["--log-format", "json"]).start();
    Caller(&broker, "").send(AWKWARD, "");
    broker.await_log("audit");
    let lines = lines(&broker);
    assert!(lines.iter().all(|line| ["timestamp", "level", "message"].iter().all(|key| line[key].is_string())));
    let audit = lines.iter().find(|line| line["message"] == "audit").unwrap();
    let fields = ["level", "action", "target", "outcome", "count"].map(|key| &audit[key]);
    assert_eq!(json!(fields), json!(["INFO", "send", format!("queue://{AWKWARD}"), "done", 1]));
}

#[test]
fn a_refusal_to_start_is_json_too() {
    let broker = Broker::builder(Kind::Towline).flags(&["--log-format=json"]).config("nmae = 'a'").stopped();
    broker.launch();
    let log = broker.await_end().unwrap_err();
    let line: Value = serde_json::from_str(&log).unwrap();
    assert!(line["level"] == "ERROR" && line["message"].as_str().unwrap().contains("nmae"), "{line}");
}
