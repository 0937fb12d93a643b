//! The crate through its public API, with a toy protocol.

mod client;
mod extension;
mod failover;
mod links;
mod list_url;
mod moves;
mod net;
mod sockets;
mod uris;
mod window;
mod wire;
