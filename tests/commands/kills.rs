//! A long input through five kills of the broker.

use std::io::Write;

use towline_testbed::{Broker, Kind};

use crate::run::{drain, numbers, start};

const KILLS: usize = 5;

/// Returns what the queue then holds.
fn send_through_kills(kind: Kind, lines: &[String]) -> Vec<String> {
    let broker = Broker::start(kind);
    let url = format!("failover:({})?maxReconnectDelay=100", broker.url());
    let mut sender = start(&["send", &url, "orders", "--in-flight", "500", "--timeout", "2m"]);
    for (index, part) in lines.chunks(lines.len().div_ceil(KILLS + 1)).enumerate() {
        // The last write returned with a pipe's worth still to send, so the window is busy.
        if index > 0 {
            broker.restart();
        }
        if sender.stdin().write_all((part.join("\n") + "\n").as_bytes()).is_err() {
            break;
        }
    }
    let sent = sender.finish();
    let interruptions = sent.stderr.matches("connection interrupted").count();
    sent.succeeded();
    assert!(interruptions >= KILLS, "only {interruptions} kills were felt");
    drain(&url, "orders")
}

/// Long enough that a part is several times what the pipe and the sender's buffers hold.
fn orders(count: usize) -> Vec<String> {
    let width = 6_000_000 / count;
    numbers(count).iter().map(|number| format!("{number:0>width$}")).collect()
}

fn assert_same(arrived: &[String], sent: &[String]) {
    assert_eq!(arrived.iter().zip(sent).find(|(arrived, sent)| arrived != sent), None);
    assert_eq!(arrived.len(), sent.len());
}

#[test]
fn towline_stores_each_line_once_and_in_order() {
    let lines = orders(200_000);
    assert_same(&send_through_kills(Kind::Towline, &lines), &lines);
}

#[test]
fn classic_loses_none() {
    check_classic(6_000);
}

#[test]
#[ignore = "Classic takes minutes over this many"]
fn classic_loses_none_of_200_000() {
    check_classic(200_000);
}

fn check_classic(count: usize) {
    let lines = orders(count);
    let mut arrived = send_through_kills(Kind::Classic, &lines);
    arrived.sort();
    arrived.dedup();
    assert_same(&arrived, &lines);
}
