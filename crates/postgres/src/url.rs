//! Connection URLs as libpq reads them, with one more parameter for the broker group.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use crate::error::{PostgresError, Result, describe};
use crate::tls::{Tls, Verify};

/// PostgreSQL cuts names at 63 bytes, of which the schema's prefix takes 8.
const MAX_GROUP_BYTES: usize = 55;
const DEFAULT_PORT: u16 = 5432;
/// How long to try each host, unless the URL says.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Names a database and a broker group in it: `postgres://USER:PASSWORD@HOST:PORT/DATABASE?group=NAME`.
///
/// It is displayed without its password.
#[derive(Clone, PartialEq, Eq)]
pub struct PostgresUrl {
    pub(crate) config: Config,
    pub(crate) tls: Tls,
    pub(crate) group: String,
}

impl PostgresUrl {
    /// Whether `text` is meant as such a URL, rather than as a folder.
    pub fn has_scheme(text: &str) -> bool {
        text.starts_with("postgres://") || text.starts_with("postgresql://")
    }

    /// The name of the group's schema, quoted for SQL.
    pub(crate) fn schema(&self) -> String {
        format!("\"towline_{}\"", self.group)
    }

    /// Takes a parameter that the library does not know, and returns whether it was one.
    fn take(&mut self, mode: &mut SslMode, key: &str, value: &str) -> Result<bool> {
        let text = || percent_decode_str(value).decode_utf8_lossy().into_owned();
        match key {
            "group" => self.group = text(),
            "sslrootcert" => self.tls.roots = Some(text().into()),
            "sslcert" => self.tls.certificate = Some(text().into()),
            "sslkey" => self.tls.key = Some(text().into()),
            "sslmode" => {
                (*mode, self.tls.verify) = match value {
                    "disable" => (SslMode::Disable, Verify::Nothing),
                    "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
                    "require" => (SslMode::Require, Verify::Nothing),
                    "verify-ca" => (SslMode::Require, Verify::Chain),
                    "verify-full" => (SslMode::Require, Verify::ChainAndName),
                    _ => {
                        return refuse(
                            "needs an `sslmode` of disable, allow, prefer, require, verify-ca or verify-full",
                        );
                    }
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn check(&self) -> Result<()> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if !(1..=MAX_GROUP_BYTES).contains(&self.group.len()) || !self.group.bytes().all(is_plain) {
            refuse(format!("needs a `group` of 1 to {MAX_GROUP_BYTES} letters, digits, `_`, `-` and `.`"))
        } else if self.config.get_hosts().is_empty() && self.config.get_hostaddrs().is_empty() {
            refuse("names no host; for a local socket, add ?host=/var/run/postgresql")
        } else if self.tls.certificate.is_some() != self.tls.key.is_some() {
            refuse("needs both `sslcert` and `sslkey`, or neither")
        } else {
            Ok(())
        }
    }

    fn fill_in(&mut self, mut mode: SslMode) {
        // As in libpq, naming roots asks for them to be used, and the system's vouch for too many to skip the name.
        if self.tls.trusts_system() && mode != SslMode::Disable {
            (mode, self.tls.verify) = (SslMode::Require, Verify::ChainAndName);
        } else if self.tls.roots.is_some() && self.tls.verify == Verify::Nothing {
            self.tls.verify = Verify::Chain;
        }
        let config = self.config.ssl_mode(mode);
        // TLS needs a name for the server, and so does the log.
        if config.get_hosts().is_empty() {
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("towline");
        }
    }
}

impl FromStr for PostgresUrl {
    type Err = PostgresError;

    fn from_str(text: &str) -> Result<Self> {
        if !Self::has_scheme(text) {
            return refuse("must start with postgres:// or postgresql://");
        }
        // Read any other way, part of a password would be taken for a name, and be shown.
        if text.rsplit_once('@').is_some_and(|(login, _)| login.contains(['@', '?'])) {
            return refuse("is ambiguous: within a name or a password, write @ as %40 and ? as %3F");
        }
        let (address, parameters) = text.split_once('?').unwrap_or((text, ""));
        let mut url = Self { config: Config::new(), tls: Tls::default(), group: "default".into() };
        let (mut mode, mut others) = (SslMode::Prefer, Vec::new());
        for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
            let Some((key, value)) = parameter.split_once('=') else { return refuse("has a parameter with no `=`") };
            if !url.take(&mut mode, key, value)? {
                others.push(parameter);
            }
        }
        let parsed = format!("{address}?{}", others.join("&")).parse();
        url.config = parsed.or_else(|error| refuse(format!("cannot be read: {}", describe(&error))))?;
        // A replica may lag, so even a reader goes there only if it is told to.
        if !others.iter().any(|parameter| parameter.starts_with("target_session_attrs=")) {
            url.config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        url.check()?;
        url.fill_in(mode);
        Ok(url)
    }
}

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(PostgresError::Url(why.into()))
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config = &self.config;
        let ports = config.get_ports();
        let hosts = config.get_hosts().iter().enumerate().map(|(index, host)| {
            let port = ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
            match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                Host::Unix(folder) => format!("{}:{port}", folder.display().to_string().replace('/', "%2F")),
            }
        });
        let user = config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
        let (hosts, database) = (hosts.collect::<Vec<_>>().join(","), config.get_dbname().unwrap_or_default());
        write!(f, "{}", format!("postgres://{user}{hosts}/{database}?group={}", self.group).escape_debug())
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_forms_are_read_and_shown_without_the_password() {
        for (text, shown) in [
            ("postgres://app:hush@db/mq", "postgres://app@db:5432/mq?group=default"),
            ("postgresql://app:hu%40sh/@a:1,[::1]:2/mq?group=east", "postgres://app@a:1,[::1]:2/mq?group=east"),
            ("postgres://db/mq?user=app&password=hush&sslmode=verify-full", "postgres://app@db:5432/mq?group=default"),
            ("postgres:///mq?hostaddr=10.0.0.1", "postgres://10.0.0.1:5432/mq?group=default"),
            ("postgres:///mq?host=/run/postgresql", "postgres://%2Frun%2Fpostgresql:5432/mq?group=default"),
        ] {
            assert_eq!(format!("{:?}", text.parse::<PostgresUrl>().unwrap()), shown);
        }
    }

    #[test]
    fn a_bad_url_is_refused_with_the_cause_and_without_the_password() {
        for (text, cause) in [
            ("jdbc:postgresql://db/mq?password=hush", "must start with postgres://"),
            ("postgres://app:a@hush@db/mq", "write @ as %40"),
            ("postgres://db:5432/mq?password=a@hush", "write @ as %40"),
            ("postgres://app:hush/mq", "`port`"),
            ("postgres://app:hush@/mq", "names no host"),
            ("postgres://app:hush@db/mq?sslmode=on", "verify-full"),
            ("postgres://app:hush@db/mq?sslcert=a.pem", "`sslkey`"),
            ("postgres://app:hush@db/mq?ssl=true", "unknown option `ssl`"),
            ("postgres://db/mq?password=a&hush", "no `=`"),
            ("postgres://app:hush@db/mq?group=a\";b", "needs a `group`"),
            ("postgres://app:hush@db/mq?group=", "needs a `group`"),
        ] {
            let error = text.parse::<PostgresUrl>().unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hush"), "{text}: {error}");
        }
    }
}
