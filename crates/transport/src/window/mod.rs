//! Requests in flight. [`Gate`] hands out room and [`Ledger`] holds what was let in; both are free of I/O and clocks.

mod gate;
mod ledger;
mod pending;
mod reply;

use std::fmt;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use self::gate::Gate;
use self::reply::Completion;
use crate::{Error, ErrorKind};

pub use gate::Room;
pub use pending::{Entry, Pending};
pub use reply::{Reply, RequestError};

/// The callers' side of a bounded set of requests `R`, each of which ends once, by its deadline, with a `T` or a
/// [`RequestError`]. Clones share the set. When the last is dropped, the window [closes](Self::close).
pub struct Window<R, T>(Arc<Handle<R, T>>);

struct Handle<R, T>(Arc<Mutex<Shared<R, T>>>);

/// The connection's task locks this once for each batch. No code of a caller's runs under the lock.
struct Shared<R, T> {
    gate: Gate<Call<R, T>>,
    admitted: Vec<Call<R, T>>,
    /// Each waits for all that was admitted before it.
    flushes: Vec<(usize, oneshot::Sender<()>)>,
    /// No call at the gate has an earlier deadline.
    earliest: Option<Instant>,
    closed: Option<Error>,
    /// Every request has ended, and nobody will look here again.
    has_failed: bool,
    task: Option<Waker>,
}

struct Call<R, T> {
    request: R,
    room: Room,
    deadline: Instant,
    completion: Completion<T>,
    /// Dropped to let its caller go on, once the call has been admitted or has ended.
    waiter: Option<oneshot::Sender<()>>,
}

impl<R, T> Window<R, T> {
    /// A window with room for `max_requests` (at least one) that weigh `max_bytes` together, and the side of it that
    /// the connection's task owns. A request heavier than `max_bytes` goes alone.
    pub fn new(max_requests: usize, max_bytes: usize) -> (Self, Pending<R, T>) {
        let gate = Gate::new(max_requests, max_bytes);
        let shared = Shared {
            gate,
            admitted: Vec::new(),
            flushes: Vec::new(),
            earliest: None,
            closed: None,
            has_failed: false,
            task: None,
        };
        let shared = Arc::new(Mutex::new(shared));
        (Self(Arc::new(Handle(Arc::clone(&shared)))), Pending::new(shared))
    }

    /// Waits for room, first come first served, and gives the future of the outcome. The deadline covers both waits.
    ///
    /// Dropping this future while it waits withdraws the request, unless it has just been let in. Dropping the
    /// [`Reply`] withdraws nothing.
    pub async fn submit(&self, request: R, room: Room, deadline: Instant) -> Reply<T> {
        let (completion, reply) = Completion::future();
        self.admit(Call { request, room, deadline, completion, waiter: None }).await;
        reply
    }

    /// Like [`submit`](Self::submit), but the outcome goes to `callback`, exactly once, even if this future is dropped
    /// while it waits. The callback mostly runs on the connection's task, so it must not block. Its panic is caught.
    pub async fn submit_with(
        &self,
        request: R,
        room: Room,
        deadline: Instant,
        callback: impl FnOnce(Result<T, RequestError>) + Send + 'static,
    ) {
        let completion = Completion::Callback(Box::new(callback));
        self.admit(Call { request, room, deadline, completion, waiter: None }).await;
    }

    /// Adds a request that takes no room, such as an acknowledgement, behind all that have been let in and ahead of
    /// any that wait. The protocol bounds the number of these.
    pub fn push(&self, request: R, deadline: Instant) -> Reply<T> {
        let (completion, reply) = Completion::future();
        self.enter(Call { request, room: Room::NONE, deadline, completion, waiter: None });
        reply
    }

    /// Like [`push`](Self::push), but the outcome goes to `callback`, as with [`submit_with`](Self::submit_with).
    pub fn push_with(
        &self,
        request: R,
        deadline: Instant,
        callback: impl FnOnce(Result<T, RequestError>) + Send + 'static,
    ) {
        let completion = Completion::Callback(Box::new(callback));
        self.enter(Call { request, room: Room::NONE, deadline, completion, waiter: None });
    }

    /// Like [`push`](Self::push), for a request whose outcome nobody wants. It allocates nothing.
    pub fn post(&self, request: R, deadline: Instant) {
        self.enter(Call { request, room: Room::NONE, deadline, completion: Completion::Nobody, waiter: None });
    }

    /// Waits until every request that has been let in so far has ended, in whatever way. Their deadlines bound this.
    pub async fn flush(&self) {
        let (done, wait) = oneshot::channel();
        self.0.change(|shared| {
            if !shared.has_failed {
                shared.flushes.push((shared.admitted.len(), done));
            }
        });
        // The sender is dropped to say so.
        wait.await.ok();
    }

    /// Lets no more requests in: those that wait for room end as not done. Those already in go on to their ends.
    pub fn close(&self) {
        self.0.close();
    }

    async fn admit(&self, call: Call<R, T>) {
        if let Some((ticket, wait)) = self.enter(call) {
            let mut withdrawal = Withdrawal { handle: &self.0, ticket: Some(ticket) };
            wait.await.ok();
            withdrawal.ticket = None;
        }
    }

    /// Gives a ticket, and what to wait on, if the call has to wait.
    fn enter(&self, mut call: Call<R, T>) -> Option<(u64, oneshot::Receiver<()>)> {
        let entered = self.0.change(|shared| {
            if let Some(error) = &shared.closed {
                return Err((call, error.clone()));
            }
            if shared.gate.try_enter(call.room) {
                shared.admitted.push(call);
                return Ok(None);
            }
            let (waiter, wait) = oneshot::channel();
            call.waiter = Some(waiter);
            shared.earliest = Some(shared.earliest.map_or(call.deadline, |earliest| earliest.min(call.deadline)));
            Ok(Some((shared.gate.wait(call.room, call), wait)))
        });
        entered.unwrap_or_else(|(call, error)| {
            call.turn_away(error);
            None
        })
    }
}

impl<R, T> Handle<R, T> {
    /// Changes what is shared, and has the connection's task look at it.
    fn change<V>(&self, change: impl FnOnce(&mut Shared<R, T>) -> V) -> V {
        let mut shared = self.0.lock();
        let (value, task) = (change(&mut shared), shared.task.take());
        drop(shared);
        if let Some(task) = task {
            task.wake();
        }
        value
    }

    fn close(&self) {
        let (error, waiting) = self.change(|shared| {
            (shared.closed.get_or_insert_with(Error::closed).clone(), shared.gate.remove_where(|_| true))
        });
        waiting.into_iter().for_each(|call| call.turn_away(error.clone()));
    }
}

impl<R, T> Drop for Handle<R, T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<R, T> Call<R, T> {
    fn turn_away(self, error: Error) {
        self.completion.finish(Err(RequestError::new(error, false)));
    }
}

/// Takes a call out of the queue if its caller stops waiting.
struct Withdrawal<'a, R, T> {
    handle: &'a Handle<R, T>,
    ticket: Option<u64>,
}

impl<R, T> Drop for Withdrawal<'_, R, T> {
    fn drop(&mut self) {
        if let Some(call) = self.ticket.and_then(|ticket| self.handle.change(|shared| shared.gate.withdraw(ticket))) {
            call.turn_away(Error::new(ErrorKind::Closed, "the caller stopped waiting for room"));
        }
    }
}

impl<R, T> Clone for Window<R, T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<R, T> fmt::Debug for Window<R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window").finish_non_exhaustive()
    }
}
