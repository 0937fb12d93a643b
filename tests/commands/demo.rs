use std::io::Read;
use std::net::TcpStream;
use std::time::Instant;

use towline_testbed::PATIENCE;

use crate::run::{Running, command, start, towline};

fn console(demo: &mut Running) -> String {
    let line = std::iter::repeat_with(|| demo.line()).find(|line| line.contains("http://")).unwrap();
    line.split_once("http://").unwrap().1.trim_end_matches('/').to_owned()
}

#[test]
fn every_order_arrives_once_through_both_kills_whatever_the_environment_says() {
    let mut demo = command(&["demo", "--step", "300ms", "--rate", "500"]);
    let ended = Running::start(demo.env("TOWLINE_STORE", "not a store")).finish();
    assert_eq!(ended.stderr, "", "on a terminal, a log would break up the table");
    let output = ended.succeeded();
    let verdict = output.lines().last().unwrap();
    let sent: u64 = verdict.split_once(' ').unwrap().0.parse().unwrap();
    assert!(sent > 0 && output.matches("is killed").count() == 2, "{output}");
    assert_eq!(verdict, format!("{sent} sent, {sent} confirmed, {sent} received: 0 lost, 0 repeated, 0 out of order"));
}

#[test]
fn its_brokers_end_with_it_however_it_ends() {
    for is_killed in [false, true] {
        let mut demo = start(&["demo", "--step", "20s"]);
        let address = console(&mut demo);
        TcpStream::connect(&address).unwrap();
        if is_killed {
            drop(demo);
        } else {
            demo.terminate().reported(1, &["stopped before the count"]);
        }
        let deadline = Instant::now() + PATIENCE;
        while let Ok(mut connection) = TcpStream::connect(&address) {
            assert!(Instant::now() < deadline, "a broker has outlived the demo");
            connection.read_to_end(&mut Vec::new()).ok();
        }
    }
}

#[test]
fn a_step_that_sends_would_not_outlast_is_refused() {
    towline(&["demo", "--step", "1m"]).failed(2, &["--step", "20s"]);
}
