//! Every command, with its fields in wire order.

mod connection;
mod consumer;
mod envelope;
mod network;
mod response;
mod session;

use towline_message::{Destination, MessageId};

pub use self::connection::*;
pub use self::consumer::*;
pub use self::envelope::Envelope;
pub use self::network::*;
pub use self::response::*;
pub use self::session::*;
use crate::wire::{Object, one_of};
use crate::{BrokerId, ObjectId, TransactionId};

/// A command with its header. [`WireFormatInfo`] and [`Null`] have no header on the wire, and read with an empty one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The sender's number for the command, which a response quotes.
    pub id: i32,
    /// Whether the sender waits for a response.
    pub response_required: bool,
    /// What the frame says.
    pub command: Command,
}

impl Frame {
    /// A frame with no number that wants no response, as nearly all of a broker's are.
    pub fn one_way(command: impl Into<Command>) -> Self {
        Self { id: 0, response_required: false, command: command.into() }
    }

    /// A frame that wants a response.
    pub fn request(id: i32, command: impl Into<Command>) -> Self {
        Self { id, response_required: true, command: command.into() }
    }
}

one_of! {
    /// What a frame can say. No variant is larger than a dispatch, the commonest, so none is boxed.
    pub enum Command {
        Null(Null),
        Message(Envelope),
        MessageAck(MessageAck),
        MessageDispatch(MessageDispatch),
        Response(Response),
        BrokerInfo(BrokerInfo),
        BrokerSubscriptionInfo(BrokerSubscriptionInfo),
        ConnectionControl(ConnectionControl),
        ConnectionError(ConnectionError),
        ConnectionInfo(ConnectionInfo),
        ConsumerControl(ConsumerControl),
        ConsumerInfo(ConsumerInfo),
        ControlCommand(ControlCommand),
        DataArrayResponse(DataArrayResponse),
        DataResponse(DataResponse),
        DestinationInfo(DestinationInfo),
        ExceptionResponse(ExceptionResponse),
        FlushCommand(FlushCommand),
        IntegerResponse(IntegerResponse),
        KeepAliveInfo(KeepAliveInfo),
        MessageDispatchNotification(MessageDispatchNotification),
        MessagePull(MessagePull),
        ProducerAck(ProducerAck),
        ProducerInfo(ProducerInfo),
        RemoveInfo(RemoveInfo),
        RemoveSubscriptionInfo(RemoveSubscriptionInfo),
        SessionInfo(SessionInfo),
        ShutdownInfo(ShutdownInfo),
        TransactionInfo(TransactionInfo),
        WireFormatInfo(WireFormatInfo),
    }
}

impl Command {
    /// The name of its type, for logs and errors.
    pub fn name(&self) -> &'static str {
        self.code().name()
    }

    /// The [`Frame::id`] of the request that it answers, if it is any kind of response.
    pub fn correlation_id(&self) -> Option<i32> {
        match self {
            Self::Response(Response { correlation_id })
            | Self::ExceptionResponse(ExceptionResponse { correlation_id, .. })
            | Self::DataResponse(DataResponse { correlation_id, .. })
            | Self::DataArrayResponse(DataArrayResponse { correlation_id, .. })
            | Self::IntegerResponse(IntegerResponse { correlation_id, .. }) => Some(*correlation_id),
            _ => None,
        }
    }
}

one_of! {
    /// Any object: what an advisory is about, or what a response returns.
    pub enum DataStructure {
        Destination(Destination),
        Command(Box<Command>),
        BrokerId(BrokerId),
        MessageId(MessageId),
        NetworkBridgeFilter(NetworkBridgeFilter),
        ObjectId(ObjectId),
        SubscriptionInfo(SubscriptionInfo),
        TransactionId(TransactionId),
    }
}

impl DataStructure {
    /// Wraps a command, such as the [`DestinationInfo`] of an advisory.
    pub fn command(command: impl Into<Command>) -> Self {
        Self::Command(Box::new(command.into()))
    }
}
