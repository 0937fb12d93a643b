use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use towline_message::{Millis, Text};

use crate::rules::Rules;

/// What a broker starts with.
#[derive(Clone, Debug)]
pub struct Config {
    /// The name that clients see.
    pub name: Text,
    /// Tells this run of this broker from all others. A transaction manager joins branches on brokers with one id.
    pub id: Text,
    /// How much memory waiting messages may take before they all go to disk.
    pub memory_limit_bytes: usize,
    /// How much may be stored before producers are held back.
    pub store_limit_bytes: u64,
    /// How much memory the sends of all open transactions may take.
    pub transaction_limit_bytes: usize,
    /// How long after a connection is lost its repeated sends are still recognised.
    pub duplicate_window: Duration,
    /// All that can be changed later.
    pub rules: Rules,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            name: "localhost".into(),
            id: format!("ID:{}", uuid::Uuid::new_v4()).into(),
            memory_limit_bytes: 128 << 20,
            store_limit_bytes: 100 << 30,
            transaction_limit_bytes: 1 << 30,
            duplicate_window: Duration::from_hours(24),
            rules: Rules::default(),
        }
    }
}

/// Tells the time of day. Tests bring their own.
#[derive(Clone)]
pub struct Clock {
    now: Arc<dyn Fn() -> Millis + Send + Sync>,
    zone: fn() -> TimeZone,
}

impl Clock {
    /// A clock that asks `now`, and is in UTC.
    pub fn new(now: impl Fn() -> Millis + Send + Sync + 'static) -> Self {
        Self { now: Arc::new(now), zone: || TimeZone::UTC }
    }

    /// The operating system's clock and time zone.
    pub fn system() -> Self {
        Self { now: Arc::new(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis)), zone: TimeZone::system }
    }

    /// The time now.
    pub fn now(&self) -> Millis {
        (self.now)()
    }

    pub(crate) fn zone(&self) -> TimeZone {
        (self.zone)()
    }
}

pub(crate) fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

pub(crate) fn has_passed(duration: Duration, since: Millis, now: Millis) -> bool {
    now.saturating_sub(since).max(0) >= millis(duration)
}
