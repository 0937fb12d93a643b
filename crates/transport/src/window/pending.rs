use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::ledger::Ledger;
use super::reply::Completion;
use super::{Call, RequestError, Room, Shared};
use crate::alarm::Alarm;
use crate::{Error, ErrorKind};

/// The connection's side of a [`Window`](super::Window): the requests that were let in and have not ended, in order.
///
/// Its task calls [`poll_expired`](Self::poll_expired) whenever it wakes. Dropping it ends every request.
pub struct Pending<R, T> {
    shared: Arc<Mutex<Shared<R, T>>>,
    ledger: Ledger<Held<R, T>>,
    /// Trades places with the shared list, so that neither is allocated again.
    arrivals: Vec<Call<R, T>>,
    /// The room of removed entries, which goes back to the gate in one piece.
    freed: Room,
    /// Each waits for the entries below a serial number.
    flushes: VecDeque<(u64, oneshot::Sender<()>)>,
    /// No entry has an earlier deadline. One timer serves all, and replies never move it.
    earliest: Option<Instant>,
    alarm: Alarm,
    overdue: VecDeque<u32>,
    is_closed: bool,
    /// Woken by the first removal after a poll, to hand the room on.
    task: Option<Waker>,
}

/// A request with its room and its completion, which only its removal gives up.
struct Held<R, T> {
    request: R,
    room: Room,
    deadline: Instant,
    completion: Completion<T>,
    was_sent: bool,
}

impl<R, T> Pending<R, T> {
    pub(super) fn new(shared: Arc<Mutex<Shared<R, T>>>) -> Self {
        Self {
            shared,
            ledger: Ledger::new(),
            arrivals: Vec::new(),
            freed: Room::NONE,
            flushes: VecDeque::new(),
            earliest: None,
            alarm: Alarm::default(),
            overdue: VecDeque::new(),
            is_closed: false,
            task: None,
        }
    }

    /// Takes in new requests, hands freed room on, and ends those whose deadline has passed. Call it until it is
    /// pending; the task is then woken by the next request or deadline.
    ///
    /// It gives each expired request that had been let in, so that the protocol can undo what it began. `outage` tells
    /// why there is no link, if there is none, and becomes part of the error.
    pub fn poll_expired(
        &mut self,
        cx: &mut Context<'_>,
        outage: impl Fn() -> Option<Error>,
    ) -> Poll<(R, RequestError)> {
        loop {
            while let Some(id) = self.overdue.pop_front() {
                if let Some(entry) = self.get(id) {
                    let what = if entry.was_sent() { "for a reply" } else { "to be sent" };
                    let error = RequestError::new(timed_out(what, outage()), entry.was_sent());
                    return Poll::Ready((entry.finish(Err(error.clone())), error));
                }
            }
            let at_gate = self.exchange(cx);
            if self.alarm.poll(at_gate.into_iter().chain(self.earliest).min(), cx).is_pending() {
                return Poll::Pending;
            }
            self.sweep(Instant::now(), &outage);
        }
    }

    /// The oldest request that the current link has not been given. It stays so until it is [sent](Entry::sent) or ends.
    pub fn next_unsent(&mut self) -> Option<Entry<'_, R, T>> {
        self.ledger.first_unsent().map(|index| Entry { pending: self, index })
    }

    /// The request with this id. A late or stray reply finds none.
    pub fn get(&mut self, id: u32) -> Option<Entry<'_, R, T>> {
        self.ledger.find(id).map(|index| Entry { pending: self, index })
    }

    /// Shows each request, oldest first, to `visit`, which may end it.
    pub fn for_each(&mut self, mut visit: impl FnMut(Entry<'_, R, T>)) {
        for id in self.ledger.iter().map(|(id, _)| id).collect::<Vec<_>>() {
            self.get(id).map(&mut visit);
        }
    }

    /// Makes every request unsent again, for a new link. Each keeps its id, and knows if it [was sent](Entry::was_sent).
    pub fn rewind(&mut self) {
        self.ledger.rewind();
    }

    /// An id that no request has, for a frame of the protocol's own such as a login.
    pub fn fresh_id(&mut self) -> u32 {
        self.ledger.skip_id()
    }

    /// How many requests there are.
    pub fn len(&self) -> usize {
        self.ledger.len()
    }

    /// Whether there are no requests.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many requests await a reply on the current link.
    pub fn in_flight(&self) -> usize {
        self.ledger.sent()
    }

    /// Whether the window has closed and its last request has ended.
    pub fn is_finished(&self) -> bool {
        self.is_closed && self.is_empty()
    }

    /// Ends every request with `error`, and likewise each that comes later.
    pub fn fail_all(&mut self, error: &Error) {
        let mut shared = self.shared.lock();
        if !mem::replace(&mut shared.has_failed, true) {
            shared.closed = Some(error.clone());
        }
        let mut calls = mem::take(&mut shared.admitted);
        calls.extend(shared.gate.remove_where(|_| true));
        let flushes = mem::take(&mut shared.flushes);
        drop(shared);
        self.is_closed = true;
        self.for_each(|entry| drop(entry.fail(error.clone())));
        calls.into_iter().for_each(|call| call.turn_away(error.clone()));
        drop((flushes, mem::take(&mut self.flushes)));
    }

    /// Returns room and takes new requests, under one lock. Gives the earliest deadline at the gate.
    fn exchange(&mut self, cx: &mut Context<'_>) -> Option<Instant> {
        let mut shared = self.shared.lock();
        shared.gate.release(mem::replace(&mut self.freed, Room::NONE));
        mem::swap(&mut shared.admitted, &mut self.arrivals);
        self.arrivals.extend(std::iter::from_fn(|| shared.gate.admit_next()));
        let first = self.ledger.next_serial();
        self.flushes.extend(shared.flushes.drain(..).map(|(before, done)| (first + before as u64, done)));
        self.is_closed = shared.closed.is_some();
        shared.task = Some(cx.waker().clone());
        let at_gate = shared.earliest;
        drop(shared);

        for Call { request, room, deadline, completion, waiter: _ } in self.arrivals.drain(..) {
            self.earliest = Some(self.earliest.map_or(deadline, |earliest| earliest.min(deadline)));
            self.ledger.push(Held { request, room, deadline, completion, was_sent: false });
        }
        while self.flushes.pop_front_if(|(serial, _)| *serial <= self.ledger.oldest_serial()).is_some() {}
        self.task = Some(cx.waker().clone());
        at_gate
    }

    fn sweep(&mut self, now: Instant, outage: impl Fn() -> Option<Error>) {
        self.overdue.extend(self.ledger.iter().filter(|(_, held)| held.deadline <= now).map(|(id, _)| id));
        self.earliest = self.ledger.iter().map(|(_, held)| held.deadline).filter(|&deadline| deadline > now).min();

        let mut shared = self.shared.lock();
        let late = shared.gate.remove_where(|call| call.deadline <= now);
        shared.earliest = shared.gate.waiting().map(|call| call.deadline).min();
        drop(shared);
        late.into_iter().for_each(|call| call.turn_away(timed_out("for room", outage())));
    }
}

fn timed_out(what: &str, outage: Option<Error>) -> Error {
    match outage {
        None => Error::new(ErrorKind::TimedOut, format!("timed out waiting {what}")),
        Some(outage) if outage.attempts().is_empty() => {
            Error::new(ErrorKind::TimedOut, format!("timed out waiting {what}: {outage}"))
        }
        Some(outage) => {
            let summary = format!("timed out waiting {what}, with no connection");
            Error::with_attempts(ErrorKind::TimedOut, summary, outage.attempts().to_vec())
        }
    }
}

impl<R, T> Drop for Pending<R, T> {
    fn drop(&mut self) {
        self.fail_all(&Error::closed());
    }
}

impl<R, T> fmt::Debug for Pending<R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("len", &self.len()).field("in_flight", &self.in_flight()).finish()
    }
}

/// One request of a [`Pending`]. Dropping this leaves the request as it is.
pub struct Entry<'a, R, T> {
    pending: &'a mut Pending<R, T>,
    index: usize,
}

impl<R, T> Entry<'_, R, T> {
    /// Its id, the same on every link. Ids count up from 1, and wrap after `i32::MAX`.
    pub fn id(&self) -> u32 {
        self.pending.ledger.id(self.index)
    }

    /// The request.
    pub fn request(&self) -> &R {
        &self.pending.ledger.entry(self.index).request
    }

    /// The request, such as to give it its id.
    pub fn request_mut(&mut self) -> &mut R {
        &mut self.pending.ledger.entry_mut(self.index).request
    }

    /// When it will be given up.
    pub fn deadline(&self) -> Instant {
        self.pending.ledger.entry(self.index).deadline
    }

    /// Whether any link was ever given it, so that the peer may have carried it out.
    pub fn was_sent(&self) -> bool {
        self.pending.ledger.entry(self.index).was_sent
    }

    /// Notes that the current link was given it. It now awaits its reply.
    pub fn sent(self) {
        self.pending.ledger.entry_mut(self.index).was_sent = true;
        self.pending.ledger.mark_sent(self.index);
    }

    /// Passes over it: [`next_unsent`](Pending::next_unsent) gives it again only after a [rewind](Pending::rewind).
    pub fn skip(self) {
        self.pending.ledger.mark_sent(self.index);
    }

    /// Notes that no link wrote it after all, so that no peer can have carried it out.
    pub fn take_back(self) {
        self.pending.ledger.entry_mut(self.index).was_sent = false;
    }

    /// Ends it with the peer's answer or the protocol's own, and gives the request back.
    pub fn complete(self, answer: T) -> R {
        self.finish(Ok(answer))
    }

    /// Ends it as not done or, if it [was sent](Self::was_sent), of unknown outcome, and gives the request back.
    pub fn fail(self, cause: Error) -> R {
        let error = RequestError::new(cause, self.was_sent());
        self.finish(Err(error))
    }

    fn finish(self, outcome: Result<T, RequestError>) -> R {
        let held = self.pending.ledger.remove(self.index);
        self.pending.freed.add(held.room);
        if let Some(task) = self.pending.task.take() {
            task.wake();
        }
        held.completion.finish(outcome);
        held.request
    }
}

impl<R, T> fmt::Debug for Entry<'_, R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("id", &self.id()).field("was_sent", &self.was_sent()).finish()
    }
}
