//! Finds expired entries. Each question has two indexes that could answer it, and either is ruinous for some backlog.

use std::ops::Range;

use towline_message::Millis;
use towline_store::Position;

use crate::connection::Connection;
use crate::entries::{Item, key};
use crate::error::Result;

/// Up to this many expired entries are found by their expiration, and sorted. More are met soon enough by walking.
const FEW: usize = 4096;

/// The first entries of a shelf, within a range, that have expired by `now`.
pub(crate) async fn first(
    connection: &mut Connection,
    shelf: i64,
    range: &Range<Position>,
    now: Millis,
    count: usize,
) -> Result<Vec<Item>> {
    let (start, end) = (key(range.start), key(range.end));
    let mut fetch = async |sql, count: usize| {
        Item::from_rows(connection.query(sql, &[&shelf, &&start[..], &&end[..], &now, &(count as i64)]).await?)
    };
    let by_expiration = "
        SELECT * FROM entries
        WHERE shelf = $1 AND (place >= $2 AND place < $3) IS TRUE AND expiration > 0 AND expiration < $4
        ORDER BY expiration LIMIT $5";
    let by_place = "
        SELECT * FROM entries
        WHERE shelf = $1 AND place >= $2 AND place < $3 AND expiration + 0 > 0 AND expiration + 0 < $4
        ORDER BY place LIMIT $5";
    let mut items = fetch(by_expiration, FEW).await?;
    if items.len() == FEW {
        return fetch(by_place, count).await;
    }
    items.sort_unstable_by_key(|item| item.position);
    items.truncate(count);
    Ok(items)
}

/// The earliest expiration, from `now` on, within a range. It is walked if it `is_partial`, and so likely to be short.
pub(crate) async fn next_expiration(
    connection: &mut Connection,
    shelf: i64,
    range: &Range<Position>,
    now: Millis,
    is_partial: bool,
) -> Result<Option<Millis>> {
    let by_expiration = "
        SELECT expiration FROM entries
        WHERE shelf = $1 AND (place >= $2 AND place < $3) IS TRUE AND expiration > 0 AND expiration >= $4
        ORDER BY expiration LIMIT 1";
    let by_place = "
        SELECT min(expiration)
        FROM (SELECT expiration FROM entries WHERE shelf = $1 AND place >= $2 AND place < $3 ORDER BY place OFFSET 0) e
        WHERE expiration > 0 AND expiration >= $4";
    let (sql, start, end) = (if is_partial { by_place } else { by_expiration }, key(range.start), key(range.end));
    let rows = connection.query(sql, &[&shelf, &&start[..], &&end[..], &now]).await?;
    Ok(rows.first().and_then(|row| row.get(0)))
}
