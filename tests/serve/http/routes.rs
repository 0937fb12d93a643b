use std::net::TcpListener;

use serde_json::{Value, json};
use tempfile::tempdir;
use towline_testbed::{Broker, Kind};

use super::{LIST, ask, connect, idle, start};
use crate::broker::serve;

#[test]
fn a_federation_is_shown_stopped_and_started_by_its_name() {
    let broker = start(&idle("a/b é?"));
    let (path, status) =
        (format!("{LIST}/a%2Fb%20%C3%A9%3F"), |state| json!({ "name": "a/b é?", "state": state, "links": [] }));
    let call = |method: &str, tail: &str| ask(&broker, &format!("{method} {path}{tail}"), &[]);
    assert_eq!(ask(&broker, "GET /readyz", &[]).ok(), json!({ "status": "ready" }));
    assert_eq!(broker.api().get(LIST), json!({ "state": "started", "federations": [status("started")] }));
    for (verb, state) in [("/stop", "stopped"), ("/stop", "stopped"), ("/start", "started"), ("/start", "started")] {
        assert_eq!(call("POST", verb).ok(), status(state));
        assert_eq!(call("GET", "").ok(), status(state));
    }
    call("GET", "x").refused(404, "no federation \"a/b é?x\"");
    call("POST", "x/start").refused(404, "no federation");
    call("POST", "x/stop").refused(404, "no federation");
    call("GET", "%FF").refused(400, "UTF-8");
    call("GET", "/stop").refused(405, "does not take GET");
    call("GET", "/else").refused(404, "there is nothing at");
    ask(&broker, "POST /healthz", &[]).refused(405, "does not take POST");
}

#[test]
fn only_a_file_that_is_wholly_valid_changes_the_federations() {
    let broker = start(&idle("old"));
    let names = || {
        let status = broker.api().get(LIST);
        Value::from_iter(status["federations"].as_array().unwrap().iter().map(|federation| federation["name"].clone()))
    };
    assert!(!broker.reload(&format!("{}[[policy]]", idle("new"))));
    assert_eq!(names(), json!(["old"]));
    assert!(broker.reload(&(idle("new") + &idle("old"))));
    assert_eq!(names(), json!(["new", "old"]));
}

#[test]
fn the_port_is_open_while_the_broker_waits_to_start() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let registry = format!("zookeeper://{}/towline", silent.local_addr().unwrap());
    let broker = Broker::builder(Kind::Towline).http().flags(&["--registry", &registry]).stopped();
    broker.launch();
    broker.await_log("listening for HTTP");
    assert_eq!(ask(&broker, "GET /healthz", &[]).ok(), json!({ "status": "alive" }));
    ask(&broker, "GET /readyz", &[]).refused(503, "not serving");
    ask(&broker, &format!("GET {LIST}"), &[]).refused(503, "not serving");
}

#[test]
fn a_port_in_use_is_named_before_any_data_is_touched() {
    let (home, taken) = (tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (data, address) = (home.path().join("data"), taken.local_addr().unwrap().to_string());
    let output = serve(&data, "127.0.0.1:0").env("TOWLINE_HTTP", &address).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains(&format!("cannot listen on {address}")));
    assert_eq!((output.status.code(), data.exists()), (Some(1), false));
}

#[test]
fn idle_connections_make_room_for_a_probe() {
    let broker = start("");
    let idlers = Vec::from_iter((0..2 * towline_admin::MAX_CONNECTIONS).map(|_| connect(&broker)));
    ask(&broker, "GET /readyz", &[]).ok();
    for idler in &idlers[..=towline_admin::MAX_CONNECTIONS] {
        idler.set_nonblocking(true).unwrap();
        assert_eq!(idler.peek(&mut [0]).unwrap(), 0, "it should have been closed");
    }
}
