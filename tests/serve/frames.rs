use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use bytes::Buf;
use tempfile::tempdir;
use towline_message::{ConsumerId, Destination, Message};
use towline_openwire::{
    BrokerInfo, Command, ConnectionId, ConnectionInfo, ConsumerInfo, Decoder, Encoder, Envelope, Format, Frame,
    ObjectId, Options, Output, RemoveInfo, WireFormatInfo,
};

use crate::broker::{Broker, PATIENCE};

struct Peer {
    socket: TcpStream,
    format: Format,
    decoder: Decoder,
    unread: Vec<u8>,
}

impl Peer {
    fn dial(broker: &Broker) -> Self {
        let socket = TcpStream::connect(&broker.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { socket, format: Format::HANDSHAKE, decoder: Decoder::new(Format::HANDSHAKE), unread: Vec::new() }
    }

    fn greet(broker: &Broker) -> Self {
        let (mut peer, ours) =
            (Self::dial(broker), Options { max_frame_bytes: None, cache_size: None, ..Options::default() });
        peer.write(&peer.encode(&Frame::one_way(WireFormatInfo::from(&ours))));
        let Command::WireFormatInfo(theirs) = peer.read() else { panic!("no handshake") };
        peer.format = ours.negotiate(&Options::try_from(&theirs).unwrap());
        peer.decoder = Decoder::new(peer.format);
        assert!(matches!(peer.read(), Command::BrokerInfo(_)));
        peer
    }

    fn log_in(broker: &Broker, name: &str) -> Self {
        let mut peer = Self::greet(broker);
        peer.call(connection(name));
        peer
    }

    fn encode(&self, frame: &Frame) -> Vec<u8> {
        let mut output = Output::new();
        Encoder::new(self.format).encode(frame, &mut output).unwrap();
        output.copy_to_bytes(output.remaining()).into()
    }

    fn write(&self, bytes: &[u8]) {
        (&self.socket).write_all(bytes).unwrap();
    }

    fn read(&mut self) -> Command {
        loop {
            if let Some((frame, bytes)) = self.decoder.decode(&self.unread).unwrap() {
                self.unread.drain(..bytes);
                return frame.command;
            }
            let mut chunk = [0; 65_536];
            let count = self.socket.read(&mut chunk).unwrap();
            assert!(count > 0, "the broker hung up");
            self.unread.extend(&chunk[..count]);
        }
    }

    fn call(&mut self, command: impl Into<Command>) {
        self.write(&self.encode(&Frame::request(7, command)));
        let reply = self.read();
        assert!(matches!(reply, Command::Response(_)), "{reply:?}");
    }

    /// Expects to be cut off with a log line that names this peer and the cause.
    fn expect_closed(mut self, broker: &Broker, cause: &str) {
        let line = broker.logged(&format!("peer={}", self.socket.local_addr().unwrap()));
        assert!(line.contains(cause), "{line}");
        let outcome = self.socket.read_to_end(&mut Vec::new());
        assert!(
            outcome.as_ref().err().is_none_or(|error| error.kind() == std::io::ErrorKind::ConnectionReset),
            "{outcome:?}"
        );
    }
}

fn connection(name: &str) -> ConnectionInfo {
    ConnectionInfo { connection_id: ConnectionId { value: name.into() }, ..ConnectionInfo::default() }
}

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
    let browser = Peer::dial(&broker);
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
        let peer = Peer::greet(&broker);
        peer.write(&peer.encode(&frame));
        peer.expect_closed(&broker, cause);
    }
    let peer = Peer::greet(&broker);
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
