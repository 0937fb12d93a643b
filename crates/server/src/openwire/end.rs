use std::io;
use std::time::Duration;

use towline_openwire::{DecodeError, EncodeError, OptionsError};

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
pub(super) enum End {
    #[error("it said goodbye")]
    Goodbye,
    #[error("the broker is stopping")]
    Stopping,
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
    #[error(transparent)]
    Handshake(#[from] OptionsError),
    #[error("a frame for it does not fit the format that it asked for: {0}")]
    Encode(#[from] EncodeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}
