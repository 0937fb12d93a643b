//! The reading half of a connection.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::{io, mem};

use tokio::io::{AsyncRead, AsyncReadExt};

/// The most that one read brings, and so the size of a batch.
const READ_BYTES: usize = 256 << 10;
/// So much of a frame is set aside while the rest is awaited, so that a peer which stops short ties up no buffer.
const SCRAP_BYTES: usize = 16 << 10;

thread_local! {
    /// A connection has a buffer only while it has unread bytes, so an idle one costs none, and a busy one finds it
    /// in the processor's cache.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct Inlet<R> {
    stream: R,
    buffer: Vec<u8>,
    consumed: usize,
}

impl<R: AsyncRead + Unpin> Inlet<R> {
    pub(crate) fn new(stream: R) -> Self {
        Self { stream, buffer: Vec::new(), consumed: 0 }
    }

    pub(crate) fn unread(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    pub(crate) fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }

    /// Consumes all but the last bytes.
    pub(crate) fn leave(&mut self, bytes: usize) {
        self.consumed = self.buffer.len() - bytes;
    }

    /// Whether the last read stopped for lack of room rather than of bytes.
    pub(crate) fn is_saturated(&self) -> bool {
        self.buffer.len() == self.buffer.capacity()
    }

    /// Waits for more bytes, and returns how many came: 0 at the end. The buffer grows only as they arrive.
    pub(crate) async fn fill(&mut self) -> io::Result<usize> {
        poll_fn(|cx| {
            self.buffer.drain(..mem::take(&mut self.consumed));
            if self.buffer.capacity() <= SCRAP_BYTES {
                let scrap = mem::replace(&mut self.buffer, SPARE.take());
                self.buffer.reserve_exact(READ_BYTES);
                self.buffer.extend_from_slice(&scrap);
            } else if self.buffer.capacity() > READ_BYTES && self.buffer.len() < READ_BYTES / 2 {
                self.buffer.shrink_to(READ_BYTES);
            }
            self.buffer.reserve(READ_BYTES / 4);
            let read = pin!(self.stream.read_buf(&mut self.buffer)).poll(cx);
            if self.buffer.is_empty() || (read.is_pending() && self.buffer.len() <= SCRAP_BYTES) {
                let scrap = self.buffer.clone();
                self.buffer.clear();
                SPARE.set(mem::replace(&mut self.buffer, scrap));
            }
            read
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn an_unfinished_frame_holds_only_its_own_bytes() {
        let (mut peer, stream) = duplex(64);
        let mut inlet = Inlet::new(stream);
        peer.write_all(b"whole, half").await.unwrap();
        inlet.fill().await.unwrap();
        inlet.leave(4);
        assert!(pin!(inlet.fill()).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(inlet.buffer.capacity(), 4);
        peer.write_all(b"way").await.unwrap();
        inlet.fill().await.unwrap();
        assert_eq!(inlet.unread(), b"halfway");
    }
}
