//! Calls to one provider, over `dubbo://` or `tri://`.
//!
//! An [`Invocation`] is encoded once, and serves every attempt on either protocol. A [`Provider`] is one exported
//! service at one address, and [`Connections`] lets all the services at an address share a connection. An attempt
//! ends by its deadline with a [`Reply`] or a [`Fault`].

mod connection;
mod dubbo;
mod endpoint;
mod fault;
mod invocation;
mod provider;
mod refusal;
mod reply;
mod triple;

pub(crate) use endpoint::{Endpoint, Protocol};
pub use fault::{Exception, Fault, FaultKind};
pub(crate) use invocation::Invocation;
pub(crate) use provider::{Connections, Provider};
pub use reply::Reply;

/// What may be in flight on one connection. Further calls wait for room, until their deadlines.
const MAX_CALLS: usize = 16_384;
const MAX_CALL_BYTES: usize = 64 << 20;
