use serde_json::{Value, json};

use super::{AWKWARD, Caller, FOREIGN, encode, start, start_with_users};

const BROKER: &str = "org.apache.activemq:type=Broker,brokerName=localhost";

fn queue(name: &str) -> String {
    format!("{BROKER},destinationType=Queue,destinationName={name}")
}

fn read(name: &str, attribute: &str) -> Value {
    json!({ "type": "read", "mbean": name, "attribute": attribute })
}

fn exec(name: &str, operation: &str, arguments: Value) -> Value {
    json!({ "type": "exec", "mbean": name, "operation": operation, "arguments": arguments })
}

fn post(caller: Caller, request: &Value) -> Value {
    caller.call("POST /api/jolokia", &[], request.to_string()).json()
}

#[track_caller]
fn assert_fault(answer: &Value, status: u16, cause: &str) {
    assert!(answer["status"] == status && answer["error"].as_str().unwrap().contains(cause), "{answer}");
}

#[test]
fn a_user_sees_only_its_own_beans_and_pages() {
    let broker = start_with_users();
    let [nobody, watcher, shop] = ["", "watcher", "shop"].map(|user| Caller(&broker, user));
    let paths = [
        "/admin/xml/queues.jsp".to_owned(),
        "/api/jolokia/list".to_owned(),
        "/api/jolokia/search/*:*".to_owned(),
        format!("/api/jolokia/read/{BROKER}"),
        format!("/api/jolokia/read/{}/QueueSize", queue("*")),
    ];
    for path in paths {
        nobody.get(&path).refused(401, "");
        let seen = [watcher, shop].map(|user| ["orders", "payments"].map(|it| user.get(&path).text().contains(it)));
        assert_eq!(seen, [[true, true], [true, false]], "{path}");
    }
    assert_fault(&post(shop, &read(&queue("payments"), "QueueSize")), 404, "InstanceNotFoundException");
}

#[test]
fn every_operation_obeys_rights_and_origins_and_is_audited() {
    let broker = start_with_users();
    let [operator, watcher, shop] = ["operator", "watcher", "shop"].map(|user| Caller(&broker, user));
    let snapshot = || post(operator, &json!({ "type": "read", "mbean": queue("*") }))["value"].take();
    let (before, mut tried) = (snapshot(), 0);
    for name in [BROKER.to_owned(), queue("orders")] {
        let listed = operator.get(&format!("/api/jolokia/list/{}/op", name.replace(':', "/"))).json();
        for (operation, overloads) in listed["value"].as_object().unwrap() {
            let parameters = overloads.get(0).unwrap_or(overloads)["args"].as_array().unwrap();
            let arguments = Vec::from_iter(parameters.iter().map(|it| match it["name"].as_str().unwrap() {
                "selector" => "true",
                _ => "payments",
            }));
            let (request, path) = (exec(&name, operation, json!(arguments)), arguments.join("/"));
            let line = format!("GET /api/jolokia/exec/{name}/{operation}/{path}");
            assert_fault(&operator.call(&line, &[FOREIGN], "").json(), 403, "another origin");
            let bulk = operator.call("POST /api/jolokia", &[FOREIGN], json!([request]).to_string()).json();
            assert_fault(&bulk[0], 403, "another origin");
            assert_eq!(operator.call(&line.replace("GET", "HEAD"), &[], "").status, 405);
            // These two find nothing to work on before they ask for the right.
            if !["retryMessages", "destroyDurableSubscriber"].contains(&operation.as_str()) {
                assert_fault(&post(watcher, &request), 403, "the read-only role");
                assert_fault(&post(shop, &request), 403, "shop");
                tried += 2;
            }
            tried += 2;
        }
    }
    assert_eq!(snapshot(), before);

    let moved = operator.get(&format!("/api/jolokia/exec/{}/moveMatchingMessagesTo/true/held", queue("orders"))).json();
    assert_eq!(moved["value"], 1);
    broker.await_log(r#"action="move" target="queue://orders to queue://held, where true" outcome="done" count=1"#);
    assert_eq!((broker.log().matches(r#"outcome="refused""#).count(), tried), (tried, 60));
}

#[test]
fn the_origin_that_activemq_demands_is_taken_from_a_script_but_not_from_a_browser() {
    let broker = start("");
    let (anyone, local) = (Caller(&broker, ""), ("origin", "http://localhost"));
    let add = |name: &str, headers: &[(&str, &str)]| {
        let by_get = anyone.call(&format!("GET /api/jolokia/exec/{BROKER}/addQueue/{name}"), headers, "");
        let by_post = anyone.call("POST /api/jolokia", headers, exec(BROKER, "addQueue", json!([name])).to_string());
        [by_get.json(), by_post.json()]
    };
    let powershell = ("user-agent", "Mozilla/5.0 (Windows NT 10.0) PowerShell/7.4.0");
    for headers in [&[local][..], &[local, powershell], &[local, ("user-agent", "node"), ("accept-language", "*")]] {
        assert_eq!(add("wanted", headers).map(|answer| answer["status"].clone()), [200, 200], "{headers:?}");
        assert_eq!(anyone.call("POST /api/message/wanted?type=queue", headers, "hello").text(), "Message sent");
    }
    for headers in [
        &[local, ("user-agent", "Mozilla/5.0 (X11; Linux x86_64)"), ("accept-language", "en")][..],
        &[local, ("sec-fetch-site", "same-site")],
        &[("origin", "http://localhost:3000")],
        &[("origin", "http://localhost.example")],
        &[("origin", "https://localhost")],
    ] {
        add("unwanted", headers).iter().for_each(|answer| assert_fault(answer, 403, "another origin"));
        anyone.call("POST /api/message/unwanted?type=queue", headers, "hello").refused(403, "another origin");
    }
    anyone.call("PUT /api/v1/queues/unwanted", &[local], "").refused(403, "another origin");
    anyone.get("/api/v1/queues/unwanted").refused(404, "there is no queue");
}

#[test]
fn names_stay_text_and_an_ambiguous_one_changes_nothing() {
    let broker = start("");
    let anyone = Caller(&broker, "");
    [AWKWARD, "bell\x07", "a:b", "a'b"].into_iter().for_each(|name| anyone.send(name, ""));
    let name = queue(&AWKWARD.replace(['"', '\''], "_"));
    assert_eq!(post(anyone, &read(&name, "Name"))["value"], AWKWARD);
    let path = format!("/api/jolokia/read/{}/Name", encode(&name.replace('!', "!!").replace('/', "!/")));
    assert_eq!(anyone.get(&path).json()["value"], AWKWARD);
    let page = anyone.get("/admin/xml/queues.jsp").text();
    assert!(
        page.contains(r#""a&#34;b\n&#10;c&#60;&#38;&#39;&#62;/é!""#) && page.contains("\"bell\u{fffd}\""),
        "{page}"
    );

    let purge = exec(&queue("a_b"), "purge", json!([]));
    assert_fault(&post(anyone, &purge), 400, "several destinations");
    anyone.send("a_b", "");
    assert_eq!(post(anyone, &json!([purge, read(BROKER, "TotalMessageCount")]))[1]["value"], 4);
}

#[test]
fn a_wrong_request_is_told_its_cause_and_spares_the_rest_of_a_bulk() {
    let broker = start("");
    let (anyone, orders) = (Caller(&broker, ""), queue("orders"));
    anyone.send("orders", "");
    let cases = [
        (json!(7), "must be a JSON object"),
        (json!({}), "type is needed"),
        (json!({ "type": "write", "mbean": BROKER }), "not supported"),
        (json!({ "type": "version", "target": { "url": "service:jmx:rmi:" } }), "no proxy"),
        (json!({ "type": "list", "config": { "maxDepth": "deep" } }), "whole number"),
        (json!({ "type": "list", "config": { "listCache": true } }), "listCache is not supported"),
        (json!({ "type": "read", "mbean": BROKER, "attribute": [1] }), "array of names"),
        (read("a:b=1,b=2", "c"), "repeated"),
        (exec(&queue("*"), "purge", json!([])), "not a pattern"),
        (exec(&orders, "purge(long)", json!([1])), "No operation"),
        (exec(&orders, "removeMatchingMessages", json!([])), "removeMatchingMessages(java.lang.String) or"),
        (exec(&orders, "removeMatchingMessages", json!(["a = = 1"])), "position 5"),
        (exec(&orders, "removeMatchingMessages", json!(["", null])), "whole number"),
        (exec(&orders, "moveMatchingMessagesTo", json!(["", null])), "must not be null"),
        (exec(BROKER, "addQueue", json!(["a.>"])), "plain name"),
    ];
    let requests = cases.iter().map(|case| case.0.clone()).chain([read(&orders, "QueueSize")]);
    let answers = post(anyone, &requests.collect());
    cases.iter().enumerate().for_each(|(index, (_, cause))| assert_fault(&answers[index], 400, cause));
    assert_eq!(answers[cases.len()]["value"], 1);

    anyone.call("POST /api/jolokia", &[], "{").refused(400, "not JSON");
    anyone.call("POST /api/jolokia", &[], "[".repeat(60_000)).refused(400, "recursion limit");
    anyone.get("/api/jolokia/version?callback=f").refused(400, "callback is not supported");
    anyone.get("/api/jolokia/read/%ff").refused(400, "UTF-8");
}

#[test]
fn a_limit_holds_over_many_pages_of_a_queue() {
    let broker = start("");
    let (anyone, orders) = (Caller(&broker, ""), queue("orders"));
    anyone.send("orders", "");
    // Twelve doublings, by way of a second queue.
    let there = exec(&orders, "copyMatchingMessagesTo", json!([null, "copies"]));
    let back = exec(&queue("copies"), "moveMatchingMessagesTo", json!([null, "orders"]));
    post(anyone, &[there, back].into_iter().cycle().take(24).collect());
    assert_eq!(post(anyone, &exec(&orders, "removeMatchingMessages", json!(["", 3001])))["value"], 3001);
    assert_eq!(post(anyone, &read(&orders, "QueueSize"))["value"], 4096 - 3001);
}
