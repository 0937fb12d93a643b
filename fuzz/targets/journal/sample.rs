//! A small journal with every kind of record and edit.

use std::sync::Arc;

use towline_message::{Blob, Body, BodyKind, Destination, Message, Value};
use towline_store::{Change, FaultyDisk, List, Place, Position, Slot, Store};

pub(crate) fn message(number: u64) -> Arc<Message> {
    let blob = BodyKind::Blob(Box::new(Blob { url: Some("url".into()), ..Blob::default() }));
    let kind = if number.is_multiple_of(5) { blob } else { BodyKind::Bytes };
    Arc::new(Message {
        destination: Destination::queue("orders"),
        reply_to: number.is_multiple_of(3).then(|| Destination::topic("replies")),
        expiration: (number % 4).cast_signed() << 40,
        broker_path: vec!["east".into(); number as usize % 2],
        properties: [("number", Value::Long(number.cast_signed()))].into_iter().collect(),
        body: Body { kind, compressed: false, content: Some(vec![number as u8; 150].into()) },
        ..Message::default()
    })
}

fn place(list: u64, sequence: u64) -> Place {
    Place { list: List(list), position: Position { rank: 0, sequence } }
}

pub(crate) fn insert(list: u64, sequence: u64) -> Change {
    let slot = Slot { place: place(list, sequence), volatile: false };
    Change::Insert { message: message(sequence), slots: [slot].into() }
}

pub(crate) fn remove(list: u64, sequence: u64) -> Change {
    Change::Remove(place(list, sequence))
}

fn link(list: u64, sequence: u64, volatile: bool) -> Change {
    Change::Link { from: place(1, sequence), to: Slot { place: place(list, sequence), volatile } }
}

fn put(key: &'static str) -> Change {
    Change::Put { key: key.into(), value: "value".into() }
}

/// Pages and a checkpoint over two segments, the first thin enough for compaction, and then commits to replay.
pub(crate) fn killed_journal() -> FaultyDisk {
    let disk = FaultyDisk::new(1);
    let mut journal = crate::open(&disk).unwrap();
    let inserts = (0..32).map(|sequence| insert(1, sequence));
    let links = (12..24).map(|sequence| link(2 + sequence % 2, sequence, sequence.is_multiple_of(3)));
    let removals = (1..16).map(|sequence| remove(1, sequence));
    journal.write(&inserts.chain(links).chain(removals).chain([put("a"), put("b")]).collect::<Vec<_>>()).unwrap();
    journal.close().unwrap();
    drop(journal);

    let mut journal = crate::open(&disk).unwrap();
    let recount = Change::Recount { place: place(1, 20), redeliveries: 3 };
    for changes in
        [[insert(1, 40), recount, put("c")], [remove(1, 21), Change::Clear(List(3)), Change::Delete("a".into())]]
    {
        journal.write(&changes).and_then(|()| journal.sync()).unwrap();
    }
    disk.kill();
    disk
}
