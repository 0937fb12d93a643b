use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body};

use crate::PATIENCE;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A client of a broker's HTTP API. Paths start with `/`, and an empty answer reads as `null`.
pub struct Api {
    address: SocketAddr,
    agent: Agent,
}

impl Api {
    pub(crate) fn at(address: SocketAddr) -> Self {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(PATIENCE));
        // A kept connection would be dead after a restart.
        Self { address, agent: config.max_idle_connections(0).build().into() }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The answer to a GET, which must succeed.
    pub fn get(&self, path: &str) -> Value {
        self.try_get(path).unwrap_or_else(|cause| panic!("GET {path} failed: {cause}"))
    }

    /// The answer to a POST with no body, which must succeed.
    pub fn post(&self, path: &str) -> Value {
        let answer = self.agent.post(self.url() + path).content_type("application/json").send_empty();
        parse(answer).unwrap_or_else(|cause| panic!("POST {path} failed: {cause}"))
    }

    /// The status of the answer to a GET.
    pub fn status(&self, path: &str) -> u16 {
        let answer = self.agent.get(self.url() + path).call();
        answer.unwrap_or_else(|cause| panic!("GET {path} failed: {cause}")).status().as_u16()
    }

    /// Repeats a GET, through any failures, until its answer is as wanted. Returns that answer.
    #[track_caller]
    pub fn await_that(&self, path: &str, mut is_wanted: impl FnMut(&Value) -> bool) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.try_get(path) {
                Ok(answer) if is_wanted(&answer) => return answer,
                _ if Instant::now() < deadline => thread::sleep(POLL_INTERVAL),
                Ok(answer) => panic!("waited in vain for {path} to change from {answer:#}"),
                Err(cause) => panic!("waited in vain for {path}: {cause}"),
            }
        }
    }

    fn try_get(&self, path: &str) -> Result<Value, String> {
        parse(self.agent.get(self.url() + path).call())
    }
}

fn parse(answer: Result<Response<Body>, ureq::Error>) -> Result<Value, String> {
    let mut answer = answer.map_err(|error| error.to_string())?;
    let body = answer.body_mut().read_to_string().map_err(|error| error.to_string())?;
    match answer.status() {
        status if !status.is_success() => Err(format!("{status}: {body}")),
        _ if body.is_empty() => Ok(Value::Null),
        _ => serde_json::from_str(&body).map_err(|error| format!("{error}: {body}")),
    }
}
