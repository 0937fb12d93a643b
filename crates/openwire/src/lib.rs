//! OpenWire, versions 1 to 12, for brokers and clients alike. Bytes go in and out; nothing here touches a socket.
//!
//! Each side first sends its [`Options`] in [`Format::HANDSHAKE`], then switches to the format that both offers give:
//!
//! ```
//! use bytes::Buf;
//! use towline_openwire::{Command, Decoder, Encoder, Format, Frame, Options, Output, WireFormatInfo};
//!
//! let client = Options { version: 10, ..Options::default() };
//! let mut output = Output::new();
//! Encoder::new(Format::HANDSHAKE).encode(&Frame::one_way(WireFormatInfo::from(&client)), &mut output)?;
//!
//! let (frame, _used) = Decoder::new(Format::HANDSHAKE).decode(output.chunk())?.expect("a whole frame");
//! let Command::WireFormatInfo(offer) = frame.command else { panic!("not a handshake") };
//! let format = Options::default().negotiate(&Options::try_from(&offer)?);
//! assert_eq!(format.version, 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A field that peers leave null is an `Option`. One that a command means nothing without, such as the consumer's id in
//! an acknowledgement, is not, and a null there is an error. A field newer than the format is not written, and reads as
//! its default. What a peer can make a decoder hold is bounded by the frame size and by [`limits`].

mod command;
mod decoder;
mod encoder;
mod error;
mod exception;
mod format;
mod id;
pub mod limits;
mod output;
mod wire;

pub use command::{
    AckKind, BrokerInfo, BrokerSubscriptionInfo, Command, ConnectionControl, ConnectionError, ConnectionInfo,
    ConsumerControl, ConsumerInfo, ControlCommand, DataArrayResponse, DataResponse, DataStructure, DestinationInfo,
    DestinationOperation, Envelope, ExceptionResponse, FlushCommand, Frame, IntegerResponse, KeepAliveInfo, MessageAck,
    MessageDispatch, MessageDispatchNotification, MessagePull, NetworkBridgeFilter, Null, ProducerAck, ProducerInfo,
    RemoveInfo, RemoveSubscriptionInfo, Response, Secret, SessionInfo, ShutdownInfo, SubscriptionInfo, TransactionInfo,
    TransactionOperation, WireFormatInfo,
};
pub use decoder::Decoder;
pub use encoder::Encoder;
pub use error::{CodecError, DecodeCause, DecodeError, EncodeCause, EncodeError, Exceeded};
pub use exception::{Exception, ExceptionKind, StackFrame};
pub use format::{Format, Options, OptionsError};
pub use id::{BrokerId, ConnectionId, LocalTransactionId, ObjectId, SessionId, TransactionId, XaTransactionId};
pub use output::Output;
