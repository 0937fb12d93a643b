use std::thread;

use serde_json::Value;
use towline_testbed::{Broker, Kind, Port, Proxy};

use crate::run::{shared_url, start, towline};

fn perf(url: &str, flags: &[&str]) -> impl Fn(&str) -> u64 + use<> {
    let brief = ["perf", url, "--json", "--warm-up", "0s", "--duration", "2s"];
    let report: Value = serde_json::from_str(&towline(&[&brief, flags].concat()).succeeded()).unwrap();
    move |key| report[key].as_u64().unwrap_or_else(|| panic!("no {key} in {report}"))
}

#[test]
fn it_measures_every_broker() {
    for kind in Kind::ALL {
        let report = perf(&Broker::shared(kind).url(), &["--producers", "2", "--consumers", "2", "--in-flight", "20"]);
        assert!(report("sent_per_second") > 0 && report("received_per_second") > 0);
        assert_eq!((report("received"), report("repeats")), (report("sent"), 0), "{kind:?}");
        assert!(0 < report("p50_us") && report("p50_us") <= report("p99_us") && report("p99_us") <= report("max_us"));
    }
}

#[test]
fn a_topic_reaches_every_consumer_and_a_rate_caps_the_sends() {
    let flags = ["--topic", "--consumers", "3", "--producers", "2", "--rate", "50", "--transient", "--size", "0"];
    let report = perf(&shared_url(), &flags);
    assert!((1..=100).contains(&report("sent")));
    assert_eq!(report("received"), 3 * report("sent"));
}

#[test]
fn at_a_rate_the_wait_behind_earlier_sends_is_latency() {
    let report = perf(&shared_url(), &["--rate", "1000000000", "--in-flight", "1", "--consumers", "0"]);
    // Every send was planned for the first moments, and the last was confirmed after the two seconds.
    assert!(report("max_us") > 1_900_000);
}

#[test]
fn the_table_names_what_is_left_behind() {
    let flags = ["--consumers", "0", "--in-flight", "1", "--warm-up", "0s", "--duration", "1s"];
    let table = towline(&[&["perf", &shared_url()], &flags[..]].concat()).succeeded();
    assert!(table.contains("p99 µs") && table.contains("are left in queue://towline.perf."), "{table}");
}

#[test]
fn impossible_settings_are_refused_by_name() {
    let port = Port::reserve();
    let cases: &[&[&str]] = &[
        &["--producers", "0"],
        &["--consumers", "-1"],
        &["--in-flight", "0"],
        &["--size", "1GiB"],
        &["--size", "100MiB", "--in-flight", "1000"],
        &["--duration", "0s"],
        &["--duration", "1000years"],
        &["--rate", "0"],
        &["--rate", "1", "--duration", "10ms"],
        &["--consumers", "0", "--topic"],
    ];
    for flags in cases {
        towline(&[&["perf", &port.url()], *flags].concat()).failed(2, &[flags[0]]);
    }
}

#[test]
fn a_broker_that_dies_fails_the_run_even_with_another_at_hand() {
    let doomed = Broker::start(Kind::Towline);
    let proxy = Proxy::start(doomed.address());
    let url = format!("failover:({},{})?randomize=false", proxy.url(), shared_url());
    let run = start(&["perf", &url, "--duration", "1h", "--rate", "100"]);
    proxy.await_forwarded(&[b'x'; 1024]);
    doomed.kill();
    run.wait().failed(1, &["lost the broker"]);
}

#[test]
fn a_failover_that_is_allowed_is_measured() {
    let proxy = Proxy::start(Broker::shared(Kind::Towline).address());
    let url = format!("failover:({})", proxy.url());
    let report = thread::scope(|scope| {
        scope.spawn(|| {
            proxy.await_forwarded(&[b'x'; 1024]);
            proxy.cut();
        });
        perf(&url, &["--allow-failover", "--in-flight", "10"])
    });
    assert_eq!(report("received"), report("sent"));
    assert!(report("failover_pause_us") > 0);
}

#[test]
fn lost_messages_fail_the_run() {
    // The producer connects first. The consumer then finds that door shut, and listens to another broker.
    let (first, second) =
        (Broker::builder(Kind::Classic).listener_options("maximumConnections=1").start(), shared_url());
    let url = format!("failover:({},{second})?randomize=false", first.url());
    let flags = ["--warm-up", "0s", "--duration", "2s", "--rate", "10", "--timeout", "5s"];
    towline(&[&["perf", &url], &flags[..]].concat()).failed(1, &["messages were lost"]);
}
