//! What a connection knows, apart from its sends in flight: the state to replay, its consumers and its transactions.
//!
//! It does no I/O. Handles and the connection's task call it under one lock; the task feeds it what the link brings,
//! and takes frames from [`Session::transmit`].

pub(crate) mod clock;
mod consume;
mod link;
mod replies;
mod resource;
mod subscription;
mod transaction;

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;
use std::time::Instant;

use tokio::sync::oneshot;
use towline_message::{ProducerId, Text};
use towline_openwire::{Command, ConnectionId, ConnectionInfo, RemoveSubscriptionInfo};

pub(crate) use self::link::Signal;
use self::replies::Replies;
pub(crate) use self::resource::Refusal;
use self::resource::Slot;
pub(crate) use self::subscription::{Handed, Rules, Taken};
use self::transaction::Transactions;
use crate::{Error, ErrorKind, Result};

/// Everything shares one OpenWire session: acknowledgement modes and transactions need none of their own.
const SESSION: i64 = 1;

/// Numbers a producer, a consumer or a temporary destination within its connection, in the order made.
pub(crate) type Key = i64;

/// Where the outcome of a call arrives. The session answers each one before it lets go of it.
pub(crate) type Answer<T = ()> = oneshot::Receiver<Result<T>>;
type Caller<T = ()> = oneshot::Sender<Result<T>>;

/// Why a command wants a reply.
enum Purpose {
    Login,
    Open(Key),
    /// A send or an acknowledgement of this transaction.
    Stage(i64),
    Commit(i64),
    /// A call that ends with its link.
    Call(Caller),
    Goodbye,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Down,
    LoggingIn,
    Up,
    Leaving,
}

pub(crate) struct Session {
    login: ConnectionInfo,
    /// Whether state outlives a link.
    replays: bool,
    link: Link,
    /// Why the link is down.
    outage: Option<towline_transport::Error>,
    /// Why no more calls are taken.
    end: Option<Error>,
    /// When a close must be over.
    close_deadline: Option<Instant>,
    /// Commands for the current link, in order. They go ahead of all else.
    outbox: VecDeque<(Command, Option<Purpose>)>,
    awaited: BTreeMap<u32, Purpose>,
    resources: BTreeMap<Key, Slot>,
    last_key: Key,
    /// When to try again to restore each of these.
    reopenings: VecDeque<(Instant, Key)>,
    /// The consumers that have something to tell the broker.
    dirty: VecDeque<Key>,
    /// Whether the application has been given any message.
    has_delivered: bool,
    /// No consumer waits for an earlier redelivery.
    next_retry: Option<Instant>,
    transactions: Transactions,
    /// The newest comes last.
    replies: Vec<Replies>,
    random: fastrand::Rng,
    task: Option<Waker>,
}

impl Session {
    pub(crate) fn new(login: ConnectionInfo, replays: bool, max_transaction_bytes: usize, seed: u64) -> Self {
        Self {
            login,
            replays,
            link: Link::Down,
            outage: None,
            end: None,
            close_deadline: None,
            outbox: VecDeque::new(),
            awaited: BTreeMap::new(),
            resources: BTreeMap::new(),
            last_key: 0,
            reopenings: VecDeque::new(),
            dirty: VecDeque::new(),
            has_delivered: false,
            next_retry: None,
            transactions: Transactions::new(max_transaction_bytes),
            replies: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            task: None,
        }
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.link == Link::Up
    }

    /// Fails once the connection is closed or has failed.
    pub(crate) fn check_open(&self) -> Result<()> {
        self.end.clone().map_or(Ok(()), Err)
    }

    /// The error of a call whose deadline passed while it waited for `what`.
    pub(crate) fn timeout(&self, what: &str) -> Error {
        match &self.outage {
            Some(outage) => Error::new(ErrorKind::Timeout, format_args!("timed out waiting for {what}: {outage}")),
            None => Error::new(ErrorKind::Timeout, format_args!("timed out waiting for {what}")),
        }
    }

    pub(crate) fn unsubscribe(&mut self, name: Text) -> Result<Answer> {
        self.check_open()?;
        let (connection_id, client_id) = (Some(self.connection_id().clone()), self.login.client_id.clone());
        self.call(RemoveSubscriptionInfo { connection_id, subscription_name: Some(name), client_id })
    }

    fn connection_id(&self) -> &ConnectionId {
        &self.login.connection_id
    }

    pub(crate) fn producer_id(&self, key: Key) -> ProducerId {
        ProducerId { connection: self.connection_id().value.clone(), session: SESSION, value: key }
    }

    /// Sends a command on the current link, and never again.
    fn call(&mut self, command: impl Into<Command>) -> Result<Answer> {
        if self.link != Link::Up {
            return Err(Error::new(ErrorKind::Interrupted, "the link to the broker was lost"));
        }
        let (caller, answer) = oneshot::channel();
        self.queue(command, Some(Purpose::Call(caller)));
        Ok(answer)
    }

    fn queue(&mut self, command: impl Into<Command>, purpose: Option<Purpose>) {
        self.outbox.push_back((command.into(), purpose));
        self.wake_task();
    }

    fn wake_task(&mut self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }
}

/// A caller that has stopped waiting needs no answer.
fn tell<T>(caller: Caller<T>, outcome: Result<T>) {
    caller.send(outcome).ok();
}
