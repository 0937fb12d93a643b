use std::collections::BTreeMap;
use std::ops::Range;

/// A set kept as half-open ranges that neither touch nor overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RangeSet<T>(BTreeMap<T, T>);

impl<T: Ord + Copy> RangeSet<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Range<T>> + ExactSizeIterator {
        self.0.iter().map(|(&start, &end)| start..end)
    }

    /// The last range that starts at or before `value`.
    pub(crate) fn at_or_before(&self, value: T) -> Option<Range<T>> {
        self.0.range(..=value).next_back().map(|(&start, &end)| start..end)
    }

    pub(crate) fn contains(&self, value: T) -> bool {
        self.at_or_before(value).is_some_and(|range| value < range.end)
    }

    /// The least member that is not below `value`.
    pub(crate) fn first_from(&self, value: T) -> Option<T> {
        if self.contains(value) { Some(value) } else { self.0.range(value..).next().map(|(&start, _)| start) }
    }

    pub(crate) fn insert(&mut self, Range { mut start, mut end }: Range<T>) {
        if start >= end {
            return;
        }
        while let Some(touching) = self.at_or_before(end).filter(|range| range.end >= start) {
            self.0.remove(&touching.start);
            (start, end) = (start.min(touching.start), end.max(touching.end));
        }
        self.0.insert(start, end);
    }

    pub(crate) fn remove(&mut self, Range { start, end }: Range<T>) {
        if start >= end {
            return;
        }
        while let Some((&from, &to)) = self.0.range(..end).next_back().filter(|(_, to)| **to > start) {
            self.0.remove(&from);
            if to > end {
                self.0.insert(end, to);
            }
            if from < start {
                self.0.insert(from, start);
            }
        }
    }

    /// Forgets the lowest ranges until at most `count` are left.
    pub(crate) fn keep_highest(&mut self, count: usize) {
        while self.0.len() > count {
            self.0.pop_first();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_like_a_set_of_numbers() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut set, mut model) = (RangeSet::default(), [false; 40]);
        for _ in 0..5000 {
            let start = random.usize(..40);
            let range = start..random.usize(start..=40.min(start + 9));
            let adding = random.bool();
            model[range.clone()].fill(adding);
            if adding {
                set.insert(range)
            } else {
                set.remove(range)
            }

            for value in 0..40 {
                assert_eq!(set.first_from(value), (value..40).find(|&member| model[member]));
            }
            assert_eq!(set.iter().len(), model.split(|member| !member).filter(|run| !run.is_empty()).count());
        }
    }
}
