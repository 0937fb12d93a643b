//! One address's connection, of either protocol: opened by the first call, and opened again whenever it is lost.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};
use towline_cluster::Status;

use super::{Endpoint, Fault, FaultKind, Protocol, dubbo, triple};

/// After a failed attempt to connect, calls fail at once for this long. Then a call may start the next attempt.
const MIN_PAUSE: Duration = Duration::from_millis(100);
/// With no call waiting, the pause doubles up to this.
const MAX_PAUSE: Duration = Duration::from_secs(2);
/// A connection that ends sooner counts as a failed attempt, so that a peer which only accepts is not dialled in a loop.
const PROVEN_AFTER: Duration = Duration::from_secs(1);

/// All that endpoints must agree on to share a connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Peer {
    protocol: Protocol,
    pub(super) authority: String,
    pub(super) max_payload_bytes: usize,
    pub(super) heartbeat: Duration,
    pub(super) connect_timeout: Duration,
}

impl Peer {
    pub(super) fn of(endpoint: &Endpoint) -> Self {
        let &Endpoint { protocol, max_payload_bytes, heartbeat, connect_timeout, .. } = endpoint;
        // To Dubbo, a heartbeat of zero is none. The upper bound keeps the arithmetic of time from overflowing.
        let day = Duration::from_secs(86_400);
        let heartbeat = if heartbeat.is_zero() { day } else { heartbeat.min(day) };
        Self { protocol, authority: endpoint.authority(), max_payload_bytes, heartbeat, connect_timeout }
    }
}

/// The callers' side of an open connection.
pub(super) enum Session {
    Dubbo(dubbo::Session),
    Triple(triple::Session),
}

enum State {
    /// Calls wait for the outcome of the next attempt.
    Connecting,
    Up(Arc<Session>),
    /// Calls fail with this.
    Down(Fault),
}

impl State {
    fn session(&self) -> Option<Result<Arc<Session>, Fault>> {
        match self {
            Self::Connecting => None,
            Self::Up(session) => Some(Ok(Arc::clone(session))),
            Self::Down(fault) => Some(Err(fault.clone())),
        }
    }
}

/// Dropping it closes the connection and ends the attempts to open one.
pub(super) struct Connection {
    shared: Arc<Shared>,
    task: OnceLock<AbortHandle>,
}

struct Shared {
    peer: Peer,
    state: watch::Sender<State>,
    status: Status,
    /// A call is waiting.
    demand: Notify,
}

impl Connection {
    pub(super) fn new(peer: Peer) -> Self {
        let shared =
            Shared { peer, state: watch::Sender::new(State::Connecting), status: Status::new(), demand: Notify::new() };
        Self { shared: Arc::new(shared), task: OnceLock::new() }
    }

    pub(super) fn status(&self) -> &Status {
        &self.shared.status
    }

    pub(super) fn is_up(&self) -> bool {
        matches!(*self.shared.state.borrow(), State::Up(_))
    }

    /// What [`session`](Self::session) gives, unless it has to wait.
    pub(super) fn session_now(&self) -> Option<Result<Arc<Session>, Fault>> {
        self.shared.state.borrow().session()
    }

    pub(super) async fn session(&self) -> Result<Arc<Session>, Fault> {
        self.task.get_or_init(|| tokio::spawn(Arc::clone(&self.shared).keep_open()).abort_handle());
        let mut states = self.shared.state.subscribe();
        loop {
            if let Some(session) = states.borrow_and_update().session() {
                return session;
            }
            self.shared.demand.notify_waiters();
            states.changed().await.expect("the sender lives as long as the connection");
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.get().into_iter().for_each(AbortHandle::abort);
    }
}

impl Shared {
    async fn keep_open(self: Arc<Self>) {
        let address = &self.peer.authority;
        let mut failures = 0;
        loop {
            let began = Instant::now();
            let fault = match self.serve().await {
                Ok(cause) => {
                    tracing::debug!(address, %cause, "a provider's connection has ended");
                    failures = if began.elapsed() >= PROVEN_AFTER { 0 } else { failures + 1 };
                    if failures <= 1 {
                        self.enter(State::Connecting);
                        continue;
                    }
                    Fault::not_sent(FaultKind::Unavailable, format_args!("the connection keeps ending: {cause}"))
                }
                Err(cause) => {
                    tracing::debug!(address, %cause, "cannot connect to a provider");
                    failures += 1;
                    Fault::not_sent(FaultKind::Unavailable, format_args!("cannot connect: {cause}"))
                }
            };
            self.enter(State::Down(fault));
            sleep(MIN_PAUSE).await;

            let demand = self.demand.notified();
            self.enter(State::Connecting);
            let pause = MAX_PAUSE.min(MIN_PAUSE * (1 << failures.min(8))).mul_f64(0.5 + fastrand::f64() / 2.0);
            tokio::time::timeout(pause.saturating_sub(MIN_PAUSE), demand).await.ok();
        }
    }

    /// Opens a connection, and runs it for as long as it may take new calls. Gives why it ended, or did not open.
    async fn serve(&self) -> Result<String, String> {
        match self.peer.protocol {
            Protocol::Dubbo => {
                let (session, driver) = dubbo::connect(&self.peer).await?;
                let session = Arc::new(Session::Dubbo(session));
                self.enter(State::Up(Arc::clone(&session)));
                let shutting_down = Fault::not_sent(FaultKind::Unavailable, "the provider is shutting down");
                let on_read_only = |is_read_only| match is_read_only {
                    true => self.enter(State::Down(shutting_down.clone())),
                    false => self.enter(State::Up(Arc::clone(&session))),
                };
                Ok(driver.run(on_read_only).await)
            }
            Protocol::Triple => {
                let (session, driver) = triple::connect(&self.peer).await?;
                self.enter(State::Up(Arc::new(Session::Triple(session))));
                Ok(driver.run().await)
            }
        }
    }

    fn enter(&self, state: State) {
        self.status.set_available(matches!(state, State::Up(_)));
        self.state.send_replace(state);
    }
}
