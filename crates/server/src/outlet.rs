//! The writing half of a connection.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use bytes::Buf;
use tokio::io::AsyncWrite;
use tokio::sync::Notify;

/// Wakes a connection's task.
#[derive(Default)]
pub(crate) struct Bell(Notify);

impl Bell {
    pub(crate) fn ring(&self) {
        self.0.notify_one();
    }

    pub(crate) async fn rung(&self) {
        self.0.notified().await;
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}

/// A stream that any thread can write to without waiting. Whoever has something for a connection writes it there and
/// then, which saves waking that connection's task; the task hears only of a stream that fills up or fails.
pub(crate) struct Outlet {
    stream: Pin<Box<dyn AsyncWrite + Send>>,
    bell: Waker,
}

impl Outlet {
    pub(crate) fn new(stream: impl AsyncWrite + Send + 'static, bell: Arc<Bell>) -> Self {
        Self { stream: Box::pin(stream), bell: bell.into() }
    }

    /// Writes what the stream takes now, and returns whether that was all. If not, the bell rings when it takes more.
    pub(crate) fn write(&mut self, bytes: &mut impl Buf) -> io::Result<bool> {
        let cx = &mut Context::from_waker(&self.bell);
        while bytes.has_remaining() {
            let mut slices = [IoSlice::new(&[]); 16];
            let written = match bytes.chunks_vectored(&mut slices) {
                1 => self.stream.as_mut().poll_write(cx, &slices[0]),
                count => self.stream.as_mut().poll_write_vectored(cx, &slices[..count]),
            };
            match written? {
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                Poll::Ready(count) => bytes.advance(count),
                Poll::Pending => return Ok(false),
            }
        }
        Ok(self.stream.as_mut().poll_flush(cx)?.is_ready())
    }

    /// Ends the stream, and returns whether that is done. If not, the bell rings when it is worth another try.
    pub(crate) fn shut_down(&mut self) -> io::Result<bool> {
        Ok(self.stream.as_mut().poll_shutdown(&mut Context::from_waker(&self.bell))?.is_ready())
    }

    pub(crate) fn ring(&self) {
        self.bell.wake_by_ref();
    }
}
