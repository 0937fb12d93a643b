//! The one task of a connection. Each turn it handles all that was read, queues all there is to send, and writes once.

mod inbound;
mod outbound;

use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Sleep;
use towline_message::Message;
use towline_openwire::{MessageDispatch, ShutdownInfo};
use towline_transport::{self as transport, Failover, Pending};

use crate::cluster::{Claim, Health, MemberId, Placement, Reporter};
use crate::event::Observers;
use crate::handle::Sender;
use crate::options::Settings;
use crate::session::Session;
use crate::session::clock::{Clock, FOR_EVER, RuntimeClock, after};
use crate::{Error, ErrorKind, Frame, Outcome, Result};

/// How long a planned move to another broker waits for the replies that are due.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);

/// What the task shares with the handles. No code of the application's runs under either lock.
pub(crate) struct Shared {
    pub(crate) session: Mutex<Session>,
    pub(crate) observers: Mutex<Observers>,
    pub(crate) settings: Arc<Settings>,
    /// Why nothing can be sent any more. Sends read it without a lock.
    pub(crate) end: OnceLock<Error>,
    /// The outcome of the close, once the task is over.
    pub(crate) ending: watch::Sender<Option<Result<()>>>,
}

impl Shared {
    /// Ends every call, and gives the error that they get. No `ending` means that the task was stopped.
    pub(crate) fn finish(&self, ending: Option<Result<()>>, pending: &mut Pending<Outgoing, Result<()>>) -> Error {
        let ending = ending.unwrap_or_else(|| Err(Error::new(ErrorKind::Closed, "the connection's task was stopped")));
        let error = ending.clone().err().unwrap_or_else(|| Error::closed("connection")).with_outcome(Outcome::NotDone);
        self.end.get_or_init(|| error.clone());
        self.session.lock().end(error.clone(), RuntimeClock.now());
        pending.fail_all(&error.clone().into_transport(transport::ErrorKind::Closed));
        self.observers.lock().close();
        self.ending.send_replace(Some(ending));
        error
    }
}

/// A message in the send window.
pub(crate) struct Outgoing {
    pub(crate) message: Arc<Message>,
    /// Keeps the producer open until its last send has ended, for the broker then forgets how to recognise a repeat.
    pub(crate) sender: Arc<Sender>,
    pub(crate) since: Instant,
    /// Whether an earlier link was given it too.
    pub(crate) is_repeat: bool,
    /// In a cluster's front: the broker that it must go to, and the one that has it.
    pub(crate) broker: Option<MemberId>,
    pub(crate) placement: Option<Placement>,
    /// In a cluster's member: whether the front still wants it sent there.
    pub(crate) claim: Option<Claim>,
}

impl Outgoing {
    pub(crate) fn new(message: Arc<Message>, sender: Arc<Sender>, since: Instant) -> Self {
        Self { message, sender, since, is_repeat: false, broker: None, placement: None, claim: None }
    }

    /// A refusal says nothing of the copy that went to the last broker, or of a composite's members before the one that
    /// refused.
    fn outcome_if_refused(&self) -> Outcome {
        let is_composite = self.message.destination.members().into_iter().nth(1).is_some();
        if self.is_repeat || is_composite { Outcome::Unknown } else { Outcome::NotDone }
    }
}

pub(crate) struct Task {
    shared: Arc<Shared>,
    failover: Failover<Frame>,
    pending: Pending<Outgoing, Result<()>>,
    /// Dispatches are handed to the session together, under one hold of its lock.
    dispatches: Vec<MessageDispatch>,
    batch: Vec<towline_openwire::Frame>,
    link: Link,
    /// Set in a member of a cluster.
    reporter: Option<Reporter>,
    /// Set when there is nothing more to do.
    ending: Option<Result<()>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Down {
        since: Instant,
        /// When to look for sends that have waited longer than the URL's `timeout`.
        next_check: Instant,
    },
    Up,
    /// It is about to be given up for a better one.
    Draining,
}

impl Task {
    pub(crate) fn new(
        shared: Arc<Shared>,
        mut failover: Failover<Frame>,
        pending: Pending<Outgoing, Result<()>>,
        reporter: Option<Reporter>,
    ) -> Self {
        let observed = shared.clone();
        failover.observe(move |status| observed.observers.lock().report(status));
        failover.drain_before_moving(DRAIN_LIMIT);
        let now = RuntimeClock.now();
        let link = Link::Down { since: now, next_check: now };
        Self { shared, failover, pending, dispatches: Vec::new(), batch: Vec::new(), link, reporter, ending: None }
    }

    pub(crate) async fn run(mut self) {
        let mut timer = pin!(tokio::time::sleep(FOR_EVER));
        std::future::poll_fn(|cx| self.turn(timer.as_mut(), cx)).await;
        if self.ending.as_ref().is_some_and(Result::is_ok) {
            self.failover.send(&Frame::one_way(ShutdownInfo {})).ok();
            let deadline = self.shared.session.lock().close_deadline().unwrap_or_else(|| RuntimeClock.now());
            let closing = std::future::poll_fn(|cx| self.failover.poll_close(cx));
            tokio::time::timeout_at(deadline.into(), closing).await.ok();
        }
    }

    fn turn(&mut self, mut timer: Pin<&mut Sleep>, cx: &mut Context<'_>) -> Poll<()> {
        self.read(cx);
        // Sends are taken in before the session is asked for frames, so that whatever a send relies on goes first.
        while self.pending.poll_expired(cx, || self.failover.outage()).is_ready() {}
        self.serve_cluster();
        let now = RuntimeClock.now();
        let next_check = self.expire_sends_without_link(now);
        let (next_retry, close_deadline) = {
            let mut session = self.shared.session.lock();
            session.watch(cx.waker());
            session.set_outage(self.failover.outage());
            if self.pending.is_finished() {
                // Without a call to close, the last handle was dropped.
                if session.close_deadline().is_none() {
                    session.close(after(now, self.shared.settings.close_timeout));
                }
                self.ending = self.ending.take().or_else(|| session.leave());
            }
            if self.ending.is_none() && session.close_deadline().is_some_and(|deadline| deadline <= now) {
                self.ending = Some(Err(session.timeout("the connection to close").with_outcome(Outcome::Unknown)));
            }
            (session.advance(now), session.close_deadline())
        };
        if self.ending.is_some() {
            return Poll::Ready(());
        }
        self.write(cx);

        if let Some(deadline) = [next_check, next_retry, close_deadline].into_iter().flatten().min() {
            if timer.deadline() != deadline.into() {
                timer.as_mut().reset(deadline.into());
            }
            if timer.poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }

    /// Tells a cluster's router of the link, and lets go of the sends that it has taken back.
    fn serve_cluster(&mut self) {
        let Some(reporter) = self.reporter.as_mut().filter(|_| self.ending.is_none()) else { return };
        let outage = self.failover.outage();
        reporter.link(outage.as_ref());
        if let Some(outage) = outage {
            self.pending.for_each(|entry| {
                if entry.request().claim.as_ref().is_some_and(Claim::is_cancelled) {
                    entry.fail(outage.clone());
                }
            });
        }
    }

    /// Applies the `timeout` option of `failover:`, and tells when to do so again.
    fn expire_sends_without_link(&mut self, now: Instant) -> Option<Instant> {
        let (Link::Down { since, next_check }, Some(limit)) = (&mut self.link, self.failover.send_timeout()) else {
            return None;
        };
        if *next_check <= now {
            *next_check = after(now, limit);
            let error = self.shared.session.lock().timeout("a link").into_transport(transport::ErrorKind::TimedOut);
            self.pending.for_each(|entry| {
                let due = after(entry.request().since.max(*since), limit);
                // The room that this frees lets in sends that may be overdue as well.
                *next_check = due.min(*next_check);
                if due <= now {
                    entry.fail(error.clone());
                }
            });
        }
        Some(*next_check)
    }
}

/// However the task ends, by a panic in a layer or with its runtime too, every call ends with it.
impl Drop for Task {
    fn drop(&mut self) {
        let ending = self.ending.take();
        // The router must hear of this before it hears of the sends that fail with it.
        if let Some(reporter) = &mut self.reporter {
            let error = ending.clone().and_then(Result::err).unwrap_or_else(|| Error::closed("connection"));
            reporter.report(Health::Ended(error.with_outcome(Outcome::NotDone)));
        }
        self.shared.finish(ending, &mut self.pending);
    }
}
