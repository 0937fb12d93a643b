//! What the manager tells a channel, and what all channels share.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use towline_broker::Broker;
use towline_transport::Registry;

use crate::Link;
use crate::board::Board;
use crate::names::LinkKey;
use crate::seen::Seen;

pub(crate) struct Context {
    pub(crate) broker: Broker,
    pub(crate) schemes: Registry,
    pub(crate) random: Mutex<fastrand::Rng>,
    pub(crate) seen: Mutex<Seen>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Orders {
    /// The link that the channel is named after, and then any that share it.
    pub(crate) legs: Vec<Leg>,
    pub(crate) mode: Mode,
    /// When it must have ended, done or not.
    pub(crate) deadline: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Run,
    /// Settle the batches and end, keeping the subscriptions.
    Stop,
    /// Settle the batches, remove the link's subscriptions and notes, and end.
    Release,
}

/// One link on a channel.
#[derive(Clone)]
pub(crate) struct Leg {
    pub(crate) key: LinkKey,
    pub(crate) link: Arc<Link>,
    pub(crate) board: Arc<Mutex<Board>>,
}

impl PartialEq for Leg {
    fn eq(&self, other: &Self) -> bool {
        (&self.key, &self.link) == (&other.key, &other.link) && Arc::ptr_eq(&self.board, &other.board)
    }
}
