//! XA branches in doubt.
//!
//! A prepared branch is one record, with a list for its sends. The messages that it consumed stay in their queues,
//! checked out. Its sends are addressed when it commits.

use std::sync::Arc;

use bytes::Bytes;
use smallvec::smallvec;
use towline_message::{Message, Text};
use towline_store::{Change, Error, List, Place, Position, Slot};

use super::{Acknowledgements, Committer, Stamp};
use crate::branches::Xid;
use crate::consumer::Loan;
use crate::error::ErrorKind;
use crate::outbox::{Event, Receipt};
use crate::queue::resident_bytes;
use crate::record::{Reader, Table, Unreadable, Writer};

/// The record lists each of them, and the store keeps records in memory.
const MAX_CONSUMED: usize = 100_000;

type Outcome = Result<(), crate::Error>;

/// A branch that is to be prepared.
pub(crate) struct Proposal {
    pub(crate) xid: Xid,
    pub(crate) connection: Text,
    pub(crate) client_id: Text,
    /// Stands for the whole branch when a failover client replays it.
    pub(crate) first_send: Option<Stamp>,
    /// Its sends, or why it cannot commit.
    pub(crate) messages: Result<Vec<Arc<Message>>, crate::Error>,
    pub(crate) acknowledgements: Acknowledgements,
}

/// What a transaction manager asks for a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    /// Once more, having missed the vote.
    Prepare,
    Commit,
    RollBack,
}

pub(super) struct Prepared {
    pub(super) list: List,
    connection: Text,
    client_id: Text,
    first_send: Option<Stamp>,
    acknowledgements: Acknowledgements,
}

impl Committer {
    pub(super) fn prepare(&mut self, proposal: Proposal) -> Result<Outcome, Error> {
        let Proposal { xid, connection, client_id, first_send, messages, acknowledgements } = proposal;
        let branch =
            Prepared { list: List(self.shared.next_sequence()), connection, client_id, first_send, acknowledgements };
        let outcome = match (self.replayed(&xid, &branch), self.check_limits(&branch).and(messages)) {
            (Some(outcome), _) => outcome,
            (None, Err(error)) => Err(error),
            (None, Ok(messages)) => {
                if self.store_branch(&xid, &branch, messages)? {
                    self.prepared.insert(xid, branch);
                    return Ok(Ok(()));
                }
                refuse(ErrorKind::RolledBack, "rolled back because the broker's disk is full".into())
            }
        };
        branch.acknowledgements.undo(&mut self.effects);
        Ok(outcome)
    }

    /// A failover client replays a branch until it has heard how it ended. This answers one that got further before.
    fn replayed(&mut self, xid: &Xid, branch: &Prepared) -> Option<Outcome> {
        match self.prepared.get(xid) {
            // A replay whose acknowledgements no longer match has failed, and dropped its sends.
            Some(known)
                if known.connection == branch.connection
                    && branch.first_send.is_none_or(|send| known.first_send == Some(send)) =>
            {
                Some(Ok(()))
            }
            Some(_) => Some(refuse(ErrorKind::InUse, format!("branch {xid} is prepared already, with other work"))),
            None => (self.ledger.trail(&branch.connection).resolved.recognise(branch.first_send?, xid))
                .then(|| refuse(ErrorKind::RolledBack, format!("branch {xid} has ended already"))),
        }
    }

    fn check_limits(&self, branch: &Prepared) -> Outcome {
        let limit = self.shared.directory.read().rules.limits.prepared_branches;
        let consumed = branch.acknowledgements.count().saturating_sub(1);
        crate::Error::check_limit(self.prepared.len(), limit, "prepared XA branches")
            .and(crate::Error::check_limit(consumed, MAX_CONSUMED, "consumed messages for a prepared branch"))
            .or_else(|cause| refuse(ErrorKind::RolledBack, format!("rolled back because {cause}")))
    }

    fn store_branch(&mut self, xid: &Xid, branch: &Prepared, messages: Vec<Arc<Message>>) -> Result<bool, Error> {
        for (message, sequence) in messages.into_iter().zip(0..) {
            let place = Place { list: branch.list, position: Position { rank: 0, sequence } };
            self.changes.push(Change::Insert { message, slots: smallvec![Slot { place, volatile: false }] });
        }
        self.changes.push(Change::Put { key: key(xid), value: branch.encode() });
        if branch.first_send.is_some() {
            let trail = self.ledger.trail(&branch.connection);
            trail.keep();
            trail.save(&branch.connection, &mut self.changes);
        }
        self.write_staged()
    }

    /// `was_open` tells that the branch was known, though not prepared.
    pub(super) fn decide(
        &mut self,
        connection: &Text,
        xid: &Xid,
        decision: Decision,
        was_open: bool,
    ) -> Result<Outcome, Error> {
        let Some(branch) = self.prepared.remove(xid) else {
            return Ok(match decision {
                Decision::Commit | Decision::RollBack if self.ledger.trail(connection).resolved.was_replayed(xid) => {
                    Ok(())
                }
                Decision::RollBack if was_open => Ok(()),
                _ if was_open => refuse(ErrorKind::IllegalState, format!("branch {xid} has not been prepared")),
                _ => refuse(ErrorKind::UnknownBranch, format!("there is no branch {xid}")),
            });
        };
        if decision == Decision::Prepare {
            self.prepared.insert(xid.clone(), branch);
            return Ok(Ok(()));
        }
        if decision == Decision::Commit {
            self.stage_commit(&branch)?;
        }
        self.changes.extend([Change::Clear(branch.list), Change::Delete(key(xid))]);
        let trail = self.ledger.existing_trail(&branch.connection).zip(branch.first_send);
        if let Some((trail, first_send)) = trail {
            trail.resolved.add(&branch.connection, first_send, &mut self.changes);
        }
        if !self.write_staged()? {
            self.prepared.insert(xid.clone(), branch);
            return Ok(refuse(ErrorKind::NoRoom, format!("the broker's disk is full: branch {xid} is still prepared")));
        }
        match decision {
            Decision::Commit => branch.acknowledgements.loans().for_each(Loan::settle),
            _ => branch.acknowledgements.undo(&mut self.effects),
        }
        Ok(Ok(()))
    }

    fn stage_commit(&mut self, branch: &Prepared) -> Result<(), Error> {
        let sends = self.read(branch.list, Position::START..Position::END, usize::MAX)?.entries;
        let spill =
            sends.iter().map(|send| send.message.memory_bytes()).sum::<usize>() > resident_bytes(&self.shared.memory);
        for send in sends {
            let route = self.routes.get(&send.message.destination, &self.shared, &mut self.effects);
            // Neither step can fail: the broker's own routes are not checked, and the prepare has addressed each send.
            let parcels = route
                .and_then(|route| route.address_or_schedule(&send.message, &branch.client_id, spill, &self.shared));
            for parcel in parcels.into_iter().flatten() {
                let stored_at = Place { list: branch.list, position: send.position };
                let is_unchanged = Arc::ptr_eq(&parcel.message, &send.message);
                self.stage(parcel, is_unchanged.then_some(stored_at));
            }
        }
        self.changes.extend(branch.acknowledgements.places().map(Change::Remove));
        Ok(())
    }

    pub(super) fn list_prepared(&mut self, receipt: Receipt) {
        self.group.tell(Event::InDoubt(receipt, self.prepared.keys().cloned().collect()));
    }

    /// Reads the branches back, and checks out again what they consumed.
    pub(super) fn load_prepared(&mut self) -> Result<(), Error> {
        for (key, value) in self.store.records(&[Table::Branch as u8])? {
            let (xid, (mut branch, consumed)) = (xid_of(&key)?, Prepared::decode(&value)?);
            for Place { list, position } in consumed {
                let Some(queue) = self.shared.directory.read().backlog(list) else { continue };
                let entry = self.read(list, position..position.next(), 1)?.entries.pop();
                branch.acknowledgements.adopt(entry.and_then(|entry| Loan::claim(queue, &entry)));
            }
            tracing::warn!("XA branch {xid} is in doubt until its transaction manager resolves it");
            self.prepared.insert(xid, branch);
        }
        Ok(())
    }
}

impl Prepared {
    fn encode(&self) -> Bytes {
        let head = Writer::default().unsigned(self.list.0).text(&self.connection).text(&self.client_id);
        let head = self.first_send.iter().fold(head.flag(self.first_send.is_some()), |head, stamp| stamp.write(head));
        let places = self.acknowledgements.places();
        places
            .fold(head, |value, Place { list, position }| {
                value.unsigned(list.0).unsigned(position.rank).unsigned(position.sequence)
            })
            .finish()
    }

    fn decode(value: &[u8]) -> Result<(Self, Vec<Place>), Unreadable> {
        let mut fields = Reader::value(value);
        let (list, connection, client_id) = (List(fields.unsigned()?), fields.text()?, fields.text()?);
        let first_send = fields.flag()?.then(|| Stamp::read(&mut fields)).transpose()?;
        let mut consumed = Vec::new();
        while !fields.is_done() {
            let list = List(fields.unsigned()?);
            consumed
                .push(Place { list, position: Position { rank: fields.unsigned()?, sequence: fields.unsigned()? } });
        }
        Ok((Self { list, connection, client_id, first_send, acknowledgements: Acknowledgements::default() }, consumed))
    }
}

fn key(xid: &Xid) -> Bytes {
    Writer::key(Table::Branch).number(xid.format.into()).bytes(&xid.global).bytes(&xid.branch).finish()
}

fn xid_of(key: &[u8]) -> Result<Xid, Unreadable> {
    let mut parts = Reader::key(key);
    let format = parts.number()?.try_into().map_err(|_| Unreadable)?;
    Ok(Xid { format, global: parts.bytes()?.to_vec().into(), branch: parts.bytes()?.to_vec().into() })
}

fn refuse(kind: ErrorKind, problem: String) -> Outcome {
    Err(crate::Error::new(kind, problem))
}
