use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use axum::extract::{DefaultBodyLimit, FromRequestParts};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::{Router, middleware};
use parking_lot::RwLock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use towline_broker::{Broker, OperatorError};
use towline_federation::Manager;

use crate::activemq::{self, Subscribers};
use crate::answer::{self, Refusal};
use crate::connections::{self, Ends, is_exposed};
use crate::{Access, LeaseStatus, Order, Phase, Reply, api, console, guard, metrics, probes};

/// What the routes work on.
#[derive(Clone)]
pub struct Backend {
    /// The broker.
    pub broker: Broker,
    /// Its links.
    pub federation: Manager,
}

/// What all requests share.
pub(crate) struct Shared {
    pub(crate) name: String,
    pub(crate) access: RwLock<Arc<dyn Access>>,
    pub(crate) large_bodies: Semaphore,
    pub(crate) lease: OnceLock<Box<dyn Fn() -> LeaseStatus + Send + Sync>>,
    pub(crate) subscribers: Subscribers,
    backend: RwLock<Option<Backend>>,
    phase: RwLock<Phase>,
    /// By the address that a listener was asked to take, whose port may be 0.
    certificates: RwLock<HashMap<SocketAddr, TlsAcceptor>>,
    orders: mpsc::Sender<Order>,
}

/// The HTTP listeners and their connections. Dropping it closes them.
pub struct Admin {
    shared: Arc<Shared>,
    listeners: JoinSet<()>,
    orders: tokio::sync::Mutex<mpsc::Receiver<Order>>,
}

/// Keeps a backend attached. Once it is dropped, `/readyz` and the API answer 503 again.
#[must_use]
pub struct Attachment(Arc<Shared>);

impl Admin {
    /// With no listener and no backend yet.
    pub fn new(broker_name: &str, access: impl Access + 'static) -> Self {
        let (sender, orders) = mpsc::channel(1);
        let shared = Shared {
            name: broker_name.to_owned(),
            access: RwLock::new(Arc::new(access)),
            large_bodies: Semaphore::new(guard::LARGE_BODIES),
            lease: OnceLock::new(),
            subscribers: Subscribers::default(),
            backend: RwLock::default(),
            phase: RwLock::new(Phase::Starting),
            certificates: RwLock::default(),
            orders: sender,
        };
        Self { shared: Arc::new(shared), listeners: JoinSet::new(), orders: orders.into() }
    }

    /// Has the listener on `address` speak TLS with this, from its next connection on.
    pub fn secure(&self, address: SocketAddr, tls: TlsAcceptor) {
        self.shared.certificates.write().insert(address, tls);
    }

    /// Opens a port, and serves it on the current runtime.
    pub async fn listen(&mut self, wanted: SocketAddr) -> io::Result<()> {
        let listener = TcpListener::bind(wanted).await?;
        let (address, shared) = (listener.local_addr()?, self.shared.clone());
        let tls = move || shared.certificates.read().get(&wanted).cloned();
        tracing::info!("listening for {} on {address}", if tls().is_some() { "HTTPS" } else { "HTTP" });
        if is_exposed(address) && !self.shared.access.read().has_users() {
            tracing::warn!("HTTP on {address}: {}", guard::ONLY_PROBES);
        }
        self.listeners.spawn(connections::serve(listener, address, tls, self.router()));
        Ok(())
    }

    /// Serves one connection of a simulated network, as a listener on `address` would.
    pub fn serve<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        socket: S,
        address: SocketAddr,
        peer: SocketAddr,
    ) -> impl Future<Output = ()> + use<S> {
        connections::converse(socket, Ends::new(address, peer), self.router())
    }

    /// Has the metrics tell of a shared store's lease. Only the first call counts.
    pub fn watch_lease(&self, look: impl Fn() -> LeaseStatus + Send + Sync + 'static) {
        self.shared.lease.get_or_init(|| Box::new(look));
    }

    /// Replaces the users and rights, from the next request on.
    pub fn apply(&self, access: impl Access + 'static) {
        *self.shared.access.write() = Arc::new(access);
    }

    /// Says what the process is doing whenever no backend is attached.
    pub fn report(&self, phase: Phase) {
        *self.shared.phase.write() = phase;
    }

    /// Waits for a request that needs the config file. A cancelled wait loses none.
    pub async fn next_order(&self) -> Order {
        self.orders.lock().await.recv().await.expect("the sender lives as long as this")
    }

    /// Attaches a backend, if `open` succeeds. Requests wait meanwhile, so it has to be quick.
    ///
    /// `open` is for opening the broker's other ports: whoever finds one open then finds `/readyz` ready, and the other
    /// way round.
    pub fn attach<E>(&self, backend: Backend, open: impl FnOnce() -> Result<(), E>) -> Result<Attachment, E> {
        let mut attached = self.shared.backend.write();
        open()?;
        *attached = Some(backend);
        Ok(Attachment(self.shared.clone()))
    }

    fn router(&self) -> Router {
        let guarded = api::routes()
            .merge(activemq::routes())
            .merge(metrics::routes())
            .fallback(answer::no_route)
            .method_not_allowed_fallback(answer::wrong_method)
            .layer(DefaultBodyLimit::disable())
            .layer(middleware::from_fn_with_state(self.shared.clone(), guard::admit));
        let open = probes::routes().merge(console::routes());
        open.method_not_allowed_fallback(answer::wrong_method).merge(guarded).with_state(self.shared.clone())
    }
}

impl Shared {
    /// None while a broker serves.
    pub(crate) fn phase(&self) -> Option<Phase> {
        self.backend.read().is_none().then(|| self.phase.read().clone())
    }

    /// Waits for the outcome of an order. Wrong settings are refused with `status`.
    pub(crate) async fn order<T>(
        &self,
        status: StatusCode,
        order: impl FnOnce(Reply<T>) -> Order,
    ) -> Result<T, Refusal> {
        let (reply, outcome) = oneshot::channel();
        self.orders.send(order(reply)).await.ok();
        let outcome = outcome.await.map_err(|_| OperatorError::Stopped)?;
        outcome.map_err(|problem| Refusal::new(status, problem))
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        *self.0.backend.write() = None;
        self.0.subscribers.clear();
    }
}

/// A route that takes this answers 503 while no backend is attached.
pub(crate) struct Serving(pub(crate) Backend);

impl FromRequestParts<Arc<Shared>> for Serving {
    type Rejection = Refusal;

    async fn from_request_parts(_: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let cause = "the broker is not serving: it is starting, standing by or stopping";
        shared.backend.read().clone().map(Self).ok_or_else(|| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, cause))
    }
}
