//! The figures of a shared store's lease, which a standby has too.

use std::time::Duration;

use super::page::Page;

/// The lease of a shared store, as one broker knows it.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeaseStatus {
    /// Its epoch, while this broker holds it.
    pub own_epoch: Option<i64>,
    /// How long it lasts unless it is renewed, whoever holds it. Zero if nobody is known to.
    pub remaining: Duration,
}

pub(super) fn write(page: &mut Page, LeaseStatus { own_epoch, remaining }: LeaseStatus) {
    page.gauge("towline_lease_held", "Whether this broker holds the lease.").is(u8::from(own_epoch.is_some()));
    page.gauge("towline_lease_remaining_seconds", "How long the lease lasts unless it is renewed, whoever holds it.")
        .is(remaining.as_secs_f64());
    if let Some(epoch) = own_epoch {
        page.gauge("towline_lease_epoch", "Rises each time that the lease is taken.").is(epoch);
    }
}
