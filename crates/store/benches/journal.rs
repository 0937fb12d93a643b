//! Measures the journal in the system's temporary folder: `cargo bench -p towline-store [-- NAME]`.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tempfile::TempDir;
use towline_message::{Body, BodyKind, Destination, Message};
use towline_store::{Change, Journal, List, Place, Position, Query, Slot, Store};

const FIRST_SEQUENCE: u64 = 1 << 60;
const BATCH: u64 = 1000;

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let cases: [(&str, fn()); 6] = [
        ("sync", small_syncs),
        ("flow", || [1, 100, 1000].into_iter().for_each(flow)),
        ("backlog", || [200_000, 2_000_000].into_iter().for_each(|count| backlog(count, 1024, |_| 0))),
        ("large", || backlog(100_000, 16 << 10, |_| 0)),
        ("schedule", || backlog(200_000, 1024, |sequence| fastrand::Rng::with_seed(sequence).u64(..1 << 30))),
        ("open", open_empty),
    ];
    for (name, case) in cases.into_iter().filter(|(name, _)| name.contains(&wanted)) {
        println!("{name}");
        case();
    }
}

/// Plays the store's owner.
struct Owner {
    journal: Journal,
    folder: TempDir,
    message: Arc<Message>,
    slowest_commit: Duration,
}

impl Owner {
    fn new(body_bytes: usize) -> Self {
        let folder = TempDir::new().unwrap();
        let body = Body { kind: BodyKind::Bytes, compressed: false, content: Some(vec![7; body_bytes].into()) };
        let message = Arc::new(Message { destination: Destination::queue("orders"), body, ..Message::default() });
        Self { journal: Journal::open(folder.path()).unwrap(), folder, message, slowest_commit: Duration::ZERO }
    }

    fn send(&mut self, place: Place) {
        let insert = Change::Insert { message: self.message.clone(), slots: [Slot { place, volatile: false }].into() };
        let key = Bytes::from_static(b"producer/ID:host-41234-1700000000000-1:1:1:1");
        self.journal.write(&[insert, Change::Put { key, value: Bytes::from_static(b"sequence") }]).unwrap();
    }

    fn commit(&mut self) {
        let start = Instant::now();
        self.journal.sync().and_then(|()| self.journal.maintain(false)).unwrap();
        self.slowest_commit = self.slowest_commit.max(start.elapsed());
    }

    fn disk_mib(&self) -> u64 {
        fs::read_dir(self.folder.path()).unwrap().flatten().flat_map(|it| it.metadata()).map(|it| it.len()).sum::<u64>()
            >> 20
    }
}

fn place(list: u64, rank: u64, number: u64) -> Place {
    Place { list: List(list), position: Position { rank, sequence: FIRST_SEQUENCE + number } }
}

fn timed(action: impl FnOnce()) -> Duration {
    let start = Instant::now();
    action();
    start.elapsed()
}

fn rate(count: u64, time: Duration) -> u64 {
    (count as f64 / time.as_secs_f64()) as u64
}

/// One message for each sync, in turns with a bare write and sync of a file that was written beforehand.
fn small_syncs() {
    let mut owner = Owner::new(1024);
    compare_syncs(&mut owner, "new segments");
    pass_through(&mut owner, 1, 300_000);
    compare_syncs(&mut owner, "recycled segments");
}

fn compare_syncs(owner: &mut Owner, setting: &str) {
    const COUNT: u64 = 20_000;
    let bare = File::create(owner.folder.path().join("bare")).unwrap();
    (0..COUNT * 1200).step_by(4096).for_each(|offset| bare.write_all_at(&[0; 4096], offset).unwrap());
    bare.sync_all().unwrap();
    let (mut ours, mut theirs) = (Duration::ZERO, Duration::ZERO);
    for turn in (0..COUNT).step_by(200).map(|first| first..first + 200) {
        for number in turn.clone() {
            ours += timed(|| {
                owner.send(place(0, 0, number));
                owner.journal.write(&[Change::Remove(place(0, 0, number))]).unwrap();
                owner.commit();
            });
        }
        for number in turn {
            theirs += timed(|| bare.write_all_at(&[7; 1200], number * 1200).and_then(|()| bare.sync_data()).unwrap());
        }
    }
    println!("  {setting}: {} syncs/s; bare: {}", rate(COUNT, ours), rate(COUNT, theirs));
}

/// Consumers stay one batch behind.
fn pass_through(owner: &mut Owner, lists: u64, count: u64) {
    for number in BATCH..count + 2 * BATCH {
        if number < count + BATCH {
            owner.send(place(number % lists, 0, number));
        }
        owner.journal.write(&[Change::Remove(place(number % lists, 0, number - BATCH))]).unwrap();
        if number % BATCH == 0 {
            owner.commit();
        }
    }
}

fn flow(lists: u64) {
    const COUNT: u64 = 1_000_000;
    let mut owner = Owner::new(1024);
    let time = timed(|| pass_through(&mut owner, lists, COUNT));
    let (slowest, disk) = (owner.slowest_commit, owner.disk_mib());
    println!("  {lists} lists: {} in and out/s, slowest commit {slowest:.1?}, {disk} MiB on disk", rate(COUNT, time));
}

/// Builds a backlog, reopens the journal without closing it, and drains it.
fn backlog(count: u64, body_bytes: usize, rank: fn(u64) -> u64) {
    let mut owner = Owner::new(body_bytes);
    let filling = timed(|| {
        for number in 1..=count {
            owner.send(place(1, rank(number), number));
            if number % BATCH == 0 {
                owner.commit();
            }
        }
    });
    let full_mib = owner.disk_mib();
    drop(owner.journal);
    let start = Instant::now();
    owner.journal = Journal::open(owner.folder.path()).unwrap();
    let opening = start.elapsed();

    let query = Query { list: List(1), range: Position::START..Position::END, expired_by: None, max_bytes: 1 << 20 };
    let draining = timed(|| {
        while owner.journal.usage().live_bytes > 0 {
            let entries = owner.journal.read(&query).unwrap().entries;
            let removals = entries.iter().map(|it| Change::Remove(Place { list: List(1), position: it.position }));
            owner.journal.write(&removals.collect::<Vec<_>>()).unwrap();
            owner.commit();
        }
    });
    println!(
        "  {count} of {body_bytes} bytes: {} in/s, {full_mib} MiB, open {opening:.1?}, {} out/s, {} MiB left, \
         slowest commit {:.1?}",
        rate(count, filling),
        rate(count, draining),
        owner.disk_mib(),
        owner.slowest_commit,
    );
}

fn open_empty() {
    let start = Instant::now();
    let mut owner = Owner::new(1024);
    let opening = start.elapsed();
    owner.send(place(1, 0, 0));
    owner.commit();
    println!("  {opening:.1?}; first message durable after {:.1?}", start.elapsed());
}
