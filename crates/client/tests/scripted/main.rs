//! The client against brokers that a test plays frame by frame, in memory and on a paused clock.

mod bad_brokers;
mod bad_input;
mod cluster;
mod consuming;
mod extension;
mod model;
mod peer;
mod replay;
mod sending;
mod simulation;
mod transactions;
