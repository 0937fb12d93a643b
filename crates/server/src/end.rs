use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use towline_broker::{Client, Flow};
use towline_openwire::{DecodeError, EncodeError, OptionsError};

use crate::lobby::Dismissal;

/// How long a connection that ends in good order may take over its last answers.
pub(crate) const FAREWELL_LIMIT: Duration = Duration::from_secs(2);

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
pub(crate) enum End {
    #[error("it said goodbye")]
    Goodbye,
    #[error(transparent)]
    Dismissed(Dismissal),
    #[error("it hung up")]
    HungUp,
    #[error("it hung up in the middle of a frame")]
    Truncated,
    #[error("its client has connected again")]
    Displaced,
    #[error("it has stopped reading")]
    Abandoned,
    #[error("one of its consumers has stopped acknowledging")]
    Slow,
    #[error("an operator asked for that")]
    Expelled,
    #[error("it was silent for over {0:?}")]
    Silent(Duration),
    #[error("it did not log in within {0:?}")]
    NoLogin(Duration),
    #[error("it sent {0} out of turn")]
    OutOfTurn(&'static str),
    #[error("it is a network connector, which Towline does not accept")]
    NetworkConnector,
    #[error(transparent)]
    Refused(#[from] towline_broker::Error),
    #[error("it sent a bad frame: {0}")]
    Decode(#[from] DecodeError),
    #[error("it sent a bad frame: {0}")]
    BadStomp(#[from] towline_stomp::DecodeError),
    #[error(transparent)]
    Handshake(#[from] OptionsError),
    #[error("a frame for it does not fit the format that it asked for: {0}")]
    Encode(#[from] EncodeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl End {
    /// Whether the broker wants a connection read from, unless it wants it ended.
    pub(crate) fn may_read(flow: Flow) -> Result<bool, Self> {
        match flow {
            Flow::Open => Ok(true),
            Flow::Paused => Ok(false),
            Flow::Displaced => Err(Self::Displaced),
            Flow::Abandoned => Err(Self::Abandoned),
            Flow::Slow => Err(Self::Slow),
            Flow::Expelled => Err(Self::Expelled),
        }
    }

    /// Logs all but the ends that are routine.
    pub(crate) fn log(&self, peer: SocketAddr, client: Option<&Client>) {
        match (self, client.map(|client| &client.identity().client_id)) {
            (Self::Goodbye | Self::Dismissed(Dismissal::Stopping), _) | (Self::HungUp | Self::Io(_), None) => {}
            (_, Some(client)) => tracing::warn!(%peer, ?client, "closed a connection: {self}"),
            (_, None) => tracing::warn!(%peer, "closed a connection: {self}"),
        }
    }
}
