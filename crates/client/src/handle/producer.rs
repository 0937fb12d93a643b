use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use towline_transport::{Reply, RequestError};

use super::{Handle, Sender};
use crate::session::clock::{Clock, RuntimeClock};
use crate::{Destination, Error, Message, MessageId, Result};

/// Sends to one destination. Clones are the same producer, which closes after the last of them and of its sends.
///
/// Messages reach the broker in the order of the calls, across a failover too. Each send has one deadline, for its
/// wait for room in the connection's window and for its confirmation together.
#[derive(Clone, Debug)]
pub struct Producer {
    pub(super) handle: Handle,
    pub(super) sender: Arc<Sender>,
    pub(super) destination: Destination,
}

impl Producer {
    /// The same producer, with another timeout for the calls on this handle.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { handle: self.handle.with_timeout(timeout), ..self.clone() }
    }

    /// Where it sends.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Waits for room in the window, and gives the future of the broker's confirmation.
    ///
    /// ```no_run
    /// # async fn example(producer: towline_client::Producer) -> towline_client::Result<()> {
    /// producer.send("one at a time").await?.await?;
    ///
    /// let (first, second) = (producer.send("both").await?, producer.send("in flight").await?);
    /// first.await?;
    /// second.await?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// The first error is for a message or a producer that cannot send at all. Every other comes from the confirmation,
    /// even a timeout while waiting for room. If this call is cancelled, the message may or may not be sent.
    pub async fn send(&self, message: impl Into<Message>) -> Result<Confirmation> {
        self.sender.send(&self.handle, &self.destination.0, message.into()).await
    }

    /// Like [`send`](Self::send), but the outcome goes to `callback`: exactly once, unless this returns an error.
    ///
    /// The callback runs on the connection's task, so it must not block. If it panics, nothing else is harmed.
    pub async fn send_with(
        &self,
        message: impl Into<Message>,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<MessageId> {
        self.sender.send_with(&self.handle, &self.destination.0, message.into(), callback).await
    }

    /// Sends messages in order under one deadline, and gives the future of each one's outcome.
    ///
    /// They succeed or fail separately. For all or none, use a [`Transaction`](crate::Transaction).
    pub async fn send_batch(&self, messages: impl IntoIterator<Item = impl Into<Message>>) -> BatchConfirmation {
        let mut handle = self.handle.clone();
        let deadline = handle.deadline(handle.settings().send_timeout);
        let mut waiting = VecDeque::new();
        for message in messages {
            let left = deadline.saturating_duration_since(RuntimeClock.now());
            handle.timeout = Some(left);
            waiting.push_back(match left {
                Duration::ZERO => Err(handle.session().timeout("room")),
                _ => self.sender.send(&handle, &self.destination.0, message.into()).await,
            });
        }
        BatchConfirmation { outcomes: Vec::with_capacity(waiting.len()), waiting }
    }

    /// The same as [`Connection::flush`](crate::Connection::flush).
    pub async fn flush(&self) -> Result<()> {
        self.handle.flush().await
    }
}

/// The outcome of a send, which comes by the send's deadline. For a persistent message, success means on disk.
///
/// Dropping this does not stop the send.
#[derive(Debug)]
#[must_use = "nothing else tells whether the message was stored"]
pub struct Confirmation {
    id: MessageId,
    reply: Reply<Result<()>>,
}

impl Confirmation {
    pub(super) fn new(id: MessageId, reply: Reply<Result<()>>) -> Self {
        Self { id, reply }
    }

    pub(crate) fn outcome(reply: Result<Result<()>, RequestError>) -> Result<()> {
        reply.unwrap_or_else(|error| Err(Error::of_request(&error)))
    }

    /// The id of the message.
    pub fn id(&self) -> MessageId {
        self.id.clone()
    }
}

impl Future for Confirmation {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.reply).poll(cx).map(Self::outcome)
    }
}

/// The outcomes of a [batch](Producer::send_batch), in the order of its messages.
#[derive(Debug)]
#[must_use = "nothing else tells whether the messages were stored"]
pub struct BatchConfirmation {
    waiting: VecDeque<Result<Confirmation>>,
    outcomes: Vec<Result<()>>,
}

impl Future for BatchConfirmation {
    type Output = Vec<Result<()>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        while let Some(send) = self.waiting.front_mut() {
            let outcome = match send {
                Ok(confirmation) => ready!(Pin::new(confirmation).poll(cx)),
                Err(error) => Err(error.clone()),
            };
            self.waiting.pop_front();
            self.outcomes.push(outcome);
        }
        Poll::Ready(std::mem::take(&mut self.outcomes))
    }
}
