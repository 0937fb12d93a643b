//! Short ways to write changes, to read a store, and to tamper with a disk.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use towline_message::{Body, BodyKind, Destination, Message, MessageId};
use towline_store::{
    Change, Disk, DiskFile, Error, FaultyDisk, Journal, JournalOptions, List, Page, Place, Position, Query, Slot, Store,
};

pub(crate) type Simulated = Journal<FaultyDisk>;

pub(crate) fn open(disk: &FaultyDisk) -> Simulated {
    try_open(disk).unwrap()
}

pub(crate) fn try_open(disk: &FaultyDisk) -> Result<Simulated, Error> {
    Journal::open_on(disk.clone(), JournalOptions::TINY)
}

/// What the body of the message with this number starts with.
pub(crate) fn label(number: u64) -> String {
    format!("<message {number}>")
}

pub(crate) fn message(number: u64, padding_bytes: usize) -> Message {
    let content = [label(number).into_bytes(), vec![number as u8; padding_bytes]].concat();
    Message {
        id: MessageId { sequence: number.cast_signed(), ..MessageId::default() },
        destination: Destination::queue("orders"),
        persistent: true,
        body: Body { kind: BodyKind::Bytes, compressed: false, content: Some(content.into()) },
        ..Message::default()
    }
}

pub(crate) fn place(list: u64, sequence: u64) -> Place {
    Place { list: List(list), position: Position { rank: 0, sequence } }
}

pub(crate) fn lasting(place: Place) -> Slot {
    Slot { place, volatile: false }
}

pub(crate) fn insert_at(message: Message, slots: impl IntoIterator<Item = Slot>) -> Change {
    Change::Insert { message: Arc::new(message), slots: slots.into_iter().collect() }
}

pub(crate) fn insert(list: u64, sequence: u64, padding_bytes: usize) -> Change {
    insert_at(message(sequence, padding_bytes), [lasting(place(list, sequence))])
}

pub(crate) fn remove(list: u64, sequence: u64) -> Change {
    Change::Remove(place(list, sequence))
}

pub(crate) fn put(key: &'static str, value: &'static str) -> Change {
    Change::Put { key: Bytes::from(key), value: Bytes::from(value) }
}

/// Does what a store's owner does for one group commit.
pub(crate) fn commit(store: &mut impl Store, changes: &[Change]) {
    try_commit(store, changes).unwrap();
}

pub(crate) fn try_commit(store: &mut impl Store, changes: &[Change]) -> Result<(), Error> {
    store.write(changes)?;
    store.sync()?;
    store.maintain(false).map(drop)
}

/// Kills the process once the changes have been written, and before their sync has ended.
pub(crate) fn kill_during_sync(journal: &mut Simulated, disk: &FaultyDisk, changes: &[Change]) {
    journal.write(changes).unwrap();
    disk.kill_after(1);
    journal.sync().unwrap_err();
}

/// Lets some idle seconds pass, and checks that housekeeping comes to an end in each.
pub(crate) fn settle(store: &mut impl Store) {
    for _ in 0..40 {
        assert!((0..10_000).any(|_| !store.maintain(true).unwrap()), "housekeeping never ends");
    }
}

pub(crate) fn everything(list: u64) -> Query {
    Query { list: List(list), range: Position::START..Position::END, expired_by: None, max_bytes: usize::MAX }
}

pub(crate) fn sequences(store: &mut impl Store, list: u64) -> Vec<u64> {
    let page = store.read(&everything(list)).unwrap();
    assert_eq!(page.damaged, []);
    sequences_of(&page)
}

pub(crate) fn sequences_of(page: &Page) -> Vec<u64> {
    page.entries.iter().map(|entry| entry.position.sequence).collect()
}

pub(crate) fn numbers(range: Range<u64>) -> Vec<u64> {
    range.collect()
}

/// The name and contents of every file, in order of name.
pub(crate) fn files(disk: &impl Disk) -> Vec<(String, Vec<u8>)> {
    let read = |(name, length): (String, u64)| {
        let mut bytes = vec![0; length as usize];
        disk.open(&name).unwrap().read(0, &mut bytes).unwrap();
        (name, bytes)
    };
    let mut files: Vec<_> = disk.list().unwrap().into_iter().map(read).collect();
    files.sort();
    files
}

/// The file and offset of each place where `text` is stored.
pub(crate) fn find(disk: &impl Disk, text: &str) -> Vec<(String, u64)> {
    let in_file = |(name, bytes): (String, Vec<u8>)| {
        memchr::memmem::find_iter(&bytes, text).map(|offset| (name.clone(), offset as u64)).collect::<Vec<_>>()
    };
    files(disk).into_iter().flat_map(in_file).collect()
}

pub(crate) fn find_last(disk: &impl Disk, text: &str) -> (String, u64) {
    find(disk, text).pop().unwrap()
}

pub(crate) fn overwrite(disk: &impl Disk, name: &str, offset: u64, bytes: &[u8]) {
    let file = disk.open(name).unwrap();
    file.write(offset, bytes).and_then(|()| file.sync()).unwrap();
}

/// Runs `action`, and returns what it logged as well.
pub(crate) fn logged<T>(action: impl FnOnce() -> T) -> (T, String) {
    let lines = Lines::default();
    let writer = lines.clone();
    // With a second subscriber alive, `tracing` asks each thread for its own, whichever thread logs a line first.
    let _other = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let subscriber = tracing_subscriber::fmt().with_writer(move || writer.clone()).finish();
    let result = tracing::subscriber::with_default(subscriber, action);
    (result, String::from_utf8(lines.0.lock().unwrap().clone()).unwrap())
}

#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<u8>>>);

impl io::Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How many seeds to try: `usual`, times the factor in `TOWLINE_SEED_FACTOR` for a longer search.
pub(crate) fn seeds(usual: u64) -> u64 {
    usual * std::env::var("TOWLINE_SEED_FACTOR").map_or(1, |factor| factor.parse().unwrap())
}
