use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use towline_message::Millis;

/// A wait this long is as good as for ever, and unlike `Duration::MAX` it can be added to an instant.
pub(crate) const FOR_EVER: Duration = Duration::from_hours(24 * 365 * 30);

/// Tells the time on demand, since most messages never need it.
pub(crate) trait Clock {
    fn now(&self) -> Instant;
    fn epoch_millis(&self) -> Millis;
}

pub(crate) struct RuntimeClock;

impl Clock for RuntimeClock {
    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    fn epoch_millis(&self) -> Millis {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, millis)
    }
}

pub(crate) fn after(now: Instant, wait: Duration) -> Instant {
    now + wait.min(FOR_EVER)
}

pub(crate) fn millis(time: Duration) -> Millis {
    time.as_millis().try_into().unwrap_or(Millis::MAX)
}
