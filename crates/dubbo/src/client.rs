//! The client's handle and its builder.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedRwLockReadGuard, RwLock, watch};

use crate::protocol::Connections;
use crate::registry::Registry;
use crate::target::Target;
use crate::wanted::Wanted;
use crate::{Error, ErrorKind, Export, Layout, ServiceBuilder, Signature};

/// Stands for "never", and keeps sums of times far from overflow.
const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A registry or a list of providers, and the connections to them. Clones are cheap, and share everything.
///
/// It needs a tokio runtime. Its services share one connection to each address.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    /// The URL, without its options.
    pub(crate) name: String,
    pub(crate) options: ClientBuilder,
    pub(crate) connections: Connections,
    /// Is `None` once the client is closed.
    pub(crate) source: watch::Sender<Option<Source>>,
    /// Each call and each service's task holds a share, and closing waits for them all.
    work: Arc<RwLock<()>>,
}

#[derive(Clone)]
pub(crate) enum Source {
    Registry(Arc<Registry>),
    Direct(Arc<[Export]>),
}

impl Client {
    /// Connects with the defaults: see [`ClientBuilder::connect`].
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::builder().connect(url).await
    }

    /// For a client with options.
    pub fn builder() -> ClientBuilder {
        ClientBuilder {
            parameters: BTreeMap::new(),
            layout: Layout::Both,
            registry_timeout: Duration::from_secs(5),
            stale_limit: Duration::from_secs(60),
        }
    }

    /// Begins to open a service: a Java interface's full name, or `group/interface:version` with either end left out.
    pub fn service(&self, name: &str) -> ServiceBuilder {
        ServiceBuilder::new(self.clone(), name)
    }

    /// The registry's interfaces that have a provider, in order.
    pub async fn interfaces(&self) -> Result<Vec<String>, Error> {
        self.registry()?.interfaces().await
    }

    /// What the registry has of an interface: in every group and version, unless `service` names one as in
    /// `group/interface:version`. If there is nothing, the error says what there is instead.
    pub async fn exports(&self, service: &str) -> Result<Vec<Export>, Error> {
        let (registry, wanted) = (self.registry()?, Wanted::new(service));
        wanted.check().map_err(|cause| Error::new(ErrorKind::InvalidOptions, cause))?;
        let all = registry.exports(&wanted.interface).await?;
        let exports: Vec<_> = all.iter().filter(|export| wanted.covers(export)).map(|it| Export::clone(it)).collect();
        if exports.is_empty() { Err(wanted.missing_from(&registry, &self.0.name, &all).await) } else { Ok(exports) }
    }

    /// The methods of an export, with their types. There are none if its provider does not publish them.
    pub async fn signatures(&self, export: &Export) -> Result<Vec<Signature>, Error> {
        self.registry()?.signatures(export).await
    }

    /// Refuses new calls and further retries, waits for the calls in flight, and then lets go of every connection.
    /// It waits no longer than the deadlines of those calls.
    pub async fn close(&self) {
        self.0.source.send_replace(None);
        drop(self.0.work.write().await);
    }

    /// Keeps [`close`](Self::close) waiting for as long as the guard lives.
    pub(crate) fn begin_work(&self) -> Result<OwnedRwLockReadGuard<()>, Error> {
        let guard = self.0.work.clone().try_read_owned().ok();
        guard.filter(|_| self.0.source.borrow().is_some()).ok_or_else(Error::closed)
    }

    pub(crate) fn source(&self) -> Result<Source, Error> {
        self.0.source.borrow().clone().ok_or_else(Error::closed)
    }

    fn registry(&self) -> Result<Arc<Registry>, Error> {
        match self.source()? {
            Source::Registry(registry) => Ok(registry),
            Source::Direct(_) => {
                Err(Error::new(ErrorKind::InvalidOptions, "only a zookeeper:// registry can list what there is"))
            }
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.name).finish()
    }
}

/// Builds a [`Client`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    pub(crate) parameters: BTreeMap<String, String>,
    layout: Layout,
    pub(crate) registry_timeout: Duration,
    pub(crate) stale_limit: Duration,
}

impl ClientBuilder {
    /// The caller's name, which providers see, and which selects the rule `<name>.condition-router`.
    pub fn application(self, name: impl Into<String>) -> Self {
        self.parameter("application", name)
    }

    /// A fact about the caller, such as its `region`, for conditions to test. `host` is by default the address from
    /// which ZooKeeper is reached.
    pub fn parameter(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.parameters.insert(key.into(), value.into());
        self
    }

    /// Which of the registry's layouts to read; both by default.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// How long to wait for ZooKeeper, at first and for each answer; 5 s by default. A provider has as long, and at
    /// least 2 s, to give its metadata; but once another is known, a fifth as long and at most 1 s.
    pub fn registry_timeout(self, timeout: Duration) -> Self {
        Self { registry_timeout: timeout.min(YEAR), ..self }
    }

    /// How long to keep providers that the registry no longer vouches for; 60 s by default.
    ///
    /// When most of a service's providers vanish from the registry, those that still answer are called for this long,
    /// while they register again. When ZooKeeper has been away for this long, providers that are down are forgotten.
    pub fn stale_limit(self, limit: Duration) -> Self {
        Self { stale_limit: limit.min(YEAR), ..self }
    }

    /// Connects to `zookeeper://HOST[:PORT][,…][/ROOT]`, where the root is `/dubbo` by default.
    ///
    /// Or takes providers directly, as `dubbo://HOST[:PORT][/PATH][?OPTIONS]` or `tri://…`, with `,` or `;` between
    /// several. Each is connected to at its first call.
    pub async fn connect(mut self, url: &str) -> Result<Client, Error> {
        let connections = Connections::default();
        let (name, source) = match Target::parse(url).map_err(|cause| Error::new(ErrorKind::InvalidOptions, cause))? {
            Target::Direct(exports) => {
                let urls: Vec<_> = exports.iter().map(Export::to_string).collect();
                (urls.join(","), Source::Direct(exports.into()))
            }
            Target::Registry(url) => {
                let registry = Registry::connect(&url, self.layout, self.registry_timeout, connections.clone()).await?;
                if let Some(host) = registry.own_host() {
                    self.parameters.entry("host".into()).or_insert_with(|| host.to_string());
                }
                (url.to_string(), Source::Registry(Arc::new(registry)))
            }
        };
        let source = watch::Sender::new(Some(source));
        Ok(Client(Arc::new(Shared { name, options: self, connections, source, work: Arc::default() })))
    }
}
