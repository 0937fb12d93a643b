//! A connection that behaves as TCP does: each direction delivers a prefix of what was written, in order.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep_until};

use crate::chance::{any_of, millis, one_in};
use crate::trace;

/// The end that dialled is side 0.
pub(crate) type Side = usize;

pub(crate) struct Connection {
    ends: [End; 2],
    latency: Duration,
    buffer_bytes: usize,
    /// Nothing that is written from now on arrives, not even a close.
    is_severed: bool,
}

/// One end, and what is on its way from there.
struct End {
    address: Ipv4Addr,
    /// Each with the time when it arrives. An empty one ends the stream.
    packets: VecDeque<(Instant, Bytes)>,
    unread_bytes: usize,
    held_until: Instant,
    is_reset: bool,
    /// When the other end can tell that this one has closed.
    closed_by: Option<Instant>,
    reader: Waker,
    writer: Waker,
}

impl Connection {
    pub(crate) fn open(addresses: [Ipv4Addr; 2]) -> (Arc<Mutex<Self>>, [Socket; 2]) {
        let ends = addresses.map(|address| End {
            address,
            packets: VecDeque::new(),
            unread_bytes: 0,
            held_until: Instant::now(),
            is_reset: false,
            closed_by: None,
            reader: Waker::noop().clone(),
            writer: Waker::noop().clone(),
        });
        let (latency, buffer_bytes) = (millis(0..=any_of([1, 4, 15])), any_of([4 << 10, 256 << 10]));
        let connection = Arc::new(Mutex::new(Self { ends, latency, buffer_bytes, is_severed: false }));
        let timer = || Box::pin(sleep_until(Instant::now()));
        let sockets = [0, 1].map(|side| Socket { connection: connection.clone(), side, timer: timer() });
        (connection, sockets)
    }

    pub(crate) fn addresses(&self) -> [Ipv4Addr; 2] {
        self.ends.each_ref().map(|end| end.address)
    }

    pub(crate) fn is_sound(&self) -> bool {
        !self.is_severed && self.ends.iter().all(|end| end.closed_by.is_none())
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.ends.iter().any(|end| end.unread_bytes > 0)
    }

    /// Delays all that comes from `side`.
    pub(crate) fn hold(&mut self, side: Side, until: Instant) {
        self.ends[side].held_until = self.ends[side].held_until.max(until);
    }

    /// Loses any part of what is on its way, and all that follows. Neither end is told.
    pub(crate) fn sever(&mut self) {
        self.is_severed = true;
        self.ends.iter_mut().for_each(|end| end.packets.truncate(fastrand::usize(..=end.packets.len())));
    }

    /// Fails that end's reads and writes.
    pub(crate) fn reset(&mut self, side: Side) {
        self.ends[side].is_reset = true;
        self.wake();
    }

    pub(crate) fn close(&mut self, side: Side) {
        if self.ends[side].closed_by.is_none() && !self.is_severed {
            self.transmit(side, Bytes::new());
            self.ends[side].closed_by = Some(self.ends[side].held_until.max(Instant::now() + self.latency));
            self.wake();
        }
    }

    fn transmit(&mut self, side: Side, packet: Bytes) {
        trace::absorb((self.addresses(), side, &packet));
        self.ends[side].unread_bytes += packet.len();
        if !self.is_severed {
            let jitter = if one_in(8) { millis(0..=5) } else { Duration::ZERO };
            self.ends[side].packets.push_back((Instant::now() + self.latency + jitter, packet));
            self.ends[1 - side].reader.wake_by_ref();
        }
    }

    fn wake(&self) {
        self.ends.iter().flat_map(|end| [&end.reader, &end.writer]).for_each(Waker::wake_by_ref);
    }
}

pub(crate) struct Socket {
    connection: Arc<Mutex<Connection>>,
    side: Side,
    timer: Pin<Box<Sleep>>,
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { connection, side, timer } = self.get_mut();
        let (ends, room) = (&mut connection.lock().ends, buffer.remaining());
        if ends[*side].is_reset {
            return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
        }
        ends[*side].reader.clone_from(cx.waker());
        let far = &mut ends[1 - *side];
        let Some((arrival, _)) = far.packets.front() else { return Poll::Pending };
        let arrival = far.held_until.max(*arrival);
        if arrival > Instant::now() {
            if timer.deadline() != arrival {
                timer.as_mut().reset(arrival);
            }
            ready!(timer.as_mut().poll(cx));
        }
        while let Some((arrival, packet)) = far.packets.front_mut()
            && *arrival <= Instant::now()
            && let count @ 1.. = packet.len().min(buffer.remaining())
        {
            buffer.put_slice(&packet[..count]);
            packet.advance(count);
            far.packets.pop_front_if(|(_, packet)| packet.is_empty());
        }
        far.unread_bytes -= room - buffer.remaining();
        std::mem::replace(&mut far.writer, Waker::noop().clone()).wake();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let connection = &mut *self.connection.lock();
        let (far_closed_by, near) = (connection.ends[1 - self.side].closed_by, &mut connection.ends[self.side]);
        if near.is_reset || far_closed_by.is_some_and(|time| time <= Instant::now()) {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        if far_closed_by.is_some() || bytes.is_empty() {
            return Poll::Ready(Ok(bytes.len()));
        }
        let most = bytes.len().min(connection.buffer_bytes.saturating_sub(near.unread_bytes));
        if most == 0 {
            near.writer.clone_from(cx.waker());
            return Poll::Pending;
        }
        let count = if one_in(4) { fastrand::usize(1..=most) } else { most };
        connection.transmit(self.side, Bytes::copy_from_slice(&bytes[..count]));
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.connection.lock().transmit(self.side, Bytes::new());
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.connection.lock().close(self.side);
    }
}
