//! What a message's way allocates.

use allocation_counter::measure;
use bytes::Buf;
use towline_message::{ConsumerId, Message, Value};
use towline_openwire::*;

use crate::samples::{format, formats};
use crate::{encode, message, send};

fn order() -> Message {
    let properties = [("region", Value::Int(7))].into_iter().collect();
    Message { properties, jms_type: Some("order".into()), ..message("orders", 1024) }
}

fn ack() -> Frame {
    let Message { id, destination, .. } = order();
    Frame::one_way(MessageAck {
        consumer_id: ConsumerId { connection: "ID:consumer".into(), session: 1, value: 1 },
        destination: Some(destination),
        first_message_id: Some(id.clone()),
        last_message_id: Some(id),
        ..MessageAck::default()
    })
}

/// The allocations of decoding a frame that is like the one before it.
fn decoding(format: Format, frame: Frame) -> u64 {
    let bytes = encode(format, &[frame.clone(), frame]);
    let mut decoder = Decoder::new(format);
    let (_, used) = decoder.decode(&bytes).unwrap().unwrap();
    measure(|| assert!(decoder.decode(&bytes[used..]).unwrap().is_some())).count_total
}

#[test]
fn a_message_allocates_itself_its_content_and_its_properties_and_an_ack_nothing() {
    for format in formats(1024) {
        assert_eq!((decoding(format, send(order())), decoding(format, ack())), (3, 0), "{format:?}");
    }
}

#[test]
fn a_declared_size_costs_nothing_until_its_bytes_come() {
    let mut decoder = Decoder::new(Format { max_frame_bytes: 100 << 20, ..Format::HANDSHAKE });
    let start = (90_i32 << 20).to_be_bytes();
    assert_eq!(measure(|| assert!(decoder.decode(&start).unwrap().is_none())).count_total, 0);
}

#[test]
fn encoding_allocates_nothing_once_warm() {
    let frame = send(order());
    for format in formats(1024) {
        let (mut encoder, mut output) = (Encoder::new(format), Output::new());
        let mut write = || {
            encoder.encode(&frame, &mut output).unwrap();
            output.advance(output.remaining());
        };
        write();
        assert_eq!(measure(write).count_total, 0, "{format:?}");
    }
}

#[test]
fn an_unused_codec_holds_no_memory() {
    let format = format(12, true, 16383, true);
    assert_eq!(measure(|| drop((Decoder::new(format), Encoder::new(format), Output::new()))).count_total, 0);
}

#[test]
fn ever_new_names_do_not_grow_a_decoder() {
    let format = format(12, true, 0, false);
    let mut decoder = Decoder::new(format);
    let held = measure(|| {
        for n in 0..2000 {
            decoder.decode(&encode(format, &[send(message(&format!("q{n}"), 0))])).unwrap();
        }
    });
    assert!(held.bytes_current < 10_000, "{held:?}");
}

#[test]
fn no_command_is_larger_than_a_dispatch() {
    assert!(size_of::<Command>() <= size_of::<MessageDispatch>() + size_of::<usize>());
}
