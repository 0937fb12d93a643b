//! Tells which of a producer's messages have arrived, so that a repeat cannot hide a loss.

use std::collections::VecDeque;

/// A set of sequence numbers, which takes one bit for each since the oldest that is missing.
#[derive(Clone, Default)]
pub(super) struct Roll {
    /// All numbers in the words before this one are present.
    first_word: u64,
    words: VecDeque<u64>,
}

impl Roll {
    /// Returns whether the number is new.
    pub(super) fn mark(&mut self, sequence: u64) -> bool {
        let Some(index) = (sequence / 64).checked_sub(self.first_word).map(|index| index as usize) else {
            return false;
        };
        if index >= self.words.len() {
            self.words.resize(index + 1, 0);
        }
        let bit = 1 << (sequence % 64);
        let is_new = self.words[index] & bit == 0;
        self.words[index] |= bit;
        while self.words.pop_front_if(|word| *word == u64::MAX).is_some() {
            self.first_word += 1;
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_is_new_once_in_any_order() {
        let mut roll = Roll::default();
        let shuffled = || (0..1000).map(|step| step * 337 % 1000);
        assert!(shuffled().all(|sequence| roll.mark(sequence)));
        assert!(!shuffled().any(|sequence| roll.mark(sequence)));
        assert_eq!(roll.words.len(), 1);
    }
}
