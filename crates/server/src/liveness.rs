//! Keep-alives in both directions, and the wait that they are part of.

use std::future::pending;
use std::mem;
use std::time::Duration;

use tokio::io::AsyncRead;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::end::End;
use crate::inlet::Inlet;
use crate::link::{Link, Wire};

/// The silence that a peer is allowed is measured in at least this many beats.
const SILENT_BEATS: u32 = 4;
/// However short or long a time a peer asks for, its connection is looked at within these bounds.
pub(crate) const MIN_BEAT: Duration = Duration::from_millis(10);
const MAX_BEAT: Duration = Duration::from_hours(1);

/// Decides, beat by beat, whether a keep-alive is due and whether a peer has gone silent.
pub(crate) struct Liveness {
    beat: Duration,
    keep_alive: Option<Duration>,
    silence_limit: Option<Duration>,
    /// A peer sends no keep-alives during its initial delay.
    grace: Duration,
    heard: bool,
    silence: Duration,
    since_keep_alive: Duration,
}

impl Liveness {
    pub(crate) fn new(keep_alive: Option<Duration>, silence_limit: Option<Duration>, grace: Duration) -> Option<Self> {
        let silence_limit = silence_limit.map(|limit| limit.max(MIN_BEAT * SILENT_BEATS));
        let beat = keep_alive.into_iter().chain(silence_limit.map(|limit| limit / SILENT_BEATS)).min()?;
        let (beat, zero) = (beat.clamp(MIN_BEAT, MAX_BEAT), Duration::ZERO);
        Some(Self { beat, keep_alive, silence_limit, grace, heard: false, silence: zero, since_keep_alive: zero })
    }

    pub(crate) fn start(self) -> Pulse {
        let mut beats = interval_at(Instant::now() + self.beat, self.beat);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Pulse { beats, liveness: self }
    }

    /// Counts one beat, and returns whether a keep-alive is due. Fails with the limit once the silence has reached it.
    fn beat(&mut self) -> Result<bool, Duration> {
        let is_excused = mem::take(&mut self.heard) || self.grace >= self.beat;
        self.grace = self.grace.saturating_sub(self.beat);
        self.silence = if is_excused { Duration::ZERO } else { self.silence + self.beat };
        if let Some(limit) = self.silence_limit.filter(|&limit| self.silence >= limit) {
            return Err(limit);
        }
        self.since_keep_alive += self.beat;
        let is_due = self.keep_alive.is_some_and(|period| self.since_keep_alive + self.beat > period);
        if is_due {
            self.since_keep_alive = Duration::ZERO;
        }
        Ok(is_due)
    }
}

pub(crate) struct Pulse {
    beats: Interval,
    liveness: Liveness,
}

/// Waits for a beat, bytes or the bell. The bell comes last, since a connection's own writes can ring it without end.
pub(crate) async fn stir(
    inlet: &mut Inlet<impl AsyncRead + Unpin>,
    link: &Link<impl Wire>,
    pulse: &mut Option<Pulse>,
    may_read: bool,
) -> Result<(), End> {
    if !may_read {
        inlet.rest();
    }
    let beat = async {
        match pulse {
            Some(pulse) => pulse.beats.tick().await,
            None => pending().await,
        }
    };
    let heard = tokio::select! {
        biased;
        _ = beat => false,
        read = inlet.fill(), if may_read => match read? {
            0 if inlet.unread().is_empty() => return Err(End::HungUp),
            0 => return Err(End::Truncated),
            _ => true,
        },
        () = link.bell.rung() => return link.check(),
    };
    let Some(Pulse { liveness, .. }) = pulse else { return Ok(()) };
    // A peer that we do not listen to cannot be blamed for silence.
    liveness.heard |= heard || !may_read;
    if !heard && liveness.beat().map_err(End::Silent)? {
        link.keep_alive();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use towline_broker::Clock;
    use towline_openwire::{Encoder, Format};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test]
    async fn a_ringing_bell_does_not_keep_a_peer_from_being_heard() {
        let link = Link::new(tokio::io::sink(), Encoder::new(Format::HANDSHAKE), Clock::system());
        let mut inlet = Inlet::new(&b"\n"[..], || false);
        link.bell.ring();
        stir(&mut inlet, &link, &mut None, true).await.unwrap();
        assert_eq!(inlet.unread(), b"\n");
    }

    #[test]
    fn silence_counts_after_the_initial_delay_and_from_the_last_byte() {
        let mut liveness = Liveness::new(Some(SECOND), Some(4 * SECOND), 2 * SECOND).unwrap();
        (0..5).for_each(|_| assert_eq!(liveness.beat(), Ok(true)));
        liveness.heard = true;
        (0..4).for_each(|_| assert_eq!(liveness.beat(), Ok(true)));
        assert_eq!(liveness.beat(), Err(4 * SECOND));
    }

    #[test]
    fn each_direction_keeps_its_own_time() {
        let mut rare = Liveness::new(Some(SECOND * 5 / 2), Some(4 * SECOND), Duration::ZERO).unwrap();
        assert_eq!([(); 4].map(|()| rare.beat()), [Ok(false), Ok(true), Ok(false), Err(4 * SECOND)]);
        let mut unwatched = Liveness::new(Some(SECOND), None, Duration::ZERO).unwrap();
        (0..10).for_each(|_| assert_eq!(unwatched.beat(), Ok(true)));
        assert_eq!(Liveness::new(None, Some(4 * SECOND), Duration::ZERO).unwrap().beat(), Ok(false));
    }
}
