//! From the broker's events to frames.

use std::sync::Arc;

use towline_broker::{Delivery, Error, ErrorKind, Event, Receipt};
use towline_message::Millis;
use towline_openwire::{
    Command, ConnectionError, ConsumerControl, Envelope, Exception, ExceptionKind, ExceptionResponse, Frame,
    MessageDispatch, ProducerAck, Response,
};

use super::{advisory, xa};

/// Asks for the reply to the request with this id.
pub(super) fn receipt(id: i32) -> Receipt {
    Receipt::Reply(id.cast_unsigned().into())
}

/// Passes the frames for an event to `emit`.
pub(super) fn frames<E>(event: Event, now: Millis, mut emit: impl FnMut(&Frame) -> Result<(), E>) -> Result<(), E> {
    let mut emit = |command: Command| emit(&Frame::one_way(command));
    match event {
        Event::Delivery(delivery) => emit(dispatch(delivery, now).into()),
        Event::Nothing(consumer_id) => emit(MessageDispatch { consumer_id, ..MessageDispatch::default() }.into()),
        Event::Closed(consumer_id, cause) => {
            emit(ConsumerControl { consumer_id, close: true, ..ConsumerControl::default() }.into())?;
            // Java closes the consumer without a word to the application.
            emit(complaint(exception(&cause)))
        }
        Event::ReadOnly(Receipt::Reply(number)) => emit(xa::read_only(number)),
        Event::InDoubt(Receipt::Reply(number), xids) => emit(xa::in_doubt(number, xids)),
        Event::ReadOnly(_) | Event::InDoubt(..) => Ok(()),
        Event::Outcome(Receipt::Reply(number), outcome) if xa::is_marked(number) => emit(xa::reply(number, outcome)),
        Event::Outcome(Receipt::Reply(id), outcome) => {
            emit(reply(id as i32, outcome.map_err(|error| exception(&error))))
        }
        Event::Outcome(receipt, outcome) => {
            if let Err(error) = outcome {
                emit(complaint(exception(&error)))?;
            }
            match receipt {
                Receipt::Window { producer, bytes } => {
                    emit(ProducerAck { producer_id: producer, size: bytes as i32 }.into())
                }
                _ => Ok(()),
            }
        }
    }
}

pub(super) fn reply(correlation_id: i32, outcome: Result<(), Exception>) -> Command {
    match outcome {
        Ok(()) => Response { correlation_id }.into(),
        Err(exception) => ExceptionResponse { correlation_id, exception }.into(),
    }
}

/// Reports the failure of a command that asked for no reply.
pub(super) fn complaint(exception: Exception) -> Command {
    ConnectionError { exception, connection_id: None }.into()
}

pub(super) fn exception(error: &Error) -> Exception {
    let kind = match error.kind() {
        ErrorKind::ClientIdInUse => ExceptionKind::InvalidClientId,
        ErrorKind::InvalidDestination => ExceptionKind::InvalidDestination,
        ErrorKind::InvalidSelector => ExceptionKind::InvalidSelector,
        ErrorKind::InvalidMessage => ExceptionKind::MessageFormat,
        ErrorKind::Denied => ExceptionKind::Security,
        ErrorKind::InUse | ErrorKind::UnknownBranch => ExceptionKind::Jms,
        ErrorKind::NoRoom => ExceptionKind::ResourceAllocation,
        ErrorKind::RolledBack => ExceptionKind::TransactionRolledBack,
        ErrorKind::IllegalState => ExceptionKind::IllegalState,
    };
    Exception::new(kind, error)
}

fn dispatch(delivery: Delivery, now: Millis) -> MessageDispatch {
    let original_destination = delivery.original_destination().cloned();
    let redelivery_counter = delivery.redeliveries.try_into().unwrap_or(i32::MAX);
    let envelope = Envelope {
        destination: delivery.destination.clone(),
        original_destination,
        broker_sequence: delivery.sequence.cast_signed(),
        redelivery_counter,
        broker_out_time: now,
        first_in_group: delivery.first_in_group,
        data_structure: delivery.subject.map(|subject| Arc::new(advisory::data_structure(&subject))),
        ..Envelope::new(delivery.message)
    };
    let destination = Some(delivery.destination);
    MessageDispatch { consumer_id: delivery.consumer, destination, message: Some(envelope), redelivery_counter }
}
