//! Delivers scheduled messages when they are due.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use smallvec::smallvec;
use towline_message::{Message, Millis, Value};
use towline_store::{Change, Entry, Error, Place, Position, Slot};

use super::dead_letters::{SUBSCRIPTION, subscription_of};
use super::{Committer, PAGE_BYTES, PAGE_ENTRIES};
use crate::directory::{Parcel, Parcels, Target};
use crate::drops::DropCause;
use crate::queue::Queue;
use crate::schedule::{JobId, Plan, Sheet};

/// How long deliveries are put off when the store has no room.
const RETRY_MILLIS: Millis = 1000;

#[derive(Clone, Copy)]
enum Form {
    /// Written anew, with the properties of a delivery.
    Marked,
    /// Only linked into its queues, which a full disk still allows. Otherwise no consumer could ever make room.
    AsStored,
}

/// For each sheet, no entry is due before this.
#[derive(Default)]
pub(super) struct Alarms([Option<Millis>; 3]);

impl Alarms {
    pub(super) fn next(&self) -> Option<Millis> {
        self.0.into_iter().flatten().min()
    }

    pub(super) fn set(&mut self, sheet: Sheet, due: Millis) {
        let alarm = self.of(sheet);
        *alarm = Some(alarm.unwrap_or(due).min(due));
    }

    fn of(&mut self, sheet: Sheet) -> &mut Option<Millis> {
        &mut self.0[sheet as usize - 1]
    }
}

impl Committer {
    pub(super) fn until_due(&self) -> Duration {
        let millis = self.alarms.next().map(|due| due.saturating_sub(self.shared.clock.now()).max(0));
        millis.map_or(Duration::MAX, |millis| Duration::from_millis(millis.cast_unsigned()))
    }

    /// Delivers a page of each sheet that is due, and returns whether any was.
    pub(super) fn deliver_due(&mut self) -> Result<bool, Error> {
        let Some(next) = self.alarms.next() else { return Ok(false) };
        let now = self.shared.clock.now();
        for sheet in Sheet::ALL {
            if self.alarms.of(sheet).take_if(|due| *due <= now).is_none() {
                continue;
            }
            let is_delivered = match sheet {
                // Only this sheet makes the store grow.
                Sheet::Repeating => {
                    !self.shared.at_store_limit.load(SeqCst) && self.deliver_page(sheet, now, Form::Marked)?
                }
                _ => self.deliver_page(sheet, now, Form::Marked)? || self.deliver_page(sheet, now, Form::AsStored)?,
            };
            if !is_delivered {
                *self.alarms.of(sheet) = Some(now + RETRY_MILLIS);
            }
        }
        Ok(next <= now)
    }

    /// Returns false, having changed nothing, if the store has no room.
    fn deliver_page(&mut self, sheet: Sheet, now: Millis, form: Form) -> Result<bool, Error> {
        let (list, later) = (sheet.list(), Position { rank: now.cast_unsigned() + 1, sequence: 0 });
        let mut page = self.read(list, Position::START..later, PAGE_BYTES)?;
        let mut undeliverable = Vec::new();
        for entry in &page.entries {
            if self.staged_entries >= PAGE_ENTRIES {
                page.end = entry.position;
                break;
            }
            let (place, stored) = (Place { list, position: entry.position }, &entry.message);
            let message = match (form, sheet) {
                (Form::AsStored, _) => stored.clone(),
                (_, Sheet::Redeliveries) => Arc::new(Message {
                    properties: stored.properties.without(&[SUBSCRIPTION]),
                    ..Message::clone(stored)
                }),
                _ => Arc::new(JobId::at(sheet, entry.position).delivery(stored, now, &self.shared)),
            };
            match if sheet == Sheet::Redeliveries {
                self.readdress_rejected(entry, message)
            } else {
                self.address(&message)
            } {
                Some(parcels) => {
                    for parcel in parcels {
                        let is_unchanged = Arc::ptr_eq(&parcel.message, stored);
                        self.stage(parcel, is_unchanged.then_some(place));
                    }
                    self.reschedule(place, entry, now);
                }
                None => undeliverable.push(&stored.destination),
            }
            self.changes.push(Change::Remove(place));
        }
        if !self.write_staged()? {
            return Ok(false);
        }
        undeliverable.into_iter().for_each(|gone| self.effects.count_drops(gone, DropCause::Undeliverable, 1));
        if let Some(next) = self.read(list, page.end..Position::END, 1)?.entries.first() {
            self.alarms.set(sheet, next.position.rank.cast_signed());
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
        self.alarms.set(Sheet::Repeating, place.position.rank.cast_signed());
    }

    /// Addresses a message of the broker's own. None if its temporary destination has gone.
    pub(super) fn address(&mut self, message: &Arc<Message>) -> Option<Parcels> {
        let route = self.routes.get(&message.destination, &self.shared, &mut self.effects).ok()?;
        let parcels = route.address(message, None, false, &self.shared);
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
    fn readdress_rejected(&mut self, entry: &Entry, message: Arc<Message>) -> Option<Parcels> {
        let mut directory = self.shared.directory.write();
        let queue = match subscription_of(&entry.message) {
            Some(list) => directory.backlog(list)?,
            None => directory.queue(&self.shared, &message.destination, &mut self.effects),
        };
        let target = Target::new(&queue, &message, self.shared.memory.is_spent());
        Some(smallvec![Parcel { redeliveries: entry.redeliveries, ..Parcel::new(message, smallvec![target]) }])
    }
}
