//! From the broker's events to frames.

use std::fmt::Display;

use bytes::Buf;
use towline_broker::{AckKind, Delivery, Event};
use towline_message::{ConsumerId, Millis};
use towline_openwire::Output;
use towline_stomp::{END_OF_FRAME, HEART_BEAT, Head, Reply, Version};

use super::acks::AckId;
use super::ledger::{AckMode, Answer, Ledger, Pending, Sequel, Settlement, SharedLedger};
use super::names;
use super::outgoing::{self, Payload};
use crate::end::End;
use crate::link::{WRITE_BYTES, Wire};

/// The property that every dead letter has.
const DEAD_LETTER_MARK: &str = "originalExpiration";

pub(super) struct Stomp {
    pub(super) version: Version,
    pub(super) ledger: SharedLedger,
    /// How far a compressed body may inflate.
    pub(super) max_body_bytes: usize,
}

impl Wire for Stomp {
    fn encode(&mut self, event: Event, _: Millis, output: &mut Output) -> Result<(), End> {
        let mut ledger = self.ledger.lock();
        if ledger.deferred.is_empty() && output.remaining() < WRITE_BYTES {
            self.event(event, &mut ledger, output);
        } else {
            ledger.deferred.push_back(event);
        }
        Ok(())
    }

    fn encode_deferred(&mut self, output: &mut Output) -> bool {
        let mut ledger = self.ledger.lock();
        if ledger.deferred.is_empty() {
            ledger.deferred.shrink_to_fit();
            return false;
        }
        while let Some(event) = ledger.deferred.pop_front_if(|_| output.remaining() < WRITE_BYTES) {
            self.event(event, &mut ledger, output);
        }
        true
    }

    fn encode_keep_alive(&mut self, output: &mut Output) -> Result<(), End> {
        output.put(HEART_BEAT);
        Ok(())
    }

    fn note_written(&mut self) -> bool {
        self.ledger.lock().note_written()
    }
}

impl Stomp {
    pub(super) fn error(&self, problem: impl Display, context: Option<(&str, &str)>, output: &mut Output) {
        let text = problem.to_string();
        let mut head = self.head(Reply::Error, output);
        head.header("message", &text);
        context.into_iter().for_each(|(name, value)| head.header(name, value));
        head.header("content-type", "text/plain");
        head.header("content-length", text.len());
        head.end();
        output.put(text.as_bytes());
        output.put(END_OF_FRAME);
    }

    fn event(&self, event: Event, ledger: &mut Ledger, output: &mut Output) {
        if let Event::Delivery(Delivery { consumer, .. }) | Event::Nothing(consumer) = &event
            && let Some(early) = ledger.subscriptions.get_mut(&consumer.value).and_then(|found| found.early.as_mut())
        {
            return early.push(event);
        }
        match event {
            Event::Delivery(delivery) => self.deliver(&delivery, ledger, output),
            Event::Nothing(consumer) => self.end_browsing(&consumer, ledger, output),
            Event::Closed(consumer, cause) => {
                if let Some(subscription) = ledger.subscriptions.get_mut(&consumer.value) {
                    subscription.pending.clear();
                    let context = subscription.id.as_deref().map(|id| ("subscription", id));
                    self.error(format_args!("the subscription is closed: {cause}"), context, output);
                }
            }
            Event::Outcome(receipt, outcome) => {
                if let Some(answer) = ledger.conclude(&receipt, outcome) {
                    self.answer(answer, ledger, output);
                }
                while let Some(answer) = ledger.next_in_turn() {
                    self.answer(answer, ledger, output);
                }
            }
            // STOMP has no XA.
            Event::ReadOnly(_) | Event::InDoubt(..) => {}
        }
    }

    fn answer(&self, answer: Answer, ledger: &mut Ledger, output: &mut Output) {
        match (&answer.failure, answer.receipt_id.as_deref()) {
            (Some(failure), id) => self.error(failure, id.map(|id| ("receipt-id", id)), output),
            (None, Some(id)) => {
                let mut head = self.head(Reply::Receipt, output);
                head.header("receipt-id", id);
                head.end();
                output.put(END_OF_FRAME);
            }
            (None, None) => {}
        }
        match answer.sequel {
            Sequel::Start(consumer) => {
                let early = ledger.subscriptions.get_mut(&consumer).and_then(|found| found.early.take());
                early.into_iter().flatten().rev().for_each(|event| ledger.deferred.push_front(event));
            }
            Sequel::Restore(taken) if answer.failure.is_some() => ledger.restore(taken),
            Sequel::CatchUp => ledger.catch_up(),
            Sequel::Restore(_) | Sequel::Nothing => {}
        }
    }

    fn deliver(&self, delivery: &Delivery, ledger: &mut Ledger, output: &mut Output) {
        let (consumer, id) = (delivery.consumer.value, delivery.message.id.clone());
        let Some(subscription) = ledger.subscriptions.get_mut(&consumer) else { return };
        let payload = match Payload::of(delivery, subscription.transformation.as_deref(), self.max_body_bytes) {
            Ok(payload) => payload,
            // A browser rejects nothing, and a dead letter that is rejected again would be dropped unseen.
            Err(cause) if subscription.is_browser || delivery.message.properties.get(DEAD_LETTER_MARK).is_some() => {
                Payload::failed(cause)
            }
            Err(cause) => {
                tracing::warn!(id = ?id.to_string(), "a message cannot be given to a STOMP client: {cause}");
                return ledger.settle(Settlement { consumer, id, kind: AckKind::Rejected(Some(cause.into())) });
            }
        };
        subscription.deliveries += 1;
        let (number, is_auto) = (subscription.deliveries, subscription.mode == AckMode::Auto);
        let ack = AckId { connection: &delivery.consumer.connection, consumer, number };

        let mut head = self.head(Reply::Message, output);
        subscription.id.iter().for_each(|id| head.header("subscription", id));
        let ack = (self.version == Version::V1_2 && !is_auto).then_some(ack);
        outgoing::headers(&mut head, delivery, &payload, ack, &ledger.aliases);
        head.end();
        output.put_or_share(&payload.bytes);
        output.put(END_OF_FRAME);

        if is_auto {
            ledger.settle(Settlement { consumer, id, kind: AckKind::ConsumedOne });
        } else {
            subscription.pending.insert(number, Pending { id, sequence: delivery.sequence });
        }
    }

    fn end_browsing(&self, consumer: &ConsumerId, ledger: &Ledger, output: &mut Output) {
        let Some(subscription) = ledger.subscriptions.get(&consumer.value) else { return };
        let mut head = self.head(Reply::Message, output);
        subscription.id.iter().for_each(|id| head.header("subscription", id));
        head.header("destination", names::show(&subscription.destination, &ledger.aliases));
        head.header("message-id", 0);
        head.header("browser", "end");
        head.end();
        output.put(END_OF_FRAME);
    }

    fn head<'a>(&self, reply: Reply, output: &'a mut Output) -> Head<impl FnMut(&[u8]) + use<'a>> {
        Head::new(reply, self.version, |bytes| output.put(bytes))
    }
}
