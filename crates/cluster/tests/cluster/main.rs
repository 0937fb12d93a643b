//! The cluster against scripted members, on a paused clock and from a fixed seed.

mod avalanche;
mod balancers;
mod directory;
mod ejection;
mod failover;
mod rig;
mod routers;
mod settings;
mod strategies;
mod zookeeper;
