use std::collections::HashMap;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use towline_cluster::{Attempt, Failure, Status};

use super::connection::{Connection, Peer, Session};
use super::{Endpoint, Fault, FaultKind, Invocation, Reply};

/// The connections of one client. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Connections(Arc<Mutex<HashMap<Peer, Weak<Connection>>>>);

impl Connections {
    /// The provider at `endpoint`. Its first call connects. A connection ends with the last provider and call on it.
    pub(crate) fn provider(&self, endpoint: Endpoint) -> Provider {
        let peer = Peer::of(&endpoint);
        let mut all = self.0.lock();
        let connection = all.get(&peer).and_then(Weak::upgrade).unwrap_or_else(|| {
            // Just before the table would grow, so that the sweep costs no more than the growth.
            if all.len() == all.capacity() {
                all.retain(|_, connection| connection.strong_count() > 0);
            }
            let connection = Arc::new(Connection::new(peer.clone()));
            all.insert(peer, Arc::downgrade(&connection));
            connection
        });
        let is_known = AtomicBool::new(endpoint.is_listed);
        Provider { export: Arc::new(Export { endpoint: Arc::new(endpoint), connection, is_known }), connecting: None }
    }
}

/// One exported service at one address, as the service of a cluster's member. Clones are cheap.
pub(crate) struct Provider {
    export: Arc<Export>,
    connecting: Option<Connecting>,
}

type Connecting = Pin<Box<dyn Future<Output = Result<(), Fault>> + Send + Sync>>;

struct Export {
    endpoint: Arc<Endpoint>,
    connection: Arc<Connection>,
    /// A registry or an answer has shown that the service exists there.
    is_known: AtomicBool,
}

impl Provider {
    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.export.endpoint
    }

    /// Unavailable while the connection is down, or the provider is shutting down. Available before the first call.
    pub(crate) fn status(&self) -> Status {
        self.export.connection.status().clone()
    }

    /// Makes one attempt, which ends by `deadline`. Dropping the future cancels it.
    pub(crate) async fn invoke(&self, invocation: &Arc<Invocation>, deadline: Instant) -> Result<Reply, Fault> {
        let Export { endpoint, connection, is_known } = &*self.export;
        let session = match connection.session_now() {
            Some(session) => session?,
            None => timeout_at(deadline, connection.session())
                .await
                .map_err(|_| Fault::not_sent(FaultKind::TimedOut, "timed out waiting for a connection"))??,
        };
        let result = match &*session {
            Session::Dubbo(session) => session.call(endpoint, invocation, deadline).await,
            Session::Triple(session) => session.call(endpoint, invocation, deadline).await,
        };
        // A provider that stops or starts keeps its port open for longer than its services.
        let is_gone = match result.as_ref().map_err(Fault::kind) {
            Ok(_) if !is_known.load(Relaxed) => {
                is_known.store(true, Relaxed);
                false
            }
            Err(FaultKind::UnknownService) if is_known.load(Relaxed) => true,
            Err(FaultKind::UnknownService | FaultKind::UnknownMethod) => !connection.status().is_available(),
            _ => false,
        };
        if is_gone {
            let message = format_args!("the provider does not export {} at present", endpoint.service_key());
            return Err(Fault::not_run(FaultKind::Unavailable, message));
        }
        result
    }
}

/// It is ready once it is connected, so that an attempt which ends before then counts as not sent.
impl<R: AsRef<Arc<Invocation>>> tower::Service<Attempt<R>> for Provider {
    type Response = Reply;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Reply, Failure>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        let connection = &self.export.connection;
        if self.connecting.is_none() && connection.is_up() {
            return Poll::Ready(Ok(()));
        }
        let connecting = self.connecting.get_or_insert_with(|| {
            let connection = Arc::clone(connection);
            Box::pin(async move { connection.session().await.map(drop) })
        });
        let connected = ready!(connecting.as_mut().poll(cx));
        self.connecting = None;
        Poll::Ready(connected.map_err(Failure::from))
    }

    fn call(&mut self, attempt: Attempt<R>) -> Self::Future {
        let (provider, invocation, deadline) = (self.clone(), attempt.request().as_ref().clone(), attempt.deadline());
        Box::pin(async move { Ok(provider.invoke(&invocation, deadline).await?) })
    }
}

impl Clone for Provider {
    fn clone(&self) -> Self {
        Self { export: Arc::clone(&self.export), connecting: None }
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Provider").field(self.endpoint()).finish()
    }
}
