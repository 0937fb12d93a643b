//! Recognises messages that come again only because a failover lost their acknowledgement.

use std::collections::VecDeque;

use foldhash::HashMap;
use towline_message::{Destination, MessageId, ProducerId};

const BLOCK: i64 = u64::BITS as i64;

/// Messages that one producer numbered in a row.
struct Run {
    source: Destination,
    producer: ProducerId,
    first: i64,
    last: i64,
}

/// Only what the application has acknowledged is ever recorded, so nothing that it still needs is taken for a repeat.
pub(super) struct Audit {
    depth: usize,
    /// The last `depth` acknowledgements.
    recent: VecDeque<Run>,
    recent_count: usize,
    /// Those made before the current link, as a bit for each sequence number.
    doubtful: HashMap<(Destination, ProducerId, i64), u64>,
    /// Messages since the last repeat. Brokers hand out returned messages first, so the doubt ends after a while.
    misses: usize,
}

impl Audit {
    pub(super) fn new(depth: usize) -> Self {
        Self { depth, recent: VecDeque::new(), recent_count: 0, doubtful: HashMap::default(), misses: 0 }
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    pub(super) fn record(&mut self, source: &Destination, id: &MessageId) {
        if self.depth == 0 {
            return;
        }
        let MessageId { producer, sequence, .. } = id;
        let continues = |run: &Run| {
            run.last.checked_add(1) == Some(*sequence) && run.producer == *producer && run.source == *source
        };
        match self.recent.back_mut() {
            Some(run) if continues(run) => run.last = *sequence,
            _ => {
                let (source, producer) = (source.clone(), producer.clone());
                self.recent.push_back(Run { source, producer, first: *sequence, last: *sequence });
            }
        }
        if self.recent_count < self.depth {
            self.recent_count += 1;
        } else if self.recent.pop_front_if(|run| run.first == run.last).is_none() {
            self.recent[0].first += 1;
        }
    }

    /// Records an acknowledgement that could not be sent, since its link was already gone.
    pub(super) fn record_lost(&mut self, source: &Destination, id: &MessageId) {
        self.record(source, id);
        *self.doubtful.entry((source.clone(), id.producer.clone(), block(id.sequence))).or_default() |=
            bit(id.sequence);
        self.misses = 0;
    }

    pub(super) fn link_lost(&mut self) {
        self.doubtful.clear();
        self.misses = 0;
        for Run { source, producer, first, last } in &self.recent {
            for sequence in *first..=*last {
                *self.doubtful.entry((source.clone(), producer.clone(), block(sequence))).or_default() |= bit(sequence);
            }
        }
    }

    pub(super) fn is_repeat(&mut self, source: &Destination, id: &MessageId) -> bool {
        if self.doubtful.is_empty() {
            return false;
        }
        let bits = self.doubtful.get(&(source.clone(), id.producer.clone(), block(id.sequence)));
        let is_repeat = bits.is_some_and(|bits| bits & bit(id.sequence) != 0);
        self.misses = if is_repeat { 0 } else { self.misses + 1 };
        if self.misses > self.depth {
            self.doubtful = HashMap::default();
        }
        is_repeat
    }
}

fn block(sequence: i64) -> i64 {
    sequence.div_euclid(BLOCK)
}

fn bit(sequence: i64) -> u64 {
    1 << sequence.rem_euclid(BLOCK)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(sequence: i64) -> MessageId {
        MessageId { sequence, ..MessageId::default() }
    }

    #[test]
    fn only_the_last_acknowledgements_of_earlier_links_are_doubted() {
        let (queue, other) = (Destination::queue("a"), Destination::queue("b"));
        let mut audit = Audit::new(4);
        [1, 2, 3, i64::MAX, -70].into_iter().for_each(|sequence| audit.record(&queue, &id(sequence)));
        assert!(!audit.is_repeat(&queue, &id(3)));

        audit.link_lost();
        let repeats = [1, 2, 3, 4, i64::MAX, -70].map(|sequence| audit.is_repeat(&queue, &id(sequence)));
        assert_eq!(repeats, [false, true, true, false, true, true]);
        assert!(!audit.is_repeat(&other, &id(2)));

        (10..15).for_each(|sequence| assert!(!audit.is_repeat(&queue, &id(sequence))));
        assert!(!audit.is_repeat(&queue, &id(2)));
    }
}
