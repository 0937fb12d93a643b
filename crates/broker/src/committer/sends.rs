//! Stores sends and transactions, each message once.

use smallvec::SmallVec;
use towline_message::Text;
use towline_store::{Change, Error, Position, Slot};

use super::{Acknowledgements, Committer, Send};
use crate::directory::{Keep, Parcel};
use crate::error::ErrorKind;
use crate::outbox::Receipt;

impl Committer {
    pub(super) fn send(&mut self, connection: &Text, mut sends: Vec<Send>) -> Result<(), Error> {
        if self.store_sends(connection, &mut sends)? {
            sends.into_iter().for_each(|send| self.group.answer(send.receipt, Ok(())));
            return Ok(());
        }
        for mut send in sends {
            // A sender that waits for no reply is held back from now on, so what it has sent can stay in memory.
            if !matches!(send.receipt, Receipt::Reply(_)) {
                let targets = send.parcels.iter_mut().flat_map(|parcel| &mut parcel.targets);
                targets.filter(|(_, keep)| *keep == Keep::Spilled).for_each(|(_, keep)| *keep = Keep::InMemory);
            }
            let is_taken = self.store_sends(connection, std::slice::from_mut(&mut send))?;
            self.group.answer(send.receipt, if is_taken { Ok(()) } else { Err(disk_full(ErrorKind::NoRoom)) });
        }
        Ok(())
    }

    pub(super) fn commit(
        &mut self,
        connection: &Text,
        mut sends: Vec<Send>,
        acknowledgements: Acknowledgements,
        receipt: Receipt,
    ) -> Result<(), Error> {
        let stored = acknowledgements.loans().filter(|loan| loan.is_stored());
        self.changes.extend(stored.map(|loan| Change::Remove(loan.queue.place(loan.position))));
        self.group.needs_sync |= !self.changes.is_empty();
        if self.store_sends(connection, &mut sends)? {
            acknowledgements.loans().for_each(|loan| loan.settle());
            self.group.answer(receipt, Ok(()));
        } else {
            acknowledgements.undo(&mut self.effects);
            self.group.answer(receipt, Err(disk_full(ErrorKind::RolledBack)));
        }
        Ok(())
    }

    /// Writes the sends that are not repeats, together with the pending changes and the record that will recognise
    /// them. Returns false, having changed nothing, if the disk is full.
    fn store_sends(&mut self, connection: &Text, sends: &mut [Send]) -> Result<bool, Error> {
        let trail = self.ledger.trail(connection);
        let mut fresh = SmallVec::<[(&mut Send, Position); 1]>::with_capacity(sends.len());
        for send in sends {
            if send.stamp.is_none_or(|stamp| trail.admit(stamp)) {
                let first = self.shared.next_positions(send.parcels.len());
                for (parcel, position) in send.parcels.iter().zip(positions(first)) {
                    self.changes.extend(insert(parcel, position));
                }
                fresh.push((send, first));
            }
        }
        trail.save(connection, &mut self.changes);

        if !self.try_write()? {
            let trail = self.ledger.trail(connection);
            fresh.iter().filter_map(|(send, _)| send.stamp).for_each(|stamp| trail.withdraw(stamp));
            return Ok(false);
        }
        for (send, first) in fresh {
            self.group.needs_sync |= send.parcels.iter().any(Parcel::is_durable);
            self.group.arrivals.extend(send.parcels.drain(..).zip(positions(first)));
        }
        Ok(true)
    }
}

fn positions(first: Position) -> impl Iterator<Item = Position> {
    std::iter::successors(Some(first), |position| Some(position.next()))
}

/// A queue that was destroyed meanwhile gets nothing, so that its list stays empty.
pub(super) fn insert(parcel: &Parcel, position: Position) -> Option<Change> {
    let stored = parcel.targets.iter().filter(|(queue, keep)| *keep != Keep::InMemory && !queue.is_closed());
    let slots: SmallVec<_> =
        stored.map(|(queue, keep)| Slot { place: queue.place(position), volatile: *keep == Keep::Spilled }).collect();
    (!slots.is_empty()).then(|| Change::Insert { message: parcel.message.clone(), slots })
}

fn disk_full(kind: ErrorKind) -> crate::Error {
    crate::Error::new(kind, "the broker's disk is full")
}
