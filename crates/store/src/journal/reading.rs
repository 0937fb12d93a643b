//! Answers a query: picks entries from the index, then reads and verifies their messages.

use std::sync::Arc;

use bytes::Bytes;
use towline_message::{Message, Millis};
use tracing::error;

use super::error::Result;
use super::log::{BUFFER_BYTES, Log};
use super::page::{Item, earliest};
use super::record::Kind;
use super::state::State;
use crate::encoding::Decoder;
use crate::{Disk, Entry, Page, Place, Position, Query};

/// Reading this much that is not wanted costs about as much as one more system call.
const MAX_GAP_BYTES: u64 = 4 << 10;

#[derive(Default)]
pub(super) struct Reader {
    decoder: Decoder,
    /// The log from `window_start` on, as read for the current run of messages.
    window: Vec<u8>,
    window_start: u64,
}

impl Reader {
    pub(super) fn read(&mut self, state: &mut State<impl Disk>, query: &Query) -> Result<Page> {
        let Query { list, ref range, expired_by, max_bytes } = *query;
        let is_wanted = |expiration: Option<Millis>| expired_by.is_none_or(|now| expiration.is_some_and(|at| at < now));
        let mut page = Page { end: range.end, ..Page::default() };
        let mut memory_bytes = 0;
        let mut full_at = None;
        let start = Place { list, position: range.start };
        let mut next = state.index.directory.key_at(start).or_else(|| state.index.directory.key_after(start));
        while let Some(key) = next.filter(|key| key.position < range.end) {
            let directory = &mut state.index.directory;
            next = directory.key_after(key);
            if let Some(stored) = &directory.pages()[&key].stored
                && !is_wanted(stored.all.next_expiration())
                && full_at.is_none()
                && range.start <= key.position
                && next.map_or(Position::END, |next| next.position) <= range.end
            {
                page.next_expiration = earliest(page.next_expiration, stored.all.next_expiration());
                continue;
            }
            let resident = directory.load(&mut state.log, key)?;
            let [first, end] = [range.start, range.end].map(|at| resident.search(at).unwrap_or_else(|index| index));
            let mut items = resident.items.range(first..end.max(first));
            let mut run_left = 0;
            while let Some(item) = items.next() {
                if let Some(end) = full_at {
                    state.trim(0)?;
                    return Ok(Page { end, ..page });
                }
                if !is_wanted(item.expires()) {
                    page.next_expiration = earliest(page.next_expiration, item.expires());
                    continue;
                }
                if run_left == 0 {
                    let following = items.clone().filter(|item| is_wanted(item.expires()));
                    run_left = self.read_run(&mut state.log, item, following, max_bytes - memory_bytes)?;
                }
                run_left -= 1;
                if let Some(message) = self.message(&mut state.log, item)? {
                    memory_bytes += message.memory_bytes();
                    let Item { position, redeliveries, .. } = *item;
                    page.entries.push(Entry { position, redeliveries, message: Arc::new(message) });
                    full_at = (memory_bytes >= max_bytes).then(|| position.next());
                } else {
                    let damage = state.log.segments.damaged(item.address, "a message cannot be read back");
                    error!("{damage}; entry {} of list {} is not delivered", item.position.sequence, list.0);
                    page.damaged.push(item.position);
                }
            }
            state.trim(0)?;
        }
        Ok(page)
    }

    /// Reads `first` together with as many of the following messages as lie close behind it, and returns their number.
    fn read_run<'a>(
        &mut self,
        log: &mut Log<impl Disk>,
        first: &Item,
        following: impl Iterator<Item = &'a Item>,
        wanted_bytes: usize,
    ) -> Result<usize> {
        if is_large(first) {
            return Ok(1);
        }
        let (start, mut end) = (first.address, first.extent().end());
        let limit = log.segments.unbroken_end(start, start + BUFFER_BYTES as u64);
        let (mut count, mut bytes) = (1, first.bytes as usize);
        for item in following {
            let is_close = (end..=end + MAX_GAP_BYTES).contains(&item.address) && item.extent().end() <= limit;
            if !is_close || bytes >= wanted_bytes {
                break;
            }
            (end, count, bytes) = (item.extent().end(), count + 1, bytes + item.bytes as usize);
        }
        let length = (end - start) as usize;
        if self.window.len() < length {
            self.window = vec![0; length.next_power_of_two()];
        }
        self.window_start = start;
        log.read(start, &mut self.window[..length])?;
        Ok(count)
    }

    /// A small message is copied out of the window, so that it keeps no memory alive but its own.
    fn message(&mut self, log: &mut Log<impl Disk>, item: &Item) -> Result<Option<Message>> {
        let large = is_large(item).then(|| log.fetch(item.extent()).map(Bytes::from)).transpose()?;
        let record = match &large {
            Some(record) => record,
            None => &self.window[(item.address - self.window_start) as usize..][..item.bytes as usize],
        };
        let keep =
            |payload: &[u8]| large.as_ref().map_or_else(|| Bytes::copy_from_slice(payload), |it| it.slice_ref(payload));
        let verified = log.salt.verify(record, item.address, Kind::Message);
        Ok(verified.and_then(|(_, payload)| self.decoder.decode(payload, keep).ok()))
    }
}

fn is_large(item: &Item) -> bool {
    item.bytes as usize > BUFFER_BYTES
}
