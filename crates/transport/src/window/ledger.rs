use std::collections::VecDeque;

/// Ids on the wire are the low 31 bits of a serial number, so that they fit any protocol's signed integer.
const ID_MASK: u64 = i32::MAX as u64;

/// Holes are closed once they outnumber the entries by this many, so that one stuck entry holds no memory behind it.
const SPARE_HOLES: usize = 64;

/// Entries in the order of their serial numbers, and how far the current link has been given them.
///
/// Replies mostly come in order, so that finding and removing an entry is popping the front.
pub(super) struct Ledger<E> {
    /// The front is never a hole.
    slots: VecDeque<(u64, Option<E>)>,
    len: usize,
    next_serial: u64,
    /// Slots before this one have been sent on the current link.
    cursor: usize,
    /// The entries in those slots.
    sent: usize,
}

impl<E> Ledger<E> {
    pub(super) fn new() -> Self {
        Self { slots: VecDeque::new(), len: 0, next_serial: 1, cursor: 0, sent: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn sent(&self) -> usize {
        self.sent
    }

    pub(super) fn next_serial(&self) -> u64 {
        self.next_serial
    }

    /// Every entry with a lower serial number has been removed.
    pub(super) fn oldest_serial(&self) -> u64 {
        self.slots.front().map_or(self.next_serial, |slot| slot.0)
    }

    pub(super) fn skip_id(&mut self) -> u32 {
        self.next_serial += 1;
        id_of(self.next_serial - 1)
    }

    pub(super) fn push(&mut self, entry: E) {
        self.slots.push_back((self.next_serial, Some(entry)));
        self.next_serial += 1;
        self.len += 1;
    }

    /// An index holds until the next removal.
    pub(super) fn find(&self, id: u32) -> Option<usize> {
        let oldest = self.oldest_serial();
        let serial = oldest + (u64::from(id).wrapping_sub(oldest) & ID_MASK);
        let index = if serial == oldest { 0 } else { self.slots.binary_search_by_key(&serial, |slot| slot.0).ok()? };
        self.slots.get(index).filter(|slot| slot.1.is_some() && id_of(serial) == id).map(|_| index)
    }

    pub(super) fn first_unsent(&mut self) -> Option<usize> {
        while self.slots.get(self.cursor)?.1.is_none() {
            self.cursor += 1;
        }
        Some(self.cursor)
    }

    pub(super) fn mark_sent(&mut self, index: usize) {
        if self.first_unsent() == Some(index) {
            self.cursor += 1;
            self.sent += 1;
        }
    }

    pub(super) fn rewind(&mut self) {
        (self.cursor, self.sent) = (0, 0);
    }

    pub(super) fn id(&self, index: usize) -> u32 {
        id_of(self.slots[index].0)
    }

    pub(super) fn entry(&self, index: usize) -> &E {
        self.slots[index].1.as_ref().expect("an index names an entry")
    }

    pub(super) fn entry_mut(&mut self, index: usize) -> &mut E {
        self.slots[index].1.as_mut().expect("an index names an entry")
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &E)> {
        self.slots.iter().filter_map(|(serial, entry)| Some((id_of(*serial), entry.as_ref()?)))
    }

    pub(super) fn remove(&mut self, index: usize) -> E {
        let entry = self.slots[index].1.take().expect("an index names an entry");
        self.len -= 1;
        self.sent -= usize::from(index < self.cursor);
        while self.slots.pop_front_if(|slot| slot.1.is_none()).is_some() {
            self.cursor = self.cursor.saturating_sub(1);
        }
        if self.slots.len() > 2 * self.len + SPARE_HOLES {
            self.slots.retain(|slot| slot.1.is_some());
            self.cursor = self.sent;
        }
        entry
    }
}

fn id_of(serial: u64) -> u32 {
    (serial & ID_MASK) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_wrap_around_within_31_bits() {
        let mut ledger = Ledger { next_serial: ID_MASK - 1, ..Ledger::new() };
        "abcd".chars().for_each(|entry| ledger.push(entry));
        let ids: Vec<_> = ledger.iter().map(|(id, _)| id).collect();
        assert_eq!(ids, [i32::MAX as u32 - 1, i32::MAX as u32, 0, 1]);
        assert_eq!(ledger.find(1).map(|index| ledger.remove(index)), Some('d'));
        assert_eq!([1, 2, 1 << 31].map(|id| ledger.find(id)), [None; 3]);
    }

    #[test]
    fn a_stuck_entry_holds_no_memory_behind_it() {
        let mut ledger = Ledger::new();
        for entry in 0..10_000 {
            ledger.push(entry);
            let index = ledger.first_unsent().unwrap();
            ledger.mark_sent(index);
            if entry > 0 {
                assert_eq!(ledger.remove(index), entry);
            }
        }
        assert_eq!((ledger.len(), ledger.sent(), ledger.first_unsent()), (1, 1, None));
        assert!(ledger.slots.len() <= 2 + SPARE_HOLES);
    }
}
