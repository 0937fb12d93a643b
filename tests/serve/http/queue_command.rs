//! `towline queue`, its completions and its manual page.

use std::process::Command;

use serde_json::{Value, json};

use super::messages::{bury, fill, texts};
use super::{call, start};

/// The exit status, and all that was printed.
pub(super) fn towline(admin: &str, arguments: &[&str]) -> (i32, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_towline")).args(arguments).env("TOWLINE_ADMIN", admin).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn queue(admin: &str, arguments: &[&str]) -> String {
    let (status, printed) = towline(admin, &[&["queue"], arguments].concat());
    assert_eq!(status, 0, "{printed}");
    printed
}

fn json_lines(printed: &str) -> Vec<Value> {
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn it_finds_a_stuck_queue_and_mends_it() {
    let broker = start("");
    let run = |arguments: &[&str]| queue(&broker.api().url(), arguments);
    fill(&broker, "orders", 5);
    bury(&broker, "bills", "late", "timed out after 30s");

    assert_eq!(run(&["pause", "orders"]), "paused orders\n");
    let table = run(&["list", "--stuck"]);
    assert!(table.lines().count() == 2 && table.ends_with("stuck: paused\n"), "{table}");
    assert_eq!(json_lines(&run(&["resume", "orders", "--json"]))[0]["paused"], false);
    assert_eq!(json_lines(&run(&["list", "--sort", "depth", "--json"]))[0]["items"][0]["name"], "orders");

    assert_eq!(run(&["move", "orders", "parked", "--count", "2"]), "moved 2 messages from orders to parked\n");
    assert_eq!(run(&["copy", "orders", "parked", "--selector", "n = 4"]), "copied 1 message from orders to parked\n");
    let found = json_lines(&run(&["browse", "orders", "--selector", "n > 2", "--count", "1", "--json"]));
    let purged = run(&["purge", "orders", "--key", found[0]["key"].as_str().unwrap(), "--json"]);
    assert_eq!((found.len(), json_lines(&purged)), (1, vec![json!({ "affected": 1, "skipped": 0 })]));

    assert!(run(&["causes"]).ends_with("  timed out after #\n"));
    assert!(run(&["browse", "ActiveMQ.DLQ"]).ends_with("  from queue://bills  late\n"));
    assert_eq!(run(&["retry", "--cause", "timed out after #"]), "retried 1 message from ActiveMQ.DLQ\n");
    assert_eq!(["orders", "parked", "bills"].map(|name| texts(&broker, name)), ["2 4", "0 1 4", "late"]);
    assert_eq!(run(&["retry", "orders", "--cause", "(none)"]).matches("left 2").count(), 1);
}

#[test]
fn it_browses_past_one_page() {
    let broker = start("");
    let run = |arguments: &[&str]| queue(&broker.api().url(), arguments);
    fill(&broker, "a", 1);
    for _ in 0..6 {
        run(&["copy", "a", "b"]);
        run(&["copy", "b", "a"]);
    }
    for _ in 0..5 {
        run(&["copy", "a", "deep"]);
    }
    assert_eq!(run(&["browse", "deep"]).lines().count(), 1 + 5 * 233);
    assert_eq!(run(&["browse", "deep", "--json", "--count", "1001"]).lines().count(), 1001);
}

#[test]
fn nobodys_text_controls_the_terminal() {
    let (broker, name) = (start(""), "a\n\u{1b}[2J\u{9b}\u{202e}/?");
    let run = |arguments: &[&str]| queue(&broker.api().url(), arguments);
    let (path, text) = ("a%0A%1B%5B2J%C2%9B%E2%80%AE%2F%3F", name.repeat(1000));
    let message = json!({ "text": text, "properties": { "dlqDeliveryFailureCause": &name[2..] } });
    call(&broker, &format!("POST /queues/{path}/messages"), message).ok();
    assert!(json_lines(&run(&["browse", name, "--json"]))[0]["body"]["text"] == text);
    for (arguments, lines) in [
        (&["list"][..], 2),
        (&["browse", name], 2),
        (&["causes", name], 2),
        (&["list", "--json"], 1),
        (&["browse", name, "--json"], 1),
        (&["pause", name], 1),
        (&["purge", name], 1),
    ] {
        let printed = run(arguments);
        assert!(printed.lines().count() == lines && !printed.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{printed}");
    }
}

#[test]
fn wrong_usage_deletes_nothing() {
    let broker = start("");
    fill(&broker, "a", 1);
    for (arguments, status, cause) in [
        (&["queue", "purge", "a", "--selector", " "][..], 2, "it is blank"),
        (&["queue", "purge", "a", "--selector", "n ="], 2, "selector"),
        (&["queue", "purge", "a", "--cause", ""], 2, "it is blank"),
        (&["queue", "purge", "topic://a"], 2, "is not a queue"),
        (&["queue", "purge", "b"], 1, "there is no queue://b"),
    ] {
        let outcome = towline(&broker.api().url(), arguments);
        assert!(outcome.0 == status && outcome.1.contains(cause), "{outcome:?}");
    }
    assert_eq!(texts(&broker, "a"), "0");
}

#[test]
fn completions_and_the_manual_have_every_public_command() {
    for arguments in [&["man"][..], &["completions", "bash"], &["completions", "zsh"], &["completions", "fish"]] {
        let (status, printed) = towline("", arguments);
        assert!(status == 0 && printed.contains("stuck") && !printed.to_lowercase().contains("demo-broker"));
    }
    assert!(towline("", &["man"]).1.contains("\n.SH TOWLINE QUEUE MOVE\n"));
}
