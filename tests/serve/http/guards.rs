use super::{LIST, ask, basic, idle, start};
use crate::clients::users;

const SHOW: &str = "GET /api/v1/federations/f";
const STOP: &str = "POST /api/v1/federations/f/stop";

#[test]
fn all_but_the_probes_obey_the_users_and_rights_of_the_latest_reload() {
    let accounts = users(&["operator", "shop"]) + &idle("f");
    let broker = start(&accounts);
    let [operator, shop] = ["operator", "shop"].map(|user| basic(user, &format!("{user} secret")));
    for probe in ["GET /healthz", "GET /readyz"] {
        ask(&broker, probe, &["Authorization: nonsense"]).ok();
    }
    for line in [SHOW, STOP, &format!("GET {LIST}"), "GET /api/v2", "PUT /api/v1/federations"] {
        ask(&broker, line, &[]).refused(401, "a user name and a password are required");
    }
    ask(&broker, SHOW, &[&basic("shop", "hunter2")]).refused(401, "is wrong");
    ask(&broker, SHOW, &[&basic("hunter2", "shop secret")]).refused(401, "is wrong");
    ask(&broker, SHOW, &["Authorization: Bearer hunter2"]).refused(401, "must be Basic");
    ask(&broker, "POST /api/v1/federations/f/start", &[&shop]).ok();
    broker.await_log(r#"action="start-federation" target="f" outcome="done""#);
    assert!(!broker.log().contains("hunter2"));

    assert!(broker.reload(&format!(
        "allow-anonymous = true
        groups = {{ operators = 'operator', shops = 'shop' }}
        grant = [
            {{ destination = ['>', 'topic://>'], admin = 'operators', read = '*', write = '*' }},
            {{ destination = ['>', 'topic://*'], admin = 'shops' }},
        ]\n{accounts}"
    )));
    ask(&broker, STOP, &[&shop]).refused(403, "which user \"shop\" does not have");
    ask(&broker, STOP, &[]).refused(401, "which an anonymous user does not have");
    ask(&broker, SHOW, &[&shop]).refused(403, "which user \"shop\" does not have");
    ask(&broker, "GET /api/v1/overview", &[]).ok();
    assert_eq!(ask(&broker, SHOW, &[&operator, "Host: any.example"]).ok()["state"], "started");
    ask(&broker, STOP, &[&operator, "Host: any.example"]).refused(403, "`http-hosts`");
    assert_eq!(ask(&broker, STOP, &[&operator]).ok()["state"], "stopped");
}

#[test]
fn another_site_changes_nothing() {
    let broker = start(&format!("http-hosts = 'Broker.Example.'\n{}", idle("f")));
    for headers in [
        &["Origin: http://other.example"][..],
        &["Origin: http://localhost:3000"],
        &["Origin: null"],
        &["Sec-Fetch-Site: cross-site"],
        &["Sec-Fetch-Site: same-site", "Origin: http://localhost:8161"],
    ] {
        ask(&broker, STOP, headers).refused(403, "another origin");
    }
    for line in [SHOW, STOP] {
        for host in ["other.example:8161", "localhost.other.example", "127.0.0.1.other.example"] {
            let headers = [format!("Host: {host}"), format!("Origin: http://{host}")];
            ask(&broker, line, &[&headers[0], &headers[1], "Sec-Fetch-Site: same-origin"]).refused(403, "`http-hosts`");
        }
        ask(&broker, line, &["Host: localhost", "Host: other.example"]).refused(400, "one Host header");
        ask(&broker, line, &["Host: other.example@localhost"]).refused(400, "one Host header");
    }
    assert_eq!(ask(&broker, SHOW, &[]).ok()["state"], "started");
    ask(&broker, "GET /readyz", &["Host: other.example"]).ok();
    for headers in [
        ["Host: [::1]:8161", "Origin: http://[::1]:8161"],
        ["Host: broker.EXAMPLE", "Origin: https://broker.example"],
        ["Origin: https://proxy.example", "Sec-Fetch-Site: same-origin"],
    ] {
        assert_eq!(ask(&broker, STOP, &headers).ok()["state"], "stopped");
    }
}
