//! Producers, consumers and temporary destinations: what a new link must be told of.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use towline_message::{Destination, DestinationKind};
use towline_openwire::{Command, DestinationInfo, DestinationOperation, ProducerInfo, RemoveInfo};

use super::subscription::Subscription;
use super::{Answer, Caller, Key, Link, Purpose, Session, tell};
use crate::{Error, ErrorKind, Outcome, Result};

/// Artemis keeps a durable subscription for the lost link until it finds that dead, which takes it 30 s by default. So
/// the refusal of a restored one is believed only after this many tries.
const DURABLE_TRIES: u32 = 60;
const DURABLE_PAUSE: Duration = Duration::from_secs(1);

/// Why a producer can send no more. Its sends read this without the session's lock.
pub(crate) type Refusal = Arc<OnceLock<Error>>;

pub(super) enum Resource {
    Temporary(Destination),
    Producer(Option<Destination>, Refusal),
    Consumer(Box<Subscription>),
}

pub(super) struct Slot {
    pub(super) resource: Resource,
    /// Who waits for the broker to accept it.
    opener: Option<Caller>,
    /// The session made it for itself, so it is restored even where nothing is replayed.
    is_own: bool,
    /// The broker refused or closed it, or it ended on an earlier link, so no link hears of it again.
    pub(super) is_forgotten: bool,
    /// Its handle is gone, and it stays only for a transaction that has some of its messages.
    pub(super) is_released: bool,
    pub(super) is_dirty: bool,
    /// How often this link has refused to restore it.
    refusals: u32,
}

impl Slot {
    pub(super) fn is_consumer(&self) -> bool {
        matches!(self.resource, Resource::Consumer(_))
    }
}

impl Session {
    pub(crate) fn open_producer(&mut self, destination: Destination, refusal: Refusal) -> Result<(Key, Answer)> {
        self.open(|_, _| Resource::Producer(Some(destination), refusal))
    }

    /// A producer that names a destination in each message, and lasts as long as the connection.
    pub(crate) fn open_own_producer(&mut self, refusal: Refusal) -> Key {
        self.add(|_, _| Resource::Producer(None, refusal), None)
    }

    pub(crate) fn open_temporary(&mut self, kind: DestinationKind) -> Result<(Key, Destination, Answer)> {
        let (key, answer) = self.open(|session, key| Resource::Temporary(session.temporary(kind, key)))?;
        Ok((key, self.temporary(kind, key), answer))
    }

    pub(super) fn temporary(&self, kind: DestinationKind, key: Key) -> Destination {
        Destination { kind, name: format!("{}:{key}", self.connection_id()).into() }
    }

    pub(super) fn open(&mut self, make: impl FnOnce(&Self, Key) -> Resource) -> Result<(Key, Answer)> {
        self.check_open()?;
        let (opener, answer) = oneshot::channel();
        Ok((self.add(make, Some(opener)), answer))
    }

    pub(super) fn add(&mut self, make: impl FnOnce(&Self, Key) -> Resource, opener: Option<Caller>) -> Key {
        self.last_key += 1;
        let (key, is_own) = (self.last_key, opener.is_none());
        let resource = make(self, key);
        if self.link == Link::Up {
            self.queue(self.opening(key, &resource), Some(Purpose::Open(key)));
        }
        let slot =
            Slot { resource, opener, is_own, is_forgotten: false, is_released: false, is_dirty: false, refusals: 0 };
        self.resources.insert(key, slot);
        key
    }

    /// In the order made, so that a temporary destination comes before whatever uses it.
    pub(super) fn announce_resources(&mut self) {
        for slot in self.resources.values_mut() {
            slot.refusals = 0;
            // It would only keep messages from other consumers.
            slot.is_forgotten |=
                slot.opener.is_none() && matches!(&slot.resource, Resource::Consumer(it) if it.has_ended());
        }
        let live = self.resources.iter().filter(|(_, slot)| !slot.is_forgotten);
        let openings = live.map(|(&key, slot)| (self.opening(key, &slot.resource), Some(Purpose::Open(key))));
        let openings: Vec<_> = openings.collect();
        self.outbox.extend(openings);
    }

    fn opening(&self, key: Key, resource: &Resource) -> Command {
        match resource {
            Resource::Temporary(destination) => self.destination_info(destination, DestinationOperation::Add),
            Resource::Producer(destination, _) => {
                let (producer_id, destination) = (self.producer_id(key), destination.clone());
                ProducerInfo { producer_id, destination, ..<_>::default() }.into()
            }
            Resource::Consumer(subscription) => subscription.opening().into(),
        }
    }

    fn destination_info(&self, destination: &Destination, operation: DestinationOperation) -> Command {
        let (connection_id, destination) = (Some(self.connection_id().clone()), destination.clone());
        DestinationInfo { connection_id, destination, operation, ..<_>::default() }.into()
    }

    pub(super) fn opened(&mut self, key: Key, outcome: Result<()>, now: Instant) {
        let Some(slot) = self.resources.get_mut(&key) else { return };
        let is_durable = matches!(&slot.resource, Resource::Consumer(subscription) if subscription.is_durable());
        match outcome {
            Ok(()) => {
                if let Some(opener) = slot.opener.take() {
                    tell(opener, Ok(()));
                }
                if std::mem::take(&mut slot.refusals) > 0 {
                    self.change(key, |subscription, _| subscription.link_restored());
                }
            }
            Err(error) if slot.opener.is_some() => self.forget(key, &error, now),
            Err(error) if is_durable && error.kind() == ErrorKind::Refused && slot.refusals < DURABLE_TRIES => {
                slot.refusals += 1;
                self.reopenings.push_back((now + DURABLE_PAUSE, key));
            }
            Err(error) => {
                tracing::warn!(%error, "a producer, consumer or temporary destination could not be restored");
                self.forget(key, &error, now);
            }
        }
    }

    /// Tries again to restore what is due, and tells when the next is.
    pub(super) fn reopen(&mut self, now: Instant) -> Option<Instant> {
        while let Some((_, key)) = self.reopenings.pop_front_if(|(due, _)| *due <= now) {
            if let Some(slot) = self.resources.get(&key) {
                self.queue(self.opening(key, &slot.resource), Some(Purpose::Open(key)));
            }
        }
        self.reopenings.front().map(|(due, _)| *due)
    }

    /// Fails a resource for good.
    pub(super) fn forget(&mut self, key: Key, error: &Error, now: Instant) {
        let Some(slot) = self.resources.get_mut(&key).filter(|slot| !slot.is_forgotten) else { return };
        slot.is_forgotten = true;
        if let Some(opener) = slot.opener.take() {
            tell(opener, Err(error.clone()));
        }
        match &mut slot.resource {
            Resource::Temporary(_) => {}
            Resource::Producer(_, refusal) => drop(refusal.set(error.clone())),
            Resource::Consumer(subscription) => {
                subscription.link_lost();
                subscription.stop(Some(error.clone()));
                self.fail_transactions_of(key, error, now);
            }
        }
        self.fail_replies_on(key, error);
    }

    pub(super) fn forget_resources(&mut self, error: &Error, now: Instant) {
        let keys: Vec<_> = self.resources.iter().filter(|(_, slot)| !slot.is_own).map(|(&key, _)| key).collect();
        keys.into_iter().for_each(|key| self.forget(key, error, now));
    }

    /// Closes a resource whose handle is gone.
    pub(crate) fn release(&mut self, key: Key) {
        if let Some(removal) = self.remove(key) {
            self.queue(removal, None);
        }
    }

    /// Closes a resource, and gives the broker's answer if there is one to wait for.
    pub(crate) fn close_resource(&mut self, key: Key) -> Result<Option<Answer>> {
        let is_consumer = self.resources.get(&key).is_some_and(|slot| slot.is_consumer());
        match self.remove(key) {
            Some(removal) => self.call(removal).map(Some),
            None if is_consumer && self.link != Link::Up => self.check_acks_without_link().map(|()| None),
            None => Ok(None),
        }
    }

    pub(super) fn check_acks_without_link(&self) -> Result<()> {
        if !self.has_delivered {
            return Ok(());
        }
        let problem = "closed without a link to the broker, so the last acknowledged messages may come again";
        Err(Error::new(ErrorKind::Interrupted, problem).with_outcome(Outcome::Unknown))
    }

    fn remove(&mut self, key: Key) -> Option<Command> {
        let is_enrolled = self.is_enrolled(key);
        let slot = self.resources.get_mut(&key)?;
        // A broker ignores the acknowledgements of a closed consumer, and would commit the rest without them.
        if let Resource::Consumer(subscription) = &mut slot.resource
            && is_enrolled
        {
            subscription.stop(None);
            slot.is_released = true;
            return None;
        }
        let slot = self.resources.remove(&key)?;
        self.withdraw(key, slot)
    }

    /// Queues a consumer's last acknowledgements, and gives the command that closes the resource, if it needs one.
    pub(super) fn withdraw(&mut self, key: Key, slot: Slot) -> Option<Command> {
        if let Some(opener) = slot.opener {
            tell(opener, Err(Error::closed("connection")));
        }
        if self.link != Link::Up || slot.is_forgotten || self.reopenings.iter().any(|(_, refused)| *refused == key) {
            return None;
        }
        Some(match slot.resource {
            Resource::Temporary(destination) => self.destination_info(&destination, DestinationOperation::Remove),
            Resource::Producer(..) => {
                let object_id = self.producer_id(key).into();
                RemoveInfo { object_id, last_delivered_sequence_id: RemoveInfo::NONE_DELIVERED }.into()
            }
            Resource::Consumer(mut subscription) => {
                subscription.stop(None);
                while let Some(ack) = subscription.next_ack() {
                    self.queue(ack, None);
                }
                subscription.removal().into()
            }
        })
    }
}
