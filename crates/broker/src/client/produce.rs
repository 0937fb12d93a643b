//! Producers and their sends.

use std::sync::Arc;

use towline_message::{Destination, Message, ProducerId};
use towline_store::MAX_WRITE_ENTRIES;

use super::hold::Step;
use super::room::Verdict;
use super::{Client, TransactionId};
use crate::committer::{Inquiry, Job, Lifecycle, Send, Stamp};
use crate::directory::{Parcel, Parcels};
use crate::drops::DropCause;
use crate::error::{Error, ErrorKind};
use crate::outbox::Receipt;
use crate::rules::Right;
use crate::schedule::Request;

/// An open producer that names its destination, as the directory knows it.
pub(crate) struct Producer {
    pub(crate) key: u64,
    pub(crate) id: ProducerId,
    pub(crate) members: Vec<Destination>,
}

impl Client {
    /// Opens a producer, unless it is open, and makes the destinations that it names.
    pub fn open_producer(&mut self, id: &ProducerId, destination: Option<&Destination>) -> Result<(), Error> {
        if let Some(destination) = destination.filter(|_| !self.producers.contains_key(id)) {
            let limit = self.rules.limits.producers_per_connection;
            Error::check_limit(self.producers.len(), limit, "producers for a connection")?;
            self.routes.get(destination, &self.shared, &mut self.batch.effects)?;
            let producer =
                Producer { key: self.shared.next_sequence(), id: id.clone(), members: destination.members() };
            self.shared.directory.write().add_producer(&self.shared, &producer, &mut self.batch.effects);
            self.producers.insert(id.clone(), producer);
        }
        self.take_step(Step::Record(Lifecycle::ProducerOpened((id.session, id.value))));
        Ok(())
    }

    /// Closes a producer.
    pub fn close_producer(&mut self, id: &ProducerId) {
        if let Some(producer) = self.producers.remove(id) {
            self.shared.directory.write().remove_producer(&self.shared, &producer, &mut self.batch.effects);
        }
        let closed = Lifecycle::ProducerClosed((id.session, id.value));
        // A closed producer's sends count as stored, which those in an open transaction are not.
        match self.transactions.values_mut().find(|transaction| transaction.session() == Some(id.session)) {
            Some(transaction) => transaction.afterwards.push(closed),
            None => self.take_step(Step::Record(closed)),
        }
    }

    /// Sends a message. The receipt is answered once the message is safe, or has joined its transaction.
    pub fn send(&mut self, mut message: Arc<Message>, transaction: Option<&TransactionId>, receipt: Receipt) {
        self.rules.admit(Arc::make_mut(&mut message), &self.identity, self.now());
        match transaction {
            _ if Request::is_addressed(&message) => self.ask_scheduler(&message, receipt),
            Some(transaction) => self.send_in(transaction, message, receipt),
            None => self.take_step(Step::Send(message, receipt)),
        }
    }

    /// Sends a message on its way, unless it needs room and can wait for some.
    pub(super) fn try_send(&mut self, message: &Arc<Message>, receipt: &Receipt, may_wait: bool) -> bool {
        let parcels = match self.address(message) {
            Ok(parcels) => parcels,
            Err(error) => return self.refuse(message, receipt, error),
        };
        match if may_wait { self.verdict(&parcels, receipt, message.arrival) } else { Verdict::Go } {
            Verdict::Go => {}
            Verdict::Wait => return false,
            Verdict::Refuse(error) => {
                self.batch.effects.count_drops(&message.destination, DropCause::Full, 1);
                return self.refuse(message, receipt, error);
            }
        }
        let stamp = self.stamp(message, receipt);
        let could_overtake = !self.batch.sends.is_empty() || self.outbox.unfinished_bytes() > 0;
        if parcels.iter().any(Parcel::needs_store) || stamp.is_some() || could_overtake {
            self.batch.send_bytes += message.memory_bytes();
            self.batch.send_entries += entries(&parcels);
            self.batch.sends.push(Send { parcels, stamp, receipt: receipt.clone() });
            if self.batch.send_entries > MAX_WRITE_ENTRIES / 100 {
                self.seal();
            }
        } else {
            for parcel in parcels {
                parcel.arrive(self.shared.next_sequence(), &self.shared, &mut self.batch.effects);
            }
            self.outbox.answer(receipt.clone(), Ok(()), &mut self.batch.effects);
        }
        true
    }

    fn address(&mut self, message: &Arc<Message>) -> Result<Parcels, Error> {
        check_reply_to(message)?;
        let route = self.routes.get(&message.destination, &self.shared, &mut self.batch.effects)?;
        route.missing.as_ref().map_or(Ok(()), |gone| Err(missing(gone)))?;
        route.address_or_schedule(message, &self.identity.client_id, false, &self.shared)
    }

    /// A client repeats what it was waiting to hear of, and may repeat any persistent send. Repeats are recognised by
    /// connection, so a message that another producer named first is never taken for one.
    pub(super) fn stamp(&self, message: &Message, receipt: &Receipt) -> Option<Stamp> {
        let may_repeat = self.identity.repeats_sends && (message.persistent || matches!(receipt, Receipt::Reply(_)));
        let ProducerId { connection, session, value } = &message.id.producer;
        (may_repeat && *connection == self.identity.connection_id)
            .then_some(Stamp { producer: (*session, *value), sequence: message.id.sequence })
    }

    fn ask_scheduler(&mut self, message: &Message, receipt: Receipt) {
        let request = self.rules.check(&self.identity, Right::Write, &Request::topic()).and_then(|()| {
            let request = Request::of(message)?;
            if let Request::Browse(_, reply_to) = &request {
                self.routes.get(reply_to, &self.shared, &mut self.batch.effects)?;
            }
            Ok(request)
        });
        match request {
            Ok(request) => {
                let inquiry = Inquiry::new(request, self.identity.clone(), self.rules.clone());
                let ticket = self.ticket(0);
                self.submit(Job::Inquire { ticket, inquiry: Box::new(inquiry), receipt });
            }
            Err(error) => self.answer(receipt, Err(error)),
        }
    }

    fn refuse(&mut self, message: &Message, receipt: &Receipt, error: Error) -> bool {
        if let Some(stamp) = self.stamp(message, receipt) {
            self.record(Lifecycle::Refused(stamp));
        }
        self.outbox.answer(receipt.clone(), Err(error), &mut self.batch.effects);
        true
    }
}

pub(super) fn entries(parcels: &Parcels) -> usize {
    parcels.iter().map(|parcel| parcel.targets.len()).sum()
}

pub(super) fn check_reply_to(message: &Message) -> Result<(), Error> {
    let flaw = message.reply_to.as_ref().and_then(Destination::flaw);
    flaw.map_or(Ok(()), |flaw| Err(Error::new(ErrorKind::InvalidDestination, format!("in the reply address, {flaw}"))))
}

pub(super) fn missing(destination: &Destination) -> Error {
    Error::new(ErrorKind::InvalidDestination, format!("{destination} does not exist"))
}
