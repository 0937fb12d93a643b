//! Which batches have been stored here, and so must be committed there.
//!
//! Each connection is a *visit* with a number higher than any before, and stores its batches in order. So one mark for
//! each visit decides the fate of all its branches.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use ring::digest::{SHA256, digest};
use towline_broker::{Broker, Note};
use towline_message::Millis;
use towline_openwire::{TransactionId, XaTransactionId};

use crate::names::ChannelKey;

/// `Towl`.
const XID_FORMAT: i32 = 0x546f_776c;
/// Older marks matter only if a `failover:` list has led elsewhere for so many visits.
const KEPT: usize = 64;

/// Names a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Branch {
    pub(super) visit: u64,
    /// Counts from 1.
    pub(super) number: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    /// The number of the last batch that was stored.
    pub(super) stored: u64,
    /// Whether the visit ended with no branch open.
    pub(super) is_settled: bool,
}

pub(super) struct Marks {
    prefix: String,
    /// The same in all of the channel's branches, and in no others.
    global_id: Bytes,
    /// As they are on disk, except that a visit may be settled before that is.
    marks: BTreeMap<u64, Mark>,
}

impl Marks {
    pub(super) fn load(broker: &Broker, key: &ChannelKey) -> Self {
        let prefix = key.marks();
        let read = |(key, mut value): (towline_message::Text, Bytes)| {
            let mark = Mark { stored: value.try_get_u64().ok()?, is_settled: value.try_get_u8().ok()? != 0 };
            Some((key.strip_prefix(&prefix)?.parse().ok()?, mark))
        };
        let marks = broker.notes(&prefix).into_iter().filter_map(read).collect();
        let global_id = Bytes::copy_from_slice(digest(&SHA256, key.connection_id(broker.site()).as_bytes()).as_ref());
        Self { prefix, global_id, marks }
    }

    pub(super) fn latest(&self) -> Option<(u64, Mark)> {
        self.marks.last_key_value().map(|(visit, mark)| (*visit, *mark))
    }

    pub(super) fn is_settled(&self) -> bool {
        self.latest().is_none_or(|(_, mark)| mark.is_settled)
    }

    /// The clock keeps a store that was restored from a backup from using a number again.
    pub(super) fn next_visit(&self, now: Millis) -> u64 {
        self.latest().map_or(0, |(visit, _)| visit + 1).max(now.try_into().unwrap_or(0))
    }

    pub(super) fn is_stored(&self, branch: Branch) -> bool {
        self.marks.get(&branch.visit).is_some_and(|mark| branch.number <= mark.stored)
    }

    pub(super) fn note(&self, visit: u64, mark: Option<Mark>) -> Note {
        let value = mark.map(|mark| [mark.stored.to_be_bytes().as_slice(), &[mark.is_settled.into()]].concat().into());
        Note { key: format!("{}{visit}", self.prefix).into(), value }
    }

    /// Takes on a mark that is on disk, and returns the notes that remove those which it makes needless.
    pub(super) fn set(&mut self, visit: u64, mark: Mark) -> Vec<Note> {
        if self.marks.insert(visit, mark).is_some() {
            return Vec::new();
        }
        let mut needless =
            Vec::from_iter(self.marks.extract_if(..visit, |_, mark| mark.stored == 0 || mark.is_settled));
        needless.extend((self.marks.len() > KEPT).then(|| self.marks.pop_first()).flatten());
        needless.into_iter().map(|(visit, _)| self.note(visit, None)).collect()
    }

    pub(super) fn settle(&mut self, visit: u64) -> Option<Note> {
        let mark = self.marks.get_mut(&visit)?;
        mark.is_settled = true;
        let mark = *mark;
        Some(self.note(visit, Some(mark)))
    }

    pub(super) fn erase(&mut self) -> impl Iterator<Item = Note> {
        mem::take(&mut self.marks).into_keys().map(|visit| self.note(visit, None))
    }

    pub(super) fn xid(&self, Branch { visit, number }: Branch) -> TransactionId {
        let mut qualifier = Vec::with_capacity(16);
        qualifier.put_u64(visit);
        qualifier.put_u64(number);
        TransactionId::Xa(Arc::new(XaTransactionId {
            format_id: XID_FORMAT,
            global_transaction_id: self.global_id.clone(),
            branch_qualifier: qualifier.into(),
        }))
    }

    /// The branch, if it is this channel's to decide. One of a later visit is that of a broker which has taken over.
    pub(super) fn recognise(&self, xid: &TransactionId) -> Option<Branch> {
        let TransactionId::Xa(xid) = xid else { return None };
        let mut qualifier = xid.branch_qualifier.clone();
        let branch = Branch { visit: qualifier.try_get_u64().ok()?, number: qualifier.try_get_u64().ok()? };
        let is_ours = xid.format_id == XID_FORMAT && xid.global_transaction_id == self.global_id;
        (is_ours && self.latest().is_some_and(|(latest, _)| branch.visit <= latest)).then_some(branch)
    }
}
