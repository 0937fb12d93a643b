//! The broker's HTTP port. It outlives the broker, which is attached only while it serves.
//!
//! A request passes `connections`, which bounds what a peer may hold, and then, unless it is a probe, `guard`, which
//! decides who may ask and who may change. Whatever is added to the routes of `api` is behind both.

mod access;
mod admin;
mod answer;
mod api;
mod connections;
mod guard;
mod probes;
mod site;

pub use access::{Access, Caller, Credentials, Login};
pub use admin::{Admin, Attachment, Backend};
pub use connections::MAX_CONNECTIONS;
