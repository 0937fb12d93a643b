//! What the broker has to say to one connection.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use towline_message::{ConsumerId, Destination, Message, ProducerId};

use crate::advisory::Subject;
use crate::branches::Xid;
use crate::broker::Shared;
use crate::consumer::Consumer;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::memory::{Budget, Charge};

/// Deliveries stop while this much waits for the socket. It holds a default prefetch of small messages.
const DELIVERY_LIMIT_BYTES: usize = 2 << 20;
/// The same, while the broker is short of memory.
const SCARCE_DELIVERY_LIMIT_BYTES: usize = 64 << 10;
/// A connection with this many events waiting is not read from: it asks for replies and does not take them.
const PAUSE_EVENTS: usize = 50_000;
/// Advisories cannot be held back, so a connection with this many events waiting is closed.
const CLOSE_EVENTS: usize = 200_000;

/// A connection with this much waiting is refused a list of branches. One message of the largest size stays below it.
const LISTING_LIMIT_BYTES: usize = 128 << 20;

/// A front end's side of one connection. Any thread may call it, and no call may block.
pub trait Peer: Send + Sync {
    /// Events are waiting. [Take](Outbox::take) as many as can be written now; when more can be, call
    /// [`Client::flush`](crate::Client::flush).
    fn flush(&self, outbox: &Outbox);

    /// The connection's own task should call [`Client::flush`](crate::Client::flush) soon.
    fn wake(&self);
}

/// How a client wants to hear of a request's outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// Only if it fails.
    None,
    /// By a reply; the number is the front end's own.
    Reply(u64),
    /// By a refund to a producer's window.
    Window {
        /// The producer.
        producer: ProducerId,
        /// What the client charged for the send.
        bytes: u32,
    },
}

/// Something for a front end to put on the wire.
#[derive(Clone, Debug)]
pub enum Event {
    /// A message for a consumer.
    Delivery(Delivery),
    /// A pull came to nothing, or a browser has seen everything.
    Nothing(ConsumerId),
    /// The broker has closed a consumer, for this reason.
    Closed(ConsumerId, Error),
    /// A request's outcome.
    Outcome(Receipt, Result<(), Error>),
    /// The XA branch to be prepared had no work, and has ended.
    ReadOnly(Receipt),
    /// The XA branches that are prepared.
    InDoubt(Receipt, Vec<Xid>),
}

/// A message on its way to one consumer.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// Who gets it.
    pub consumer: ConsumerId,
    /// The message as it was sent.
    pub message: Arc<Message>,
    /// The queue or topic that it comes from. It differs from the message's after a composite or a virtual topic.
    pub destination: Destination,
    /// The broker's number for the message, by which a closing consumer says how far it got.
    pub sequence: u64,
    /// How often it was delivered before.
    pub redeliveries: u32,
    /// Whether it starts a message group for this consumer.
    pub first_in_group: bool,
    /// What it is about, if it is an advisory.
    pub subject: Option<Arc<Subject>>,
}

impl Delivery {
    /// Where the message was first sent, if that is not where it comes from.
    pub fn original_destination(&self) -> Option<&Destination> {
        let sent_to = &self.message.destination;
        if *sent_to == self.destination { self.message.original_destination.as_ref() } else { Some(sent_to) }
    }
}

/// The events that wait for one connection's socket.
pub struct Outbox {
    peer: Arc<dyn Peer>,
    state: Mutex<State>,
    /// The size of this connection's requests that the committer has yet to answer.
    unfinished_bytes: AtomicUsize,
    /// The connection is not being read, and wants to be woken when that may change.
    paused: AtomicBool,
    displaced: AtomicBool,
    expelled: AtomicBool,
    /// Something that the connection waits for or abides by has changed.
    alerted: AtomicBool,
}

struct State {
    events: VecDeque<(Event, usize)>,
    bytes: usize,
    charge: Charge,
    /// Some thread's effects will flush this outbox.
    flush_due: bool,
    /// Consumers that were refused a delivery for lack of room here.
    stalled: Vec<Arc<Consumer>>,
    closed: bool,
}

impl State {
    fn has_room(&self) -> bool {
        self.bytes < if self.charge.budget().is_spent() { SCARCE_DELIVERY_LIMIT_BYTES } else { DELIVERY_LIMIT_BYTES }
    }
}

impl Outbox {
    pub(crate) fn new(peer: Arc<dyn Peer>, memory: &Arc<Budget>) -> Arc<Self> {
        let state = State {
            events: VecDeque::new(),
            bytes: 0,
            charge: Charge::new(memory),
            flush_due: false,
            stalled: Vec::new(),
            closed: false,
        };
        Arc::new(Self {
            peer,
            state: Mutex::new(state),
            unfinished_bytes: AtomicUsize::new(0),
            paused: AtomicBool::new(false),
            displaced: AtomicBool::new(false),
            expelled: AtomicBool::new(false),
            alerted: AtomicBool::new(false),
        })
    }

    /// Moves the oldest events to `events`, up to the one that takes their size past `max_bytes`.
    pub fn take(&self, max_bytes: usize, events: &mut Vec<Event>) {
        let mut state = self.state.lock();
        let mut taken = 0;
        while taken < max_bytes
            && let Some((event, bytes)) = state.events.pop_front()
        {
            taken += bytes;
            events.push(event);
        }
        state.bytes -= taken;
    }

    pub(crate) fn push(self: &Arc<Self>, event: Event, effects: &mut Effects) {
        self.push_locked(&mut self.state.lock(), event, size_of::<Event>(), effects);
    }

    /// Tells the client of an outcome, unless there is nothing to tell.
    pub(crate) fn answer(self: &Arc<Self>, receipt: Receipt, outcome: Result<(), Error>, effects: &mut Effects) {
        if receipt != Receipt::None || outcome.is_err() {
            self.push(Event::Outcome(receipt, outcome), effects);
        }
    }

    pub(crate) fn list<'a>(
        self: &Arc<Self>,
        receipt: Receipt,
        xids: impl ExactSizeIterator<Item = &'a Xid>,
        effects: &mut Effects,
    ) {
        let (mut state, bytes) = (self.state.lock(), size_of::<Event>() + xids.len() * size_of::<Xid>());
        if state.bytes < LISTING_LIMIT_BYTES {
            return self.push_locked(&mut state, Event::InDoubt(receipt, xids.cloned().collect()), bytes, effects);
        }
        drop(state);
        self.answer(
            receipt,
            Err(Error::new(ErrorKind::NoRoom, "this connection has too many replies unread")),
            effects,
        );
    }

    /// Takes a delivery if there is room. If not, the consumer is woken once there is.
    pub(crate) fn deliver(
        self: &Arc<Self>,
        consumer: &Arc<Consumer>,
        bytes: usize,
        delivery: impl FnOnce() -> Delivery,
        effects: &mut Effects,
    ) -> bool {
        let mut state = self.state.lock();
        let has_room = state.has_room();
        if has_room {
            self.push_locked(&mut state, Event::Delivery(delivery()), bytes, effects);
        } else if !state.closed && !state.stalled.iter().any(|stalled| Arc::ptr_eq(stalled, consumer)) {
            state.stalled.push(consumer.clone());
        }
        has_room
    }

    fn push_locked(self: &Arc<Self>, state: &mut State, event: Event, bytes: usize, effects: &mut Effects) {
        if state.closed {
            return;
        }
        state.events.push_back((event, bytes));
        state.bytes += bytes;
        if !mem::replace(&mut state.flush_due, true) {
            effects.flush(self.clone());
        }
        if state.events.len() == CLOSE_EVENTS {
            self.peer.wake();
        }
    }

    /// Lets the front end write, then resumes the consumers that this made room for.
    pub(crate) fn flush(&self, effects: &mut Effects) {
        self.state.lock().flush_due = false;
        self.peer.flush(self);

        let mut state = self.state.lock();
        let left = state.bytes;
        state.charge.set(left);
        if state.has_room() {
            state.stalled.drain(..).for_each(|consumer| effects.resume(consumer));
        }
        if state.events.is_empty() {
            state.events.shrink_to(1024);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.state.lock().events.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.state.lock().bytes
    }

    /// Whether deliveries have stopped until the socket takes more.
    pub(crate) fn is_backed_up(&self) -> bool {
        !self.state.lock().has_room()
    }

    pub(crate) fn is_jammed(&self) -> bool {
        self.state.lock().events.len() >= PAUSE_EVENTS
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.state.lock().events.len() >= CLOSE_EVENTS
    }

    pub(crate) fn unfinished_bytes(&self) -> usize {
        self.unfinished_bytes.load(SeqCst)
    }

    pub(crate) fn set_paused(&self, paused: bool) {
        self.paused.store(paused, SeqCst);
    }

    /// Has the connection look again at its rules, its consumers and the sends that it holds back.
    pub(crate) fn alert(&self) {
        self.alerted.store(true, SeqCst);
        self.peer.wake();
    }

    pub(crate) fn take_alert(&self) -> bool {
        self.alerted.load(SeqCst) && self.alerted.swap(false, SeqCst)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    pub(crate) fn displace(&self) {
        self.displaced.store(true, SeqCst);
        self.peer.wake();
    }

    pub(crate) fn is_displaced(&self) -> bool {
        self.displaced.load(SeqCst)
    }

    pub(crate) fn expel(&self) {
        self.expelled.store(true, SeqCst);
        self.peer.wake();
    }

    pub(crate) fn is_expelled(&self) -> bool {
        self.expelled.load(SeqCst)
    }

    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        state.events = VecDeque::new();
        state.stalled = Vec::new();
        state.bytes = 0;
        state.charge.set(0);
    }
}

/// The return address of a request that is with the committer. Until dropped, it counts against its connection.
pub(crate) struct Ticket {
    pub(crate) outbox: Arc<Outbox>,
    charges: [Charge; 2],
}

impl Ticket {
    pub(crate) fn new(outbox: &Arc<Outbox>, shared: &Shared, message_bytes: usize) -> Self {
        let bytes = message_bytes + size_of::<Event>();
        let mut charges = [&shared.memory, &shared.intake].map(Charge::new);
        charges.iter_mut().for_each(|charge| charge.set(bytes));
        outbox.unfinished_bytes.fetch_add(bytes, SeqCst);
        Self { outbox: outbox.clone(), charges }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.charges[0].bytes()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.outbox.unfinished_bytes.fetch_sub(self.bytes(), SeqCst);
        if self.outbox.paused.load(SeqCst) {
            self.outbox.peer.wake();
        }
    }
}
