//! Recognises the XA branches that a failover client replays although they have ended.

use std::collections::VecDeque;

use bytes::Bytes;
use towline_message::Text;
use towline_store::Change;

use super::ledger::Stamp;
use crate::branches::Xid;
use crate::record::{Table, Writer};

/// Replies come in order, so a client can have missed only one for each of its threads.
const REMEMBERED: usize = 1024;

/// One connection's latest branches, each known by its first send.
#[derive(Default)]
pub(super) struct Resolved {
    first_sends: VecDeque<Stamp>,
    /// Those that it has replayed. The request that it is waiting on comes next.
    replayed: VecDeque<Xid>,
}

impl Resolved {
    pub(super) fn add(&mut self, connection: &Text, first_send: Stamp, changes: &mut Vec<Change>) {
        // A write that found the disk full is tried again.
        if self.first_sends.back() != Some(&first_send) {
            self.first_sends.push_back(first_send);
        }
        changes.push(Change::Put { key: key(connection, first_send), value: Bytes::new() });
        let surplus = self.first_sends.len().saturating_sub(REMEMBERED);
        changes.extend(self.first_sends.drain(..surplus).map(|oldest| Change::Delete(key(connection, oldest))));
    }

    pub(super) fn load(&mut self, first_send: Stamp) {
        self.first_sends.push_back(first_send);
    }

    pub(super) fn recognise(&mut self, first_send: Stamp, xid: &Xid) -> bool {
        let is_known = self.first_sends.contains(&first_send);
        if is_known {
            self.replayed.truncate(REMEMBERED);
            self.replayed.push_front(xid.clone());
        }
        is_known
    }

    pub(super) fn was_replayed(&self, xid: &Xid) -> bool {
        self.replayed.contains(xid)
    }

    pub(super) fn erase(self, connection: &Text, changes: &mut Vec<Change>) {
        changes.extend(self.first_sends.into_iter().map(|first_send| Change::Delete(key(connection, first_send))));
    }
}

fn key(connection: &Text, first_send: Stamp) -> Bytes {
    first_send.write(Writer::key(Table::Resolved).text(connection)).finish()
}
