//! Acknowledgements that wait to be sent, joined into ranges.

use std::collections::VecDeque;
use std::sync::Arc;

use towline_message::{ConsumerId, Destination, Message, MessageId};
use towline_openwire::{AckKind, Exception, MessageAck};

use super::Entry;

struct Range {
    kind: AckKind,
    source: Destination,
    first: MessageId,
    last: Arc<Message>,
    last_serial: u64,
    count: i32,
    cause: Option<Box<Exception>>,
}

#[derive(Default)]
pub(super) struct Acks(VecDeque<Range>);

impl Acks {
    /// A range runs in the order of dispatch and brokers check its count, so only neighbours are joined.
    pub(super) fn add(&mut self, kind: AckKind, entry: &Entry, cause: Option<Exception>) {
        let Entry { serial, message, source, .. } = entry;
        if let Some(range) = self.0.back_mut()
            && (range.kind, range.last_serial + 1, &range.source) == (kind, *serial, source)
            && cause.is_none()
        {
            (range.last, range.last_serial, range.count) = (message.clone(), *serial, range.count + 1);
            return;
        }
        self.0.push_back(Range {
            kind,
            source: source.clone(),
            first: message.id.clone(),
            last: message.clone(),
            last_serial: *serial,
            count: 1,
            cause: cause.map(Box::new),
        });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Both ends are always named: without the first, Artemis would take only the last.
    pub(super) fn pop(&mut self, consumer: &ConsumerId) -> Option<MessageAck> {
        let Range { kind, source, first, last, count, cause, .. } = self.0.pop_front()?;
        Some(MessageAck {
            destination: Some(source),
            transaction_id: None,
            consumer_id: consumer.clone(),
            kind,
            first_message_id: Some(first),
            last_message_id: Some(last.id.clone()),
            message_count: count,
            poison_cause: cause,
        })
    }
}
