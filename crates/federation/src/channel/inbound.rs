//! Hands what either broker says to the part that awaits it.

use std::sync::Arc;

use tokio::time::Instant;
use towline_broker::{Event, Subject};
use towline_message::{Destination, DestinationKind, Message};
use towline_openwire::{Command, Exception, ExceptionKind, Frame, MessageDispatch};
use towline_transport::Error;

use super::Channel;
use super::flow::{Direction, FlowId, Held};
use super::visit::Purpose;

/// Windows count messages, so they hold more than was meant when messages suddenly grow. Past this the connection is
/// made anew, with windows that fit. It is over twice the largest message.
const MAX_HELD_BYTES: usize = 256 << 20;

impl Channel {
    /// A frame has come from the other broker.
    pub(crate) fn receive(&mut self, Frame { command, .. }: Frame, now: Instant) {
        let Some(visit) = &mut self.visit else { return };
        if let Some(id) = command.correlation_id() {
            let Some(purpose) = visit.awaited.remove(&id) else { return };
            if !matches!(purpose, Purpose::Demand) {
                visit.heard_at = now;
            }
            return match command {
                Command::ExceptionResponse(refusal) => self.answered(purpose, Err(refusal.exception), now),
                reply => self.answered(purpose, Ok(reply), now),
            };
        }
        match command {
            Command::MessageDispatch(MessageDispatch {
                consumer_id,
                message: Some(envelope),
                redelivery_counter,
                ..
            }) => {
                match self
                    .flows
                    .of_consumer(consumer_id.value)
                    .filter(|id| self.flows[*id].key.direction == Direction::In)
                {
                    Some(id) => {
                        // On a slow line, replies wait behind the messages.
                        visit.heard_at = now;
                        self.hold(id, envelope.message, &envelope.destination, redelivery_counter > 0);
                    }
                    None => self.receive_advisory(&consumer_id, &envelope, now),
                }
            }
            Command::BrokerInfo(info) => self.meet(&info),
            Command::ConnectionError(error) => self.abandon(&error.exception.to_string()),
            Command::ConsumerControl(control) if control.close => {
                self.abandon("the other broker has closed a consumer")
            }
            _ => {}
        }
    }

    /// A frame does not fit the connection's format. It is a message that is too large for the other broker.
    pub(crate) fn unsendable(&mut self, frame: Frame, error: &Error) {
        let purpose = self.visit.as_mut().and_then(|visit| visit.awaited.remove(&frame.id));
        let (Some(Purpose::Work(number, Some(id))), Command::Message(envelope)) = (purpose, frame.command) else {
            return self.abandon(&format!("a frame cannot be sent: {error}"));
        };
        let letter =
            self.dead_letter(id, Arc::unwrap_or_clone(envelope.message), &format!("it cannot be sent: {error}"));
        if let Some(share) = self.uncount(number, id) {
            share.counts.dead_lettered += 1;
            share.imports.push(letter);
        }
        self.worked(number, Ok(()));
    }

    pub(super) fn receive_local(&mut self, now: Instant) {
        for event in self.local.take_events() {
            match event {
                Event::Outcome(_, outcome) => self.stored(outcome, now),
                Event::Delivery(delivery) => {
                    match (self.flows.of_consumer(delivery.consumer.value), delivery.subject.as_deref()) {
                        (Some(id), _) => {
                            self.hold(id, delivery.message, &delivery.destination, delivery.redeliveries > 0)
                        }
                        (None, Some(Subject::Made(temporary))) => {
                            self.note_temporary(temporary, Direction::In, true, now)
                        }
                        (None, Some(Subject::Removed(temporary))) => {
                            self.note_temporary(temporary, Direction::In, false, now)
                        }
                        (None, _) => {}
                    }
                }
                Event::Closed(consumer, cause) => {
                    self.local.client.close_consumer(&consumer, towline_broker::LastDelivered::Nothing);
                    if let Some(id) = self.flows.of_consumer(consumer.value) {
                        self.fail(id, &cause.to_string(), now);
                        if self.flows[id].unsettled > 0 {
                            self.abandon(&cause.to_string())
                        } else {
                            self.closed(id, now)
                        }
                    }
                }
                Event::Nothing(_) | Event::ReadOnly(_) | Event::InDoubt(..) => {}
            }
        }
    }

    /// A queue's message may have been sent to a virtual topic or a composite, which has had its copy.
    fn hold(&mut self, id: FlowId, mut message: Arc<Message>, from: &Destination, is_redelivery: bool) {
        let source = &self.flows[id].key.source.0;
        let from = if source.kind == DestinationKind::Topic { from } else { source };
        if message.destination != *from {
            let message = Arc::make_mut(&mut message);
            message.original_destination = Some(std::mem::replace(&mut message.destination, from.clone()));
        }
        self.flows.hold(id, Held { message, is_redelivery });
        if self.flows.held_bytes > MAX_HELD_BYTES {
            self.abandon(&format!("it was sent over {} MiB at once", MAX_HELD_BYTES >> 20));
        }
    }

    fn answered(&mut self, purpose: Purpose, reply: Result<Command, Exception>, now: Instant) {
        let is_missing = reply.as_ref().is_err_and(|error| error.kind() == Some(ExceptionKind::InvalidDestination));
        match (purpose, reply.map_err(|exception| exception.to_string())) {
            (Purpose::Login, Ok(_)) => self.logged_in(),
            (Purpose::Login, Err(cause)) => self.abandon(&format!("the login was refused: {cause}")),
            (Purpose::Setup, Ok(_)) | (Purpose::Attempt, _) => {}
            (Purpose::Recover, Ok(Command::DataArrayResponse(prepared))) => self.resolve(&prepared.data),
            (Purpose::Recover, Ok(other)) => {
                self.abandon(&format!("it lists no XA branches, but sent {}", other.name()))
            }
            (Purpose::Resolve, Ok(_)) | (Purpose::Sweep, _) => self.resolved_one(),
            (Purpose::Open(id), outcome) => self.opened(id, outcome.map(drop), now),
            (Purpose::Close(id), Ok(_)) => self.closed(id, now),
            (Purpose::Unsubscribe(id), _) if is_missing => self.unsubscribed(id, Ok(()), now),
            (Purpose::Unsubscribe(id), outcome) => self.unsubscribed(id, outcome.map(drop), now),
            (Purpose::Work(number, Some(id)), Err(cause)) => self.refused(number, id, &cause, is_missing, now),
            (Purpose::Work(number, _), outcome) => self.worked(number, outcome.map(drop)),
            (Purpose::Vote(number), vote) => self.voted(number, vote),
            (Purpose::Commit(number), Ok(_)) => self.committed(number, now),
            (Purpose::List, outcome) => self.listed(outcome.map(drop), now),
            (Purpose::Demand, answer) => self.surveyed(answer, now),
            (Purpose::Appetite(flows), answer) => self.fed(&flows, answer, now),
            (Purpose::Goodbye, _) => self.hang_up(),
            (
                Purpose::Setup | Purpose::Recover | Purpose::Resolve | Purpose::Close(_) | Purpose::Commit(_),
                Err(cause),
            ) => {
                self.abandon(&cause);
            }
        }
    }

    /// A reply whose requester has gone is dropped. Any other refusal dooms the batch.
    fn refused(&mut self, number: u64, id: FlowId, cause: &str, is_missing: bool, now: Instant) {
        let flow = &self.flows[id];
        // Classic tells of a missing temporary destination only in words.
        let is_gone = is_missing || cause.contains("does not exist");
        if !(is_gone && flow.is_for_replies() && flow.key.direction == Direction::Out) {
            self.fail(id, cause, now);
            return self.worked(number, Err(cause.to_owned()));
        }
        self.note_temporary(&flow.key.source.0.clone(), Direction::Out, false, now);
        if let Some(share) = self.uncount(number, id) {
            share.counts.skipped += 1;
        }
        self.worked(number, Ok(()));
    }

    /// Takes back the count of a message that did not cross after all.
    fn uncount(&mut self, number: u64, id: FlowId) -> Option<&mut super::batch::Share> {
        let share = self.batches.get(number)?.shares.iter_mut().find(|share| share.flow == id)?;
        *if self.flows[id].is_for_replies() { &mut share.counts.replies } else { &mut share.counts.moved } -= 1;
        Some(share)
    }
}
