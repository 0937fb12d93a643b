use std::mem;
use std::time::Duration;

use towline_openwire::Format;

/// A peer may leave two beats between its keep-alives. It is given twice that, for a pause of its own.
const SILENT_BEATS: u32 = 4;
/// However short a time a peer asks for, its connection is looked at no more often than this.
const MIN_BEAT: Duration = Duration::from_millis(10);

/// Decides, beat by beat, whether a peer has gone silent.
pub(super) struct Liveness {
    beat: Duration,
    /// A peer sends no keep-alives during its initial delay.
    grace: Duration,
    heard: bool,
    silent_beats: u32,
}

impl Liveness {
    pub(super) fn new(format: &Format) -> Option<Self> {
        let beat = format.keep_alive_period()?.max(MIN_BEAT);
        Some(Self { beat, grace: format.initial_delay, heard: false, silent_beats: 0 })
    }

    pub(super) fn period(&self) -> Duration {
        self.beat
    }

    pub(super) fn hear(&mut self) {
        self.heard = true;
    }

    /// Counts one beat. Fails with the length of the silence once that is too long.
    pub(super) fn beat(&mut self) -> Result<(), Duration> {
        let is_excused = mem::take(&mut self.heard) || self.grace >= self.beat;
        self.grace = self.grace.saturating_sub(self.beat);
        self.silent_beats = if is_excused { 0 } else { self.silent_beats + 1 };
        if self.silent_beats < SILENT_BEATS { Ok(()) } else { Err(self.beat * SILENT_BEATS) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_counts_after_the_initial_delay_and_from_the_last_byte() {
        let second = Duration::from_secs(1);
        let format = Format { max_inactivity: Some(3 * second), initial_delay: 2 * second, ..Format::HANDSHAKE };
        let mut liveness = Liveness::new(&format).unwrap();
        (0..5).for_each(|_| liveness.beat().unwrap());
        liveness.hear();
        (0..4).for_each(|_| liveness.beat().unwrap());
        assert_eq!(liveness.beat(), Err(4 * second));
    }
}
