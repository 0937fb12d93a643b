//! What the applications did and saw, and whether that keeps the promises. It knows nothing of the brokers' insides.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use parking_lot::Mutex;
use towline_client::{Message, Outcome, Result};

use crate::chance::{any_of, one_in};
use crate::plan::{Inbox, Route};
use crate::trace::{self, Promise, violate};

/// Numbers a send, an acknowledgement or a transaction: something that takes effect whole or not at all.
pub(crate) type WorkNumber = usize;
pub(crate) type MessageNumber = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Persistent,
    /// Persistent, and others may pass it.
    Scheduled,
    /// It may be lost or repeated. It is there to get in the way of the others.
    Transient,
}

#[derive(Clone, Default)]
pub(crate) struct History(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    works: Vec<Work>,
    messages: Vec<Sent>,
    /// For each inbox with one consumer, its messages in the order in which they first came.
    arrivals: BTreeMap<String, Vec<MessageNumber>>,
    subscribers: BTreeSet<Ipv4Addr>,
}

#[derive(Clone)]
struct Work {
    /// What the application was told. It is unknown until the call ends, and for ever after a crash.
    told: Result<(), Outcome>,
    sends: bool,
    /// Whether one of its messages was delivered.
    is_seen: bool,
}

struct Sent {
    work: WorkNumber,
    sender: Ipv4Addr,
    kind: Kind,
    body: Vec<u8>,
    copies: BTreeMap<String, Copy>,
}

/// A message in one inbox.
#[derive(Default)]
struct Copy {
    is_delivered: bool,
    acknowledgements: Vec<WorkNumber>,
}

impl History {
    pub(crate) fn subscribe(&self, receiver: Ipv4Addr) {
        self.0.lock().subscribers.insert(receiver);
    }

    pub(crate) fn subscribers(&self) -> usize {
        self.0.lock().subscribers.len()
    }

    pub(crate) fn begin(&self) -> WorkNumber {
        let works = &mut self.0.lock().works;
        works.push(Work { told: Err(Outcome::Unknown), sends: false, is_seen: false });
        works.len() - 1
    }

    /// Gives the message to send.
    pub(crate) fn send(&self, work: WorkNumber, sender: Ipv4Addr, route: &Route, kind: Kind) -> Message {
        let state = &mut *self.0.lock();
        let number = state.messages.len();
        trace::note(
            "sent",
            format_args!("message {number} ({kind:?}) in work {work}, {sender} to {}", route.destination),
        );
        let words = if one_in(40) { 1500 } else { fastrand::usize(1..=any_of([8, 200])) };
        let body = (number as u64).to_be_bytes().repeat(words);
        let message = Message::from(body.clone()).with_persistence(kind != Kind::Transient);
        let copies = route.inboxes.iter().map(|inbox| (inbox.clone(), Copy::default())).collect();
        state.works[work].sends = true;
        state.messages.push(Sent { work, sender, kind, body, copies });
        match kind {
            Kind::Scheduled => message.with_property("AMQ_SCHEDULED_DELAY", fastrand::i64(1..500)),
            _ => message,
        }
    }

    pub(crate) fn acknowledge(&self, work: WorkNumber, inbox: &Inbox, number: MessageNumber) {
        trace::note("acknowledged", format_args!("message {number} of {} in work {work}", inbox.name));
        let mut state = self.0.lock();
        if let Some(copy) = state.messages.get_mut(number).and_then(|sent| sent.copies.get_mut(&inbox.name)) {
            copy.acknowledgements.push(work);
        }
    }

    pub(crate) fn end(&self, work: WorkNumber, outcome: Result<()>) {
        match &outcome {
            Ok(()) => trace::note("confirmed", format_args!("work {work}")),
            Err(error) if error.outcome() == Outcome::NotDone => {
                trace::note("not done", format_args!("work {work}: {error}"))
            }
            Err(error) => trace::note("unknown", format_args!("work {work}: {error}")),
        }
        self.0.lock().works[work].told = outcome.map_err(|error| error.outcome());
    }

    pub(crate) fn deliver(&self, inbox: &Inbox, message: &Message) -> MessageNumber {
        let (State { works, messages, arrivals, .. }, name) = (&mut *self.0.lock(), &inbox.name);
        let body = message.bytes().unwrap_or_default();
        let number = body.first_chunk().map_or(usize::MAX, |first| u64::from_be_bytes(*first) as usize);
        trace::note("delivered", format_args!("message {number} to {name}"));
        let Some(sent) = messages.get_mut(number).filter(|sent| sent.body == body && sent.copies.contains_key(name))
        else {
            violate(Promise::Unchanged, format_args!("{name} got a message {number} that was not sent there"));
            return number;
        };
        works[sent.work].is_seen = true;
        let copy = sent.copies.get_mut(name).expect("it has this inbox");
        // Of several consumers, one may still hold a message that the broker has taken back and given to another.
        if inbox.consumers.len() == 1 && sent.kind != Kind::Transient {
            if let Some(work) = copy.acknowledgements.iter().find(|&&work| works[work].told.is_ok()) {
                violate(
                    Promise::StoredOnce,
                    format_args!("{name} got message {number} again after work {work} took it"),
                );
            }
            arrivals.entry(name.clone()).or_default().extend((!copy.is_delivered).then_some(number));
        }
        copy.is_delivered = true;
        number
    }

    /// The verdict, once every store is empty.
    pub(crate) fn judge(&self) {
        let state = self.0.lock();
        state.messages.iter().enumerate().for_each(|(number, sent)| state.judge_message(number, sent));
        state.arrivals.iter().for_each(|(inbox, arrivals)| state.judge_order(inbox, arrivals));
    }
}

impl State {
    fn judge_message(&self, number: MessageNumber, sent: &Sent) {
        let work = &self.works[sent.work];
        if work.is_seen && work.told == Err(Outcome::NotDone) {
            violate(Promise::NotDoneMeansNotDone, format_args!("work {} took effect", sent.work));
        }
        if sent.kind == Kind::Transient || work.took_effect() != Some(true) {
            return;
        }
        for (inbox, Copy { is_delivered, acknowledgements }) in &sent.copies {
            let effects = || acknowledgements.iter().map(|&work| self.works[work].took_effect());
            if !is_delivered && work.told.is_err() {
                violate(Promise::AllOrNothing, format_args!("work {} lacks message {number} in {inbox}", sent.work));
            } else if effects().all(|effect| effect == Some(false)) {
                violate(
                    Promise::NothingIsLost,
                    format_args!("message {number} is gone from {inbox}, and nobody took it"),
                );
            } else if effects().filter(|effect| *effect == Some(true)).count() > 1 {
                let detail =
                    format!("message {number} was taken from {inbox} by several of works {acknowledgements:?}");
                violate(Promise::StoredOnce, detail);
            }
        }
    }

    fn judge_order(&self, inbox: &str, arrivals: &[MessageNumber]) {
        let mut latest = BTreeMap::new();
        for &number in arrivals {
            let sent = &self.messages[number];
            if sent.kind == Kind::Persistent
                && self.works[sent.work].told.is_ok()
                && let Some(earlier) = latest.insert(sent.sender, number).filter(|earlier| *earlier > number)
            {
                violate(Promise::InOrder, format_args!("{inbox} got message {earlier} before {number}"));
            }
        }
    }
}

impl Work {
    /// Work of unknown outcome shows by its messages. Without any, there is no telling.
    fn took_effect(&self) -> Option<bool> {
        match self.told {
            Ok(()) => Some(true),
            Err(Outcome::NotDone) => Some(false),
            Err(Outcome::Unknown) => self.sends.then_some(self.is_seen),
        }
    }
}
