use std::sync::Arc;
use std::time::Duration;

use super::Handle;
use super::sender::{identify, prepare};
use crate::session::clock::{Clock, RuntimeClock};
use crate::{Delivery, Destination, Error, Message, MessageId, Result};

/// Sends and acknowledgements that take effect together or not at all. Dropping it rolls it back.
///
/// Nothing of it reaches the broker before [`commit`](Self::commit). One that only sends outlives a failover. One that
/// has acknowledged a message fails with that message's link, since the broker delivers the message again.
#[derive(Debug)]
#[must_use = "a transaction is rolled back unless it is committed"]
pub struct Transaction {
    pub(super) handle: Handle,
    pub(super) number: i64,
}

impl Transaction {
    /// Sets the timeout of the commit.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.handle.timeout = Some(timeout);
        self
    }

    /// Adds a send. After an error the transaction is as it was.
    pub fn send(&mut self, destination: impl Into<Destination>, message: impl Into<Message>) -> Result<MessageId> {
        let message = prepare(message.into(), &destination.into().checked()?, self.handle.settings())?;
        let mut session = self.handle.session();
        let message = identify(message, || session.next_id_in(self.number));
        let id = MessageId(message.id.clone());
        session.send_in(self.number, message).map(|()| id)
    }

    /// Adds the acknowledgement of a message that this connection received with an [`AckMode`](crate::AckMode) other
    /// than `Auto`. A rollback has the message come again, as [`Delivery::retry`] does.
    pub fn ack(&mut self, delivery: &Delivery) -> Result<()> {
        if !Arc::ptr_eq(&self.handle.core, &delivery.handle.core) {
            return Err(Error::invalid_options("the message was received on another connection"));
        }
        self.handle.session().acknowledge_in(self.number, delivery.consumer, delivery.serial)
    }

    /// Commits. An error whose [outcome](Error::outcome) is "not done" means that the transaction was rolled back. The
    /// outcome is unknown if the link or the deadline ended after the commit was written and before its reply, or if
    /// the broker failed the commit for a cause of no known [kind](crate::ErrorKind::Refused).
    pub async fn commit(self) -> Result<()> {
        let mut answer = self.handle.session().commit(self.number, RuntimeClock.now());
        if let Ok(Ok(outcome)) = tokio::time::timeout_at(self.handle.call_deadline().into(), &mut answer).await {
            return outcome;
        }
        let mut session = self.handle.session();
        answer.try_recv().unwrap_or_else(|_| {
            let outcome = session.roll_back(self.number, RuntimeClock.now());
            Err(session.timeout("the commit").with_outcome(outcome))
        })
    }

    /// Rolls back, which needs no broker and cannot fail.
    pub fn rollback(self) {}
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.handle.session().roll_back(self.number, RuntimeClock.now());
    }
}
