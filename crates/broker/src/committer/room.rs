//! Tells the connections whether the store has room.

use std::mem;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::Committer;
use crate::rules::WhenFull;

impl Committer {
    /// Publishes whether the store has room, and wakes the connections when that changes.
    pub(super) fn watch_room(&mut self) {
        let (usage, limit) = (self.store.usage(), self.shared.config.store_limit_bytes);
        self.shared.store_bytes.store(usage.live_bytes, Relaxed);
        let was_at_limit = self.shared.at_store_limit.load(SeqCst);
        // Producers go on only once a good part is free, not for every message that is consumed.
        let is_at_limit = usage.live_bytes >= if was_at_limit { limit - limit / 20 } else { limit }.max(1);
        let was_full = self.shared.disk_full.load(SeqCst);
        if (is_at_limit, usage.full) == (was_at_limit, was_full) {
            return;
        }
        self.shared.at_store_limit.store(is_at_limit, SeqCst);
        self.shared.disk_full.store(usage.full, SeqCst);
        match (is_at_limit, usage.full) {
            (_, true) => tracing::error!("the disk is full: sends are refused until consumers make room"),
            (true, false) => {
                tracing::warn!("the store has reached its limit of {limit} bytes: producers are held back")
            }
            (false, false) => tracing::info!("the store has room again"),
        }
        if !usage.full {
            mem::take(&mut self.unburied).values().for_each(|queue| queue.rewind(&mut self.effects));
        }
        self.shared.roster.lock().alert_all();
    }

    /// Has the sends that wait for room in the store see whether their time is up.
    pub(super) fn alert_the_impatient(&self) {
        let lacks_room = self.shared.at_store_limit.load(SeqCst) || self.shared.disk_full.load(SeqCst);
        if lacks_room
            && self.shared.directory.read().rules.policies.iter().any(|(_, policy)| policy.when_full != WhenFull::Block)
        {
            self.shared.roster.lock().alert_all();
        }
    }
}
