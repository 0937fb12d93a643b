//! A connection as the broker sees it: somewhere to send events.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, fence};

use parking_lot::{Mutex, MutexGuard};
use tokio::io::AsyncWrite;
use towline_broker::{Client, Clock, Event, Outbox, Peer};
use towline_message::Millis;
use towline_openwire::Output;

use crate::end::End;
use crate::outlet::{Bell, Outlet};

/// How much is encoded for one write.
pub(crate) const WRITE_BYTES: usize = 256 << 10;

thread_local! {
    /// A connection has a buffer only while its socket is full.
    static SPARE_OUTPUT: Cell<Option<Output>> = const { Cell::new(None) };
    static SPARE_EVENTS: Cell<Vec<Event>> = const { Cell::new(Vec::new()) };
}

/// A protocol's part in writing.
pub(crate) trait Wire: Send + 'static {
    fn encode(&mut self, event: Event, now: Millis, output: &mut Output) -> Result<(), End>;

    fn encode_keep_alive(&mut self, output: &mut Output) -> Result<(), End>;

    /// Hears that all it has encoded is written, and returns whether that gives the connection's task work.
    fn note_written(&mut self) -> bool {
        false
    }

    /// Encodes some of the events that it has deferred, and returns whether there were any.
    fn encode_deferred(&mut self, _: &mut Output) -> bool {
        false
    }
}

pub(crate) struct Link<W> {
    pub(crate) bell: Arc<Bell>,
    clock: Clock,
    writer: Mutex<Writer<W>>,
    /// A flush found the writer busy, and left its work to the connection's task.
    was_skipped: AtomicBool,
}

struct Writer<W> {
    outlet: Outlet,
    wire: W,
    /// What is encoded but not yet written.
    output: Option<Output>,
    has_written: bool,
    is_broken: bool,
    /// What broke it, until the connection's task has asked.
    failure: Option<End>,
}

impl<W: Wire> Link<W> {
    pub(crate) fn new(stream: impl AsyncWrite + Send + 'static, wire: W, clock: Clock) -> Arc<Self> {
        let bell = Arc::<Bell>::default();
        let writer = Writer {
            outlet: Outlet::new(stream, bell.clone()),
            wire,
            output: None,
            has_written: false,
            is_broken: false,
            failure: None,
        };
        Arc::new(Self { bell, clock, writer: Mutex::new(writer), was_skipped: AtomicBool::new(false) })
    }

    pub(crate) fn adjust(&self, change: impl FnOnce(&mut W)) {
        change(&mut self.writer.lock().wire);
    }

    /// Sends one of the front end's own frames, ahead of the broker's events.
    pub(crate) fn put(&self, encode: impl FnOnce(&mut W, &mut Output) -> Result<(), End>) {
        self.write_with(self.writer.lock(), |writer| {
            writer.encode(encode)?;
            writer.write().map(drop)
        });
    }

    /// Sends a keep-alive that was asked for. Bytes that are still waiting will serve as one.
    pub(crate) fn echo(&self) {
        if self.is_drained() {
            self.put(W::encode_keep_alive);
        }
    }

    /// Sends a keep-alive if nothing was written since the last call.
    pub(crate) fn keep_alive(&self) {
        if !mem::take(&mut self.writer.lock().has_written) {
            self.echo();
            self.writer.lock().has_written = false;
        }
    }

    pub(crate) fn is_drained(&self) -> bool {
        let mut is_drained = true;
        self.write_with(self.writer.lock(), |writer| writer.write().map(|is_written| is_drained = is_written));
        is_drained
    }

    pub(crate) fn unwritten_bytes(&self) -> usize {
        self.writer.lock().output.as_ref().map_or(0, bytes::Buf::remaining)
    }

    pub(crate) fn check(&self) -> Result<(), End> {
        self.writer.lock().failure.take().map_or(Ok(()), Err)
    }

    /// Waits until everything that the client asked has been answered and written.
    pub(crate) async fn wind_down(&self, client: &mut Client) -> Result<(), End> {
        while !(client.wind_down() && self.is_drained()) {
            self.bell.rung().await;
            self.check()?;
        }
        Ok(())
    }

    /// Waits until all that was sent is written, and ends the stream.
    pub(crate) async fn shut_down(&self) -> Result<(), End> {
        while !(self.is_drained() && self.writer.lock().outlet.shut_down()?) {
            self.bell.rung().await;
        }
        self.check()
    }

    fn write_with(&self, mut writer: MutexGuard<Writer<W>>, work: impl FnOnce(&mut Writer<W>) -> Result<(), End>) {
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
    fn writer_unless_busy(&self) -> Option<MutexGuard<'_, Writer<W>>> {
        self.writer.try_lock().or_else(|| {
            self.was_skipped.store(true, SeqCst);
            fence(SeqCst);
            self.writer.try_lock()
        })
    }
}

impl<W: Wire> Peer for Link<W> {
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
                writer.encode(|wire, output| events.drain(..).try_for_each(|event| wire.encode(event, now, output)))?;
            }
            SPARE_EVENTS.set(events);
            Ok(())
        });
    }

    fn wake(&self) {
        self.bell.ring();
    }
}

impl<W: Wire> Writer<W> {
    fn encode(&mut self, encode: impl FnOnce(&mut W, &mut Output) -> Result<(), End>) -> Result<(), End> {
        encode(&mut self.wire, self.output.get_or_insert_with(|| SPARE_OUTPUT.take().unwrap_or_default()))
    }

    /// Writes what it can, and returns whether the socket may take more.
    fn write(&mut self) -> Result<bool, End> {
        let Some(output) = &mut self.output else { return Ok(true) };
        self.has_written = true;
        while self.outlet.write(output)? {
            if self.wire.note_written() {
                self.outlet.ring();
            }
            if !self.wire.encode_deferred(output) {
                SPARE_OUTPUT.set(self.output.take());
                return Ok(true);
            }
        }
        Ok(false)
    }
}
