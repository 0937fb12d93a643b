//! What the encoder refuses, and that it leaves no trace of it.

use towline_message::Message;
use towline_openwire::*;

use crate::samples::{format, seeded};
use crate::{drain, encode, message, send};

fn refused() -> Vec<(Frame, &'static str)> {
    let holding = |data| Command::from(DataResponse { correlation_id: 0, data: Some(DataStructure::command(data)) });
    let deep = (0..17).fold(Command::from(FlushCommand {}), |inner, _| holding(inner));
    let exception =
        (0..64).fold(Exception::default(), |cause, _| Exception { cause: Some(cause.into()), ..<_>::default() });
    let path = |name: &str, count| send(Message { broker_path: vec![name.into(); count], ..message("new", 0) });
    vec![
        (
            send(Message { user_id: Some("x".repeat(65536).into()), ..message("new", 100_000) }),
            "BytesMessage.user_id: a string of 65536 bytes is over the limit of 65535",
        ),
        (send(message("new", 1 << 20)), "BytesMessage.content: a frame of at least"),
        (path(&"x".repeat(60_000), 30_000), "BytesMessage.broker_path: a frame of at least 108"),
        (path("b", 32768), "BytesMessage.broker_path: the frame has more than 32767 array elements"),
        (Frame::one_way(deep), "DataResponse.data: objects nest more than 16 deep"),
        (Frame::one_way(holding(Null {}.into())), "DataResponse.data: Null does not belong here"),
        (
            Frame::one_way(ConnectionError { exception, connection_id: None }),
            "ConnectionError.exception: a chain of exceptions is longer than 64",
        ),
        (
            Frame::one_way(BrokerSubscriptionInfo::default()),
            "BrokerSubscriptionInfo does not exist in OpenWire version 11",
        ),
    ]
}

#[test]
fn a_refused_frame_changes_neither_the_output_nor_the_cache() {
    let refused = refused();
    for (tight, slots) in [(true, 3), (false, 16), (true, 1024), (false, 0)] {
        let format = format(11, tight, slots, true);
        let frames = seeded(format, 7);
        let (mut encoder, mut output) = (Encoder::new(format), Output::new());
        for (frame, (bad, expected)) in frames.iter().zip(refused.iter().cycle()) {
            let error = encoder.encode(bad, &mut output).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
            encoder.encode(frame, &mut output).unwrap();
        }
        assert!(drain(&mut output) == encode(format, &frames), "{format:?}");
    }
}

#[test]
fn both_sides_measure_a_frame_alike() {
    for tight in [false, true] {
        let frames = [send(message("q", 20_000))];
        let bytes = encode(format(12, tight, 0, false), &frames);
        for (max_frame_bytes, fits) in [(bytes.len() - 4, true), (bytes.len() - 5, false)] {
            let format = Format { max_frame_bytes, ..format(12, tight, 0, false) };
            assert_eq!(Encoder::new(format).encode(&frames[0], &mut Output::new()).is_ok(), fits);
            assert_eq!(Decoder::new(format).decode(&bytes).is_ok(), fits);
        }
    }
}

#[test]
fn a_bit_stream_has_a_limit_of_its_own() {
    let data = vec![DataStructure::command(ConsumerInfo::default()); 20_000];
    let frame = Frame::one_way(DataArrayResponse { correlation_id: 0, data });
    let error = Encoder::new(format(12, true, 0, false)).encode(&frame, &mut Output::new()).unwrap_err();
    assert_eq!(error.cause(), &EncodeCause::TooManyBits);
}
