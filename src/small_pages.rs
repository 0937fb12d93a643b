//! Keeps huge pages for the memory that traffic needs.
//!
//! They save a busy broker about a tenth of its CPU. But start-up touches a little of each size that the allocator
//! has, and huge pages would turn that into 6 MiB.

use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

/// Until this is dropped, new memory comes in small pages.
pub(crate) struct SmallPages(());

impl SmallPages {
    /// None if the process has no huge pages anyway, or no say in it.
    pub(crate) fn start() -> Option<Self> {
        let is_switched =
            transparent_huge_pages_are_disabled() == Ok(false) && disable_transparent_huge_pages(true).is_ok();
        is_switched.then(|| Self(()))
    }
}

impl Drop for SmallPages {
    fn drop(&mut self) {
        disable_transparent_huge_pages(false).ok();
    }
}
