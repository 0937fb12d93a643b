//! Losing links and finding new ones.

use tokio::time::{Instant, sleep};
use towline_transport::ErrorKind;

use crate::client::{Client, SECOND};
use crate::net::{Mood, Net};
use crate::wire::connector;

const A_THEN_B: &str = "failover:(mem://a,mem://b)?randomize=false";

#[tokio::test(start_paused = true)]
async fn unanswered_requests_go_to_the_next_member_in_order_with_their_ids() {
    let net = Net::with(&[("a", Mood::Hoards), ("b", Mood::Serves)]);
    let mut client = Client::connect(&net, A_THEN_B);
    let (x, y) = (client.submit("x", 9 * SECOND).await, client.submit("y", 9 * SECOND).await);
    sleep(SECOND).await;
    net.kill("a");
    assert_eq!(client.ask("z").await.unwrap(), "z from b");
    assert_eq!([x.await.unwrap(), y.await.unwrap()], ["x from b", "y from b"]);
    assert_eq!(net.heard("a", "ask")[..2], ["ask 1 x", "ask 2 y"]);
    assert_eq!(net.heard("b", "ask"), ["ask 1 x", "ask 2 y", "ask 3 z"]);
    assert_eq!(net.dials("a").len(), 1, "the member that failed goes last");
    client.expect(&["connected a", "interrupted a: ", "resumed b"]).await;
}

/// AMQ-6763.
#[tokio::test(start_paused = true)]
async fn a_call_ends_by_its_deadline_with_the_last_cause_for_each_uri() {
    let net = Net::with(&[("b", Mood::Babbles), ("c", Mood::Frozen)]);
    let client = Client::connect(&net, "failover:(mem://a,mem://b,mem://c)");
    let start = Instant::now();
    let error = client.ask("x").await.unwrap_err();
    assert_eq!(start.elapsed(), 10 * SECOND);
    assert_eq!(
        error.to_string(),
        "not done: timed out waiting to be sent, with no connection: mem://a: connection refused; \
         mem://b: not a greeting; mem://c: no answer yet"
    );
    assert_eq!(error.cause().attempts()[1].1.kind(), ErrorKind::Protocol);
}

/// AMQ-2590, AMQ-4636.
#[tokio::test(start_paused = true)]
async fn a_request_whose_reply_was_lost_is_of_unknown_outcome_and_a_later_one_is_not_done() {
    let net = Net::with(&[("a", Mood::Hoards)]);
    let mut client = Client::connect(&net, "failover:mem://a");
    let written = client.submit("x", 9 * SECOND).await;
    sleep(SECOND).await;
    net.kill("a");
    client.expect(&["connected", "interrupted"]).await;
    assert!(!client.ask("y").await.unwrap_err().is_outcome_unknown());
    assert!(written.await.unwrap_err().is_outcome_unknown());
}

/// AMQ-8515.
#[tokio::test(start_paused = true)]
async fn an_oversized_request_fails_alone_and_is_not_replayed() {
    let net = Net::with(&[("a", Mood::Serves), ("b", Mood::Serves)]);
    let client = Client::connect(&net, &format!("{A_THEN_B}&nested.wireFormat.maxFrameSize=20"));
    let error = client.ask(&"x".repeat(21)).await.unwrap_err();
    assert_eq!((error.cause().kind(), error.is_outcome_unknown()), (ErrorKind::Unsendable, false));
    assert_eq!(client.ask("y").await.unwrap(), "y from a");
    net.kill("a");
    assert_eq!(client.ask("z").await.unwrap(), "z from b");
    assert_eq!(net.heard("b", "ask"), ["ask 3 z"]);
}

/// AMQ-3792.
#[tokio::test(start_paused = true)]
async fn a_refused_login_is_reported_and_not_retried_even_on_a_reconnect() {
    let net = Net::with(&[("a", Mood::Serves), ("b", Mood::RefusesLogin)]);
    let mut client = Client::connect(&net, A_THEN_B);
    client.expect(&["connected a"]).await;
    net.kill("a");
    client.expect(&["interrupted a", "failed: wrong password"]).await;
    assert_eq!(client.ask("x").await.unwrap_err().cause().kind(), ErrorKind::Refused);
    assert_eq!((net.dials("a").len(), net.dials("b").len()), (1, 1));
}

/// AMQ-6792.
#[tokio::test(start_paused = true)]
async fn a_blocked_writer_hides_no_failure() {
    let net = Net::with(&[("a", Mood::Stalls), ("b", Mood::Serves)]);
    let mut client = Client::connect(&net, &format!("{A_THEN_B}&nested.wireFormat.maxInactivityDuration=3000"));
    assert!(client.ask(&"x".repeat(1 << 20)).await.unwrap().ends_with("from b"));
    client.expect(&["connected a", "interrupted a: the peer was silent for 3s", "resumed b"]).await;
}

/// AMQ-6792.
#[tokio::test(start_paused = true)]
async fn a_blocked_writer_does_not_hold_up_a_close() {
    let net = Net::with(&[("a", Mood::Deaf)]);
    let (client, start) = (Client::connect(&net, A_THEN_B), Instant::now());
    let reply = client.submit(&"x".repeat(1 << 20), SECOND).await;
    client.window.close();
    client.task.await.unwrap();
    assert_eq!(start.elapsed(), 2 * SECOND);
    assert!(reply.await.unwrap_err().is_outcome_unknown());
}

#[tokio::test(start_paused = true)]
async fn a_frozen_member_holds_up_the_next_for_two_seconds_only() {
    let net = Net::with(&[("a", Mood::Frozen), ("b", Mood::Serves)]);
    let (client, start) = (Client::connect(&net, A_THEN_B), Instant::now());
    assert_eq!(client.ask("x").await.unwrap(), "x from b");
    assert_eq!((start.elapsed(), net.connections("a")), (2 * SECOND, 0));
}

#[tokio::test(start_paused = true)]
async fn a_standby_that_opens_later_is_found_while_the_frozen_member_is_still_being_dialled() {
    let net = Net::with(&[("a", Mood::Frozen)]);
    let client = Client::connect(&net, &format!("{A_THEN_B}&maxReconnectDelay=500"));
    sleep(6 * SECOND).await;
    net.set("b", Mood::Serves);
    assert_eq!(client.submit("x", SECOND).await.await.unwrap(), "x from b");
    assert_eq!(net.dials("a").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_link_counts_only_once_its_login_is_accepted() {
    let net = Net::with(&[("a", Mood::IgnoresLogin), ("b", Mood::Busy)]);
    let mut client = Client::connect(&net, &format!("{A_THEN_B}&maxReconnectAttempts=2"));
    let failure = "failed: cannot connect in 2 attempts: mem://a: no answer to the login within 30s; mem://b: busy";
    assert_eq!(client.status().await, failure);
}

#[tokio::test(start_paused = true)]
async fn attempt_limits_count_rounds() {
    // The options, the rounds at the start, and the rounds after a loss.
    let cases = [
        ("maxReconnectAttempts=0", 1, 0),
        ("maxReconnectAttempts=1", 1, 1),
        ("maxReconnectAttempts=3&startupMaxReconnectAttempts=-1", 3, 3),
        ("maxReconnectAttempts=2&startupMaxReconnectAttempts=5", 5, 2),
        ("maxReconnectAttempts=4&startupMaxReconnectAttempts=0", 1, 4),
    ];
    for (options, at_start, after_loss) in cases {
        let (net, uri) = (Net::default(), format!("{A_THEN_B}&{options}"));
        Client::connect(&net, &uri).expect(&["failed: cannot connect"]).await;
        assert_eq!((net.dials("a").len(), net.dials("b").len()), (at_start, at_start), "{options}");

        let net = Net::with(&[("a", Mood::Serves)]);
        let mut client = Client::connect(&net, &uri);
        client.expect(&["connected a"]).await;
        net.kill("a");
        client.task.await.unwrap();
        assert_eq!(net.dials("b").len(), after_loss, "{options}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_uri_never_reconnects_or_moves() {
    let net = Net::with(&[("a", Mood::Serves), ("b", Mood::Serves)]);
    let mut client = Client::connect(&net, "mem://a");
    client.expect(&["connected a"]).await;
    net.say("a", "rebalance mem://b");
    net.say("a", "go mem://b");
    client.expect_calm().await;
    net.kill("a");
    client.expect(&["failed: the connection was lost: mem://a: the peer closed the connection"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_accepts_and_hangs_up_meets_growing_delays() {
    let net = Net::with(&[("a", Mood::Serves)]);
    let (mut client, start) = (Client::connect(&net, "failover:mem://a"), Instant::now());
    for _ in 0..10 {
        client.status().await;
        net.kill("a");
        net.set("a", Mood::Serves);
        client.expect(&["interrupted"]).await;
    }
    assert!(start.elapsed() > 2 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_warm_backup_takes_over_with_no_pause_and_is_replaced() {
    let net = Net::with(&[("a", Mood::Serves), ("b", Mood::Serves), ("c", Mood::Serves)]);
    let mut client = Client::connect(&net, "failover:(mem://a,mem://b,mem://c)?randomize=false&backup=true");
    client.expect(&["connected a"]).await;
    client.expect_calm().await;
    assert_eq!((net.connections("b"), net.heard("b", "login").len(), net.dials("c").len()), (1, 0, 0));
    let start = Instant::now();
    net.kill("a");
    client.expect(&["interrupted a", "resumed b"]).await;
    assert_eq!((start.elapsed().as_nanos(), net.dials("b").len()), (0, 1));
    client.expect_calm().await;
    assert_eq!(net.connections("c"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_panicking_observer_harms_nobody() {
    let net = Net::with(&[("a", Mood::Serves)]);
    let mut failover = connector().registry(net.registry()).failover(A_THEN_B.parse().unwrap()).unwrap();
    failover.observe(|_| panic!("on purpose"));
    let mut client = Client::run(failover);
    client.expect(&["connected a"]).await;
    assert_eq!(client.ask("x").await.unwrap(), "x from a");
}

#[tokio::test(start_paused = true)]
async fn every_request_is_answered_in_order_through_many_kills() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let net = Net::with(&[("a", Mood::Serves), ("b", Mood::Serves)]);
        let client = Client::connect(&net, &format!("{A_THEN_B}&backup={}&priorityBackup={}", rng.bool(), rng.bool()));
        let (done, mut answers) = tokio::sync::mpsc::unbounded_channel();
        for number in 0..1000 {
            let (done, deadline) = (done.clone(), Instant::now() + 600 * SECOND);
            let room = towline_transport::Room::bytes(1);
            client.window.submit_with(number.to_string(), room, deadline, move |end| done.send(end).unwrap()).await;
            if rng.u8(..100) == 0 {
                let host = rng.choice(["a", "b"]).unwrap();
                net.kill(host);
                net.set(host, Mood::Serves);
            }
        }
        for number in 0..1000 {
            assert!(answers.recv().await.unwrap().unwrap().starts_with(&format!("{number} from")), "seed {seed}");
        }
    }
}
