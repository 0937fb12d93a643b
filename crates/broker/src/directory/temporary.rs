//! Temporary destinations, and the advisories without which a Java client will not send to them.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::Destination;

use super::Directory;
use super::advisories::existence;
use crate::advisory::Channel;
use crate::broker::Shared;
use crate::consumer::Consumer;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::outbox::Event;
use crate::queue::Role;
use crate::roster::Identity;

impl Directory {
    pub(super) fn create_temporary(
        &mut self,
        shared: &Shared,
        destination: &Destination,
        owner: &Identity,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        if let Some(holder) = self.owners.get_mut(destination) {
            // A link stands in for the owner only until that connects here itself.
            if is_named_after(destination, &owner.connection_id) && *holder != owner.connection_id {
                holder.clone_from(&owner.connection_id);
                self.queues.get(destination).into_iter().for_each(|queue| queue.dismiss_consumers(effects));
            }
            return self.check_owner(destination, owner);
        }
        if destination.is_pattern() {
            return Err(Error::new(ErrorKind::InvalidDestination, format!("{destination} cannot have a wildcard")));
        }
        self.check_creation(owner, destination)?;
        self.owners.insert(destination.clone(), owner.connection_id.clone());
        if destination.kind.is_queue() {
            let queue = self.new_backlog(shared, destination, Role::TempQueue);
            self.queues.insert(destination.clone(), queue);
        } else {
            self.temporary_topics += 1;
        }
        self.announce(shared, destination, true, effects);
        Ok(())
    }

    pub(crate) fn delete_temporary(&mut self, shared: &Shared, destination: &Destination, effects: &mut Effects) {
        self.owners.remove(destination);
        match self.queues.get(destination).cloned() {
            Some(queue) => self.discard(shared, &queue, effects),
            None => self.temporary_topics -= 1,
        }
        self.announce(shared, destination, false, effects);
    }

    pub(crate) fn check_owner(&self, destination: &Destination, who: &Identity) -> Result<(), Error> {
        let problem = match self.owners.get(destination) {
            Some(owner) if *owner == who.connection_id => return Ok(()),
            Some(_) => "belongs to another connection",
            None => "does not exist",
        };
        Err(Error::new(ErrorKind::InvalidDestination, format!("{destination} {problem}")))
    }

    /// Tells a new consumer of these advisories what exists, and keeps it informed.
    pub(super) fn watch(&mut self, shared: &Shared, watcher: &Arc<Consumer>, effects: &mut Effects) {
        self.owners.keys().for_each(|destination| tell([watcher], shared, destination, true, effects));
        self.watchers.insert(watcher.key, watcher.clone());
    }

    fn announce(&self, shared: &Shared, destination: &Destination, exists: bool, effects: &mut Effects) {
        shared.routes_version.fetch_add(1, SeqCst);
        tell(self.watchers.values(), shared, destination, exists, effects);
        self.advise_existence(shared, destination, exists, effects);
    }
}

/// Clients name a temporary destination by their connection's id and a number.
fn is_named_after(destination: &Destination, connection: &str) -> bool {
    destination.name.rsplit_once(':').is_some_and(|(maker, _)| maker == connection)
}

/// The advisory skips every queue and limit, so that it is ahead of any message that names the destination.
fn tell<'a>(
    watchers: impl IntoIterator<Item = &'a Arc<Consumer>>,
    shared: &Shared,
    about: &Destination,
    exists: bool,
    effects: &mut Effects,
) {
    let topic = Channel::Destinations(about.kind).topic();
    let (advisory, sequence) = existence(about, exists).publish(topic.clone(), shared);
    for watcher in watchers.into_iter().filter(|watcher| watcher.members.contains(&topic)) {
        watcher.outbox.push(Event::Delivery(watcher.delivery(&advisory, &topic, sequence, false)), effects);
    }
}
