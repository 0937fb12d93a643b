//! Temporary destinations, and the advisories without which a Java client will not send to them.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::{Destination, DestinationKind, Text};

use super::{Directory, new_queue};
use crate::broker::Shared;
use crate::consumer::Consumer;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::outbox::{Event, Notice};
use crate::queue::Role;

impl Directory {
    pub(super) fn create_temporary(
        &mut self,
        shared: &Shared,
        destination: &Destination,
        owner: &Text,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        if self.owners.contains_key(destination) {
            return self.check_owner(destination, owner);
        }
        if destination.is_pattern() {
            return Err(Error::new(ErrorKind::InvalidDestination, format!("{destination} cannot have a wildcard")));
        }
        self.owners.insert(destination.clone(), owner.clone());
        if destination.kind.is_queue() {
            self.add_queue(shared, &new_queue(shared, destination, Role::TempQueue));
        }
        self.announce(shared, destination, true, effects);
        Ok(())
    }

    pub(super) fn delete_temporary(
        &mut self,
        shared: &Shared,
        destination: &Destination,
        owner: &Text,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        self.check_owner(destination, owner)?;
        self.owners.remove(destination);
        if let Some(queue) = self.queues.get(destination).cloned() {
            self.discard(shared, &queue);
        }
        self.announce(shared, destination, false, effects);
        Ok(())
    }

    pub(super) fn check_owner(&self, destination: &Destination, connection: &Text) -> Result<(), Error> {
        let problem = match self.owners.get(destination) {
            Some(owner) if owner == connection => return Ok(()),
            Some(_) => "belongs to another connection",
            None => "does not exist",
        };
        Err(Error::new(ErrorKind::InvalidDestination, format!("{destination} {problem}")))
    }

    /// Tells a new consumer of advisories what exists, and keeps it informed.
    pub(super) fn watch(&mut self, shared: &Shared, watcher: &Arc<Consumer>, effects: &mut Effects) {
        for destination in self.owners.keys() {
            tell(watcher, &notice(shared, destination, true), effects);
        }
        self.watchers.insert(watcher.key, watcher.clone());
    }

    /// The notice skips every queue and limit, so that it is ahead of any message that names the destination.
    fn announce(&self, shared: &Shared, destination: &Destination, exists: bool, effects: &mut Effects) {
        shared.routes_version.fetch_add(1, SeqCst);
        let notice = notice(shared, destination, exists);
        self.watchers.values().for_each(|watcher| tell(watcher, &notice, effects));
    }
}

pub(super) fn is_advisory(destination: &Destination) -> bool {
    destination.kind == DestinationKind::Topic && destination.name.starts_with("ActiveMQ.Advisory.")
}

fn notice(shared: &Shared, subject: &Destination, exists: bool) -> Arc<Notice> {
    let topic = if subject.kind.is_queue() { "ActiveMQ.Advisory.TempQueue" } else { "ActiveMQ.Advisory.TempTopic" };
    Arc::new(Notice {
        topic: Destination::topic(topic),
        sequence: shared.next_sequence(),
        subject: subject.clone(),
        exists,
    })
}

fn tell(watcher: &Consumer, notice: &Arc<Notice>, effects: &mut Effects) {
    if watcher.members.iter().any(|member| member.covers(&notice.topic)) {
        watcher.outbox.push(Event::Notice(watcher.id.clone(), notice.clone()), effects);
    }
}
