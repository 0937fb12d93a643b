//! The arguments of one call of the schema's function `apply`.

use std::time::Duration;

use tokio_postgres::Row;
use towline_store::{Place, Position};

use crate::connection::Connection;
use crate::entries::{Item, key, slices};
use crate::error::Result;
use crate::pending::{Edit, Pending};
use crate::reading::record_checksum;
use crate::shelves::Shelves;

/// Messages beyond this size go ahead in steps of their own, since a parameter cannot exceed 1 GB.
const STEP_BYTES: usize = 16 << 20;
/// About what a row takes besides its contents, in its table and its index.
const ROW_BYTES: u64 = 100;

/// Each group of fields is one table, by column.
#[derive(Default)]
pub(crate) struct Step<'a> {
    message_ids: Vec<i64>,
    message_bodies: Vec<&'a [u8]>,

    discarded: Vec<i64>,

    opened: Vec<i64>,
    opened_lists: Vec<i64>,
    opened_volatile: Vec<bool>,

    gone_shelves: Vec<i64>,
    gone_places: Vec<[u8; 16]>,

    new_shelves: Vec<i64>,
    new_messages: Vec<i64>,
    new_expirations: Vec<i64>,
    new_bytes: Vec<i32>,
    new_redeliveries: Vec<i32>,
    new_checksums: Vec<i32>,
    new_shared: Vec<bool>,
    new_places: Vec<[u8; 16]>,

    recounted_shelves: Vec<i64>,
    recounted_places: Vec<[u8; 16]>,
    recounts: Vec<i32>,

    put_keys: Vec<&'a [u8]>,
    put_values: Vec<&'a [u8]>,
    put_checksums: Vec<i32>,

    deleted_keys: Vec<&'a [u8]>,
}

impl<'a> Step<'a> {
    /// The steps of one transaction, of which there is mostly one, and none if nothing changes.
    ///
    /// No stored entry has a sequence above `last_sequence`, which spares new entries the search for one to replace.
    pub(crate) fn plan(pending: &'a Pending, shelves: &mut Shelves, last_sequence: &mut u64) -> Vec<Self> {
        let mut step = Self::default();
        pending.cleared.iter().for_each(|&list| shelves.discard(list, &mut step.discarded));
        let index_of = |item: &Item| usize::try_from(item.message - pending.first_message).ok();
        let mut holders = vec![0_u32; pending.messages.len()];
        for (place, edit) in &pending.edits {
            if let Edit::Set { item, .. } = edit
                && let Some(index) = index_of(item)
            {
                holders[index] += 1;
            }
            if place.position.sequence <= *last_sequence {
                shelves.of(place.list).for_each(|(shelf, _)| step.edit_stored(shelf.id, place.position, edit));
            }
        }
        for (&place, edit) in &pending.edits {
            if let &Edit::Set { ref item, volatile } = edit {
                let shelf = step.shelf_for(shelves, place, volatile);
                step.insert(shelf, place, item, index_of(item).is_none_or(|index| holders[index] > 1));
                *last_sequence = place.position.sequence.max(*last_sequence);
            }
        }
        pending.records.iter().for_each(|(key, value)| step.edit_record(key, value.as_deref()));

        let (mut steps, mut bytes) = (Vec::new(), 0);
        let numbered = (pending.first_message..).zip(&pending.messages);
        for ((id, range), _) in numbered.zip(holders).filter(|&(_, holders)| holders > 0) {
            if bytes > 0 && bytes + range.len() > STEP_BYTES {
                let (message_ids, message_bodies) = (step.message_ids.split_off(0), step.message_bodies.split_off(0));
                steps.push(Self { message_ids, message_bodies, ..Self::default() });
                bytes = 0;
            }
            step.message_ids.push(id);
            step.message_bodies.push(&pending.bodies[range.clone()]);
            bytes += range.len();
        }
        if step.replaced_rows() + step.new_shelves.len() > 0 {
            steps.push(step);
        }
        steps
    }

    /// Removes entries of a discarded shelf.
    pub(crate) fn purge(shelf: i64, items: &[Item]) -> Self {
        let mut step = Self::default();
        items.iter().for_each(|item| step.edit_stored(shelf, item.position, &Edit::Remove));
        step
    }

    /// The stored size of the entries that it makes.
    pub(crate) fn added_bytes(&self) -> u64 {
        self.new_bytes.iter().map(|bytes| u64::from(bytes.cast_unsigned())).sum()
    }

    /// About how much garbage it leaves, besides messages.
    pub(crate) fn garbage_bytes(&self) -> u64 {
        (self.replaced_rows() as u64 + 2) * ROW_BYTES
    }

    /// How long a slow server may need for it: at 10 MB and 10,000 rows a second.
    pub(crate) fn may_take(&self) -> Duration {
        let bytes: usize = self.message_bodies.iter().map(|body| body.len()).sum();
        Duration::from_micros((bytes / 10 + (self.replaced_rows() + self.new_shelves.len()) * 100) as u64)
    }

    /// Returns the shelves that changed.
    #[rustfmt::skip]
    pub(crate) async fn apply(&self, connection: &mut Connection, epoch: i64, number: i64) -> Result<Vec<Row>> {
        let sql = "SELECT * FROM apply($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18,
            $19, $20, $21, $22, $23, $24, $25)";
        connection.query(sql, &[
            &epoch, &number,
            &self.message_ids, &self.message_bodies,
            &self.discarded, &self.opened, &self.opened_lists, &self.opened_volatile,
            &self.gone_shelves, &slices(&self.gone_places),
            &self.new_shelves, &self.new_messages, &self.new_expirations, &self.new_bytes,
            &self.new_redeliveries, &self.new_checksums, &self.new_shared, &slices(&self.new_places),
            &self.recounted_shelves, &slices(&self.recounted_places), &self.recounts,
            &self.put_keys, &self.put_values, &self.put_checksums, &self.deleted_keys,
        ]).await
    }

    fn replaced_rows(&self) -> usize {
        let records = self.put_keys.len() + self.deleted_keys.len();
        self.discarded.len() + self.gone_shelves.len() + self.recounts.len() + records
    }

    fn edit_stored(&mut self, shelf: i64, position: Position, edit: &Edit) {
        if let Edit::Recount(count) = edit {
            self.recounted_shelves.push(shelf);
            self.recounted_places.push(key(position));
            self.recounts.push(count.cast_signed());
        } else {
            self.gone_shelves.push(shelf);
            self.gone_places.push(key(position));
        }
    }

    fn shelf_for(&mut self, shelves: &mut Shelves, place: Place, volatile: bool) -> i64 {
        let (shelf, is_new) = shelves.open(place.list, volatile);
        if is_new {
            self.opened.push(shelf);
            self.opened_lists.push(place.list.0.cast_signed());
            self.opened_volatile.push(volatile);
        }
        shelf
    }

    fn insert(&mut self, shelf: i64, place: Place, item: &Item, is_shared: bool) {
        self.new_shelves.push(shelf);
        self.new_messages.push(item.message);
        self.new_expirations.push(item.expiration);
        self.new_bytes.push(item.bytes.cast_signed());
        self.new_redeliveries.push(item.redeliveries.cast_signed());
        self.new_checksums.push(item.mix(place).cast_signed());
        self.new_shared.push(is_shared);
        self.new_places.push(key(place.position));
    }

    fn edit_record(&mut self, key: &'a [u8], value: Option<&'a [u8]>) {
        let Some(value) = value else { return self.deleted_keys.push(key) };
        self.put_keys.push(key);
        self.put_values.push(value);
        self.put_checksums.push(record_checksum(key, value));
    }
}
