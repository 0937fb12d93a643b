//! Consumers and their acknowledgements.

use towline_message::{ConsumerId, Destination, Text};

use super::transaction::{check_size, not_begun};
use super::{Client, TransactionId};
use crate::catalog::SubscriptionName;
use crate::committer::{Cause, Job};
use crate::consumer::{Ack, AckKind, Consumer, ConsumerKey, LastDelivered};
use crate::directory::check_reader;
use crate::error::{Error, ErrorKind};
use crate::links::Relay;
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
    /// Whether that is only its library's default, which a policy may replace.
    pub has_default_prefetch: bool,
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
    /// Whether it starts with what its topics have retained.
    pub retroactive: bool,
    /// How many of a topic's messages may wait for it, unless it is durable. Past that, the oldest are dropped.
    pub pending_limit: Option<u64>,
    /// Whom it stands for, if it is a link's.
    pub relay: Option<Relay>,
}

impl Subscribe {
    pub(crate) fn durable_name(&self) -> Option<&Text> {
        self.durable_name.as_ref().filter(|_| !self.destination.kind.is_queue())
    }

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
    /// Opens a consumer, unless it is open, and returns its prefetch.
    pub fn open_consumer(&mut self, mut request: Subscribe) -> Result<u32, Error> {
        if let Some(open) = self.consumers.get(&request.id) {
            return Ok(open.request.prefetch);
        }
        let (open, limit) = (self.consumers.len() + self.evicted.len(), self.rules.limits.consumers_per_connection);
        Error::check_limit(open, limit, "consumers for a connection")?;
        // A browser must not see what was acknowledged just before.
        self.seal();
        if request.has_default_prefetch {
            request.prefetch = self.rules.policy(&request.destination).prefetch.unwrap_or(request.prefetch);
        }
        let (key, id, prefetch) = (ConsumerKey(self.shared.next_sequence()), request.id.clone(), request.prefetch);
        let consumer = Consumer::new(key, request, self.identity.clone(), self.outbox.clone())?;
        self.shared.directory.write().add_consumer(&self.shared, &consumer, &mut self.batch.effects)?;
        self.evicted.remove(&id);
        self.consumers.insert(id, consumer);
        Ok(prefetch)
    }

    /// Closes the consumers that have lost their right, or have stopped acknowledging.
    pub(super) fn review_consumers(&mut self) {
        let mut evictions = Vec::new();
        for (id, consumer) in &self.consumers {
            let broken_rule = consumer.broken_rule();
            self.is_slow |= broken_rule.is_some_and(|rule| rule.close_connection);
            let too_slow = broken_rule.map(|rule| {
                Error::new(
                    ErrorKind::IllegalState,
                    format!("consumer {id} acknowledged nothing for {:?}", rule.ack_timeout),
                )
            });
            evictions.extend(check_reader(&self.rules, consumer).err().or(too_slow).map(|cause| (id.clone(), cause)));
        }
        for (id, cause) in evictions {
            tracing::warn!(client = ?self.identity.client_id, cause = ?cause.to_string(), "closed a consumer");
            self.close_consumer(&id, LastDelivered::Unknown);
            self.outbox.push(Event::Closed(id.clone(), cause.clone()), &mut self.batch.effects);
            self.evicted.insert(id, cause);
        }
    }

    /// Closes a consumer, and hands on what it has not acknowledged.
    pub fn close_consumer(&mut self, id: &ConsumerId, last: LastDelivered) {
        self.evicted.remove(id);
        if let Some(consumer) = self.consumers.remove(id) {
            self.shared.directory.write().remove_consumer(&self.shared, &consumer, last, &mut self.batch.effects);
        }
    }

    /// Removes one of this client's durable subscriptions, with its messages.
    pub fn unsubscribe(&mut self, name: Text) -> Result<(), Error> {
        let name = SubscriptionName { client_id: self.identity.subscriber_id(), name };
        self.shared.directory.write().unsubscribe(&self.shared, &name, &self.identity, &mut self.batch.effects)
    }

    /// Changes a consumer's prefetch, and returns what it is then. A policy may replace one that `is_default`.
    pub fn set_prefetch(&mut self, id: &ConsumerId, prefetch: u32, is_default: impl FnOnce(&Subscribe) -> bool) -> u32 {
        let Some(consumer) = self.consumers.get(id) else { return prefetch };
        let prefetch = self
            .rules
            .policy(&consumer.request.destination)
            .prefetch
            .filter(|_| is_default(&consumer.request))
            .unwrap_or(prefetch);
        consumer.set_prefetch(prefetch, &mut self.batch.effects);
        prefetch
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
    pub fn acknowledge(&mut self, id: &ConsumerId, ack: &Ack, transaction: Option<&TransactionId>, receipt: Receipt) {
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

    fn acknowledge_in(&mut self, transaction: &TransactionId, id: &ConsumerId, ack: &Ack) -> Result<(), Error> {
        let transaction = self.transactions.get_mut(transaction).ok_or_else(|| not_begun(transaction))?;
        let Some(consumer) = self.consumers.get(id) else {
            // The messages of a consumer that the broker has closed have gone to others.
            return self.evicted.get(id).cloned().map_or(Ok(()), Err).inspect_err(|cause| transaction.fail(cause));
        };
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
