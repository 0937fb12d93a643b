use std::process::Command;

use serde_json::Value;
use towline_testbed::{Broker, Kind, Port};

use super::{LIST, idle, start};
use crate::clients::{Client, OpenWire, users};

/// The exit status, and all that was printed.
fn federation(admin: &str, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_towline"));
    let output = command.arg("federation").args(arguments).args(["--admin", admin]).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn it_shows_a_link_at_work_and_stops_and_starts_it() {
    let west = Broker::builder(Kind::Towline).flags(&["--name", "west-1"]).start();
    let east = start(&format!(
        "{}queue-policy = [{{ name = 'all' }}]\nupstream = [{{ name = 'west', url = '{}', policies = 'all' }}]",
        idle("a/b"),
        west.url()
    ));
    let run = |arguments: &[&str]| federation(&east.api().url(), arguments);
    let mut consumer = OpenWire::of(&east, "");
    consumer.subscribe("orders").unwrap();
    OpenWire::of(&west, "").send("orders", "hello").unwrap();
    assert_eq!(consumer.receive().unwrap().text, "hello");
    east.api().await_that(LIST, |status| status["federations"][0]["links"][0]["counts"]["moved"] == 1);

    let (status, table) = run(&["status"]);
    let words = Vec::from_iter(table.split_whitespace()).join(" ");
    assert!(status == 0 && words.contains("west upstream connected west-1 1"), "{table}");
    assert!(table.contains("\n  demand: queue://orders\n"), "{table}");
    assert!(run(&["stop", "a/b"]).1.starts_with("federation a/b: stopped\n"));
    assert_eq!(serde_json::from_str::<Value>(&run(&["status", "--json"]).1).unwrap(), east.api().get(LIST));
    assert!(run(&["start", "a/b"]).1.starts_with("federation a/b: started\n"));
}

#[test]
fn it_logs_in_and_names_what_went_wrong() {
    let (broker, closed) = (start(&users(&["shop"])), Port::reserve());
    let (admin, closed) = (broker.api().url(), format!("http://{}", closed.address()));
    let login = ["--user", "shop", "--password", "shop secret"];
    for (admin, arguments, status, text) in [
        (&*format!("{admin}/"), &[&["status"][..], &login].concat()[..], 0, "there is no federation\n"),
        (&admin, &[&["stop", "x\u{1b}"][..], &login].concat(), 1, "404 Not Found: there is no federation"),
        (&admin, &["status"], 1, "give --user and --password"),
        (&admin, &["status", "--user", "shop", "--password", "hunter2"], 1, "is wrong"),
        (&closed, &["status"], 1, "no answer from"),
        (&format!("http://{}", broker.address()), &["status"], 1, "--http listener"),
        (&broker.url(), &["status"], 2, "takes http://HOST:PORT"),
        (&closed.replace("//", "//shop:hunter2@"), &["status"], 2, "takes no login"),
    ] {
        let outcome = federation(admin, arguments);
        assert!(outcome.0 == status && outcome.1.contains(text), "{outcome:?}");
        assert!(!outcome.1.contains("hunter2") && !outcome.1.contains('\u{1b}'), "{outcome:?}");
    }
}
