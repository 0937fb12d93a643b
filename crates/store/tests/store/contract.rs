//! What every [`Store`] must do. To run these on another, implement [`Subject`] and name it in [`contract_tests`].

use bytes::Bytes;
use towline_message::Message;
use towline_postgres::PostgresStore;
use towline_store::{Change, FaultyDisk, Journal, List, Place, Position, Query, Slot, Store};

use crate::model::{Contents, Model};
use crate::postgres::Group;
use crate::support::*;
use crate::workload::Workload;

/// A place where a store can be opened again and again.
trait Subject {
    type Store: Store;

    fn new(seed: u64) -> Self;

    fn open(&self) -> Self::Store;

    /// Ends the store without closing it, as harshly as possible.
    fn crash(&self, store: Self::Store) {
        drop(store);
    }

    fn crash_and_open(&self, store: Self::Store) -> Self::Store {
        self.crash(store);
        self.open()
    }
}

impl Subject for FaultyDisk {
    type Store = Simulated;

    fn new(seed: u64) -> Self {
        Self::new(seed)
    }

    fn open(&self) -> Simulated {
        open(self)
    }

    fn crash(&self, _: Simulated) {
        self.cut_power();
    }
}

impl Subject for tempfile::TempDir {
    type Store = Journal;

    fn new(_: u64) -> Self {
        Self::new().unwrap()
    }

    fn open(&self) -> Journal {
        Journal::open(self.path()).unwrap()
    }
}

impl Subject for Group {
    type Store = PostgresStore;

    fn new(_: u64) -> Self {
        Self::new()
    }

    fn open(&self) -> PostgresStore {
        self.open()
    }
}

macro_rules! contract_tests {
    ($module:ident, $subject:ty, seeds = $seeds:expr) => {
        contract_tests!(
            $module,
            $subject,
            $seeds,
            entries_are_read_in_order_of_rank_then_sequence,
            a_page_ends_at_its_size_and_the_next_goes_on_from_there,
            only_expired_messages_are_read_when_asked,
            a_link_outlives_its_source_and_starts_with_no_redeliveries,
            volatile_entries_are_gone_after_reopening,
            changes_to_what_does_not_exist_do_nothing,
            records_are_found_by_prefix,
            large_messages_survive
        );
    };
    ($module:ident, $subject:ty, $seeds:expr, $($test:ident),*) => {
        mod $module {
            use super::*;

            $(#[test]
            fn $test() {
                super::$test(&<$subject as Subject>::new(0));
            })*

            #[test]
            fn agrees_with_the_model() {
                (0..$seeds).for_each(|seed| super::agrees_with_the_model(&<$subject as Subject>::new(seed), seed));
            }
        }
    };
}

contract_tests!(simulated_journal, FaultyDisk, seeds = seeds(12));
contract_tests!(real_journal, tempfile::TempDir, seeds = 2);
contract_tests!(postgres, Group, seeds = seeds(2));

fn entries_are_read_in_order_of_rank_then_sequence(subject: &impl Subject) {
    let mut store = subject.open();
    for (rank, sequence) in [(5, 1), (0, 2), (5, 3), (u64::MAX, 4), (0, 5)] {
        let place = Place { list: List(1), position: Position { rank, sequence } };
        store.write(&[insert_at(message(sequence, 0), [lasting(place)])]).unwrap();
    }
    assert_eq!(sequences(&mut store, 1), [2, 5, 1, 3, 4]);
    let range = Position { rank: 5, sequence: 0 }..Position { rank: 6, sequence: 0 };
    assert_eq!(sequences_of(&store.read(&Query { range, ..everything(1) }).unwrap()), [1, 3]);
}

fn a_page_ends_at_its_size_and_the_next_goes_on_from_there(subject: &impl Subject) {
    let mut store = subject.open();
    commit(&mut store, &(0..5).map(|sequence| insert(1, sequence, 1000)).collect::<Vec<_>>());
    let mut query = Query { max_bytes: 2 * message(0, 1000).memory_bytes(), ..everything(1) };
    for expected in [&[0, 1][..], &[2, 3], &[4]] {
        let page = store.read(&query).unwrap();
        assert_eq!(sequences_of(&page), expected);
        query.range.start = page.end;
    }
    assert_eq!(query.range.start, Position::END);
}

fn only_expired_messages_are_read_when_asked(subject: &impl Subject) {
    let mut store = subject.open();
    for (sequence, expiration) in (0..).zip([0, 70, 49, 50, 10]) {
        commit(&mut store, &[insert_at(Message { expiration, ..message(sequence, 0) }, [lasting(place(1, sequence))])]);
    }
    let page = store.read(&Query { expired_by: Some(50), ..everything(1) }).unwrap();
    assert_eq!((sequences_of(&page), page.next_expiration), (vec![2, 4], Some(50)));
    assert_eq!(store.lists().unwrap()[0].next_expiration, Some(10));
}

fn a_link_outlives_its_source_and_starts_with_no_redeliveries(subject: &impl Subject) {
    let mut store = subject.open();
    commit(&mut store, &[insert(1, 7, 10), Change::Recount { place: place(1, 7), redeliveries: 6 }]);
    assert_eq!(store.read(&everything(1)).unwrap().entries[0].redeliveries, 6);
    commit(&mut store, &[Change::Link { from: place(1, 7), to: lasting(place(2, 8)) }, remove(1, 7)]);

    let mut store = subject.crash_and_open(store);
    let entries = store.read(&everything(2)).unwrap().entries;
    assert_eq!((entries[0].redeliveries, &*entries[0].message), (0, &message(7, 10)));
    assert_eq!(store.lists().unwrap().iter().map(|summary| summary.list).collect::<Vec<_>>(), [List(2)]);
}

fn volatile_entries_are_gone_after_reopening(subject: &impl Subject) {
    let volatile = |list, sequence| Slot { place: place(list, sequence), volatile: true };
    let mut store = subject.open();
    commit(&mut store, &[insert(1, 1, 0), insert(1, 2, 0), insert_at(message(3, 0), [volatile(1, 2), volatile(2, 3)])]);
    assert_eq!((sequences(&mut store, 1), sequences(&mut store, 2)), (vec![1, 2], vec![3]));
    store.close().unwrap();
    drop(store);

    let mut store = subject.open();
    let lists = store.lists().unwrap();
    assert_eq!((lists.len(), lists[0].entries, lists[0].last_sequence), (1, 1, 1));
    assert_eq!(sequences(&mut store, 1), [1]);
}

fn changes_to_what_does_not_exist_do_nothing(subject: &impl Subject) {
    let mut store = subject.open();
    let changes = [
        remove(1, 1),
        Change::Link { from: place(1, 1), to: lasting(place(2, 2)) },
        Change::Recount { place: place(1, 1), redeliveries: 1 },
        Change::Clear(List(1)),
        Change::Delete("key".into()),
        insert_at(message(1, 0), []),
    ];
    commit(&mut store, &changes);
    assert_eq!(Contents::of(&mut store).unwrap(), Contents::default());
}

fn records_are_found_by_prefix(subject: &impl Subject) {
    let mut store = subject.open();
    commit(&mut store, &[put("b/2", "old"), put("a", ""), put("b/1", "1"), put("c", "3"), put("b/2", "2")]);
    commit(&mut store, &[put("b/3", "3"), Change::Delete("b/3".into())]);
    let expected = [("b/1", "1"), ("b/2", "2")].map(|(key, value)| (Bytes::from(key), Bytes::from(value)));
    assert_eq!(subject.crash_and_open(store).records(b"b/").unwrap(), expected);
}

fn large_messages_survive(subject: &impl Subject) {
    let mut store = subject.open();
    // These sizes lie either side of where the journal stops gathering records in a buffer.
    let sizes = [10, (256 << 10) - 100, (256 << 10) - 50, 10, 700 << 10, 10];
    commit(&mut store, &(0..).zip(sizes).map(|(sequence, bytes)| insert(1, sequence, bytes)).collect::<Vec<_>>());
    let entries = subject.crash_and_open(store).read(&everything(1)).unwrap().entries;
    let expected = (0..).zip(sizes).map(|(sequence, bytes)| message(sequence, bytes));
    assert!(entries.iter().map(|entry| (*entry.message).clone()).eq(expected));
}

fn agrees_with_the_model(subject: &impl Subject, seed: u64) {
    let (mut store, mut model) = (subject.open(), Model::default());
    let mut workload = Workload::new(seed, [20, 300][seed as usize % 2]);
    for _ in 0..1500 {
        let changes = workload.write(&model);
        store.write(&changes).unwrap();
        model.write(&changes);
        match workload.rng.u16(..1000) {
            ..300 => {
                let query = workload.query(&model);
                model.check(&query, &store.read(&query).unwrap());
            }
            300..500 => store.sync().unwrap(),
            500..900 => drop(store.maintain(workload.rng.u8(..10) == 0).unwrap()),
            roll @ 990.. => {
                assert_eq!(Contents::of(&mut store).unwrap(), model.contents(), "seed {seed}");
                if roll % 2 == 0 { store.close() } else { store.sync() }.unwrap();
                (store, model) = (subject.crash_and_open(store), model.reopened());
                assert_eq!(Contents::of(&mut store).unwrap(), model.contents(), "seed {seed}");
            }
            _ => {}
        }
    }
    assert_eq!(Contents::of(&mut store).unwrap(), model.contents(), "seed {seed}");
}
