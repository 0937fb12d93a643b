use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;

use towline_testbed::{Broker, Kind, PATIENCE, Port};

const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stomp/towline.toml");

/// For the tests that do not kill their broker. Each has destinations of its own.
pub(crate) static SHARED: LazyLock<Server> = LazyLock::new(Server::start);

pub(crate) struct Server {
    pub(crate) broker: Broker,
    port: Port,
}

impl Server {
    pub(crate) fn start() -> Self {
        let port = Port::reserve();
        let flags = ["--stomp", &port.address().to_string(), "--config", CONFIG];
        let broker = Broker::builder(Kind::Towline).flags(&flags).stopped();
        let server = Self { broker, port };
        server.restart();
        server
    }

    pub(crate) fn restart(&self) {
        self.broker.restart();
        self.broker.await_log("listening for STOMP");
    }

    pub(crate) fn socket(&self) -> Peer {
        let socket = TcpStream::connect(self.port.address()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Peer { socket: BufReader::new(socket), messages: VecDeque::new() }
    }

    pub(crate) fn connect_with(&self, headers: &str) -> Peer {
        let mut peer = self.socket();
        peer.post(&format!("CONNECT\n{headers}"), "");
        assert_eq!(peer.next().command, "CONNECTED");
        peer
    }

    pub(crate) fn connect(&self) -> Peer {
        self.connect_with("accept-version:1.2")
    }

    /// Empties a queue, up to a marker that is sent behind all that it holds.
    pub(crate) fn drain(&self, queue: &str) -> Vec<String> {
        let mut peer = self.connect();
        peer.send(queue, &["end"]);
        peer.subscribe(queue, "id:drain");
        let texts = std::iter::repeat_with(|| peer.message().text()).take_while(|text| text != "end").collect();
        peer.disconnect();
        texts
    }
}

/// Its headers are as they came, with their escapes.
#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) command: String,
    headers: HashMap<String, String>,
    pub(crate) body: Vec<u8>,
}

impl Frame {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8(self.body.clone()).unwrap()
    }

    /// The headers with which any version acknowledges it.
    pub(crate) fn reference(&self) -> String {
        let [id, message, subscription] =
            ["ack", "message-id", "subscription"].map(|name| self.get(name).unwrap_or(""));
        format!("id:{id}\nmessage-id:{message}\nsubscription:{subscription}")
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, cause: &str) {
        assert!(self.command == "ERROR" && self.text().contains(cause), "{} {:?}", self.command, self.text());
    }
}

pub(crate) struct Peer {
    pub(crate) socket: BufReader<TcpStream>,
    /// Those that came while an answer was awaited.
    messages: VecDeque<Frame>,
}

impl Peer {
    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.socket.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub(crate) fn post(&mut self, head: &str, body: impl AsRef<[u8]>) {
        self.write([head.as_bytes(), b"\n\n", body.as_ref(), b"\0"].concat());
    }

    /// The `RECEIPT` or `ERROR` for a frame.
    pub(crate) fn ask(&mut self, head: &str, body: impl AsRef<[u8]>) -> Frame {
        self.post(&format!("{head}\nreceipt:asked"), body);
        loop {
            let frame = self.next();
            if frame.command != "MESSAGE" {
                assert_eq!(frame.get("receipt-id"), Some("asked"), "{frame:?}");
                return frame;
            }
            self.messages.push_back(frame);
        }
    }

    #[track_caller]
    pub(crate) fn request(&mut self, head: &str, body: impl AsRef<[u8]>) {
        let answer = self.ask(head, body);
        assert_eq!(answer.command, "RECEIPT", "{}", answer.text());
    }

    pub(crate) fn send(&mut self, destination: &str, texts: &[&str]) {
        texts.iter().for_each(|text| self.request(&format!("SEND\ndestination:{destination}\npersistent:true"), text));
    }

    pub(crate) fn subscribe(&mut self, destination: &str, headers: &str) {
        self.request(&format!("SUBSCRIBE\ndestination:{destination}\n{headers}"), "");
    }

    #[track_caller]
    pub(crate) fn ack(&mut self, message: &Frame) {
        self.request(&format!("ACK\n{}", message.reference()), "");
    }

    pub(crate) fn disconnect(mut self) {
        self.request("DISCONNECT", "");
        self.assert_closed();
    }

    pub(crate) fn message(&mut self) -> Frame {
        let frame = self.messages.pop_front().unwrap_or_else(|| self.next());
        assert_eq!(frame.command, "MESSAGE", "{}", frame.text());
        frame
    }

    #[track_caller]
    pub(crate) fn expect<const N: usize>(&mut self, texts: [&str; N]) -> [Frame; N] {
        let messages = texts.map(|_| self.message());
        assert_eq!(messages.each_ref().map(Frame::text), texts);
        messages
    }

    pub(crate) fn assert_closed(&mut self) {
        let mut rest = String::new();
        self.socket.read_to_string(&mut rest).unwrap();
        assert_eq!(rest.trim(), "");
    }

    pub(crate) fn next(&mut self) -> Frame {
        let mut lines = self.socket.by_ref().lines().map(Result::unwrap).skip_while(String::is_empty);
        let command = lines.next().expect("the broker should not have closed the connection");
        let mut headers = HashMap::new();
        for line in lines.take_while(|line| !line.is_empty()) {
            let (name, value) = line.split_once(':').unwrap();
            assert!(headers.insert(name.to_owned(), value.to_owned()).is_none(), "{name} is repeated");
        }
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        self.socket.read_exact(&mut body).unwrap();
        self.socket.read_until(0, &mut body).unwrap();
        assert_eq!(body.pop(), Some(0));
        Frame { command, headers, body }
    }
}
