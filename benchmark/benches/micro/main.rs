//! The cost of each step on a message's way, with no socket and no disk:
//! `cargo bench -p towline-benchmark --features micro [-- NAME]`. The journal has its own, in `crates/store`.

mod codec;
mod dispatch;
mod selectors;

use criterion::Criterion;
use towline_message::{Body, BodyKind, Destination, Message, MessageId, ProducerId, Value};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    codec::measure(&mut criterion);
    selectors::measure(&mut criterion);
    dispatch::measure(&mut criterion);
    criterion.final_summary();
}

/// A message of 1 KiB with three properties.
fn order(destination: &Destination, shop: i32) -> Message {
    let producer = ProducerId { connection: "ID:host-41234-1700000000000-1:1".into(), session: 1, value: 1 };
    let properties =
        [("region", Value::String("eu-west".into())), ("total", Value::Double(249.5)), ("shop", Value::Int(shop))];
    Message {
        id: MessageId { producer, sequence: 1, text: None },
        destination: destination.clone(),
        properties: properties.into_iter().collect(),
        body: Body { kind: BodyKind::Bytes, compressed: false, content: Some(vec![b'x'; 1024].into()) },
        ..Message::default()
    }
}
