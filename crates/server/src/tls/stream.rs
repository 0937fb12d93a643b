use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

/// A handle to a TLS connection. One is read by the connection's task while any thread writes to another.
pub(crate) struct Stream {
    tls: Arc<Mutex<TlsStream<TcpStream>>>,
    /// Met after some bytes had been read, so left for the next read.
    failure: Option<io::Error>,
}

impl Stream {
    pub(super) fn new(tls: TlsStream<TcpStream>) -> Self {
        Self { tls: Arc::new(Mutex::new(tls)), failure: None }
    }

    pub(crate) fn handle(&self) -> Self {
        Self { tls: self.tls.clone(), failure: None }
    }

    /// Tells the peer that the end is meant, if the socket takes that now.
    pub(crate) fn close(mut self) {
        _ = Pin::new(&mut self).poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}

impl AsyncRead for Stream {
    /// Reads record after record, since what one read brings is one batch and shares one sync.
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        while self.failure.is_none() && buffer.remaining() > 0 {
            let before = buffer.filled().len();
            let read = Pin::new(&mut *self.tls.lock()).poll_read(cx, buffer);
            match read {
                Poll::Pending if before == start => return Poll::Pending,
                Poll::Ready(Ok(())) if buffer.filled().len() > before => {}
                // Many clients hang up without `close_notify`. Frames show for themselves whether they are whole.
                Poll::Ready(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => self.failure = Some(error),
                _ => break,
            }
        }
        Poll::Ready(self.failure.take_if(|_| buffer.filled().len() == start).map_or(Ok(()), Err))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.tls.lock()).poll_write(cx, bytes)
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.tls.lock()).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.tls.lock()).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.tls.lock()).poll_shutdown(cx)
    }
}
