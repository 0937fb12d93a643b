use std::sync::Arc;
use std::time::Duration;

use towline_message as inner;

use super::Handle;
use super::sender::{identify, prepare};
use crate::cluster::{self, Unplaced};
use crate::session::clock::{Clock, RuntimeClock};
use crate::{Delivery, Destination, Error, Message, MessageId, Result};

/// Sends and acknowledgements that take effect together or not at all. Dropping it rolls it back.
///
/// Nothing of it reaches the broker before [`commit`](Self::commit). One that only sends outlives a failover. One that
/// has acknowledged a message fails with that message's link, since the broker delivers the message again.
///
/// On a cluster it runs on one broker: that of its acknowledgements and its message groups, or else any.
#[derive(Debug)]
#[must_use = "a transaction is rolled back unless it is committed"]
pub struct Transaction {
    /// On a cluster, this one only names the sends and counts their bytes.
    pub(super) local: Local,
    pub(super) unplaced: Option<Unplaced>,
}

impl Transaction {
    /// Sets the timeout of the commit.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.local.set_timeout(timeout);
        self
    }

    /// Adds a send. After an error the transaction is as it was.
    pub fn send(&mut self, destination: impl Into<Destination>, message: impl Into<Message>) -> Result<MessageId> {
        let message = prepare(message.into(), &destination.into().checked()?, self.local.handle.settings())?;
        if self.unplaced.is_some() && message.inner.destination.kind.is_temporary() {
            return Err(cluster::refusal("a transaction's send to a temporary destination", "use `reply`"));
        }
        let message = self.local.send(|new_id| identify(message, new_id))?;
        let id = MessageId(message.id.clone());
        if let Some(unplaced) = &mut self.unplaced {
            unplaced.send(message);
        }
        Ok(id)
    }

    /// Adds the acknowledgement of a message that this connection received with an [`AckMode`](crate::AckMode) other
    /// than `Auto`. A rollback has the message come again, as [`Delivery::retry`] does.
    pub fn ack(&mut self, delivery: &Delivery) -> Result<()> {
        match &mut self.unplaced {
            None => self.local.ack(delivery),
            Some(unplaced) => unplaced.ack(&self.local.handle, delivery),
        }
    }

    /// Commits. An error whose [outcome](Error::outcome) is "not done" means that the transaction was rolled back. The
    /// outcome is unknown if the link or the deadline ended after the commit was written and before its reply, or if
    /// the broker failed the commit for a cause of no known [kind](crate::ErrorKind::Refused).
    pub async fn commit(self) -> Result<()> {
        match self.unplaced {
            None => self.local.commit().await,
            Some(unplaced) => unplaced.commit(&self.local.handle).await,
        }
    }

    /// Rolls back, which needs no broker and cannot fail.
    pub fn rollback(self) {}
}

/// A transaction in one session.
#[derive(Debug)]
pub(crate) struct Local {
    handle: Handle,
    number: i64,
}

impl Local {
    pub(crate) fn begin(handle: &Handle) -> Self {
        Self { number: handle.session().begin(), handle: handle.clone() }
    }

    pub(crate) fn set_timeout(&mut self, timeout: Duration) {
        self.handle.timeout = Some(timeout);
    }

    /// Adds the message that `make` gives, which may ask for a new id.
    pub(crate) fn send(
        &mut self,
        make: impl FnOnce(&mut dyn FnMut() -> inner::MessageId) -> Arc<inner::Message>,
    ) -> Result<Arc<inner::Message>> {
        let mut session = self.handle.session();
        let message = make(&mut || session.next_id_in(self.number));
        session.send_in(self.number, message.clone()).map(|()| message)
    }

    pub(crate) fn ack(&mut self, delivery: &Delivery) -> Result<()> {
        if !Arc::ptr_eq(&self.handle.core, &delivery.handle.core) {
            return Err(Error::foreign_delivery());
        }
        self.handle.session().acknowledge_in(self.number, delivery.consumer, delivery.serial)
    }

    pub(crate) async fn commit(self) -> Result<()> {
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
}

impl Drop for Local {
    fn drop(&mut self) {
        self.handle.session().roll_back(self.number, RuntimeClock.now());
    }
}
