//! `ACK` and `NACK`, and what is acknowledged on a client's behalf.

use std::fmt;

use towline_broker::{Ack, AckKind, Error, Receipt, TransactionId};
use towline_message::{MessageId, Text};
use towline_stomp::{Command, Frame, Version};

use super::commands::Commands;
use super::ledger::{AckMode, Answer, Settlement, Subscription, Taken};
use super::{illegal, required};

/// The `ack` header of STOMP 1.2. It names the connection, so that one kept over a reconnect matches nothing.
pub(super) struct AckId<'a> {
    pub(super) connection: &'a str,
    pub(super) consumer: i64,
    pub(super) number: u64,
}

impl<'a> AckId<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.trim().rsplitn(3, ':');
        Some(Self {
            number: parts.next()?.parse().ok()?,
            consumer: parts.next()?.parse().ok()?,
            connection: parts.next()?,
        })
    }
}

impl fmt::Display for AckId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.connection, self.consumer, self.number)
    }
}

/// How a frame names a delivery.
enum Target<'a> {
    Delivery {
        consumer: i64,
        number: u64,
    },
    /// Before 1.2 it names the message, whose id most often ends in its sequence.
    Message {
        id: &'a str,
        sequence: Option<i64>,
        consumers: Vec<i64>,
    },
}

impl Target<'_> {
    fn consumers(&self) -> &[i64] {
        match self {
            Self::Delivery { consumer, .. } => std::slice::from_ref(consumer),
            Self::Message { consumers, .. } => consumers,
        }
    }

    fn is(&self, delivery: u64, message: &MessageId) -> bool {
        match *self {
            Self::Delivery { number, .. } => number == delivery,
            Self::Message { id, sequence, .. } => {
                (message.text.is_some() || sequence == Some(message.sequence)) && message.to_string() == id
            }
        }
    }

    fn find(&self, subscription: &Subscription) -> Option<u64> {
        let pending = &subscription.pending;
        match *self {
            Self::Delivery { number, .. } => pending.contains_key(&number).then_some(number),
            Self::Message { .. } => pending.iter().find(|(at, held)| self.is(**at, &held.id)).map(|(at, _)| *at),
        }
    }
}

impl Commands {
    pub(super) fn acknowledge(&mut self, frame: &Frame) -> Result<(), Error> {
        let rejects = frame.command == Command::Nack;
        if rejects && self.version == Version::V1_0 {
            return Err(illegal("NACK needs STOMP 1.1 or later"));
        }
        let transaction_id = self.transaction(frame)?.map(|transaction| transaction.id.clone());
        let target = self.target(frame)?;
        let taken = self.take(&target, rejects)?;
        let Some((last, earlier)) = taken.split_last() else {
            // ActiveMQ lets a transaction acknowledge what it has covered already.
            let mut covered = self.transaction(frame)?.into_iter().flat_map(|transaction| &transaction.acknowledged);
            let is_target =
                |old: &Taken| target.consumers().contains(&old.consumer) && target.is(old.number, &old.message.id);
            if rejects || !covered.any(is_target) {
                return Err(unexpected(frame));
            }
            self.answer_in_turn(frame, Answer::default());
            return Ok(());
        };

        let receipt = self.receipt(frame, Answer::default());
        match (rejects, &transaction_id) {
            (true, Some(_)) => self.client.answer(receipt, Ok(())),
            (true, None) => self.reject(last, receipt),
            (false, within) => {
                earlier.iter().for_each(|taken| self.consume(taken, within.as_ref(), Receipt::None));
                self.consume(last, within.as_ref(), receipt);
            }
        }
        if let Some(transaction) = self.transaction(frame)? {
            if rejects { &mut transaction.rejected } else { &mut transaction.acknowledged }.extend(taken);
        }
        Ok(())
    }

    pub(super) fn reject(&mut self, taken: &Taken, receipt: Receipt) {
        let ack = single(AckKind::Rejected(Some("its consumer sent a NACK".into())), taken.message.id.clone());
        self.client.acknowledge(&self.consumer_id(taken.consumer), &ack, None, receipt);
    }

    pub(super) fn settle(&mut self, settlements: Vec<Settlement>) {
        for Settlement { consumer, id, kind } in settlements {
            self.client.acknowledge(&self.consumer_id(consumer), &single(kind, id), None, Receipt::None);
        }
    }

    /// Acknowledges what has been written to subscriptions that do not do so themselves, and returns whether there
    /// was any.
    pub(super) fn settle_written(&mut self) -> bool {
        let settlements = self.ledger.lock().take_written_settlements();
        let has_any = !settlements.is_empty();
        self.settle(settlements);
        has_any
    }

    fn consume(&mut self, taken: &Taken, transaction: Option<&TransactionId>, receipt: Receipt) {
        let ack = single(AckKind::ConsumedOne, taken.message.id.clone());
        self.client.acknowledge(&self.consumer_id(taken.consumer), &ack, transaction, receipt);
    }

    fn target<'a>(&self, frame: &'a Frame) -> Result<Target<'a>, Error> {
        if self.version == Version::V1_2 {
            let id = AckId::parse(required(frame, "id")?)
                .filter(|id| *id.connection == *self.client.identity().connection_id);
            let AckId { consumer, number, .. } = id.ok_or_else(|| unexpected(frame))?;
            return Ok(Target::Delivery { consumer, number });
        }
        let id = required(frame, "message-id")?.trim();
        let consumers = if self.version == Version::V1_0 && frame.header("subscription").is_none() {
            self.ledger.lock().subscriptions.keys().copied().collect()
        } else {
            self.consumers.get(&Text::from(required(frame, "subscription")?)).cloned().unwrap_or_default()
        };
        Ok(Target::Message { id, sequence: id.rsplit(':').next().and_then(|last| last.parse().ok()), consumers })
    }

    /// Takes the deliveries that a frame covers, oldest first. As in ActiveMQ, a `NACK` covers only the one it names.
    fn take(&self, target: &Target, rejects: bool) -> Result<Vec<Taken>, Error> {
        let mut ledger = self.ledger.lock();
        for &consumer in target.consumers() {
            let Some(subscription) = ledger.subscriptions.get_mut(&consumer) else { continue };
            let Some(last) = target.find(subscription) else { continue };
            if rejects && subscription.is_browser {
                return Err(illegal("a browser cannot reject a message"));
            }
            let first = if subscription.mode == AckMode::Cumulative && !rejects { 0 } else { last };
            let covered = subscription.pending.extract_if(first..=last, |_, _| true);
            return Ok(covered.map(|(number, message)| Taken { consumer, number, message }).collect());
        }
        Ok(Vec::new())
    }
}

/// Messages are acknowledged one by one, since a range could span some that a transaction has rejected.
fn single(kind: AckKind, id: MessageId) -> Ack {
    Ack { kind, first: Some(id.clone()), last: id, count: 1 }
}

fn unexpected(frame: &Frame) -> Error {
    let id = frame.header("id").or(frame.header("message-id")).unwrap_or_default();
    illegal(format!("no message with the id {id:?} awaits an acknowledgement"))
}
