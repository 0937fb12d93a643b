//! From a destination to the queues that get a message.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use smallvec::SmallVec;
use towline_message::{Destination, Message, Text};
use towline_selector::Selector;
use towline_store::Position;

use crate::HashMap;
use crate::broker::Shared;
use crate::effects::Effects;
use crate::error::Error;
use crate::queue::{Queue, Waiting};

/// A connection that sends to more destinations than this looks some up again.
const MAX_CACHED_ROUTES: usize = 4096;

/// A queue, and which of a destination's messages it gets.
#[derive(Clone)]
pub(crate) struct Feed {
    pub(crate) queue: Arc<Queue>,
    pub(crate) selector: Option<Selector>,
    /// The client whose own messages are left out.
    pub(crate) not_from: Option<Text>,
}

impl Feed {
    pub(crate) fn unfiltered(queue: Arc<Queue>) -> Self {
        Self { queue, selector: None, not_from: None }
    }

    fn takes(&self, message: &Message, sender: &Text) -> bool {
        self.not_from.as_ref() != Some(sender)
            && self.selector.as_ref().is_none_or(|selector| selector.matches(message, 0))
    }
}

/// The feeds that share one copy of a message.
#[derive(Default)]
pub(crate) struct Leg {
    /// The topic, when it is a member of a composite and the copy has to name it.
    pub(crate) topic: Option<Destination>,
    pub(crate) feeds: Vec<Feed>,
}

#[derive(Default)]
pub(crate) struct Route {
    pub(crate) legs: Vec<Leg>,
    /// A member that is a temporary destination and does not exist.
    pub(crate) missing: Option<Destination>,
}

/// How a message is kept for one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    InMemory,
    /// In the store, but only to relieve memory.
    Spilled,
    Durably,
}

/// A copy of a message, and the queues that are to get it.
pub(crate) struct Parcel {
    pub(crate) message: Arc<Message>,
    pub(crate) targets: SmallVec<[(Arc<Queue>, Keep); 1]>,
}

pub(crate) type Parcels = SmallVec<[Parcel; 1]>;

impl Parcel {
    pub(crate) fn needs_store(&self) -> bool {
        self.targets.iter().any(|(_, keep)| *keep != Keep::InMemory)
    }

    pub(crate) fn is_durable(&self) -> bool {
        self.targets.iter().any(|(_, keep)| *keep == Keep::Durably)
    }

    pub(crate) fn arrive(self, position: Position, effects: &mut Effects) {
        let waiting = Waiting::new(self.message, false);
        for (queue, keep) in self.targets {
            queue.arrive(position, Waiting { stored: keep != Keep::InMemory, ..waiting.clone() }, effects);
        }
    }
}

impl Route {
    /// Addresses a message from the client `sender`. With `spill`, no queue keeps it in memory alone.
    pub(crate) fn address(&self, message: &Arc<Message>, sender: &Text, spill: bool) -> Parcels {
        let keep = |queue: &Queue| match queue.role.is_durable() && message.persistent {
            true => Keep::Durably,
            false if spill || queue.is_overflowing() => Keep::Spilled,
            false => Keep::InMemory,
        };
        let parcel = |leg: &Leg| {
            let message = leg.topic.as_ref().map_or_else(|| message.clone(), |topic| readdress(message, topic));
            let feeds = leg.feeds.iter().filter(|feed| feed.takes(&message, sender));
            Parcel { targets: feeds.map(|feed| (feed.queue.clone(), keep(&feed.queue))).collect(), message }
        };
        self.legs.iter().map(parcel).filter(|parcel| !parcel.targets.is_empty()).collect()
    }
}

fn readdress(message: &Message, topic: &Destination) -> Arc<Message> {
    let original_destination = Some(message.destination.clone());
    Arc::new(Message { destination: topic.clone(), original_destination, ..message.clone() })
}

/// The routes that one connection uses, so that its sends need not lock the directory.
#[derive(Default)]
pub(crate) struct Routes {
    version: u64,
    routes: HashMap<Destination, Route>,
}

impl Routes {
    /// Finds a route, making the queues that it names.
    pub(crate) fn get(
        &mut self,
        destination: &Destination,
        shared: &Shared,
        effects: &mut Effects,
    ) -> Result<&Route, Error> {
        let version = shared.routes_version.load(SeqCst);
        if version != self.version || self.routes.len() > MAX_CACHED_ROUTES {
            self.version = version;
            self.routes.clear();
        }
        if !self.routes.contains_key(destination) {
            let members = destination.members();
            super::check_names(&members)?;
            let known = shared.directory.read().route(destination, &members);
            let route =
                known.unwrap_or_else(|| shared.directory.write().make_route(shared, destination, &members, effects));
            self.routes.insert(destination.clone(), route);
        }
        Ok(&self.routes[destination])
    }
}
