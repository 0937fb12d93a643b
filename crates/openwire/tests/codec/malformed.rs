//! What the decoder refuses, and in which words.

use towline_openwire::{Decoder, Format};

use crate::decode;
use crate::samples::format;

/// A loose command header.
const HEADER: &[u8] = &[0, 0, 0, 1, 0];

/// A session id in the loose encoding, from its presence flag on.
const SESSION: &[u8] = &[1, 121, 1, 0, 1, b'c', 0, 0, 0, 0, 0, 0, 0, 1];

fn frame(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as i32).to_be_bytes()[..], &body].concat()
}

#[track_caller]
fn check(format: Format, bytes: &[u8], expected: &str) {
    assert_eq!(decode(format, bytes).unwrap_err().to_string(), expected);
}

#[test]
fn a_bad_size_is_refused_from_the_prefix_alone() {
    check(Format::HANDSHAKE, &[0; 4], "the frame size 0 is not positive");
    check(Format::HANDSHAKE, &[0xFF; 4], "the frame size -1 is not positive");
    check(Format::HANDSHAKE, b"GET ", "a frame of 1195725856 bytes is over the limit of 65536");
}

#[test]
fn the_limit_before_login_can_be_lifted_to_the_formats() {
    let mut decoder = Decoder::new(Format { max_frame_bytes: 200, ..Format::HANDSHAKE });
    for (limit, largest) in [(Some(100), 100), (None, 200), (Some(250), 200)] {
        decoder.limit_frames(limit);
        assert_eq!(decoder.frame_bytes(&[0, 0, 0, largest]), Ok(Some(usize::from(largest) + 4)));
        assert!(decoder.decode(&[0, 0, 0, largest + 1]).is_err());
    }
}

#[test]
fn malformed_loose_frames() {
    let cases: &[(&[&[u8]], &str)] = &[
        (&[&[13]], "the type code 13 is unknown"),
        (&[&[60]], "the type code 60 is unknown"),
        (&[&[92]], "BrokerSubscriptionInfo does not exist in OpenWire version 11"),
        (&[&[100, 1, 0, 1, b'q']], "Queue is not a command"),
        (&[&[10, 0, 0]], "KeepAliveInfo.header: the frame ends too early"),
        (&[&[10], HEADER, &[7, 7]], "2 bytes are left over after KeepAliveInfo"),
        (&[&[1], b"ActiveMX"], "WireFormatInfo.magic: the magic is not \"ActiveMQ\""),
        (&[&[1], b"ActiveMQ", &[0, 0, 0, 1, 1, 127, 0, 0, 0]], "WireFormatInfo.properties: the frame ends too early"),
        (&[&[1], b"ActiveMQ", &[0, 0, 0, 1, 1], &[255; 4]], "WireFormatInfo.properties: the length -1 is negative"),
        (&[&[14], HEADER, &[1, 0, 9, b'a']], "ControlCommand.command: the frame ends too early"),
        (&[&[14], HEADER, &[1, 0, 2, b'a', 0xE9]], "ControlCommand.command: a string is not modified UTF-8"),
        (&[&[4], HEADER, &[0]], "SessionInfo.session_id: a required value is null"),
        (&[&[4], HEADER, &[1, 121, 0]], "SessionId.connection: a required value is null"),
        (&[&[4], HEADER, &[1, 100]], "SessionInfo.session_id: Queue does not belong here"),
        (&[&[4], HEADER, &[1, 200]], "SessionInfo.session_id: the type code 200 is unknown"),
        (&[&[32], HEADER, &[0; 4], &[1, 0]], "DataResponse.data: Null does not belong here"),
        (&[&[7], HEADER, &[1, 120, 1, 0, 0, 0, 8]], "TransactionInfo.operation: the value 8 has no meaning"),
        (&[&[33], HEADER, &[0; 4], &[1, 255, 255]], "DataArrayResponse.data: the length -1 is negative"),
        (&[&[33], HEADER, &[0; 4], &[1, 127, 255]], "DataArrayResponse.data: the frame ends too early"),
        (&[&[33], HEADER, &[0; 4], &[1, 0, 1, 0]], "DataArrayResponse.data: a required value is null"),
    ];
    for (parts, expected) in cases {
        check(format(11, false, 0, false), &frame(parts), expected);
    }
}

#[test]
fn malformed_tight_frames() {
    let cases: &[(&[&[u8]], &str)] = &[
        (&[&[10]], "KeepAliveInfo.header: the frame ends too early"),
        (&[&[10, 9, 0]], "KeepAliveInfo.header: the frame ends too early"),
        (&[&[10, 0x80, 255, 255]], "KeepAliveInfo.header: the length -1 is negative"),
        (&[&[10, 0], &[0; 4]], "KeepAliveInfo.header: the frame's bit stream ends too early"),
        (
            &[&[32, 1, 0b110], &[0; 8], &[23]],
            "DataResponse.data: the pre-marshalled form of a nested object is not supported",
        ),
    ];
    for (parts, expected) in cases {
        check(format(12, true, 0, false), &frame(parts), expected);
    }
}

#[test]
fn misused_cache_slots() {
    let format = format(12, false, 128, false);
    let outside = |slot| format!("SessionInfo.session_id: cache slot {slot} is outside the 128 that were agreed");
    check(format, &frame(&[&[4], HEADER, &[1, 0, 128], SESSION]), &outside(128));
    check(format, &frame(&[&[4], HEADER, &[0, 255, 255]]), &outside(-1));
    check(format, &frame(&[&[4], HEADER, &[0, 0, 5]]), "SessionInfo.session_id: a required value is null");

    let session_as_producer = [frame(&[&[4], HEADER, &[1, 0, 5], SESSION]), frame(&[&[6], HEADER, &[0, 0, 5]])];
    check(format, &session_as_producer.concat(), "ProducerInfo.producer_id: SessionId does not belong here");
}

#[test]
fn the_cache_is_bounded_in_bytes() {
    let format = format(12, false, 1024, false);
    let store =
        |slot: u16| frame(&[&[4], HEADER, &[1], &slot.to_be_bytes(), &[1, 121, 1, 255, 255], &[b'c'; 65535], &[0; 8]]);
    assert_eq!(decode(format, &store(0).repeat(129)).unwrap().len(), 129);
    let spread: Vec<_> = (0..129).map(store).collect();
    check(format, &spread.concat(), "SessionInfo.session_id: the cached values are over the limit of 8388608 bytes");
}

#[test]
fn nesting_is_bounded() {
    let format = format(12, false, 0, true);
    let responses = [&[32], HEADER, &[0; 4], &[1]].concat().repeat(10_000);
    check(format, &frame(&[&responses]), "DataResponse.data: objects nest more than 16 deep");

    let causes = [1, 0, 0, 0, 0].repeat(10_000);
    check(
        format,
        &frame(&[&[16], HEADER, &causes]),
        "ConnectionError.exception: a chain of exceptions is longer than 64",
    );
}

#[test]
fn the_arrays_of_a_frame_are_bounded_together() {
    let array = [&[33], HEADER, &[0; 4], &[1, 64, 0, 1]].concat();
    let expected = "DataArrayResponse.data: the frame has more than 32767 array elements and stack frames";
    check(format(12, false, 0, false), &frame(&[&array, &array]), expected);
}

/// Standard UTF-8 is taken too, but grows when it is converted.
#[test]
fn a_string_that_could_not_be_sent_on_is_refused() {
    let bytes = frame(&[&[14], HEADER, &[1], &60_000u16.to_be_bytes(), "🚢".repeat(15_000).as_bytes()]);
    let expected = "ControlCommand.command: a string of 90000 bytes is over the limit of 65535";
    check(format(12, false, 0, false), &bytes, expected);
}
