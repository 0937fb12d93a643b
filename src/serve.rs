//! `towline serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;
use std::{io, thread};

use bytesize::ByteSize;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{oneshot, watch};
use towline_broker::{Broker, Clock, Config};
use towline_server::{Listener, Settings};
use towline_store::Journal;
use towline_transport::{Uri, UriError};

use crate::failure::Failure;
use crate::registry;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The broker's name, as clients see it.
    #[arg(long, env = "TOWLINE_NAME", default_value = "localhost")]
    name: String,

    /// The folder for the journal. It is made if it is missing.
    #[arg(long, env = "TOWLINE_DATA", value_name = "DIR", default_value = "data")]
    data: PathBuf,

    /// Where to listen for OpenWire clients.
    #[arg(long, env = "TOWLINE_OPENWIRE", value_name = "HOST:PORT", default_value = "127.0.0.1:61616", value_parser = address)]
    openwire: SocketAddr,

    /// Brokers to tell failover clients of, as in tcp://a:61616,tcp://b:61616.
    #[arg(long, env = "TOWLINE_ANNOUNCE", value_name = "URL", value_delimiter = ',', value_parser = broker_url)]
    announce: Vec<String>,

    /// Asks each new failover client to move to the next of the announced brokers.
    #[arg(long, env = "TOWLINE_REBALANCE", requires = "announce")]
    rebalance: bool,

    /// How much memory waiting messages may take; the rest go to disk.
    #[arg(long, env = "TOWLINE_MEMORY_LIMIT", value_name = "SIZE", default_value = "128MiB", value_parser = size)]
    memory_limit: u64,

    /// How much may be stored before producers are held back.
    #[arg(long, env = "TOWLINE_STORE_LIMIT", value_name = "SIZE", default_value = "100GiB", value_parser = size)]
    store_limit: u64,

    /// How much the sends of all open transactions may take; further sends are refused.
    #[arg(long, env = "TOWLINE_TRANSACTION_LIMIT", value_name = "SIZE", default_value = "1GiB", value_parser = transaction_size)]
    transaction_limit: u64,

    /// How long after a connection is lost its repeated sends are still recognised.
    #[arg(long, env = "TOWLINE_DUPLICATE_WINDOW", value_name = "TIME", default_value = "24h", value_parser = humantime::parse_duration)]
    duplicate_window: Duration,

    #[command(flatten)]
    registry: registry::Options,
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

pub(crate) fn run(options: &Options) -> Result<(), Failure> {
    let registry = options.registry.check(options.openwire).map_err(Failure::usage)?;
    // One core is the committer's.
    let workers = thread::available_parallelism().map_or(1, NonZero::get).saturating_sub(1).max(1);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build();
    runtime.map_err(Failure::failed)?.block_on(serve(options, registry)).map_err(Failure::failed)
}

async fn serve(options: &Options, mut registry: registry::Registry) -> Result<(), Error> {
    let cannot_listen = |error| Error::Listen(options.openwire, error);
    let listener = Listener::bind(options.openwire).map_err(cannot_listen)?;
    registry.connect().await?;
    let config = Config {
        memory_limit_bytes: options.memory_limit as usize,
        store_limit_bytes: options.store_limit,
        transaction_limit_bytes: options.transaction_limit as usize,
        duplicate_window: options.duplicate_window,
name: options.name.as_str().into(),
..Config::default()
    };
    let journal = Journal::open(&options.data).map_err(Error::Open)?;
    let (broker, committer) = Broker::open(config, Clock::system(), Box::new(journal)).map_err(Error::Open)?;

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (stop, stopping) = watch::channel(false);
    let settings = Settings {
        name: options.name.as_str().into(),
        announce: options.announce.clone(),
        rebalance: options.rebalance,
    };
    let server = tokio::spawn(listener.listen(broker.clone(), settings, stopping).map_err(cannot_listen)?);
    let (report, mut committed) = oneshot::channel();
    thread::Builder::new().name("committer".into()).spawn(move || report.send(committer.run()))?;
    registry.announce(&options.name).await?;

    let outcome = tokio::select! {
        failed = &mut committed => failed,
        () = async { tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} } } => {
            tracing::info!("stopping");
            registry.withdraw().await;
            stop.send_replace(true);
            server.await.map_err(io::Error::other)?;
            broker.stop();
            committed.await
        }
    };
    outcome.map_err(io::Error::other)?.map_err(Error::Store)?;
    tracing::info!("stopped");
    Ok(())
}

fn address(text: &str) -> io::Result<SocketAddr> {
    let addresses = text.to_socket_addrs()?;
    // Java clients try IPv4 first.
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::Error::other("the host has no address"))
}

fn broker_url(text: &str) -> Result<String, UriError> {
    text.trim().parse::<Uri>()?.host_and_port()?;
    Ok(text.trim().to_owned())
}

fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<ByteSize>()?.as_u64();
    if bytes >= 1 << 10 { Ok(bytes) } else { Err("give at least 1KiB, with a unit, as in 64MiB".into()) }
}

/// A transaction is one write to the store, and that is the largest write.
fn transaction_size(text: &str) -> Result<u64, String> {
    size(text).and_then(|bytes| if bytes <= 1 << 30 { Ok(bytes) } else { Err("the most is 1GiB".into()) })
}
