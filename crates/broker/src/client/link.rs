//! What only this broker's own links may do.

use std::sync::Arc;

use smallvec::smallvec;
use towline_message::{ConsumerId, Destination, Message, Text};

use super::Client;
use super::room::Verdict;
use crate::catalog::SubscriptionName;
use crate::committer::{Acknowledgements, Job, Send, dead_letter_for_link};
use crate::consumer::Ack;
use crate::directory::{Parcel, Parcels, Target};
use crate::error::{Error, ErrorKind};
use crate::links::{Note, Subscription};
use crate::outbox::Receipt;
use crate::queue::resident_bytes;

/// A link's part of some batches, which is stored in one write.
#[derive(Default)]
pub struct Handover {
    /// The messages that come in.
    pub imports: Vec<Import>,
    /// Those that have gone out.
    pub acknowledgements: Vec<(ConsumerId, Ack)>,
    /// What the link must remember if, and only if, all that is stored.
    pub notes: Vec<Note>,
}

/// A message from another broker. It is due, so it is never scheduled, and it is never taken for a repeat.
pub struct Import {
    /// The message, addressed as it is to be here.
    pub message: Message,
    /// Whether an application may have seen it.
    pub is_redelivery: bool,
    /// Who gets it.
    pub audience: Audience,
}

/// Who gets an [`Import`].
#[derive(Clone)]
pub enum Audience {
    /// Those who would get a send.
    All,
    /// The same, but for some applications' durable subscriptions.
    Sparing(Spared),
    /// This durable subscription alone, if it still exists.
    Only(Arc<Subscription>),
    /// The dead-letter queue, for this cause.
    DeadLetters(Text),
}

/// Tells by its topic whether a subscription is spared.
#[derive(Clone)]
pub struct Spared(Arc<dyn Fn(&Destination) -> bool + std::marker::Send + Sync>);

impl Spared {
    /// Spares those for which `is_spared` holds.
    pub fn new(is_spared: impl Fn(&Destination) -> bool + std::marker::Send + Sync + 'static) -> Self {
        Self(Arc::new(is_spared))
    }
}

impl Client {
    /// Whether a link should take more like this message.
    pub fn has_room(&mut self, message: &Arc<Message>) -> Result<(), Error> {
        let route = match self.routes.get(&message.destination, &self.shared, &mut self.batch.effects) {
            Ok(route) => route,
            Err(error) if error.kind() == ErrorKind::NoRoom => return Err(error),
            // It will be a dead letter.
            Err(_) => return Ok(()),
        };
        let parcels = route.address(message, None, false, &self.shared);
        match self.verdict(&parcels, &Receipt::None, self.now()) {
            Verdict::Go => Ok(()),
            Verdict::Wait => {
                Err(Error::new(ErrorKind::NoRoom, format!("there is no room for {}", message.destination)))
            }
            Verdict::Refuse(error) => Err(error),
        }
    }

    /// Stores all of a hand-over or none of it, and answers once that is on disk. Only a full disk refuses it for room.
    pub fn hand_over(&mut self, Handover { imports, acknowledgements, notes }: Handover, receipt: Receipt) {
        let mut consumed = Acknowledgements::default();
        let acknowledged = acknowledgements.iter().try_for_each(|(id, ack)| {
            let consumer = self.consumers.get(id).ok_or_else(|| self.closed(id))?;
            consumer.acknowledge(ack, true, consumed.of(consumer), &mut self.batch.effects)
        });
        if let Err(error) = acknowledged {
            consumed.undo(&mut self.batch.effects);
            return self.answer(receipt, Err(error));
        }
        let bytes = imports.iter().map(|import| import.message.memory_bytes()).sum();
        let (sends, ticket) = (self.address_imports(imports, bytes), self.ticket(bytes));
        let connection = self.key.clone();
        self.submit(Job::Commit { ticket, connection, sends, acknowledgements: consumed, notes, receipt });
    }

    /// Makes an application's durable subscription, unless one of that name exists.
    pub fn ensure_subscription(&mut self, subscription: &Subscription) -> Result<(), Error> {
        self.shared.directory.write().ensure_durable(&self.shared, subscription, &mut self.batch.effects)
    }

    fn closed(&self, id: &ConsumerId) -> Error {
        let unknown = || Error::new(ErrorKind::IllegalState, format!("consumer {id} is closed"));
        self.evicted.get(id).cloned().unwrap_or_else(unknown)
    }

    fn address_imports(&mut self, imports: Vec<Import>, bytes: usize) -> Vec<Send> {
        let (now, spill) = (self.now(), bytes > resident_bytes(&self.shared.memory));
        let mut sparing: Vec<(usize, Spared)> = Vec::new();
        let mut sends = Vec::with_capacity(imports.len());
        for Import { message, is_redelivery, audience } in imports {
            let message = Arc::new(Message { arrival: now, ..message });
            let mut parcels = self.address_import(&message, &audience, spill);
            parcels.iter_mut().for_each(|parcel| parcel.redeliveries = is_redelivery.into());
            if let Audience::Sparing(spared) = audience {
                sparing.push((sends.len(), spared));
            }
            sends.push(Send { parcels, stamp: None, receipt: Receipt::None });
        }
        // Looked up last, so that a subscription which was made meanwhile is spared too.
        for run in sparing.chunk_by(|one, next| Arc::ptr_eq(&one.1.0, &next.1.0)) {
            let directory = self.shared.directory.read();
            let spared = crate::HashSet::from_iter(directory.subscriptions_to(&*run[0].1.0).map(|queue| queue.list));
            for (index, _) in run {
                let parcels = sends[*index].parcels.iter_mut();
                parcels.for_each(|parcel| parcel.targets.retain(|target| !spared.contains(&target.queue.list)));
            }
        }
        sends
    }

    fn address_import(&mut self, message: &Arc<Message>, audience: &Audience, spill: bool) -> Parcels {
        let cause = match audience {
            Audience::All | Audience::Sparing(_) => {
                match self.routes.get(&message.destination, &self.shared, &mut self.batch.effects) {
                    Ok(route) => return route.address(message, None, spill, &self.shared),
                    Err(error) => error.to_string().into(),
                }
            }
            Audience::Only(subscription) => {
                let backlog = self.shared.directory.read().durable_backlog(&SubscriptionName::of(subscription));
                let targets = backlog.iter().map(|queue| Target::new(queue, message, spill)).collect();
                return smallvec![Parcel::new(message.clone(), targets)];
            }
            Audience::DeadLetters(cause) => cause.clone(),
        };
        let letter = Arc::new(dead_letter_for_link(message, cause, &self.rules, self.now()));
        let queue = self.shared.directory.write().queue(&self.shared, &letter.destination, &mut self.batch.effects);
        smallvec![Parcel::new(letter.clone(), smallvec![Target::new(&queue, &letter, spill)])]
    }
}
