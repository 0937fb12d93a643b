use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::{Router, middleware};
use parking_lot::RwLock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use towline_broker::Broker;
use towline_federation::Manager;

use crate::answer::{self, Refusal};
use crate::connections::{self, Ends, is_exposed};
use crate::{Access, api, guard, probes};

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
    pub(crate) access: RwLock<Arc<dyn Access>>,
    pub(crate) large_bodies: Semaphore,
    backend: RwLock<Option<Backend>>,
}

/// The HTTP listeners and their connections. Dropping it closes them.
pub struct Admin {
    shared: Arc<Shared>,
    listeners: JoinSet<()>,
}

/// Keeps a backend attached. Once it is dropped, `/readyz` and the API answer 503 again.
#[must_use]
pub struct Attachment(Arc<Shared>);

impl Admin {
    /// With no listener and no backend yet.
    pub fn new(access: impl Access + 'static) -> Self {
        let shared = Shared {
            access: RwLock::new(Arc::new(access)),
            large_bodies: Semaphore::new(guard::LARGE_BODIES),
            backend: RwLock::default(),
        };
        Self { shared: Arc::new(shared), listeners: JoinSet::new() }
    }

    /// Opens a port, and serves it on the current runtime.
    pub async fn listen(&mut self, address: SocketAddr) -> io::Result<()> {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        tracing::info!("listening for HTTP on {address}");
        if is_exposed(address) && !self.shared.access.read().has_users() {
            tracing::warn!("HTTP on {address}: {}", guard::ONLY_PROBES);
        }
        self.listeners.spawn(connections::serve(listener, address, self.router()));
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

    /// Replaces the users and rights, from the next request on.
    pub fn apply(&self, access: impl Access + 'static) {
        *self.shared.access.write() = Arc::new(access);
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
            .fallback(answer::no_route)
            .method_not_allowed_fallback(answer::wrong_method)
            .layer(DefaultBodyLimit::disable())
            .layer(middleware::from_fn_with_state(self.shared.clone(), guard::admit));
        let open = probes::routes();
        open.method_not_allowed_fallback(answer::wrong_method).merge(guarded).with_state(self.shared.clone())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        *self.0.backend.write() = None;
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
