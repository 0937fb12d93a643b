//! XA branches in doubt.
//!
//! A prepared branch is one record, with a list for its sends. The messages that it consumed stay in their queues,
//! checked out. Its sends are addressed when it commits.

use std::sync::Arc;

use bytes::Bytes;
use smallvec::smallvec;
use towline_message::{Message, Text};
use towline_store::{Change, Error, List, MAX_WRITE_ENTRIES, Place, Position, Slot};

use super::resolved::Resolution;
use super::{Acknowledgements, Committer};
use crate::branches::Xid;
use crate::consumer::Loan;
use crate::error::ErrorKind;
use crate::operator::{BranchStatus, Stored};
use crate::outbox::{Event, Receipt, Ticket};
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
    /// The connection that prepared it, and in which of its visits.
    connection: Text,
    visit: u64,
    client_id: Text,
    acknowledgements: Acknowledgements,
}

impl Committer {
    pub(super) fn prepare(&mut self, proposal: Proposal, receipt: Receipt) -> Result<(), Error> {
        let Proposal { xid, connection, client_id, messages, acknowledgements } = proposal;
        let (list, visit) = (List(self.shared.next_sequence()), self.ledger.trail(&connection).visit);
        let branch = Prepared { list, connection, visit, client_id, acknowledgements };
        let is_empty = messages.as_ref().is_ok_and(Vec::is_empty) && branch.acknowledgements.count() == 0;
        let outcome = match (self.earlier_vote(&xid, &branch), self.check_limits(&branch).and(messages)) {
            (Some(vote), _) => vote,
            (None, _) if is_empty => {
                self.group.tell(Event::ReadOnly(receipt));
                return Ok(());
            }
            (None, Err(error)) => Err(error),
            (None, Ok(messages)) => {
                if self.store_branch(&xid, &branch, messages)? {
                    self.prepared.insert(xid, branch);
                    self.group.answer(receipt, Ok(()));
                    return Ok(());
                }
                refuse(ErrorKind::RolledBack, "rolled back because the broker's disk is full".into())
            }
        };
        branch.acknowledgements.undo(&mut self.effects);
        self.group.answer(receipt, outcome);
        Ok(())
    }

    /// The answer to a branch that has been prepared before. A replay brings back its sends, but not what it consumed.
    fn earlier_vote(&mut self, xid: &Xid, branch: &Prepared) -> Option<Outcome> {
        match self.prepared.get(xid) {
            Some(known) if known.connection == branch.connection && known.visit < branch.visit => Some(Ok(())),
            Some(_) => Some(refuse(ErrorKind::InUse, format!("branch {xid} is prepared already"))),
            None => self
                .was_committed(&branch.connection, xid)
                .map(|_| refuse(ErrorKind::RolledBack, format!("branch {xid} has ended already"))),
        }
    }

    fn was_committed(&mut self, connection: &Text, xid: &Xid) -> Option<bool> {
        self.ledger.existing_trail(connection).and_then(|trail| trail.resolved.was_committed(xid, trail.visit))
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
        let trail = self.ledger.trail(&branch.connection);
        trail.keep();
        trail.save(&branch.connection, &mut self.changes);
        self.write_staged()
    }

    /// `was_open` tells that the branch was known, though not as prepared.
    pub(super) fn decide(
        &mut self,
        connection: &Text,
        xid: &Xid,
        decision: Decision,
        was_open: bool,
    ) -> Result<Outcome, Error> {
        if decision == Decision::Prepare && self.prepared.contains_key(xid) {
            return Ok(Ok(()));
        }
        let Some(branch) = self.prepared.remove(xid) else {
            return Ok(match (decision, self.was_committed(connection, xid)) {
                (Decision::Commit, Some(true)) | (Decision::RollBack, Some(false)) => Ok(()),
                (_, Some(false)) => refuse(ErrorKind::RolledBack, format!("branch {xid} was rolled back")),
                (_, Some(true)) => refuse(ErrorKind::IllegalState, format!("branch {xid} was committed")),
                (Decision::RollBack, None) if was_open => Ok(()),
                (_, None) if was_open => refuse(ErrorKind::IllegalState, format!("branch {xid} has not been prepared")),
                (_, None) => refuse(ErrorKind::UnknownBranch, format!("there is no branch {xid}")),
            });
        };
        let is_committed = decision == Decision::Commit;
        if let Err(cause) = self.resolve(&branch, Resolution { xid: xid.clone(), is_committed, visit: branch.visit })? {
            self.unstage();
            self.prepared.insert(xid.clone(), branch);
            return Ok(refuse(ErrorKind::NoRoom, format!("branch {xid} is still prepared, because {cause}")));
        }
        match is_committed {
            true => branch.acknowledgements.loans().for_each(Loan::settle),
            false => branch.acknowledgements.undo(&mut self.effects),
        }
        Ok(Ok(()))
    }

    fn resolve(&mut self, branch: &Prepared, resolution: Resolution) -> Result<Outcome, Error> {
        if resolution.is_committed
            && let refusal @ Err(_) = self.stage_commit(branch)?
        {
            return Ok(refusal);
        }
        self.changes.extend([Change::Clear(branch.list), Change::Delete(key(&resolution.xid))]);
        if let Some(trail) = self.ledger.existing_trail(&branch.connection) {
            self.changes.extend(trail.resolved.changes(&branch.connection, &resolution));
        }
        if !self.write_staged()? {
            return Ok(refuse(ErrorKind::NoRoom, "the broker's disk is full".into()));
        }
        if let Some(trail) = self.ledger.existing_trail(&branch.connection) {
            trail.resolved.add(resolution);
        }
        Ok(Ok(()))
    }

    fn stage_commit(&mut self, branch: &Prepared) -> Result<Outcome, Error> {
        let sends = self.read(branch.list, Position::START..Position::END, usize::MAX)?.entries;
        let spill =
            sends.iter().map(|send| send.message.memory_bytes()).sum::<usize>() > resident_bytes(&self.shared.memory);
        self.changes.extend(branch.acknowledgements.places().map(Change::Remove));
        Ok(sends.iter().try_for_each(|send| {
            let route = self.routes.get(&send.message.destination, &self.shared, &mut self.effects)?;
            for parcel in route.address_or_schedule(&send.message, &branch.client_id, spill, &self.shared)? {
                let is_unchanged = Arc::ptr_eq(&parcel.message, &send.message);
                self.stage(parcel, is_unchanged.then_some(Place { list: branch.list, position: send.position }));
            }
            crate::Error::check_limit(self.staged_entries, MAX_WRITE_ENTRIES, "copies of messages for one commit")
        }))
    }

    /// The list is as the disk has it. It can be long, so it goes out at once, against the client's allowance.
    pub(super) fn list_prepared(&mut self, ticket: &Ticket, receipt: Receipt) -> Result<(), Error> {
        self.sync()?;
        ticket.outbox.list(receipt, self.prepared.keys(), &mut self.effects);
        Ok(())
    }

    /// Reads the branches back, and checks out again what they consumed.
    pub(super) fn load_prepared(&mut self) -> Result<(), Error> {
        for (key, value) in self.store.records(&[Table::Branch as u8])? {
            let (xid, (mut branch, consumed)) = (Reader::key(&key).xid()?, Prepared::decode(&value)?);
            // The store does not know the list of a branch that sent nothing.
            self.shared.pass_sequence(branch.list.0);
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
    pub(super) fn status(&self, xid: &Xid, sends: Stored) -> BranchStatus {
        let acknowledgements = self.acknowledgements.loans().count() as u64;
        BranchStatus { xid: xid.clone(), client_id: self.client_id.clone(), sends, acknowledgements }
    }

    fn encode(&self) -> Bytes {
        let head = Writer::default().unsigned(self.list.0).text(&self.connection).text(&self.client_id);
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
        let mut consumed = Vec::new();
        while !fields.is_done() {
            let list = List(fields.unsigned()?);
            consumed
                .push(Place { list, position: Position { rank: fields.unsigned()?, sequence: fields.unsigned()? } });
        }
        Ok((Self { list, connection, visit: 0, client_id, acknowledgements: Acknowledgements::default() }, consumed))
    }
}

fn key(xid: &Xid) -> Bytes {
    Writer::key(Table::Branch).xid(xid).finish()
}

fn refuse(kind: ErrorKind, problem: String) -> Outcome {
    Err(crate::Error::new(kind, problem))
}
