//! Every operation of the OpenAPI document, against every guard.

use serde_json::json;
use towline_testbed::Broker;

use super::{ask, basic, call, call_as, each, idle, start};
use crate::clients::users;

const GRANTS: &str = "groups = { operators = 'operator', watchers = 'watcher', shops = 'shop' }
    http-viewers = 'watchers'
    grant = [
        { destination = ['>', 'topic://>'], admin = ['operators', 'watchers'], read = 'operators', write = 'operators' },
        { destination = 'orders', read = ['shops', 'watchers'], write = 'shops' },
    ]\n";

fn start_with_users() -> Broker {
    let broker = start(&format!("{GRANTS}{}{}", users(&["operator", "watcher", "shop"]), idle("orders")));
    for queue in ["orders", "payments"] {
        call_as("operator", &broker, &format!("POST /queues/{queue}/messages"), json!({ "text": "hello" })).ok();
    }
    broker
}

/// A line and a body for each, which are well formed.
fn operations(broker: &Broker) -> Vec<(String, &'static str)> {
    let (document, mut all) = (call_as("shop", broker, "GET /openapi.json", "").ok(), Vec::new());
    for (path, methods) in document["paths"].as_object().unwrap() {
        let query = match path.split('/').nth(1).unwrap() {
            "subscription" => "?client_id=desk&name=all",
            "connection" => "?id=1",
            _ => "",
        };
        let path = path.replace("{name}", "orders").replace("{key}", "0-0-0").replace("{xid}", "1:01:01");
        for (method, operation) in methods.as_object().unwrap() {
            let body = match operation["requestBody"]["required"].as_bool() {
                Some(_) if path.ends_with("/messages") => "{}",
                Some(_) => r#"{"to": "payments"}"#,
                None => "",
            };
            all.push((format!("{} {path}{query}", method.to_uppercase()), body));
        }
    }
    assert!(all.len() > 40);
    all
}

#[test]
fn every_operation_needs_a_login_and_no_viewer_or_other_site_changes_anything() {
    let (broker, mut changes) = (start_with_users(), 0);
    for (line, body) in operations(&broker) {
        call(&broker, &line, body).refused(401, "a user name and a password are required");
        let viewed = call_as("watcher", &broker, &line, body);
        if line.starts_with("GET") {
            let cause = viewed.body["error"].as_str().unwrap_or_default();
            assert!(viewed.status == 200 || cause.starts_with("there is no "), "{line}: {viewed:?}");
            continue;
        }
        assert!(viewed.status == 403 || viewed.body["error"].to_string().contains("no durable"), "{line}: {viewed:?}");
        let (line, login) = (line.replacen(" /", " /api/v1/", 1), basic("operator", "operator secret"));
        ask(&broker, &line, &[&login, "Origin: http://other.example"]).refused(403, "another origin");
        ask(&broker, &line, &[&login, "Host: other.example"]).refused(403, "`http-hosts`");
        changes += 1;
    }
    call_as("operator", &broker, "POST /queues/orders/resume", "").ok();
    broker.await_log(r#"action="resume" target="queue://orders" outcome="done""#);
    assert_eq!(broker.log().matches(r#"audit user="watcher""#).count(), changes);
    assert_eq!(each(&call_as("watcher", &broker, "GET /queues", "").ok(), "/depth"), json!([1, 1]));
}

#[test]
fn a_user_has_its_grants_and_no_more() {
    let broker = start_with_users();
    let roles =
        ["operator", "watcher", "shop"].map(|user| call_as(user, &broker, "GET /session", "").ok()["role"].clone());
    assert_eq!(json!(roles), json!(["administrator", "viewer", "user"]));
    call_as("watcher", &broker, "GET /queues/payments/messages", "").refused(403, "watcher");

    let shop = |line| call_as("shop", &broker, line, "");
    assert_eq!(each(&shop("GET /queues").ok(), "/name"), json!(["orders"]));
    assert_eq!(shop("GET /queues/orders").ok()["rights"], json!({ "read": true, "write": true, "admin": false }));
    for line in
        ["GET /queues/payments", "GET /queues/none", "GET /storage", "POST /queues/orders/purge", "POST /reload"]
    {
        shop(line).refused(403, "");
    }
    call_as("shop", &broker, "POST /queues/orders/copy", json!({ "to": "payments" })).refused(403, "payments");
    call_as("shop", &broker, "POST /queues/orders/messages", "{}").ok();
    call_as("shop", &broker, "PUT /queues/x%0Aforged%1B", "").refused(403, "");
    broker.await_log(r#"action="create" target="queue://x\nforged\u{1b}" outcome="refused""#);
}
