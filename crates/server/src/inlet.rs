//! The reading half of a connection.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::{io, mem};

use tokio::io::{AsyncRead, AsyncReadExt};

/// The most that one read brings, and so the size of a batch.
const READ_BYTES: usize = 256 << 10;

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

    /// Whether the last read stopped for lack of room rather than of bytes.
    pub(crate) fn is_saturated(&self) -> bool {
        self.buffer.len() == self.buffer.capacity()
    }

    /// Waits for more bytes, and returns how many came: 0 at the end. The buffer grows only as they arrive.
    pub(crate) async fn fill(&mut self) -> io::Result<usize> {
        poll_fn(|cx| {
            self.buffer.drain(..mem::take(&mut self.consumed));
            if self.buffer.capacity() == 0 {
                self.buffer = SPARE.take();
                self.buffer.reserve_exact(READ_BYTES);
            } else if self.buffer.capacity() > READ_BYTES && self.buffer.len() < READ_BYTES / 2 {
                self.buffer.shrink_to(READ_BYTES);
            }
            self.buffer.reserve(READ_BYTES / 4);
            let read = pin!(self.stream.read_buf(&mut self.buffer)).poll(cx);
            if self.buffer.is_empty() {
                SPARE.set(mem::take(&mut self.buffer));
            }
            read
        })
        .await
    }
}
