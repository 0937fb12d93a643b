//! The figures of the whole broker.

use towline_broker::{DropCause, Overview, Stored, SyncTimes};

use super::page::{Labels, Page};

/// What only the store can tell.
pub(super) struct StoreFigures {
    pub(super) scheduled: Stored,
    pub(super) branches_in_doubt: usize,
}

/// What a standby tells too.
pub(super) fn write_process(page: &mut Page, is_serving: bool) {
    let version = Labels::of("version", env!("CARGO_PKG_VERSION"));
    page.gauge("towline_build_info", "The broker's version.").sample(&version, 1);
    page.gauge("towline_serving", "1 while it serves; 0 while it starts, stands by or stops.").is(u8::from(is_serving));
}

/// `answer` is none if the store gave none in time.
pub(super) fn write_store(page: &mut Page, answer: Option<Option<StoreFigures>>) {
    page.gauge("towline_store_responsive", "Whether the store answered this scrape.").is(u8::from(answer.is_some()));
    let Some(StoreFigures { scheduled, branches_in_doubt }) = answer.flatten() else { return };
    page.gauge("towline_scheduled_messages", "Messages that are not due yet.").is(scheduled.messages);
    page.gauge("towline_xa_branches_in_doubt", "XA branches that are prepared and not resolved.").is(branches_in_doubt);
}

pub(super) fn write_overview(page: &mut Page, it: &Overview) {
    page.gauge("towline_serving_since_seconds", "When it began to serve.").is(it.started_at as f64 / 1e3);
    page.gauge("towline_connections", "Connections that are logged in.").is(it.connections);
    page.counter("towline_logins_total", "Connections that have logged in.").is(it.total_connections);
    page.gauge("towline_consumers", "Consumers and browsers.").is(it.consumers);
    page.gauge("towline_producers", "Producers that name their destination.").is(it.producers);

    page.gauge("towline_messages", "Messages in queues and subscriptions.").is(it.depth);
    page.counter("towline_enqueued_total", "Messages that came in.").is(it.counts.enqueued);
    page.counter("towline_dispatched_total", "Deliveries, repeated ones included.").is(it.counts.dispatched);
    page.counter("towline_dequeued_total", "Messages that left a queue or a subscription.").is(it.counts.dequeued);
    page.counter("towline_expired_total", "Messages that expired.").is(it.counts.expired);
    let mut dropped = page.counter("towline_dropped_total", "Messages that were neither delivered nor dead-lettered.");
    // Each starts at zero, or a rate would miss the first loss.
    for cause in DropCause::ALL {
        dropped.sample(&Labels::of("cause", cause.name()), it.dropped.get(&cause).unwrap_or(&0));
    }

    page.gauge("towline_memory_bytes", "What messages take in memory.").is(it.memory_bytes);
    page.gauge("towline_memory_limit_bytes", "What messages may take in memory.").is(it.memory_limit_bytes);
    page.gauge("towline_store_bytes", "What messages take in the store.").is(it.store_bytes);
    page.gauge("towline_store_limit_bytes", "What messages may take in the store.").is(it.store_limit_bytes);
    page.gauge("towline_store_at_limit", "Whether that limit holds producers back.").is(u8::from(it.is_at_store_limit));
    page.gauge("towline_disk_full", "Whether sends are refused for lack of disk space.").is(u8::from(it.is_disk_full));
    write_syncs(page, &it.syncs);
}

fn write_syncs(page: &mut Page, syncs: &SyncTimes) {
    let mut times = page.family("histogram", "towline_store_sync_seconds", "How long the store's syncs took.");
    for (bound, count) in SyncTimes::BOUNDS.iter().zip(syncs.within) {
        times.part("_bucket", &Labels::of("le", &bound.as_secs_f64().to_string()), count);
    }
    times.part("_bucket", &Labels::of("le", "+Inf"), syncs.count);
    times.part("_sum", &Labels::default(), syncs.total.as_secs_f64());
    times.part("_count", &Labels::default(), syncs.count);
}
