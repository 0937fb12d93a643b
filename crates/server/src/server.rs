use std::io;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;
use towline_broker::Broker;
use towline_message::Text;

use crate::gate::{Admission, Gate};
use crate::listener::Listener;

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

/// A broker's listeners and their connections.
pub struct Server {
    broker: Broker,
    settings: Settings,
    gate: Arc<Gate>,
    stop: watch::Sender<bool>,
    listeners: JoinSet<()>,
}

impl Server {
    /// A server with no listeners yet.
    pub fn new(broker: Broker, settings: Settings, admission: Admission) -> Self {
        let gate = Arc::new(Gate::new(admission));
        Self { broker, settings, gate, stop: watch::Sender::new(false), listeners: JoinSet::new() }
    }

    /// Opens a port, and serves it on the current runtime. One with TLS needs its entry in the [`Admission`].
    pub fn listen(&mut self, listener: Listener) -> io::Result<()> {
        let (broker, settings, gate) = (self.broker.clone(), self.settings.clone(), self.gate.clone());
        self.listeners.spawn(listener.listen(broker, settings, gate, self.stop.subscribe())?);
        Ok(())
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
}
