//! The real binary, given what a user or a broken client may give it.

mod broker;
mod clients;
mod frames;
mod limits;
mod logins;
mod peer;
mod reloads;
mod rights;
mod settings;
mod start_up;
mod tls;
