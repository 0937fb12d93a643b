//! A connection as the broker sees it: somewhere to send events.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, fence};

use parking_lot::{Mutex, MutexGuard};
use tokio::io::AsyncWrite;
use towline_broker::{Clock, Event, Outbox, Peer};
use towline_openwire::{Encoder, Format, Frame, KeepAliveInfo, Output};

use super::end::End;
use super::events;
use crate::outlet::{Bell, Outlet};

/// How much is encoded for one write.
const WRITE_BYTES: usize = 256 << 10;

thread_local! {
    /// A connection has a buffer only while its socket is full.
    static SPARE_OUTPUT: Cell<Option<Output>> = const { Cell::new(None) };
    static SPARE_EVENTS: Cell<Vec<Event>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Link {
    pub(super) bell: Arc<Bell>,
    clock: Clock,
    writer: Mutex<Writer>,
    /// A flush found the writer busy, and left its work to the connection's task.
    was_skipped: AtomicBool,
}

struct Writer {
    outlet: Outlet,
    encoder: Encoder,
    /// What is encoded but not yet written.
    output: Option<Output>,
    has_written: bool,
    is_broken: bool,
    /// What broke it, until the connection's task has asked.
    failure: Option<End>,
}

impl Link {
    pub(super) fn new(stream: impl AsyncWrite + Send + 'static, clock: Clock) -> Arc<Self> {
        let bell = Arc::<Bell>::default();
        let writer = Writer {
            outlet: Outlet::new(stream, bell.clone()),
            encoder: Encoder::new(Format::HANDSHAKE),
            output: None,
            has_written: false,
            is_broken: false,
            failure: None,
        };
        Arc::new(Self { bell, clock, writer: Mutex::new(writer), was_skipped: AtomicBool::new(false) })
    }

    pub(super) fn switch_to(&self, format: Format) {
        self.writer.lock().encoder = Encoder::new(format);
    }

    /// Sends one of the front end's own frames, ahead of the broker's events.
    pub(super) fn send(&self, frame: &Frame) {
        self.write_with(self.writer.lock(), |writer| {
            writer.encode(frame)?;
            writer.write().map(drop)
        });
    }

    /// Sends a keep-alive that was asked for. Bytes that are still waiting will serve as one.
    pub(super) fn echo(&self) {
        if self.is_drained() {
            self.send(&Frame::one_way(KeepAliveInfo {}));
        }
    }

    /// Sends a keep-alive if nothing was written since the last call.
    pub(super) fn keep_alive(&self) {
        if !mem::take(&mut self.writer.lock().has_written) {
            self.echo();
            self.writer.lock().has_written = false;
        }
    }

    pub(super) fn is_drained(&self) -> bool {
        let mut is_drained = true;
        self.write_with(self.writer.lock(), |writer| writer.write().map(|is_written| is_drained = is_written));
        is_drained
    }

    pub(super) fn check(&self) -> Result<(), End> {
        self.writer.lock().failure.take().map_or(Ok(()), Err)
    }

    fn write_with(&self, mut writer: MutexGuard<Writer>, work: impl FnOnce(&mut Writer) -> Result<(), End>) {
        if !writer.is_broken
            && let Err(failure) = work(&mut writer)
        {
            (writer.is_broken, writer.failure, writer.output) = (true, Some(failure), None);
            self.bell.ring();
        }
        drop(writer);
        fence(SeqCst);
        if self.was_skipped.swap(false, SeqCst) {
            self.bell.ring();
        }
    }

    /// A write wakes the peer, which often takes the writing thread's core. Waiting for that thread would stall ours.
    /// A holder that does not write is the connection's own task, which flushes afterwards in any case.
    fn writer_unless_busy(&self) -> Option<MutexGuard<'_, Writer>> {
        self.writer.try_lock().or_else(|| {
            self.was_skipped.store(true, SeqCst);
            fence(SeqCst);
            self.writer.try_lock()
        })
    }
}

impl Peer for Link {
    fn flush(&self, outbox: &Outbox) {
        let Some(writer) = self.writer_unless_busy() else { return };
        self.write_with(writer, |writer| {
            let mut events = SPARE_EVENTS.take();
            while writer.write()? {
                outbox.take(WRITE_BYTES, &mut events);
                if events.is_empty() {
                    break;
                }
                let now = self.clock.now();
                events.drain(..).try_for_each(|event| events::frames(event, now, |frame| writer.encode(frame)))?;
            }
            SPARE_EVENTS.set(events);
            Ok(())
        });
    }

    fn wake(&self) {
        self.bell.ring();
    }
}

impl Writer {
    fn encode(&mut self, frame: &Frame) -> Result<(), End> {
        let output = self.output.get_or_insert_with(|| SPARE_OUTPUT.take().unwrap_or_default());
        Ok(self.encoder.encode(frame, output)?)
    }

    /// Writes what it can, and returns whether the socket may take more.
    fn write(&mut self) -> Result<bool, End> {
        let Some(output) = &mut self.output else { return Ok(true) };
        self.has_written = true;
        let is_written = self.outlet.write(output)?;
        if is_written {
            SPARE_OUTPUT.set(self.output.take());
        }
        Ok(is_written)
    }
}
