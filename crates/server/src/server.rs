use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::task::JoinSet;
use towline_broker::Broker;
use towline_message::Text;

use crate::fence::Fence;
use crate::gate::{Admission, Gate};
use crate::listener::{self, HandOver, Listener, Port, Service, hand_over_plain, hand_over_socket};
use crate::openwire::{Announcer, Answerer};
use crate::{Endpoint, Protocol};

/// What the broker tells its clients of itself.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The broker's name.
    pub name: Text,
    /// The URLs of the brokers that a failover client may use, besides those it was given.
    pub announce: Vec<String>,
    /// Whether new clients are spread over those brokers.
    pub rebalance: bool,
    /// Serves other brokers' downstream links.
    pub links: Option<Answerer>,
}

/// A broker's listeners and their connections.
pub struct Server {
    broker: Broker,
    settings: Settings,
    gate: Arc<Gate>,
    fence: Option<Fence>,
    stop: watch::Sender<bool>,
    listeners: JoinSet<()>,
}

impl Server {
    /// A server with no listeners yet.
    pub fn new(broker: Broker, settings: Settings, admission: Admission) -> Self {
        let gate = Arc::new(Gate::new(admission));
        Self { broker, settings, gate, fence: None, stop: watch::Sender::new(false), listeners: JoinSet::new() }
    }

    /// Has the sockets of ports that open from now on write only while `fence` allows.
    pub fn set_fence(&mut self, fence: Fence) {
        self.fence = Some(fence);
    }

    /// Opens a port, and serves it on the current runtime. One with TLS needs its entry in the [`Admission`].
    pub fn listen(&mut self, listener: Listener) -> io::Result<()> {
        let endpoint = listener.endpoint;
        let (address, port) = listener.open()?;
        self.serve(endpoint, address, port, hand_over_socket);
        Ok(())
    }

    /// Serves a port of a simulated network, whose `poll_accept` gives each connection's two halves and its peer.
    pub fn listen_with<R: AsyncRead + Unpin + Send + 'static, W: AsyncWrite + Send + 'static>(
        &mut self,
        protocol: Protocol,
        address: SocketAddr,
        poll_accept: impl FnMut(&mut Context<'_>) -> Poll<io::Result<((R, W), SocketAddr)>> + Send + 'static,
    ) {
        self.serve(Endpoint { protocol, address, is_tls: false }, address, poll_accept, hand_over_plain);
    }

    fn serve<S: Send + 'static>(
        &mut self,
        endpoint: Endpoint,
        address: SocketAddr,
        port: impl Port<S>,
        hand_over: HandOver<S>,
    ) {
        tracing::info!("listening for {}", Endpoint { address, ..endpoint });
        let (broker, mut settings, gate) = (self.broker.clone(), self.settings.clone(), self.gate.clone());
        // A Java client would follow any other URL, and send its password in the clear.
        settings.announce.retain(|url| !endpoint.is_tls || url.to_ascii_lowercase().contains("ssl://"));
        let (announcer, fence) = (Announcer::default(), self.fence.clone());
        let service = Service { broker, settings, endpoint, address, announcer, gate, fence };
        self.listeners.spawn(listener::serve(port, hand_over, Arc::new(service), self.stop.subscribe()));
    }

    /// Replaces the admission at once. The future then closes the connections whose login is no longer valid.
    pub fn apply(&self, admission: Admission) -> impl Future<Output = ()> {
        self.gate.replace(admission);
        self.gate.review()
    }

    /// Closes the ports, and waits until every connection has answered what it has read.
    pub async fn stop(self) {
        self.stop.send_replace(true);
        self.gate.lobby.lock().close();
        self.listeners.join_all().await;
    }

    /// Closes the ports and every connection at once, with no last answers.
    pub async fn abort(mut self) {
        self.listeners.shutdown().await;
    }
}
