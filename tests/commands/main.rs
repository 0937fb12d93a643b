//! `send`, `receive` and `perf`, through the real binary and against real brokers.

mod clusters;
mod connecting;
mod demo;
mod import;
mod kills;
mod perf;
mod receive;
mod run;
mod send;
mod store;
