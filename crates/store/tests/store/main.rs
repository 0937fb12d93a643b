//! The store contract, and what the journal does when its disk lets it down.

mod contract;
mod crashes;
mod damage;
mod folder;
mod forgery;
mod model;
mod recovery;
mod space;
mod support;
mod workload;
