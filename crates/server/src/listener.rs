use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinSet;
use towline_broker::Broker;
use towline_message::Text;

use crate::openwire::{self, Announcer};

/// Every client of a restarted broker comes back at once.
const BACKLOG: u32 = 4096;
/// How long to wait after `accept` fails, which it does at once and every time while file descriptors are short.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// What the broker tells its clients of itself.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The broker's name.
    pub name: Text,
    /// The URLs of the brokers that a failover client may use, besides those it was given.
    pub announce: Vec<String>,
    /// Whether new clients are spread over those brokers.
    pub rebalance: bool,
}

/// What the connections of one listener share.
pub(crate) struct Service {
    pub(crate) broker: Broker,
    pub(crate) settings: Settings,
    pub(crate) address: SocketAddr,
    pub(crate) announcer: Announcer,
}

/// A port for OpenWire clients.
pub struct Listener {
    socket: TcpSocket,
}

impl Listener {
    /// Claims a port. Connections are refused until it [listens](Self::listen), so that clients try another broker.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Self { socket })
    }

    /// Opens the port. The future serves it until `stop` turns true, and ends when every connection has.
    pub fn listen(
        self,
        broker: Broker,
        settings: Settings,
        stop: watch::Receiver<bool>,
    ) -> io::Result<impl Future<Output = ()>> {
        let listener = self.socket.listen(BACKLOG)?;
        let address = listener.local_addr()?;
        tracing::info!("listening for OpenWire on {address}");
        Ok(serve(listener, Arc::new(Service { broker, settings, address, announcer: Announcer::default() }), stop))
    }
}

async fn serve(listener: TcpListener, service: Arc<Service>, mut stop: watch::Receiver<bool>) {
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            _ = stop.wait_for(|stop| *stop) => break,
        };
        match accepted.and_then(|(socket, peer)| socket.set_nodelay(true).map(|()| (socket, peer))) {
            Ok((socket, peer)) => {
                let (reader, writer) = socket.into_split();
                connections.spawn(openwire::serve(reader, writer, peer, service.clone(), stop.clone()));
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection on {}: {error}", service.address);
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}
