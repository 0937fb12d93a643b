//! Finds one page of the messages that a scan selects, in the store and in memory.

use std::ops::Range;

use towline_store::{Entry, Error, List, Position};

use super::{Committer, PAGE_BYTES};
use crate::operator::{MessageKey, Scan};
use crate::schedule::Sheet;

/// How many of the messages that only memory has are looked at for one page.
const UNSTORED_PER_PAGE: usize = 1000;
/// What a read counts for even if it finds nothing, so that a long list of keys takes several pages.
const READ_BYTES: usize = PAGE_BYTES / 64;

pub(super) struct Hit {
    pub(super) key: MessageKey,
    pub(super) list: List,
    pub(super) entry: Entry,
    pub(super) is_stored: bool,
}

impl Committer {
    /// Also returns the scan's horizon, and the key at which the next page starts, if there is one.
    pub(super) fn search(&mut self, scan: &Scan) -> Result<(Vec<Hit>, u64, Option<MessageKey>), Error> {
        let safe = self.horizon();
        let (mut at, horizon) =
            scan.from.map_or((MessageKey::default(), safe), |from| (from.at, from.horizon.min(safe)));
        let (mut hits, mut spent) = (Vec::new(), 0);
        while let Some(list) = scan.list(at.part) {
            let Some(range) = scan.range_from(at, list) else {
                at = MessageKey { part: at.part + 1, position: Position::START };
                continue;
            };
            if spent >= PAGE_BYTES {
                return Ok((hits, horizon, Some(at)));
            }
            spent += READ_BYTES;
            let (entries, end) = self.entries_in(scan, list, range)?;
            at.position = end;
            for (entry, is_stored) in entries {
                let key = MessageKey { part: at.part, position: entry.position };
                spent += entry.message.memory_bytes();
                if entry.position.sequence >= horizon {
                    // So is the rest of its rank, which producers may lengthen faster than it can be read.
                    at.position = at.position.max(entry.position.next_rank());
                } else if scan.has_key(key, list) && scan.selects(&entry.message, entry.redeliveries) {
                    if hits.len() == scan.limit {
                        return Ok((hits, horizon, Some(key)));
                    }
                    hits.push(Hit { key, list, entry, is_stored });
                }
            }
        }
        Ok((hits, horizon, None))
    }

    /// The first messages within `range`, each with whether it is stored, and up to where that is all of them.
    fn entries_in(
        &mut self,
        scan: &Scan,
        list: List,
        range: Range<Position>,
    ) -> Result<(Vec<(Entry, bool)>, Position), Error> {
        let page = self.read(list, range.clone(), PAGE_BYTES)?;
        let in_memory = scan.backlog.as_ref().map(|queue| queue.unstored_in(range.start..page.end, UNSTORED_PER_PAGE));
        let in_memory = in_memory.unwrap_or_default();
        let end = in_memory.get(UNSTORED_PER_PAGE - 1).map_or(page.end, |(last, _)| last.next());

        let stored = page.entries.into_iter().filter(|entry| entry.position < end).map(|entry| (entry, true));
        let unstored = in_memory.into_iter().map(|(position, waiting)| {
            (Entry { position, redeliveries: waiting.redeliveries, message: waiting.message }, false)
        });
        let mut entries = Vec::from_iter(stored.chain(unstored));
        entries.sort_by_key(|(entry, _)| entry.position);
        Ok((entries, end))
    }
}

impl Scan {
    fn list(&self, part: usize) -> Option<List> {
        match &self.backlog {
            Some(queue) => (part == 0).then_some(queue.list),
            None => Sheet::ALL.get(part).map(|sheet| sheet.list()),
        }
    }

    /// What to read next in the list that `at` is in.
    fn range_from(&self, at: MessageKey, list: List) -> Option<Range<Position>> {
        let range = match &self.keys {
            Some(keys) if list != Sheet::Repeating.list() => {
                let next = keys.range(at..).next().filter(|key| key.part == at.part)?;
                next.position..next.position.next()
            }
            Some(keys) if !keys.iter().any(|key| key.part == at.part) => return None,
            _ => at.position..Position::END,
        };
        (!range.is_empty()).then_some(range)
    }

    fn has_key(&self, key: MessageKey, list: List) -> bool {
        self.keys.as_ref().is_none_or(|keys| keys.contains(&lasting_key(key, list)))
    }
}

/// A job that repeats moves on each time, and keeps only its sequence.
pub(super) fn lasting_key(key: MessageKey, list: List) -> MessageKey {
    if list == Sheet::Repeating.list() {
        MessageKey { position: Position { rank: 0, ..key.position }, ..key }
    } else {
        key
    }
}
