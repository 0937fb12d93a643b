use std::time::Duration;

/// When a message that was rolled back or [retried](crate::Delivery::retry) comes again, and how often.
///
/// The defaults are the Java client's: six redeliveries a second apart, then the dead-letter queue.
#[derive(Clone, Debug, PartialEq)]
pub struct RedeliveryPolicy {
    pub(crate) max_redeliveries: Option<u32>,
    pub(crate) first_delay: Duration,
    /// The delay of the later ones, where there is no back-off.
    pub(crate) steady_delay: Option<Duration>,
    pub(crate) multiplier: f64,
    pub(crate) max_delay: Duration,
    pub(crate) jitter: f64,
    pub(crate) keeps_order: bool,
    pub(crate) checks_arrivals: bool,
}

impl Default for RedeliveryPolicy {
    fn default() -> Self {
        Self {
            max_redeliveries: Some(6),
            first_delay: Duration::from_secs(1),
            steady_delay: None,
            multiplier: 1.0,
            max_delay: Duration::MAX,
            jitter: 0.0,
            keeps_order: true,
            checks_arrivals: false,
        }
    }
}

impl RedeliveryPolicy {
    /// The default policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how often a message comes again before it goes to the dead-letter queue; `None` for no limit.
    #[must_use]
    pub fn max_redeliveries(self, limit: Option<u32>) -> Self {
        Self { max_redeliveries: limit, ..self }
    }

    /// Sets the wait before the first redelivery.
    #[must_use]
    pub fn delay(self, delay: Duration) -> Self {
        Self { first_delay: delay, ..self }
    }

    /// Multiplies the wait by `multiplier`, which is at least 1, for each further redelivery, up to `max_delay`.
    #[must_use]
    pub fn back_off(self, multiplier: f64, max_delay: Duration) -> Self {
        Self { multiplier, max_delay, ..self }
    }

    /// Moves each wait at random by up to this share of it, from 0 to 1.
    #[must_use]
    pub fn jitter(self, share: f64) -> Self {
        Self { jitter: share, ..self }
    }

    /// Sets whether later messages wait behind one that is to come again. By default they do.
    #[must_use]
    pub fn keep_order(self, keep: bool) -> Self {
        Self { keeps_order: keep, ..self }
    }

    /// Sets whether a message that arrives over the limit goes to the dead-letter queue unseen, as it does in Java.
    ///
    /// That stops a message which crashes its consumer. It is off by default, because a broker also counts a redelivery
    /// for every message that was only prefetched when a link was lost.
    #[must_use]
    pub fn check_arrivals(self, check: bool) -> Self {
        Self { checks_arrivals: check, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if !(1.0..f64::INFINITY).contains(&self.multiplier) {
            return Err("the redelivery multiplier must be at least 1");
        }
        (0.0..=1.0).contains(&self.jitter).then_some(()).ok_or("the redelivery jitter must be from 0 to 1")
    }

    pub(crate) fn allows(&self, redeliveries: u32) -> bool {
        self.max_redeliveries.is_none_or(|limit| redeliveries <= limit)
    }

    /// The wait before redelivery number `redelivery`, which counts from 1.
    pub(crate) fn delay_before(&self, redelivery: u32, random: &mut fastrand::Rng) -> Duration {
        let scale = |time: Duration, factor: f64| match time {
            Duration::ZERO => time,
            _ => Duration::try_from_secs_f64(time.as_secs_f64() * factor).unwrap_or(Duration::MAX),
        };
        let growth = self.multiplier.powf(f64::from(redelivery.saturating_sub(1)));
        let delay = match self.steady_delay {
            Some(steady) if redelivery > 1 && (self.multiplier == 1.0 || self.first_delay.is_zero()) => {
                scale(steady, growth / self.multiplier)
            }
            _ => scale(self.first_delay, growth),
        };
        scale(delay.min(self.max_delay), 1.0 + self.jitter * (random.f64() * 2.0 - 1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(policy: &RedeliveryPolicy, redeliveries: [u32; 4]) -> [u128; 4] {
        redeliveries.map(|number| policy.delay_before(number, &mut fastrand::Rng::with_seed(1)).as_millis())
    }

    #[test]
    fn delays_grow_to_their_cap() {
        let policy = RedeliveryPolicy::new().back_off(2.0, Duration::from_secs(5));
        assert_eq!(delays(&policy, [1, 2, 3, u32::MAX]), [1000, 2000, 4000, 5000]);
        assert_eq!(delays(&policy.delay(Duration::ZERO), [1, 2, 3, u32::MAX]), [0; 4]);
    }

    #[test]
    fn javas_second_delay_follows_the_first() {
        let policy = RedeliveryPolicy { steady_delay: Some(Duration::from_secs(3)), ..RedeliveryPolicy::new() };
        assert_eq!(delays(&policy, [1, 2, 3, 4]), [1000, 3000, 3000, 3000]);
        let policy = policy.delay(Duration::ZERO).back_off(2.0, Duration::MAX);
        assert_eq!(delays(&policy, [1, 2, 3, 4]), [0, 3000, 6000, 12_000]);
    }
}
