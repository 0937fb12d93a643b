//! How a command reaches a broker's HTTP API.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use ureq::Agent;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{Method, Request, StatusCode, Uri};

use crate::failure::Failure;
use crate::target::{Login, duration};
use crate::terminal::printable;

const MAX_ANSWER_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub(crate) struct Api {
    /// The broker's HTTP listener.
    // Clap would repeat a value that it refuses, and this one may hold a password.
    #[arg(long, env = "TOWLINE_ADMIN", value_name = "URL", default_value = "http://127.0.0.1:8161")]
    #[arg(hide_env_values = true, help_heading = "Connection")]
    admin: String,

    /// How long to wait for the answer.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration, help_heading = "Connection")]
    timeout: Duration,

    #[command(flatten)]
    login: Login,
}

impl Api {
    /// Makes a request under `/api/v1`, and returns the body of its answer.
    pub(crate) fn call(&self, method: Method, path: &str) -> Result<Vec<u8>, Failure> {
        let base = self.base()?;
        let mut request = Request::builder().method(method).uri(format!("{base}/api/v1{path}"));
        if let Some((user, password)) = self.login.credentials() {
            if user.contains(':') {
                return Err(Failure::usage("--user: HTTP cannot log in a name with a colon"));
            }
            request =
                request.header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode([user, password].join(":"))));
        }
        // The password goes to this address and no other.
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent = Agent::from(config.timeout_global(Some(self.timeout)).build());
        let silent = |error| {
            let hint = "--admin is the address of the broker's --http listener";
            Failure::failed(format_args!("no answer from {base}: {error}; {hint}"))
        };
        let mut response = agent.run(request.body(()).map_err(Failure::usage)?).map_err(silent)?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(silent)?;
        let status = response.status();
        if status.is_success() {
            return Ok(body);
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let cause = printable(answer["error"].as_str().unwrap_or("it does not seem to be Towline's API"));
        let is_login_missing = status == StatusCode::UNAUTHORIZED && self.login.credentials().is_none();
        let hint = if is_login_missing { "; give --user and --password" } else { "" };
        Err(Failure::failed(format_args!("{base} answered {status}: {cause}{hint}")))
    }

    fn base(&self) -> Result<&str, Failure> {
        let base = self.admin.trim().trim_end_matches('/');
        if base.contains('@') {
            return Err(Failure::usage("--admin takes no login; give --user and --password"));
        }
        let is_plain = |uri: Uri| uri.scheme_str() == Some("http") && !base.contains(['?', '#']);
        let base = base.parse().is_ok_and(is_plain).then_some(base);
        base.ok_or_else(|| Failure::usage("--admin takes http://HOST:PORT"))
    }
}
