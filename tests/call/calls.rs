use serde_json::{Value, json};
use towline_testbed::dubbo::{ORDERS, VALUES};
use towline_testbed::{Port, Proxy, ZooKeeper};

use crate::run::towline;
use crate::{SETUPS, call, ways};

#[test]
fn prints_the_result_as_json() {
    for (_, url, scheme) in ways() {
        for (method, arguments, result) in [
            ("add", "[2, 9007199254740993]", "9007199254740995"),
            ("echoText", r#"["Zoë 张 😀\n"]"#, r#""Zoë 张 😀\n""#),
            ("echoDecimal", "[12345678901234567890.10]", "12345678901234567890.10"),
            ("echoMap", r#"[{"a": 1}]"#, r#"{"a":1}"#),
            ("withUnit", r#"[["METRE"], "FATHOM"]"#, r#"["METRE","FATHOM"]"#),
            ("nothing", "[]", "null"),
        ] {
            let printed = call(&url, &[VALUES, method, arguments, "--protocol", scheme]).succeeded();
            assert_eq!(printed, format!("{result}\n"), "{url} {scheme}");
        }
        let order: Value = serde_json::from_str(&call(&url, &[VALUES, "sampleOrder"]).succeeded()).unwrap();
        assert_eq!((&order["status"], &order["lines"][1]["article"]), (&json!("PAID"), &json!("rope")));
    }
}

#[test]
fn a_printed_bean_can_be_sent_back() {
    for (_, url, scheme) in ways().filter(|(setup, url, _)| *url == setup.registry) {
        let order = call(&url, &[VALUES, "sampleOrder"]).succeeded();
        let seen = call(&url, &[VALUES, "describeOrder", &format!("[{order}]"), "--protocol", scheme]).succeeded();
        let lines = "[[rope, 2, 9.95], [rope, 2, 9.95]]";
        assert_eq!(seen, format!("\"[7, PAID, 1700000000123, 39.80, [Zoë 张 😀, true], {lines}, {{gate=B}}]\"\n"));
    }
}

#[test]
fn chooses_among_overloads() {
    for (setup, url, scheme) in ways() {
        let bean = if url == setup.registry { "overloaded" } else { "overloaded(towline.Order)" };
        for (method, arguments, result) in [
            ("overloaded", "[]", "none"),
            ("overloaded", "[7]", "int 7"),
            ("overloaded", "[7000000000]", "long 7000000000"),
            ("overloaded", r#"["7"]"#, "String 7"),
            ("overloaded", r#"["a", 7]"#, "String,int a 7"),
            ("overloaded(long)", "[7]", "long 7"),
            (bean, r#"[{"id": 7}]"#, "Order 7"),
        ] {
            let printed = call(&url, &[VALUES, method, arguments, "--protocol", scheme]).succeeded();
            assert_eq!(printed, format!("{result:?}\n"), "{url} {scheme}");
        }
    }
}

#[test]
fn passes_on_the_group_the_version_the_token_and_attachments() {
    for (_, url, scheme) in ways() {
        let flags = ["--protocol", scheme, "--token", "secret", "--attachment", "trace=a=b"];
        let by_flags = call(&url, &[&[ORDERS, "export", "--group", "eu", "--version", "2.0"], &flags[..]].concat());
        assert!(by_flags.succeeded().contains("group=eu"));
        let by_name = call(&url, &[&["eu/towline.Orders:2.0", "attachments"], &flags[..]].concat());
        assert!(by_name.succeeded().contains(r#""trace":"a=b""#));
    }
}

#[test]
fn an_exception_has_its_class_and_message_after_one_attempt() {
    for (number, (setup, url, scheme)) in ways().enumerate() {
        let id = format!("thrown-{number}");
        let arguments = json!([id, "declared", "out of stock"]).to_string();
        call(&url, &[ORDERS, "fail", &arguments, "--idempotent", "--protocol", scheme])
            .failed(1, &["towline.OrderException: out of stock"]);
        assert_eq!(setup.provider.attempts()[&id], 1);
    }
}

#[test]
fn gets_past_dead_providers_and_names_them_when_all_are() {
    let dead = [Port::reserve(), Port::reserve()];
    let list = format!("dubbo://{},tri://{}", dead[0].address(), dead[1].address());
    let with_live = format!("{list},{}", SETUPS[0].provider.url("dubbo"));
    assert_eq!(call(&with_live, &[ORDERS, "who", r#"[""]"#, "--balancer", "roundrobin"]).succeeded(), "\"new\"\n");

    let attempts = dead.each_ref().map(|port| format!("{} at ", port.address()));
    call(&list, &[ORDERS, "who", r#"[""]"#, "--retries", "1"])
        .failed(1, &["towline.Orders.who", "not run", "tried 2 of 2", &attempts[0], &attempts[1], "refused"]);
}

#[test]
fn gets_past_a_frozen_provider_where_that_is_safe() {
    let provider = &SETUPS[0].provider;
    // Over Triple nothing is sent until the provider has answered a ping, so any call can move on.
    std::thread::scope(|scope| {
        for (scheme, flags) in [("dubbo", &["--idempotent"][..]), ("tri", &["--idempotent"]), ("tri", &[])] {
            scope.spawn(move || {
                call(&provider.url(scheme), &[ORDERS, "who", r#"[""]"#]).succeeded();
                let frozen = Proxy::start(provider.address(scheme));
                frozen.black_hole();
                let list = format!("{scheme}://{},{}?weight=0", frozen.address(), provider.url(scheme));
                let ended = towline(&[&["call", &list, ORDERS, "who", r#"[""]"#, "--timeout", "15s"], flags].concat());
                assert_eq!(ended.succeeded(), "\"new\"\n");
                frozen.await_connections(1);
            });
        }
    });
}

#[test]
fn ends_by_its_deadline_and_does_not_repeat_what_may_have_run() {
    let setup = &SETUPS[0];
    call(&setup.registry, &[ORDERS, "sleep", r#"["warm", 0]"#]).succeeded();
    towline(&["call", &setup.provider.url("dubbo"), ORDERS, "sleep", r#"["slow", 600000]"#])
        .failed(1, &["maybe run", "deadline passed", "tried 1 of 1"]);
    assert!(setup.provider.attempts().get("slow").is_none_or(|attempts| *attempts == 1));
}

#[test]
fn explains_its_settings() {
    let printed = call(&SETUPS[0].registry, &["eu/towline.Orders:2.0", "export", "--explain"]).succeeded();
    for line in ["timeout = 60s (from this call)", "retries = 1 (from provider ", "idempotent = false (the default)"] {
        assert!(printed.contains(line), "{printed}");
    }
}

#[test]
fn warns_of_a_malformed_entry_and_of_a_bad_rule() {
    let (zookeeper, port) = (ZooKeeper::shared(), SETUPS[0].provider.address("dubbo").port());
    for entry in
        [format!("127.0.0.1%3A{port}%2F{ORDERS}%3Fapplication%3Dmessy"), "me%3Asecret%40a%3Ab%3Ftoken%3Dsecret".into()]
    {
        zookeeper.put(&format!("/messy/{ORDERS}/providers/dubbo%3A%2F%2F{entry}"), "");
    }
    zookeeper.put("/messy/config/dubbo/messy.tag-router", "tags: 7");
    let ended = call(&zookeeper.url("/messy"), &[ORDERS, "who", r#"[""]"#]);
    let log = ended.stderr.clone();
    assert_eq!(ended.succeeded(), "\"new\"\n");
    assert!(log.contains(r#""a:b" is malformed"#) && log.contains("messy.tag-router"), "{log}");
    assert!(!log.contains("secret"), "{log}");
}
