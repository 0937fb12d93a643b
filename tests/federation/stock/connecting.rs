use std::fs;
use std::time::{Duration, Instant};

use towline_client::transport::Tls;
use towline_testbed::{Broker, Certificates, Kind, Port, Proxy};

use crate::rig::*;

on_stock_brokers!(a_failover_list_is_tried_in_turn, login_and_tls_admit_only_the_right_link);

async fn a_failover_list_is_tried_in_turn(kind: Kind) {
    let queue = unique();
    let dead = Port::reserve();
    let [first, second] = [(); 2].map(|()| Proxy::start(Broker::shared(kind).address()));
    let link = format!("url = 'failover:({},{},{})?randomize=false'", dead.url(), first.url(), second.url());
    let near = Near::start(&config("upstream", &link, "queue", ""));
    let mut consumer = near.connect().await.consumer(&queue).await.unwrap();

    let far = connect(Broker::shared(kind)).await;
    send(&far, &queue, ["before"]).await;
    assert_eq!(texts(&mut consumer, 1).await, ["before"]);
    assert_eq!(second.connections(), 0);
    first.close();
    send(&far, &queue, ["after", "end"]).await;
    assert_eq!(texts_until_end(&mut consumer).await, ["after"]);
    assert_ne!(second.connections(), 0);
}

async fn login_and_tls_admit_only_the_right_link(kind: Kind) {
    let certificates = Certificates::generate();
    let far = Broker::builder(kind).login("link", "right horse").mutual_tls(&certificates).start();
    let files = [certificates.roots(), certificates.client_certificate(), certificates.client_key()];
    let [roots, chain, key] = files.each_ref().map(|path| fs::read(path).unwrap());
    let tls = Tls::new().trust_pem(&roots).unwrap().identity_pem(&chain, &key).unwrap();
    let producer = options().tls(tls).credentials("link", "right horse").connect(&far.url()).await.unwrap();
    send(&producer, "orders", ["secret"]).await;

    let proxy = Proxy::start(far.address());
    let with = |password: &str, roots| {
        let [_, chain, key] = &files;
        let tls = format!("tls-roots = {roots:?}\ntls-certificate = {chain:?}\ntls-key = {key:?}");
        let link = format!("url = 'ssl://{}'\nuser = 'link'\npassword = '{password}'\n{tls}", proxy.address());
        config("upstream", &link, "queue", "")
    };
    let await_error = |near: &Near, word: &str| {
        near.await_link(|link| link["last_error"]["cause"].as_str().is_some_and(|cause| cause.contains(word)))
    };

    let began = Instant::now();
    let near = Near::start(&with("wrong horse", certificates.roots()));
    let mut consumer = near.connect().await.consumer("orders").await.unwrap();
    let link = await_error(&near, "assword");
    assert_eq!(link["state"], "connecting");
    // The waits double from at least 5 ms.
    proxy.await_connections(9);
    assert!(began.elapsed() > Duration::from_millis(500), "refused logins should back off");
    assert!(!format!("{link} {}", near.broker.log()).contains("horse"));

    let stranger = Certificates::generate();
    assert!(near.broker.reload(&with("right horse", stranger.roots())));
    await_error(&near, "certificate");

    assert!(near.broker.reload(&with("right horse", certificates.roots())));
    assert_eq!(texts(&mut consumer, 1).await, ["secret"]);
}
