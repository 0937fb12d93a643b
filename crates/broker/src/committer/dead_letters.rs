//! Takes expired and rejected messages out of their queues: the persistent ones to the dead-letter queue.

use std::sync::Arc;

use smallvec::smallvec;
use towline_message::{Destination, Message, Value};
use towline_store::{Change, Error, Position, Query};

use super::sends::insert;
use super::{Cause, Committer, Job};
use crate::catalog;
use crate::directory::{Keep, Parcel};
use crate::queue::{Queue, Role};

const DEAD_LETTER_QUEUE: &str = "ActiveMQ.DLQ";
/// How many expired messages one turn deals with for a queue, so that commits go on meanwhile.
const SWEEP_BYTES: usize = 1 << 20;

impl Committer {
    pub(super) fn bury(&mut self, queue: &Arc<Queue>, position: Position, cause: &Cause) -> Result<(), Error> {
        if let Some(unstored) = queue.settle_unstored(position) {
            // Only a temporary queue or a subscriber has such a message, so it was never promised to last.
            return self.move_to_dead_letters(queue, &unstored, cause).map(drop);
        }
        let query = Query { list: queue.list, range: position..position.next(), expired_by: None, max_bytes: 1 };
        match self.store.read(&query)?.entries.pop() {
            Some(entry) => self.bury_stored(queue, position, &entry.message, cause),
            None => {
                queue.settle(position);
                Ok(())
            }
        }
    }

    pub(super) fn sweep(&mut self, queue: Arc<Queue>, from: Position) -> Result<(), Error> {
        let now = self.shared.clock.now();
        if self.store.usage().full {
            queue.expect_expiry(now);
            return Ok(());
        }
        let query =
            Query { list: queue.list, range: from..Position::END, expired_by: Some(now), max_bytes: SWEEP_BYTES };
        let page = self.store.read(&query)?;
        for entry in page.entries.iter().filter(|entry| queue.claim(entry.position)) {
            self.bury_stored(&queue, entry.position, &entry.message, &Cause::Expired)?;
        }
        queue.expect_expiry(page.next_expiration.unwrap_or(0));
        if page.end < Position::END {
            self.effects.submit(Job::Sweep(queue, page.end));
        }
        Ok(())
    }

    fn bury_stored(
        &mut self,
        queue: &Arc<Queue>,
        position: Position,
        message: &Message,
        cause: &Cause,
    ) -> Result<(), Error> {
        self.changes.push(Change::Remove(queue.place(position)));
        if self.move_to_dead_letters(queue, message, cause)? {
            queue.settle(position);
        } else {
            queue.set_aside(position, message.expiration);
            self.unburied.insert(queue.list, queue.clone());
        }
        Ok(())
    }

    /// Writes the pending changes together with the dead letter, if there is to be one. Returns false on a full disk.
    fn move_to_dead_letters(&mut self, from: &Queue, message: &Message, cause: &Cause) -> Result<bool, Error> {
        let destination = Destination::queue(DEAD_LETTER_QUEUE);
        if from.destination == destination {
            tracing::warn!(id = ?message.id.to_string(), "dropped from {destination}: it was rejected or expired there");
        }
        if !message.persistent || from.role == Role::Subscriber || from.destination == destination {
            return self.try_write();
        }
        let queue = self.shared.directory.write().queue(&self.shared, &destination, &mut self.effects);
        // If the queue is new, the job that records it is still behind this one.
        self.changes.push(catalog::put_queue(queue.list, &destination));
        let letter = Arc::new(dead_letter(message, from, destination, cause));
        let parcel = Parcel { message: letter, targets: smallvec![(queue, Keep::Durably)] };
        let position = self.shared.next_position();
        self.changes.extend(insert(&parcel, position));
        let is_written = self.try_write()?;
        if is_written {
            self.group.needs_sync = true;
            self.group.arrivals.push((parcel, position));
        }
        Ok(is_written)
    }
}

/// The copy for the dead-letter queue, marked as ActiveMQ marks it.
fn dead_letter(message: &Message, from: &Queue, destination: Destination, cause: &Cause) -> Message {
    let mut properties = message.properties.clone();
    if properties.get("originalExpiration").is_none() {
        properties = properties.with("originalExpiration", Value::Long(message.expiration));
    }
    let why = match cause {
        Cause::Expired => Some(format!("java.lang.Throwable: Message Expired. Expiration:{}", message.expiration)),
        Cause::Rejected(why) => why.as_ref().map(ToString::to_string),
    };
    if let Some(why) = why {
        properties = properties.with("dlqDeliveryFailureCause", Value::String(why.into()));
    }
    let origin = if from.role.is_subscription() { &message.destination } else { &from.destination };
    Message { destination, original_destination: Some(origin.clone()), expiration: 0, properties, ..message.clone() }
}
