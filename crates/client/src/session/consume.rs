//! The session's consumers.

use std::task::Waker;
use std::time::{Duration, Instant};

use towline_message::ConsumerId;
use towline_openwire::{Command, ConsumerControl, ConsumerInfo, MessageDispatch};

use super::clock::Clock;
use super::resource::Resource;
use super::subscription::Subscription;
use super::{Answer, Key, Link, Rules, SESSION, Session, Taken};
use crate::{Error, ErrorKind, Result};

impl Session {
    pub(crate) fn open_consumer(&mut self, info: ConsumerInfo, rules: Rules) -> Result<(Key, Answer)> {
        self.open(|session, key| session.consumer(key, info, rules))
    }

    pub(super) fn consumer(&self, key: Key, info: ConsumerInfo, mut rules: Rules) -> Resource {
        if !self.replays {
            rules.audit_depth = 0;
        }
        let consumer_id = ConsumerId { connection: self.connection_id().value.clone(), session: SESSION, value: key };
        let info = ConsumerInfo { consumer_id, client_id: self.login.client_id.clone(), ..info };
        Resource::Consumer(Box::new(Subscription::new(info, rules)))
    }

    pub(super) fn subscriptions(&mut self) -> impl Iterator<Item = &mut Subscription> {
        self.resources.values_mut().filter_map(|slot| match &mut slot.resource {
            Resource::Consumer(subscription) => Some(&mut **subscription),
            _ => None,
        })
    }

    /// Changes a consumer, and then sees to whatever it needs of the task.
    pub(super) fn change<T>(
        &mut self,
        key: Key,
        change: impl FnOnce(&mut Subscription, &mut fastrand::Rng) -> T,
    ) -> Option<T> {
        let slot = self.resources.get_mut(&key)?;
        let Resource::Consumer(subscription) = &mut slot.resource else { return None };
        let value = change(subscription, &mut self.random);
        let retry = subscription.next_retry().filter(|&due| self.next_retry.is_none_or(|next| due < next));
        let is_newly_dirty = !slot.is_dirty && subscription.has_commands();
        if is_newly_dirty {
            slot.is_dirty = true;
            self.dirty.push_back(key);
        }
        if is_newly_dirty || retry.is_some() {
            self.next_retry = retry.or(self.next_retry);
            self.wake_task();
        }
        Some(value)
    }

    pub(super) fn next_consumer_command(&mut self) -> Option<Command> {
        while let Some(key) = self.dirty.front().filter(|_| self.link == Link::Up) {
            if let Some(slot) = self.resources.get_mut(key)
                && let Resource::Consumer(subscription) = &mut slot.resource
            {
                if !slot.is_forgotten
                    && let Some(command) = subscription.next_command()
                {
                    return Some(command);
                }
                slot.is_dirty = false;
            }
            self.dirty.pop_front();
        }
        None
    }

    pub(crate) fn dispatch(&mut self, dispatch: MessageDispatch, clock: &impl Clock) {
        let key = dispatch.consumer_id.value;
        if self.link == Link::Up && self.change(key, |subscription, _| subscription.receive(dispatch)) == Some(false) {
            if let Some(removal) = self.change(key, |subscription, _| subscription.removal()) {
                self.queue(removal, None);
            }
            let error = Error::new(ErrorKind::TooLarge, "the broker sent far more than the consumer's prefetch");
            self.forget(key, &error, clock.now());
        }
        self.route_replies(key, clock);
    }

    pub(crate) fn control_consumer(&mut self, control: &ConsumerControl, now: Instant) {
        let key = control.consumer_id.value;
        if !control.close {
            self.change(key, |subscription, _| subscription.impose_prefetch(control.prefetch));
        } else if self.resources.get(&key).is_some_and(|slot| slot.is_consumer()) {
            self.forget(key, &Error::new(ErrorKind::Closed, "the broker closed the consumer"), now);
        }
    }

    /// Does what is due by now, and tells when the next thing is.
    pub(crate) fn advance(&mut self, now: Instant) -> Option<Instant> {
        if self.next_retry.is_some_and(|due| due <= now) {
            let is_due = |subscription: &&mut Subscription| subscription.next_retry().is_some_and(|due| due <= now);
            self.subscriptions().filter(is_due).for_each(Subscription::wake);
            self.next_retry = self.subscriptions().filter_map(|subscription| subscription.next_retry()).min();
        }
        self.reopen(now).into_iter().chain(self.next_retry).min()
    }

    pub(crate) fn take(&mut self, key: Key, clock: &impl Clock, patience: Duration, waker: &Waker) -> Taken {
        let taken = self.change(key, |subscription, _| subscription.take(clock, patience, waker));
        self.has_delivered |= matches!(taken, Some(Taken::Message(_)));
        taken.unwrap_or(Taken::End)
    }

    pub(crate) fn acknowledge(&mut self, key: Key, serial: u64) {
        self.change(key, |subscription, _| subscription.acknowledge(serial));
    }

    pub(crate) fn last_unsettled(&mut self, key: Key, serial: u64) -> Option<u64> {
        self.change(key, |subscription, _| subscription.last_unsettled(serial))?
    }

    pub(crate) fn acknowledge_confirmed(&mut self, key: Key, serial: u64) -> Result<Answer> {
        self.check_open()?;
        let acks = self.change(key, |subscription, _| {
            subscription.locate(serial)?;
            subscription.acknowledge(serial);
            Ok(std::iter::from_fn(|| subscription.next_ack()).collect())
        });
        let mut acks: Vec<_> = acks.unwrap_or_else(|| Err(Error::closed("consumer")))?;
        let last = acks.pop().expect("a message was just acknowledged");
        acks.into_iter().for_each(|ack| self.queue(ack, None));
        self.call(last)
    }

    pub(crate) fn retry(&mut self, key: Key, serial: u64, now: Instant) {
        self.change(key, |subscription, random| subscription.retry(serial, now, random));
    }

    pub(crate) fn reject(&mut self, key: Key, serial: u64, reason: &str) {
        self.change(key, |subscription, _| subscription.reject(serial, reason));
    }
}
