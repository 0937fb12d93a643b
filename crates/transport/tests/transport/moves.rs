//! Changes to the list, and planned moves.

use tokio::time::{Instant, sleep};
use towline_transport::Uri;

use crate::client::{Client, SECOND};
use crate::net::{Mood, Net};

fn uris<const N: usize>(texts: [&str; N]) -> [Uri; N] {
    texts.map(|text| text.parse().unwrap())
}

async fn connected_to_a(uri: &str) -> (Net, Client) {
    let net = Net::with(&[("a", Mood::Serves), ("b", Mood::Serves), ("c", Mood::Serves)]);
    let mut client = Client::connect(&net, uri);
    client.expect(&["connected a"]).await;
    (net, client)
}

#[tokio::test(start_paused = true)]
async fn it_returns_to_a_priority_member() {
    for options in ["randomize=false", "randomize=true", "backup=true", "priorityURIs=mem://a,mem://x"] {
        let (net, mut client) =
            connected_to_a(&format!("failover:(mem://a,mem://b)?priorityBackup=true&{options}")).await;
        net.kill("a");
        client.expect(&["interrupted a", "resumed b"]).await;
        client.expect_calm().await;
        net.set("a", Mood::Serves);
        client.expect(&["interrupted b: moving to mem://a", "resumed a"]).await;
        client.expect_calm().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_priority_member_that_refuses_logins_is_tried_ever_more_rarely() {
    let net = Net::with(&[("a", Mood::Busy), ("b", Mood::Serves)]);
    let client = Client::connect(&net, "failover:(mem://a,mem://b)?priorityBackup=true&backup=true");
    sleep(60 * SECOND).await;
    assert!((5..20).contains(&net.dials("a").len()), "{}", net.dials("a").len());
    assert_eq!(client.submit("x", 60 * SECOND).await.await.unwrap(), "x from b");
}

/// The request `x` is in flight on `a`, and a move to `b` waits for it.
async fn draining() -> (Net, Client, towline_transport::Reply<String>) {
    let net = Net::with(&[("a", Mood::Hoards), ("b", Mood::Serves)]);
    let mut client = Client::connect(&net, "failover:(mem://a)");
    let reply = client.submit("x", 60 * SECOND).await;
    client.expect(&["connected a"]).await;
    net.say("a", "go mem://b");
    sleep(SECOND).await;
    (net, client, reply)
}

#[tokio::test(start_paused = true)]
async fn a_planned_move_lets_requests_in_flight_finish() {
    let (net, client, x) = draining().await;
    let (y, start) = (client.submit("y", SECOND).await, Instant::now());
    net.say("a", "answer 1 x at last");
    assert_eq!([x.await.unwrap(), y.await.unwrap()], ["x at last", "y from b"]);
    assert!(start.elapsed().is_zero());
    assert_eq!([net.heard("a", "ask"), net.heard("b", "ask")], [["ask 1 x"], ["ask 2 y"]]);
}

#[tokio::test(start_paused = true)]
async fn a_planned_move_does_not_wait_for_ever() {
    let (_net, _client, x) = draining().await;
    let start = Instant::now();
    assert_eq!(x.await.unwrap(), "x from b");
    assert_eq!(start.elapsed(), 4 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_move_is_called_off_when_its_goal_dies() {
    let (net, mut client, _x) = draining().await;
    net.kill("b");
    drop(client.submit("y", SECOND).await);
    client.expect_calm().await;
    assert_eq!(net.heard("a", "ask"), ["ask 1 x", "ask 2 y"]);
}

/// AMQ-7165.
#[tokio::test(start_paused = true)]
async fn the_peers_list_comes_first_and_never_displaces_the_configured_one() {
    let (net, mut client) = connected_to_a("failover:(mem://a,mem://b)?randomize=false").await;
    net.say("a", "members mem://c");
    client.expect_calm().await;
    net.kill("a");
    client.expect(&["interrupted a", "resumed c"]).await;
    net.say("c", "go mem://gone");
    client.expect_calm().await;
    net.kill("c");
    client.expect(&["interrupted c", "resumed b"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_rebalance_moves_only_when_the_set_has_changed() {
    let (net, mut client) = connected_to_a("failover:(mem://a)?randomize=false").await;
    net.say("a", "rebalance mem://b,mem://a");
    client.expect(&["interrupted a: moving to mem://b", "resumed b"]).await;
    for list in ["mem://a,mem://b", "", "mem://c,nonsense://d", "((("] {
        net.say("b", &format!("rebalance {list}"));
        client.expect_calm().await;
    }
    assert_eq!(net.connections("a"), 0);
}

#[tokio::test(start_paused = true)]
async fn the_peer_can_be_denied_a_say() {
    let (net, mut client) =
        connected_to_a("failover:(mem://a)?updateURIsSupported=false&reconnectSupported=false").await;
    net.say("a", "rebalance mem://b");
    net.say("a", "go mem://b");
    client.expect_calm().await;
    net.kill("a");
    client.expect(&["interrupted a"]).await;
    client.expect_calm().await;
}

#[tokio::test(start_paused = true)]
async fn a_learned_uri_neither_drops_encryption_nor_chooses_options() {
    let (net, mut client) = connected_to_a("failover:(vault://a?tag=ours)?randomize=false").await;
    net.say("a", "rebalance mem://b?tag=theirs&transport.x=1");
    client.expect(&["interrupted a", "resumed b"]).await;
    net.say("b", "go mem://c");
    client.expect(&["interrupted b", "resumed c"]).await;
    assert_eq!([net.dials("b"), net.dials("c")], [["vault ours"], ["vault ours"]]);
}

#[tokio::test(start_paused = true)]
async fn members_are_added_and_removed_at_run_time() {
    let (net, mut client) = connected_to_a("failover:(mem://a?tag=own)?randomize=false&nested.tag=nested").await;
    let error = client.control.add(uris(["mem://c", "mem://b?tagg=1"]), false).unwrap_err();
    assert_eq!(error.to_string(), "in `mem://b`: unknown option `tagg`; did you mean `tag`?");
    client.control.add(uris(["mem://b"]), true).unwrap();
    client.control.remove(uris(["mem://a"]), false);
    client.control.reconnect(false);
    client.expect_calm().await;
    client.control.reconnect(true);
    client.expect(&["interrupted a: moving to mem://b", "resumed b"]).await;

    client.control.remove(uris(["mem://b"]), true);
    client.expect_calm().await;
    client.control.add(uris(["mem://c"]), false).unwrap();
    client.expect(&["interrupted b", "resumed c"]).await;
    assert_eq!(["a", "b", "c"].map(|host| net.dials(host)), [["mem nested"]; 3]);
}

#[tokio::test(start_paused = true)]
async fn reconnect_cuts_the_back_off_short() {
    let net = Net::default();
    let client = Client::connect(&net, "failover:(mem://a)?initialReconnectDelay=60000");
    sleep(SECOND).await;
    net.set("a", Mood::Serves);
    client.control.reconnect(false);
    assert_eq!(client.submit("x", SECOND).await.await.unwrap(), "x from a");
}

#[tokio::test(start_paused = true)]
async fn a_list_within_a_list_is_flattened() {
    let net = Net::with(&[("c", Mood::Serves)]);
    let uri = "failover:(failover:(mem://a,mem://b)?nested.tag=inner,mem://c)?randomize=false";
    Client::connect(&net, uri).expect(&["connected c"]).await;
    assert_eq!(["a", "b", "c"].map(|host| net.dials(host)), [["mem inner"], ["mem inner"], ["mem"]]);
}
