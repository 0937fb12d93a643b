//! How to connect and to consume.

mod consumer;
mod jms;
mod redelivery;
mod settings;

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use towline_openwire::Secret;
use towline_transport::{Connector, Failover, Link, Registry, Target, Tls, Uri, UriError};

pub use self::consumer::{AckMode, ConsumerOptions};
pub use self::redelivery::RedeliveryPolicy;
pub(crate) use self::settings::Settings;
use crate::cluster::{self, Plan};
use crate::wire::OpenWire;
use crate::{Connection, Error, Frame, Result, discovery};

/// With several members, a silent one may use up only this share of the time to connect, within these bounds.
const ATTEMPTS_PER_TIMEOUT: u32 = 3;
const SHORTEST_ATTEMPT: Duration = Duration::from_secs(1);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(10);

/// How to connect.
///
/// ```no_run
/// # async fn example() -> towline_client::Result<()> {
/// use std::time::Duration;
///
/// let connection = towline_client::ConnectOptions::new()
///     .credentials("shop", "secret")
///     .timeout(Duration::from_secs(5))
///     .connect("failover:(tcp://east:61616,tcp://west:61616)")
///     .await?;
/// # Ok(())
/// # }
/// ```
///
/// The URL's `jms.` options replace what is set here, except for the credentials and the client id.
#[derive(Clone, Debug)]
pub struct ConnectOptions {
    settings: Settings,
    registry: Registry,
    connector: Connector<Frame>,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        let inner_cluster = |_: &mut Uri| Err(UriError::new("`cluster:` must be the whole URL, not a member"));
        let registry = Registry::new()
            .scheme("discovery", discovery::target)
            .scheme(discovery::SCHEME, discovery::misplaced)
            .scheme(cluster::SCHEME, inner_cluster);
        Self { settings: Settings::default(), registry, connector: Connector::new(OpenWire::new) }
    }
}

impl ConnectOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Logs in as this user.
    #[must_use]
    pub fn credentials(mut self, user: &str, password: &str) -> Self {
        (self.settings.user, self.settings.password) = (Some(user.into()), Some(Secret(password.into())));
        self
    }

    /// Sets the name that owns this client's durable subscriptions. One connection has it at a time.
    #[must_use]
    pub fn client_id(mut self, id: &str) -> Self {
        self.settings.client_id = Some(id.into());
        self
    }

    /// Sets how long each call may take, connecting included. The default is 30 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        let Settings { call_timeout, send_timeout, connect_timeout, close_timeout, .. } = &mut self.settings;
        [call_timeout, send_timeout, connect_timeout, close_timeout].into_iter().for_each(|time| *time = timeout);
        self
    }

    /// Sets how many of the connection's sends may await their confirmation. The default is 1,000.
    #[must_use]
    pub fn max_in_flight(mut self, sends: usize) -> Self {
        self.settings.max_in_flight = sends;
        self
    }

    /// Sets the memory for those sends. The default is 64 MiB, and a message larger than the limit goes alone.
    #[must_use]
    pub fn max_in_flight_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_in_flight_bytes = bytes;
        self
    }

    /// Sets the memory for the sends of all open transactions. The default is 256 MiB.
    #[must_use]
    pub fn max_transaction_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_transaction_bytes = bytes;
        self
    }

    /// Sets the policy of the consumers that have none of their own.
    #[must_use]
    pub fn redelivery(mut self, policy: RedeliveryPolicy) -> Self {
        self.settings.redelivery = policy;
        self
    }

    /// Sets whether producers, consumers, transactions and sends outlive a link. By default they do.
    ///
    /// Without replay, a `failover:` connection still reconnects and logs in, but all else ends with its link as
    /// [`Interrupted`](crate::ErrorKind::Interrupted). That is for applications with a recovery of their own.
    #[must_use]
    pub fn replay(mut self, replay: bool) -> Self {
        self.settings.replays = replay;
        self
    }

    /// Sets whom `ssl://` trusts, and which certificate it shows. By default it trusts the platform's roots.
    #[must_use]
    pub fn tls(self, tls: Tls) -> Self {
        Self { registry: self.registry.tls(tls), ..self }
    }

    /// Adds a URL scheme. See [`Registry::scheme`].
    #[must_use]
    pub fn scheme(
        self,
        name: &str,
        resolve: impl Fn(&mut Uri) -> Result<Target, UriError> + Send + Sync + 'static,
    ) -> Self {
        Self { registry: self.registry.scheme(name, resolve), ..self }
    }

    /// Wraps each link in a layer. See [`Connector::layer`].
    #[must_use]
    pub fn layer(self, wrap: impl Fn(Link<Frame>, &Uri) -> Link<Frame> + Send + Sync + 'static) -> Self {
        Self { connector: self.connector.layer(wrap), ..self }
    }

    /// Makes shuffling and jitter repeat from run to run, for a simulation. The connection's id stays unique.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        Self { connector: self.connector.seed(seed), ..self }
    }

    /// Draws each connection's id from `new_id`, for a simulation. Connections that share an id lose messages.
    #[cfg(feature = "unstable-internals")]
    #[doc(hidden)]
    #[must_use]
    pub fn ids(mut self, new_id: fn() -> u128) -> Self {
        self.settings.new_id = new_id;
        self
    }

    #[cfg(feature = "unstable-internals")]
    pub(crate) fn into_registry(self) -> Registry {
        self.registry
    }

    /// Checks the URL and the options without connecting.
    ///
    /// The error's kind is [`InvalidOptions`](crate::ErrorKind::InvalidOptions).
    pub fn check(&self, url: &str) -> Result<()> {
        self.prepare(url, Route::new).map(drop)
    }

    /// Connects and logs in. With a `failover:` URL it keeps trying until the timeout, unless the login is refused.
    /// With a `cluster:` URL, one broker is enough.
    ///
    /// It needs a tokio runtime, on which it spawns the connection's task.
    pub async fn connect(&self, url: &str) -> Result<Connection> {
        let connection = match self.prepare(url, Route::new)? {
            (Route::One(failover), settings) => Connection::spawn(*failover, settings.into(), None),
            (Route::All(plan), settings) => cluster::start(*plan, Settings { is_cluster: true, ..settings }.into()),
        };
        connection.established().await
    }

    /// Logs in over a stream that is already open. The connection ends with the stream.
    ///
    /// `url` names the peer in errors, and may carry `jms.` and `wireFormat.` options. Its scheme can be any.
    pub async fn connect_over(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        url: &str,
    ) -> Result<Connection> {
        let (failover, settings) = self.prepare(url, |connector, uri| connector.over(stream, uri))?;
        Connection::spawn(failover, settings.into(), None).established().await
    }

    fn prepare<T>(
        &self,
        url: &str,
        plan: impl FnOnce(&Connector<Frame>, Uri) -> Result<T, UriError>,
    ) -> Result<(T, Settings)> {
        let mut uri: Uri = url.parse().map_err(Error::invalid_options)?;
        let mut settings = self.settings.clone();
        jms::apply(uri.options(), &mut settings).map_err(Error::invalid_options)?;
        settings.check().map_err(Error::invalid_options)?;
        let attempt_timeout = match uri.members() {
            Some(_) => (settings.connect_timeout / ATTEMPTS_PER_TIMEOUT).clamp(SHORTEST_ATTEMPT, LONGEST_ATTEMPT),
            None => settings.connect_timeout.min(crate::session::clock::FOR_EVER),
        };
        let connector = self.connector.clone().registry(self.registry.clone()).timeout(attempt_timeout);
        Ok((plan(&connector, uri).map_err(Error::invalid_options)?, settings))
    }
}

/// What a URL leads to.
enum Route {
    One(Box<Failover<Frame>>),
    All(Box<Plan>),
}

impl Route {
    fn new(connector: &Connector<Frame>, uri: Uri) -> Result<Self, UriError> {
        match uri.scheme() {
            cluster::SCHEME => Ok(Self::All(Plan::new(connector, uri)?.into())),
            _ => Ok(Self::One(connector.failover(uri)?.into())),
        }
    }
}
