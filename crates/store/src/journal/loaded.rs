//! Changes an index page, and keeps the directory's totals in step.

use super::log::Log;
use super::page::{IndexPage, Item, Resident};
use crate::{Disk, Place};

/// What all the pages take.
#[derive(Default)]
pub(super) struct Sizes {
    pub(super) memory_bytes: usize,
    pub(super) log_bytes: usize,
}

impl Sizes {
    pub(super) fn add(&mut self, page: &IndexPage) {
        self.memory_bytes += page.memory_bytes();
        self.log_bytes += page.log_bytes();
    }

    pub(super) fn subtract(&mut self, page: &IndexPage) {
        self.memory_bytes -= page.memory_bytes();
        self.log_bytes -= page.log_bytes();
    }

    pub(super) fn update<T>(&mut self, page: &mut IndexPage, update: impl FnOnce(&mut IndexPage) -> T) -> T {
        self.subtract(page);
        let result = update(page);
        self.add(page);
        result
    }
}

/// A page that is in memory, held so that it can be looked at and changed for the price of one search.
pub(super) struct Loaded<'a> {
    pub(super) key: Place,
    page: &'a mut IndexPage,
    sizes: &'a mut Sizes,
}

impl<'a> Loaded<'a> {
    pub(super) fn new(key: Place, page: &'a mut IndexPage, sizes: &'a mut Sizes) -> Self {
        Self { key, page, sizes }
    }

    pub(super) fn resident(&self) -> &Resident {
        self.page.resident.as_ref().expect("it is loaded")
    }

    /// The change adds to `encoded_bytes` for each item that it sets.
    pub(super) fn change<T>(self, log: &mut Log<impl Disk>, change: impl FnOnce(&mut Resident) -> T) -> T {
        self.sizes.update(self.page, |page| {
            if let Some(stored) = page.stored.take() {
                log.segments.release(stored.claim());
            }
            let resident = page.resident.as_mut().expect("it is loaded");
            let result = change(resident);
            resident.encoded_bytes = resident.encoded_bytes.min(resident.items.len() * Item::MAX_BYTES);
            result
        })
    }
}
