//! STOMP frames. How the bytes are split must not matter, and headers that are written must read back the same.
//!
//! The first byte chooses the version and the limits, and the second how many bytes arrive at a time.

#![no_main]

use towline_fuzz::within_memory;
use towline_stomp::{DecodeError, Decoder, END_OF_FRAME, Frame, Head, Limits, Reply, Version};

const SMALL: Limits = Limits { frame_bytes: 100, headers: 3, header_bytes: 24 };
const UNLIMITED: Limits = Limits { frame_bytes: usize::MAX, headers: usize::MAX, header_bytes: usize::MAX };

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let &[choice, step, ref stream @ ..] = input else { return };
    let version = Version::ALL[usize::from(choice & 0x0F) % Version::ALL.len()];
    let decoder = Decoder::new(version, if choice & 0x80 == 0 { Limits::default() } else { SMALL });
    within_memory((64 << 10) + 256 * input.len(), || {
        let at_once = read(decoder.clone(), stream, usize::MAX);
        assert_eq!(read(decoder, stream, usize::from(step) + 1), at_once);
        at_once.iter().flatten().for_each(|frame| check_headers(frame, version));
    });
});

/// The frames, and then any error, when the stream arrives `step` bytes at a time.
fn read(mut decoder: Decoder, stream: &[u8], step: usize) -> Vec<Result<Frame<'_>, DecodeError>> {
    let (mut outcomes, mut taken, mut arrived) = (Vec::new(), 0, 0);
    while arrived < stream.len() {
        arrived += step.min(stream.len() - arrived);
        let mut unread = &stream[taken..arrived];
        while let Some(outcome) = decoder.decode(&mut unread).transpose() {
            if outcomes.push_mut(outcome).is_err() {
                return outcomes;
            }
        }
        taken = arrived - unread.len();
    }
    outcomes
}

fn check_headers(frame: &Frame, version: Version) {
    let mut written = Vec::new();
    let mut head = Head::new(Reply::Message, version, |bytes| written.extend_from_slice(bytes));
    frame.headers.iter().for_each(|(name, value)| head.header(name, value));
    head.end();
    // The decoder knows only a client's commands. This one heeds no `content-length`.
    let written = [b"ACK", written.strip_prefix(b"MESSAGE").expect("the command"), END_OF_FRAME].concat();

    let [Ok(again)] = &read(Decoder::new(version, UNLIMITED), &written, usize::MAX)[..] else {
        panic!("{frame:?} was not written as one frame");
    };
    assert!(again.body.is_empty() && again.headers.len() <= frame.headers.len(), "text broke out of {frame:?}");
    // Version 1.0 has too few escapes, and no version has one for NUL.
    if version > Version::V1_0 && !frame.headers.iter().any(|(name, value)| name.contains('\0') || value.contains('\0'))
    {
        assert_eq!(again.headers, frame.headers);
    }
}
