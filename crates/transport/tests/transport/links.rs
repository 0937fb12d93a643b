//! Single links and their built-in layers.

use std::future::poll_fn;
use std::task::Poll;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};
use towline_transport::{Correlation, ErrorKind, Event, Room, Transport, Window};

use crate::client::{Client, SECOND};
use crate::net::{Mood, Net};
use crate::wire::{Line, connector};

#[tokio::test(start_paused = true)]
async fn an_idle_link_is_kept_alive_at_the_agreed_rate() {
    let net = Net::with(&[("a", Mood::Serves)]);
    let mut client = Client::connect(&net, "mem://a?wireFormat.maxInactivityDuration=3000");
    client.expect(&["connected a"]).await;
    client.expect_calm().await;
    assert!((295..=300).contains(&net.heard("a", "beat").len()));
}

#[tokio::test(start_paused = true)]
async fn silence_ends_a_link_within_a_period_of_the_limit() {
    let net = Net::with(&[("a", Mood::Stalls)]);
    let (mut client, start) = (Client::connect(&net, "mem://a"), Instant::now());
    client.expect(&["connected a", "failed: the connection was lost: mem://a: the peer was silent for 30s"]).await;
    assert!((30 * SECOND..=40 * SECOND).contains(&start.elapsed()));
}

#[tokio::test(start_paused = true)]
async fn the_watch_can_be_turned_off() {
    for option in ["useInactivityMonitor=false", "wireFormat.maxInactivityDuration=0"] {
        let mut client = Client::connect(&Net::with(&[("a", Mood::Stalls)]), &format!("mem://a?{option}"));
        client.expect(&["connected a"]).await;
        client.expect_calm().await;
    }
}

#[tokio::test(start_paused = true)]
async fn without_keep_alives_of_its_own_it_still_answers_the_peers() {
    let net = Net::with(&[("a", Mood::Serves)]);
    let _client = Client::connect(&net, "mem://a?useKeepAlive=false");
    sleep(25 * SECOND).await;
    net.say("a", "beat?");
    sleep(SECOND).await;
    assert_eq!(net.heard("a", "beat").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_write_timeout_ends_a_link_whose_peer_talks_but_does_not_read() {
    let client = Client::connect(&Net::with(&[("a", Mood::Deaf)]), "mem://a?soWriteTimeout=2000");
    let error = client.ask(&"x".repeat(1 << 20)).await.unwrap_err();
    assert_eq!(error.to_string(), "outcome unknown: the connection was lost: mem://a: the peer read nothing for 2s");
}

#[tokio::test(start_paused = true)]
async fn the_shorter_connect_timeout_covers_the_handshake() {
    let connector = connector().registry(Net::with(&[("a", Mood::Frozen)]).registry());
    let uri = "mem://a?connectionTimeout=9000&connectAttemptTimeout=3000".parse().unwrap();
    let error = connector.dial(uri).await.err().unwrap();
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::TimedOut, "timed out in the handshake after 3s"));
}

#[tokio::test(start_paused = true)]
async fn frames_that_came_before_a_failed_write_are_delivered() {
    let (near, mut far) = tokio::io::duplex(4096);
    let mut failover = connector().over(near, "peer://west".parse().unwrap()).unwrap();
    far.write_all(b"hello 0\n").await.unwrap();
    assert!(matches!(poll_fn(|cx| failover.poll_event(cx)).await, Event::Opened { is_reconnect: false, .. }));
    failover.established();
    assert!(far.read(&mut [0; 64]).await.unwrap() > 0);
    far.write_all(b"last words\n").await.unwrap();
    drop(far);

    failover.send(&"x".into()).unwrap();
    poll_fn(|cx| failover.poll_flush(cx)).await;
    assert!(matches!(poll_fn(|cx| failover.poll_event(cx)).await, Event::Frame(Line(text)) if text == "last words"));
    assert!(matches!(poll_fn(|cx| failover.poll_event(cx)).await, Event::Lost(_)));
    assert!(matches!(poll_fn(|cx| failover.poll_event(cx)).await, Event::Failed(_)));
}

#[tokio::test(start_paused = true)]
async fn correlation_matches_replies_in_any_order_and_fails_the_rest_with_the_link() {
    let net = Net::with(&[("a", Mood::Hoards)]);
    let link = connector().registry(net.registry()).dial("mem://a".parse().unwrap()).await.unwrap();
    let (window, pending) = Window::new(10, 1000);
    let (mut link, mut others) = (Correlation::new(link, pending), Vec::new());
    let task = tokio::spawn(poll_fn(move |cx| {
        while let Poll::Ready(frame) = link.poll_receive(cx) {
            let Ok(Line(text)) = frame else { return Poll::Ready(std::mem::take(&mut others)) };
            others.push(text);
        }
        assert!(!matches!(link.poll_flush(cx), Poll::Ready(Err(_))));
        Poll::Pending
    }));
    let ask = |text: &str| window.submit(text.into(), Room::bytes(1), Instant::now() + 9 * SECOND);
    let (x, y, z) = (ask("x").await, ask("y").await, ask("z").await);
    sleep(SECOND).await;
    for line in ["answer 2 y", "answer 77 stray", "news", "answer 1 x", "answer 1 again"] {
        net.say("a", line);
    }
    assert_eq!([x.await.unwrap(), y.await.unwrap()], ["answer 1 x".into(), "answer 2 y".into()]);
    net.kill("a");
    assert_eq!(z.await.unwrap_err().to_string(), "outcome unknown: the peer closed the connection");
    assert_eq!(task.await.unwrap(), ["welcome a", "news"]);
}

#[tokio::test(start_paused = true)]
async fn trace_logs_each_frame_and_no_option() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let _logging =
        tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish());
    let client = Client::connect(&Net::with(&[("a", Mood::Serves)]), "mem://a?trace=true&tag=private");
    client.ask("x").await.unwrap();
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert!(log.contains(r#"sent uri=mem://a frame=Line("ask 1 x")"#), "{log}");
    assert!(log.contains(r#"received uri=mem://a frame=Line("answer 1 x from a")"#) && !log.contains("private"));
}
