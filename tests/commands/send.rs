use std::io::Write;

use serde_json::{Value, json};
use towline_testbed::{Broker, Kind, Proxy};

use crate::run::{drain, numbers, piped, shared_url, start, towline};

#[test]
fn lines_arrive_in_order_on_every_broker() {
    let lines = numbers(3000);
    for kind in Kind::ALL {
        let url = Broker::shared(kind).url();
        assert_eq!(piped(lines.join("\n"), &["send", &url, "queue://lines"]).succeeded(), "");
        assert_eq!(drain(&url, "lines"), lines, "{kind:?}");
    }
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let url = shared_url();
    piped("\u{feff}Grüße 😀\r\n\r\n last ", &["send", &url, "windows"]).succeeded();
    assert_eq!(drain(&url, "windows"), ["Grüße 😀", "", " last "]);
}

#[test]
fn a_body_goes_with_its_properties_and_persistence() {
    let url = shared_url();
    towline(&["send", &url, "one", "a\nb", "--property", "sum=1=1", "--property", "none=", "--transient"]).succeeded();
    let printed = towline(&["receive", &url, "one", "--count", "1", "--json"]).succeeded();
    let message: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(message["body"], "a\nb");
    assert_eq!(message["properties"], json!({ "sum": "1=1", "none": "" }));
    assert_eq!(message["persistent"], false);
}

#[test]
fn a_line_that_is_not_utf8_is_named_and_ends_the_run() {
    let url = shared_url();
    piped(b"1\n2\ncaf\xE9\n4\n", &["send", &url, "latin"]).failed(1, &["line 3", "UTF-8", "2 lines were confirmed"]);
    assert_eq!(drain(&url, "latin"), ["1", "2"]);
}

#[test]
fn a_slow_pipe_is_sent_as_it_comes_until_a_signal() {
    let url = shared_url();
    let (mut sender, mut receiver) = (start(&["send", &url, "slow"]), start(&["receive", &url, "slow"]));
    for (written, sent) in [("first\nsec", "first"), ("ond\n", "second")] {
        sender.stdin().write_all(written.as_bytes()).unwrap();
        assert_eq!(receiver.line(), sent);
    }
    sender.terminate().failed(1, &["line 3", "signal", "2 lines were confirmed"]);
}

#[test]
fn a_lost_confirmation_is_an_unknown_outcome() {
    let broker = Broker::shared(Kind::Towline);
    let proxy = Proxy::start(broker.address());
    let mut sender = start(&["send", &proxy.url(), "doubt", "--in-flight", "1"]);
    // With one in flight, the second line's going out shows that the first was confirmed.
    sender.stdin().write_all(b"first line\nsecond line\n").unwrap();
    proxy.await_forwarded(b"second line");
    proxy.black_hole();
    sender.stdin().write_all(b"third line\n").unwrap();
    proxy.await_loss();
    proxy.cut();
    sender.wait().failed(1, &["confirmed before it", "1 line was sent with unknown outcome"]);
}

#[test]
fn a_line_that_gets_the_room_of_a_failed_one_is_counted() {
    let broker = Broker::shared(Kind::Towline);
    let proxy = Proxy::start(broker.address());
    let mut sender = start(&["send", &proxy.url(), "room", "--in-flight", "1", "--timeout", "3s"]);
    sender.stdin().write_all(b"first line\nsecond line\n").unwrap();
    proxy.await_forwarded(b"second line");
    proxy.lose_replies();
    sender.stdin().write_all(b"third line\n").unwrap();
    proxy.await_loss();
    // This takes a while, so the next line's deadline is later than that of the one in flight.
    towline(&["receive", &broker.url(), "room.other", "--idle", "200ms"]).succeeded();
    sender.stdin().write_all(b"fourth line\n").unwrap();

    let log = sender.wait().failed(1, &["sent with unknown outcome"]);
    let verdict = log.lines().last().unwrap().split("; ").skip(1);
    let counted: usize = verdict.map(|part| part.split(' ').next().unwrap().parse::<usize>().unwrap()).sum();
    assert!(drain(&broker.url(), "room").len() <= counted, "{log}");
    assert!(!log.contains("close"), "it waited again for the silent broker: {log}");
}
