//! Opening, keeping and closing a connection.

use std::fmt;

use bytes::Bytes;
use towline_message::{Properties, Text};

use crate::error::fail;
use crate::wire::{BrokerPath, Cached, Decoded, Encoded, Form, Inline, Object, Reader, Writer};
use crate::wire::{layout, one_type, structure};
use crate::{ConnectionId, DecodeCause, Exception};

/// The first frame from each side. Convert it to and from [`Options`](crate::Options).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WireFormatInfo {
    /// The newest version that the sender speaks.
    pub version: i32,
    /// The sender's options.
    pub properties: Properties,
}

impl Object for WireFormatInfo {
    one_type!(WireFormatInfo);
    layout! {
        |info, code| {
            magic: () as Magic = (),
            version: i32 = info.version,
            properties: Properties = info.properties,
        } => Self { version, properties }
    }
}

struct Magic;

const MAGIC: [u8; 8] = *b"ActiveMQ";

impl Form<()> for Magic {
    fn read(reader: &mut Reader) -> Decoded<()> {
        if reader.array()? == MAGIC { Ok(()) } else { fail(DecodeCause::BadMagic) }
    }

    fn write((): &(), writer: &mut Writer) -> Encoded {
        writer.put(&MAGIC);
        Ok(())
    }
}

structure! {
    /// An empty frame, to be ignored.
    pub struct Null {}

    /// Opens a JMS connection and logs in.
    pub struct ConnectionInfo {
        /// The connection.
        connection_id: ConnectionId as Cached,
        /// The JMS client id, which owns durable subscriptions.
        client_id: Option<Text>,
        /// The user's password.
        password: Option<Secret>,
        /// Who logs in.
        user_name: Option<Text>,
        /// The brokers that have forwarded this command.
        broker_path: Vec<Text> as BrokerPath,
        /// Whether a slave broker is connecting to its master.
        broker_master_connector: bool,
        /// Whether the client obeys [`ConnectionControl`] and [`ConsumerControl`](crate::ConsumerControl).
        manageable: bool,
        /// False on the connections that a master broker mirrors to its slave.
        client_master: bool [since 2, else true],
        /// Whether the client reconnects and replays when the socket fails.
        fault_tolerant: bool [since 6],
        /// Whether this is such a replay.
        failover_reconnect: bool [since 6],
        /// The client's address, as a broker reports it in advisories.
        client_ip: Option<Text> [since 8],
    }

    /// Steers a connection: from a broker, mostly towards other brokers.
    pub struct ConnectionControl {
        /// Asks the client to close the connection.
        close: bool,
        /// Asks the client to end its process.
        exit: bool,
        /// Whether the sender takes part in failover.
        fault_tolerant: bool,
        /// Asks the client to go on after `suspend`.
        resume: bool,
        /// Asks the client to pause.
        suspend: bool,
        /// The URLs of the cluster's brokers, separated by commas.
        connected_brokers: Option<Text> [since 6],
        /// A URL that the client should move to.
        reconnect_to: Option<Text> [since 6],
        /// Whether the client should choose anew among `connected_brokers`.
        rebalance_connection: bool [since 6],
        /// Opaque bytes for the peer.
        token: Option<Bytes> [since 8],
    }

    /// Reports the failure of a command that wanted no response.
    pub struct ConnectionError {
        /// What went wrong.
        exception: Exception,
        /// The connection concerned.
        connection_id: Option<ConnectionId>,
    }

    /// An instruction in words, such as `shutdown`, which current clients ignore.
    pub struct ControlCommand {
        /// The instruction.
        command: Option<Text>,
    }

    /// Asks the peer to flush what it has buffered.
    pub struct FlushCommand {}

    /// Shows that a quiet connection is alive. One that wants a response is answered by another that does not.
    pub struct KeepAliveInfo {}

    /// The last frame before a clean close.
    pub struct ShutdownInfo {}
}

/// Text that `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(pub Text);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl Form<Option<Secret>> for Inline {
    fn read(reader: &mut Reader) -> Decoded<Option<Secret>> {
        Self::read(reader).map(|text: Option<Text>| text.map(Secret))
    }

    fn write(secret: &Option<Secret>, writer: &mut Writer) -> Encoded {
        Self::write(&secret.clone().map(|secret| secret.0), writer)
    }
}
