//! The real binary, spoken to in STOMP over bare sockets.

mod acks;
mod connecting;
mod from_openwire;
mod messages;
mod peer;
mod refusals;
mod subscriptions;
mod transactions;
mod transformations;
