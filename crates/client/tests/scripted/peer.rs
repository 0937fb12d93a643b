//! The broker's end of a link.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio::time::Instant;
use towline_client::transport::Target;
use towline_client::{AckMode, ConnectOptions, Connection, Consumer, ConsumerOptions, Delivery, Error, ErrorKind};
use towline_client::{Outcome, Producer};
use towline_message::{Body, ConsumerId, Message, MessageId};
use towline_openwire::*;

pub(crate) const URL: &str = "failover:(fake://a)";
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
const SOCKET_BYTES: usize = 64 << 10;

/// Takes the next frame from a peer, which must hold this command, and gives its id and the command.
macro_rules! read {
    ($peer:expr, $command:ident) => {{
        let frame = $peer.read().await.expect("the client should not hang up");
        let towline_openwire::Command::$command(command) = frame.command else {
            panic!("expected {}, got {frame:?}", stringify!($command));
        };
        (frame.id, command)
    }};
}
pub(crate) use read;

/// Gets whatever is dialled with the scheme `fake`.
pub(crate) struct Network(mpsc::UnboundedReceiver<Peer>);

impl Network {
    pub(crate) fn new(options: ConnectOptions) -> (Self, ConnectOptions) {
        Self::with_scheme(options, "fake")
    }

    pub(crate) fn with_scheme(options: ConnectOptions, scheme: &str) -> (Self, ConnectOptions) {
        let (dials, network) = mpsc::unbounded_channel();
        let options = options.scheme(scheme, move |uri| {
            let (dials, host) = (dials.clone(), uri.authority().to_owned());
            Ok(Target::stream(|| async move {
                let (near, far) = tokio::io::duplex(SOCKET_BYTES);
                dials
                    .send(Peer::new(host, far))
                    .map(|()| near)
                    .map_err(|_| std::io::ErrorKind::ConnectionRefused.into())
            }))
        });
        (Self(network), options)
    }

    pub(crate) async fn accept(&mut self) -> Peer {
        self.0.recv().await.expect("the client should dial")
    }

    pub(crate) async fn accept_login(&mut self) -> Peer {
        let mut peer = self.accept().await;
        peer.log_in().await;
        peer
    }
}

pub(crate) struct Peer {
    pub(crate) host: String,
    pub(crate) stream: DuplexStream,
    unread: BytesMut,
    encoder: Encoder,
    decoder: Decoder,
}

impl Peer {
    pub(crate) fn new(host: String, stream: DuplexStream) -> Self {
        let (encoder, decoder) = (Encoder::new(Format::HANDSHAKE), Decoder::new(Format::HANDSHAKE));
        Self { host, stream, unread: BytesMut::new(), encoder, decoder }
    }

    /// The next frame, or none if the client has hung up.
    pub(crate) async fn read(&mut self) -> Option<Frame> {
        loop {
            if let Some((frame, used)) = self.decoder.decode(&self.unread).unwrap() {
                self.unread.advance(used);
                return Some(frame);
            }
            self.stream.read_buf(&mut self.unread).await.ok().filter(|&bytes| bytes > 0)?;
        }
    }

    pub(crate) async fn write(&mut self, command: impl Into<Command>) {
        let mut output = Output::new();
        self.encoder.encode(&Frame::one_way(command), &mut output).unwrap();
        // The client's hanging up shows in the next read.
        self.stream.write_all_buf(&mut output).await.ok();
    }

    pub(crate) async fn confirm(&mut self, correlation_id: i32) {
        self.write(Response { correlation_id }).await;
    }

    pub(crate) async fn refuse(&mut self, correlation_id: i32, kind: ExceptionKind) {
        self.write(ExceptionResponse { correlation_id, exception: Exception::new(kind, "no") }).await;
    }

    pub(crate) async fn shake_hands(&mut self, max_inactivity: Duration) -> Option<()> {
        let ours = Options { max_inactivity, ..Options::default() };
        let Command::WireFormatInfo(theirs) = self.read().await?.command else { panic!("no handshake") };
        self.write(WireFormatInfo::from(&ours)).await;
        let format = ours.negotiate(&Options::try_from(&theirs).unwrap());
        (self.encoder, self.decoder) = (Encoder::new(format), Decoder::new(format));
        Some(())
    }

    pub(crate) async fn log_in(&mut self) -> ConnectionInfo {
        self.shake_hands(Duration::ZERO).await;
        self.accept_login().await
    }

    /// Accepts the login, the session, and the connection's own producer.
    pub(crate) async fn accept_login(&mut self) -> ConnectionInfo {
        let (id, login) = read!(self, ConnectionInfo);
        self.confirm(id).await;
        read!(self, SessionInfo);
        self.accept_producer().await;
        login
    }

    pub(crate) async fn accept_producer(&mut self) -> ProducerInfo {
        let (id, info) = read!(self, ProducerInfo);
        self.confirm(id).await;
        info
    }

    pub(crate) async fn accept_consumer(&mut self) -> ConsumerInfo {
        let (id, info) = read!(self, ConsumerInfo);
        self.confirm(id).await;
        info
    }

    /// Dispatches a message whose text and sequence are `number`.
    pub(crate) async fn dispatch(&mut self, to: &ConsumerId, number: i64) {
        let body = Body::text(&number.to_string()).unwrap();
        self.dispatch_message(
            to,
            Message { id: MessageId { sequence: number, ..<_>::default() }, body, ..<_>::default() },
        )
        .await;
    }

    pub(crate) async fn dispatch_message(&mut self, to: &ConsumerId, message: Message) {
        let message = Some(Envelope::new(Arc::new(message)));
        self.write(MessageDispatch { consumer_id: to.clone(), message, ..<_>::default() }).await;
    }

    /// The kind of the next acknowledgement, and its first and last sequence.
    pub(crate) async fn read_ack(&mut self) -> (AckKind, i64, i64) {
        let (_, ack) = read!(self, MessageAck);
        (ack.kind, ack.first_message_id.unwrap().sequence, ack.last_message_id.unwrap().sequence)
    }

    /// The clock moves only once the client has nothing left to do.
    pub(crate) async fn assert_quiet(&mut self) {
        if let Ok(frame) = tokio::time::timeout(Duration::from_millis(1), self.read()).await {
            panic!("expected nothing, got {frame:?}");
        }
    }
}

/// A connection that is logged in, and the broker's side of it.
pub(crate) struct Scene {
    pub(crate) connection: Connection,
    pub(crate) peer: Peer,
    pub(crate) network: Network,
}

impl Scene {
    pub(crate) async fn new() -> Self {
        Self::with(ConnectOptions::new(), URL).await
    }

    pub(crate) async fn with(options: ConnectOptions, url: &str) -> Self {
        let (mut network, options) = Network::new(options);
        let (connection, peer) = tokio::join!(options.connect(url), network.accept_login());
        Self { connection: connection.unwrap(), peer, network }
    }

    pub(crate) async fn producer(&mut self) -> Producer {
        tokio::join!(self.connection.producer("queue"), self.peer.accept_producer()).0.unwrap()
    }

    /// A consumer with a prefetch that needs no widening.
    pub(crate) async fn consumer(&mut self, mode: AckMode) -> (Consumer, ConsumerId) {
        self.consumer_with(ConsumerOptions::new().ack_mode(mode).prefetch(16)).await
    }

    pub(crate) async fn consumer_with(&mut self, options: ConsumerOptions) -> (Consumer, ConsumerId) {
        let (consumer, info) =
            tokio::join!(self.connection.consumer_with("queue", options), self.peer.accept_consumer());
        (consumer.unwrap(), info.consumer_id)
    }

    /// Hangs up, and waits until the client has noticed.
    pub(crate) async fn hang_up(&mut self) {
        self.peer.stream.shutdown().await.unwrap();
        while self.peer.read().await.is_some() {}
    }

    /// Hangs up, and accepts the next login.
    pub(crate) async fn fail_over(&mut self) {
        self.hang_up().await;
        self.peer = self.network.accept_login().await;
    }
}

pub(crate) async fn receive(consumer: &mut Consumer, number: i64) -> Delivery {
    let delivery = consumer.receive(TIMEOUT).await.unwrap().expect("a message should come");
    assert_eq!(delivery.text().unwrap(), number.to_string());
    delivery
}

pub(crate) fn verdict<T>(result: Result<T, Error>) -> (ErrorKind, Outcome) {
    result.err().map(|error| (error.kind(), error.outcome())).expect("the call should fail")
}

/// Runs a call that must take just `time`.
pub(crate) async fn taking<T>(time: Duration, call: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let value = call.await;
    assert_eq!(start.elapsed(), time);
    value
}
