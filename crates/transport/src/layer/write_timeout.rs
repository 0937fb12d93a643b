use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::Instant;

use crate::alarm::Alarm;
use crate::{Error, ErrorKind, Link, Traffic, Transport};

/// `soWriteTimeout`: ends a link whose peer takes no byte for too long, even if it still talks.
pub(super) struct WriteTimeout<F> {
    inner: Link<F>,
    limit: Duration,
    /// How much had been written when the writer blocked, and when to give up.
    stall: Option<(u64, Instant)>,
    alarm: Alarm,
}

impl<F> WriteTimeout<F> {
    pub(super) fn new(inner: Link<F>, limit: Duration) -> Self {
        Self { inner, limit, stall: None, alarm: Alarm::default() }
    }
}

impl<F> Transport<F> for WriteTimeout<F> {
    fn send(&mut self, frame: &F) -> Result<(), Error> {
        self.inner.send(frame)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if let Poll::Ready(outcome) = self.inner.poll_flush(cx) {
            self.stall = None;
            return Poll::Ready(outcome);
        }
        let written_bytes = self.inner.traffic().written_bytes;
        self.stall.take_if(|(stalled_at, _)| *stalled_at != written_bytes);
        let (_, deadline) = *self.stall.get_or_insert_with(|| (written_bytes, Instant::now() + self.limit));
        ready!(self.alarm.poll(Some(deadline), cx));
        Poll::Ready(Err(Error::new(ErrorKind::TimedOut, format!("the peer read nothing for {:?}", self.limit))))
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<F, Error>> {
        self.inner.poll_receive(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_shutdown(cx)
    }

    fn traffic(&self) -> Traffic {
        self.inner.traffic()
    }
}
