//! Plans sends at a fixed rate, and wakes their producers.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// Waking more often than this would cost more than it tells.
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);

/// The producers take turns at evenly spaced slots.
pub(super) struct Pace {
    start: Instant,
    per_second: u32,
    alarms: Vec<Notify>,
}

impl Pace {
    /// Tokio's timers fire up to two milliseconds late, which would be most of a latency. So a thread keeps time.
    pub(super) fn start(start: Instant, end: Instant, per_second: u32, producers: usize) -> Arc<Self> {
        let pace = Arc::new(Self { start, per_second, alarms: (0..producers).map(|_| Notify::new()).collect() });
        let timekeeper = pace.clone();
        thread::spawn(move || timekeeper.keep_time(end));
        pace
    }

    /// When a producer's send is due.
    pub(super) fn planned(&self, producer: usize, sequence: u64) -> Instant {
        self.time_of(sequence * self.alarms.len() as u64 + producer as u64)
    }

    pub(super) async fn wait_until(&self, producer: usize, planned: Instant) {
        while Instant::now() < planned {
            self.alarms[producer].notified().await;
        }
    }

    fn time_of(&self, slot: u64) -> Instant {
        self.start + Duration::from_nanos((u128::from(slot) * NANOS_PER_SECOND / u128::from(self.per_second)) as u64)
    }

    fn keep_time(&self, end: Instant) {
        let mut next = 0;
        while self.time_of(next) < end {
            thread::sleep(self.time_of(next).saturating_duration_since(Instant::now()).max(SHORTEST_SLEEP));
            let last_due = (self.start.elapsed().as_nanos() * u128::from(self.per_second) / NANOS_PER_SECOND) as u64;
            for slot in (next..=last_due).take(self.alarms.len()) {
                self.alarms[slot as usize % self.alarms.len()].notify_one();
            }
            next = last_due + 1;
        }
    }
}
