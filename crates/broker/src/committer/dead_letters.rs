//! Takes expired and rejected messages out of their queues: for a while, to a dead-letter queue, or for good.

use std::sync::Arc;
use std::time::Duration;

use smallvec::smallvec;
use towline_message::{Destination, Message, Millis, Text, Value};
use towline_store::{Change, Error, List, Position, Query};

use super::{Cause, Committer, Job};
use crate::advisory::Channel;
use crate::config::millis;
use crate::directory::{Parcel, Target};
use crate::drops::DropCause;
use crate::queue::{Queue, Role};
use crate::rules::{DeadLetters, Rules};

/// How many expired messages one turn deals with for a queue, so that commits go on meanwhile.
const SWEEP_BYTES: usize = 1 << 20;

/// Names the durable subscription's list that a rejected message or a dead letter goes back to.
pub(super) const SUBSCRIPTION: &str = "TowlineSubscription";
const ORIGINAL_EXPIRATION: &str = "originalExpiration";
const ORIGINAL_DELIVERY_MODE: &str = "originalDeliveryMode";
/// The property that says why a message became a dead letter.
pub const FAILURE_CAUSE_PROPERTY: &str = "dlqDeliveryFailureCause";

enum Fate {
    Postponed,
    DeadLetter,
    Dropped,
}

impl Committer {
    pub(super) fn bury(&mut self, queue: &Arc<Queue>, position: Position, cause: &Cause) -> Result<(), Error> {
        if let Some(unstored) = queue.unstored_out(position) {
            // It was never promised to last, so on a full disk it is dropped.
            if !self.dispose(queue, &unstored.message, unstored.redeliveries, cause)? {
                self.effects.count_drops(&queue.destination, DropCause::Full, 1);
            }
            queue.settle(position);
            return Ok(());
        }
        match self.read(queue.list, position..position.next(), 1)?.entries.pop() {
            Some(entry) => self.bury_stored(queue, position, &entry.message, entry.redeliveries, cause),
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
        let (page, horizon) = (self.store.read(&query)?, self.horizon());
        for entry in page.entries.iter().filter(|entry| entry.position.sequence < horizon && queue.claim(entry)) {
            self.bury_stored(&queue, entry.position, &entry.message, entry.redeliveries, &Cause::Expired)?;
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
        redeliveries: u32,
        cause: &Cause,
    ) -> Result<(), Error> {
        self.changes.push(Change::Remove(queue.place(position)));
        if self.dispose(queue, message, redeliveries, cause)? {
            queue.settle(position);
        } else {
            queue.set_aside(position, message.expiration);
            self.unburied.insert(queue.list, queue.clone());
        }
        Ok(())
    }

    /// Writes the pending changes together with whatever the message becomes. Returns false on a full disk.
    fn dispose(&mut self, from: &Queue, message: &Message, redeliveries: u32, cause: &Cause) -> Result<bool, Error> {
        let origin = if from.role.is_subscription() { &message.destination } else { &from.destination };
        let fate = self.stage_fate(from, origin, message, redeliveries, cause);
        let is_written = if matches!(fate, Fate::Dropped) { self.try_write()? } else { self.write_staged()? };
        if !is_written {
            return Ok(false);
        }
        let (shared, effects) = (&self.shared, &mut self.effects);
        if matches!(cause, Cause::Expired) {
            from.count_expiry();
            shared.directory.read().advise_fate(shared, Channel::Expired(origin), message, effects);
        }
        match (fate, cause) {
            (Fate::DeadLetter, _) => {
                shared.directory.read().advise_fate(shared, Channel::DeadLetters(origin), message, effects)
            }
            (Fate::Dropped, Cause::Expired) => effects.count_drops(origin, DropCause::Expired, 1),
            (Fate::Dropped, Cause::Rejected(_)) => effects.count_drops(origin, DropCause::Rejected, 1),
            (Fate::Postponed, _) | (_, Cause::Shed) => {}
        }
        Ok(true)
    }

    fn stage_fate(
        &mut self,
        from: &Queue,
        origin: &Destination,
        message: &Message,
        redeliveries: u32,
        cause: &Cause,
    ) -> Fate {
        if from.role == Role::Subscriber {
            return Fate::Dropped;
        }
        let (policy, is_expired) = (from.policy(), matches!(cause, Cause::Expired));
        if let Some(delay) = policy.redelivery.filter(|_| !is_expired).and_then(|rule| rule.delay_after(redeliveries)) {
            self.stage(self.postpone(from, message, redeliveries.saturating_add(1), millis(delay)), None);
            return Fate::Postponed;
        }
        let DeadLetters { queue, keep_expired, keep_non_persistent, time_to_live } = &policy.dead_letters;
        let is_kept = (message.persistent || *keep_non_persistent) && (!is_expired || *keep_expired);
        let Some(destination) = queue.of(origin).filter(|_| is_kept) else { return Fate::Dropped };

        let queue = self.shared.directory.write().queue(&self.shared, &destination, &mut self.effects);
        let mut letter = dead_letter(message, origin, destination, *time_to_live, cause, self.shared.clock.now());
        if from.role == Role::Durable {
            letter.properties = letter.properties.with(SUBSCRIPTION, Value::Long(from.list.0.cast_signed()));
        }
        let letter = Arc::new(letter);
        let target = Target::new(&queue, &letter, false);
        self.stage(Parcel::new(letter, smallvec![target]), None);
        Fate::DeadLetter
    }
}

/// What a link cannot pass on is kept even where a policy drops dead letters, since no application has rejected it.
pub(crate) fn dead_letter_for_link(message: &Message, cause: Text, rules: &Rules, now: Millis) -> Message {
    let (origin, policy) = (&message.destination, rules.policy(&message.destination));
    let queue = policy.dead_letters.queue.of(origin).or_else(|| DeadLetters::default().queue.of(origin));
    let (queue, cause) = (queue.unwrap_or_else(|| origin.clone()), Cause::Rejected(Some(cause)));
    dead_letter(message, origin, queue, policy.dead_letters.time_to_live, &cause, now)
}

/// The copy for the dead-letter queue, marked as ActiveMQ marks it.
fn dead_letter(
    message: &Message,
    origin: &Destination,
    destination: Destination,
    time_to_live: Option<Duration>,
    cause: &Cause,
    now: Millis,
) -> Message {
    let mut properties = message.properties.clone();
    if properties.get(ORIGINAL_EXPIRATION).is_none() {
        properties = properties.with(ORIGINAL_EXPIRATION, Value::Long(message.expiration));
    }
    if !message.persistent {
        properties = properties.with(ORIGINAL_DELIVERY_MODE, Value::String("NON_PERSISTENT".into()));
    }
    let why = match cause {
        Cause::Expired => Some(format!("java.lang.Throwable: Message Expired. Expiration:{}", message.expiration)),
        Cause::Rejected(why) => why.as_ref().map(ToString::to_string),
        Cause::Shed => None,
    };
    if let Some(why) = why {
        properties = properties.with(FAILURE_CAUSE_PROPERTY, Value::String(why.into()));
    }
    let original_destination = Some(origin.clone());
    let expiration = time_to_live.map_or(0, |time| now.saturating_add(millis(time)));
    Message {
        destination,
        original_destination,
        expiration,
        arrival: now,
        properties,
        persistent: true,
        ..message.clone()
    }
}

/// A dead letter as it goes back. It stays persistent, and does not expire again.
pub(super) fn revive(letter: &Message, origin: &Destination, now: Millis) -> Message {
    let marks = [ORIGINAL_EXPIRATION, ORIGINAL_DELIVERY_MODE, FAILURE_CAUSE_PROPERTY, SUBSCRIPTION];
    Message {
        destination: origin.clone(),
        original_destination: None,
        expiration: 0,
        arrival: now,
        properties: letter.properties.without(&marks),
        ..letter.clone()
    }
}

/// Whether a broker has marked it as a dead letter.
pub(super) fn is_dead_letter(message: &Message) -> bool {
    message.properties.get(ORIGINAL_EXPIRATION).is_some()
}

pub(super) fn subscription_of(message: &Message) -> Option<List> {
    match message.properties.get(SUBSCRIPTION)? {
        Value::Long(list @ 1..) => Some(List(list.cast_unsigned())),
        _ => None,
    }
}
