//! The OpenWire front end.

mod commands;
mod connection;
mod end;
mod events;
mod link;
mod liveness;

pub(crate) use self::connection::serve;
