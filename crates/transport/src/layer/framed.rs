use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::AsyncWrite;
use tokio_util::io::{poll_read_buf, poll_write_buf};

use crate::scheme::Stream;
use crate::{Error, ErrorKind, Traffic, Transport, Wire};

/// A read asks for twice as much whenever the last one filled its room, so that an idle link holds little memory.
const MIN_READ_BYTES: usize = 4 << 10;
const MAX_READ_BYTES: usize = 128 << 10;

/// Frames over a byte stream: many to a read, and many to a write.
pub(super) struct Framed<W> {
    pub(super) wire: W,
    stream: Box<dyn Stream>,
    unread: BytesMut,
    read_bytes: usize,
    /// A frame has made the buffer far larger than usual, so it is given back once it is empty.
    has_outgrown: bool,
    needs_flush: bool,
    traffic: Traffic,
}

impl<W: Wire> Framed<W> {
    pub(super) fn new(stream: Box<dyn Stream>, wire: W) -> Self {
        let (unread, traffic) = (BytesMut::new(), Traffic::default());
        Self { wire, stream, unread, read_bytes: MIN_READ_BYTES, has_outgrown: false, needs_flush: false, traffic }
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if self.unread.is_empty() && std::mem::take(&mut self.has_outgrown) {
            self.unread = BytesMut::new();
        }
        self.has_outgrown |= self.unread.len() > 8 * MAX_READ_BYTES;
        self.unread.reserve(self.read_bytes);
        let bytes = ready!(poll_read_buf(Pin::new(&mut self.stream), cx, &mut self.unread))?;
        if bytes == 0 {
            let when = if self.unread.is_empty() { "" } else { " in the middle of a frame" };
            return Poll::Ready(Err(Error::new(ErrorKind::Io, format!("the peer closed the connection{when}"))));
        }
        if bytes >= self.read_bytes {
            self.read_bytes = MAX_READ_BYTES.min(2 * self.read_bytes);
        }
        self.traffic.read_bytes += bytes as u64;
        Poll::Ready(Ok(()))
    }
}

impl<W: Wire> Transport<W::Frame> for Framed<W> {
    fn send(&mut self, frame: &W::Frame) -> Result<(), Error> {
        self.wire.encode(frame).map_err(|cause| Error::new(ErrorKind::Unsendable, cause))?;
        self.traffic.unwritten_bytes = self.wire.output().remaining();
        Ok(())
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        while self.traffic.unwritten_bytes > 0 {
            let bytes = ready!(poll_write_buf(Pin::new(&mut self.stream), cx, self.wire.output()))?;
            if bytes == 0 {
                return Poll::Ready(Err(Error::new(ErrorKind::Io, "the peer takes no more bytes")));
            }
            self.traffic.written_bytes += bytes as u64;
            self.traffic.unwritten_bytes -= bytes;
            self.needs_flush = true;
        }
        if self.needs_flush {
            ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<W::Frame, Error>> {
        loop {
            if !self.unread.is_empty()
                && let Some(frame) = self.wire.decode(&mut self.unread).map_err(protocol_error)?
            {
                return Poll::Ready(Ok(frame));
            }
            ready!(self.poll_read(cx))?;
        }
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        ready!(self.poll_flush(cx))?;
        Pin::new(&mut self.stream).poll_shutdown(cx).map_err(Error::from)
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }
}

/// A wire format may choose the kind by giving an [`Error`] itself.
pub(super) fn protocol_error(cause: crate::BoxError) -> Error {
    cause.downcast().map_or_else(|cause| Error::new(ErrorKind::Protocol, cause), |error| *error)
}
