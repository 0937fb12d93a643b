//! A message with the queues that are to get it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;
use towline_message::Message;
use towline_store::{Place, Position, Slot};

use crate::broker::Shared;
use crate::effects::Effects;
use crate::queue::{Queue, Role, Waiting};

/// How a message is kept for one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    InMemory,
    /// In the store, but only to relieve memory.
    Spilled,
    Durably,
}

/// Fixed when the message is addressed, so that store and queue agree even if the policy changes in between.
pub(crate) struct Target {
    pub(crate) queue: Arc<Queue>,
    pub(crate) keep: Keep,
    pub(crate) rank: u64,
}

impl Target {
    /// With `spill`, the queue does not keep the message in memory alone.
    pub(crate) fn new(queue: &Arc<Queue>, message: &Message, spill: bool) -> Self {
        let keep = match queue.role.is_durable() && message.persistent {
            true => Keep::Durably,
            false if queue.role != Role::History && (spill || queue.is_overflowing()) => Keep::Spilled,
            false => Keep::InMemory,
        };
        Self { queue: queue.clone(), keep, rank: queue.rank_of(message) }
    }

    /// A queue that was destroyed meanwhile gets nothing, so that its list stays empty.
    pub(crate) fn slot(&self, sequence: u64) -> Option<Slot> {
        let place = Place { list: self.queue.list, position: Position { rank: self.rank, sequence } };
        let is_stored = self.keep != Keep::InMemory && !self.queue.is_closed();
        is_stored.then_some(Slot { place, volatile: self.keep == Keep::Spilled })
    }
}

/// One copy of a message.
pub(crate) struct Parcel {
    pub(crate) message: Arc<Message>,
    pub(crate) targets: SmallVec<[Target; 1]>,
    pub(crate) redeliveries: u32,
    /// The count of the topic that it is published to. A send may be addressed many times, but arrives once.
    pub(crate) published: Option<Arc<AtomicU64>>,
}

pub(crate) type Parcels = SmallVec<[Parcel; 1]>;

impl Parcel {
    pub(crate) fn new(message: Arc<Message>, targets: SmallVec<[Target; 1]>) -> Self {
        Self { message, targets, redeliveries: 0, published: None }
    }

    pub(crate) fn needs_store(&self) -> bool {
        self.targets.iter().any(|target| target.keep != Keep::InMemory)
    }

    pub(crate) fn is_durable(&self) -> bool {
        self.targets.iter().any(|target| target.keep == Keep::Durably)
    }

    pub(crate) fn arrive(self, sequence: u64, shared: &Shared, effects: &mut Effects) {
        if let Some(published) = &self.published {
            published.fetch_add(1, Relaxed);
        }
        let arrival = if self.needs_store() { Waiting::stored(self.message) } else { Waiting::unstored(self.message) };
        for Target { mut queue, keep, rank } in self.targets {
            let stored_bytes = if keep == Keep::InMemory { 0 } else { arrival.stored_bytes };
            let waiting = || Waiting { stored_bytes, redeliveries: self.redeliveries, ..arrival.clone() };
            // A queue that was removed as idle while this was on its way is made again.
            while !queue.arrive(Position { rank, sequence }, waiting(), effects) && queue.is_retired() {
                queue = shared.directory.write().queue(shared, &queue.destination, effects);
            }
        }
    }
}
