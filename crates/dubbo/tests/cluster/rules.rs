use towline_dubbo::{Client, ErrorKind, Service};
use towline_testbed::ZooKeeper;
use towline_testbed::dubbo::ORDERS;

use crate::support::*;

fn set_rule(root: &str, key: &str, yaml: &str) {
    ZooKeeper::shared().put(&format!("{root}/config/dubbo/{key}"), yaml);
}

async fn await_answering(orders: &Service, tag: &str, names: &str) {
    until(async || answering(orders, tag).await == names).await;
}

/// Lists the fleet as an application of its own, in which each provider has its name as a parameter.
fn enlist_as(fleet: &Fleet, application: &str) -> String {
    let (zookeeper, root) = (ZooKeeper::shared(), format!("/{application}"));
    for provider in fleet.all() {
        let parameters = format!("application={application}&name={}", provider.name());
        enlist(zookeeper, &root, provider.address("dubbo"), &parameters);
    }
    zookeeper.url(&root)
}

#[tokio::test]
async fn a_providers_own_tag_reserves_it() {
    let _fleet = Fleet::shared().await;
    let client = connect(&registry()).await;
    let orders = open_with(2, in_turn(client.service("tagged/towline.Orders"))).await;
    for (tag, names) in [("", "b"), ("blue", "a"), ("green", "b")] {
        assert_eq!(answering(&orders, tag).await, names, "{tag}");
    }
    let forced = open_with(2, client.service("tagged/towline.Orders").tag("green").force_tag()).await;
    assert_eq!(forced.call::<String>("who", ("",)).await.unwrap_err().kind(), ErrorKind::NoProvider);
}

#[tokio::test]
async fn a_tag_rule_changes_while_running() {
    let fleet = Fleet::shared().await;
    set_rule(
        "/painted",
        "painted.tag-router",
        &format!("tags:\n- name: red\n  addresses: ['{}']\n", fleet.a.address("dubbo")),
    );
    let orders = in_turn(connect(&enlist_as(&fleet, "painted")).await.service(ORDERS)).open().await.unwrap();
    assert_eq!((&*answering(&orders, "red").await, &*answering(&orders, "").await), ("a", "bc"));

    let by_name = "configVersion: v3.0\ntags:\n- name: red\n  match:\n  - key: name\n    value: {regex: '[bc]'}\n";
    set_rule("/painted", "painted.tag-router", by_name);
    await_answering(&orders, "red", "bc").await;
    assert_eq!(answering(&orders, "").await, "a");

    ZooKeeper::shared().delete("/painted/config/dubbo/painted.tag-router");
    await_answering(&orders, "", "abc").await;
}

#[tokio::test]
async fn conditions_change_while_running_and_a_bad_rule_leaves_the_last_good_one() {
    let fleet = Fleet::shared().await;
    let client = Client::builder().application("reader").parameter("likes", "c");
    let client = client.connect(&enlist_as(&fleet, "steered")).await.unwrap();
    let orders = in_turn(client.service(ORDERS)).open().await.unwrap();

    set_rule("/steered", "steered.condition-router", "conditions: ['host = 127.0.0.1 & method = who => name != a']");
    await_answering(&orders, "", "bc").await;

    // ZooKeeper tells of changes in order, so the bad rule has been seen once the next is in force.
    set_rule("/steered", "steered.condition-router", "conditions: ['=> name = a'");
    set_rule("/steered", "reader.condition-router", "conditions: ['=> name != $likes']");
    await_answering(&orders, "", "b").await;

    set_rule("/steered", "steered.condition-router", "enabled: false\nconditions: ['=> name != a']");
    await_answering(&orders, "", "ab").await;
    set_rule("/steered", "reader.condition-router", "force: true\nconditions: ['=> name = nobody']");
    await_answering(&orders, "", "-").await;
}

#[tokio::test]
async fn a_services_rule_is_named_by_its_version_and_group() {
    let _fleet = Fleet::shared().await;
    set_rule("/dubbo", "towline.Orders:2.0:eu.condition-router", "conditions: ['arguments[0] = banned =>']");
    let orders = open_with(1, connect(&registry()).await.service("eu/towline.Orders:2.0").settings(patient())).await;
    assert_eq!(orders.call::<String>("who", ("welcome",)).await.unwrap(), "a");
    assert_eq!(orders.call::<String>("who", ("banned",)).await.unwrap_err().kind(), ErrorKind::NoProvider);
}
