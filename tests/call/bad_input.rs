use towline_testbed::dubbo::{ORDERS, Provider, Release, VALUES};
use towline_testbed::{Port, ZooKeeper};

use crate::run::towline;
use crate::{SETUPS, call, ways};

#[test]
fn a_registry_says_what_exists_and_what_was_expected_before_any_attempt() {
    for setup in &*SETUPS {
        for (service, method, arguments, words) in [
            ("towline.Order", "who", "[]", &["no provider of towline.Order", "towline.Orders, towline.Values"][..]),
            ("eu/towline.Orders:3.0", "who", "[]", &["no provider of eu/towline.Orders:3.0", "eu/towline.Orders:2.0"]),
            (ORDERS, "plaec", "[]", &[r#"no method "plaec""#, "attachments, export, fail, place, sleep, who"]),
            (VALUES, "add", r#"["one", 2]"#, &["argument 1", "expected int", "long add(int, long)"]),
            (VALUES, "add", "[1]", &["long add(int, long)"]),
            (VALUES, "echoInt", "[3000000000]", &["expected int"]),
            (VALUES, "echoLongs", "[[1, true]]", &["expected java.lang.Long"]),
            (VALUES, "echoStatus", r#"["LOST"]"#, &["towline.Status", "NEW, PAID, SHIPPED"]),
            (VALUES, "echoOrder", "[7]", &["expected towline.Order"]),
            (VALUES, "echoOrders", r#"[[{"lines": [{"quantity": "few"}]}]]"#, &["lines[0].quantity", "expected int"]),
            (VALUES, "overloaded", "[1, 2, 3]", &["no overload", "overloaded(java.lang.String, int)"]),
            (VALUES, "overloaded(char)", r#"["a"]"#, &["no overload", "overloaded(towline.Order)"]),
        ] {
            call(&setup.registry, &[service, method, arguments, "--attachment", "call-id=refused"]).failed(1, words);
        }
        assert_eq!(setup.provider.attempts().get("refused"), None);
    }
}

#[test]
fn a_provider_that_is_named_directly_refuses_after_one_attempt() {
    for (_, url, _) in ways().filter(|(setup, url, _)| *url != setup.registry) {
        for (service, method, arguments, words) in [
            ("towline.Order", "who", "[]", "does not export towline.Order"),
            (ORDERS, "plaec", "[]", "no method towline.Orders.plaec"),
            (VALUES, "add", r#"["one", 2]"#, "do not fit towline.Values.add"),
            (VALUES, "add", "[1]", "do not fit towline.Values.add"),
            (VALUES, "overloaded", "[{}]", "name an overload"),
        ] {
            let log = call(&url, &[service, method, arguments, "--idempotent"]).failed(1, &[words]);
            assert!(!log.contains("  2. "), "{log}");
        }
    }
}

#[test]
fn a_provider_with_metadata_says_what_exists_even_if_named_directly() {
    // One that speaks both protocols serves its metadata over Triple.
    let only_dubbo = Provider::builder(Release::V3_3, "").registry(&ZooKeeper::shared().url("?group=only-dubbo"));
    let only_dubbo = only_dubbo.protocol("dubbo").export("").export("group=eu&version=2.0").start();
    for url in [only_dubbo.url("dubbo"), SETUPS[0].provider.url("tri")] {
        // A cold JVM might miss the short time that it has for the question.
        call(&url, &["towline.Order", "export"]).failed(1, &[]);
        for (service, method, words) in [
            ("towline.Order", "export", "towline.Values over"),
            ("eu/towline.Orders:3.0", "export", "eu/towline.Orders:2.0 over"),
            (ORDERS, "exprot", "attachments, export, fail, place, sleep, who"),
        ] {
            call(&url, &[service, method]).failed(1, &[words]);
        }
    }
}

#[test]
fn wrong_usage_is_refused_before_anyone_is_dialled() {
    let port = Port::reserve();
    let (direct, registry) = (format!("dubbo://{}", port.address()), format!("zookeeper://{}", port.address()));
    for (arguments, words) in [
        (&[&registry, "a.B", "c", "[1,"][..], &["JSON array", "line 1 column 3"][..]),
        (&[&registry, "a.B", "c", r#"{"a": 1}"#], &["JSON array"]),
        (&[&registry, "a.B"], &["METHOD"]),
        (&[&registry, "a.B", "c", "--list"], &["--list"]),
        (&[&registry, "--list", "--retries", "1"], &["--list"]),
        (&[&registry, "a.B", "c", "--timeout", "1"], &["--timeout"]),
        (&[&registry, "a.B", "c", "--strategy", "failsafe"], &["hide a failure"]),
        (&[&registry, "a.B", "c", "--balancer", "best"], &["roundrobin"]),
        (&["tcp://127.0.0.1:1", "a.B", "c"], &["zookeeper://", "dubbo://", "tri://"]),
        (&[&direct, "a B", "c"], &["not the name of an interface"]),
        (&[&direct, "a.B", "c", "--protocol", "tri"], &["protocol"]),
        (&[&direct, "--list"], &["zookeeper://"]),
    ] {
        towline(&[&["call"], arguments].concat()).failed(2, words);
    }
}

#[test]
fn an_unreachable_registry_is_an_error_by_the_deadline() {
    let port = Port::reserve();
    towline(&["call", &format!("zookeeper://{}", port.address()), "a.B", "c"])
        .failed(1, &["cannot reach ZooKeeper within 1.0s", &port.address().to_string()]);
}
