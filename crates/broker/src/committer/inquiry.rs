//! Browses and removes scheduled messages, a page at a time, so that commits go on meanwhile.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_store::{Change, Entry, Error, Place, Position};

use super::{Committer, Job, PAGE_BYTES, PAGE_ENTRIES};
use crate::broker::Shared;
use crate::error::ErrorKind;
use crate::outbox::{Receipt, Ticket};
use crate::roster::Identity;
use crate::rules::{Right, Rules};
use crate::schedule::{JobId, Request, Sheet};

pub(crate) struct Inquiry {
    request: Request,
    client: Arc<Identity>,
    rules: Arc<Rules>,
    /// What is left to look through, the next part last.
    left: Vec<(Sheet, Range<Position>)>,
    /// Jobs from this sequence on came after the request. It is set when the work starts.
    horizon: Option<u64>,
}

impl Inquiry {
    pub(crate) fn new(request: Request, client: Arc<Identity>, rules: Arc<Rules>) -> Self {
        let left = match &request {
            Request::Browse(range, _) | Request::RemoveAll(range) => {
                vec![(Sheet::Repeating, range.clone()), (Sheet::Once, range.clone())]
            }
            Request::Remove(Some(JobId::Once(position))) => vec![(Sheet::Once, *position..position.next())],
            Request::Remove(Some(JobId::Repeating(_))) => vec![(Sheet::Repeating, Position::START..Position::END)],
            Request::Remove(None) => Vec::new(),
        };
        Self { request, client, rules, left, horizon: None }
    }

    /// A client sees the jobs that it could consume, and removes those that it could have sent.
    fn concerns(&self, Entry { position, message, .. }: &Entry, shared: &Shared) -> bool {
        let right = match self.request {
            Request::Remove(Some(JobId::Repeating(sequence))) if sequence != position.sequence => return false,
            Request::Browse(..) => Right::Read,
            _ => Right::Write,
        };
        let is_strangers =
            |member| self.rules.grants.is_some() && shared.directory.read().check_owner(member, &self.client).is_err();
        self.horizon.is_none_or(|horizon| position.sequence < horizon)
            && message.destination.members().iter().all(|member| {
                self.rules.allows(&self.client, right, member) && !(member.kind.is_temporary() && is_strangers(member))
            })
    }
}

impl Committer {
    pub(super) fn inquire(&mut self, ticket: Ticket, mut inquiry: Box<Inquiry>, receipt: Receipt) -> Result<(), Error> {
        inquiry.horizon.get_or_insert_with(|| self.shared.next_sequence());
        let mut outcome = Ok(());
        while let Some((sheet, range)) = inquiry.left.pop() {
            let mut page = self.read(sheet.list(), range.clone(), PAGE_BYTES)?;
            for entry in &page.entries {
                if self.staged_entries >= PAGE_ENTRIES {
                    page.end = entry.position;
                    break;
                }
                match &inquiry.request {
                    _ if !inquiry.concerns(entry, &self.shared) => {}
                    Request::Browse(_, reply_to) => {
                        let id = JobId::at(sheet, entry.position);
                        let listing = Arc::new(id.listing(&entry.message, reply_to, &self.shared));
                        self.address(&listing).into_iter().flatten().for_each(|parcel| self.stage(parcel, None));
                    }
                    _ => self.changes.push(Change::Remove(Place { list: sheet.list(), position: entry.position })),
                }
            }
            let is_crowding =
                self.shared.at_store_limit.load(SeqCst) && self.staged.iter().any(|(parcel, _)| parcel.needs_store());
            if is_crowding || !self.write_staged()? {
                self.unstage();
                outcome = Err(crate::Error::new(ErrorKind::NoRoom, "the store has no room for the scheduler's answer"));
                break;
            }
            if page.end < range.end {
                inquiry.left.push((sheet, page.end..range.end));
                self.effects.submit(Job::Inquire { ticket, inquiry, receipt });
                return Ok(());
            }
        }
        self.group.tickets.push(ticket);
        self.group.answer(receipt, outcome);
        Ok(())
    }
}
