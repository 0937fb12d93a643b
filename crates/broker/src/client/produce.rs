//! Producers and their sends.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use towline_message::{Destination, DestinationKind, Message, ProducerId};
use towline_store::MAX_WRITE_ENTRIES;

use super::hold::Step;
use super::{Client, TransactionId};
use crate::committer::{Lifecycle, Send, Stamp};
use crate::directory::{Parcel, Parcels};
use crate::error::{Error, ErrorKind};
use crate::outbox::Receipt;

impl Client {
    /// Opens a producer, and makes the queues that it names.
    pub fn open_producer(&mut self, producer: &ProducerId, destination: Option<&Destination>) -> Result<(), Error> {
        if let Some(destination) = destination.filter(|destination| destination.kind == DestinationKind::Queue) {
            self.routes.get(destination, &self.shared, &mut self.batch.effects)?;
        }
        self.take_step(Step::Record(Lifecycle::ProducerOpened((producer.session, producer.value))));
        Ok(())
    }

    /// Closes a producer.
    pub fn close_producer(&mut self, producer: &ProducerId) {
        let closed = Lifecycle::ProducerClosed((producer.session, producer.value));
        // A closed producer's sends count as stored, which those in an open transaction are not.
        match self.transactions.values_mut().find(|transaction| transaction.is_of_session(producer.session)) {
            Some(transaction) => transaction.afterwards.push(closed),
            None => self.take_step(Step::Record(closed)),
        }
    }

    /// Sends a message. The receipt is answered once the message is safe, or has joined its transaction.
    pub fn send(&mut self, mut message: Arc<Message>, transaction: Option<TransactionId>, receipt: Receipt) {
        Arc::make_mut(&mut message).arrival = self.shared.clock.now();
        match transaction {
            Some(transaction) => self.send_in(transaction, message, receipt),
            None => self.take_step(Step::Send(message, receipt)),
        }
    }

    /// Sends a message on its way, unless it needs room on disk and can wait for some.
    pub(super) fn try_send(&mut self, message: &Arc<Message>, receipt: &Receipt, may_wait: bool) -> bool {
        let parcels = match self.address(message, false) {
            Ok((parcels, None)) => parcels,
            Ok((_, Some(gone))) => return self.refuse(message, receipt, missing(&gone)),
            Err(error) => return self.refuse(message, receipt, error),
        };
        let needs_store = parcels.iter().any(Parcel::needs_store);
        if needs_store && may_wait && self.lacks_room(receipt) {
            return false;
        }
        let stamp = self.stamp(message, receipt);
        let could_overtake = !self.batch.sends.is_empty() || self.outbox.unfinished_bytes() > 0;
        if needs_store || stamp.is_some() || could_overtake {
            self.batch.send_bytes += message.memory_bytes();
            self.batch.send_entries += entries(&parcels);
            self.batch.sends.push(Send { parcels, stamp, receipt: receipt.clone() });
            if self.batch.send_entries > MAX_WRITE_ENTRIES / 100 {
                self.seal();
            }
        } else {
            for parcel in parcels {
                parcel.arrive(self.shared.next_position(), &mut self.batch.effects);
            }
            self.outbox.answer(receipt.clone(), Ok(()), &mut self.batch.effects);
        }
        true
    }

    /// Finds the queues that get a message, and any temporary destination that it names in vain.
    pub(super) fn address(
        &mut self,
        message: &Arc<Message>,
        spill: bool,
    ) -> Result<(Parcels, Option<Destination>), Error> {
        let route = self.routes.get(&message.destination, &self.shared, &mut self.batch.effects)?;
        Ok((
            route.address(message, &self.identity.client_id, spill || self.shared.memory.is_spent()),
            route.missing.clone(),
        ))
    }

    /// At the store's limit everyone waits. On a full disk those who can be told are refused instead.
    pub(super) fn lacks_room(&self, receipt: &Receipt) -> bool {
        if self.shared.disk_full.load(SeqCst) {
            !matches!(receipt, Receipt::Reply(_))
        } else {
            self.shared.at_store_limit.load(SeqCst)
        }
    }

    /// A client repeats what it was waiting to hear of, and may repeat any persistent send.
    pub(super) fn stamp(&self, message: &Message, receipt: &Receipt) -> Option<Stamp> {
        let may_repeat = message.persistent || matches!(receipt, Receipt::Reply(_));
        let id = &message.id;
        let producer = (id.producer.session, id.producer.value);
        (may_repeat && self.is_own(&id.producer)).then_some(Stamp { producer, sequence: id.sequence })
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

pub(super) fn missing(destination: &Destination) -> Error {
    Error::new(ErrorKind::InvalidDestination, format!("{destination} does not exist"))
}
