use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::Instant;

use super::Settings;
use crate::alarm::{Alarm, LONGEST};
use crate::{Error, ErrorKind, Inbound, KeepAlive, Link, Traffic, Transport, Wire};

const MIN_PERIOD: Duration = Duration::from_millis(1);

/// Sends keep-alives, hides the peer's, and ends a link that has fallen silent.
///
/// It compares byte counts once a period, so a frame costs no look at the clock.
pub(super) struct Inactivity<W: Wire> {
    inner: Link<W::Frame>,
    beat: Option<(Ticker, W::Frame)>,
    sent_bytes: u64,
    watch: Option<(Ticker, Duration)>,
    read_bytes: u64,
    heard_at: Instant,
}

struct Ticker {
    alarm: Alarm,
    next: Instant,
    period: Duration,
}

impl Ticker {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(self.alarm.poll(Some(self.next), cx));
        let now = Instant::now();
        self.next = now + self.period;
        Poll::Ready(now)
    }
}

impl<W: Wire> Inactivity<W> {
    pub(super) fn new(inner: Link<W::Frame>, rules: Option<KeepAlive<W::Frame>>, settings: &Settings) -> Self {
        let (now, traffic) = (Instant::now(), inner.traffic());
        let (sent_bytes, read_bytes) = (traffic.written_bytes, traffic.read_bytes);
        let mut layer = Self { inner, beat: None, sent_bytes, watch: None, read_bytes, heard_at: now };
        if let Some(KeepAlive { frame, period, max_silence, initial_delay }) = rules {
            let period = period.clamp(MIN_PERIOD, LONGEST);
            let ticker = |start: Instant| Ticker { alarm: Alarm::default(), next: start + period, period };
            layer.heard_at += initial_delay.min(LONGEST);
            layer.beat = settings.sends_keep_alives.then(|| (ticker(now), frame));
            layer.watch = settings.watches_silence.then(|| (ticker(layer.heard_at), max_silence));
        }
        layer
    }

    /// Called only when a read has found nothing, so an owner that was too busy to read does not blame the peer.
    fn poll_silence(&mut self, cx: &mut Context<'_>) -> Poll<Error> {
        let Some((ticker, max_silence)) = &mut self.watch else { return Poll::Pending };
        loop {
            let now = ready!(ticker.poll(cx));
            let read_bytes = self.inner.traffic().read_bytes;
            if std::mem::replace(&mut self.read_bytes, read_bytes) != read_bytes {
                self.heard_at = now;
            } else if now - self.heard_at >= *max_silence {
                return Poll::Ready(Error::new(
                    ErrorKind::TimedOut,
                    format!("the peer was silent for {max_silence:?}"),
                ));
            }
        }
    }
}

impl<W: Wire> Transport<W::Frame> for Inactivity<W> {
    fn send(&mut self, frame: &W::Frame) -> Result<(), Error> {
        self.inner.send(frame)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        while let Some((ticker, frame)) = &mut self.beat
            && ticker.poll(cx).is_ready()
        {
            let traffic = self.inner.traffic();
            if traffic.unwritten_bytes == 0 && traffic.written_bytes == self.sent_bytes {
                self.inner.send(frame)?;
            }
            self.sent_bytes = traffic.written_bytes + self.inner.traffic().unwritten_bytes as u64;
        }
        self.inner.poll_flush(cx)
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<W::Frame, Error>> {
        while let Poll::Ready(frame) = self.inner.poll_receive(cx)? {
            match W::classify(&frame) {
                Inbound::Deliver => return Poll::Ready(Ok(frame)),
                // A peer that asks without reading must not make the batch grow.
                Inbound::Answer(answer) if self.inner.has_room() => self.inner.send(&answer)?,
                Inbound::Answer(_) | Inbound::Absorb => {}
            }
        }
        // With the task's budget spent, the read was put off, and says nothing of the peer.
        if tokio::task::coop::has_budget_remaining() {
            self.poll_silence(cx).map(Err)
        } else {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_shutdown(cx)
    }

    fn traffic(&self) -> Traffic {
        self.inner.traffic()
    }
}
