use std::collections::{BTreeSet, HashMap};
use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::{StreamExt, stream};
use towline_dubbo::cluster::{Balancer, Ejection};
use towline_dubbo::{Client, Layout, Service};
use towline_testbed::dubbo::{ORDERS, Release, java_picks};
use towline_testbed::{PATIENCE, ZooKeeper};

use crate::support::*;

#[tokio::test]
async fn consistent_hashing_picks_as_a_java_consumer_does() {
    let _fleet = Fleet::shared().await;
    let java = java_picks(Release::V3_3, &registry(), 1000);
    assert_eq!((java.len(), BTreeSet::from_iter(&java).len()), (1000, 3));

    let orders = connect(&registry()).await.service(ORDERS).protocol("dubbo").ejection(Ejection::never());
    let orders = open_with(3, orders.settings(patient().balancer(Balancer::ConsistentHash))).await;
    let check = async |(key, pick): (usize, &String)| {
        assert_eq!(orders.call::<String>("who", (format!("key-{key}"),)).await.unwrap(), *pick, "key-{key}");
        let generic = orders.request_json("who", &format!(r#"["key-{key}"]"#)).send().await.unwrap();
        assert_eq!(generic.decode::<&str>().unwrap(), pick, "key-{key} as JSON");
    };
    stream::iter(java.iter().enumerate()).for_each_concurrent(32, &check).await;
}

#[tokio::test]
async fn a_provider_warms_up_from_its_own_start() {
    let _fleet = Fleet::shared().await;
    for layout in [Layout::Both, Layout::Application] {
        let client = Client::builder().layout(layout).registry_timeout(PATIENCE).connect(&registry()).await.unwrap();
        let orders = open_with(2, in_turn(client.service("warming/towline.Orders").protocol("dubbo"))).await;
        let warming = orders.exports().into_iter().find(|export| export.parameter("weight").is_none()).unwrap();
        let started: u64 = warming.parameter("timestamp").unwrap().parse().unwrap();
        // Beside it is a warm provider of weight 50.
        let share_now = || {
            let weight = ((now_millis() - started) * 100 / WARMUP_MILLIS).max(1);
            300 * weight / (weight + 50)
        };
        let (least, share, most) = (share_now(), shares(&orders, 300).await["a"], share_now());
        assert!((least - 2..=most + 3).contains(&share), "{layout:?}: {share} is not from {least} to {most}");
    }
}

#[tokio::test]
async fn weight_rises_in_step_with_uptime() {
    let (fleet, zookeeper) = (Fleet::shared().await, ZooKeeper::shared());
    let day = 86_400_000;
    for (provider, days_up) in fleet.all().into_iter().zip([1, 5, 30]) {
        let parameters = format!("weight=10&warmup={}&timestamp={}", 10 * day, now_millis() - days_up * day);
        enlist(zookeeper, "/ramp", provider.address("dubbo"), &parameters);
    }
    let orders = in_turn(connect(&zookeeper.url("/ramp")).await.service(ORDERS)).open().await.unwrap();
    assert_eq!(shares(&orders, 32).await, [("a".into(), 2), ("b".into(), 10), ("c".into(), 20)].into());
}

#[tokio::test]
async fn the_adaptive_balancer_asks_providers_for_their_load() {
    let fleet = Fleet::shared().await;
    let orders = connect(&fleet.a.url("dubbo")).await.service(ORDERS).settings(patient().balancer(Balancer::Adaptive));
    let orders = orders.open().await.unwrap();
    orders.request("export", ()).send().await.unwrap();
    let reply = orders.request("export", ()).send().await.unwrap();
    assert!(reply.attachment("lb_adaptive").unwrap().contains("load:"));
}

async fn shares(orders: &Service, calls: usize) -> HashMap<String, u64> {
    let mut shares = HashMap::new();
    for _ in 0..calls {
        *shares.entry(orders.call("who", ("",)).await.unwrap()).or_default() += 1;
    }
    shares
}

fn now_millis() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis().try_into().unwrap()
}
