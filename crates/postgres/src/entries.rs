//! Rows of the `entries` table.

use std::ops::Range;

use tokio_postgres::Row;
use towline_message::Millis;
use towline_store::{Place, Position};

use crate::connection::Connection;
use crate::error::{PostgresError, Result};

/// An entry without its message.
#[derive(Clone, Copy)]
pub(crate) struct Item {
    pub(crate) position: Position,
    pub(crate) message: i64,
    /// Zero for never.
    pub(crate) expiration: Millis,
    pub(crate) bytes: u32,
    pub(crate) redeliveries: u32,
    /// The message's checksum, [mixed](Self::mix) with the entry's place while it is in the table.
    pub(crate) checksum: u32,
}

impl Item {
    pub(crate) fn from_rows(rows: Vec<Row>) -> Result<Vec<Self>> {
        rows.iter().map(Self::from_row).collect()
    }

    pub(crate) fn from_row(row: &Row) -> Result<Self> {
        let number = |column| row.get::<_, i32>(column).cast_unsigned();
        Ok(Self {
            position: position(row.get("place"))?,
            message: row.get("message"),
            expiration: row.get("expiration"),
            bytes: number("bytes"),
            redeliveries: number("redeliveries"),
            checksum: number("checksum"),
        })
    }

    /// Mixes a place and the other columns into the checksum, or out again. So the checksum also tells of an entry that
    /// has been moved, that names another's message, or that would expire or be given up early.
    pub(crate) fn mix(&self, place: Place) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&place.list.0.to_be_bytes());
        hasher.update(&key(place.position));
        hasher.update(&self.expiration.to_be_bytes());
        hasher.update(&self.bytes.to_be_bytes());
        // The count stays outside the CRC, so that the database can exchange it for another.
        self.checksum ^ hasher.finalize() ^ self.redeliveries
    }

    /// The first entries of a shelf within a range.
    pub(crate) async fn first(
        connection: &mut Connection,
        shelf: i64,
        range: &Range<Position>,
        count: usize,
    ) -> Result<Vec<Self>> {
        let sql = "SELECT * FROM entries WHERE shelf = $1 AND place >= $2 AND place < $3 ORDER BY place LIMIT $4";
        let (start, end) = (key(range.start), key(range.end));
        Self::from_rows(connection.query(sql, &[&shelf, &&start[..], &&end[..], &(count as i64)]).await?)
    }
}

/// A position as the column `place` has it. An index scan over two numbers would not stop at the end of a range.
pub(crate) fn key(position: Position) -> [u8; 16] {
    (u128::from(position.rank) << 64 | u128::from(position.sequence)).to_be_bytes()
}

pub(crate) fn position(key: &[u8]) -> Result<Position> {
    let key = key.try_into().map_err(|_| PostgresError::Damaged("an entry's place is not of 16 bytes".into()))?;
    let number = u128::from_be_bytes(key);
    Ok(Position { rank: (number >> 64) as u64, sequence: number as u64 })
}

/// Keys as an array parameter.
pub(crate) fn slices(keys: &[[u8; 16]]) -> Vec<&[u8]> {
    keys.iter().map(|key| &key[..]).collect()
}
