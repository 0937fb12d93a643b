//! What the committer is asked to do.

use std::ops::Range;
use std::sync::Arc;

use towline_message::Text;
use towline_store::{List, Place, Position};

use super::errands::Errand;
use super::inquiry::Inquiry;
use super::ledger::{Lifecycle, Stamp};
use super::prepared::{Decision, Proposal};
use crate::branches::Xid;
use crate::consumer::{Acked, Consumer, Loan};
use crate::directory::Parcels;
use crate::effects::Effects;
use crate::links::Note;
use crate::outbox::{Receipt, Ticket};
use crate::queue::{Queue, Role};

pub(crate) enum Job {
    /// Sends outside a transaction.
    Send {
        ticket: Ticket,
        connection: Text,
        sends: Vec<Send>,
    },
    /// A whole transaction, or a link's hand-over.
    Commit {
        ticket: Ticket,
        connection: Text,
        sends: Vec<Send>,
        acknowledgements: Acknowledgements,
        notes: Vec<Note>,
        receipt: Receipt,
    },
    /// Stores an XA branch.
    Prepare {
        ticket: Ticket,
        proposal: Box<Proposal>,
        receipt: Receipt,
    },
    /// Resolves an XA branch, if it is prepared.
    Decide {
        ticket: Ticket,
        connection: Text,
        xid: Box<Xid>,
        decision: Decision,
        was_open: bool,
        receipt: Receipt,
    },
    /// Lists the prepared XA branches.
    Recover {
        ticket: Ticket,
        receipt: Receipt,
    },
    /// A request to the scheduler, or what is left of one.
    Inquire {
        ticket: Ticket,
        inquiry: Box<Inquiry>,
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
    /// The catalog has changed.
    Catalog,
    /// Empties a list that has no record.
    Clear(List),
    /// Something that bears on which of a connection's sends are repeats.
    Record(Text, Lifecycle),
    /// Reads a page for a queue.
    Load(Arc<Queue>, Range<Position>),
    /// Looks in the store for a queue's expired messages, from a position on.
    Sweep(Arc<Queue>, Position),
    /// Something for an operator.
    Errand(Errand),
    Stop,
}

impl Job {
    /// Whether someone waits for it. The rest ride along with the next job that is.
    pub(super) fn is_urgent(&self) -> bool {
        !matches!(self, Self::Remove(_) | Self::Recount(..) | Self::Clear(_) | Self::Record(..))
    }

    /// Whether it is a read that the jobs ahead cannot change. A browser's must not show what they remove.
    pub(super) fn may_overtake(&self) -> bool {
        matches!(self, Self::Load(queue, _) if queue.role != Role::Browser)
    }

    /// The size of the messages that it brings.
    pub(super) fn message_bytes(&self) -> usize {
        match self {
            Self::Send { ticket, .. } | Self::Commit { ticket, .. } | Self::Prepare { ticket, .. } => ticket.bytes(),
            _ => 0,
        }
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
    /// Its subscriber is too far behind.
    Shed,
}

/// The messages that a transaction has consumed, by consumer.
#[derive(Default)]
pub(crate) struct Acknowledgements {
    by_consumer: Vec<(Arc<Consumer>, Vec<Acked>)>,
    /// Those of an XA branch that was prepared before the broker started.
    orphans: Vec<Loan>,
}

impl Acknowledgements {
    pub(crate) fn count(&self) -> usize {
        self.by_consumer.iter().map(|(_, acked)| acked.len()).sum()
    }

    pub(crate) fn of(&mut self, consumer: &Arc<Consumer>) -> &mut Vec<Acked> {
        let index = self.by_consumer.iter().rposition(|(known, _)| Arc::ptr_eq(known, consumer)).unwrap_or_else(|| {
            self.by_consumer.push((consumer.clone(), Vec::new()));
            self.by_consumer.len() - 1
        });
        &mut self.by_consumer[index].1
    }

    pub(crate) fn append(&mut self, mut later: Self) {
        self.by_consumer.append(&mut later.by_consumer);
    }

    pub(super) fn adopt(&mut self, orphan: Option<Loan>) {
        self.orphans.extend(orphan);
    }

    pub(super) fn loans(&self) -> impl Iterator<Item = &Loan> {
        self.by_consumer.iter().flat_map(|(_, acked)| acked).map(|held| &held.item).chain(&self.orphans)
    }

    /// Where the store has them.
    pub(super) fn places(&self) -> impl Iterator<Item = Place> {
        self.loans().filter(|loan| loan.is_stored()).map(|loan| loan.queue.place(loan.position))
    }

    pub(crate) fn undo(self, effects: &mut Effects) {
        self.by_consumer.into_iter().for_each(|(consumer, acked)| consumer.restore(acked, effects));
        self.orphans.into_iter().for_each(|loan| loan.give_back(true, None, effects));
    }
}
