//! The metrics and `monitoring/`, in the hands of Prometheus itself.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;
use towline_testbed::{Broker, Kind, Postgres, Prometheus};

use super::{AWKWARD, Caller, encode, sample, start};
use crate::clients::{Client, OpenWire, Stomp, dial, users};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

#[track_caller]
fn promtool(arguments: &str, input: &str) {
    let mut command = Command::new("promtool");
    command.args(arguments.split(' ')).current_dir(ROOT);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

/// The names of Towline's metrics in a text.
fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    words.filter(|word| word.starts_with("towline_") && !word.ends_with('_')).collect()
}

/// A broker that has a sample of every metric, once its link has moved a message from `far`.
fn start_busy(far: &Broker) -> Broker {
    let config = format!(
        "allow-anonymous = true\n{}
        [[federation]]
        name = 'sites'
        upstream = [{{ name = 'far', url = '{}', policies = ['all'] }}]
        queue-policy = [{{ name = 'all', include = ['linked'] }}]",
        users(&["prometheus"]),
        far.url()
    );
    let store = Postgres::shared().url(&Postgres::shared().new_group());
    let broker = Broker::builder(Kind::Towline).stomp().http().config(&config);
    let broker = broker.flags(&["--store", &store, "--lease", "1h"]).start();
    let mut desk = Stomp::named(dial(broker.stomp_address()), "desk");
    desk.call("SUBSCRIBE\nid:1\ndestination:/topic/news\nactivemq.subscriptionName:all", "").unwrap();
    drop(desk);
    broker.api().await_that("/api/v1/subscriptions", |page| page["items"][0]["consumers"] == 0);
    [AWKWARD, "ActiveMQ.DLQ", "topic://news"].into_iter().for_each(|name| Caller(&broker, "").send(name, ""));
    broker
}

#[test]
fn the_alerts_fire_when_they_should_and_not_otherwise() {
    promtool("check config monitoring/prometheus.yml", "");
    promtool("test rules tests/serve/tools/alerts.yml", "");
}

#[test]
fn prometheus_scrapes_all_that_the_dashboard_and_the_alerts_ask_for() {
    let far = start("");
    let broker = start_busy(&far);
    let config = read("monitoring/prometheus.yml")
        .replace("15s", "500ms")
        .replace("alerts.yml", &format!("{ROOT}/monitoring/alerts.yml"))
        .replace("# basic_auth", "basic_auth")
        .replace("password_file: /etc/prometheus/towline.password", "password: prometheus secret")
        .replace("127.0.0.1:8161", broker.api().url().trim_start_matches("http://"));
    let prometheus = Prometheus::start(&config);

    Caller(&far, "").send("linked", "");
    let sent = Instant::now();
    // A message that waits for a link has a lag of at least this much.
    let waited = Caller(&far, "").get("/api/message/empty?type=queue&readTimeout=100");
    assert_eq!(waited.status, 204);
    let mut consumer = OpenWire::of(&broker, "");
    consumer.subscribe("linked").unwrap();
    consumer.receive().unwrap();

    let page = Caller(&broker, "").scrape();
    let lag = sample(&page, r#"towline_link_lag_seconds_sum{federation="sites",link="far"}"#);
    assert!((0.099..sent.elapsed().as_secs_f64() + 1.0).contains(&lag), "{lag}");
    promtool("check metrics", &page);
    let (manual, alerts) = (read("docs/monitoring.md"), read("monitoring/alerts.yml"));
    let (served, dashboard) = (names(&page), read("monitoring/dashboard.json"));
    for text in [&manual, &alerts, &dashboard] {
        assert_eq!(Vec::from_iter(names(text).difference(&served)), [&""; 0]);
    }

    let await_result = |query: &str| {
        let has_result = |answer: &Value| answer["data"]["result"][0].is_object();
        prometheus.api().await_that(&format!("/api/v1/query?query={}", encode(query)), has_result)["data"].take()
    };
    let queue = &await_result(r#"activemq_queue_queue_size{destination=~"a(?s).*"} == 1"#)["result"][0];
    assert_eq!(queue["metric"]["destination"], AWKWARD);

    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array());
    let queries = Vec::from_iter(targets.flatten().map(|target| target["expr"].as_str().unwrap()));
    assert!(queries.len() > 20);
    for query in queries {
        let query = ["$job", "$instance", "$queue"].iter().fold(query.to_owned(), |it, all| it.replace(all, ".*"));
        await_result(&query.replace("$__rate_interval", "1m"));
    }

    await_result(r#"ALERTS{alertname="TowlineDeadLetters",queue="ActiveMQ.DLQ"}"#);
    prometheus.api().await_that("/api/v1/rules", |answer| {
        let groups = answer["data"]["groups"].as_array().unwrap();
        groups.iter().flat_map(|group| group["rules"].as_array().unwrap()).all(|rule| rule["health"] == "ok")
    });
}
