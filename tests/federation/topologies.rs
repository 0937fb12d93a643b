//! The shapes that the manual describes.

use towline_client::{ConsumerOptions, Message};

use crate::site::*;

/// Starts sites with these links, each from the first site to the second, and links them by upstreams.
fn network(size: usize, links: &[(usize, usize)], max_hops: usize) -> Vec<Site> {
    let sites = Vec::from_iter((0..size).map(|_| Site::start("")));
    for (index, site) in sites.iter().enumerate() {
        let incoming = links.iter().filter(|(_, to)| *to == index);
        let upstreams = Vec::from_iter(incoming.map(|(from, _)| upstream(&from.to_string(), &sites[*from])));
        if !upstreams.is_empty() {
            site.reload(&federation_with(&upstreams, "", &format!("max-hops = {max_hops}")));
        }
    }
    sites
}

/// Three spokes, and second among them the hub, which has all the links.
fn hub_and_spokes() -> Vec<Site> {
    let mut sites = Vec::from_iter((0..3).map(|_| Site::start(OPEN_TO_DOWNSTREAMS)));
    let links = sites.iter().enumerate().flat_map(|(index, spoke)| {
        ["upstream", "downstream"].map(|role| link(role, &format!("{role}{index}"), &spoke.url()))
    });
    let hub = Site::start(&federation_with(&Vec::from_iter(links), "", "max-hops = 2"));
    sites.insert(1, hub);
    sites
}

fn both_ways(links: &[(usize, usize)]) -> Vec<(usize, usize)> {
    links.iter().flat_map(|&(one, other)| [(one, other), (other, one)]).collect()
}

const RING: [(usize, usize); 4] = [(0, 1), (1, 2), (2, 3), (3, 0)];
const MESH: [(usize, usize); 6] = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)];

fn await_rest(sites: &[Site]) {
    let is_idle = |link: &serde_json::Value| link["demand"] == serde_json::json!([]) && link["batches_in_doubt"] == 0;
    sites.iter().for_each(|site| drop(site.await_links(|links| links.iter().all(is_idle))));
}

/// Each site publishes, and each has two subscribers. Then they leave, and so must all demand.
async fn check_topic(sites: &[Site]) {
    let (mut connections, mut subscribers) = (Vec::new(), Vec::new());
    for site in sites {
        let connection = site.connect().await;
        subscribers.push(connection.consumer("topic://t.a").await.unwrap());
        subscribers.push(connection.consumer("topic://t.a").await.unwrap());
        connections.push(connection);
    }
    for site in sites {
        site.await_links(|links| links.iter().all(|link| open_demand(link).is_some_and(|demand| demand.len() == 1)));
    }
    let published = |origin| (0..200).map(move |number| format!("{origin}:{number:03}"));
    // A second round, after the first has spread, would show up any copy that is still going round.
    for _ in 0..2 {
        for (origin, connection) in connections.iter().enumerate() {
            send(connection, "topic://t.a", published(origin)).await;
        }
        for subscriber in &mut subscribers {
            let mut received = texts(subscriber, 200 * sites.len()).await;
            received.sort();
            assert_eq!(received, Vec::from_iter((0..sites.len()).flat_map(published)));
        }
    }
    for connection in connections {
        connection.close().await.unwrap();
    }
    await_rest(sites);
    let moved: u64 = sites.iter().map(|site| site.total("moved")).sum();
    assert_eq!(moved as usize, 400 * sites.len() * (sites.len() - 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pair_delivers_each_message_once() {
    check_topic(&network(2, &both_ways(&[(0, 1)]), 1)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ring_delivers_each_message_once() {
    check_topic(&network(4, &RING, 3)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_two_way_ring_delivers_each_message_once() {
    check_topic(&network(4, &both_ways(&RING), 2)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_mesh_delivers_each_message_once() {
    check_topic(&network(4, &both_ways(&MESH), 1)).await;
}

/// ARTEMIS-4658: no number of hops is wrong.
#[tokio::test(flavor = "multi_thread")]
async fn a_full_mesh_with_hops_to_spare_delivers_each_message_once() {
    check_topic(&network(4, &both_ways(&MESH), 16)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hub_with_spokes_delivers_each_message_once() {
    check_topic(&hub_and_spokes()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_topic_goes_no_further_than_its_hops() {
    let sites = network(4, &[(0, 1), (1, 2), (2, 3)], 2);
    let mut last = sites[3].connect().await.consumer("topic://t.a").await.unwrap();
    sites[2].await_demand("1", &["topic://t.a"]);
    sites[1].await_demand("0", &[]);
    let mut second = sites[1].connect().await.consumer("topic://t.a").await.unwrap();
    sites[1].await_demand("0", &["topic://t.a"]);
    send(&sites[0].connect().await, "topic://t.a", ["too far"]).await;
    assert_eq!(texts(&mut second, 1).await, ["too far"]);
    send(&sites[1].connect().await, "topic://t.a", ["end"]).await;
    assert_eq!(texts_until_end(&mut last).await, NOTHING);
}

/// The links' subscriptions outlive their brokers, and so must the paths that keep them from wanting each other.
#[tokio::test(flavor = "multi_thread")]
async fn a_ring_that_restarts_keeps_its_messages_and_still_comes_to_rest() {
    let sites = network(4, &RING, 16);
    let subscribe = async |connection| consume(connection, "topic://t.a", ConsumerOptions::new().durable("all")).await;
    let (first, last) = (sites[0].connect_as("app").await, sites[3].connect_as("app").await);
    let _subscribers = (subscribe(&first).await, subscribe(&last).await);
    for (index, site) in sites.iter().enumerate() {
        site.await_demand(&RING[(index + 3) % 4].0.to_string(), &["topic://t.a"]);
    }
    sites.iter().for_each(|site| site.broker.kill());
    sites[..3].iter().for_each(|site| site.broker.restart());
    let first = sites[0].connect_as("app").await;
    send(&first, "topic://t.a", numbers(0..100).chain(["end".into()])).await;
    sites[2].await_count("1", "moved", 101);

    sites[3].broker.restart();
    let last = sites[3].connect_as("app").await;
    for connection in [&last, &first] {
        let mut subscriber = subscribe(connection).await;
        assert_eq!(texts_until_end(&mut subscriber).await, counted(0..100));
        subscriber.close().await.unwrap();
        connection.unsubscribe("all").await.unwrap();
    }
    await_rest(&sites);
    assert_eq!(Vec::from_iter(sites.iter().map(Site::subscriptions)), [0; 4]);
}

/// From the first site to a consumer on the last, with replies. Then the consumer leaves, and all must come to rest.
async fn check_queue(sites: &[Site]) {
    let (first, last) = (sites[0].connect().await, sites[sites.len() - 1].connect().await);
    let mut consumer = last.consumer("q.a").await.unwrap();
    let has_demand = |link: &serde_json::Value| open_demand(link).is_some_and(|demand| !demand.is_empty());
    for site in &sites[1..] {
        site.await_links(|links| links.is_empty() || links.iter().any(has_demand));
    }
    let replies = first.temporary_queue().await.unwrap();
    let mut inbox = first.consumer(&replies).await.unwrap();
    send(&first, "q.a", [Message::from("ping").with_reply_to(&replies)]).await;
    last.reply(&*next(&mut consumer).await, "pong").await.unwrap().await.unwrap();
    assert_eq!(texts(&mut inbox, 1).await, ["pong"]);
    send(&first, "q.a", numbers(0..3000)).await;
    assert_eq!(texts(&mut consumer, 3000).await, counted(0..3000));

    consumer.close().await.unwrap();
    await_rest(sites);
    let moved = || Vec::from_iter(sites.iter().map(|site| site.total("moved")));
    let before = moved();
    send(&first, "q.a", ["stays"]).await;
    await_rest(sites);
    assert_eq!(moved(), before);
    assert_eq!(empty(&first, "q.a").await, ["stays"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chain_delivers_a_queue_and_comes_to_rest() {
    check_queue(&network(3, &[(0, 1), (1, 2)], 1)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hub_delivers_a_queue_from_spoke_to_spoke() {
    check_queue(&hub_and_spokes()).await;
}

/// ARTEMIS-2531, -5339 and -5368.
#[tokio::test(flavor = "multi_thread")]
async fn demand_for_a_queue_does_not_feed_itself() {
    check_queue(&network(3, &both_ways(&[(0, 1), (1, 2)]), 1)).await;
    check_queue(&network(4, &RING, 1)).await;
    check_queue(&network(4, &both_ways(&MESH), 1)).await;
}
