//! Goes through a store, and meets each message once however many entries hold it.
//!
//! A store does not say which entries share a message, and memory could not hold the answer. So a first pass sorts the
//! entries by their message's digest, and then by the first entry with that digest. A second reads only those.

use std::collections::VecDeque;
use std::sync::Arc;

use ring::digest::{Context, SHA256};
use towline_message::Message;

use super::format::MAX_HOLDERS;
use super::{Damage, Holders, Part, Progress};
use crate::sorter::{Sorted, Sorter};
use crate::{Entry, Error, List, ListSummary, Page, Place, Position, Query, Store, encoding};

const PAGE_BYTES: usize = 1 << 20;
const PLACE_BYTES: usize = 24;

/// What it sorts by, which is a digest or a place; then an entry's place and redeliveries. Numbers are big-endian.
type Key = [u8; KEY_BYTES];
type Group = [u8; PLACE_BYTES];
const KEY_BYTES: usize = 2 * PLACE_BYTES + size_of::<u32>();

/// Visits every entry of every list, or the damage in its stead.
pub(super) fn each_entry<E: From<Error>>(
    store: &mut dyn Store,
    mut visit: impl FnMut(Result<(Place, &Entry), Damage>) -> Result<(), E>,
) -> Result<(), E> {
    let mut progress = Progress::new("checking");
    for ListSummary { list, entries, .. } in store.lists()? {
        let (mut from, mut unseen) = (Position::START, entries);
        while from < Position::END {
            let page = read_from(store, Place { list, position: from })?;
            for entry in &page.entries {
                progress.pass(&entry.message);
                visit(Ok((Place { list, position: entry.position }, entry)))?;
            }
            page.damaged.iter().try_for_each(|&position| visit(Err(Damage::Message(Place { list, position }))))?;
            (from, unseen) = (page.end, unseen.saturating_sub((page.entries.len() + page.damaged.len()) as u64));
        }
        if unseen > 0 {
            visit(Err(Damage::Shortfall(list, unseen)))?;
        }
    }
    Ok(())
}

fn read_from(store: &mut dyn Store, Place { list, position }: Place) -> Result<Page, Error> {
    store.read(&Query { list, range: position..Position::END, expired_by: None, max_bytes: PAGE_BYTES })
}

/// Every sound entry, in order of the first entry that holds the same message.
pub(super) struct Census(Sorted<KEY_BYTES>);

impl Census {
    pub(super) fn take<E: From<Error>>(
        store: &mut dyn Store,
        mut damaged: impl FnMut(Damage) -> Result<(), E>,
    ) -> Result<Self, E> {
        let (mut by_digest, mut head) = (Sorter::new(), Vec::new());
        each_entry(store, |found| match found {
            Ok((place, entry)) => {
                Ok(by_digest.push(key(digest(&entry.message, &mut head), place, entry.redeliveries))?)
            }
            Err(damage) => damaged(damage),
        })?;
        let (mut by_digest, mut by_first) = (by_digest.finish()?, Sorter::new());
        while let Some((_, holders)) = next_group(&mut by_digest)? {
            let first = encode_place(holders[0].0);
            holders.into_iter().try_for_each(|(place, redeliveries)| by_first.push(key(first, place, redeliveries)))?;
        }
        Ok(Self(by_first.finish()?))
    }

    pub(super) fn each_part<E: From<Error>>(
        mut self,
        store: &mut dyn Store,
        mut visit: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<(), E> {
        store.records(b"")?.into_iter().try_for_each(|(key, value)| visit(Part::Record { key, value }))?;
        let (mut cursor, mut progress) = (Cursor { list: List(0), ahead: VecDeque::new() }, Progress::new("copying"));
        while let Some((first, holders)) = next_group(&mut self.0)? {
            let message = cursor.message_at(store, decode_place(&first))?;
            progress.pass(&message);
            visit(Part::Message { message, holders })?;
        }
        Ok(())
    }
}

/// Reads entries in rising order, a page at a time.
struct Cursor {
    list: List,
    ahead: VecDeque<Entry>,
}

impl Cursor {
    fn message_at(&mut self, store: &mut dyn Store, place: Place) -> Result<Arc<Message>, Error> {
        if self.list != place.list || self.ahead.back().is_none_or(|last| last.position < place.position) {
            self.ahead.clear();
            (self.list, self.ahead) = (place.list, read_from(store, place)?.entries.into());
        }
        self.ahead.drain(..self.ahead.partition_point(|entry| entry.position < place.position));
        let found = self.ahead.pop_front().filter(|entry| entry.position == place.position);
        found.map(|entry| entry.message).ok_or_else(|| Error::Failed("a message changed between two readings".into()))
    }
}

/// Takes the next keys that start alike.
fn next_group(keys: &mut Sorted<KEY_BYTES>) -> Result<Option<(Group, Holders)>, Error> {
    let Some(&group) = keys.peek().and_then(|key| key.first_chunk()) else { return Ok(None) };
    let mut holders = Holders::new();
    while holders.len() < MAX_HOLDERS
        && keys.peek().is_some_and(|key| key.starts_with(&group))
        && let Some([key @ .., a, b, c, d]) = keys.pop()?
    {
        holders.push((decode_place(&key[PLACE_BYTES..]), u32::from_be_bytes([a, b, c, d])));
    }
    Ok(Some((group, holders)))
}

/// Senders choose the bytes, so only a cryptographic hash keeps one message from passing for another.
fn digest(message: &Message, head: &mut Vec<u8>) -> Group {
    let mut hash = Context::new(&SHA256);
    encoding::encode(message, head).into_iter().for_each(|part| hash.update(part));
    *hash.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes")
}

fn key(group: Group, place: Place, redeliveries: u32) -> Key {
    let mut key = [0; KEY_BYTES];
    key[..PLACE_BYTES].copy_from_slice(&group);
    key[PLACE_BYTES..2 * PLACE_BYTES].copy_from_slice(&encode_place(place));
    key[2 * PLACE_BYTES..].copy_from_slice(&redeliveries.to_be_bytes());
    key
}

fn encode_place(Place { list, position }: Place) -> Group {
    let mut bytes = [0; PLACE_BYTES];
    bytes.copy_from_slice([list.0, position.rank, position.sequence].map(u64::to_be_bytes).as_flattened());
    bytes
}

fn decode_place(bytes: &[u8]) -> Place {
    let [list, rank, sequence] = std::array::from_fn(|index| u64::from_be_bytes(bytes.as_chunks().0[index]));
    Place { list: List(list), position: Position { rank, sequence } }
}
