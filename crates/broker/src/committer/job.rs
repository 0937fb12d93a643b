//! What the committer is asked to do.

use std::ops::Range;
use std::sync::Arc;

use towline_message::Text;
use towline_store::{Change, List, Position};

use super::ledger::{Lifecycle, Stamp};
use crate::consumer::{Acked, Consumer, Loan};
use crate::directory::Parcels;
use crate::effects::Effects;
use crate::outbox::{Receipt, Ticket};
use crate::queue::Queue;

pub(crate) enum Job {
    /// Sends outside a transaction.
    Send {
        ticket: Ticket,
        connection: Text,
        sends: Vec<Send>,
    },
    /// A whole transaction.
    Commit {
        ticket: Ticket,
        connection: Text,
        sends: Vec<Send>,
        acknowledgements: Acknowledgements,
        receipt: Receipt,
    },
    /// Answers a receipt after the jobs before it.
    Confirm {
        ticket: Ticket,
        receipt: Receipt,
        sync: bool,
    },
    /// Stored messages that were consumed.
    Remove(Vec<Loan>),
    /// A new redelivery count.
    Recount(Arc<Queue>, Position, u32),
    /// Takes a message that is out of its queue to the dead-letter queue, or drops it.
    Bury(Arc<Queue>, Position, Cause),
    /// A change to the catalog.
    Change(Vec<Change>),
    /// Empties a list that has no record.
    Clear(List),
    /// Something that bears on which of a connection's sends are repeats.
    Record(Text, Lifecycle),
    /// Reads a page for a queue.
    Load(Arc<Queue>, Range<Position>),
    /// Looks in the store for a queue's expired messages, from a position on.
    Sweep(Arc<Queue>, Position),
    Stop,
}

impl Job {
    /// Whether someone waits for it. The rest ride along with the next job that is.
    pub(super) fn is_urgent(&self) -> bool {
        !matches!(self, Self::Remove(_) | Self::Recount(..) | Self::Clear(_) | Self::Record(..))
    }
}

/// One message, addressed.
pub(crate) struct Send {
    pub(crate) parcels: Parcels,
    /// How a repeat of it is recognised, if it has to be.
    pub(crate) stamp: Option<Stamp>,
    pub(crate) receipt: Receipt,
}

/// Why a message is taken out of its queue unconsumed.
pub(crate) enum Cause {
    Expired,
    Rejected(Option<Text>),
}

/// The messages that a transaction has consumed, by consumer.
#[derive(Default)]
pub(crate) struct Acknowledgements(Vec<(Arc<Consumer>, Vec<Acked>)>);

impl Acknowledgements {
    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(|(_, acked)| acked.len()).sum()
    }

    pub(crate) fn of(&mut self, consumer: &Arc<Consumer>) -> &mut Vec<Acked> {
        let index = self.0.iter().rposition(|(known, _)| Arc::ptr_eq(known, consumer)).unwrap_or_else(|| {
            self.0.push((consumer.clone(), Vec::new()));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }

    pub(super) fn loans(&self) -> impl Iterator<Item = &Loan> {
        self.0.iter().flat_map(|(_, acked)| acked).map(|held| &held.item)
    }

    pub(crate) fn undo(self, effects: &mut Effects) {
        self.0.into_iter().for_each(|(consumer, acked)| consumer.restore(acked, effects));
    }
}
