//! The reading half of a connection.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::{io, mem};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt};

/// The most that one read brings, and so the size of a batch.
const READ_BYTES: usize = 256 << 10;
/// The same while the broker is behind, when every connection may have a batch waiting in memory.
const SHORT_READ_BYTES: usize = 16 << 10;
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
    is_broker_behind: Box<dyn Fn() -> bool + Send + Sync>,
    is_saturated: bool,
}

impl<R: AsyncRead + Unpin> Inlet<R> {
    pub(crate) fn new(stream: R, is_broker_behind: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let is_broker_behind = Box::new(is_broker_behind);
        Self { stream, buffer: Vec::new(), consumed: 0, is_broker_behind, is_saturated: false }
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
        self.is_saturated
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
            let room = self.buffer.capacity() - self.buffer.len();
            let room = if (self.is_broker_behind)() { room.min(SHORT_READ_BYTES) } else { room };
            let read = pin!(self.stream.read_buf(&mut (&mut self.buffer).limit(room))).poll(cx);
            self.is_saturated = matches!(read, Poll::Ready(Ok(count)) if count == room);
            if self.buffer.is_empty() || read.is_pending() {
                self.rest();
            }
            read
        })
        .await
    }

    /// Gives up the buffer until the next read, unless much of it is unread.
    pub(crate) fn rest(&mut self) {
        if self.buffer.capacity() > SCRAP_BYTES && self.unread().len() <= SCRAP_BYTES {
            let scrap = self.unread().to_vec();
            self.buffer.clear();
            self.buffer.shrink_to(READ_BYTES);
            self.consumed = 0;
            SPARE.set(mem::replace(&mut self.buffer, scrap));
        }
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
        let mut inlet = Inlet::new(stream, || false);
        peer.write_all(b"whole, half").await.unwrap();
        inlet.fill().await.unwrap();
        inlet.leave(4);
        assert!(pin!(inlet.fill()).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(inlet.buffer.capacity(), 4);
        peer.write_all(b"way").await.unwrap();
        inlet.fill().await.unwrap();
        assert_eq!(inlet.unread(), b"halfway");
    }

    #[tokio::test]
    async fn a_large_frame_leaves_no_large_buffer_behind() {
        let frame = vec![7; 4 * READ_BYTES];
        let mut inlet = Inlet::new(&frame[..], || false);
        while inlet.unread().len() < frame.len() {
            inlet.fill().await.unwrap();
        }
        inlet.leave(0);
        inlet.rest();
        assert_eq!((inlet.buffer.capacity(), SPARE.take().capacity()), (0, READ_BYTES));
    }

    #[tokio::test]
    async fn a_connection_holds_little_while_the_broker_is_behind() {
        let flood = vec![7; 2 * READ_BYTES];
        for (is_behind, batch_bytes) in [(false, READ_BYTES), (true, SHORT_READ_BYTES)] {
            let mut inlet = Inlet::new(&flood[..], move || is_behind);
            assert_eq!((inlet.fill().await.unwrap(), inlet.is_saturated()), (batch_bytes, true));
            inlet.leave(3);
            inlet.rest();
            assert_eq!((inlet.unread(), inlet.buffer.capacity()), (&[7; 3][..], 3));
        }
    }
}
