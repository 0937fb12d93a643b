//! The `shelves` table, all of which is kept in memory too.

use std::collections::{BTreeMap, BTreeSet};

use tokio_postgres::Row;
use towline_store::List;

use crate::connection::Connection;
use crate::error::{DamagedRow, Result};

/// Holds either the lasting or the volatile entries of one list. Clearing a list, or forgetting volatile entries,
/// only discards shelves, so it takes the same time however much they hold.
#[derive(Clone, Copy)]
pub(crate) struct Shelf {
    pub(crate) id: i64,
    pub(crate) entries: u64,
    pub(crate) bytes: u64,
}

#[derive(Default)]
pub(crate) struct Shelves {
    /// By list, and by whether they are volatile.
    live: BTreeMap<(List, bool), Shelf>,
    /// Those whose entries are yet to be removed.
    pub(crate) discarded: BTreeSet<i64>,
    pub(crate) live_bytes: u64,
    last_id: i64,
}

impl Shelves {
    /// Fails if any is damaged.
    pub(crate) async fn fetch(connection: &mut Connection) -> Result<Vec<Row>> {
        let rows = connection.query("SELECT *, is_sound(shelves) FROM shelves", &[]).await?;
        match rows.iter().find(|row| !row.get::<_, bool>("is_sound")) {
            Some(row) => Err(DamagedRow::Shelf(row.get("id")).into()),
            None => Ok(rows),
        }
    }

    /// The shelves that outlast a take-over, and which of them are damaged. Those count as lasting, with whatever
    /// entries name them, unless a sound one has their place.
    pub(crate) async fn fetch_lasting(connection: &mut Connection) -> Result<(Self, Vec<DamagedRow>)> {
        let sql = "
            SELECT id, list, volatile, counted.* FROM shelves,
                LATERAL (SELECT count(*) entries, coalesce(sum(bytes), 0) bytes FROM entries WHERE shelf = id) counted
            WHERE NOT is_sound(shelves)";
        let damaged = connection.query(sql, &[]).await?;
        let sound = connection.query("SELECT * FROM shelves WHERE is_sound(shelves) AND NOT volatile", &[]).await?;
        let shelves = Self::from_rows(damaged.iter().chain(&sound));
        Ok((shelves, damaged.iter().map(|row| DamagedRow::Shelf(row.get("id"))).collect()))
    }

    pub(crate) fn from_rows<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut shelves = Self::default();
        rows.into_iter().for_each(|row| shelves.update(row));
        shelves
    }

    /// Takes on a row of the table. One with no entries is gone from there.
    pub(crate) fn update(&mut self, row: &Row) {
        // Removing an entry whose size is damaged can leave less than nothing.
        let number = |column| row.get::<_, i64>(column).max(0).cast_unsigned();
        let shelf = Shelf { id: row.get("id"), entries: number("entries"), bytes: number("bytes") };
        self.last_id = self.last_id.max(shelf.id);
        let Some(list) = row.get::<_, Option<i64>>("list") else {
            _ = if shelf.entries > 0 { self.discarded.insert(shelf.id) } else { self.discarded.remove(&shelf.id) };
            return;
        };
        let key = (List(list.cast_unsigned()), row.get("volatile"));
        let old = if shelf.entries > 0 { self.live.insert(key, shelf) } else { self.live.remove(&key) };
        self.live_bytes = self.live_bytes + shelf.bytes - old.map_or(0, |old| old.bytes);
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (List, Shelf)> {
        self.live.iter().map(|(&(list, _), &shelf)| (list, shelf))
    }

    /// A list's shelves, each with whether it is volatile.
    pub(crate) fn of(&self, list: List) -> impl Iterator<Item = (Shelf, bool)> {
        self.live.range((list, false)..=(list, true)).map(|(&(_, volatile), &shelf)| (shelf, volatile))
    }

    /// The shelf for an entry, and whether it is a new one.
    pub(crate) fn open(&mut self, list: List, volatile: bool) -> (i64, bool) {
        let new = Shelf { id: self.last_id + 1, entries: 0, bytes: 0 };
        let id = self.live.entry((list, volatile)).or_insert(new).id;
        self.last_id = self.last_id.max(id);
        (id, id == new.id)
    }

    pub(crate) fn discard(&mut self, list: List, ids: &mut Vec<i64>) {
        for shelf in [false, true].into_iter().filter_map(|volatile| self.live.remove(&(list, volatile))) {
            self.live_bytes -= shelf.bytes;
            self.discarded.insert(shelf.id);
            ids.push(shelf.id);
        }
    }
}
