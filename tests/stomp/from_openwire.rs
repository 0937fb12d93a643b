use towline_client::{Body, Message};

use crate::peer::{SHARED, Server};

async fn send(server: &Server, queue: &str, messages: impl IntoIterator<Item = Message>) {
    let connection = towline_client::connect(&server.broker.url()).await.unwrap();
    let producer = connection.producer(queue).await.unwrap();
    for message in messages {
        producer.send(message).await.unwrap().await.unwrap();
    }
    connection.close().await.unwrap();
}

fn peak_kib(server: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.broker.process_id())).unwrap();
    status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_property_replaces_any_header_but_those_that_an_ack_needs() {
    let names = ["destination", "redelivered", "JMSXUserID", "message-id", "subscription", "ack"];
    let message = names.iter().fold(Message::from("parcel"), |message, name| message.with_property(name, "Paris"));
    send(&SHARED, "posing", [message]).await;
    let mut peer = SHARED.connect();
    peer.subscribe("posing", "id:1\nack:client");
    let [parcel] = peer.expect(["parcel"]);
    assert_eq!(names.map(|name| parcel.get(name) == Some("Paris")), [true, true, true, false, false, false]);
    peer.ack(&parcel);
}

#[tokio::test]
async fn compressed_bodies_are_inflated_only_as_the_socket_takes_them() {
    let (server, bytes) = (Server::start(), 2 << 20);
    let packed = Message::new(Body::Bytes(vec![0; bytes].into())).compressed();
    send(&server, "packed", (0..100).map(|number| packed.clone().with_property("number", number))).await;
    let (mut peer, before) = (server.connect(), peak_kib(&server));
    peer.subscribe("packed", "id:1");
    for number in 0..10 {
        let message = peer.message();
        assert_eq!((message.get("number"), message.body.len()), (Some(&*number.to_string()), bytes));
    }
    assert!(peak_kib(&server) - before < 100 << 10);
}
