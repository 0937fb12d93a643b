use std::future::poll_fn;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_core::Stream;
use futures_util::future::join_all;
use towline_openwire::ConsumerInfo;

use super::{Handle, Lease};
use crate::cluster::{Feed, Mark};
use crate::session::clock::{Clock, RuntimeClock, after};
use crate::session::{Answer, Handed, Key, Rules, Taken};
use crate::{Error, Message, Outcome, Result};

/// A [`Stream`] of a destination's messages, which goes on across a failover.
///
/// It ends when its connection is closed. If the connection fails, or the broker closes the consumer, an error is the
/// last item. Dropping it closes it, and gives back to the broker whatever has not been acknowledged.
#[derive(Debug)]
pub struct Consumer {
    pub(super) handle: Handle,
    pub(super) source: Source,
}

#[derive(Debug)]
pub(super) enum Source {
    One(Tap),
    All(Arc<Feed>),
}

impl Consumer {
    /// Waits for the next message for as long as it takes. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Delivery>> {
        poll_fn(|cx| self.poll_take(Duration::MAX, cx.waker())).await
    }

    /// The next message, or none if `timeout` passes first, with or without a link. It is safe to cancel.
    pub async fn receive(&mut self, timeout: Duration) -> Result<Option<Delivery>> {
        let taken = take_within(timeout, |patience, waker| self.poll_take(patience, waker)).await;
        taken.map(|taken| taken.unwrap_or_else(|| Err(self.closed()))).transpose()
    }

    /// A message that has already arrived. With a prefetch of 0, this also asks the broker for one.
    pub fn try_receive(&mut self) -> Result<Option<Delivery>> {
        match self.poll_take(Duration::ZERO, Waker::noop()) {
            Poll::Ready(taken) => taken.unwrap_or_else(|| Err(self.closed())).map(Some),
            Poll::Pending => Ok(None),
        }
    }

    /// Closes the consumer, and waits until the broker has dealt with its acknowledgements.
    ///
    /// One that a failover lost is made up for only if its message has come again by now.
    ///
    /// If an open transaction has some of its messages, this returns at once and the rest follows that transaction.
    pub async fn close(self) -> Result<()> {
        match self.source {
            Source::One(tap) => tap.close().await,
            Source::All(feed) => feed.close().await,
        }
    }

    fn poll_take(&self, patience: Duration, waker: &Waker) -> Poll<Option<Result<Delivery>>> {
        match &self.source {
            Source::One(tap) => tap.poll_take(patience, waker),
            Source::All(feed) => feed.poll_take(patience, waker),
        }
    }

    fn closed(&self) -> Error {
        self.handle.session().check_open().err().unwrap_or_else(|| Error::closed("consumer"))
    }
}

impl Stream for Consumer {
    type Item = Result<Delivery>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_take(Duration::MAX, cx.waker())
    }
}

/// None if the time passed, and otherwise what `take` gave.
pub(super) async fn take_within<T>(timeout: Duration, take: impl Fn(Duration, &Waker) -> Poll<T>) -> Option<T> {
    // A message that is there costs no look at the clock.
    if let Poll::Ready(taken) = take(timeout, Waker::noop()) {
        return Some(taken);
    }
    let deadline = after(RuntimeClock.now(), timeout);
    let taking = poll_fn(|cx| take(deadline.saturating_duration_since(RuntimeClock.now()), cx.waker()));
    tokio::time::timeout_at(deadline.into(), taking).await.ok()
}

/// A consumer on one broker.
#[derive(Debug)]
pub(crate) struct Tap {
    lease: Lease,
    pub(crate) handle: Handle,
}

impl Tap {
    pub(crate) fn open(handle: &Handle, info: ConsumerInfo, rules: Rules) -> Result<(Self, Answer)> {
        let (key, answer) = handle.session().open_consumer(info, rules)?;
        Ok((Self { lease: handle.lease(key), handle: handle.clone() }, answer))
    }

    pub(crate) fn poll_take(&self, patience: Duration, waker: &Waker) -> Poll<Option<Result<Delivery>>> {
        let taken = self.handle.session().take(self.lease.key, &RuntimeClock, patience, waker);
        Poll::Ready(match taken {
            Taken::Message(Handed { serial, message, redeliveries }) => {
                let (message, handle, consumer) = (Message::wrap(message), self.handle.clone(), self.lease.key);
                Some(Ok(Delivery { message, redeliveries, handle, consumer, serial, covers: None }))
            }
            Taken::Failed(error) => Some(Err(error)),
            Taken::End => None,
            Taken::Nothing => return Poll::Pending,
        })
    }

    pub(crate) fn mark(&self, serial: u64) -> Mark {
        Mark { handle: self.handle.clone(), consumer: self.lease.key, serial }
    }

    pub(crate) async fn close(self) -> Result<()> {
        self.handle.close(&self.lease, "the consumer to close").await
    }
}

/// A message that a consumer has received, and the means to settle it.
///
/// Under [`AckMode::Auto`](crate::AckMode::Auto) it is settled already. Otherwise, dropping it settles nothing: the
/// message comes again when its consumer closes or its link is lost.
#[derive(Debug)]
pub struct Delivery {
    pub(crate) message: Message,
    redeliveries: u32,
    pub(crate) handle: Handle,
    pub(super) consumer: Key,
    pub(crate) serial: u64,
    /// On a cluster under `AckMode::Client`: what came before it from the other brokers.
    pub(crate) covers: Option<Arc<[Mark]>>,
}

impl Delivery {
    /// The message.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// The message, without the means to settle it.
    pub fn into_message(self) -> Message {
        self.message
    }

    /// How often the message was delivered before. `JMSRedelivered` is whether this is more than 0.
    pub fn redeliveries(&self) -> u32 {
        self.redeliveries
    }

    /// Acknowledges the message without waiting. It does nothing once the consumer is closed.
    ///
    /// If a failover loses the acknowledgement, the broker delivers the message again. This consumer then skips it,
    /// but another on the same queue would not.
    pub fn ack(&self) {
        self.covered().for_each(|(handle, consumer, serial)| handle.session().acknowledge(consumer, serial));
    }

    /// Acknowledges the message, and waits for the broker to confirm that.
    ///
    /// If the link that it came by is gone, this is not done and the message comes again. If the link is lost during the
    /// call, the outcome is unknown, and the rest is as for [`ack`](Self::ack).
    pub async fn ack_confirmed(&self) -> Result<()> {
        let own = self.handle.session().acknowledge_confirmed(self.consumer, self.serial)?;
        let others = self.covered().skip(1).filter_map(|(handle, consumer, serial)| {
            let mut session = handle.session();
            // What came by a lost link cannot be confirmed. It is only skipped when it comes again.
            session.acknowledge_confirmed(consumer, serial).inspect_err(|_| session.acknowledge(consumer, serial)).ok()
        });
        let (answers, deadline) = (others.chain([own]), self.handle.call_deadline());
        let wait = |answer| self.handle.wait(answer, deadline, "the acknowledgement", Outcome::Unknown);
        let outcome: Result<()> = join_all(answers.map(wait)).await.into_iter().collect();
        // Even if it was never written, the consumer has noted it and will skip the message.
        outcome.map_err(|error| error.with_outcome(Outcome::Unknown))
    }

    /// What its acknowledgement names: this message, and then the last unsettled one before it from each other broker.
    fn covered(&self) -> impl Iterator<Item = (&Handle, Key, u64)> {
        let others =
            self.covers.iter().flat_map(|marks| marks.iter()).filter_map(|Mark { handle, consumer, serial }| {
                Some((handle, *consumer, handle.session().last_unsettled(*consumer, *serial)?))
            });
        [(&self.handle, self.consumer, self.serial)].into_iter().chain(others)
    }

    /// Has the message come again as the [`RedeliveryPolicy`](crate::RedeliveryPolicy) says, or dead-letters it.
    pub fn retry(self) {
        self.handle.session().retry(self.consumer, self.serial, RuntimeClock.now());
    }

    /// Sends the message to the dead-letter queue at once.
    pub fn reject(self, reason: &str) {
        self.handle.session().reject(self.consumer, self.serial, reason);
    }
}

impl Deref for Delivery {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}
