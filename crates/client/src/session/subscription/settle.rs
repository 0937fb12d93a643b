//! What the application does with a message that it holds.

use std::ops::RangeInclusive;
use std::time::Instant;

use towline_openwire::{AckKind, Exception, ExceptionKind};

use super::{Entry, Holder, Subscription};
use crate::session::clock::after;
use crate::{AckMode, Error, ErrorKind, Result};

impl Subscription {
    /// Acknowledges a message. If its link is gone, that happens when it comes again.
    pub(in crate::session) fn acknowledge(&mut self, serial: u64) {
        if let Ok(covered) = self.covered_by(serial) {
            self.release(covered, Holder::Application, Self::consume);
        } else if let Ok(last) = self.orphans.binary_search_by_key(&serial, |(serial, ..)| *serial) {
            let first = if self.rules.ack_mode == AckMode::Client { 0 } else { last };
            self.orphans.drain(first..=last).for_each(|(_, source, id)| self.audit.record_lost(&source, &id));
        }
    }

    /// The newest message up to `serial` that the application has yet to settle.
    pub(in crate::session) fn last_unsettled(&self, serial: u64) -> Option<u64> {
        let earlier = self.held.range(..self.held.partition_point(|(entry, _)| entry.serial <= serial));
        let held = earlier.rev().find(|(_, holder)| *holder == Holder::Application).map(|(entry, _)| entry.serial);
        held.or_else(|| self.orphans.iter().rev().map(|(serial, ..)| *serial).find(|orphan| *orphan <= serial))
    }

    /// Checks that the application still holds the message, on the current link.
    pub(in crate::session) fn locate(&self, serial: u64) -> Result<usize> {
        if serial < self.first_serial_of_link {
            return Err(Error::new(ErrorKind::Interrupted, "the message's link was lost, so it will come again"));
        }
        let index = self.position(serial).filter(|&index| self.held[index].1 == Holder::Application);
        index.ok_or_else(|| Error::new(ErrorKind::AlreadySettled, "the message is already acknowledged or given up"))
    }

    /// Has a message delivered again after the policy's delay, or dead-letters it.
    pub(in crate::session) fn retry(&mut self, serial: u64, now: Instant, random: &mut fastrand::Rng) {
        if let Ok(index) = self.locate(serial) {
            self.schedule(index..=index, Holder::Application, now, random);
        }
    }

    pub(in crate::session) fn reject(&mut self, serial: u64, reason: &str) {
        if let Ok(index) = self.locate(serial) {
            self.release(index..=index, Holder::Application, |subscription, entry| subscription.poison(entry, reason));
        }
    }

    pub(in crate::session) fn enrol(&mut self, serial: u64, transaction: i64) -> Result<()> {
        let covered = self.covered_by(serial)?;
        // Earlier calls have taken all before the nearest message that is already in the transaction.
        let holders = self.held.range_mut(covered).rev().map(|(_, holder)| holder);
        let new = holders.take_while(|holder| **holder != Holder::Transaction(transaction));
        new.filter(|holder| **holder == Holder::Application).for_each(|it| *it = Holder::Transaction(transaction));
        Ok(())
    }

    pub(in crate::session) fn committed(&mut self, transaction: i64) {
        self.staged.retain(|&staged| staged != transaction);
        if let Some(last) = self.held.len().checked_sub(1) {
            self.release(0..=last, Holder::Transaction(transaction), |subscription, _| subscription.credit.settled(1));
        }
    }

    /// The broker keeps a rolled-back message in flight, and leaves its redelivery to the client.
    pub(in crate::session) fn rolled_back(&mut self, transaction: i64, now: Instant, random: &mut fastrand::Rng) {
        self.staged.retain(|&staged| staged != transaction);
        if let Some(last) = self.held.len().checked_sub(1) {
            self.schedule(0..=last, Holder::Transaction(transaction), now, random);
        }
    }

    fn covered_by(&self, serial: u64) -> Result<RangeInclusive<usize>> {
        let last = self.locate(serial)?;
        Ok(if self.rules.ack_mode == AckMode::Client { 0 } else { last }..=last)
    }

    fn schedule(&mut self, range: RangeInclusive<usize>, from: Holder, now: Instant, random: &mut fastrand::Rng) {
        let policy = &self.rules.redelivery;
        // Messages that come back together share a delay, and those kept in order share it with all that wait.
        let mut shared_due = self.retries.first().filter(|_| policy.keeps_order).map(|(due, _)| *due);
        for (entry, holder) in self.held.range_mut(range.clone()).filter(|(_, holder)| *holder == from) {
            entry.redeliveries = entry.redeliveries.saturating_add(1);
            if policy.allows(entry.redeliveries) {
                *holder = Holder::Timer;
                let due = shared_due.get_or_insert_with(|| after(now, policy.delay_before(entry.redeliveries, random)));
                self.retries.extend(self.end.is_none().then_some((*due, entry.serial)));
            }
        }
        self.release(range, from, Self::give_up);
    }

    /// Removes the messages in `range` that `holder` has, oldest first.
    fn release(&mut self, range: RangeInclusive<usize>, holder: Holder, mut then: impl FnMut(&mut Self, &Entry)) {
        let (first, last) = range.into_inner();
        let mut kept_end = first;
        let mut held = std::mem::take(&mut self.held);
        for index in first..=last {
            if held[index].1 == holder {
                self.held_bytes -= held[index].0.bytes;
                then(self, &held[index].0);
            } else {
                held.swap(kept_end, index);
                kept_end += 1;
            }
        }
        held.drain(kept_end..last + 1);
        self.held = held;
        // Whatever kept a waiting application from pulling may be over.
        if self.credit.must_pull() {
            self.wake();
        }
    }

    pub(super) fn consume(&mut self, entry: &Entry) {
        self.audit.record(&entry.source, &entry.message.id);
        self.settle(AckKind::Standard, entry, None);
    }

    pub(super) fn give_up(&mut self, entry: &Entry) {
        self.poison(entry, &format!("delivered {} times without success", entry.redeliveries));
    }

    fn poison(&mut self, entry: &Entry, reason: &str) {
        self.settle(AckKind::Poison, entry, Some(Exception::new(ExceptionKind::Jms, reason)));
    }

    pub(super) fn settle(&mut self, kind: AckKind, entry: &Entry, cause: Option<Exception>) {
        self.acks.add(kind, entry, cause);
        self.credit.settled(1);
    }
}
