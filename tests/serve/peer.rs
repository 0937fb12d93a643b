//! An OpenWire client that sends whatever it is told to.

use std::io::{Read, Write};
use std::net::{TcpStream, ToSocketAddrs};

use bytes::Buf;
use towline_openwire::{
    Command, ConnectionId, ConnectionInfo, Decoder, Encoder, Format, Frame, Options, Output, WireFormatInfo,
};

use crate::broker::{Broker, PATIENCE};

pub(crate) struct Peer {
    pub(crate) socket: TcpStream,
    format: Format,
    decoder: Decoder,
    unread: Vec<u8>,
}

impl Peer {
    pub(crate) fn dial(address: impl ToSocketAddrs) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { socket, format: Format::HANDSHAKE, decoder: Decoder::new(Format::HANDSHAKE), unread: Vec::new() }
    }

    pub(crate) fn greet(address: impl ToSocketAddrs) -> Self {
        let (mut peer, ours) =
            (Self::dial(address), Options { max_frame_bytes: None, cache_size: None, ..Options::default() });
        peer.write(&peer.encode(&Frame::one_way(WireFormatInfo::from(&ours))));
        let Command::WireFormatInfo(theirs) = peer.read() else { panic!("no handshake") };
        peer.format = ours.negotiate(&Options::try_from(&theirs).unwrap());
        peer.decoder = Decoder::new(peer.format);
        assert!(matches!(peer.read(), Command::BrokerInfo(_)));
        peer
    }

    pub(crate) fn log_in(broker: &Broker, name: &str) -> Self {
        let mut peer = Self::greet(&broker.address);
        peer.call(connection(name));
        peer
    }

    pub(crate) fn encode(&self, frame: &Frame) -> Vec<u8> {
        let mut output = Output::new();
        Encoder::new(self.format).encode(frame, &mut output).unwrap();
        output.copy_to_bytes(output.remaining()).into()
    }

    pub(crate) fn write(&self, bytes: &[u8]) {
        (&self.socket).write_all(bytes).unwrap();
    }

    pub(crate) fn read(&mut self) -> Command {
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

    pub(crate) fn call(&mut self, command: impl Into<Command>) {
        self.write(&self.encode(&Frame::request(7, command)));
        let reply = self.read();
        assert!(matches!(reply, Command::Response(_)), "{reply:?}");
    }

    /// Expects to be cut off with a log line that names this peer and the cause.
    pub(crate) fn expect_closed(mut self, broker: &Broker, cause: &str) {
        let line = broker.logged(&format!("peer={}", self.socket.local_addr().unwrap()));
        assert!(line.contains(cause), "{line}");
        let outcome = self.socket.read_to_end(&mut Vec::new());
        assert!(
            outcome.as_ref().err().is_none_or(|error| error.kind() == std::io::ErrorKind::ConnectionReset),
            "{outcome:?}"
        );
    }
}

pub(crate) fn connection(name: &str) -> ConnectionInfo {
    ConnectionInfo { connection_id: ConnectionId { value: name.into() }, ..ConnectionInfo::default() }
}
