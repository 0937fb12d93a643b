use super::error::{JournalError, Result};

pub(super) const MAX_PAGE_ENTRIES: usize = 4096;

/// The sizes that a journal works with. They may differ each time that it is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JournalOptions {
    /// The size to which segments grow, from 4 KiB to 1 GiB. They start at a 128th of it, and stay smaller on a small
    /// disk.
    pub segment_bytes: u64,
    /// How much may be written between checkpoints, and so about how much a restart replays.
    pub checkpoint_bytes: u64,
    /// The most entries in an index page, from 4 to 4,096.
    pub page_entries: usize,
    /// The memory for index pages. While many lists are busy, up to 32 times as much is used.
    pub cache_bytes: usize,
}

impl JournalOptions {
    /// Sizes at which a few dozen small messages exercise paging, checkpoints, compaction and recycling.
    pub const TINY: Self =
        Self { segment_bytes: 8 << 10, checkpoint_bytes: 16 << 10, page_entries: 8, cache_bytes: 1 << 10 };

    pub(super) fn check(&self) -> Result<()> {
        if !(4 << 10..=1 << 30).contains(&self.segment_bytes) {
            return Err(JournalError::InvalidOption("segment size must be from 4 KiB to 1 GiB"));
        }
        if !(4..=MAX_PAGE_ENTRIES).contains(&self.page_entries) {
            return Err(JournalError::InvalidOption("index pages must hold from 4 to 4,096 entries"));
        }
        Ok(())
    }

    pub(super) fn first_segment_bytes(&self) -> u64 {
        (self.segment_bytes / 128).max(4 << 10)
    }
}

impl Default for JournalOptions {
    fn default() -> Self {
        Self { segment_bytes: 8 << 20, checkpoint_bytes: 32 << 20, page_entries: 512, cache_bytes: 1 << 20 }
    }
}
