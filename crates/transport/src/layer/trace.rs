use std::fmt::Debug;
use std::task::{Context, Poll};

use crate::{Error, Link, Traffic, Transport, Uri};

/// `trace=true`: logs each frame after the handshake.
pub(super) struct Trace<F> {
    pub(super) inner: Link<F>,
    pub(super) uri: Uri,
}

impl<F: Debug> Transport<F> for Trace<F> {
    fn send(&mut self, frame: &F) -> Result<(), Error> {
        self.inner.send(frame).inspect(|()| tracing::info!(uri = %self.uri, ?frame, "sent"))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_flush(cx)
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<F, Error>> {
        self.inner.poll_receive(cx).map_ok(|frame| {
            tracing::info!(uri = %self.uri, ?frame, "received");
            frame
        })
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_shutdown(cx)
    }

    fn traffic(&self) -> Traffic {
        self.inner.traffic()
    }
}
