//! From a destination to the queues that get a message.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use smallvec::{SmallVec, smallvec};
use towline_message::{Destination, DestinationKind, Message, Text};
use towline_selector::{Scope, Selector};

use super::{Directory, Parcel, Parcels, Target, check_names};
use crate::HashMap;
use crate::broker::Shared;
use crate::drops::DropCause;
use crate::effects::Effects;
use crate::error::Error;
use crate::links::Relay;
use crate::queue::Queue;
use crate::roster::Identity;
use crate::rules::{Right, Stop};
use crate::schedule::{Plan, Sheet};

/// A connection that sends to more destinations than this looks some up again.
const MAX_CACHED_ROUTES: usize = 4096;

/// A queue, and which of a destination's messages it gets.
#[derive(Clone)]
pub(super) struct Feed {
    pub(super) queue: Arc<Queue>,
    pub(super) filters: Vec<Selector>,
    /// The client whose own messages are left out.
    pub(super) not_from: Option<Text>,
    /// Whether it takes only what one of the queue's consumers wants.
    pub(super) on_demand: bool,
    /// The subscriber of a pattern, whose right is checked for each topic that matches.
    pub(super) reader: Option<Arc<Identity>>,
    /// The link that it collects for.
    pub(super) relay: Option<Relay>,
}

impl Feed {
    pub(super) fn unfiltered(queue: Arc<Queue>) -> Self {
        Self { queue, filters: Vec::new(), not_from: None, on_demand: false, reader: None, relay: None }
    }

    pub(super) fn takes(&self, scope: &Scope, sender: Option<&Text>) -> bool {
        (self.not_from.is_none() || self.not_from.as_ref() != sender)
            && self.filters.iter().all(|filter| filter.selects(scope))
            && self.relay.as_ref().is_none_or(|relay| relay.takes_copy(scope.message()))
            && (!self.on_demand || self.queue.is_wanted(scope))
    }
}

/// The feeds that share one copy of a message, in order of their queues.
struct Leg {
    /// The topic, when the message was sent elsewhere and the copy has to name it.
    topic: Option<Destination>,
    feeds: Vec<Feed>,
    /// The count of the topic that gets every message this way, whether or not anyone subscribes.
    published: Option<Arc<AtomicU64>>,
}

impl Leg {
    fn targets(&self, message: &Message, sender: Option<&Text>, spill: bool) -> SmallVec<[Target; 1]> {
        let (mut targets, scope) = (SmallVec::<[Target; 1]>::new(), Scope::new(message, 0));
        for feed in &self.feeds {
            // A queue that is reached in several ways gets one copy.
            let has_it = targets.last().is_some_and(|last| Arc::ptr_eq(&last.queue, &feed.queue));
            if !has_it && feed.takes(&scope, sender) {
                targets.push(Target::new(&feed.queue, message, spill));
            }
        }
        targets
    }
}

#[derive(Default)]
pub(crate) struct Route {
    legs: Vec<Leg>,
    /// A member that is a temporary destination and does not exist.
    pub(crate) missing: Option<Destination>,
    /// Whether it is a queue's, and every way on has a filter.
    is_sieve: bool,
}

impl Route {
    /// Addresses a message as it comes from its sender: to the schedule, if it asks for that.
    pub(crate) fn address_or_schedule(
        &self,
        message: &Arc<Message>,
        sender: &Text,
        spill: bool,
        shared: &Shared,
    ) -> Result<Parcels, Error> {
        let Some(plan) = Plan::of(message)? else {
            return Ok(self.address(message, Some(sender), spill, shared));
        };
        let sheet = if plan.repeats() { Sheet::Repeating } else { Sheet::Once };
        Ok(smallvec![shared.agenda.parcel(sheet, message.clone(), plan.start(shared.clock.now(), &shared.clock)?)])
    }

    /// Addresses a message from the client `sender`. With `spill`, no queue keeps it in memory alone.
    pub(crate) fn address(
        &self,
        message: &Arc<Message>,
        sender: Option<&Text>,
        spill: bool,
        shared: &Shared,
    ) -> Parcels {
        let spill = spill || shared.memory.is_spent();
        let parcel = |leg: &Leg| {
            let message = leg.topic.as_ref().map_or_else(|| message.clone(), |topic| readdress(message, topic));
            let targets = leg.targets(&message, sender, spill);
            Parcel { published: leg.published.clone(), ..Parcel::new(message, targets) }
        };
        let matters = |parcel: &Parcel| !parcel.targets.is_empty() || parcel.published.is_some();
        let parcels: Parcels = self.legs.iter().map(parcel).filter(matters).collect();
        if self.is_sieve && parcels.is_empty() {
            shared.drops.lock().count(message.destination.clone(), DropCause::Unmatched, 1);
        }
        parcels
    }
}

fn readdress(message: &Message, topic: &Destination) -> Arc<Message> {
    let original_destination = Some(message.destination.clone());
    Arc::new(Message { destination: topic.clone(), original_destination, ..message.clone() })
}

/// The routes that one sender uses, so that its sends need not lock the directory, nor check its rights again.
#[derive(Default)]
pub(crate) struct Routes {
    /// None for the broker itself, which needs no right and meets no limit.
    sender: Option<Arc<Identity>>,
    version: u64,
    routes: HashMap<Destination, Route>,
}

impl Routes {
    pub(crate) fn of(sender: Arc<Identity>) -> Self {
        Self { sender: Some(sender), ..Self::default() }
    }

    /// Finds a route, making the destinations on it.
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
            let route = self.find(destination, shared, effects)?;
            self.routes.insert(destination.clone(), route);
        }
        Ok(&self.routes[destination])
    }

    fn find(&self, destination: &Destination, shared: &Shared, effects: &mut Effects) -> Result<Route, Error> {
        let (members, sender) = (destination.members(), self.sender.as_deref());
        let directory = shared.directory.read();
        if let Some(sender) = sender {
            check_names(&members)?;
            members.iter().try_for_each(|member| directory.rules.check(sender, Right::Write, member))?;
        }
        let stops = directory.rules.stops(&members);
        if stops.iter().all(|stop| !directory.lacks(&stop.destination)) {
            return Ok(directory.route(destination, stops));
        }
        drop(directory);

        let mut directory = shared.directory.write();
        for Stop { destination, .. } in &stops {
            // The operator vouches for where a composite forwards to.
            directory.ensure(shared, destination, sender.filter(|_| members.contains(destination)), effects)?;
        }
        Ok(directory.route(destination, stops))
    }
}

impl Directory {
    fn route(&self, destination: &Destination, stops: Vec<Stop>) -> Route {
        let is_sieve = destination.kind.is_queue() && stops.iter().all(|stop| !stop.filters.is_empty());
        let mut route = Route { is_sieve, ..Route::default() };
        for Stop { destination: stop, filters } in stops {
            if stop.kind.is_temporary() && !self.owners.contains_key(&stop) {
                route.missing = Some(stop);
                continue;
            }
            let (own, subscribed) = match stop.kind {
                DestinationKind::Queue | DestinationKind::TempQueue => (self.queues.get(&stop), Vec::new()),
                _ => (self.topics.get(&stop).and_then(|topic| topic.history.as_ref()), self.feeds_of(&stop)),
            };
            let feeds = own.cloned().map(Feed::unfiltered).into_iter().chain(subscribed.into_iter().cloned());
            let feeds = feeds.map(|feed| Feed { filters: [&*filters, &feed.filters].concat(), ..feed });
            let published = self.topics.get(&stop).filter(|_| filters.is_empty()).map(|topic| topic.published.clone());
            let topic = Some(stop).filter(|stop| !stop.kind.is_queue() && stop != destination);
            match route.legs.iter_mut().find(|leg| leg.topic == topic) {
                Some(leg) => {
                    leg.feeds.extend(feeds);
                    leg.published = leg.published.take().or(published);
                }
                None => route.legs.push(Leg { topic, feeds: feeds.collect(), published }),
            }
        }
        route.legs.retain(|leg| !leg.feeds.is_empty() || leg.published.is_some());
        route.legs.iter_mut().for_each(|leg| leg.feeds.sort_by_key(|feed| feed.queue.list));
        route
    }
}
