//! How much a flow takes on: enough to keep a long line full, and little more than its consumers will use.

use std::time::Duration;

use tokio::time::Instant;
use towline_broker::Appetite;

/// Until the size of its messages is known.
const FIRST_WINDOW: u64 = 16;
/// For a flow that no consumer holds back. It is no broker's default, which a policy would replace.
const BASE_WINDOW: u64 = 1024;
/// At a round trip of 50 ms, this allows some 200,000 messages a second.
const MAX_WINDOW: u64 = 24_000;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// A count that fades, so that it tells how much happened within about the last `horizon`.
#[derive(Default)]
struct Recent {
    count: f64,
    at: Option<Instant>,
}

impl Recent {
    fn add(&mut self, more: u64, horizon: Duration, now: Instant) -> u64 {
        let age = self.at.replace(now).map_or(0.0, |then| (now - then).div_duration_f64(horizon));
        self.count = self.count * (-age).exp() + more as f64;
        self.count as u64
    }
}

#[derive(Default)]
pub(super) struct Pace {
    /// How many messages have been put in batches, and how many of those have arrived.
    cut: u64,
    pub(super) landed: u64,
    /// How far `cut` may go, by the last look at the consumers.
    limit: u64,
    credit: u64,
    last_taken: Option<u64>,
    recently_taken: Recent,
    recently_cut: Recent,
    /// Rises at once, and falls slowly.
    message_bytes: usize,
    pause: Duration,
    pub(super) look_at: Option<Instant>,
}

impl Pace {
    pub(super) fn allowance(&self) -> u64 {
        self.limit.saturating_sub(self.cut)
    }

    /// Takes on what the consumers had room for when `landed` messages had arrived.
    ///
    /// Consumers that are fast get ahead what they will take before the next batch can come.
    pub(super) fn look(&mut self, appetite: Appetite, landed: u64, horizon: Duration, now: Instant) {
        let taken = appetite.taken.saturating_sub(self.last_taken.replace(appetite.taken).unwrap_or(u64::MAX));
        let ahead = self.recently_taken.add(taken, horizon, now).min(MAX_WINDOW).saturating_sub(appetite.waiting);
        self.credit = appetite.credit.min(MAX_WINDOW);
        self.limit = landed + self.credit + ahead;
        self.pause =
            if self.allowance() > 0 { Duration::ZERO } else { (self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE) };
        self.look_at = Some(now + self.pause);
    }

    pub(super) fn note_cut(&mut self, messages: u64, horizon: Duration, now: Instant) {
        self.cut += messages;
        self.recently_cut.add(messages, horizon, now);
    }

    pub(super) fn note_size(&mut self, bytes: usize) {
        self.message_bytes = bytes.max(self.message_bytes - self.message_bytes / 64);
    }

    /// What was cut and has not arrived will come again.
    pub(super) fn rewind(&mut self) {
        (self.cut, self.limit, self.look_at) = (self.landed, 0, None);
    }

    /// The prefetch that it wants, within `room_bytes`. A message counts against that until its batch is committed.
    pub(super) fn window(&mut self, is_paced: bool, room_bytes: usize, horizon: Duration, now: Instant) -> u64 {
        let Some(fits) = room_bytes.checked_div(self.message_bytes) else { return FIRST_WINDOW };
        let base = if is_paced { self.credit.min(BASE_WINDOW) } else { BASE_WINDOW };
        let wanted = (base + 3 * self.recently_cut.add(0, horizon, now)).min(MAX_WINDOW);
        wanted.min(fits as u64).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HORIZON: Duration = Duration::from_millis(100);

    #[test]
    fn consumers_get_their_credit_and_fast_ones_more() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        pace.look(Appetite { credit: 10, waiting: 0, taken: 5000 }, 0, HORIZON, start);
        assert_eq!(pace.allowance(), 10);
        pace.note_cut(10, HORIZON, start);
        pace.look(Appetite { credit: 10, waiting: 0, taken: 5000 }, 0, HORIZON, start);
        assert_eq!(pace.allowance(), 0, "the credit is spoken for");
        pace.look(Appetite { credit: 10, waiting: 0, taken: 5010 }, 10, HORIZON, start);
        assert_eq!(pace.allowance(), 20);
        pace.look(Appetite { credit: 0, waiting: 3, taken: 5010 }, 10, HORIZON, start + HORIZON * 2);
        assert_eq!(pace.allowance(), 0);
    }

    #[test]
    fn the_window_follows_the_rate_within_its_bytes() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        assert_eq!(pace.window(false, 1 << 20, HORIZON, start), FIRST_WINDOW);
        pace.note_size(100);
        pace.note_cut(1000, HORIZON, start);
        assert_eq!(pace.window(false, 1 << 20, HORIZON, start), BASE_WINDOW + 3000);
        assert_eq!(pace.window(true, 1 << 20, HORIZON, start + HORIZON * 100), 1);
        pace.note_size(2 << 20);
        assert_eq!(pace.window(false, 1 << 20, HORIZON, start), 1);
    }
}
