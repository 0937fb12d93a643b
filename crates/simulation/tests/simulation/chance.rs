//! Draws from the thread's generator, which each run seeds.

use std::ops::RangeInclusive;
use std::time::Duration;

pub(crate) fn one_in(times: u32) -> bool {
    fastrand::u32(..times) == 0
}

pub(crate) fn any_of<T, const N: usize>(choices: [T; N]) -> T {
    fastrand::choice(choices).expect("there is a choice")
}

pub(crate) fn millis(range: RangeInclusive<u64>) -> Duration {
    Duration::from_millis(fastrand::u64(range))
}
