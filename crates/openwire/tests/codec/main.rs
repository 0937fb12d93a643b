//! The codec, through its public API.

mod cache;
mod costs;
mod handshake;
mod java;
mod malformed;
mod output;
mod refusals;
mod round_trips;
mod samples;

use std::sync::Arc;

use bytes::Buf;
use proptest::test_runner::{Config, RngSeed};
use towline_message::{Body, BodyKind, Destination, Message, MessageId, ProducerId};
use towline_openwire::{DecodeError, Decoder, Encoder, Envelope, Format, Frame, Output};

fn seeded_cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn drain(output: &mut Output) -> Vec<u8> {
    output.copy_to_bytes(output.remaining()).into()
}

fn encode(format: Format, frames: &[Frame]) -> Vec<u8> {
    let (mut encoder, mut output) = (Encoder::new(format), Output::new());
    frames.iter().for_each(|frame| encoder.encode(frame, &mut output).unwrap());
    drain(&mut output)
}

/// The whole frames at the start of the bytes.
fn decode(format: Format, mut bytes: &[u8]) -> Result<Vec<Frame>, DecodeError> {
    let (mut decoder, mut frames) = (Decoder::new(format), Vec::new());
    while let Some((frame, used)) = decoder.decode(bytes)? {
        frames.push(frame);
        bytes = &bytes[used..];
    }
    Ok(frames)
}

#[track_caller]
fn assert_decodes(format: Format, bytes: &[u8], expected: &[Frame]) {
    let frames = decode(format, bytes).unwrap_or_else(|error| panic!("{error} in {format:?}"));
    assert_eq!(frames.len(), expected.len(), "{format:?}");
    for (frame, expected) in frames.iter().zip(expected) {
        assert_eq!(frame, expected, "{format:?}");
        // Equality passes over the text of a message id.
        assert_eq!(format!("{frame:?}"), format!("{expected:?}"), "{format:?}");
    }
}

fn message(queue: &str, content_bytes: usize) -> Message {
    let producer = ProducerId { connection: "ID:host-41235-1790000000000-1:1".into(), session: 1, value: 2 };
    let content = Some((0..content_bytes).map(|n| (n % 251) as u8).collect());
    Message {
        id: MessageId { producer, sequence: 3, text: None },
        destination: Destination::queue(queue),
        body: Body { kind: BodyKind::Bytes, compressed: false, content },
        ..Message::default()
    }
}

fn send(message: Message) -> Frame {
    Frame::one_way(Envelope::new(Arc::new(message)))
}
