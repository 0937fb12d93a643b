use std::sync::Arc;
use std::time::{Duration, SystemTime};

use towline_message::Millis;

/// The broker's limits.
#[derive(Clone, Debug)]
pub struct Config {
    /// How much memory waiting messages may take before they all go to disk.
    pub memory_limit_bytes: usize,
    /// How much may be stored before producers are held back.
    pub store_limit_bytes: u64,
    /// How much memory the sends of all open transactions may take.
    pub transaction_limit_bytes: usize,
    /// How long after a connection is lost its repeated sends are still recognised.
    pub duplicate_window: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            memory_limit_bytes: 128 << 20,
            store_limit_bytes: 100 << 30,
            transaction_limit_bytes: 1 << 30,
            duplicate_window: Duration::from_hours(24),
        }
    }
}

/// Tells the time of day. Tests bring their own.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Millis + Send + Sync>);

impl Clock {
    /// A clock that asks `now`.
    pub fn new(now: impl Fn() -> Millis + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    /// The operating system's clock.
    pub fn system() -> Self {
        Self::new(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as Millis))
    }

    /// The time now.
    pub fn now(&self) -> Millis {
        (self.0)()
    }
}
