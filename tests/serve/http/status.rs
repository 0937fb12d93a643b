//! Destinations, clients and branches.

use std::sync::Arc;

use serde_json::json;
use towline_message::{Destination, Message, MessageId, ProducerId};
use towline_openwire::{Envelope, TransactionId, TransactionInfo, TransactionOperation, XaTransactionId};
use towline_testbed::{Broker, Kind};

use super::messages::fill;
use super::{call, each, start};
use crate::clients::{Client, OpenWire, Stomp, dial};
use crate::peer::{Peer, connection};

#[test]
fn lists_are_searched_sorted_and_paged() {
    let broker = start("");
    [("Orders.eu", 1), ("orders.us", 3), ("bills", 2)].into_iter().for_each(|(name, count)| fill(&broker, name, count));
    call(&broker, "PUT /queues/queue:%2F%2F..", "").ok();
    for (query, names, total) in [
        ("", json!(["..", "Orders.eu", "bills", "orders.us"]), 4),
        ("?search=ORDERS", json!(["Orders.eu", "orders.us"]), 2),
        ("?sort=depth&order=desc&offset=1&limit=2", json!(["bills", "Orders.eu"]), 4),
        ("?only=stuck&offset=9", json!([]), 3),
    ] {
        let page = call(&broker, &format!("GET /queues{query}"), "").ok();
        assert_eq!((each(&page, "/name"), &page["total"]), (names, &json!(total)), "{query}");
    }
    assert_eq!(each(&call(&broker, "GET /storage", "").ok(), "/depth"), json!([3, 2, 1]));
    assert_eq!(call(&broker, "GET /overview", "").ok()["depth"], 6);
    call(&broker, "DELETE /queues/bills", "").done();
    call(&broker, "GET /queues/bills", "").refused(404, "there is no queue://bills");
}

#[test]
fn a_queue_says_why_it_does_not_drain() {
    let broker = start("");
    fill(&broker, "a", 1);
    assert_eq!(call(&broker, "GET /queues/a", "").ok()["obstacles"][0]["kind"], "no-consumer");
    assert_eq!(call(&broker, "POST /queues/a/pause", "").ok()["paused"], true);
    let mut consumer = OpenWire::of(&broker, "");
    consumer.subscribe("*").unwrap();
    let queue = call(&broker, "GET /queues/a", "").ok();
    assert_eq!(json!([queue["stuck"], queue["obstacles"][0]["kind"]]), json!([true, "paused"]));
    assert_eq!(queue["consumer_list"][0]["destination"], "queue://*");
    call(&broker, "POST /queues/a/resume", "").ok();
    assert_eq!(consumer.receive().unwrap().text, "0");
}

#[test]
fn a_consumer_or_a_limit_that_holds_a_queue_up_is_named() {
    let config = "[[policy]]\ndestination = 'limited'\nstore-limit = '1KiB'";
    let broker = Broker::builder(Kind::Towline).stomp().http().config(config).start();
    let mut app = Stomp::of(&broker, "");
    let subscriptions = [
        ("grouped", "activemq.prefetchSize:1"),
        ("grouped", "activemq.prefetchSize:1"),
        ("full", "activemq.prefetchSize:1"),
        ("roomy", "activemq.prefetchSize:10"),
        ("picky", "selector:n = 7"),
    ];
    for (id, (queue, header)) in subscriptions.into_iter().enumerate() {
        app.call(&format!("SUBSCRIBE\nid:{id}\ndestination:/queue/{queue}\nack:client\n{header}"), "").unwrap();
    }
    let send = |queue| {
        call(&broker, &format!("POST /queues/{queue}/messages"), json!({ "text": "x".repeat(2000), "group": "g" }))
    };
    for queue in ["grouped", "full", "roomy", "picky"].repeat(2).into_iter().chain(["limited"]) {
        send(queue).ok();
    }
    send("limited").refused(409, "is at its limit");

    let stuck = broker.api().await_that("/api/v1/queues?only=stuck", |page| page["total"] == 5);
    assert_eq!(each(&stuck, "/name"), json!(["full", "grouped", "limited", "picky", "roomy"]));
    let kinds = json!(["full-prefetch", "held-group", "no-consumer", "no-match", "unacknowledged"]);
    assert_eq!(each(&stuck, "/obstacles/0/kind"), kinds);
    assert_eq!(stuck["items"][2]["obstacles"][1]["kind"], "flow-control");

    let grouped = call(&broker, "GET /queues/grouped", "").ok();
    let owner = grouped["consumer_list"].as_array().unwrap().iter().find(|consumer| consumer["held"] == 1);
    assert_eq!(grouped["obstacles"][0]["consumer_id"], owner.unwrap()["id"]);
}

#[test]
fn a_subscription_is_purged_and_removed_once_its_connection_is_closed() {
    let broker = Broker::builder(Kind::Towline).stomp().http().start();
    let mut desk = Stomp::named(dial(broker.stomp_address()), "desk/1");
    desk.call("SUBSCRIBE\nid:1\ndestination:/topic/news\nactivemq.subscriptionName:all", "").unwrap();
    let ask = |line: &str| call(&broker, &format!("{line}?client_id=desk%2F1&name=all"), "");
    ask("DELETE /subscription").refused(409, "");

    let id = call(&broker, "GET /connections?search=desk", "").ok()["items"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(
        each(&call(&broker, &format!("GET /consumers?connection_id={id}"), "").ok(), "/durable_name"),
        json!(["all"])
    );
    call(&broker, &format!("DELETE /connection?id={id}"), "").done();
    assert!(desk.receive().is_err());
    broker.api().await_that("/api/v1/subscriptions", |page| page["items"][0]["consumers"] == 0);

    call(&broker, "POST /topics/news/messages", json!({ "entries": { "a": 1 } })).ok();
    assert_eq!(ask("GET /subscription").ok()["depth"], 1);
    assert_eq!(each(&ask("GET /subscription/messages").ok(), "/body/entries/a/value"), json!([1]));
    assert_eq!(ask("POST /subscription/purge").ok()["affected"], 1);
    ask("DELETE /subscription").done();
    ask("GET /subscription").refused(404, "there is no durable subscription");
}

#[test]
fn a_branch_in_doubt_is_committed_or_rolled_back() {
    let broker = start("");
    let mut peer = Peer::greet(broker.address());
    peer.call(connection("manager"));
    for number in [1, 2] {
        let xid = XaTransactionId {
            format_id: -7,
            global_transaction_id: vec![0xab, number].into(),
            branch_qualifier: vec![0].into(),
        };
        let id = Some(TransactionId::Xa(Arc::new(xid)));
        let step = |operation| TransactionInfo { transaction_id: id.clone(), operation, ..TransactionInfo::default() };
        let producer = ProducerId { connection: "manager".into(), session: 1, value: 1 };
        let message = Message {
            id: MessageId { producer, sequence: number.into(), text: None },
            destination: Destination::queue("a"),
            persistent: true,
            ..Message::default()
        };
        peer.call(step(TransactionOperation::Begin));
        peer.call(Envelope { transaction_id: id.clone(), ..Envelope::new(Arc::new(message)) });
        peer.call(step(TransactionOperation::End));
        peer.write(&peer.encode(&towline_openwire::Frame::request(1, step(TransactionOperation::Prepare))));
        peer.read();
    }
    assert_eq!(each(&call(&broker, "GET /branches", "").ok(), "/xid"), json!(["-7:ab01:00", "-7:ab02:00"]));
    assert_eq!(call(&broker, "GET /storage", "").ok()["in_doubt"]["messages"], 2);
    call(&broker, "POST /branches/-7:ab01:00/rollback", "").done();
    call(&broker, "POST /branches/-7:ab02:00/commit", "").done();
    call(&broker, "POST /branches/-7:ab01:00/commit", "").refused(404, "");
    assert_eq!(each(&call(&broker, "GET /queues/a/messages", "").ok(), "/id"), json!(["manager:1:1:2"]));
}
