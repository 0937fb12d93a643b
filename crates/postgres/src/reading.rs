//! The store's reading methods, for the holder and for a snapshot alike.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use towline_message::Message;
use towline_store::{Entry, ListSummary, MessageDecoder, Page, Place, Position, Query};

use crate::connection::Connection;
use crate::entries::{Item, key, position, slices};
use crate::error::{DamagedRow, Result};
use crate::expired;
use crate::shelves::{Shelf, Shelves};

/// The most entries, and about the most bytes, that one round trip fetches.
const TRIP_ENTRIES: usize = 2048;
const TRIP_BYTES: usize = 8 << 20;

pub(crate) async fn page(connection: &mut Connection, shelves: &Shelves, query: &Query) -> Result<Page> {
    let shelves: Vec<_> = shelves.of(query.list).map(|(shelf, _)| shelf).collect();
    let mut page = Page { end: query.range.end, ..Page::default() };
    let (mut rest, mut memory_bytes) = (query.range.clone(), 0);
    let mut decoder = MessageDecoder::default();
    'filling: while !rest.is_empty() {
        let wanted_bytes = (query.max_bytes - memory_bytes).min(TRIP_BYTES);
        let (items, is_all) = choose(connection, &shelves, query, &rest, wanted_bytes).await?;
        let Some(last) = items.last() else { break };
        rest.start = if is_all { rest.end } else { last.position.next() };

        let sql = "SELECT (SELECT body FROM messages WHERE id = wanted) FROM unnest($1::bigint[]) wanted";
        let bodies = connection.query(sql, &[&items.iter().map(|item| item.message).collect::<Vec<_>>()]).await?;
        for (item @ &Item { position, redeliveries, .. }, row) in items.iter().zip(&bodies) {
            let checksum = item.mix(Place { list: query.list, position });
            let body = row.get::<_, Option<&[u8]>>(0).filter(|body| crc32fast::hash(body) == checksum);
            let Some(message) = body.and_then(|body| decoder.decode(body)) else {
                let (id, sequence, list) = (item.message, position.sequence, query.list.0);
                tracing::error!(
                    "message {id} in PostgreSQL is damaged; entry {sequence} of list {list} is not delivered"
                );
                page.damaged.push(position);
                continue;
            };
            memory_bytes += message.memory_bytes();
            page.entries.push(Entry { position, redeliveries, message: Arc::new(message) });
            if memory_bytes >= query.max_bytes {
                if !is_all || position != last.position {
                    page.end = position.next();
                }
                break 'filling;
            }
        }
    }
    if let Some(now) = query.expired_by {
        let (covered, is_partial) = (query.range.start..page.end, page.end != query.range.end);
        for shelf in &shelves {
            let next = expired::next_expiration(connection, shelf.id, &covered, now, is_partial).await?;
            page.next_expiration = page.next_expiration.into_iter().chain(next).min();
        }
    }
    Ok(page)
}

/// The first entries of `rest` that the query wants, to about `wanted_bytes`, and whether those are all that it has.
async fn choose(
    connection: &mut Connection,
    shelves: &[Shelf],
    query: &Query,
    rest: &Range<Position>,
    wanted_bytes: usize,
) -> Result<(Vec<Item>, bool)> {
    let usual_bytes = shelves.iter().map(|shelf| shelf.bytes / shelf.entries).min().unwrap_or(0) as usize;
    let count = (wanted_bytes / (size_of::<Message>() / 2 + usual_bytes) + 1).min(TRIP_ENTRIES);
    let mut items = Vec::new();
    for shelf in shelves {
        // One more tells whether any is left.
        items.extend(match query.expired_by {
            Some(now) => expired::first(connection, shelf.id, rest, now, count + 1).await?,
            None => Item::first(connection, shelf.id, rest, count + 1).await?,
        });
    }
    items.sort_by_key(|item| item.position);
    // A message takes at least this much memory, so one trip mostly fills the page.
    let sizes = items.iter().take(count).map(|item| item.bytes as usize + size_of::<Message>() / 2);
    let totals = sizes.scan(0, |total, bytes| Some(std::mem::replace(total, *total + bytes)));
    let chosen = totals.take_while(|&before| before <= wanted_bytes).count();
    let is_all = chosen == items.len();
    items.truncate(chosen);
    Ok((items, is_all))
}

/// The entries that exist at these places, each with whether it is volatile.
pub(crate) async fn find(
    connection: &mut Connection,
    shelves: &Shelves,
    places: &[Place],
) -> Result<HashMap<Place, (Item, bool)>> {
    let on_shelves = |&place: &Place| shelves.of(place.list).map(move |(shelf, volatile)| (place, shelf.id, volatile));
    let wanted: Vec<_> = places.iter().flat_map(on_shelves).collect();
    let (ids, keys): (Vec<_>, Vec<_>) = wanted.iter().map(|&(place, id, _)| (id, key(place.position))).unzip();
    let sql = "
        SELECT found.*, wanted.number
        FROM unnest($1::bigint[], $2::bytea[]) WITH ORDINALITY wanted (shelf, place, number),
            LATERAL (SELECT * FROM entries WHERE shelf = wanted.shelf AND place = wanted.place OFFSET 0) found";
    let rows = connection.query(sql, &[&ids, &slices(&keys)]).await?;
    let found = rows.iter().map(|row| {
        let ((place, _, volatile), item) = (wanted[row.get::<_, i64>("number") as usize - 1], Item::from_row(row)?);
        Ok((place, (Item { checksum: item.mix(place), ..item }, volatile)))
    });
    found.collect()
}

/// Takes three index probes for each shelf, however many entries it has.
pub(crate) async fn lists(connection: &mut Connection, shelves: &Shelves) -> Result<Vec<ListSummary>> {
    let sql = "
        SELECT
            (SELECT place FROM entries WHERE shelf = id AND place < $2 ORDER BY place DESC LIMIT 1),
            (SELECT place FROM entries WHERE shelf = id AND substr(place, 1, 8) <> int8send(0)
                ORDER BY substr(place, 9) DESC LIMIT 1),
            (SELECT expiration FROM entries WHERE shelf = id AND expiration > 0 ORDER BY expiration LIMIT 1)
        FROM unnest($1::bigint[]) id";
    let ids: Vec<_> = shelves.all().map(|(_, shelf)| shelf.id).collect();
    let rows = connection.query(sql, &[&ids, &&key(Position { rank: 1, sequence: 0 })[..]]).await?;
    let mut lists = BTreeMap::new();
    for ((list, shelf), row) in shelves.all().zip(rows) {
        let empty = ListSummary { list, entries: 0, bytes: 0, last_sequence: 0, next_expiration: None };
        let summary = lists.entry(list).or_insert(empty);
        summary.entries += shelf.entries;
        summary.bytes += shelf.bytes;
        for last in [0, 1].into_iter().filter_map(|column| row.get(column)) {
            summary.last_sequence = summary.last_sequence.max(position(last)?.sequence);
        }
        summary.next_expiration = summary.next_expiration.into_iter().chain(row.get::<_, Option<_>>(2)).min();
    }
    Ok(lists.into_values().collect())
}

#[derive(Default)]
pub(crate) struct Records {
    /// In order of key.
    pub(crate) sound: Vec<(Bytes, Bytes)>,
    pub(crate) damaged: Vec<DamagedRow>,
}

pub(crate) async fn records(connection: &mut Connection, prefix: &[u8]) -> Result<Records> {
    // A record with a wrong digest could be neither replaced nor deleted.
    let sql = "
        SELECT key, value, checksum, digest = sha256(key) FROM records WHERE substr(key, 1, length($1::bytea)) = $1";
    let mut records = Records::default();
    for row in connection.query(sql, &[&prefix]).await? {
        let (key, value): (&[u8], &[u8]) = (row.get(0), row.get(1));
        if record_checksum(key, value) == row.get::<_, i32>(2) && row.get::<_, bool>(3) {
            records.sound.push((Bytes::copy_from_slice(key), Bytes::copy_from_slice(value)));
        } else {
            records.damaged.push(DamagedRow::Record(Bytes::copy_from_slice(key)));
        }
    }
    records.sound.sort_unstable();
    Ok(records)
}

pub(crate) fn record_checksum(key: &[u8], value: &[u8]) -> i32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().cast_signed()
}
