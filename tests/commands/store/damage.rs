//! `check` and `salvage`, and what a broker makes of the same damage.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use towline_testbed::{Broker, Postgres};

use super::{Home, broker_on, check, flip_after, send};
use crate::run::{drain, towline};

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(String::from).collect()
}

fn subscriber(broker: &Broker, until: &[&str]) -> String {
    towline(&[&["receive", &broker.url(), "topic://news", "--durable", "audit"], until].concat()).succeeded()
}

#[test]
fn damaged_messages_are_named_by_destination_and_never_delivered() {
    let home = Home::new();
    let (data, broker) = (home.path("data"), broker_on(&home.path("data")).start());
    subscriber(&broker, &["--idle", "1ms"]);
    send(&broker, "new\n\u{1b}orders", &words("first second third"));
    send(&broker, "topic://news", &words("monday tuesday"));
    towline(&["send", &broker.url(), "later", "scheduled", "--property", "AMQ_SCHEDULED_DELAY=3600000"]).succeeded();
    assert!(check(&data).starts_with("6 messages and "));
    broker.stop();
    ["second", "monday", "scheduled"].into_iter().for_each(|text| flip_after(&data, text, 2));

    let before = home.tree();
    let report = towline(&["store", "check", &data]).reported(1, &["is damaged in 3 places", "is damaged at offset"]);
    assert!(home.tree() == before);
    let owners: Vec<_> = report.lines().filter_map(|line| Some(line.split_once(" has a damaged message")?.0)).collect();
    let subscription = r#"durable subscription "audit" of client "audit" to topic "news""#;
    assert_eq!(owners, ["the schedule", subscription, r#"queue "new\n\u{1b}orders""#]);

    let losses = towline(&["store", "salvage", &format!("{data}/")]).reported(0, &["saved 3 messages"]);
    assert!(losses.lines().eq(report.lines().take(3)), "{losses}");
    assert!(before.iter().all(|(path, bytes)| std::fs::read(path).unwrap_or_default() == *bytes));
    assert!(check(&home.path("data.salvaged")).starts_with("3 messages and "));
    towline(&["store", "salvage", &data]).failed(1, &["data.salvaged is not empty"]);
    for folder in ["data", "data.salvaged"] {
        let broker = broker_on(&home.path(folder)).start();
        assert_eq!(drain(&broker.url(), "new\n\u{1b}orders"), ["first", "third"]);
        assert_eq!(subscriber(&broker, &["--count", "1"]), "tuesday\n");
        assert_eq!(broker.log().contains("is damaged at offset"), folder == "data");
    }
}

#[test]
fn damage_to_the_last_confirmed_send_stops_start_up_which_points_to_salvage() {
    let home = Home::new();
    let (data, broker) = (home.path("data"), broker_on(&home.path("data")).stomp().start());
    send(&broker, "orders", &words("first second"));
    // This sender stays, so that no goodbye is written after its message.
    let mut sender = TcpStream::connect(broker.stomp_address()).unwrap();
    sender.write_all(b"CONNECT\n\n\0SEND\ndestination:/queue/orders\npersistent:true\nreceipt:1\n\nlatest\0").unwrap();
    assert!(BufReader::new(&sender).lines().any(|line| line.unwrap().ends_with("RECEIPT")));
    broker.kill();
    flip_after(&data, "latest", 0);

    let advice = format!("`towline store salvage {data}`");
    towline(&["serve", "--openwire", "127.0.0.1:0", "--data", &data]).failed(1, &["is damaged at offset", &advice]);
    let losses = towline(&["store", "salvage", &data, &home.path("new")]).succeeded();
    assert!(losses.contains(r#"queue "orders" has a damaged message"#), "{losses}");
    assert_eq!(drain(&broker_on(&home.path("new")).start().url(), "orders"), ["first", "second"]);
}

#[test]
fn messages_that_have_lost_their_index_or_their_queue_come_back_in_a_queue_of_their_own() {
    let name_of_queue =
        |report: &str| format!("salvaged.{}", report.split("\"salvaged.").nth(1).unwrap().split('"').next().unwrap());
    for (damaged, loss) in [("PAGE", r#"queue "orders" has lost up to 2 messages"#), ("CMIT", "sends may be lost")] {
        let home = Home::new();
        let (data, broker) = (home.path("data"), broker_on(&home.path("data")).start());
        send(&broker, "orders", &words("first second"));
        if damaged == "PAGE" {
            broker.stop();
            flip_after(&data, "PAGE", 22);
        } else {
            broker.kill();
            // The queue's record, in a commit.
            flip_after(&data, "\0\0\0\x06orders", 5);
        }
        let report = towline(&["store", "salvage", &data, &home.path("without")]).succeeded();
        assert!(report.contains(loss) && report.contains("--strays"), "{report}");

        let report = towline(&["store", "salvage", &data, &home.path("with"), "--strays"]).succeeded();
        let broker = broker_on(&home.path("with")).start();
        assert_eq!(drain(&broker.url(), &name_of_queue(&report)), ["first", "second"], "{report}");
    }
}

#[test]
fn a_changed_row_in_postgresql_is_found_and_the_rest_is_salvaged() {
    let (home, server) = (Home::new(), Postgres::shared());
    let group = server.new_group();
    let (url, broker) = (server.url(&group), broker_on(&server.url(&group)).start());
    send(&broker, "orders", &words("first second third fourth"));
    broker.stop();
    server.sql(&group, "UPDATE messages SET body = set_bit(body, 8 * length(body) - 2, 0) WHERE body LIKE '%second'");

    server.sql(&group, "DELETE FROM entries WHERE message = (SELECT max(id) FROM messages)");

    let report = towline(&["store", "check", &url]).reported(1, &["is damaged in 2 places"]);
    assert!(report.starts_with(r#"queue "orders" has a damaged message"#), "{report}");
    assert!(report.contains(r#"queue "orders" has lost 1 message"#), "{report}");
    towline(&["store", "salvage", &url, &home.path("new")]).succeeded();
    assert_eq!(drain(&broker_on(&home.path("new")).start().url(), "orders"), ["first", "third"]);
}

#[test]
fn a_changed_record_in_postgresql_stops_start_up_and_export_but_not_salvage() {
    let (home, server) = (Home::new(), Postgres::shared());
    let group = server.new_group();
    let (url, broker) = (server.url(&group), broker_on(&server.url(&group)).start());
    send(&broker, "orders", &words("first second"));
    broker.stop();
    let damage = "UPDATE records SET value = set_bit(value, 32, 0) WHERE value LIKE '%orders%' RETURNING 1";
    assert_eq!(server.sql(&group, damage), "1");

    let (cause, advice) = ("fails its checksum", "towline store salvage");
    towline(&["serve", "--store", &url, "--openwire", "127.0.0.1:0"]).failed(1, &[cause, advice]);
    towline(&["store", "export", &url, &home.path("backup")]).failed(1, &[cause, advice]);
    assert!(towline(&["store", "check", &url]).reported(1, &["is damaged in 1 place"]).contains(cause));
    let report = towline(&["store", "salvage", &url, &home.path("new")]).succeeded();
    let queue = report.split('"').find(|word| word.starts_with("salvaged.")).unwrap();
    assert_eq!(drain(&broker_on(&home.path("new")).start().url(), queue), ["first", "second"]);
}
