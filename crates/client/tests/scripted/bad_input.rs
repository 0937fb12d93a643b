use towline_client::{Body, ConnectOptions, ConsumerOptions, ErrorKind, Message, Outcome, RedeliveryPolicy, Value};

use crate::peer::*;

#[test]
fn a_wrong_url_names_its_fault_without_connecting() {
    for (url, piece) in [
        ("fial://a:1", "unknown scheme `fial`"),
        ("failover:(tcp://a:1", "parenthes"),
        ("tcp://a:1?jms.password=hunter2&jms.clientId=shop", "did you mean `jms.clientID`?"),
        ("failover:(tcp://a:1?wireFormat.maxInactivityDuratoin=1)", "did you mean `wireFormat.maxInactivityDuration`?"),
        ("failover:(tcp://a:1)?nested.wireFormat.version=13", "must be from 1 to 12"),
        ("tcp://a:1?jms.prefetchPolicy.all=many", "`jms.prefetchPolicy.all` must be a number"),
        ("tcp://a:1?wireFormat.sizePrefixDisabled=true", "is not supported"),
        ("tcp://a:1?jms.blobTransferPolicy.uploadUrl=x", "is not supported"),
        (
            "tcp://a:1?jms.redeliveryPolicy.useExponentialBackOff=true&jms.redeliveryPolicy.backOffMultiplier=NaN",
            "multiplier",
        ),
        ("tcp://a:1?jms.clientID=", "empty"),
    ] {
        let error = ConnectOptions::new().check(url).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOptions);
        assert!(error.to_string().contains(piece) && !error.to_string().contains("hunter2"), "{url}: {error}");
    }
    let java_habits = "failover://tcp://a:1?jms.useAsyncSend=true&wireFormat.maxFrameSize=9223372036854775807";
    ConnectOptions::new().check(java_habits).unwrap();
    assert!(!format!("{:?}", ConnectOptions::new().credentials("shop", "hunter2")).contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_sent_fails_alone() {
    let mut scene = Scene::new().await;
    let nested = |depth| Body::Stream(vec![(0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]))]);
    assert_eq!(Message::new(nested(100)).body().unwrap(), nested(100));
    let long = "x".repeat(70_000);
    for message in
        [nested(101).into(), Message::from("a").with_priority(10), Message::from("a").with_property(&long, 1)]
    {
        assert_eq!(
            verdict(scene.connection.send("queue", message).await),
            (ErrorKind::InvalidMessage, Outcome::NotDone)
        );
    }
    let header = scene.connection.send("queue", Message::from("a").with_correlation_id(&long)).await.unwrap();
    assert_eq!(verdict(header.await), (ErrorKind::TooLarge, Outcome::NotDone));

    for name in ["", "topic:// ", "queue?consumer.prefetchSize=1"] {
        assert_eq!(verdict(scene.connection.consumer(name).await).0, ErrorKind::InvalidDestination);
    }
    for (options, kind) in [
        (ConsumerOptions::new().durable("without a client id"), ErrorKind::InvalidOptions),
        (ConsumerOptions::new().redelivery(RedeliveryPolicy::new().jitter(2.0)), ErrorKind::InvalidOptions),
        (ConsumerOptions::new().selector(&long), ErrorKind::TooLarge),
    ] {
        assert_eq!(verdict(scene.connection.consumer_with("topic://news", options).await).0, kind);
    }
    scene.peer.assert_quiet().await;
}
