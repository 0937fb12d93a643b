//! Silences a broker that may have been replaced.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Says whether the broker may still speak to its clients. It is asked before each write, by whichever thread writes.
pub type Fence = Arc<dyn Fn() -> bool + Send + Sync>;

type Slot<W> = Arc<Mutex<Option<W>>>;

/// The reading half of a connection. Dropping it closes the writing half too, which a committer that is stuck with an
/// answer for the connection would otherwise keep open.
pub(crate) struct Reader<R, W> {
    stream: R,
    writer: Slot<W>,
}

/// The writing half, which writes only while the fence allows.
pub(crate) struct Writer<W> {
    stream: Slot<W>,
    fence: Option<Fence>,
}

pub(crate) fn guard<R, W>((reader, writer): (R, W), fence: Option<Fence>) -> (Reader<R, W>, Writer<W>) {
    let writer = Arc::new(Mutex::new(Some(writer)));
    (Reader { stream: reader, writer: writer.clone() }, Writer { stream: writer, fence })
}

impl<R, W> Drop for Reader<R, W> {
    fn drop(&mut self) {
        self.writer.lock().take();
    }
}

impl<R: AsyncRead + Unpin, W> AsyncRead for Reader<R, W> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<W: Unpin> Writer<W> {
    fn poll<T>(&self, call: impl FnOnce(Pin<&mut W>) -> Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        match &mut *self.stream.lock() {
            Some(stream) if self.fence.as_ref().is_none_or(|is_open| is_open()) => call(Pin::new(stream)),
            _ => Poll::Ready(Err(io::Error::other("this broker no longer serves"))),
        }
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Writer<W> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(|stream| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.poll(|stream| stream.poll_write_vectored(cx, slices))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(|stream| stream.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(|stream| stream.poll_shutdown(cx))
    }
}
