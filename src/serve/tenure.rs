//! One spell of serving, from getting the store to losing it or giving it up.

use std::io;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::mpsc;
use towline_admin::{Admin, Attachment, Backend};
use towline_broker::{Broker, Clock, Committer};
use towline_federation::Manager;
use towline_postgres::Lease;
use towline_server::{Answerer, Endpoint, Listener, Server};

use super::reload::Reloadable;
use super::standby::Claim;
use super::{Error, blocking};
use crate::config::Startup;
use crate::registry::Registry;

/// How long last answers may keep a standby waiting. What they leave open, the clients and links repeat there.
const HAND_OVER_LIMIT: Duration = Duration::from_millis(500);

/// All that exists only while the broker serves.
pub(super) struct Tenure {
    pub(super) broker: Broker,
    pub(super) server: Server,
    pub(super) federation: Manager,
    attachment: Attachment,
}

/// Tells when a tenure is over.
pub(super) struct Term {
    lease: Option<Lease>,
    committer: JoinHandle<Result<(), towline_store::Error>>,
    /// Closes when the committer ends.
    is_committing: mpsc::Sender<()>,
}

impl Tenure {
    /// Takes up what the store holds, and opens the ports.
    pub(super) async fn begin(
        Claim { store, lease }: Claim,
        startup: &Startup,
        settings: Reloadable,
        admin: &Admin,
    ) -> Result<(Self, Term), Error> {
        let config = startup.broker(settings.rules);
        let opened = blocking(move || Broker::open(config, Clock::system(), store)).await;
        let (broker, committer) = opened.map_err(Error::Open)?;

        let federation = Manager::new(broker.clone());
        federation.apply(settings.federation);
        let mut server =
            Server::new(broker.clone(), startup.server(Some(answerer(federation.clone()))), settings.admission);
        if let Some(lease) = lease.clone() {
            server.set_fence(Arc::new(move || lease.is_held()));
        }
        let attachment = admin.attach(Backend { broker: broker.clone(), federation: federation.clone() }, || {
            // OpenWire's ports open last, so that a script which waits for one finds all the others open.
            for &endpoint in startup.listeners.iter().rev() {
                let listening = Listener::bind(endpoint).and_then(|listener| server.listen(listener));
                listening.map_err(|error| Error::Listen(endpoint.address, error))?;
            }
            federation.start();
            Ok::<_, Error>(())
        })?;
        Ok((Self { broker, server, federation, attachment }, Term::begin(committer, lease)?))
    }

    /// Lets links and clients settle, and has the committer close the store.
    pub(super) async fn resign(self, registry: &mut Registry, has_successor: bool) {
        let Self { broker, server, federation, attachment } = self;
        drop(attachment);
        let farewell = async move {
            registry.withdraw().await;
            federation.stop().await;
            server.stop().await;
        };
        if has_successor {
            _ = tokio::time::timeout(HAND_OVER_LIMIT, farewell).await
        } else {
            farewell.await
        }
        broker.stop();
    }

    /// Drops every client and link at once. It waits neither for the committer nor for the database.
    pub(super) async fn abandon(self) {
        let Self { broker, server, federation, attachment } = self;
        drop(attachment);
        server.abort().await;
        broker.stop();
        // Dropping the manager ends the links, unless an HTTP request that is under way has a clone of it.
        _ = tokio::time::timeout(Duration::ZERO, federation.stop()).await;
    }
}

impl Term {
    fn begin(committer: Committer, lease: Option<Lease>) -> io::Result<Self> {
        let (is_committing, alive) = mpsc::channel(1);
        let committer = thread::Builder::new().name("committer".into()).spawn(move || {
            let _alive = alive;
            committer.run()
        })?;
        Ok(Self { lease, committer, is_committing })
    }

    /// Waits until the store has failed or its lease has ended. A store that has a lease ends it when it fails.
    pub(super) async fn ended(&self) {
        let Some(lease) = &self.lease else { return self.is_committing.closed().await };
        let cause = lease.ended().await;
        tracing::warn!("dropping all clients, because the lease has ended: {cause}");
    }

    /// Waits for the committer to let go of the store.
    pub(super) async fn outcome(self) -> Result<(), Error> {
        self.is_committing.closed().await;
        self.committer.join().unwrap_or_else(|panic| resume_unwind(panic)).map_err(Error::Store)
    }
}

fn answerer(federation: Manager) -> Answerer {
    Answerer::new(move |who, question| federation.answer(who, question))
}

/// Finds a port that cannot be had before any data is touched. The holder of a shared store may have one until it stops.
pub(super) fn check_ports(startup: &Startup) -> Result<(), Error> {
    for &endpoint @ Endpoint { address, .. } in &startup.listeners {
        match Listener::bind(endpoint) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && startup.storage.is_shared() => {
                tracing::warn!("{address} is in use, and must be free when this broker takes over");
            }
            bound => drop(bound.map_err(|error| Error::Listen(address, error))?),
        }
    }
    Ok(())
}
