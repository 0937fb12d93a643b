//! `towline serve`.

mod http_access;
mod open_files;
mod reload;
mod standby;
mod tenure;

use std::future::pending;
use std::net::SocketAddr;
use std::num::NonZero;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tokio::signal::unix::{SignalKind, signal};
use towline_admin::{Admin, Phase};
use towline_postgres::PostgresError;
use towline_server::Authenticator;

use self::http_access::HttpAccess;
use self::reload::{Reloadable, Reloader};
use self::standby::Standby;
use self::tenure::Tenure;
use crate::config::{self, Flags, Setup, Startup};
use crate::failure::Failure;
use crate::log;
use crate::registry::Registry;
use crate::small_pages::SmallPages;

/// How long the exit waits for a take-over that is under way, so that it gives the lease back.
const EXIT_LIMIT: Duration = Duration::from_secs(1);
const ANNOUNCE_PAUSE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A config file in TOML, which SIGHUP reloads. Flags and variables beat its keys.
    #[arg(long, env = "TOWLINE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    /// How the log on standard error is written.
    #[arg(long, env = "TOWLINE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: log::Format,

    #[command(flatten)]
    flags: Flags,
}

impl Options {
    fn load(&self) -> Result<Setup, Failure> {
        let mut setup = config::load(self.config.as_deref(), &self.flags)?;
        open_files::fit(&mut setup.admission.limits, setup.startup.http.len() + setup.startup.https.len());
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

impl Error {
    /// Lets pass a failure of the store that standing by may mend.
    fn unless_transient(self) -> Result<(), Self> {
        match &self {
            Self::Open(towline_store::Error::Failed(cause)) | Self::Store(towline_store::Error::Failed(cause))
                if cause.downcast_ref().is_some_and(PostgresError::is_transient) =>
            {
                tracing::warn!("let go of the store: {cause}");
                Ok(())
            }
            _ => Err(self),
        }
    }
}

pub(crate) fn run(options: &Options, small_pages: Option<SmallPages>) -> Result<(), Failure> {
    let setup = options.load()?;
    // One core is the committer's.
    let workers = thread::available_parallelism().map_or(1, NonZero::get).saturating_sub(1).max(1);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let outcome = runtime.block_on(serve(options, setup, small_pages));
    runtime.shutdown_timeout(EXIT_LIMIT);
    outcome.map_err(Failure::failed)
}

/// Stands by and serves in turn, until it is told to stop or meets a fault that time cannot mend.
async fn serve(options: &Options, setup: Setup, mut small_pages: Option<SmallPages>) -> Result<(), Error> {
    let authenticator = Arc::new(Authenticator::default());
    let mut admin = Admin::new(&setup.startup.name, HttpAccess::new(&setup, &authenticator));
    setup.http.tls.iter().for_each(|(&address, tls)| admin.secure(address, tls.acceptor()));
    let Setup { startup, mut registry, rules, admission, federation, .. } = setup;
    let hangups = signal(SignalKind::hangup())?;
    tenure::check_ports(&startup)?;
    // The probes answer from here on, however long recovery takes.
    for &address in startup.http.iter().chain(&startup.https) {
        admin.listen(address).await.map_err(|error| Error::Listen(address, error))?;
    }
    if startup.listeners.is_empty() {
        tracing::warn!("no client can connect: only HTTP is named, so no other listener opens");
    }
    registry.connect().await?;

    let (startup, admin, settings) = (&startup, &admin, Reloadable { rules, admission, federation });
    let mut reloader = Reloader { options, startup, admin, authenticator, hangups, settings };
    let standby = Standby::new(&startup.storage, &startup.name);
    if startup.storage.database.is_some() {
        let standby = standby.clone();
        admin.watch_lease(move || standby.lease());
    }
    let mut stop = pin!(stop_signal()?);
    loop {
        let claim = tokio::select! {
            biased;
            () = &mut stop => break,
            claim = standby.claim(|why| admin.report(Phase::StandingBy(why.into()))) => claim.map_err(Error::Open)?,
            never = reloader.run(None) => match never {},
        };
        admin.report(Phase::Starting);
        match Tenure::begin(claim, startup, reloader.settings.clone(), admin).await {
            Ok((tenure, term)) => {
                drop(small_pages.take());
                let is_stopping = tokio::select! {
                    biased;
                    () = term.ended() => false,
                    () = &mut stop => true,
                    never = reloader.run(Some(&tenure)) => match never {},
                    refusal = announce(&mut registry, startup) => return Err(refusal),
                };
                admin.report(if is_stopping { Phase::Stopping } else { Phase::StandingBy("it lost the store".into()) });
                if is_stopping {
                    tenure.resign(&mut registry, startup.storage.is_shared()).await;
                    term.outcome().await.or_else(Error::unless_transient)?;
                    break;
                }
                tenure.abandon().await;
                registry.withdraw().await;
                term.outcome().await.or_else(Error::unless_transient)?;
            }
            Err(error) => error.unless_transient()?,
        }
        // Another broker may do better, so it gets the first chance.
        tokio::time::sleep(2 * standby::POLL).await;
    }
    tracing::info!("stopped");
    Ok(())
}

/// Makes the broker's entry in the registry, and returns only if that fails for good.
async fn announce(registry: &mut Registry, startup: &Startup) -> Error {
    while let Err(error) = registry.announce(&startup.name).await {
        // A broker that has taken over is of more use unannounced than ended.
        if !startup.storage.is_shared() {
            return error.into();
        }
        tracing::warn!("cannot join the registry, and trying again: {error}");
        tokio::time::sleep(ANNOUNCE_PAUSE).await;
    }
    pending().await
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping");
    })
}

/// Calls the store, which may wait for a disk or a database.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| resume_unwind(error.into_panic()))
}
