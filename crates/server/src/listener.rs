use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout_at;
use towline_broker::Broker;

use crate::fence::{self, Fence};
use crate::gate::Gate;
use crate::lobby::Dismissal;
use crate::openwire::{self, Announcer};
use crate::tls::{Chain, Stream};
use crate::visit::Visit;
use crate::{Endpoint, Protocol, Settings, stomp};

/// Every client of a restarted broker comes back at once.
const BACKLOG: u32 = 4096;
/// How long to wait after `accept` fails, which it does at once and every time while file descriptors are short.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// What the connections of one listener share.
pub(crate) struct Service {
    pub(crate) broker: Broker,
    pub(crate) settings: Settings,
    pub(crate) endpoint: Endpoint,
    /// Where it listens, with the port that it got.
    pub(crate) address: SocketAddr,
    pub(crate) announcer: Announcer,
    pub(crate) gate: Arc<Gate>,
    pub(crate) fence: Option<Fence>,
}

/// A port for clients.
pub struct Listener {
    pub(crate) endpoint: Endpoint,
    socket: TcpSocket,
}

impl Listener {
    /// Claims a port. It refuses connections until a [`Server`](crate::Server) listens, so that clients try elsewhere.
    pub fn bind(endpoint: Endpoint) -> io::Result<Self> {
        let socket = if endpoint.address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(endpoint.address)?;
        Ok(Self { endpoint, socket })
    }

    /// Opens the port, and gives the address that it got and its sockets.
    pub(crate) fn open(self) -> io::Result<(SocketAddr, impl Port<TcpStream>)> {
        let listener = self.socket.listen(BACKLOG)?;
        Ok((listener.local_addr()?, move |cx: &mut Context<'_>| {
            let (socket, peer) = ready!(listener.poll_accept(cx))?;
            Poll::Ready(socket.set_nodelay(true).map(|()| (socket, peer)))
        }))
    }
}

/// Polls for the next connection and its peer. Dropping it closes the port.
pub(crate) trait Port<S>: FnMut(&mut Context<'_>) -> Poll<io::Result<(S, SocketAddr)>> + Send + 'static {}

impl<S, F: FnMut(&mut Context<'_>) -> Poll<io::Result<(S, SocketAddr)>> + Send + 'static> Port<S> for F {}

/// Spawns the task of a new connection.
pub(crate) type HandOver<S> = fn(S, Visit, &mut JoinSet<()>);

/// Serves a port until `stop` turns true, and ends when every connection has.
pub(crate) async fn serve<S>(
    mut port: impl Port<S>,
    hand_over: HandOver<S>,
    service: Arc<Service>,
    mut stop: watch::Receiver<bool>,
) {
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            biased;
            _ = stop.wait_for(|stop| *stop) => break,
            Some(_) = connections.join_next() => continue,
            accepted = poll_fn(&mut port) => accepted,
        };
        match accepted {
            Ok((socket, peer)) => hand_over(socket, Visit::begin(service.clone(), peer), &mut connections),
            Err(error) => {
                tracing::warn!("cannot accept a connection on {}: {error}", service.address);
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
    drop(port);
    while connections.join_next().await.is_some() {}
}

/// Each kind of connection is a task of its own type, so that none carries room for another's state.
pub(crate) fn hand_over_socket(socket: TcpStream, visit: Visit, connections: &mut JoinSet<()>) {
    if visit.service.endpoint.is_tls {
        connections.spawn(serve_tls(socket, visit));
    } else {
        hand_over_plain(fence::guard(socket.into_split(), visit.service.fence.clone()), visit, connections);
    }
}

pub(crate) fn hand_over_plain(
    (reader, writer): (impl AsyncRead + Unpin + Send + 'static, impl AsyncWrite + Send + 'static),
    visit: Visit,
    connections: &mut JoinSet<()>,
) {
    match visit.service.endpoint.protocol {
        Protocol::OpenWire => connections.spawn(openwire::serve(reader, writer, visit)),
        Protocol::Stomp => connections.spawn(stomp::serve(reader, writer, visit)),
    };
}

async fn serve_tls(socket: TcpStream, mut visit: Visit) {
    let shaken = tokio::select! {
        shaken = Box::pin(shake_hands(socket, &visit)) => shaken,
        why = visit.dismissed() => match why {
            Dismissal::Stopping => return,
            why => Err(io::Error::other(why)),
        },
    };
    let stream = match shaken {
        Ok((stream, chain)) => {
            visit.chain = chain;
            stream
        }
        // A load balancer's probe.
        Err(error) if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) => return,
        Err(error) => return tracing::warn!(peer = %visit.peer, "closed a connection in its TLS handshake: {error}"),
    };
    let (reader, writer) = fence::guard((stream.handle(), stream.handle()), visit.service.fence.clone());
    match visit.service.endpoint.protocol {
        Protocol::OpenWire => openwire::serve(reader, writer, visit).await,
        Protocol::Stomp => stomp::serve(reader, writer, visit).await,
    }
    stream.close();
}

async fn shake_hands(socket: TcpStream, visit: &Visit) -> io::Result<(Stream, Option<Chain>)> {
    let tls = visit.service.gate.admission().tls.get(&visit.service.endpoint).cloned();
    let tls = tls.ok_or_else(|| io::Error::other("the listener has no certificate"))?;
    let late = |_| io::Error::other(format!("it did not finish within {:?}", visit.limits().login_timeout));
    timeout_at(visit.login_deadline(), tls.accept(socket)).await.map_err(late)?
}
