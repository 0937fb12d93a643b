use std::fmt::Debug;
use std::time::Duration;

use bytes::{Buf, BytesMut};

use crate::BoxError;

/// A protocol's wire format, with its state for one link. It does no I/O.
pub trait Wire: Send + 'static {
    /// What travels in both directions. `trace=true` logs its `Debug` form, which must hold no password.
    type Frame: Debug + Send + 'static;

    /// Appends a frame to the [output](Self::output). An error fails that frame alone, and must change nothing.
    fn encode(&mut self, frame: &Self::Frame) -> Result<(), BoxError>;

    /// The bytes that are encoded and not yet written. The link advances it as it writes.
    fn output(&mut self) -> &mut impl Buf;

    /// Takes one frame off the front of `unread`, or nothing while it is incomplete. An error ends the link.
    ///
    /// `unread` grows for as long as this gives `None`, so refuse an oversized frame as soon as its size is known.
    fn decode(&mut self, unread: &mut BytesMut) -> Result<Option<Self::Frame>, BoxError>;

    /// The frame that opens the handshake, if the protocol has one. Nothing else is sent before the peer's answer.
    fn offer(&mut self) -> Option<Self::Frame> {
        None
    }

    /// Takes the peer's first frame after an [offer](Self::offer), and switches to the format that follows from both.
    ///
    /// The offer has been written by then. An error ends the attempt; an [`Error`](crate::Error) keeps its kind.
    fn negotiate(&mut self, _theirs: Self::Frame) -> Result<(), BoxError> {
        Ok(())
    }

    /// How the link is kept alive and watched, if it is. Asked once, after the handshake.
    fn keep_alive(&self) -> Option<KeepAlive<Self::Frame>> {
        None
    }

    /// Tells the peer's keep-alives from the frames that the protocol wants to see.
    fn classify(_frame: &Self::Frame) -> Inbound<Self::Frame> {
        Inbound::Deliver
    }
}

/// What to do with a frame that arrived.
#[derive(Debug)]
#[non_exhaustive]
pub enum Inbound<F> {
    /// Hand it to the protocol.
    Deliver,
    /// Drop it: it only shows that the peer lives.
    Absorb,
    /// Drop it, and send this.
    Answer(F),
}

/// The agreed rules against silence on one link.
#[derive(Debug)]
pub struct KeepAlive<F> {
    pub(crate) frame: F,
    pub(crate) period: Duration,
    pub(crate) max_silence: Duration,
    pub(crate) initial_delay: Duration,
}

impl<F> KeepAlive<F> {
    /// Sends `frame` after each `period` in which nothing was sent, and ends the link when no byte has arrived for
    /// `max_silence`. Silence is checked once a period.
    pub fn new(frame: F, period: Duration, max_silence: Duration) -> Self {
        Self { frame, period, max_silence, initial_delay: Duration::ZERO }
    }

    /// Counts no silence until this long after the handshake.
    #[must_use]
    pub fn initial_delay(mut self, delay: Duration) -> Self {
        self.initial_delay = delay;
        self
    }
}
