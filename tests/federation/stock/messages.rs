//! What crosses arrives as it was sent, and can be answered.

use std::fmt::Debug;
use std::time::Duration;

use towline_client::{Connection, Message};
use towline_testbed::{Broker, Kind, java};

use crate::rig::*;

on_stock_brokers!(
    java_messages_of_every_type_go_there_and_back,
    headers_and_ids_are_kept_there_and_back,
    a_request_from_there_is_answered_from_here,
    a_request_from_here_is_answered_from_there,
);

const SAMPLES: u64 = 7;

fn draining(role: &str, kind: Kind, queue: &str) -> String {
    let drain = if role == "upstream" { "drain = true" } else { "" };
    config(role, &shared_url(kind), "queue", &format!("include = ['{queue}']\n{drain}"))
}

async fn java_messages_of_every_type_go_there_and_back(kind: Kind) {
    let (queue, far) = (unique(), Broker::shared(kind).url());
    java::send_samples(&far, &queue, false);
    java::send_samples(&far, &queue, true);
    let near = Near::start(&draining("upstream", kind, &queue));
    near.await_moved(2 * SAMPLES);
    java::check_samples(&near.broker.url(), &queue);
    assert!(near.broker.reload(&draining("push", kind, &queue)));
    java::check_samples(&far, &queue);
}

async fn headers_and_ids_are_kept_there_and_back(kind: Kind) {
    fn headers(message: &Message) -> impl PartialEq + Debug {
        let times = (message.timestamp(), message.expiration());
        let addressing = (message.correlation_id(), message.reply_to(), message.group(), message.group_sequence());
        let id = message.id().map(|id| id.to_string());
        (id, message.jms_type(), message.is_persistent(), message.priority(), times, addressing, message.property("n"))
    }
    let peek = async |connection: &Connection, queue: &str| {
        let mut browser = connection.browse(queue, None).await.unwrap();
        let mut both = [browser.next().await.unwrap().unwrap(), browser.next().await.unwrap().unwrap()];
        // Classic keeps no order between persistent messages and others.
        both.sort_by_key(Message::is_persistent);
        both
    };

    let queue = unique();
    let far = connect(Broker::shared(kind)).await;
    let order = Message::from("order").with_jms_type("order").with_priority(7).with_property("n", 7_i64);
    let order = order.with_time_to_live(Duration::from_hours(1)).with_correlation_id("c").with_reply_to("replies");
    send(&far, &queue, [order.with_group("g").with_group_sequence(3)]).await;
    send(&far, &queue, [Message::from("tick").with_persistence(false)]).await;
    let sent = peek(&far, &queue).await;

    let near = Near::start(&draining("upstream", kind, &queue));
    let local = near.connect().await;
    // The second time, each broker has seen these ids come from the other.
    for _ in 0..2 {
        near.await_link(|link| link["role"] == "upstream" && link["counts"]["moved"] == 2);
        assert_eq!(peek(&local, &queue).await.each_ref().map(headers), sent.each_ref().map(headers));
        assert!(near.broker.reload(&draining("push", kind, &queue)));
        near.await_link(|link| link["role"] == "push" && link["counts"]["moved"] == 2 && link["batches_in_doubt"] == 0);
        assert_eq!(peek(&far, &queue).await.each_ref().map(headers), sent.each_ref().map(headers));
        assert!(near.broker.reload(&draining("upstream", kind, &queue)));
    }
}

async fn a_request_from_there_is_answered_from_here(kind: Kind) {
    let near = Near::linked(kind, "upstream", "queue", "");
    converse(&connect(Broker::shared(kind)).await, &near.connect().await).await;
}

async fn a_request_from_here_is_answered_from_there(kind: Kind) {
    let near = Near::linked(kind, "push", "queue", "");
    converse(&near.connect().await, &connect(Broker::shared(kind)).await).await;
}

/// Asks for replies on a temporary queue and on a temporary topic.
async fn converse(client: &Connection, server: &Connection) {
    let queue = unique();
    let mut requests = server.consumer(&queue).await.unwrap();
    for inbox in [client.temporary_queue().await.unwrap(), client.temporary_topic().await.unwrap()] {
        let mut replies = client.consumer(&inbox).await.unwrap();
        for text in ["first", "second"] {
            let sent = client.send(&queue, Message::from(text).with_reply_to(&inbox)).await.unwrap();
            let request = next(&mut requests).await;
            server.reply(&request, text).await.unwrap().await.unwrap();
            let reply = next(&mut replies).await;
            assert_eq!(reply.text().unwrap(), text);
            assert_eq!(reply.correlation_id(), Some(sent.id().to_string().as_str()));
        }
    }
}
