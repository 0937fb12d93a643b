//! Consumers and their acknowledgements.

use towline_message::{ConsumerId, Destination, Text};

use super::transaction::{check_size, not_begun};
use super::{Client, TransactionId};
use crate::catalog::SubscriptionName;
use crate::committer::{Cause, Job};
use crate::consumer::{Ack, AckKind, Consumer, ConsumerKey, LastDelivered};
use crate::error::{Error, ErrorKind};
use crate::outbox::{Event, Receipt};

/// Describes a new consumer.
#[derive(Clone, Debug, Default)]
pub struct Subscribe {
    /// Its id.
    pub id: ConsumerId,
    /// What it consumes from: a destination, a pattern or a composite.
    pub destination: Destination,
    /// How many messages it may hold that its application has not seen. With 0 it gets only what it pulls.
    pub prefetch: u32,
    /// A JMS selector; a blank one selects everything.
    pub selector: Option<Text>,
    /// The name of its durable subscription.
    pub durable_name: Option<Text>,
    /// Whether it skips what its own connection sent.
    pub no_local: bool,
    /// Whether it only looks at a queue.
    pub browser: bool,
    /// Whether it wants a queue to itself.
    pub exclusive: bool,
    /// Consumers with a lower priority get only what it has no room for.
    pub priority: i8,
}

impl Subscribe {
    pub(crate) fn selector(&self) -> Option<&Text> {
        self.selector.as_ref().filter(|selector| !selector.trim().is_empty())
    }
}

/// How long a pull stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pull {
    /// It is answered with a message that waits now, however deep, or with [`Event::Nothing`].
    Now,
    /// It stands until a message comes or it is [ended](Client::end_pull).
    UntilEnded,
}

impl Client {
    /// Opens a consumer, unless it is open.
    pub fn open_consumer(&mut self, request: &Subscribe) -> Result<(), Error> {
        if self.consumers.contains_key(&request.id) {
            return Ok(());
        }
        // A browser must not see what was acknowledged just before.
        self.seal();
        let consumer = Consumer::new(ConsumerKey(self.shared.next_sequence()), request, self.outbox.clone())?;
        let mut directory = self.shared.directory.write();
        directory.add_consumer(&self.shared, &self.identity, request, &consumer, &mut self.batch.effects)?;
        self.consumers.insert(request.id.clone(), consumer);
        Ok(())
    }

    /// Closes a consumer, and hands on what it has not acknowledged.
    pub fn close_consumer(&mut self, id: &ConsumerId, last: LastDelivered) {
        if let Some(consumer) = self.consumers.remove(id) {
            self.shared.directory.write().remove_consumer(&self.shared, &consumer, last, &mut self.batch.effects);
        }
    }

    /// Removes one of this client's durable subscriptions, with its messages.
    pub fn unsubscribe(&mut self, name: Text) -> Result<(), Error> {
        let name = SubscriptionName { client_id: self.identity.client_id.clone(), name };
        self.shared.directory.write().unsubscribe(&self.shared, &name)
    }

    /// Changes a consumer's prefetch.
    pub fn set_prefetch(&mut self, id: &ConsumerId, prefetch: u32) {
        if let Some(consumer) = self.consumers.get(id) {
            consumer.set_prefetch(prefetch, &mut self.batch.effects);
        }
    }

    /// Asks for one message for a consumer whose prefetch is 0.
    pub fn pull(&mut self, id: &ConsumerId, pull: Pull) {
        match self.consumers.get(id) {
            Some(consumer) => consumer.pull(pull == Pull::Now, &mut self.batch.effects),
            None => self.outbox.push(Event::Nothing(id.clone()), &mut self.batch.effects),
        }
    }

    /// Answers a consumer's pull with [`Event::Nothing`], unless it has been answered.
    pub fn end_pull(&mut self, id: &ConsumerId) {
        if let Some(consumer) = self.consumers.get(id) {
            consumer.end_pull(&mut self.batch.effects);
        }
    }

    /// Applies an acknowledgement. The receipt is answered once it is on disk, or has joined its transaction.
    pub fn acknowledge(&mut self, id: &ConsumerId, ack: &Ack, transaction: Option<TransactionId>, receipt: Receipt) {
        let consumes = matches!(ack.kind, AckKind::Consumed | AckKind::ConsumedOne);
        let outcome = match transaction {
            Some(transaction) if consumes => self.acknowledge_in(transaction, id, ack),
            Some(_) if matches!(ack.kind, AckKind::Rejected(_)) => {
                Err(Error::new(ErrorKind::IllegalState, "a message cannot be rejected in a transaction"))
            }
            _ => self.acknowledge_now(id, ack),
        };
        self.owes_sync |= receipt != Receipt::None && transaction.is_none() && ack.kind != AckKind::Seen;
        self.answer(receipt, outcome);
    }

    fn acknowledge_in(&mut self, transaction: TransactionId, id: &ConsumerId, ack: &Ack) -> Result<(), Error> {
        let transaction = self.transactions.get_mut(&transaction).ok_or_else(|| not_begun(transaction))?;
        let Some(consumer) = self.consumers.get(id) else { return Ok(()) };
        let acknowledgements = &mut transaction.acknowledgements;
        check_size(acknowledgements.count() + ack.count)
            .and_then(|()| consumer.acknowledge(ack, true, acknowledgements.of(consumer), &mut self.batch.effects))
            .inspect_err(|error| transaction.fail(error))
    }

    fn acknowledge_now(&mut self, id: &ConsumerId, ack: &Ack) -> Result<(), Error> {
        let Some(consumer) = self.consumers.get(id) else { return Ok(()) };
        let effects = &mut self.batch.effects;
        consumer.acknowledge(ack, false, &mut self.acked, effects)?;
        for loan in self.acked.drain(..).map(|held| held.item).filter(|loan| loan.is_tracked()) {
            match &ack.kind {
                AckKind::Rejected(why) => {
                    effects.submit(Job::Bury(loan.queue, loan.position, Cause::Rejected(why.clone())))
                }
                AckKind::Expired if (1..=self.shared.clock.now()).contains(&loan.expiration) => {
                    effects.submit(Job::Bury(loan.queue, loan.position, Cause::Expired));
                }
                // The client's clock is ahead. Someone else may still take the message in time.
                AckKind::Expired => loan.give_back(false, Some(consumer.key), effects),
                _ if loan.is_stored() => self.batch.consumed.push(loan),
                _ => loan.settle(),
            }
        }
        Ok(())
    }
}
