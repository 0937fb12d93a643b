//! Listeners, and a front end for each protocol that turns frames into calls on the broker.

mod inlet;
mod listener;
mod openwire;
mod outlet;

pub use listener::{Listener, Settings};
