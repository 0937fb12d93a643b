//! The HTTP port, and the command that uses it.

mod bounds;
mod command;
mod guards;
mod messages;
mod queue_command;
mod roles;
mod routes;
mod settings;
mod status;

use std::fmt::Display;
use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use towline_testbed::{Broker, Kind};

use crate::broker::PATIENCE;

const LIST: &str = "/api/v1/federations";

fn start(config: &str) -> Broker {
    Broker::builder(Kind::Towline).http().config(config).start()
}

/// A federation with no link.
fn idle(name: &str) -> String {
    format!("[[federation]]\nname = '{name}'\n")
}

fn connect(broker: &Broker) -> TcpStream {
    let socket = TcpStream::connect(broker.api().url().trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

/// The last request of a connection. `line` is a method and a path.
fn request(line: &str, headers: &[&str]) -> String {
    let host = if headers.iter().any(|header| header.starts_with("Host:")) { "" } else { "Host: localhost:8161\r\n" };
    let headers = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
    format!("{line} HTTP/1.1\r\n{host}{headers}Connection: close\r\n\r\n")
}

fn basic(user: &str, password: &str) -> String {
    format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn ask(broker: &Broker, line: &str, headers: &[&str]) -> Answer {
    let (mut socket, mut text) = (connect(broker), String::new());
    socket.write_all(request(line, headers).as_bytes()).unwrap();
    socket.read_to_string(&mut text).unwrap();
    Answer::parse(&text)
}

/// `line` is a method, and a path within the API. An empty `user` does not log in.
fn call_as(user: &str, broker: &Broker, line: &str, body: impl Display) -> Answer {
    let (mut socket, mut text, body) = (connect(broker), String::new(), body.to_string());
    let headers = [format!("Content-Length: {}", body.len()), basic(user, &format!("{user} secret"))];
    let headers = headers.each_ref().map(String::as_str);
    let head = request(&line.replacen(" /", " /api/v1/", 1), &headers[..if user.is_empty() { 1 } else { 2 }]);
    socket.write_all((head + &body).as_bytes()).unwrap();
    socket.read_to_string(&mut text).unwrap();
    Answer::parse(&text)
}

fn call(broker: &Broker, line: &str, body: impl Display) -> Answer {
    call_as("", broker, line, body)
}

/// One field of each item of a page.
fn each(page: &Value, pointer: &str) -> Value {
    page["items"].as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: Value,
}

impl Answer {
    fn parse(text: &str) -> Self {
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{text:?} is no answer"));
        let status = head[9..12].parse().unwrap();
        assert!(
            head.contains("nosniff") && (status == 204 || head.contains("content-type: application/json")),
            "{head}"
        );
        let body = if status == 204 { Value::Null } else { serde_json::from_str(body).unwrap() };
        Self { status, head: head.to_owned(), body }
    }

    #[track_caller]
    fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        self.body
    }

    #[track_caller]
    fn done(self) {
        assert_eq!(self.status, 204, "{self:?}");
    }

    #[track_caller]
    fn refused(self, status: u16, cause: &str) {
        assert!(self.status == status && self.body["error"].as_str().unwrap().contains(cause), "{self:?}");
        assert_eq!(self.head.contains("www-authenticate: Basic"), status == 401);
    }
}
