use towline_testbed::{Broker, Certificates, Kind, Port, Proxy};

use crate::run::{Running, command, shared_url, start, towline};

const PASSWORD: &str = "-hunter2";

fn every_command(url: &str) -> [Vec<&str>; 3] {
    [vec!["send", url, "orders", "1"], vec!["receive", url, "orders"], vec!["perf", url]]
}

#[test]
fn a_bad_url_is_wrong_usage_and_keeps_its_password() {
    let port = Port::reserve();
    let address = port.address();
    let cases = [
        (format!("tpc://{address}?jms.password={PASSWORD}"), "tpc"),
        (format!("failover:(tcp://{address}?jms.password={PASSWORD}"), "parenthes"),
        (format!("failover:(tcp://{address})?jms.password={PASSWORD}&randomise=false"), "randomize"),
        (format!("failover:(tcp://{address}?soTimeot=1)?jms.password={PASSWORD}"), "soTimeout"),
        (format!("failover:(tcp://{address})?jms.password={PASSWORD}&backup=perhaps"), "backup"),
    ];
    for (url, piece) in &cases {
        for arguments in every_command(url) {
            let log = towline(&arguments).failed(2, &[piece]);
            assert!(!log.contains(PASSWORD), "{log}");
        }
    }
}

#[test]
fn help_keeps_the_password() {
    let help = Running::start(command(&["send", "--help"]).env("TOWLINE_PASSWORD", PASSWORD)).finish().succeeded();
    assert!(help.contains("TOWLINE_PASSWORD") && !help.contains(PASSWORD), "{help}");
}

#[test]
fn other_wrong_usage_is_named_before_connecting() {
    let port = Port::reserve();
    let url = port.url();
    let cases: &[(&[&str], &str)] = &[
        (&["send", &url, "topc://news", "1"], "topc://"),
        (&["send", &url, "queue://", "1"], "no name"),
        (&["receive", &url, "orders?consumer.exclusive=true"], "no options"),
        (&["send", &url, "orders", "--property", "region"], "NAME=VALUE"),
        (&["send", &url, "orders", "--in-flight", "0"], "--in-flight"),
        (&["send", &url, "orders", "--timeout", "30"], "--timeout"),
        (&["send", &url, "orders", "--user", "ann"], "--password"),
        (&["send", &url, "orders", "--tls-roots", "missing.pem"], "missing.pem"),
        (&["send", &url, "orders", "--tls-roots", "Cargo.toml"], "--tls-roots"),
        (&["receive", &url, "orders", "--durable", "audit"], "topic://orders"),
        (&["receive", &url, "orders", "--idle", "0s"], "--idle"),
    ];
    for (arguments, piece) in cases {
        towline(arguments).failed(2, &[piece]);
    }
}

#[test]
fn with_no_broker_the_error_gives_each_cause() {
    let (refusing, silent) = (Port::reserve(), Proxy::start(Broker::shared(Kind::Towline).address()));
    silent.black_hole();
    let url = format!("failover:({},{})?randomize=false", refusing.url(), silent.url());
    for mut arguments in every_command(&url) {
        arguments.extend(["--timeout", "1s"]);
        towline(&arguments).failed(1, &[&refusing.url(), "refused", &silent.url()]);
    }
}

#[test]
fn a_client_id_is_claimed() {
    let url = shared_url();
    towline(&["send", &url, "claimed", "1"]).succeeded();
    let mut holder = start(&["receive", &url, "claimed", "--client-id", "till-4"]);
    holder.line();
    towline(&["send", &url, "claimed", "2", "--client-id", "till-4"]).failed(1, &["till-4"]);
}

#[test]
fn login_and_tls_reach_classic() {
    let files = Certificates::generate();
    let broker = Broker::builder(Kind::Classic).login("ann", PASSWORD).mutual_tls(&files).start();
    let url = format!("failover:({})", broker.url());
    let paths = [files.roots(), files.client_certificate(), files.client_key()];
    let [roots, certificate, key] = paths.each_ref().map(|path| path.to_str().unwrap());
    let tls = ["--tls-roots", roots, "--tls-certificate", certificate, "--tls-key", key, "--user", "ann"];

    towline(&[&["send", &url, "orders", "1", "--password", PASSWORD], &tls[..]].concat()).succeeded();
    let mut receive = command(&["receive", &url, "orders", "--count", "1"]);
    assert_eq!(Running::start(receive.args(tls).env("TOWLINE_PASSWORD", PASSWORD)).finish().succeeded(), "1\n");

    let wrong = towline(&[&["send", &url, "orders", "1", "--password", "hunter3"], &tls[..]].concat());
    assert!(!wrong.failed(1, &["refused"]).contains("hunter"));
    towline(&["send", &broker.url(), "orders", "1"]).failed(1, &["certificate"]);
}
