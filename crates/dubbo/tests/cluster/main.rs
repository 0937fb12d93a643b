//! Discovery and cluster calls, against real providers and a real ZooKeeper.

mod balancing;
mod churn;
mod discovery;
mod examples;
mod rules;
mod stale;
mod stalls;
mod support;
