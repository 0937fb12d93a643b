//! Knows every index page, and keeps a bounded number of them in memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use tracing::error;

use super::error::Result;
use super::loaded::{Loaded, Sizes};
use super::log::Log;
use super::options::JournalOptions;
use super::page::{IndexPage, Item, Resident, Stored, Summary, decode_items, encode_items};
use super::record::{Extent, HEADER_BYTES, Kind};
use crate::{Disk, Place};

/// How far the cache may grow so that each busy list keeps its first and last page in memory.
const MAX_CACHE_GROWTH: usize = 32;
/// The capacity up to which an emptied page's memory is kept for the next new page.
const MAX_SPARE_ITEMS: usize = 16;

/// A page's key is its list and a position at or before its first entry, and after every entry of the page before.
pub(super) struct Directory {
    pages: BTreeMap<Place, IndexPage>,
    resident: BTreeSet<Place>,
    lists: usize,
    options: JournalOptions,
    clock: u64,
    /// Spares a queue whose consumer keeps up an allocation for each message.
    spare: Option<Box<Resident>>,
    sizes: Sizes,
    /// The size of the messages, counted once for each entry.
    pub(super) live_bytes: u64,
    /// The pages that have been found damaged since the last checkpoint.
    pub(super) lost: Vec<LostPage>,
}

pub(super) struct LostPage {
    pub(super) key: Place,
    pub(super) extent: Extent,
    pub(super) entries: u32,
}

impl Directory {
    pub(super) fn new(options: JournalOptions) -> Self {
        Self {
            pages: BTreeMap::new(),
            resident: BTreeSet::new(),
            lists: 0,
            options,
            clock: 0,
            spare: None,
            sizes: Sizes::default(),
            live_bytes: 0,
            lost: Vec::new(),
        }
    }

    pub(super) fn pages(&self) -> &BTreeMap<Place, IndexPage> {
        &self.pages
    }

    pub(super) fn page_entries(&self) -> usize {
        self.options.page_entries
    }

    /// No less than it would take to write every page again, and a checkpoint's list of them.
    pub(super) fn log_bytes(&self) -> usize {
        self.sizes.log_bytes + self.pages.len() * Stored::MAX_BYTES
    }

    /// The page that holds `place`, if any does.
    pub(super) fn key_at(&self, place: Place) -> Option<Place> {
        self.pages.range(..=place).next_back().map(|(key, _)| *key).filter(|key| key.list == place.list)
    }

    /// The same page, if it is in memory.
    pub(super) fn loaded_at(&mut self, place: Place) -> Option<Loaded<'_>> {
        let (&key, page) = self.pages.range_mut(..=place).next_back().filter(|(key, _)| key.list == place.list)?;
        self.clock += 1;
        page.resident.as_mut()?.used = self.clock;
        Some(Loaded::new(key, page, &mut self.sizes))
    }

    /// The page of the same list with the last key before `place`.
    pub(super) fn key_before(&self, place: Place) -> Option<Place> {
        self.pages.range(..place).next_back().map(|(key, _)| *key).filter(|key| key.list == place.list)
    }

    /// The page of the same list with the first key after `place`.
    pub(super) fn key_after(&self, place: Place) -> Option<Place> {
        self.pages.range((Excluded(place), Unbounded)).next().map(|(key, _)| *key).filter(|key| key.list == place.list)
    }

    pub(super) fn insert(&mut self, key: Place, page: IndexPage) {
        self.lists += usize::from(self.is_alone(key));
        self.sizes.add(&page);
        if page.resident.is_some() {
            self.resident.insert(key);
        }
        self.pages.insert(key, page);
    }

    /// Adds a page that the caller is about to fill.
    pub(super) fn insert_new(&mut self, key: Place, items: Option<Resident>) {
        let mut resident = items.map(Box::new).or_else(|| self.spare.take()).unwrap_or_default();
        resident.items.reserve_exact(1);
        resident.used = self.clock;
        self.insert(key, IndexPage { stored: None, resident: Some(resident) });
    }

    pub(super) fn take(&mut self, key: Place) -> IndexPage {
        let page = self.pages.remove(&key).expect("keys come from the directory");
        self.lists -= usize::from(self.is_alone(key));
        self.sizes.subtract(&page);
        self.resident.remove(&key);
        page
    }

    /// Removes a page that [`change`](Self::change) has emptied.
    pub(super) fn remove_empty(&mut self, key: Place) {
        self.spare = self.take(key).resident.filter(|resident| resident.items.capacity() <= MAX_SPARE_ITEMS);
    }

    /// The entries of a page.
    pub(super) fn load(&mut self, log: &mut Log<impl Disk>, key: Place) -> Result<&Resident> {
        if !self.resident.contains(&key) {
            self.read_in(log, key)?;
        }
        self.clock += 1;
        let resident = self.pages.get_mut(&key).and_then(|page| page.resident.as_mut()).expect("it was just loaded");
        resident.used = self.clock;
        Ok(resident)
    }

    /// [Changes](Loaded::change) a page that has been loaded.
    pub(super) fn change<T>(
        &mut self,
        log: &mut Log<impl Disk>,
        key: Place,
        change: impl FnOnce(&mut Resident) -> T,
    ) -> T {
        let page = self.pages.get_mut(&key).expect("keys come from the directory");
        Loaded::new(key, page, &mut self.sizes).change(log, change)
    }

    /// Brings the cache within its bound, as far as that leaves `kept_bytes` of room in the log.
    pub(super) fn trim(&mut self, log: &mut Log<impl Disk>, kept_bytes: u64) -> Result<()> {
        let JournalOptions { cache_bytes, page_entries, .. } = self.options;
        let wanted_bytes = self.lists * 2 * page_entries * size_of::<Item>();
        let max_bytes = wanted_bytes.clamp(cache_bytes, cache_bytes.saturating_mul(MAX_CACHE_GROWTH));
        if self.sizes.memory_bytes <= max_bytes {
            return Ok(());
        }
        // Evicting a quarter at a time pays for the sort.
        let mut by_age: Vec<_> = self.resident.iter().copied().collect();
        by_age.sort_by_cached_key(|key| self.pages[key].resident.as_ref().map(|resident| resident.used));
        for key in by_age {
            if self.sizes.memory_bytes <= max_bytes - max_bytes / 4 {
                break;
            }
            if self.write_out(log, key, kept_bytes)? {
                self.update(key, |page| page.resident = None);
                self.resident.remove(&key);
            }
        }
        Ok(())
    }

    /// Writes every changed page to the log, and returns whether there was room.
    pub(super) fn write_all(&mut self, log: &mut Log<impl Disk>) -> Result<bool> {
        for key in self.resident.iter().copied().collect::<Vec<_>>() {
            if !self.write_out(log, key, 0)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_alone(&self, key: Place) -> bool {
        self.key_before(key).is_none() && self.key_after(key).is_none()
    }

    fn update<T>(&mut self, key: Place, update: impl FnOnce(&mut IndexPage) -> T) -> T {
        self.sizes.update(self.pages.get_mut(&key).expect("keys come from the directory"), update)
    }

    /// Returns whether the page now has a stored copy.
    fn write_out(&mut self, log: &mut Log<impl Disk>, key: Place, kept_bytes: u64) -> Result<bool> {
        self.update(key, |page| {
            let log_bytes = page.log_bytes();
            if let (None, Some(resident)) = (&page.stored, &mut page.resident)
                && log.room() >= kept_bytes + log_bytes as u64
            {
                let mut payload = Vec::with_capacity(log_bytes);
                encode_items(&resident.items, &mut payload);
                resident.encoded_bytes = payload.len();
                let stored = Stored::new(log.append(Kind::Page, &[&payload])?, &resident.items);
                log.segments.claim(stored.claim());
                page.stored = Some(stored);
            }
            Ok(page.stored.is_some())
        })
    }

    fn read_in(&mut self, log: &mut Log<impl Disk>, key: Place) -> Result<()> {
        let stored = self.pages[&key].stored.expect("a page that is not resident is stored");
        let record = log.fetch(stored.extent)?;
        let items = log.salt.verify(&record, stored.extent.address, Kind::Page).and_then(|(header, payload)| {
            let mut items = decode_items(payload, stored.extent.address).ok()?;
            if header.epoch != log.epoch() {
                items.retain(|item| !item.is_volatile);
            }
            (Summary::of(&items) == stored.all && self.is_in_order(key, &items)).then_some(items)
        });
        let is_damaged = items.is_none();
        let encoded_bytes = record.len().saturating_sub(HEADER_BYTES);
        let resident = Resident { items: items.unwrap_or_default(), encoded_bytes, used: 0 };
        self.update(key, |page| page.resident = Some(Box::new(resident)));
        self.resident.insert(key);
        if is_damaged {
            self.stand_in(log, key, stored);
        }
        Ok(())
    }

    /// Whether the items ascend from the page's key, and end before the next page's.
    fn is_in_order(&self, key: Place, items: &VecDeque<Item>) -> bool {
        let positions = items.iter().map(|item| item.position).chain(self.key_after(key).map(|next| next.position));
        items.front().is_some_and(|first| key.position <= first.position) && positions.is_sorted_by(|a, b| a < b)
    }

    /// Replaces a damaged page's entries with one whose "message" is that page, so that reads report it and the list
    /// goes on working. The lost entries' claims are never released, which keeps their messages for salvage.
    fn stand_in(&mut self, log: &mut Log<impl Disk>, key: Place, stored: Stored) {
        let Stored { extent, all, lasting, .. } = stored;
        let damage = log.segments.damaged(extent.address, "an index page is unreadable");
        error!("{damage}; {} messages of list {} cannot be delivered", all.entries, key.list.0);
        let item = Item {
            position: key.position,
            address: extent.address,
            bytes: extent.bytes,
            weight: extent.bytes,
            is_volatile: lasting.entries == 0,
            ..Item::default()
        };
        self.change(log, key, |page| (page.items, page.encoded_bytes) = (VecDeque::from([item]), Item::MAX_BYTES));
        log.segments.claim(item.claim());
        self.live_bytes = self.live_bytes - all.bytes + u64::from(item.bytes);
        self.lost.push(LostPage { key, extent, entries: all.entries });
    }
}
