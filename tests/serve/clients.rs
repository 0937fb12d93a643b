//! One set of calls over either protocol. Each returns the broker's refusal as its error.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use towline_message::{Body, ConsumerId, Destination, DestinationKind, Message, MessageId, ProducerId, Text};
use towline_openwire::{
    Command, ConnectionInfo, ConsumerInfo, DestinationInfo, DestinationOperation, Envelope, Frame, Secret,
};
use towline_testbed::{Broker, Kind};

use crate::broker::PATIENCE;
use crate::peer::{Peer, connection};

pub(crate) type Outcome<T = ()> = Result<T, String>;

/// Makes a test for each protocol out of each `fn<C: Client>()`.
macro_rules! over_both_protocols {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn openwire() {
                super::$test::<$crate::clients::OpenWire>();
            }

            #[test]
            fn stomp() {
                super::$test::<$crate::clients::Stomp>();
            }
        }
    )*};
}
pub(crate) use over_both_protocols;

pub(crate) fn start(config: &str) -> Broker {
    Broker::builder(Kind::Towline).stomp().config(config).start()
}

/// Each user's password is their name and ` secret`.
pub(crate) fn users(names: &[&str]) -> String {
    let user =
        |name| format!("[[user]]\nname = '{name}'\npassword-hash = '{}'\n", Broker::hash(&format!("{name} secret")));
    names.iter().map(user).collect()
}

#[track_caller]
pub(crate) fn assert_refused<T>(outcome: Outcome<T>, cause: &str) {
    let refusal = outcome.err().unwrap_or_else(|| panic!("it was not refused for {cause:?}"));
    assert!(refusal.contains(cause), "{refusal}");
}

#[derive(Debug, PartialEq)]
pub(crate) struct Received {
    pub(crate) text: String,
    pub(crate) user: Option<String>,
}

/// Destinations are written as in ActiveMQ. Every send claims to be from the user `forged`.
pub(crate) trait Client: Sized {
    fn address(broker: &Broker) -> SocketAddr;
    /// An empty name or password is left out.
    fn log_in(broker: &Broker, user: &str, password: &str) -> Outcome<Self>;
    fn send(&mut self, destination: &str, text: &str) -> Outcome;
    fn subscribe(&mut self, destination: &str) -> Outcome;
    fn receive(&mut self) -> Outcome<Received>;

    fn of(broker: &Broker, user: &str) -> Self {
        Self::log_in(broker, user, &format!("{user} secret")).unwrap()
    }
}

fn next_number() -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

fn parse(destination: &str) -> Destination {
    Destination::parse(destination, DestinationKind::Queue)
}

pub(crate) struct OpenWire {
    peer: Peer,
    id: Text,
    inbox: VecDeque<Arc<Message>>,
}

impl OpenWire {
    fn call(&mut self, command: impl Into<Command>) -> Outcome {
        self.peer.write(&self.peer.encode(&Frame::request(1, command)));
        while !self.read()? {}
        Ok(())
    }

    /// Returns whether it was a reply.
    fn read(&mut self) -> Outcome<bool> {
        match self.peer.read() {
            Command::Response(_) => return Ok(true),
            Command::ExceptionResponse(refusal) => return Err(refusal.exception.to_string()),
            Command::ConnectionError(error) => return Err(error.exception.to_string()),
            Command::MessageDispatch(dispatch) => self.inbox.extend(dispatch.message.map(|envelope| envelope.message)),
            _ => {}
        }
        Ok(false)
    }

    /// Makes a temporary destination at its first use, as STOMP does.
    fn prepare(&mut self, destination: &str) -> Outcome<Destination> {
        for destination in parse(destination).members().into_iter().filter(|member| member.kind.is_temporary()) {
            let operation = DestinationOperation::Add;
            self.call(DestinationInfo { destination, operation, ..DestinationInfo::default() })?;
        }
        Ok(parse(destination))
    }
}

impl Client for OpenWire {
    fn address(broker: &Broker) -> SocketAddr {
        broker.address()
    }

    fn log_in(broker: &Broker, user: &str, password: &str) -> Outcome<Self> {
        let id = format!("client-{}", next_number());
        let [user_name, password] = [user, password].map(|text| (!text.is_empty()).then(|| text.into()));
        let mut client = Self { peer: Peer::greet(broker.address()), id: id.as_str().into(), inbox: VecDeque::new() };
        client.call(ConnectionInfo { user_name, password: password.map(Secret), ..connection(&id) })?;
        Ok(client)
    }

    fn send(&mut self, destination: &str, text: &str) -> Outcome {
        let producer = ProducerId { connection: self.id.clone(), session: 1, value: 1 };
        let message = Message {
            id: MessageId { producer, sequence: next_number(), text: None },
            destination: self.prepare(destination)?,
            user_id: Some("forged".into()),
            body: Body::text(text).unwrap(),
            ..Message::default()
        };
        self.call(Envelope::new(Arc::new(message)))
    }

    fn subscribe(&mut self, destination: &str) -> Outcome {
        let consumer_id = ConsumerId { connection: self.id.clone(), session: 1, value: next_number() };
        let destination = self.prepare(destination)?;
        self.call(ConsumerInfo { consumer_id, destination, prefetch_size: 100, ..ConsumerInfo::default() })
    }

    fn receive(&mut self) -> Outcome<Received> {
        while self.inbox.is_empty() {
            self.read()?;
        }
        let message = self.inbox.pop_front().unwrap();
        let text = message.body.open(usize::MAX).unwrap().into_text().unwrap().unwrap_or_default().into_owned();
        Ok(Received { text, user: message.user_id.as_ref().map(Text::to_string) })
    }
}

pub(crate) trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

pub(crate) struct Stomp {
    stream: BufReader<Box<dyn Stream>>,
    inbox: VecDeque<Received>,
}

pub(crate) fn dial(address: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

impl Stomp {
    pub(crate) fn over(stream: impl Stream + 'static, user: &str, password: &str) -> Outcome<Self> {
        let mut client = Self { stream: BufReader::new(Box::new(stream)), inbox: VecDeque::new() };
        let given = [("login", user), ("passcode", password)].into_iter().filter(|(_, value)| !value.is_empty());
        let headers: String = given.map(|(name, value)| format!("\n{name}:{value}")).collect();
        client.call(&format!("CONNECT\naccept-version:1.2{headers}"), "")?;
        Ok(client)
    }

    pub(crate) fn named(stream: impl Stream + 'static, client_id: &str) -> Self {
        let mut client = Self { stream: BufReader::new(Box::new(stream)), inbox: VecDeque::new() };
        client.call(&format!("CONNECT\naccept-version:1.2\nclient-id:{client_id}"), "").unwrap();
        client
    }

    pub(crate) fn call(&mut self, head: &str, body: &str) -> Outcome {
        let frame = format!("{head}\nreceipt:r\n\n{body}\0");
        self.stream.get_mut().write_all(frame.as_bytes()).map_err(|error| error.to_string())?;
        while !self.read()? {}
        Ok(())
    }

    /// Returns whether it was a reply.
    fn read(&mut self) -> Outcome<bool> {
        let mut bytes = Vec::new();
        self.stream.read_until(0, &mut bytes).map_err(|error| error.to_string())?;
        let frame = String::from_utf8(bytes).unwrap();
        let (head, body) = frame.trim_start().trim_end_matches('\0').split_once("\n\n").ok_or("it hung up")?;
        match head.lines().next() {
            Some("ERROR") => Err(frame),
            Some("MESSAGE") => {
                let user = head.lines().find_map(|line| line.strip_prefix("JMSXUserID:")).map(String::from);
                self.inbox.push_back(Received { text: body.into(), user });
                Ok(false)
            }
            _ => Ok(true),
        }
    }

    fn name(destination: &str) -> String {
        let name = |member: &Destination| format!("/{member}").replace("://", "/");
        Vec::from_iter(parse(destination).members().iter().map(name)).join(",")
    }
}

impl Client for Stomp {
    fn address(broker: &Broker) -> SocketAddr {
        broker.stomp_address()
    }

    fn log_in(broker: &Broker, user: &str, password: &str) -> Outcome<Self> {
        Self::over(dial(broker.stomp_address()), user, password)
    }

    fn send(&mut self, destination: &str, text: &str) -> Outcome {
        self.call(&format!("SEND\ndestination:{}\nJMSXUserID:forged", Self::name(destination)), text)
    }

    fn subscribe(&mut self, destination: &str) -> Outcome {
        self.call(&format!("SUBSCRIBE\nid:{}\ndestination:{}", next_number(), Self::name(destination)), "")
    }

    fn receive(&mut self) -> Outcome<Received> {
        while self.inbox.is_empty() {
            self.read()?;
        }
        Ok(self.inbox.pop_front().unwrap())
    }
}
