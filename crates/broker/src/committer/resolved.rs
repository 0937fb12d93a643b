//! How a connection's latest XA branches ended. A failover client replays a branch until it has heard that.

use std::collections::VecDeque;

use bytes::Bytes;
use towline_message::Text;
use towline_store::Change;

use crate::branches::Xid;
use crate::record::{Reader, Table, Unreadable, Writer};

/// Replies come in order, so a client can have missed only one for each of its threads.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub(super) struct Resolved(VecDeque<Resolution>);

#[derive(Clone)]
pub(super) struct Resolution {
    pub(super) xid: Xid,
    pub(super) is_committed: bool,
    /// The connection's visit in which it was prepared. Only a later one can replay it.
    pub(super) visit: u64,
}

impl Resolved {
    /// The changes that record a resolution. Once they are written, it has to be [added](Self::add).
    pub(super) fn changes(&self, connection: &Text, latest: &Resolution) -> impl Iterator<Item = Change> {
        let oldest = self.0.front().filter(|_| self.0.len() >= REMEMBERED);
        let value = Writer::default().flag(latest.is_committed).finish();
        let put = Change::Put { key: key(connection, &latest.xid), value };
        oldest.map(|oldest| Change::Delete(key(connection, &oldest.xid))).into_iter().chain([put])
    }

    pub(super) fn add(&mut self, latest: Resolution) {
        if self.0.len() >= REMEMBERED {
            self.0.pop_front();
        }
        self.0.retain(|earlier| earlier.xid != latest.xid);
        self.0.push_back(latest);
    }

    /// Reads a record whose key has been read up to the connection.
    pub(super) fn load(&mut self, mut key: Reader, value: &[u8]) -> Result<(), Unreadable> {
        self.0.push_back(Resolution { xid: key.xid()?, is_committed: Reader::value(value).flag()?, visit: 0 });
        Ok(())
    }

    /// Whether a branch that was prepared before this visit was committed.
    pub(super) fn was_committed(&self, xid: &Xid, visit: u64) -> Option<bool> {
        self.0.iter().find(|known| known.visit < visit && known.xid == *xid).map(|known| known.is_committed)
    }

    pub(super) fn erase(self, connection: &Text, changes: &mut Vec<Change>) {
        changes.extend(self.0.iter().map(|known| Change::Delete(key(connection, &known.xid))));
    }
}

fn key(connection: &Text, xid: &Xid) -> Bytes {
    Writer::key(Table::Resolved).text(connection).xid(xid).finish()
}
