//! From the broker's events to frames.

use std::sync::Arc;

use towline_broker::{Delivery, Error, ErrorKind, Event, Notice, Receipt};
use towline_message::{ConsumerId, Message, MessageId, Millis, ProducerId};
use towline_openwire::{
    Command, ConnectionError, DataStructure, DestinationInfo, DestinationOperation, Envelope, Exception, ExceptionKind,
    ExceptionResponse, Frame, MessageDispatch, ProducerAck, Response,
};

/// Passes the frames for an event to `emit`.
pub(super) fn frames<E>(event: Event, now: Millis, mut emit: impl FnMut(&Frame) -> Result<(), E>) -> Result<(), E> {
    let mut emit = |command: Command| emit(&Frame::one_way(command));
    match event {
        Event::Delivery(delivery) => emit(dispatch(delivery, now).into()),
        Event::Nothing(consumer_id) => emit(MessageDispatch { consumer_id, ..MessageDispatch::default() }.into()),
        Event::Notice(consumer_id, notice) => emit(advisory(consumer_id, &notice, now).into()),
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
        ErrorKind::InUse => ExceptionKind::Jms,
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
        ..Envelope::new(delivery.message)
    };
    let destination = Some(delivery.destination);
    MessageDispatch { consumer_id: delivery.consumer, destination, message: Some(envelope), redelivery_counter }
}

fn advisory(consumer_id: ConsumerId, notice: &Notice, now: Millis) -> MessageDispatch {
    let sequence = notice.sequence.cast_signed();
    let producer = ProducerId { connection: "ID:towline-advisory".into(), session: 0, value: 0 };
    let message = Message {
        id: MessageId { producer, sequence, text: None },
        destination: notice.topic.clone(),
        jms_type: Some("Advisory".into()),
        arrival: now,
        ..Message::default()
    };
    let operation = if notice.exists { DestinationOperation::Add } else { DestinationOperation::Remove };
    let news = DestinationInfo { destination: notice.subject.clone(), operation, ..DestinationInfo::default() };
    let envelope = Envelope {
        broker_sequence: sequence,
        broker_out_time: now,
        data_structure: Some(Arc::new(DataStructure::command(news))),
        ..Envelope::new(Arc::new(message))
    };
    MessageDispatch {
        consumer_id,
        destination: Some(notice.topic.clone()),
        message: Some(envelope),
        redelivery_counter: 0,
    }
}
