//! Tells a route that its client has gone, which the HTTP library does not look for while it awaits an answer.

use std::convert::Infallible;
use std::future::pending;

use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;

/// How far a connection is read ahead.
const PIPE_BYTES: usize = 16 << 10;

/// Every request has this among its extensions.
#[derive(Clone)]
pub(crate) struct Hangup(watch::Receiver<bool>);

impl Hangup {
    /// Returns the socket to use instead, and the work that reads for it.
    pub(crate) fn watch(
        socket: impl AsyncRead + AsyncWrite + Unpin,
    ) -> (Self, impl AsyncRead + AsyncWrite + Unpin, impl Future<Output = Infallible>) {
        let ((mut reader, writer), (outlet, mut inlet)) = (io::split(socket), io::duplex(PIPE_BYTES));
        let (has_ended, hangup) = watch::channel(false);
        let reading = async move {
            _ = io::copy(&mut reader, &mut inlet).await;
            has_ended.send_replace(true);
            _ = inlet.shutdown().await;
            pending().await
        };
        (Self(hangup), io::join(outlet, writer), reading)
    }

    /// Waits until the client has closed the connection, or its own side of it.
    pub(crate) async fn heard(mut self) {
        _ = self.0.wait_for(|&has_ended| has_ended).await;
    }
}
