//! The STOMP front end. `docs/stomp.md` is its reference.
//!
//! A connection's task turns frames into calls on the broker, while any thread may turn the broker's events into
//! frames. What both must know is in the [ledger](ledger::Ledger).

mod acks;
mod commands;
mod connection;
mod events;
mod greeting;
mod incoming;
mod java_text;
mod ledger;
mod names;
mod outgoing;
mod subscriptions;
mod transform;

use towline_broker::{Error, ErrorKind};
use towline_stomp::Frame;

pub(crate) use self::connection::serve;

fn illegal(problem: impl Into<Box<str>>) -> Error {
    Error::new(ErrorKind::IllegalState, problem)
}

fn required<'a>(frame: &'a Frame, name: &str) -> Result<&'a str, Error> {
    frame.header(name).ok_or_else(|| illegal(format!("the header {name} is missing")))
}

fn is_true(value: &str) -> bool {
    value.trim().eq_ignore_ascii_case("true")
}
