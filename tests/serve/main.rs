//! The real binary, given what a user or a broken client may give it.

mod broker;
mod clients;
mod frames;
mod http;
mod limits;
mod logins;
mod moves;
mod peer;
mod reloads;
mod rights;
mod settings;
mod standby;
mod start_up;
mod tls;
mod tools;
