use std::net::Shutdown;
use std::sync::Arc;

use tempfile::tempdir;
use towline_message::{Body, ConsumerId, Destination, Message};
use towline_openwire::{
    BrokerInfo, Command, ConnectionError, ConsumerInfo, Envelope, Exception, ExceptionResponse, Frame, ObjectId,
    RemoveInfo,
};

use crate::broker::Broker;
use crate::peer::{Peer, connection};

fn message(bytes: usize) -> Envelope {
    let mut message = Message { destination: Destination::queue("q"), persistent: true, ..Message::default() };
    message.body.content = Some(vec![7; bytes].into());
    Envelope::new(Arc::new(message))
}

fn receive(broker: &Broker) -> Arc<Message> {
    let mut peer = Peer::log_in(broker, "receiver");
    let consumer = ConsumerInfo {
        consumer_id: ConsumerId::default(),
        destination: Destination::queue("q"),
        prefetch_size: 1,
        ..ConsumerInfo::default()
    };
    peer.write(&peer.encode(&Frame::one_way(consumer)));
    let Command::MessageDispatch(dispatch) = peer.read() else { panic!("no dispatch") };
    dispatch.message.unwrap().message
}

#[test]
fn a_bad_frame_closes_its_connection_and_no_other() {
    let data = tempdir().unwrap();
    let broker = Broker::start(data.path());
    let mut bystander = Peer::log_in(&broker, "bystander");
    for (bytes, cause) in [
        (&b"\x7f\xff\xff\xff"[..], "2147483647"),
        (b"\xff\xff\xff\xff", "-1"),
        (b"\0\0\0\x01\xee", "238"),
        (b"\0\0\0\x02\x16\0", "bad frame"),
    ] {
        let peer = Peer::log_in(&broker, "broken");
        peer.write(bytes);
        peer.expect_closed(&broker, cause);
    }
    let browser = Peer::dial(&broker.address);
    browser.write(b"GET / HTTP/1.1\r\n\r\n");
    browser.expect_closed(&broker, "bad frame");
    bystander.call(message(1));
}

#[test]
fn a_truncated_frame_is_dropped_and_the_one_before_it_kept() {
    let data = tempdir().unwrap();
    let broker = Broker::start(data.path());
    let peer = Peer::log_in(&broker, "cut\noff");
    let frames = [1, 2].map(|bytes| peer.encode(&Frame::one_way(message(bytes)))).concat();
    peer.write(&frames[..frames.len() - 1]);
    peer.socket.shutdown(Shutdown::Write).unwrap();
    peer.expect_closed(&broker, "middle of a frame");
    assert_eq!(receive(&broker).payload_bytes(), 1);
}

#[test]
fn nothing_is_served_before_login() {
    let data = tempdir().unwrap();
    let broker = Broker::start(data.path());
    for (frame, cause) in
        [(Frame::one_way(message(1)), "out of turn"), (Frame::one_way(BrokerInfo::default()), "network connector")]
    {
        let peer = Peer::greet(&broker.address);
        peer.write(&peer.encode(&frame));
        peer.expect_closed(&broker, cause);
    }
    let peer = Peer::greet(&broker.address);
    peer.write(&(1_i32 << 20).to_be_bytes());
    peer.expect_closed(&broker, "65536");
}

#[test]
fn a_socket_can_log_in_again_after_a_close() {
    let data = tempdir().unwrap();
    let broker = Broker::start(data.path());
    let mut peer = Peer::log_in(&broker, "pooled");
    peer.call(RemoveInfo {
        object_id: ObjectId::Connection(connection("pooled").connection_id),
        last_delivered_sequence_id: -1,
    });
    peer.call(connection("pooled"));
    peer.call(message(1));
}

#[test]
fn the_largest_message_that_is_let_in_can_be_delivered_after_a_kill() {
    let data = tempdir().unwrap();
    let broker = Broker::start(data.path());
    let mut peer = Peer::log_in(&broker, "sender");
    let bytes = (100 << 20) + 4 - peer.encode(&Frame::one_way(message(0))).len();
    peer.call(message(bytes));
    drop(broker);
    assert_eq!(receive(&Broker::start(data.path())).body, message(bytes).message.body);
}

#[test]
fn the_sender_of_an_oversized_message_is_told_before_the_close() {
    let data = tempdir().unwrap();
    let broker = Broker::start(data.path());
    let mut peer = Peer::log_in(&broker, "sender");
    peer.write(&peer.encode(&Frame::request(9, message(100 << 20))));
    let Command::ExceptionResponse(refusal) = peer.read() else { panic!("not refused") };
    assert_eq!(refusal.correlation_id, 9);
    assert!(refusal.exception.to_string().contains("over the limit of 104857600"), "{}", refusal.exception);
    peer.expect_closed(&broker, "over the limit");
}

#[test]
fn a_class_name_is_only_text_and_an_object_body_only_bytes() {
    let data = tempdir().unwrap();
    let broker = Broker::start(data.path());
    let exception = Exception { class: "example.NoSuchClass".into(), ..Exception::default() };
    let answer = ExceptionResponse { correlation_id: 1, exception: exception.clone() };
    for command in [Command::from(answer), ConnectionError { exception, connection_id: None }.into()] {
        for peer in [Peer::greet(&broker.address), Peer::log_in(&broker, "client")] {
            peer.write(&peer.encode(&Frame::one_way(command.clone())));
            peer.expect_closed(&broker, "out of turn");
        }
    }
    let mut object = message(0);
    Arc::make_mut(&mut object.message).body = Body::object(b"\xac\xed not an object"[..].into());
    Peer::log_in(&broker, "sender").call(object.clone());
    assert_eq!(receive(&broker).body, object.message.body);
}
