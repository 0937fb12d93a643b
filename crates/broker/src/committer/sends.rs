//! Stores sends and transactions, each message once.

use smallvec::SmallVec;
use towline_message::Text;
use towline_store::{Change, Error};

use super::writes::{insert, recounts};
use super::{Acknowledgements, Committer, Send};
use crate::consumer::Loan;
use crate::directory::{Keep, Parcel};
use crate::error::ErrorKind;
use crate::links::Note;
use crate::outbox::Receipt;

impl Committer {
    pub(super) fn send(&mut self, connection: &Text, mut sends: Vec<Send>) -> Result<(), Error> {
        self.refuse_overtaken(connection, &mut sends);
        if self.store_sends(connection, &mut sends)? {
            sends.into_iter().for_each(|send| self.group.answer(send.receipt, Ok(())));
            return Ok(());
        }
        for mut send in sends {
            // A sender that waits for no reply is held back from now on, so what it has sent can stay in memory.
            if !matches!(send.receipt, Receipt::Reply(_)) {
                let targets = send.parcels.iter_mut().flat_map(|parcel| &mut parcel.targets);
                targets.filter(|target| target.keep == Keep::Spilled).for_each(|target| target.keep = Keep::InMemory);
            }
            let is_taken = self.store_sends(connection, std::slice::from_mut(&mut send))?;
            self.group.answer(send.receipt, if is_taken { Ok(()) } else { Err(disk_full(ErrorKind::NoRoom)) });
        }
        Ok(())
    }

    /// A sender that waits for no reply would never hear, so for it late is better than never.
    fn refuse_overtaken(&mut self, connection: &Text, sends: &mut Vec<Send>) {
        let Some(trail) = self.ledger.existing_trail(connection).filter(|trail| trail.has_refused()) else { return };
        let is_overtaken = |send: &mut Send| {
            matches!(send.receipt, Receipt::Reply(_)) && send.stamp.is_some_and(|stamp| trail.take_overtaken(stamp))
        };
        for send in sends.extract_if(.., is_overtaken) {
            let problem = "it was not taken before the connection was lost, and later sends have been stored";
            self.group.answer(send.receipt, Err(crate::Error::new(ErrorKind::IllegalState, problem)));
        }
    }

    pub(super) fn commit(
        &mut self,
        connection: &Text,
        mut sends: Vec<Send>,
        acknowledgements: Acknowledgements,
        notes: Vec<Note>,
        receipt: Receipt,
    ) -> Result<(), Error> {
        self.changes.extend(acknowledgements.places().map(Change::Remove).chain(notes.iter().map(Note::change)));
        self.group.needs_sync |= !self.changes.is_empty();
        if self.store_sends(connection, &mut sends)? {
            if !notes.is_empty() {
                self.shared.notes.lock().apply(notes);
            }
            acknowledgements.loans().for_each(Loan::settle);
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
        sends.iter_mut().flat_map(|send| &mut send.parcels).try_for_each(|parcel| self.revive_targets(parcel))?;
        let trail = self.ledger.trail(connection);
        let mut fresh = SmallVec::<[(&mut Send, u64); 1]>::with_capacity(sends.len());
        for send in sends {
            if send.stamp.is_none_or(|stamp| trail.admit(stamp)) {
                let first = self.shared.next_sequences(send.parcels.len());
                for (parcel, sequence) in send.parcels.iter().zip(first..) {
                    self.changes.extend(insert(parcel, sequence));
                    self.changes.extend(recounts(parcel, sequence));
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
            self.group.arrivals.extend(send.parcels.drain(..).zip(first..));
        }
        Ok(true)
    }

    /// Makes again any queue that was removed as idle while the parcel was on its way.
    fn revive_targets(&mut self, parcel: &mut Parcel) -> Result<(), Error> {
        for target in parcel.targets.iter_mut().filter(|target| target.queue.is_retired()) {
            target.queue =
                self.shared.directory.write().queue(&self.shared, &target.queue.destination, &mut self.effects);
            self.write_catalog()?;
        }
        Ok(())
    }
}

fn disk_full(kind: ErrorKind) -> crate::Error {
    crate::Error::new(kind, "the broker's disk is full")
}
