//! Delivers scheduled messages when they are due.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use smallvec::smallvec;
use towline_message::{Message, Millis, Value};
use towline_store::{Change, Entry, Error, List, Place, Position, Query, Slot};

use super::{Committer, PAGE_BYTES};
use crate::directory::{Parcel, Parcels, Target};
use crate::drops::DropCause;
use crate::queue::Queue;
use crate::schedule::{JobId, Plan, Sheet};

/// While a rejected message waits, this names the durable subscription's list that it goes back to.
const SUBSCRIPTION: &str = "TowlineSubscription";
/// How long deliveries are put off when the store has no room.
const RETRY_MILLIS: Millis = 1000;

/// For each sheet, no entry is due before this.
#[derive(Default)]
pub(super) struct Alarms([Option<Millis>; 3]);

impl Alarms {
    pub(super) fn next(&self) -> Option<Millis> {
        self.0.into_iter().flatten().min()
    }

    /// Notes an entry, and returns whether it is in a sheet at all.
    pub(super) fn note(&mut self, list: List, rank: u64) -> bool {
        let Some(sheet) = Sheet::ALL.into_iter().find(|sheet| sheet.list() == list) else { return false };
        let alarm = self.of(sheet);
        *alarm = Some(alarm.unwrap_or(Millis::MAX).min(rank.cast_signed()));
        true
    }

    fn of(&mut self, sheet: Sheet) -> &mut Option<Millis> {
        &mut self.0[sheet as usize - 1]
    }
}

impl Committer {
    /// Delivers a page of each sheet that is due, and returns whether any was.
    pub(super) fn deliver_due(&mut self) -> Result<bool, Error> {
        let Some(next) = self.alarms.next() else { return Ok(false) };
        let now = self.shared.clock.now();
        for sheet in Sheet::ALL {
            if self.alarms.of(sheet).take_if(|due| *due <= now).is_some() && !self.deliver_page(sheet, now)? {
                *self.alarms.of(sheet) = Some(now + RETRY_MILLIS);
            }
        }
        Ok(next <= now)
    }

    /// Returns false, having changed nothing, if the store has no room.
    fn deliver_page(&mut self, sheet: Sheet, now: Millis) -> Result<bool, Error> {
        // The other sheets only move what is stored already.
        if sheet == Sheet::Repeating && self.shared.at_store_limit.load(SeqCst) {
            return Ok(false);
        }
        let (list, later) = (sheet.list(), Position { rank: now.cast_unsigned() + 1, sequence: 0 });
        let page = self.read(list, Position::START..later, PAGE_BYTES)?;
        let mut undeliverable = Vec::new();
        for entry in &page.entries {
            let place = Place { list, position: entry.position };
            let parcels = match sheet {
                Sheet::Redeliveries => self.readdress_rejected(entry),
                _ => {
                    let id = JobId::at(sheet, entry.position);
                    self.address(&Arc::new(id.delivery(&entry.message, now, self.shared.next_sequence())))
                }
            };
            match parcels {
                Some(parcels) => {
                    parcels.into_iter().for_each(|parcel| self.stage(parcel, None));
                    self.reschedule(place, entry, now);
                }
                None => undeliverable.push(&entry.message.destination),
            }
            self.changes.push(Change::Remove(place));
        }
        if !self.write_staged()? {
            return Ok(false);
        }
        undeliverable.into_iter().for_each(|gone| self.effects.count_drops(gone, DropCause::Undeliverable, 1));
        let query = Query { list, range: page.end..Position::END, expired_by: None, max_bytes: 1 };
        if let Some(next) = self.store.read(&query)?.entries.first() {
            self.alarms.note(list, next.position.rank);
        }
        Ok(true)
    }

    /// Moves a job that repeats on to its next time. Its message stays where it lies.
    fn reschedule(&mut self, from: Place, entry: &Entry, now: Millis) {
        let plan = (from.list == Sheet::Repeating.list()).then(|| Plan::of(&entry.message).ok()?).flatten();
        let due = from.position.rank.cast_signed();
        let Some((next, index)) = plan.and_then(|plan| plan.after(due, entry.redeliveries, now, &self.shared.clock))
        else {
            return;
        };
        let place = Place { position: Position { rank: next.max(due + 1).cast_unsigned(), ..from.position }, ..from };
        self.changes.push(Change::Link { from, to: Slot { place, volatile: false } });
        self.changes.push(Change::Recount { place, redeliveries: index });
        self.alarms.note(place.list, place.position.rank);
    }

    /// Addresses a message of the broker's own. None if its temporary destination has gone.
    pub(super) fn address(&mut self, message: &Arc<Message>) -> Option<Parcels> {
        let route = self.routes.get(&message.destination, &self.shared, &mut self.effects).ok()?;
        let parcels = route.address(message, None, self.shared.memory.is_spent());
        (route.missing.is_none() || !parcels.is_empty()).then_some(parcels)
    }

    /// A rejected message, set aside until `delay` has passed.
    pub(super) fn postpone(&self, from: &Queue, message: &Message, redeliveries: u32, delay: Millis) -> Parcel {
        // Java takes this property to mean that the broker counts the redeliveries.
        let mut copy =
            Message { properties: message.properties.with("redeliveryDelay", Value::Long(delay)), ..message.clone() };
        let list = if from.role.is_subscription() || from.destination.kind.is_temporary() { from.list.0 } else { 0 };
        copy.properties = copy.properties.with(SUBSCRIPTION, Value::Long(list.cast_signed()));
        if !from.role.is_subscription() && from.destination != message.destination {
            (copy.destination, copy.original_destination) =
                (from.destination.clone(), Some(message.destination.clone()));
        }
        let due = self.shared.clock.now().saturating_add(delay);
        Parcel { redeliveries, ..self.shared.agenda.parcel(Sheet::Redeliveries, Arc::new(copy), due) }
    }

    /// It goes back to the one backlog that it came from, not to all that its destination reaches.
    fn readdress_rejected(&mut self, Entry { message, redeliveries, .. }: &Entry) -> Option<Parcels> {
        let mut directory = self.shared.directory.write();
        let queue = match message.properties.get(SUBSCRIPTION) {
            Some(Value::Long(list @ 1..)) => directory.backlog(List(list.cast_unsigned()))?,
            _ => directory.queue(&self.shared, &message.destination, &mut self.effects),
        };
        let message =
            Arc::new(Message { properties: message.properties.without(&[SUBSCRIPTION]), ..Message::clone(message) });
        let target = Target::new(&queue, &message, self.shared.memory.is_spent());
        Some(smallvec![Parcel { redeliveries: *redeliveries, ..Parcel::new(message, smallvec![target]) }])
    }
}
