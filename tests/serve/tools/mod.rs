//! What monitors and ActiveMQ's tools see. `tests/java/tools` compares the latter with ActiveMQ itself.

mod jolokia;
mod log;
mod message;
mod metrics;
mod prometheus;

use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use towline_testbed::{Broker, Kind, PATIENCE};
use ureq::Agent;
use ureq::http::{HeaderMap, Request};

use crate::clients::{dial, users};

const AWKWARD: &str = "a\"b\\n\nc<&'>/é!";
const FOREIGN: (&str, &str) = ("origin", "http://elsewhere.example");

fn start(config: &str) -> Broker {
    Broker::builder(Kind::Towline).stomp().http().config(config).start()
}

fn accounts() -> String {
    "groups = { operators = 'operator', watchers = 'watcher', shops = 'shop' }
    http-viewers = 'watchers'
    grant = [
        { destination = ['>', 'topic://>'], admin = ['operators', 'watchers'], read = ['operators', 'watchers'] },
        { destination = ['>', 'topic://>'], write = ['operators', 'watchers'] },
        { destination = ['orders', 'topic://news'], read = 'shops' },
    ]\n"
    .to_owned()
        + &users(&["operator", "watcher", "shop"])
}

/// With one message in each of `orders` and `payments`. `shop` may only read the first, and `watcher` is a viewer.
fn start_with_users() -> Broker {
    let broker = start(&accounts());
    ["orders", "payments"].into_iter().for_each(|queue| Caller(&broker, "operator").send(queue, ""));
    broker
}

fn dial_http(broker: &Broker) -> TcpStream {
    dial(broker.api().url().trim_start_matches("http://").parse().unwrap())
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// A user of a broker. An empty name does not log in.
#[derive(Clone, Copy)]
struct Caller<'a>(&'a Broker, &'a str);

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Caller<'_> {
    /// `line` is a method and a path.
    fn call(self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        let (Self(broker, user), (method, path)) = (self, line.split_once(' ').unwrap());
        let mut request = Request::builder().method(method).uri(broker.api().url() + path);
        if !user.is_empty() {
            let login = BASE64_STANDARD.encode(format!("{user}:{user} secret"));
            request = request.header("authorization", format!("Basic {login}"));
        }
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let config = Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(PATIENCE));
        let agent = Agent::from(config.build());
        let answer = match method {
            "POST" => agent.run(request.body(body.as_ref()).unwrap()),
            _ => agent.run(request.body(()).unwrap()),
        };
        let (head, mut body) = answer.unwrap().into_parts();
        let body = body.with_config().limit(u64::MAX).read_to_vec().unwrap();
        Answer { status: head.status.as_u16(), headers: head.headers, body }
    }

    fn get(self, path: &str) -> Answer {
        self.call(&format!("GET {path}"), &[], "")
    }

    /// `destination` is a queue unless it has a prefix. `more` are further parameters.
    #[track_caller]
    fn send(self, destination: &str, more: &str) {
        let line = format!("POST /api/message?type=queue&destination={}&{more}", encode(destination));
        assert_eq!(self.call(&line, &[], "hello").text(), "Message sent");
    }

    fn scrape(self) -> String {
        self.get("/metrics").text()
    }
}

impl Answer {
    #[track_caller]
    fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.body).into_owned();
        assert_eq!(self.status, 200, "{text}");
        text
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    fn refused(&self, status: u16, cause: &str) {
        let text = String::from_utf8_lossy(&self.body);
        assert!(self.status == status && text.contains(cause), "{}: {text}", self.status);
    }
}

/// The value of one series of a scrape.
#[track_caller]
fn sample(page: &str, series: &str) -> f64 {
    let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("there is no {series} in\n{page}")).parse().unwrap()
}
