use std::task::{Context, Poll};

use crate::Error;

/// An open connection with all its layers.
pub type Link<F> = Box<dyn Transport<F>>;

/// One open connection that carries frames of type `F`, or a layer around one.
///
/// One task owns it. Whenever that task wakes, it calls [`poll_receive`](Self::poll_receive) until that is pending or
/// it wants no more, and [`poll_flush`](Self::poll_flush) last, even with nothing to write: layers run their timers
/// there. Neither waits for the other, so a blocked writer hides no failure. After an error from either, the transport
/// is of no further use. Dropping it closes the connection at once.
pub trait Transport<F>: Send {
    /// Adds a frame to the batch that the next flush writes. An error concerns this frame alone, which was not added.
    ///
    /// It never waits. The owner bounds the batch by [`has_room`](Self::has_room).
    fn send(&mut self, frame: &F) -> Result<(), Error>;

    /// Writes the batch. Ready when all of it is written.
    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>>;

    /// The next frame. The peer's hanging up is an error.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<F, Error>>;

    /// Writes the batch, and then tells the peer that no more will come.
    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>>;

    /// The bytes that it has moved.
    fn traffic(&self) -> Traffic;

    /// Whether the batch is still small enough to add to. If not, flush first.
    fn has_room(&self) -> bool {
        self.traffic().unwritten_bytes < BATCH_BYTES
    }
}

/// Enough that a system call's cost vanishes beside the copying, and little enough to stay in a core's cache.
const BATCH_BYTES: usize = 256 << 10;

/// A link's byte counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Read since the link opened, whole frames or not.
    pub read_bytes: u64,
    /// Written since the link opened.
    pub written_bytes: u64,
    /// Encoded, and waiting to be written.
    pub unwritten_bytes: usize,
}
