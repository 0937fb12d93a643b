//! Calls to one provider, over `dubbo://` or `tri://`.
//!
//! An [`Invocation`] is encoded once, and serves every attempt on either protocol. A [`Provider`] is one exported
//! service at one address, and [`Connections`] lets all the services at an address share a connection. An attempt
//! ends by its deadline with a [`Reply`] or a [`Fault`].

mod endpoint;
mod fault;
mod invocation;
mod provider;
mod reply;

pub(crate) use endpoint::{Endpoint, Protocol};
pub use fault::{Exception, Fault, FaultKind};
pub(crate) use invocation::Invocation;
pub(crate) use provider::{Connections, Provider};
pub use reply::Reply;
