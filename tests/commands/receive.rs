use std::fs::File;

use serde_json::{Value, json};
use towline_testbed::{Broker, Kind, Proxy, java};

use crate::run::{Running, command, drain, numbers, piped, shared_url, start, towline};

#[test]
fn count_takes_no_more_on_every_broker() {
    for kind in Kind::ALL {
        let url = Broker::shared(kind).url();
        piped(numbers(50).join("\n"), &["send", &url, "counted"]).succeeded();
        assert_eq!(towline(&["receive", &url, "counted", "--count", "0"]).succeeded(), "");
        assert_eq!(towline(&["receive", &url, "counted", "--count", "3"]).succeeded(), "1\n2\n3\n");
        let next = towline(&["receive", &url, "counted", "--count", "1", "--json"]).succeeded();
        let next: Value = serde_json::from_str(&next).unwrap();
        assert_eq!((&next["body"], &next["redeliveries"]), (&json!("4"), &json!(0)), "{kind:?}");
        assert_eq!(drain(&url, "counted"), numbers(50)[4..], "{kind:?}");
    }
}

#[test]
fn a_selector_leaves_the_rest() {
    let url = shared_url();
    for region in ["us", "eu"] {
        towline(&["send", &url, "regions", region, "--property", &format!("region={region}")]).succeeded();
    }
    assert_eq!(
        towline(&["receive", &url, "regions", "--selector", "region = 'eu'", "--count", "1"]).succeeded(),
        "eu\n"
    );
    towline(&["receive", &url, "regions", "--selector", "region ="]).failed(2, &["selector"]);
    assert_eq!(drain(&url, "regions"), ["us"]);
}

#[test]
fn a_durable_subscription_keeps_what_came_meanwhile() {
    let url = shared_url();
    let receive = ["receive", &url, "topic://news", "--durable", "audit"];
    assert_eq!(towline(&[&receive[..], &["--idle", "10ms"]].concat()).succeeded(), "");
    piped("1\n2\n", &["send", &url, "topic://news"]).succeeded();
    for expected in ["1\n", "2\n"] {
        assert_eq!(towline(&[&receive[..], &["--count", "1"]].concat()).succeeded(), expected);
    }
}

#[test]
fn an_outage_is_not_silence_but_has_a_limit() {
    let broker = Broker::shared(Kind::Towline);
    let proxy = Proxy::start(broker.address());
    let url = format!("failover:({})?maxReconnectDelay=20", proxy.url());
    towline(&["send", &broker.url(), "outage", "1"]).succeeded();
    let mut receiver = start(&["receive", &url, "outage", "--idle", "3s", "--timeout", "4s"]);
    assert_eq!(receiver.line(), "1");
    proxy.close();
    receiver.wait().failed(
        1,
        &[
            &format!("lost {}", proxy.url()),
            &format!("timed out waiting for a broker: not connected: {}: ", proxy.url()),
        ],
    );
}

#[test]
fn it_carries_on_after_a_restart() {
    let broker = Broker::start(Kind::Towline);
    let url = format!("failover:({})?maxReconnectDelay=20", broker.url());
    let mut receiver = start(&["receive", &url, "orders", "--count", "3"]);
    for line in numbers(3) {
        broker.restart();
        towline(&["send", &url, "orders", &line]).succeeded();
        assert_eq!(receiver.line(), line);
    }
    receiver.wait().succeeded();
    assert_eq!(drain(&url, "orders"), [""; 0]);
}

#[test]
fn a_reader_that_leaves_ends_it_quietly_with_the_rest_unacknowledged() {
    let url = shared_url();
    // Each is larger than a pipe holds, so the second cannot have been printed whole.
    let lines = ["a", "b", "c"].map(|letter| letter.repeat(2 << 20));
    piped(lines.join("\n"), &["send", &url, "head"]).succeeded();
    let mut receiver = start(&["receive", &url, "head"]);
    assert!(receiver.line() == lines[0]);
    receiver.stop_reading();
    let ended = receiver.wait();
    assert_eq!(ended.stderr, "");
    ended.succeeded();
    assert!(drain(&url, "head") == lines[1..]);
}

#[test]
fn a_reader_that_leaves_is_noticed_without_another_message() {
    let url = shared_url();
    towline(&["send", &url, "quiet", "1"]).succeeded();
    let mut receiver = start(&["receive", &url, "quiet"]);
    receiver.line();
    receiver.stop_reading();
    receiver.wait().succeeded();
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_it_and_loses_nothing() {
    let url = shared_url();
    piped("1\n2\n", &["send", &url, "full"]).succeeded();
    let full = File::create("/dev/full").unwrap();
    Running::start(command(&["receive", &url, "full"]).stdout(full)).wait().failed(1, &["cannot print"]);
    assert_eq!(drain(&url, "full"), ["1", "2"]);
}

#[test]
fn every_type_of_message_from_java_prints() {
    let url = shared_url();
    java::send_samples(&url, "samples", true);
    java::send_samples(&url, "samples", false);
    let printed = towline(&["receive", &url, "samples", "--count", "7", "--json"]).succeeded();
    let messages: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let types: Vec<_> = messages.iter().map(|message| message["body_type"].as_str().unwrap()).collect();
    assert_eq!(types, ["empty", "text", "text", "bytes", "map", "stream", "object"]);

    let map = &messages[4];
    assert_eq!((&map["body"]["bytes"], &map["body"]["char"]), (&json!("AAH/"), &json!("é")));
    assert_eq!((&map["properties"]["long"], &map["properties"]["float"]), (&json!(-6_400_000_000_i64), &json!(1.5)));
    assert_eq!((&map["reply_to"], &map["group"]), (&json!("queue://replies"), &json!("group-1")));

    let plain = towline(&["receive", &url, "samples", "--count", "7"]).succeeded();
    assert!(plain.starts_with("\nGrüße \0 😀\néé"));
    let last: Vec<_> = plain.lines().rev().take(3).collect();
    assert_eq!(last, ["rO0ABXQAB3Rvd2xpbmV5", &messages[5]["body"].to_string(), &map["body"].to_string()]);
}
