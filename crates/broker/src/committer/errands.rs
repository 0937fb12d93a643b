//! Short pieces of work for an operator.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::{Message, Millis, Text};
use towline_store::{Error, List, Position};

use super::{Committer, Decision};
use crate::HashMap;
use crate::branches::Xid;
use crate::directory::{Keep, Parcel, Target};
use crate::operator::{BranchStatus, OperatorError, Stored};
use crate::queue::Queue;
use crate::schedule::Sheet;

/// Works on the committer, and returns what to do once that is on disk.
pub(crate) type Errand = Box<dyn FnOnce(&mut Committer) -> Result<Reply, Error> + Send>;
pub(crate) type Reply = Box<dyn FnOnce() + Send>;

impl Committer {
    pub(crate) fn branches(&mut self) -> Result<Vec<BranchStatus>, Error> {
        let lists = if self.prepared.is_empty() { HashMap::default() } else { self.sizes()? };
        let sends = |list| lists.get(&list).copied().unwrap_or_default();
        self.group.needs_sync = true;
        Ok(self.prepared.iter().map(|(xid, branch)| branch.status(xid, sends(branch.list))).collect())
    }

    pub(crate) fn overrule(&mut self, xid: &Xid, decision: Decision) -> Result<Result<(), OperatorError>, Error> {
        if !self.prepared.contains_key(xid) {
            return Ok(Err(OperatorError::not_found(format_args!("branch {xid} in doubt"))));
        }
        Ok(self.decide(&Text::default(), xid, decision, false)?.map_err(OperatorError::from))
    }

    pub(crate) fn scheduled(&mut self) -> Result<Stored, Error> {
        let lists = if self.alarms.next().is_none() { HashMap::default() } else { self.sizes()? };
        let sheets = || Sheet::ALL.iter().filter_map(|sheet| lists.get(&sheet.list()));
        Ok(Stored { messages: sheets().map(|it| it.messages).sum(), bytes: sheets().map(|it| it.bytes).sum() })
    }

    fn sizes(&mut self) -> Result<HashMap<List, Stored>, Error> {
        let lists = self.store.lists()?.into_iter();
        Ok(lists.map(|summary| (summary.list, Stored { messages: summary.entries, bytes: summary.bytes })).collect())
    }

    /// Tells a backlog when its oldest stored message came, which is the first of some rank.
    pub(crate) fn peek(&mut self, queue: &Queue) -> Result<(), Error> {
        let (mut oldest, mut start) = (None::<Millis>, Position::START);
        while let Some(first) = self.read(queue.list, start..Position::END, 1)?.entries.pop() {
            oldest = oldest.into_iter().chain([first.message.arrival]).min();
            start = first.position.next_rank();
        }
        oldest.into_iter().for_each(|arrival| queue.note_oldest_stored(arrival));
        Ok(())
    }

    pub(crate) fn send_own(&mut self, message: &Arc<Message>) -> Result<Result<(), OperatorError>, Error> {
        Ok(match self.stage_own(message) {
            Ok(()) if !self.write_staged()? => Err(OperatorError::disk_full()),
            outcome => outcome,
        })
    }

    fn stage_own(&mut self, message: &Arc<Message>) -> Result<(), OperatorError> {
        let route = self.routes.get(&message.destination, &self.shared, &mut self.effects)?;
        route.missing.as_ref().map_or(Ok(()), |gone| Err(OperatorError::not_found(gone)))?;
        let parcels = route.address_or_schedule(message, &Text::default(), false, &self.shared)?;
        self.check_room(&parcels)?;
        parcels.into_iter().for_each(|parcel| self.stage(parcel, None));
        Ok(())
    }

    /// Refuses what would make a producer wait.
    pub(super) fn check_room<'a>(&self, parcels: impl IntoIterator<Item = &'a Parcel>) -> Result<(), OperatorError> {
        parcels.into_iter().flat_map(|parcel| &parcel.targets).try_for_each(|Target { queue, keep, .. }| {
            let is_stored = *keep != Keep::InMemory;
            if is_stored && self.shared.at_store_limit.load(SeqCst) {
                Err(OperatorError::NoRoom("the broker's store is at its limit".into()))
            } else if queue.is_full(is_stored) {
                Err(OperatorError::NoRoom(format!("{} is at its limit", queue.destination)))
            } else {
                Ok(())
            }
        })
    }
}
