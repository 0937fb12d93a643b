//! XA branches that are not yet prepared. Any connection may join one, and any may end it.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use bytes::Bytes;
use smallvec::SmallVec;
use towline_message::Text;

use crate::HashMap;
use crate::client::Transaction;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};

/// How many members of spoilt branches are remembered. A failover client is back within seconds.
const MAX_SPOILT: usize = 10_000;

/// Names a branch of a distributed transaction.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Xid {
    /// Says how the transaction manager forms the other two parts.
    pub format: i32,
    /// The same for all branches of the transaction.
    pub global: Bytes,
    /// Tells the branches apart.
    pub branch: Bytes,
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:x}:{:x}", self.format, self.global, self.branch)
    }
}

/// A connection keeps its own work while it is in a branch, and hands it in when it steps out.
#[derive(Default)]
pub(crate) struct Branches {
    branches: HashMap<Xid, Branch>,
    /// The branches that each connection has joined, oldest first.
    joined: HashMap<Text, BTreeMap<u64, Xid>>,
    started: u64,
    /// Branches whose prepare waits for room.
    preparing: crate::HashSet<Xid>,
    /// Members of branches that were dropped, and that would be incomplete if a member took them up again.
    spoilt: crate::HashSet<(Xid, Text)>,
    spoilt_order: VecDeque<(Xid, Text)>,
}

struct Branch {
    age: u64,
    work: Transaction,
    members: SmallVec<[Text; 1]>,
    /// The members that are in it now.
    active: SmallVec<[Text; 1]>,
    /// Whether a replay by one member would bring back all of it. That has neither others' work nor acknowledgements.
    is_replayable: bool,
}

impl Branches {
    /// Starts, resumes or joins a branch. A connection may be a member of `limit` branches.
    ///
    /// A Java client replays for ever the branches that it only joined, so at the limit its oldest idle one makes way.
    pub(crate) fn enter(
        &mut self,
        xid: &Xid,
        connection: &Text,
        empty: Transaction,
        limit: usize,
        effects: &mut Effects,
    ) {
        let is_member = self.branches.get(xid).is_some_and(|branch| branch.members.contains(connection));
        if let Some(joined) = self.joined.get(connection).filter(|joined| !is_member && joined.len() >= limit)
            && let Some(oldest) = joined.values().find(|xid| self.branches[*xid].active.is_empty()).cloned()
        {
            self.branches[&oldest].members.clone().iter().for_each(|member| self.spoil(&oldest, member));
            self.roll_back(&oldest, effects);
        }
        self.started += 1;
        let (age, members, active) = (self.started, SmallVec::new(), SmallVec::new());
        let branch = self.branches.entry(xid.clone()).or_insert(Branch {
            age,
            work: empty,
            members,
            active,
            is_replayable: true,
        });
        if !is_member {
            branch.is_replayable &= branch.members.is_empty();
            branch.members.push(connection.clone());
            self.joined.entry(connection.clone()).or_default().insert(branch.age, xid.clone());
        }
        branch.active.push(connection.clone());
        if !self.spoilt.is_empty() && self.spoilt.remove(&(xid.clone(), connection.clone())) {
            branch.is_replayable = false;
            branch.work.fail(&rolled_back("part of its work went with a lost connection, or at a limit"));
        }
    }

    /// Takes a connection's work, or returns it if the branch has been rolled back meanwhile.
    pub(crate) fn step_out(&mut self, xid: &Xid, connection: &Text, work: Transaction) -> Option<Transaction> {
        let Some(branch) = self.branches.get_mut(xid).filter(|branch| branch.active.contains(connection)) else {
            return Some(work);
        };
        branch.active.retain(|active| active != connection);
        branch.is_replayable &= !work.consumes();
        branch.work.absorb(work);
        None
    }

    /// Removes a branch to be committed, or with `is_prepare` to be [prepared](Self::end_preparing).
    pub(crate) fn complete(&mut self, xid: &Xid, is_prepare: bool) -> Result<Option<Transaction>, Error> {
        if self.branches.get(xid).is_some_and(|branch| !branch.active.is_empty()) {
            return Err(Error::new(ErrorKind::IllegalState, format!("another connection is still in branch {xid}")));
        }
        let work = self.remove(xid);
        self.preparing.extend((is_prepare && work.is_some()).then(|| xid.clone()));
        Ok(work)
    }

    /// Fails if the branch was rolled back while its prepare waited.
    pub(crate) fn end_preparing(&mut self, xid: &Xid) -> Result<(), Error> {
        if self.preparing.remove(xid) { Ok(()) } else { Err(rolled_back("rolled back while it waited for room")) }
    }

    pub(crate) fn contains(&self, xid: &Xid) -> bool {
        self.branches.contains_key(xid) || self.preparing.contains(xid)
    }

    /// Returns whether there was such a branch.
    pub(crate) fn roll_back(&mut self, xid: &Xid, effects: &mut Effects) -> bool {
        self.preparing.remove(xid) | self.remove(xid).map(|work| work.roll_back(effects)).is_some()
    }

    /// A branch ends with its last member. It cannot commit once a member is lost, who may replay its work or not.
    pub(crate) fn leave(&mut self, connection: &Text, is_lost: bool, effects: &mut Effects) {
        for xid in self.joined.remove(connection).unwrap_or_default().into_values() {
            let Some(branch) = self.branches.get_mut(&xid) else { continue };
            branch.members.retain(|member| member != connection);
            let (is_orphaned, is_replayable) = (branch.members.is_empty(), branch.is_replayable);
            if is_lost {
                branch.work.fail(&rolled_back("a connection that had joined it was lost"));
            }
            if is_lost && !is_replayable {
                self.spoil(&xid, connection);
            }
            if is_orphaned {
                self.roll_back(&xid, effects);
            }
        }
    }

    fn remove(&mut self, xid: &Xid) -> Option<Transaction> {
        let branch = self.branches.remove(xid)?;
        for member in &branch.members {
            self.joined.get_mut(member).and_then(|joined| joined.remove(&branch.age));
        }
        Some(branch.work)
    }

    fn spoil(&mut self, xid: &Xid, member: &Text) {
        self.spoilt.insert((xid.clone(), member.clone()));
        self.spoilt_order.push_back((xid.clone(), member.clone()));
        if self.spoilt_order.len() > MAX_SPOILT {
            self.spoilt_order.pop_front().map(|oldest| self.spoilt.remove(&oldest));
        }
    }
}

fn rolled_back(cause: &str) -> Error {
    Error::new(ErrorKind::RolledBack, cause)
}
