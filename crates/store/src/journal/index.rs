//! The lists, as operations on their entries.

use std::mem;

use super::directory::Directory;
use super::error::Result;
use super::log::Log;
use super::page::{Item, Resident, earliest};
use crate::{Disk, List, ListSummary, Place, Position};

/// The entries of every list. Changes here are not logged, and keep the segments' weights up to date.
pub(super) struct Index {
    pub(super) directory: Directory,
}

impl Index {
    pub(super) fn get(&mut self, log: &mut Log<impl Disk>, place: Place) -> Result<Option<Item>> {
        let Some(key) = self.directory.key_at(place) else { return Ok(None) };
        let page = self.directory.load(log, key)?;
        Ok(page.search(place.position).ok().map(|index| page.items[index]))
    }

    /// Returns the item that this one replaces.
    pub(super) fn set(&mut self, log: &mut Log<impl Disk>, list: List, item: Item) -> Result<Option<Item>> {
        let (place, max_entries) = (Place { list, position: item.position }, self.directory.page_entries());
        let replaced = match self.directory.loaded_at(place).filter(|page| page.resident().items.len() < max_entries) {
            Some(page) => page.change(log, |page| page.set(item)),
            None => {
                let key = self.make_way(log, place)?;
                self.directory.change(log, key, |page| page.set(item))
            }
        };
        log.segments.claim(item.claim());
        self.directory.live_bytes += u64::from(item.bytes);
        Ok(replaced.inspect(|replaced| self.release(log, replaced)))
    }

    pub(super) fn remove(&mut self, log: &mut Log<impl Disk>, place: Place) -> Result<Option<Item>> {
        let Some(page) = self.directory.loaded_at(place) else {
            let Some(key) = self.directory.key_at(place) else { return Ok(None) };
            self.directory.load(log, key)?;
            return self.remove(log, place);
        };
        let (key, Ok(index)) = (page.key, page.resident().search(place.position)) else { return Ok(None) };
        let (removed, left) = page.change(log, |page| (page.items.remove(index), page.items.len()));
        if left == 0 {
            self.directory.remove_empty(key);
        } else if left <= self.directory.page_entries() / 4 && left.is_power_of_two() {
            self.merge(log, key, left)?;
        }
        Ok(removed.inspect(|removed| self.release(log, removed)))
    }

    /// Returns whether the list had entries.
    pub(super) fn clear(&mut self, log: &mut Log<impl Disk>, list: List) -> Result<bool> {
        let mut had_entries = false;
        while let Some(key) = self.directory.key_at(Place { list, position: Position::END }) {
            self.take_page(log, key)?.items.iter().for_each(|item| self.release(log, item));
            had_entries = true;
        }
        Ok(had_entries)
    }

    pub(super) fn summaries(&self) -> Vec<ListSummary> {
        let mut lists: Vec<ListSummary> = Vec::new();
        for (&Place { list, .. }, page) in self.directory.pages() {
            let sum = match lists.last_mut() {
                Some(sum) if sum.list == list => sum,
                _ => {
                    lists.push_mut(ListSummary { list, entries: 0, bytes: 0, last_sequence: 0, next_expiration: None })
                }
            };
            let page = page.summary();
            sum.entries += u64::from(page.entries);
            sum.bytes += page.bytes;
            sum.last_sequence = sum.last_sequence.max(page.last_sequence);
            sum.next_expiration = earliest(sum.next_expiration, page.next_expiration());
        }
        lists
    }

    fn release(&mut self, log: &mut Log<impl Disk>, item: &Item) {
        log.segments.release(item.claim());
        self.directory.live_bytes -= u64::from(item.bytes);
    }

    fn take_page(&mut self, log: &mut Log<impl Disk>, key: Place) -> Result<Resident> {
        self.directory.load(log, key)?;
        let page = self.directory.change(log, key, mem::take);
        self.directory.remove_empty(key);
        Ok(page)
    }

    /// Finds or makes a loaded page that holds `place` or has room for it.
    fn make_way(&mut self, log: &mut Log<impl Disk>, place: Place) -> Result<Place> {
        let max_entries = self.directory.page_entries();
        // Lists that fill side by side may evict each other's last pages. Reading one back for each append would thrash.
        let is_worth_loading =
            |key: &Place| !self.directory.pages()[key].is_left_behind(place.position, max_entries / 8);
        if let Some(key) = self.directory.key_at(place).filter(is_worth_loading) {
            let page = self.directory.load(log, key)?;
            let entries = page.items.len();
            match page.search(place.position) {
                Err(index) if entries >= max_entries && index < entries => {
                    // Splitting where the newcomer goes leaves full pages behind a run of arrivals.
                    self.split(log, key, index.max(entries / 2));
                    return self.make_way(log, place);
                }
                Err(_) if entries >= max_entries => {}
                _ => return Ok(key),
            }
        }
        // The place lies between pages. Were it always given a new one, falling positions would get a page each.
        let next = self.directory.key_after(place).filter(|next| self.directory.pages()[next].entries() < max_entries);
        let page = next.map(|next| self.take_page(log, next)).transpose()?;
        self.directory.insert_new(place, page);
        Ok(place)
    }

    fn split(&mut self, log: &mut Log<impl Disk>, key: Place, index: usize) {
        let upper = self.directory.change(log, key, |page| {
            let items = page.items.split_off(index);
            let encoded_bytes = (page.encoded_bytes + Item::MAX_BYTES).min(items.len() * Item::MAX_BYTES);
            Resident { items, encoded_bytes, used: 0 }
        });
        self.directory.insert_new(Place { position: upper.items[0].position, ..key }, Some(upper));
    }

    /// Joins a small page with a small neighbour, so that scattered survivors do not keep a page each.
    fn merge(&mut self, log: &mut Log<impl Disk>, key: Place, entries: usize) -> Result<()> {
        let directory = &self.directory;
        let fits = |other: &Place| entries + directory.pages()[other].entries() <= directory.page_entries() / 2;
        let other = directory.key_before(key).filter(fits).or_else(|| directory.key_after(key).filter(fits));
        let Some(other) = other else { return Ok(()) };
        let (lower, upper) = (key.min(other), self.take_page(log, key.max(other))?);
        self.directory.load(log, lower)?;
        self.directory.change(log, lower, |page| {
            page.items.extend(upper.items);
            page.encoded_bytes += upper.encoded_bytes + Item::MAX_BYTES;
        });
        Ok(())
    }
}
