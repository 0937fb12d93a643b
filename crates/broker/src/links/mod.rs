//! What the core knows of links between brokers: who consumes for whom, where a message has been, and what is wanted.
//!
//! Brokers are named by their *site*, an id that is kept in the store.

mod demand;
mod journey;
mod notes;

use towline_message::{Message, Text};

pub(crate) use self::demand::Changes;
pub use self::demand::{Appetite, Demand, Subscription, Want};
pub use self::journey::{Journey, PATH_PROPERTY};
pub use self::notes::Note;
pub(crate) use self::notes::{Notes, site};

/// Owns the durable subscriptions that this broker's own links have here, whichever connection serves them.
pub const LINKS_CLIENT_ID: &str = "towline-links";

/// Makes a consumer one that stands for demand on other brokers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Relay {
    /// The sites that the demand has come through, from the application's to the one that gets the messages next.
    pub path: Vec<Text>,
    /// How many links a topic's message may have crossed once it is there.
    pub max_hops: usize,
}

impl Relay {
    /// Whether the other end would keep a topic's message.
    pub(crate) fn takes_copy(&self, message: &Message) -> bool {
        let journey = Journey::of(message);
        journey.hops() < self.max_hops && !self.path.last().is_some_and(|next| journey.has_left(next))
    }

    /// Whether its way leads through a broker that the message has been at.
    pub(crate) fn leads_back(&self, journey: &Journey) -> bool {
        self.path.iter().any(|site| journey.has_left(site))
    }
}
