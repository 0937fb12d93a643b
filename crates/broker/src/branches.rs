//! XA branches that are not yet prepared. Any connection may join one, and any may end it.

use std::fmt;

use bytes::Bytes;
use smallvec::SmallVec;
use towline_message::Text;

use crate::HashMap;
use crate::client::Transaction;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};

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
    /// The branches that each connection has joined.
    joined: HashMap<Text, foldhash::HashSet<Xid>>,
}

struct Branch {
    work: Transaction,
    members: SmallVec<[Text; 1]>,
    /// The members that are in it now.
    active: SmallVec<[Text; 1]>,
}

impl Branches {
    pub(crate) fn joined_by(&self, connection: &Text) -> usize {
        self.joined.get(connection).map_or(0, |xids| xids.len())
    }

    pub(crate) fn has_joined(&self, xid: &Xid, connection: &Text) -> bool {
        self.joined.get(connection).is_some_and(|xids| xids.contains(xid))
    }

    /// Starts, resumes or joins a branch.
    pub(crate) fn enter(&mut self, xid: &Xid, connection: &Text, empty: Transaction) {
        let new = || Branch { work: empty, members: SmallVec::new(), active: SmallVec::new() };
        let branch = self.branches.entry(xid.clone()).or_insert_with(new);
        if self.joined.entry(connection.clone()).or_default().insert(xid.clone()) {
            branch.members.push(connection.clone());
        }
        branch.active.push(connection.clone());
    }

    /// Takes a connection's work, or returns it if the branch has been rolled back meanwhile.
    pub(crate) fn step_out(&mut self, xid: &Xid, connection: &Text, work: Transaction) -> Option<Transaction> {
        let Some(branch) = self.branches.get_mut(xid).filter(|branch| branch.active.contains(connection)) else {
            return Some(work);
        };
        branch.active.retain(|active| active != connection);
        branch.work.absorb(work);
        None
    }

    /// Removes a branch, to be prepared or committed.
    pub(crate) fn complete(&mut self, xid: &Xid) -> Result<Option<Transaction>, Error> {
        if self.branches.get(xid).is_some_and(|branch| !branch.active.is_empty()) {
            return Err(Error::new(ErrorKind::IllegalState, format!("another connection is still in branch {xid}")));
        }
        Ok(self.remove(xid))
    }

    pub(crate) fn contains(&self, xid: &Xid) -> bool {
        self.branches.contains_key(xid)
    }

    pub(crate) fn remove(&mut self, xid: &Xid) -> Option<Transaction> {
        let branch = self.branches.remove(xid)?;
        for member in &branch.members {
            self.joined.get_mut(member).map(|xids| xids.remove(xid));
        }
        Some(branch.work)
    }

    /// A branch ends with its last member. It cannot commit once it lacks a member's work, or may get it twice from a
    /// member that was lost and replays it.
    pub(crate) fn leave(&mut self, connection: &Text, is_lost: bool, effects: &mut Effects) {
        for xid in self.joined.remove(connection).unwrap_or_default() {
            let Some(branch) = self.branches.get_mut(&xid) else { continue };
            if is_lost || branch.active.contains(connection) {
                branch.work.fail(&Error::new(ErrorKind::RolledBack, "a connection that had joined it has ended"));
            }
            branch.members.retain(|member| member != connection);
            branch.active.retain(|member| member != connection);
            if branch.members.is_empty()
                && let Some(work) = self.remove(&xid)
            {
                work.roll_back(effects);
            }
        }
    }
}
