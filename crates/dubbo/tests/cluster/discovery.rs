use std::collections::HashMap;

use serde_json::{Value, json};
use towline_dubbo::{Client, ErrorKind, Layout};
use towline_testbed::dubbo::{HOST, ORDERS, Provider, VALUES};
use towline_testbed::{PATIENCE, Port, Proxy, ZooKeeper};

use crate::support::*;

const REVISION: &str = "dubbo.metadata.revision";

#[tokio::test]
async fn finds_each_provider_once_in_either_layout_and_protocol() {
    let _fleet = Fleet::shared().await;
    for (layout, names) in [(Layout::Both, "abc"), (Layout::Application, "abc"), (Layout::Interface, "a")] {
        let client = Client::builder().layout(layout).registry_timeout(PATIENCE).connect(&registry()).await.unwrap();
        for scheme in SCHEMES {
            let orders = open_with(names.len(), in_turn(client.service(ORDERS).protocol(scheme))).await;
            assert!(orders.exports().iter().all(|export| export.scheme() == scheme));
            assert_eq!(answering(&orders, "").await, names, "{layout:?} over {scheme}");
        }
    }
}

#[tokio::test]
async fn a_process_that_speaks_both_protocols_counts_once() {
    let fleet = Fleet::shared().await;
    let orders = open_with(3, connect(&registry()).await.service(ORDERS)).await;
    let mut expected = fleet.all().map(|provider| format!("dubbo://{HOST}:{}", provider.address("dubbo").port()));
    expected.sort();
    assert_eq!(orders.exports().iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn groups_versions_and_tokens_come_from_the_registry_or_the_caller() {
    let fleet = Fleet::shared().await;
    let registered = Client::builder().layout(Layout::Application).connect(&registry()).await.unwrap();
    for scheme in SCHEMES {
        let direct = connect(&fleet.a.url(scheme)).await;
        let by_url = connect(&format!("{}/{ORDERS}?group=eu&version=2.0&token=secret", fleet.a.url(scheme))).await;
        for service in [
            registered.service(ORDERS).group("eu").version("2.0").protocol(scheme),
            registered.service("eu,us/towline.Orders:*").protocol(scheme),
            direct.service("eu/towline.Orders:2.0").token("secret"),
            by_url.service(ORDERS),
        ] {
            let orders = open_with(1, service.settings(patient())).await;
            assert!(orders.call::<String>("export", ()).await.unwrap().starts_with("group=eu&version=2.0"));
        }
    }
}

#[tokio::test]
async fn attachments_go_both_ways() {
    let fleet = Fleet::shared().await;
    for scheme in SCHEMES {
        let client = Client::builder().application("checkout").connect(&fleet.b.url(scheme)).await.unwrap();
        let orders = client.service(ORDERS).settings(patient()).attach("tenant", "1").attach("lane", "slow");
        let orders = orders.open().await.unwrap();
        let reply = orders.request("attachments", ()).attach("lane", "fast").send().await.unwrap();
        let seen: HashMap<String, String> = reply.decode().unwrap();
        assert_eq!((&*seen["tenant"], &*seen["lane"], reply.attachment("served-by")), ("1", "fast", Some("b")));
    }
}

#[tokio::test]
async fn what_does_not_exist_fails_unretried_and_says_what_does() {
    let fleet = Fleet::shared().await;
    let client = connect(&registry()).await;
    for (name, hint) in [
        ("towline.Order", "its services are: towline.Orders, towline.Values"),
        ("eu/towline.Orders:3.0", "eu/towline.Orders:2.0 over dubbo"),
    ] {
        let error = client.service(name).open().await.unwrap_err();
        assert!(error.kind() == ErrorKind::UnknownService && error.to_string().contains(hint), "{error}");
    }

    for scheme in SCHEMES {
        let values = open_with(3, client.service(VALUES).protocol(scheme).settings(patient().idempotent(true))).await;
        for (call, hint) in [
            (values.request("ad", (1, 2_i64)), "its methods are: add, describeOrder,"),
            (values.request("add", ("1", "2")), "expected: long add(int, long)"),
        ] {
            let error = call.send().await.unwrap_err();
            assert!(error.to_string().contains(hint), "{error}");
            assert_eq!(error.attempts().len(), 1, "{error}");
        }
    }

    let orders = open_with(3, client.service(ORDERS).settings(patient().idempotent(true))).await;
    let error = orders.call::<String>("fail", ("thrown", "declared", "no stock")).await.unwrap_err();
    assert_eq!(error.exception().unwrap().to_string(), "towline.OrderException: no stock");
    assert_eq!((error.kind(), total(fleet.all(), Provider::attempts, "thrown")), (ErrorKind::Exception, 1));
}

#[tokio::test]
async fn follows_changes_and_skips_what_is_malformed_or_disabled() {
    let (fleet, zookeeper) = (Fleet::shared().await, ZooKeeper::shared());
    let [a, b, c] = fleet.all().map(|provider| provider.address("dubbo"));
    let client = connect(&zookeeper.url("/changes")).await;
    let orders = in_turn(client.service(ORDERS)).allow_empty().open().await.unwrap();
    assert_eq!(orders.call::<String>("who", ("",)).await.unwrap_err().kind(), ErrorKind::NoProvider);

    zookeeper.put("/changes/towline.Orders/providers/%FF%00nonsense", "");
    zookeeper.put("/changes/mapping/towline.Orders", " ,broken,dead");
    zookeeper.put("/changes/broken/somewhere", "{\"address\": 7");
    enlist(zookeeper, "/changes", c, "weight=heavy");
    enlist(zookeeper, "/changes", c, "disabled=true");
    let first = enlist(zookeeper, "/changes", a, "");
    enlist(zookeeper, "/changes", b, "");
    until(async || orders.exports().len() == 2).await;
    assert_eq!(answering(&orders, "").await, "ab");

    zookeeper.delete(&first);
    until(async || orders.exports().len() == 1).await;
    assert_eq!(answering(&orders, "").await, "b");
}

#[tokio::test]
async fn asks_for_a_revision_once_and_gets_past_a_dead_instance() {
    let fleet = Fleet::shared().await;
    let b = fleet.b.address("dubbo");
    let node = ZooKeeper::shared().data(&format!("/services/shop/{HOST}:{}", b.port())).unwrap();
    let revision = serde_json::from_str::<Value>(&node).unwrap()["payload"]["metadata"][REVISION].take();
    let (zookeeper, dead, proxy) = (ZooKeeper::start(), Port::reserve(), Proxy::start(fleet.b.address("tri")));
    for port in [dead.address().port(), proxy.address().port()] {
        let metadata = json!({REVISION: revision, "dubbo.metadata-service.url-params": r#"{"protocol": "tri"}"#});
        let node = json!({"address": HOST, "port": port, "payload": {"metadata": metadata}});
        zookeeper.put(&format!("/services/shop/{HOST}:{port}"), &node.to_string());
    }
    for interface in [ORDERS, VALUES] {
        zookeeper.put(&format!("/dubbo/mapping/{interface}"), "shop");
    }

    let client = connect(&zookeeper.url("")).await;
    let _orders = open_with(1, client.service(ORDERS).protocol("dubbo")).await;
    proxy.close();
    let values = client.service(VALUES).settings(patient()).open().await.unwrap();
    assert_eq!(values.call::<i64>("add", (1, 2_i64)).await.unwrap(), 3);

    let error = connect(&zookeeper.url("")).await.service(VALUES).open().await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Discovery && error.to_string().contains("metadata of the application"),
        "{error}"
    );
}

#[tokio::test]
async fn an_instance_without_metadata_hides_no_other_provider() {
    let (fleet, zookeeper) = (Fleet::shared().await, ZooKeeper::shared());
    let (frozen, dead) = (Proxy::start(fleet.b.address("dubbo")), Port::reserve());
    frozen.black_hole();
    let service_beside = async |root: &str, port: u16| {
        let node = json!({"address": HOST, "port": port, "payload": {"metadata": {REVISION: "its own"}}});
        zookeeper.put(&format!("{root}/shop/{HOST}:{port}"), &node.to_string());
        zookeeper.put(&format!("{root}/mapping/{ORDERS}"), "shop");
        enlist(zookeeper, root, fleet.a.address("dubbo"), "");
        in_turn(connect(&zookeeper.url(root)).await.service(ORDERS))
    };
    let orders = service_beside("/frozen", frozen.address().port()).await;
    let orders = tokio::time::timeout(PATIENCE / 2, orders.open()).await.expect("it waited for the metadata");
    assert_eq!(answering(&orders.unwrap(), "").await, "a");

    let error = service_beside("/dead", dead.address().port()).await.version("9").open().await.unwrap_err().to_string();
    assert!(error.contains("cannot get the metadata") && error.contains("towline.Orders over dubbo"), "{error}");
}

#[tokio::test]
async fn closing_waits_for_calls_and_then_hangs_up() {
    let fleet = Fleet::shared().await;
    let proxy = Proxy::start(fleet.a.address("dubbo"));
    let client = connect(&format!("dubbo://{}", proxy.address())).await;
    let orders = client.service(ORDERS).settings(patient()).open().await.unwrap();
    let call = orders.call::<String>("sleep", ("closing", 300));
    let close = async {
        until(async || fleet.a.runs().contains_key("closing")).await;
        client.close().await;
    };
    tokio::pin!(close);
    tokio::select! {
        biased;
        name = call => assert_eq!(name.unwrap(), "a"),
        () = &mut close => panic!("it did not wait"),
    }
    close.await;

    assert_eq!(orders.call::<String>("who", ("",)).await.unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(client.service(ORDERS).open().await.unwrap_err().kind(), ErrorKind::Closed);
    tokio::task::spawn_blocking(move || proxy.await_disconnection()).await.unwrap();
}
