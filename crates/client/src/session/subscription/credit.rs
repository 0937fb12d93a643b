//! How many messages the broker may send ahead. Brokers count messages, and memory is counted in bytes.

/// The prefetch before any size is known.
const FIRST_WINDOW: u32 = 16;

/// The estimate of a message's size closes this fraction of its gap to each smaller message.
const DECAY: usize = 64;

pub(super) struct Credit {
    /// The prefetch that was asked for.
    limit: u32,
    max_bytes: usize,
    /// The prefetch that the broker knows.
    window: u32,
    message_bytes: usize,
    /// How far the broker has widened the window for messages that the application holds. Brokers narrow it again by
    /// one for every message that is settled, whether or not that one had widened it.
    extension: usize,
}

impl Credit {
    pub(super) fn new(limit: u32, max_bytes: usize, starts_small: bool) -> Self {
        let window = if starts_small { limit.min(FIRST_WINDOW) } else { limit };
        Self { limit, max_bytes, window, message_bytes: 0, extension: 0 }
    }

    pub(super) fn window(&self) -> u32 {
        self.window
    }

    pub(super) fn must_pull(&self) -> bool {
        self.limit == 0
    }

    pub(super) fn impose(&mut self, prefetch: u32) {
        (self.limit, self.window) = (prefetch, prefetch);
    }

    pub(super) fn link_lost(&mut self) {
        self.extension = 0;
    }

    pub(super) fn observe(&mut self, bytes: usize) {
        self.message_bytes = bytes.max(self.message_bytes - self.message_bytes.saturating_sub(bytes) / DECAY);
    }

    pub(super) fn settled(&mut self, count: usize) {
        self.extension = self.extension.saturating_sub(count);
    }

    /// Whether the broker has sent more than any reading of the prefetch allows.
    pub(super) fn is_overrun(&self, buffered: usize, buffered_bytes: usize) -> bool {
        buffered_bytes > self.max_bytes && buffered > 2 * (self.limit + FIRST_WINDOW) as usize
    }

    /// Whether to ask for more messages while the application holds these bytes.
    pub(super) fn may_hold(&self, held_bytes: usize) -> bool {
        held_bytes < self.max_bytes.max(1)
    }

    /// The prefetch that fits the sizes seen, if it is far enough from the current one to be worth a command.
    pub(super) fn better_window(&self) -> Option<u32> {
        let fitting = self.max_bytes.checked_div(self.message_bytes).filter(|_| !self.must_pull())?;
        let best = fitting.clamp(1, self.limit as usize) as u32;
        let is_far = best == self.limit || best >= self.window * 2 || best <= self.window / 2;
        (best != self.window && is_far).then_some(best)
    }

    pub(super) fn resize(&mut self) -> Option<u32> {
        self.better_window().inspect(|&window| self.window = window)
    }

    /// By how much to widen the window, once the messages that the application holds take half of it.
    pub(super) fn shortfall(&self, held: usize) -> Option<usize> {
        let missing = held.saturating_sub(self.extension);
        (!self.must_pull() && missing >= (self.window as usize).div_ceil(2)).then_some(missing)
    }

    pub(super) fn widen(&mut self, held: usize) -> Option<usize> {
        self.shortfall(held).inspect(|missing| self.extension += missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_follows_the_size_of_messages() {
        let mut credit = Credit::new(1000, 1 << 20, true);
        assert_eq!((credit.window(), credit.resize()), (16, None));
        credit.observe(100);
        assert_eq!((credit.resize(), credit.resize()), (Some(1000), None));
        credit.observe(1 << 18);
        assert_eq!(credit.resize(), Some(4));
        credit.observe(1 << 30);
        assert_eq!(credit.resize(), Some(1));
        (0..2000).for_each(|_| credit.observe(100));
        assert_eq!(credit.resize(), Some(1000));
    }

    #[test]
    fn a_message_that_is_held_for_long_widens_the_window_again() {
        let mut credit = Credit::new(1, 1 << 20, true);
        assert_eq!((credit.widen(1), credit.widen(1)), (Some(1), None));
        credit.settled(1);
        assert_eq!(credit.widen(1), Some(1));
    }
}
