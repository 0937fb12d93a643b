//! The OpenWire front end.

mod announcer;
mod commands;
mod connection;
mod end;
mod events;
mod link;
mod liveness;

pub(crate) use self::announcer::Announcer;
pub(crate) use self::connection::serve;
