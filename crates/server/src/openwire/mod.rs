//! The OpenWire front end.

mod advisory;
mod announcer;
mod commands;
mod connection;
mod events;
mod link;
mod questions;
mod xa;

pub(crate) use self::announcer::Announcer;
pub(crate) use self::connection::serve;
pub use questions::Answerer;
