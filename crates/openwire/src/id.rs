//! Ids and destinations.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use towline_message::{ConsumerId, Destination, DestinationKind, MessageId, ProducerId, Text};

use crate::wire::{Cached, Code, Decoded, Encoded, Form, Inline, Object, Reader, Writer};
use crate::wire::{layout, one_of, one_type, structure};

structure! {
    /// Names a broker within a network of brokers.
    #[derive(Hash)]
    pub struct BrokerId {
        /// The id.
        value: Text,
    }

    /// Names a connection. Its client chooses it, and keeps it across reconnects.
    #[derive(Hash)]
    pub struct ConnectionId {
        /// The id.
        value: Text,
    }

    /// Names a session.
    #[derive(Hash)]
    pub struct SessionId {
        /// The connection's id.
        connection: Text,
        /// The session's number within the connection.
        value: i64,
    }

    /// Names a transaction that one connection runs by itself.
    #[derive(Hash)]
    pub struct LocalTransactionId {
        /// The transaction's number within the connection.
        value: i64,
        /// The connection.
        connection_id: ConnectionId as Cached,
    }

    /// Names a branch of a distributed transaction: an `Xid`.
    #[derive(Hash)]
    pub struct XaTransactionId {
        /// Says how the transaction manager forms the other two parts.
        format_id: i32,
        /// The same for all branches.
        global_transaction_id: Bytes,
        /// Tells the branches apart.
        branch_qualifier: Bytes,
    }
}

one_of! {
    /// Names a transaction.
    #[derive(Hash)]
    pub enum TransactionId {
        Local(LocalTransactionId),
        Xa(Arc<XaTransactionId>),
    }
}

one_of! {
    /// Names something that a client opens and closes.
    #[derive(Hash)]
    pub enum ObjectId {
        Connection(ConnectionId),
        Session(SessionId),
        Consumer(ConsumerId),
        Producer(ProducerId),
    }
}

impl fmt::Display for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.connection, self.value)
    }
}

impl Object for ConsumerId {
    one_type!(ConsumerId);
    layout! {
        |id, code| {
            connection: Text = id.connection,
            session: i64 = id.session,
            value: i64 = id.value,
        } => Self { connection, session, value }
    }
}

impl Object for ProducerId {
    one_type!(ProducerId);
    layout! {
        |id, code| {
            connection: Text = id.connection,
            value: i64 = id.value,
            session: i64 = id.session,
        } => Self { connection, session, value }
    }
}

/// A message id as it travels: with the number that the broker gave the message on arrival.
#[derive(Default)]
pub(crate) struct StampedId<'a> {
    pub(crate) id: Cow<'a, MessageId>,
    pub(crate) broker_sequence: i64,
}

impl Object for StampedId<'_> {
    one_type!(MessageId);
    layout! {
        |stamped, code| {
            text: Option<Text> [since 10] = stamped.id.text,
            producer: ProducerId as Cached = stamped.id.producer,
            sequence: i64 = stamped.id.sequence,
            broker_sequence: i64 = stamped.broker_sequence,
        } => Self { id: Cow::Owned(MessageId { producer, sequence, text }), broker_sequence }
    }
}

/// Outside a message, the broker's number plays no part: ids are matched by producer and sequence.
impl Object for MessageId {
    one_type!(MessageId);

    #[inline]
    fn read_fields(code: Code, reader: &mut Reader) -> Decoded<Self> {
        StampedId::read_fields(code, reader).map(|stamped| stamped.id.into_owned())
    }

    fn write_fields(&self, writer: &mut Writer) -> Encoded {
        StampedId { id: Cow::Borrowed(self), broker_sequence: 0 }.write_fields(writer)
    }
}

impl Object for Destination {
    fn accepts(code: Code) -> bool {
        matches!(code, Code::Queue | Code::Topic | Code::TempQueue | Code::TempTopic)
    }

    fn code(&self) -> Code {
        match self.kind {
            DestinationKind::Queue => Code::Queue,
            DestinationKind::Topic => Code::Topic,
            DestinationKind::TempQueue => Code::TempQueue,
            DestinationKind::TempTopic => Code::TempTopic,
        }
    }

    layout! {
        |destination, code| {
            name: Text as PhysicalName = destination.name,
        } => {
            let kind = match code {
                Code::Topic => DestinationKind::Topic,
                Code::TempQueue => DestinationKind::TempQueue,
                Code::TempTopic => DestinationKind::TempTopic,
                _ => DestinationKind::Queue,
            };
            Self { kind, name }
        }
    }
}

/// A destination's name, as it arrives from Java: without the `?options` that are meant for the client, and trimmed.
struct PhysicalName;

impl Form<Text> for PhysicalName {
    #[inline]
    fn read(reader: &mut Reader) -> Decoded<Text> {
        reader.required()?;
        let mut name = reader.string()?.split(|&byte| byte == b'?').next().unwrap_or_default();
        while let [..=b' ', rest @ ..] | [rest @ .., ..=b' '] = name {
            name = rest;
        }
        reader.repeated(name)
    }

    fn write(name: &Text, writer: &mut Writer) -> Encoded {
        Inline::write(name, writer)
    }
}
