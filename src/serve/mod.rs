//! `towline serve`.

mod http_access;
mod open_files;
mod reload;

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::{io, thread};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use towline_admin::{Admin, Backend};
use towline_broker::{Broker, Clock};
use towline_federation::Manager;
use towline_server::{Answerer, Authenticator, Endpoint, Listener, Server};
use towline_store::Journal;

use self::http_access::HttpAccess;
use self::reload::Reloader;
use crate::config::{self, Flags, Setup};
use crate::failure::Failure;
use crate::small_pages::SmallPages;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A config file in TOML, which SIGHUP reloads. Flags and variables beat its keys.
    #[arg(long, env = "TOWLINE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    flags: Flags,
}

impl Options {
    fn load(&self) -> Result<Setup, Failure> {
        let mut setup = config::load(self.config.as_deref(), &self.flags)?;
        open_files::fit(&mut setup.admission.limits, setup.startup.http.len());
        Ok(setup)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot open the store: {0}")]
    Open(towline_store::Error),
    #[error("stopped, because the store failed: {0}")]
    Store(towline_store::Error),
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error("cannot join the registry: {0}")]
    Registry(#[from] towline_zookeeper::Error),
}

pub(crate) fn run(options: &Options, small_pages: Option<SmallPages>) -> Result<(), Failure> {
    let setup = options.load()?;
    // One core is the committer's.
    let workers = thread::available_parallelism().map_or(1, NonZero::get).saturating_sub(1).max(1);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build();
    runtime.map_err(Failure::failed)?.block_on(serve(options, setup, small_pages)).map_err(Failure::failed)
}

async fn serve(options: &Options, setup: Setup, small_pages: Option<SmallPages>) -> Result<(), Error> {
    let authenticator = Arc::new(Authenticator::default());
    let mut admin = Admin::new(HttpAccess::new(&setup, &authenticator));
    let Setup { startup, mut registry, rules, admission, federation: links, .. } = setup;
    // From here on a SIGHUP waits its turn, even during a long recovery.
    let hangups = signal(SignalKind::hangup())?;
    let cannot_listen = |endpoint: Endpoint| move |error| Error::Listen(endpoint.address, error);
    let bind = |&endpoint| Listener::bind(endpoint).map_err(cannot_listen(endpoint));
    let listeners = startup.listeners.iter().map(bind).collect::<Result<Vec<_>, _>>()?;
    // The probes answer from here on, however long recovery takes.
    for &address in &startup.http {
        admin.listen(address).await.map_err(|error| Error::Listen(address, error))?;
    }
    if listeners.is_empty() {
        tracing::warn!("no client can connect: only HTTP is named, so no other listener opens");
    }
    registry.connect().await?;
    let journal = Journal::open(&startup.data).map_err(Error::Open)?;
    let (broker, committer) =
        Broker::open(startup.broker(rules), Clock::system(), Box::new(journal)).map_err(Error::Open)?;

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let federation = Manager::new(broker.clone());
    federation.apply(links);
    let mut server = Server::new(broker.clone(), startup.server(Some(answerer(federation.clone()))), admission);
    let attachment = admin.attach(Backend { broker: broker.clone(), federation: federation.clone() }, || {
        // OpenWire's ports open last, so that a script which waits for one finds all the others open.
        for (listener, &endpoint) in listeners.into_iter().zip(&startup.listeners).rev() {
            server.listen(listener).map_err(cannot_listen(endpoint))?;
        }
        federation.start();
        Ok::<_, Error>(())
    })?;
    let (report, mut committed) = oneshot::channel();
    thread::Builder::new().name("committer".into()).spawn(move || report.send(committer.run()))?;
    registry.announce(&startup.name).await?;
    drop(small_pages);

    let reloader = Reloader {
        options,
        startup: &startup,
        broker: &broker,
        server: &server,
        federation: &federation,
        admin: &admin,
        authenticator: &authenticator,
    };
    let outcome = tokio::select! {
        failed = &mut committed => failed,
        never = reloader.run(hangups) => match never {},
        () = async { tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} } } => {
            tracing::info!("stopping");
            drop(attachment);
            registry.withdraw().await;
            federation.stop().await;
            server.stop().await;
            broker.stop();
            committed.await
        }
    };
    outcome.map_err(io::Error::other)?.map_err(Error::Store)?;
    tracing::info!("stopped");
    Ok(())
}

fn answerer(federation: Manager) -> Answerer {
    Answerer::new(move |who, question| federation.answer(who, question))
}
