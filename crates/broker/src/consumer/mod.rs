//! One consumer: what it wants, what it holds, and the queues that feed it.

mod loan;
mod status;
mod window;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use towline_message::{Destination, MessageId, Millis, Text};
use towline_selector::{Scope, Selector};
use towline_store::Position;

pub(crate) use self::loan::Loan;
pub(crate) use self::status::PATIENCE;
use self::window::{Held, Window};
use crate::client::Subscribe;
use crate::config::has_passed;
use crate::effects::Effects;
use crate::error::{Error, ErrorKind};
use crate::outbox::{Delivery, Event, Outbox};
use crate::queue::{Queue, Role, Waiting};
use crate::roster::Identity;
use crate::rules::SlowConsumers;

/// What an acknowledgement says of its messages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AckKind {
    /// The application has seen everything up to the last. That makes room for more, and removes nothing.
    Seen,
    /// The range is consumed.
    Consumed,
    /// The last alone is consumed.
    ConsumedOne,
    /// The range cannot be processed, for this reason, and goes to the dead-letter queue.
    Rejected(Option<Text>),
    /// The range had expired by the client's clock.
    Expired,
}

/// An acknowledgement of messages that one consumer holds.
#[derive(Clone, Debug)]
pub struct Ack {
    /// What it says.
    pub kind: AckKind,
    /// The first message of the range, in the order of delivery; by default the oldest that the consumer holds.
    pub first: Option<MessageId>,
    /// The last message of the range.
    pub last: MessageId,
    /// How many messages the client believes the range to have; 0 if it does not say.
    pub count: usize,
}

/// How far the application had got when its consumer closed. What it saw counts as delivered once more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastDelivered {
    /// It saw nothing.
    Nothing,
    /// It saw the message with this [`Delivery::sequence`] last.
    Sequence(u64),
    /// It may have seen everything.
    Unknown,
}

/// Tells consumers apart within this run of the broker, and orders them by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ConsumerKey(pub(crate) u64);

pub(crate) type Acked = Held<Loan>;

pub(crate) struct Consumer {
    pub(crate) key: ConsumerKey,
    pub(crate) request: Subscribe,
    pub(crate) client: Arc<Identity>,
    /// The members of its destination.
    pub(crate) members: Vec<Destination>,
    pub(crate) selector: Option<Selector>,

    pub(crate) outbox: Arc<Outbox>,
    /// It is to be told when its queues have nothing more for it. Changed only under the lock.
    awaits_end: AtomicBool,
    state: Mutex<State>,
}

struct State {
    window: Window<Loan>,
    sources: Vec<Arc<Queue>>,
    /// The sources that found it full, in the order they will be served.
    starved: VecDeque<Arc<Queue>>,
    was_at_limit: bool,
    /// Since when it is known to have held messages and acknowledged none.
    quiet_since: Option<Millis>,
    broken_rule: Option<SlowConsumers>,
    closed: bool,
}

impl Consumer {
    pub(crate) fn new(
        key: ConsumerKey,
        request: Subscribe,
        client: Arc<Identity>,
        outbox: Arc<Outbox>,
    ) -> Result<Arc<Self>, Error> {
        let window = Window::new(request.prefetch as usize);
        Ok(Arc::new(Self {
            key,

            members: request.destination.members(),
            selector: request.selector().map(|text| Selector::parse(text)).transpose()?,
            request,
            client,
            outbox,
            awaits_end: AtomicBool::new(false),
            state: Mutex::new(State {
                window,
                sources: Vec::new(),
                starved: VecDeque::new(),
                was_at_limit: false,
                quiet_since: None,
                broken_rule: None,
                closed: false,
            }),
        }))
    }

    pub(crate) fn add_source(&self, queue: Arc<Queue>) {
        self.state.lock().sources.push(queue);
    }

    /// Takes no more from one of its queues. It keeps what it holds.
    pub(crate) fn leave(&self, queue: &Arc<Queue>, effects: &mut Effects) {
        self.state.lock().sources.retain(|source| !Arc::ptr_eq(source, queue));
        queue.detach(self.key, effects);
    }

    pub(crate) fn delivery(
        &self,
        waiting: &Waiting,
        from: &Destination,
        sequence: u64,
        first_in_group: bool,
    ) -> Delivery {
        Delivery {
            consumer: self.request.id.clone(),
            message: waiting.message.clone(),
            destination: from.clone(),
            sequence,
            redeliveries: waiting.redeliveries,
            first_in_group,
            subject: waiting.subject.clone(),
        }
    }

    /// Notes whether it has stopped acknowledging, and alerts its connection if that breaks the rule.
    pub(crate) fn inspect(&self, rule: Option<SlowConsumers>, now: Millis) {
        let mut state = self.state.lock();
        state.quiet_since = (!state.window.is_empty()).then(|| state.quiet_since.unwrap_or(now));
        if state.quiet_since.zip(rule).is_some_and(|(since, rule)| has_passed(rule.ack_timeout, since, now)) {
            state.broken_rule = rule;
            self.outbox.alert();
        }
    }

    pub(crate) fn credit(&self) -> usize {
        self.state.lock().window.credit()
    }

    pub(crate) fn broken_rule(&self) -> Option<SlowConsumers> {
        self.state.lock().broken_rule
    }

    pub(crate) fn wants(&self, scope: &Scope) -> bool {
        !(self.request.no_local && scope.message().id.producer.connection == self.request.id.connection)
            && self.selector.as_ref().is_none_or(|selector| selector.selects(scope))
    }

    /// Takes a message if there is room. If not, the queue is dispatched again once there is.
    pub(crate) fn offer(
        self: &Arc<Self>,
        queue: &Arc<Queue>,
        position: Position,
        waiting: &Waiting,
        first_in_group: bool,
        effects: &mut Effects,
    ) -> bool {
        let from = if queue.role.is_subscription() { &waiting.message.destination } else { &queue.destination };
        let delivery = || self.delivery(waiting, from, position.sequence, first_in_group);
        let mut state = self.state.lock();
        if state.closed {
            return false;
        }
        if !state.window.has_room() || !self.outbox.deliver(self, waiting.bytes, delivery, effects) {
            state.starved.push_back(queue.clone());
            return false;
        }
        state.window.push(waiting.message.id.clone(), Loan::new(queue.clone(), position, waiting));
        if state.window.is_at_limit() && !mem::replace(&mut state.was_at_limit, true) {
            let consumer = self.request.id.to_string();
            tracing::warn!(?consumer, "it holds too many unacknowledged messages to get more");
        }
        if !self.request.browser && self.awaits_end() {
            self.awaits_end.store(false, SeqCst);
        }
        true
    }

    /// Fills whatever room it has, and tells it if it has reached the end that it waits for.
    pub(crate) fn resume(&self, now: Millis, effects: &mut Effects) {
        let starved = self.state.lock().starved.len();
        for _ in 0..starved {
            let mut state = self.state.lock();
            let has_room = state.window.has_room();
            let Some(queue) = state.starved.pop_front_if(|_| has_room) else { break };
            drop(state);
            queue.refill(self.key, now, effects);
        }
        if self.awaits_end() {
            let sources = self.state.lock().sources.clone();
            if sources.iter().all(|queue| queue.is_exhausted_for(self.key)) {
                let mut state = self.state.lock();
                if self.awaits_end.swap(false, SeqCst) {
                    state.window.end_pull();
                    self.outbox.push(Event::Nothing(self.request.id.clone()), effects);
                }
            }
        }
    }

    pub(crate) fn awaits_end(&self) -> bool {
        self.awaits_end.load(SeqCst)
    }

    /// Has a browser told when it has seen everything.
    pub(crate) fn browse(self: &Arc<Self>, effects: &mut Effects) {
        self.awaits_end.store(true, SeqCst);
        effects.resume(self.clone());
    }

    pub(crate) fn pull(self: &Arc<Self>, only_what_waits: bool, effects: &mut Effects) {
        let mut state = self.state.lock();
        if state.window.pull() {
            self.awaits_end.store(only_what_waits || self.request.browser, SeqCst);
            effects.resume(self.clone());
        }
    }

    pub(crate) fn end_pull(&self, effects: &mut Effects) {
        let mut state = self.state.lock();
        if state.window.end_pull() {
            self.awaits_end.store(false, SeqCst);
            self.outbox.push(Event::Nothing(self.request.id.clone()), effects);
        }
    }

    pub(crate) fn set_prefetch(self: &Arc<Self>, prefetch: u32, effects: &mut Effects) {
        self.state.lock().window.set_prefetch(prefetch as usize);
        effects.resume(self.clone());
    }

    /// Applies an acknowledgement, and moves the messages that it takes from the consumer to `acked`.
    pub(crate) fn acknowledge(
        self: &Arc<Self>,
        ack: &Ack,
        in_transaction: bool,
        acked: &mut Vec<Acked>,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.quiet_since = None;
        let State { window, starved, sources, .. } = &mut *state;
        let range = match ack.kind {
            AckKind::Seen => window.find_seen(&ack.last),
            AckKind::ConsumedOne => window.find(Some(&ack.last), &ack.last, 1),
            _ => window.find(ack.first.as_ref(), &ack.last, ack.count),
        };
        // Where an acknowledgement only makes room, a client that miscounts can do no harm.
        let is_exact = sources.iter().any(|queue| queue.role.may_redeliver(false));
        let must_count = ack.kind == AckKind::Consumed && ack.count > 0 && is_exact && !in_transaction;
        match range.filter(|range| !must_count || range.len() == ack.count) {
            Some(range) if ack.kind == AckKind::Seen => window.mark_seen(range),
            Some(range) => acked.extend(window.drain(range)),
            // Stale acknowledgements follow a failover. Their messages come again, which only a transaction must know.
            None if ack.kind == AckKind::Seen || !is_exact => {}
            None if !in_transaction && (ack.kind == AckKind::ConsumedOne || window.is_unused()) => {}
            None => {
                let Ack { count, last, .. } = ack;
                let problem =
                    format!("Unmatched acknowledge: {} does not hold {count} messages up to {last}", self.request.id);
                return Err(Error::new(ErrorKind::IllegalState, problem));
            }
        }
        if !starved.is_empty() {
            effects.resume(self.clone());
        }
        Ok(())
    }

    /// Undoes the acknowledgements of a transaction.
    pub(crate) fn restore(&self, acked: Vec<Acked>, effects: &mut Effects) {
        let mut state = self.state.lock();
        if state.closed {
            drop(state);
            acked.into_iter().for_each(|held| held.item.give_back(true, None, effects));
        } else {
            state.window.restore(acked.into_iter());
        }
    }

    /// Returns its messages and leaves its queues, which are returned.
    pub(crate) fn close(&self, last: LastDelivered, effects: &mut Effects) -> Vec<Arc<Queue>> {
        let mut state = self.state.lock();
        state.closed = true;
        state.starved.clear();
        self.awaits_end.store(false, SeqCst);
        let (known_seen, loans, sources) =
            (state.window.seen(), state.window.take_all(), mem::take(&mut state.sources));
        drop(state);

        let seen = match last {
            LastDelivered::Nothing => 0,
            LastDelivered::Unknown => loans.len(),
            LastDelivered::Sequence(last) => {
                // A closing connection names one message for all its consumers; a subscription's order is the broker's.
                let is_earlier = |loan: &Loan| loan.queue.role == Role::Durable && loan.position.sequence < last;
                let named = loans.iter().rposition(|loan| loan.position.sequence == last);
                named.or_else(|| loans.iter().rposition(is_earlier)).map_or(0, |index| index + 1)
            }
        };
        // It keeps its groups and its exclusivity until the messages are back, so that nothing overtakes them.
        for (index, loan) in loans.into_iter().enumerate() {
            loan.give_back(index < seen.max(known_seen), None, effects);
        }
        sources.iter().for_each(|queue| queue.detach(self.key, effects));
        sources
    }
}
