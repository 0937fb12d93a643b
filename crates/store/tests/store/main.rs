//! The store contract, and what the journal does when its disk lets it down.

mod contract;
mod crashes;
mod damage;
mod exports;
mod flips;
mod folder;
mod forgery;
mod model;
mod postgres;
mod recovery;
mod space;
mod support;
mod tools;
mod workload;
