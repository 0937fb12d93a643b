//! Sessions, producers, destinations and transactions.

use towline_message::{Destination, ProducerId, Text};

use crate::wire::{BrokerPath, Cached, byte_enum, structure};
use crate::{ConnectionId, ObjectId, SessionId, TransactionId};

structure! {
    /// Opens a session.
    pub struct SessionInfo {
        /// The session.
        session_id: SessionId as Cached,
    }

    /// Opens a producer.
    pub struct ProducerInfo {
        /// The producer.
        producer_id: ProducerId as Cached,
        /// Where it sends; none if each message says so itself.
        destination: Option<Destination> as Cached,
        /// The brokers that have forwarded this command.
        broker_path: Vec<Text> as BrokerPath,
        /// A hint on threading for ActiveMQ's broker.
        dispatch_async: bool [since 2],
        /// How many bytes it sends one-way before it waits for a [`ProducerAck`]; 0 for no limit.
        window_size: i32 [since 3],
    }

    /// Gives a producer back part of its window.
    pub struct ProducerAck {
        /// The producer.
        producer_id: ProducerId,
        /// The bytes, as the client counted them.
        size: i32,
    }

    /// Closes a connection, a session, a consumer or a producer.
    pub struct RemoveInfo {
        /// What is closed.
        object_id: ObjectId as Cached,
        /// The broker's number for the last message that the application was given, or [`Self::NONE_DELIVERED`], or
        /// [`Self::DELIVERED_UNKNOWN`].
        last_delivered_sequence_id: i64 [since 5, else Self::DELIVERED_UNKNOWN],
    }

    /// Makes or destroys a destination.
    pub struct DestinationInfo {
        /// The connection that asks, which owns a temporary destination.
        connection_id: Option<ConnectionId> as Cached,
        /// The destination.
        destination: Destination as Cached,
        /// What happens to it.
        operation: DestinationOperation,
        /// For a removal, 0 means that it fails while the destination has consumers.
        timeout: i64,
        /// The brokers that have forwarded this command.
        broker_path: Vec<Text> as BrokerPath,
    }

    /// Begins, ends or asks about transactions.
    pub struct TransactionInfo {
        /// The connection that asks.
        connection_id: ConnectionId as Cached,
        /// The transaction; none for [`TransactionOperation::Recover`].
        transaction_id: Option<TransactionId> as Cached,
        /// What happens to it.
        operation: TransactionOperation,
    }
}

impl RemoveInfo {
    /// The application was given no message.
    pub const NONE_DELIVERED: i64 = -1;
    /// The application may have been given any of the messages in flight.
    pub const DELIVERED_UNKNOWN: i64 = -2;
}

byte_enum! {
    /// What a [`DestinationInfo`] does.
    pub enum DestinationOperation {
        /// Makes the destination.
        #[default]
        Add = 0,
        /// Destroys it.
        Remove = 1,
    }
}

byte_enum! {
    /// What a [`TransactionInfo`] does.
    pub enum TransactionOperation {
        /// Begins the transaction, or joins an XA branch.
        #[default]
        Begin = 0,
        /// Prepares an XA branch. The vote comes in an [`IntegerResponse`](crate::IntegerResponse).
        Prepare = 1,
        /// Commits without preparing.
        CommitOnePhase = 2,
        /// Commits a prepared branch.
        CommitTwoPhase = 3,
        /// Rolls back.
        Rollback = 4,
        /// Asks for the prepared branches, which come in a [`DataArrayResponse`](crate::DataArrayResponse).
        Recover = 5,
        /// Forgets a branch that was completed heuristically.
        Forget = 6,
        /// Ends the connection's work on an XA branch.
        End = 7,
    }
}
