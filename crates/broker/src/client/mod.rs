//! One connection's dealings with the broker.

mod consume;
mod hold;
mod link;
mod produce;
mod room;
mod transaction;
mod xa;

use std::mem;
use std::sync::Arc;

use towline_message::{ConsumerId, Destination, Millis, ProducerId, Text};

pub use self::consume::{Pull, Subscribe};
use self::hold::{Hold, Step};
pub use self::link::{Audience, Handover, Import, Spared};
pub(crate) use self::produce::Producer;
pub(crate) use self::transaction::Transaction;
pub use self::transaction::TransactionId;
use crate::HashMap;
use crate::broker::Shared;
use crate::committer::{Job, Lifecycle, Send};
use crate::consumer::{Acked, Consumer, LastDelivered, Loan};
use crate::directory::Routes;
use crate::effects::Effects;
use crate::error::Error;
use crate::outbox::{Outbox, Receipt, Ticket};
use crate::roster::Identity;
use crate::rules::Rules;

/// A connection is not read from while the committer has this much of its work: several large group commits.
const UNFINISHED_LIMIT_BYTES: usize = 4 << 20;

/// What the front end should do with its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Read on.
    Open,
    /// Read nothing until [woken](crate::Peer::wake), but keep writing.
    Paused,
    /// Close it: its client has connected again.
    Displaced,
    /// Close it: its client has stopped reading.
    Abandoned,
    /// Close it: one of its consumers has stopped acknowledging.
    Slow,
    /// Close it: an operator has asked for that.
    Expelled,
}

/// A connection that is logged in.
///
/// Calls take effect in order. Much of their work waits for [`flush`](Self::flush), which must end every batch.
/// Dropping the client rolls its transactions back and hands its unacknowledged messages on.
pub struct Client {
    shared: Arc<Shared>,
    identity: Arc<Identity>,
    /// What its sends and branches are known by.
    key: Text,
    rules: Arc<Rules>,
    outbox: Arc<Outbox>,
    routes: Routes,
    producers: HashMap<ProducerId, Producer>,
    consumers: HashMap<ConsumerId, Arc<Consumer>>,
    /// The consumers that the broker has closed, until their client closes them too.
    evicted: HashMap<ConsumerId, Error>,
    transactions: HashMap<TransactionId, Transaction>,
    temporary: crate::HashSet<Destination>,
    hold: Hold,
    batch: Batch,
    /// Room for the messages of one acknowledgement, kept to save an allocation for each.
    acked: Vec<Acked>,
    /// Whether the next confirmation has to wait for a sync.
    owes_sync: bool,
    /// Its close took held sends past the store's limit. The close is then held back in their place, or a connection
    /// for each send would never be.
    has_overdrawn: bool,
    is_slow: bool,
    is_closed: bool,
}

/// Work for the committer that has gathered since the last flush.
#[derive(Default)]
struct Batch {
    sends: Vec<Send>,
    send_bytes: usize,
    send_entries: usize,
    consumed: Vec<Loan>,
    effects: Effects,
}

impl Client {
    pub(crate) fn new(shared: Arc<Shared>, identity: Identity, outbox: Arc<Outbox>) -> Self {
        let (identity, mut batch) = (Arc::new(identity), Batch::default());
        let mut directory = shared.directory.write();
        directory.add_connection(&shared, &identity, &mut batch.effects);
        let rules = directory.rules.clone();
        drop(directory);
        let mut client = Self {
            shared,
            key: identity.key(),
            rules,
            outbox,
            routes: Routes::of(identity.clone()),
            identity,
            producers: HashMap::default(),
            evicted: HashMap::default(),
            consumers: HashMap::default(),
            transactions: HashMap::default(),
            temporary: crate::HashSet::default(),
            hold: Hold::default(),
            batch,
            acked: Vec::new(),
            owes_sync: false,
            has_overdrawn: false,
            is_slow: false,
            is_closed: false,
        };
        client.record(Lifecycle::Connected);
        client
    }

    /// Who this connection is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Reports the outcome of a call. Success is reported after what went before it, and only once that is on disk.
    pub fn answer(&mut self, receipt: Receipt, outcome: Result<(), Error>) {
        if outcome.is_err() || receipt == Receipt::None {
            return self.outbox.answer(receipt, outcome, &mut self.batch.effects);
        }
        if self.has_overdrawn {
            return self.take_step(Step::ConfirmWithRoom(receipt));
        }
        self.confirm(receipt);
    }

    fn confirm(&mut self, receipt: Receipt) {
        let sync = mem::take(&mut self.owes_sync);
        let ticket = self.ticket(0);
        self.submit(Job::Confirm { ticket, receipt, sync });
    }

    /// Ends a batch: hands its work to the committer, dispatches, and has every touched connection written.
    pub fn flush(&mut self) -> Flow {
        // A client that has closed has left the roster, where alerts are sent.
        if self.outbox.take_alert() || self.is_closed {
            self.rules = self.shared.directory.read().rules.clone();
            self.review_consumers();
            self.release_held(false);
        }
        self.seal();
        self.batch.effects.flush(self.outbox.clone());
        self.batch.effects.apply(&self.shared);

        if self.outbox.is_displaced() {
            return Flow::Displaced;
        }
        if self.outbox.is_abandoned() {
            return Flow::Abandoned;
        }
        if self.outbox.is_expelled() {
            return Flow::Expelled;
        }
        if self.is_slow {
            return Flow::Slow;
        }
        // Announced before looking, so that work which finishes in between still wakes us.
        self.outbox.set_paused(true);
        let limit =
            if self.shared.memory.is_spent() || self.shared.intake.is_spent() { 1 } else { UNFINISHED_LIMIT_BYTES };
        let is_paused = self.outbox.unfinished_bytes() >= limit || self.hold.stops_reading() || self.outbox.is_jammed();
        self.outbox.set_paused(is_paused);
        if is_paused { Flow::Paused } else { Flow::Open }
    }

    /// Flushes, and returns whether every request has been answered. If not, the peer is woken when more have.
    pub fn wind_down(&mut self) -> bool {
        self.flush();
        self.outbox.set_paused(true);
        let is_done = self.outbox.unfinished_bytes() == 0 && self.hold.is_empty();
        // The last answers may have come since, and their thread may not have flushed them yet.
        self.batch.effects.flush(self.outbox.clone());
        self.batch.effects.apply(&self.shared);
        is_done && self.outbox.is_empty()
    }

    /// Makes a destination. A temporary one belongs to this connection.
    pub fn create(&mut self, destination: &Destination) -> Result<(), Error> {
        let members = destination.members();
        let mut directory = self.shared.directory.write();
        let outcome = directory.create(&self.shared, &members, &self.identity, &mut self.batch.effects);
        self.temporary
            .extend(members.into_iter().filter(|member| directory.check_owner(member, &self.identity).is_ok()));
        outcome
    }

    /// Destroys a destination that has no consumer, with its messages.
    pub fn destroy(&mut self, destination: &Destination) -> Result<(), Error> {
        let mut directory = self.shared.directory.write();
        for member in destination.members() {
            if directory.check_owner(&member, &self.identity).is_err() {
                self.temporary.remove(&member);
            }
            directory.destroy(&self.shared, &member, &self.identity, &mut self.batch.effects)?;
            self.temporary.remove(&member);
        }
        Ok(())
    }

    /// Closes a session with its consumers and producers.
    pub fn close_session(&mut self, session: i64, last: LastDelivered) {
        let closing: Vec<_> = self.consumers.keys().filter(|id| id.session == session).cloned().collect();
        closing.iter().for_each(|id| self.close_consumer(id, last));
        self.evicted.retain(|id, _| id.session != session);
        for (_, producer) in self.producers.extract_if(|id, _| id.session == session) {
            self.shared.directory.write().remove_producer(&self.shared, &producer, &mut self.batch.effects);
        }
        self.take_step(Step::Record(Lifecycle::SessionClosed(session)));
    }

    /// Closes the connection for good. It will repeat no send, so the means to recognise one are dropped.
    pub fn close(&mut self, last: LastDelivered) {
        self.has_overdrawn = !self.hold.is_empty();
        self.leave(last, Lifecycle::Closed);
        self.owes_sync = true;
    }

    /// Whether [`close`](Self::close) was called. Only [`answer`](Self::answer) and [`flush`](Self::flush) may follow.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    fn leave(&mut self, last: LastDelivered, how: Lifecycle) {
        if mem::replace(&mut self.is_closed, true) {
            return;
        }
        self.release_held(true);
        self.abandon_transactions(matches!(how, Lifecycle::Lost));
        let mut directory = self.shared.directory.write();
        for (_, producer) in self.producers.drain() {
            directory.remove_producer(&self.shared, &producer, &mut self.batch.effects);
        }
        for (_, consumer) in self.consumers.drain() {
            directory.remove_consumer(&self.shared, &consumer, last, &mut self.batch.effects);
        }
        for destination in self.temporary.drain() {
            if directory.check_owner(&destination, &self.identity).is_ok() {
                directory.delete_temporary(&self.shared, &destination, &mut self.batch.effects);
            }
        }
        directory.remove_connection(&self.shared, &self.identity, &mut self.batch.effects);
        drop(directory);
        self.record(how);
        // The committer must have all this before a successor's repeats.
        self.batch.effects.apply(&self.shared);
        self.shared.roster.lock().leave(&self.identity);
    }

    fn now(&self) -> Millis {
        self.shared.clock.now()
    }

    fn record(&mut self, event: Lifecycle) {
        self.submit(Job::Record(self.key.clone(), event));
    }

    fn ticket(&self, message_bytes: usize) -> Ticket {
        Ticket::new(&self.outbox, &self.shared, message_bytes)
    }

    fn submit(&mut self, job: Job) {
        self.seal();
        self.batch.effects.submit(job);
    }

    /// Turns what has gathered into jobs, so that the next job comes after it.
    fn seal(&mut self) {
        if !self.batch.consumed.is_empty() {
            let consumed = mem::take(&mut self.batch.consumed);
            self.batch.effects.submit(Job::Remove(consumed));
        }
        if !self.batch.sends.is_empty() {
            let (sends, bytes) = (mem::take(&mut self.batch.sends), mem::take(&mut self.batch.send_bytes));
            self.batch.send_entries = 0;
            let job = Job::Send { ticket: self.ticket(bytes), connection: self.key.clone(), sends };
            self.batch.effects.submit(job);
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.outbox.close();
        self.leave(LastDelivered::Unknown, Lifecycle::Lost);
        self.batch.effects.apply(&self.shared);
    }
}
