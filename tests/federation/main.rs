//! Links between real brokers.

mod downstreams;
mod lifecycle;
mod queues;
mod refusals;
mod reloads;
mod site;
mod stock;
mod topics;
mod topologies;
