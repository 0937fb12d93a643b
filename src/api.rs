//! How a command reaches a broker's HTTP API.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Agent;
use ureq::http::header::{AUTHORIZATION, CONTENT_TYPE};
use ureq::http::{Method, Request, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::failure::Failure;
use crate::target::{Login, duration};
use crate::terminal::printable;

const MAX_ANSWER_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub(crate) struct Api {
    /// The broker's HTTP listener, with http:// or https://.
    // Clap would repeat a value that it refuses, and this one may hold a password.
    #[arg(long, env = "TOWLINE_ADMIN", value_name = "URL", default_value = "http://127.0.0.1:8161")]
    #[arg(hide_env_values = true, help_heading = "Connection")]
    admin: String,

    /// How long to wait for each answer.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration, help_heading = "Connection")]
    timeout: Duration,

    #[command(flatten)]
    login: Login,

    /// A PEM file of the authorities to trust, in place of the system's.
    #[arg(long, env = "TOWLINE_TLS_ROOTS", value_name = "FILE", help_heading = "Connection")]
    tls_roots: Option<PathBuf>,
}

/// Makes requests under `/api/v1`.
pub(crate) struct Client {
    agent: Agent,
    base: String,
    authorization: Option<String>,
}

/// Why a request got no good answer.
pub(crate) struct Refusal {
    /// None if there was no answer.
    pub(crate) status: Option<StatusCode>,
    pub(crate) cause: String,
}

impl Api {
    pub(crate) fn client(&self) -> Result<Client, Failure> {
        let base = self.base()?.to_owned();
        let authorization = match self.login.credentials() {
            Some((user, _)) if user.contains(':') => {
                return Err(Failure::usage("--user: HTTP cannot log in a name with a colon"));
            }
            Some((user, password)) => Some(format!("Basic {}", BASE64_STANDARD.encode([user, password].join(":")))),
            None => None,
        };
        // The password goes to this address and no other.
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        // The broker may close a kept connection just as a change is sent, whose outcome would then be unknown.
        let config = config.max_idle_connections(0).timeout_global(Some(self.timeout));
        let config = if base.starts_with("https:") { config.tls_config(self.tls()?) } else { config };
        Ok(Client { agent: config.build().into(), base, authorization })
    }

    fn base(&self) -> Result<&str, Failure> {
        let base = self.admin.trim().trim_end_matches('/');
        if base.contains('@') {
            return Err(Failure::usage("--admin takes no login; give --user and --password"));
        }
        let is_web = base.starts_with("http://") || base.starts_with("https://");
        let base = (is_web && base.parse::<Uri>().is_ok() && !base.contains(['?', '#'])).then_some(base);
        base.ok_or_else(|| Failure::usage("--admin takes http://HOST:PORT or https://HOST:PORT"))
    }

    fn tls(&self) -> Result<TlsConfig, Failure> {
        let roots =
            self.tls_roots.as_deref().map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), roots)?;
        let roots = RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
        #[allow(deprecated, reason = "`ring` is the only provider here")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        Ok(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider).build())
    }
}

impl Client {
    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Refusal> {
        self.call(Method::GET, path, String::new())
    }

    pub(crate) fn post<T: DeserializeOwned>(&self, path: &str, body: Option<&Value>) -> Result<T, Refusal> {
        self.call(Method::POST, path, body.map(Value::to_string).unwrap_or_default())
    }

    fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: String) -> Result<T, Refusal> {
        let base = &self.base;
        let mut request = Request::builder().method(method).uri(format!("{base}/api/v1{path}"));
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let silent = |error: ureq::Error| {
            let hint = if error.to_string().contains("UnknownIssuer") {
                "give its authority with --tls-roots"
            } else {
                "--admin is the address of the broker's --http listener"
            };
            Refusal { status: None, cause: format!("no answer from {base}: {}; {hint}", printable(&error.to_string())) }
        };
        let request = request.header(CONTENT_TYPE, "application/json").body(body);
        let unsendable =
            |error| Refusal { status: Some(StatusCode::BAD_REQUEST), cause: format!("cannot ask: {error}") };
        let mut response = self.agent.run(request.map_err(unsendable)?).map_err(silent)?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(silent)?;
        let status = response.status();
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|error| Refusal { status: None, cause: unreadable(error) });
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let cause = printable(answer["error"].as_str().unwrap_or("it does not seem to be Towline's API"));
        let is_login_missing = status == StatusCode::UNAUTHORIZED && self.authorization.is_none();
        let hint = if is_login_missing { "; give --user and --password" } else { "" };
        Err(Refusal { status: Some(status), cause: format!("{base} answered {status}: {cause}{hint}") })
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { status, cause }: Refusal) -> Self {
        if status == Some(StatusCode::BAD_REQUEST) { Self::Usage(cause) } else { Self::Failed(cause) }
    }
}

/// Makes any text one segment of a path, or one value of a query.
pub(crate) fn encoded(text: &str) -> impl Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

/// Takes what a report needs from an answer, which may have more if the broker is newer.
pub(crate) fn read<T: DeserializeOwned>(answer: &Value) -> Result<T, Failure> {
    T::deserialize(answer).map_err(|error| Failure::Failed(unreadable(error)))
}

fn unreadable(error: serde_json::Error) -> String {
    format!("cannot read the answer: {}", printable(&error.to_string()))
}

fn roots(file: &Path) -> Result<Vec<CertificateDer<'static>>, Failure> {
    let wrong = |cause: &dyn Display| Failure::usage(format_args!("--tls-roots {}: {cause}", file.display()));
    let pem = fs::read(file).map_err(|error| wrong(&error))?;
    let roots = CertificateDer::pem_slice_iter(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem));
    let roots = roots.collect::<Result<Vec<_>, _>>().ok().filter(|roots| !roots.is_empty());
    roots.ok_or_else(|| wrong(&"found no certificates in PEM form"))
}
