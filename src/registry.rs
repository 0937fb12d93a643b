//! `serve --registry`: announcing a broker in ZooKeeper.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use towline_transport::Uri;
use towline_zookeeper::{Announcement, Error, Url, ZooKeeper, broker};

/// How long a broker that starts waits for ZooKeeper.
const START_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a broker that stops does. An entry that it leaves behind goes with its session.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "registration")]
pub(crate) struct Options {
    /// Where to announce this broker, as in zookeeper://a:2181,b:2181/towline.
    #[arg(long, env = "TOWLINE_REGISTRY", value_name = "URL")]
    pub(crate) registry: Option<String>,

    /// The address to announce there, as in tcp://host:61616, if it is not the one listened on.
    #[arg(long, env = "TOWLINE_ADVERTISE", value_name = "URL")]
    pub(crate) advertise: Option<String>,
}

impl Options {
    /// Checks the options of a broker that takes OpenWire on `listener`, and reaches out to nothing.
    pub(crate) fn check(&self, listener: SocketAddr) -> Result<Registry, String> {
        let Some(registry) = &self.registry else {
            return if self.advertise.is_some() {
                Err("--advertise needs --registry".into())
            } else {
                Ok(Registry(None))
            };
        };
        let url: Url = registry.parse().map_err(|error| format!("--registry is {error}"))?;
        if url.path() == "/" {
            return Err(format!("--registry needs a path for the brokers' entries, as in {url}/towline"));
        }
        let advertised = match &self.advertise {
            Some(text) => text.clone(),
            None if listener.ip().is_unspecified() || listener.port() == 0 => {
                return Err(format!("clients cannot dial {listener}; give --advertise, as in tcp://host:61616"));
            }
            None => format!("tcp://{listener}"),
        };
        let advertised = dialable(&advertised).map_err(|cause| format!("--advertise: {cause}"))?;
        Ok(Registry(Some(Entry { url, advertised, zookeeper: None, announcement: None })))
    }
}

fn dialable(text: &str) -> Result<Uri, Box<dyn std::error::Error>> {
    let uri: Uri = text.parse()?;
    let (host, _) = uri.host_and_port()?;
    if host.parse().is_ok_and(|address: IpAddr| address.is_unspecified()) {
        return Err(format!("clients cannot dial the wildcard address {host}").into());
    }
    if !["tcp", "ssl"].contains(&uri.scheme()) || uri.path().len() > 1 || text.contains('?') {
        return Err("give only tcp://host:port or ssl://host:port, with no path or options".into());
    }
    Ok(uri)
}

/// A broker's place in its registry. With no `--registry`, its methods do nothing.
pub(crate) struct Registry(Option<Entry>);

struct Entry {
    url: Url,
    advertised: Uri,
    zookeeper: Option<ZooKeeper>,
    announcement: Option<Announcement>,
}

impl Entry {
    fn zookeeper(&mut self) -> &ZooKeeper {
        self.zookeeper.get_or_insert_with(|| ZooKeeper::start(&self.url, START_TIMEOUT))
    }
}

impl Registry {
    /// Waits for ZooKeeper, so that a broker that cannot reach it fails before it has clients.
    pub(crate) async fn connect(&mut self) -> Result<(), Error> {
        let Some(entry) = &mut self.0 else { return Ok(()) };
        let path = entry.url.path().to_owned();
        entry.zookeeper().list(&path).await.map(drop)
    }

    /// Makes the broker's entry, and keeps it there. Call it once the broker listens.
    pub(crate) async fn announce(&mut self, name: &str) -> Result<(), Error> {
        let Some(entry) = &mut self.0 else { return Ok(()) };
        let (scheme, authority) = (entry.advertised.scheme(), entry.advertised.authority());
        let (path, advertised) = (entry.url.child(authority), format!("{scheme}://{authority}"));
        entry.announcement = Some(entry.zookeeper().announce(&path, broker::entry(name, &advertised)).await?);
        tracing::info!("announced as {advertised} in {}", entry.url);
        Ok(())
    }

    /// Deletes the entry. Call it before the broker stops listening.
    pub(crate) async fn withdraw(&mut self) {
        let Some(Entry { url, zookeeper, announcement, .. }) = &mut self.0 else { return };
        // The session ends too, and takes with it an entry that was half made or cannot be deleted now.
        let _session = zookeeper.take();
        let Some(announcement) = announcement.take() else { return };
        match tokio::time::timeout(STOP_TIMEOUT, announcement.withdraw()).await {
            Ok(Ok(())) => tracing::info!("withdrawn from {url}"),
            Ok(Err(error)) => tracing::warn!("cannot withdraw from {url}: {error}"),
            Err(_) => tracing::warn!("cannot withdraw from {url}: no answer within {STOP_TIMEOUT:?}"),
        }
    }
}
