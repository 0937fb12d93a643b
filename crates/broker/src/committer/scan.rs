//! Acts on one page of a scan, in one write.

use std::sync::Arc;

use smallvec::smallvec;
use towline_message::{Destination, Message};
use towline_store::{Change, Error, Place};

use super::dead_letters::{is_dead_letter, revive, subscription_of};
use super::search::{Hit, lasting_key};
use super::{Committer, PAGE_ENTRIES};
use crate::directory::{Parcel, Parcels, Target};
use crate::operator::{Action, Bookmark, Found, OperatorError, Progress, Scan};
use crate::queue::{Queue, Role};
use crate::rules::Right;

impl Committer {
    pub(crate) fn scan(&mut self, scan: &Scan) -> Result<Result<Progress, OperatorError>, Error> {
        let (hits, horizon, next) = self.search(scan)?;
        let mut progress = Progress { next: next.map(|at| Bookmark { at, horizon }), ..Progress::default() };
        if scan.action == Action::Look {
            progress.affected = hits.len() as u64;
            progress.found = hits.into_iter().map(|hit| found(scan, hit)).collect();
            return Ok(Ok(progress));
        }
        let mut taken = Vec::new();
        for hit in hits {
            if self.staged_entries >= PAGE_ENTRIES {
                progress.next = Some(Bookmark { at: hit.key, horizon });
                break;
            }
            let is_copy = matches!(scan.action, Action::CopyTo(_));
            let Some(parcels) = self.onward(scan, &hit.entry.message).filter(|_| is_copy || claim(scan, &hit)) else {
                progress.skipped += 1;
                continue;
            };
            progress.affected += 1;
            parcels.into_iter().for_each(|parcel| self.stage(parcel, None));
            if !is_copy {
                let place = Place { list: hit.list, position: hit.entry.position };
                self.changes.extend(hit.is_stored.then_some(Change::Remove(place)));
                taken.push(hit);
            }
        }
        let outcome = self.write_page(scan)?;
        for (queue, Hit { entry, .. }) in
            scan.backlog.iter().flat_map(|queue| taken.iter().map(move |hit| (queue, hit)))
        {
            match outcome {
                Ok(()) => queue.settle(entry.position),
                Err(_) => queue.give_back(entry.position, None, entry.message.expiration, None, &mut self.effects),
            }
        }
        Ok(outcome.map(|()| progress))
    }

    /// Only a copy makes the store grow, so only a copy is held to the limits.
    fn write_page(&mut self, scan: &Scan) -> Result<Result<(), OperatorError>, Error> {
        let growth = self.staged.iter().map(|(parcel, _)| parcel).filter(|_| matches!(scan.action, Action::CopyTo(_)));
        if let refusal @ Err(_) = self.check_room(growth) {
            self.unstage();
            return Ok(refusal);
        }
        Ok(if self.write_staged()? { Ok(()) } else { Err(OperatorError::disk_full()) })
    }

    /// What the message becomes. None if it should go somewhere and cannot.
    fn onward(&mut self, scan: &Scan, message: &Message) -> Option<Parcels> {
        let parcels = match (&scan.action, &scan.backlog) {
            (Action::MoveTo(target) | Action::CopyTo(target), Some(from)) => {
                let moved = Message { arrival: self.shared.clock.now(), ..readdress(message, from, target) };
                self.address(&Arc::new(moved))?
            }
            (Action::Retry, Some(from)) => self.send_back(scan, from, message)?,
            _ => return Some(Parcels::new()),
        };
        parcels.iter().any(|parcel| !parcel.targets.is_empty()).then_some(parcels)
    }

    /// A dead letter goes to the one backlog that it came from, not to all that its destination reaches.
    fn send_back(&mut self, scan: &Scan, from: &Queue, letter: &Message) -> Option<Parcels> {
        let origin = letter.original_destination.as_ref().filter(|origin| **origin != from.destination)?;
        // Any sender can claim an origin, so the operator needs the right that a send would.
        scan.operator.check(Right::Write, origin).ok().filter(|()| origin.members() == std::slice::from_ref(origin))?;
        let message = Arc::new(revive(letter, origin, self.shared.clock.now()));
        let queue = match subscription_of(letter) {
            _ if origin.kind.is_queue() => {
                let existing = self.shared.directory.read().existing_queue(origin);
                existing.or_else(|| scan.operator.make_queue(origin, &mut self.effects))?
            }
            Some(list) => self.shared.directory.read().backlog(list).filter(|queue| {
                queue.role == Role::Durable && queue.destination.members().iter().any(|topic| topic.covers(origin))
            })?,
            // A link could not pass it on, so no subscriber here has had it.
            None if is_dead_letter(letter) => return self.address(&message),
            // One queue's copy of a virtual topic's message names the topic too, whose other queues have had theirs.
            None => return None,
        };
        let target = Target::new(&queue, &message, self.shared.memory.is_spent());
        Some(smallvec![Parcel::new(message, smallvec![target])])
    }
}

fn found(scan: &Scan, Hit { key, list, entry, .. }: Hit) -> Found {
    Found {
        key: lasting_key(key, list),
        is_in_flight: scan.backlog.as_ref().is_some_and(|queue| queue.is_out(entry.position)),
        due: scan.backlog.is_none().then(|| entry.position.rank.cast_signed()),
        redeliveries: entry.redeliveries,
        message: entry.message,
    }
}

/// Checks a message out, unless a consumer has it.
fn claim(scan: &Scan, Hit { entry, is_stored, .. }: &Hit) -> bool {
    scan.backlog
        .as_ref()
        .is_none_or(|queue| if *is_stored { queue.claim(entry) } else { queue.claim_unstored(entry.position) })
}

/// A dead letter keeps its origin, so that it can still be retried from where it is put aside.
fn readdress(message: &Message, from: &Queue, target: &Destination) -> Message {
    let here = if from.role.is_subscription() { &message.destination } else { &from.destination };
    let origin = message.original_destination.as_ref().filter(|_| message.destination == *here).unwrap_or(here);
    let original_destination = Some(origin.clone()).filter(|origin| origin != target);
    Message { destination: target.clone(), original_destination, ..message.clone() }
}
