//! The arguments that say which broker to reach, and how.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use towline_client::transport::Tls;
use towline_client::{ConnectOptions, Connection, Destination};

use crate::failure::Failure;

/// How long a command whose work is done waits for the broker's goodbye.
const GOODBYE: Duration = Duration::from_secs(2);

/// The same after a failure, which may already have cost the whole deadline.
const LAST_WORD: Duration = Duration::from_millis(100);

const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The broker, as in `tcp://host:61616`, `failover:(ssl://a:61617,ssl://b:61617)` or
    /// `cluster:(zookeeper://host:2181/towline)`.
    // Clap would repeat a value that it refuses, and this one may hold a password.
    pub(crate) url: String,

    /// How long to wait for a broker, and for each of its answers.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration, help_heading = "Connection")]
    pub(crate) timeout: Duration,

    #[command(flatten)]
    login: Login,

    /// The JMS client id, which only one connection can have at a time.
    #[arg(long, value_name = "ID", help_heading = "Connection")]
    pub(crate) client_id: Option<String>,

    /// A PEM file of the authorities to trust, in place of the system's.
    #[arg(long, env = "TOWLINE_TLS_ROOTS", value_name = "FILE", help_heading = "Connection")]
    tls_roots: Option<PathBuf>,

    /// A PEM file of the certificate chain to show to a broker that asks for one.
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = "Connection")]
    tls_certificate: Option<PathBuf>,

    /// A PEM file of that certificate's key.
    #[arg(long, value_name = "FILE", requires = "tls_certificate", help_heading = "Connection")]
    tls_key: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Login {
    /// The user to log in as.
    #[arg(long, env = "TOWLINE_USER", value_name = "NAME", requires = "password", help_heading = "Connection")]
    user: Option<String>,

    /// The user's password. Other users of the machine can see a flag, but not the variable.
    #[arg(long, env = "TOWLINE_PASSWORD", hide_env_values = true, allow_hyphen_values = true)]
    #[arg(requires = "user", help_heading = "Connection")]
    password: Option<String>,
}

impl Login {
    /// The user and the password.
    pub(crate) fn credentials(&self) -> Option<(&str, &str)> {
        self.user.as_deref().zip(self.password.as_deref())
    }
}

impl Target {
    pub(crate) fn options(&self) -> Result<ConnectOptions, Failure> {
        let mut options = ConnectOptions::new().timeout(self.timeout).tls(self.tls()?);
        if let Some((user, password)) = self.login.credentials() {
            options = options.credentials(user, password);
        }
        if let Some(id) = &self.client_id {
            options = options.client_id(id);
        }
        Ok(options)
    }

    fn tls(&self) -> Result<Tls, Failure> {
        let read = |flag, path: &Path| {
            fs::read(path).map_err(|error| Failure::usage(format_args!("{flag} {}: {error}", path.display())))
        };
        let mut tls = Tls::new();
        if let Some(roots) = &self.tls_roots {
            tls = tls
                .trust_pem(&read("--tls-roots", roots)?)
                .map_err(|error| Failure::usage(format_args!("--tls-roots: {error}")))?;
        }
        if let (Some(certificate), Some(key)) = (&self.tls_certificate, &self.tls_key) {
            let identity = tls.identity_pem(&read("--tls-certificate", certificate)?, &read("--tls-key", key)?);
            tls = identity.map_err(|error| Failure::usage(format_args!("--tls-certificate and --tls-key: {error}")))?;
        }
        Ok(tls)
    }
}

/// Closes a connection whose work is all confirmed, so that nothing depends on the answer.
pub(crate) async fn say_goodbye(connection: &Connection) {
    if let Err(error) = connection.with_timeout(GOODBYE).close().await {
        tracing::warn!("the connection did not close cleanly: {error}");
    }
}

/// Closes a connection whose work has failed, without waiting again for a broker that has stopped answering.
pub(crate) async fn hang_up(connection: &Connection) {
    tokio::time::timeout(LAST_WORD, connection.close()).await.ok();
}

/// Reads `DEST`. A broker would take `topc://news` for the name of a queue, and nobody would read from it.
pub(crate) fn destination(text: &str) -> Result<Destination, Failure> {
    for part in text.split(',').map(str::trim) {
        let (kind, name) = part.split_once("://").unwrap_or(("queue", part));
        if !["queue", "topic", "temp-queue", "temp-topic"].contains(&kind) {
            let kind = kind.escape_debug();
            return Err(Failure::usage(format_args!("DEST starts with {kind}://, not with queue:// or topic://")));
        }
        if name.is_empty() {
            return Err(Failure::usage("DEST has no name; give one, as in orders or topic://news"));
        }
        if name.contains('?') {
            return Err(Failure::usage("DEST takes no options after a `?`"));
        }
    }
    Ok(text.into())
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    duration_or_zero(text).and_then(|time| if time.is_zero() { Err("give more than zero".into()) } else { Ok(time) })
}

pub(crate) fn duration_or_zero(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if time <= YEAR { Ok(time) } else { Err("the most is a year".into()) }
}
