use std::fmt;
use std::task::{Context, Poll, ready};

use crate::{Error, Link, Pending, Traffic, Transport};

/// Frames that carry the id of a request.
pub trait Correlate {
    /// Makes this frame the request with that id.
    fn set_request_id(&mut self, id: u32);

    /// The id of the request that this frame answers, if it is a reply.
    fn reply_to(&self) -> Option<u32>;
}

/// A layer that sends the requests of a [`Window`](crate::Window) over one link, and completes each with its reply.
///
/// Its owner receives only the frames that are no replies. When the link fails, so does every request.
pub struct Correlation<F> {
    inner: Link<F>,
    pending: Pending<F, F>,
}

impl<F> Correlation<F> {
    /// Joins a link and a window.
    pub fn new(link: Link<F>, pending: Pending<F, F>) -> Self {
        Self { inner: link, pending }
    }

    /// Whether the window has closed and its last request has ended. Ask after a flush.
    pub fn is_finished(&self) -> bool {
        self.pending.is_finished()
    }
}

impl<F: Correlate + Send> Transport<F> for Correlation<F> {
    fn send(&mut self, frame: &F) -> Result<(), Error> {
        self.inner.send(frame)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        while self.pending.poll_expired(cx, || None).is_ready() {}
        loop {
            while self.inner.has_room()
                && let Some(mut entry) = self.pending.next_unsent()
            {
                let id = entry.id();
                entry.request_mut().set_request_id(id);
                match self.inner.send(entry.request()) {
                    Ok(()) => entry.sent(),
                    Err(error) => drop(entry.fail(error)),
                }
            }
            ready!(self.inner.poll_flush(cx)).inspect_err(|error| self.pending.fail_all(error))?;
            if self.pending.next_unsent().is_none() {
                return Poll::Ready(Ok(()));
            }
        }
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<F, Error>> {
        loop {
            let frame = ready!(self.inner.poll_receive(cx)).inspect_err(|error| self.pending.fail_all(error))?;
            let Some(id) = frame.reply_to() else { return Poll::Ready(Ok(frame)) };
            if let Some(entry) = self.pending.get(id).filter(|entry| entry.was_sent()) {
                entry.complete(frame);
            }
        }
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_shutdown(cx)
    }

    fn traffic(&self) -> Traffic {
        self.inner.traffic()
    }
}

impl<F> fmt::Debug for Correlation<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Correlation").field("pending", &self.pending).finish_non_exhaustive()
    }
}
