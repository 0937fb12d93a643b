//! Links between real brokers.

mod downstreams;
mod lifecycle;
mod queues;
mod refusals;
mod reloads;
mod rig;
mod site;
mod stock;
mod topics;
mod topologies;
