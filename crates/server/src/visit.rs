//! What a listener hands a front end along with a connection.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::io::AsyncRead;
use tokio::time::{Instant, timeout};
use towline_broker::{Client, Error, ErrorKind, Identity, Peer};

use crate::Limits;
use crate::inlet::Inlet;
use crate::listener::Service;
use crate::lobby::{Dismissal, Seat};
use crate::login::{Credentials, Login};
use crate::tls::Chain;

/// One connection's standing with the server, whatever its protocol. It counts against the limits until it is dropped.
///
/// A front end serves its connection until that ends or is [`dismissed`](Self::dismissed). Before
/// [`log_in`](Self::log_in) it keeps to the [`login_deadline`](Self::login_deadline) and to the small frame limit.
pub(crate) struct Visit {
    pub(crate) service: Arc<Service>,
    pub(crate) peer: SocketAddr,
    /// The client's certificates, which the TLS handshake has verified.
    pub(crate) chain: Option<Chain>,
    began: Instant,
    seat: Arc<Seat>,
}

impl Visit {
    pub(crate) fn inlet<R: AsyncRead + Unpin>(&self, stream: R) -> Inlet<R> {
        let broker = self.service.broker.clone();
        Inlet::new(stream, move || broker.is_behind())
    }

    pub(crate) fn begin(service: Arc<Service>, peer: SocketAddr) -> Self {
        let seat = service.gate.lobby.lock().enter(peer.ip(), &service.gate.limits());
        Self { service, peer, chain: None, began: Instant::now(), seat }
    }

    /// The limits in force. Each call takes a lock that all connections share, so ask once and keep them.
    pub(crate) fn limits(&self) -> Limits {
        self.service.gate.limits()
    }

    /// [`Limits::login_timeout`] after the socket was accepted.
    pub(crate) fn login_deadline(&self) -> Instant {
        self.began + self.limits().login_timeout
    }

    /// Ends when the server wants the connection closed. Only one such future may wait at a time.
    pub(crate) fn dismissed(&self) -> impl Future<Output = Dismissal> {
        self.seat.dismissed()
    }

    /// Marks a client that has greeted and may log in much later, as well as one that has logged out again.
    pub(crate) fn linger(&self) {
        self.service.gate.lobby.lock().linger(&self.seat, &self.limits());
    }

    /// Checks the credentials and the limit of connections, and connects to the broker as `identity`, whose `user` and
    /// `address` are filled in here. The error is for the client's eyes, and the connection must end after it.
    pub(crate) async fn log_in(
        &self,
        credentials: Credentials,
        mut identity: Identity,
        peer: Arc<dyn Peer>,
    ) -> Result<Client, Error> {
        let limit = self.limits().login_timeout;
        let login = Login { credentials, chain: self.chain.clone(), endpoint: self.service.endpoint, peer: self.peer };
        // Boxed, or every connection's task would carry room for it for life.
        let admitted =
            Box::pin(timeout(limit, self.service.gate.admit(&self.seat, login, &identity.connection_id))).await;
        let too_busy = |_| Error::new(ErrorKind::NoRoom, format!("too busy to check the password within {limit:?}"));
        identity.user = admitted.map_err(too_busy)??;
        identity.address = Some(self.service.endpoint.url(self.peer).into());
        self.service.broker.connect(identity, peer).await
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.service.gate.lobby.lock().leave(&self.seat);
    }
}
