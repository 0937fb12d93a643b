use std::io::IoSlice;

use bytes::Buf;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use towline_message::{Message, Properties};
use towline_openwire::{Encoder, Output};

use crate::samples::format;
use crate::{assert_decodes, drain, message, seeded_cases, send};

/// Takes what a vectored write of so many bytes would.
fn write(output: &mut Output, slots: usize, bytes: usize) -> Vec<u8> {
    let mut slices = vec![IoSlice::new(&[]); slots];
    let filled = output.chunks_vectored(&mut slices);
    assert!(slices[..filled].iter().all(|slice| !slice.is_empty()));
    assert_eq!(&*slices[0], output.chunk());
    let written: Vec<u8> = slices[..filled].iter().flat_map(|slice| slice.iter().copied()).take(bytes).collect();
    output.advance(written.len());
    written
}

#[test]
fn small_frames_are_joined_and_large_contents_shared() {
    let (mut encoder, mut output) = (Encoder::new(format(12, true, 0, false)), Output::new());
    let large = message("q", 100_000);
    let content = large.body.content.clone().unwrap();
    for message in [message("q", 1000), message("q", 1000), large, message("q", 1000)] {
        encoder.encode(&send(message), &mut output).unwrap();
    }
    let mut slices = [IoSlice::new(&[]); 8];
    assert_eq!(output.chunks_vectored(&mut slices), 3);
    assert!(std::ptr::eq(&*slices[1], &*content));
}

#[test]
fn an_output_that_never_empties_does_not_grow() {
    let (mut encoder, mut output) = (Encoder::new(format(12, true, 0, false)), Output::new());
    let frame = send(message("q", 1000));
    let held = allocation_counter::measure(|| {
        for _ in 0..1000 {
            encoder.encode(&frame, &mut output).unwrap();
            output.advance(output.remaining() - 1);
        }
    });
    assert!(held.bytes_current < 8000, "{held:?}");

    output.advance(1);
    assert!(allocation_counter::measure(|| output.shrink_to(0)).bytes_current < -1000);
}

proptest! {
    #![proptest_config(seeded_cases(48))]

    #[test]
    fn frames_and_partial_writes_interleave(
        tight: bool,
        steps in vec((select(&[0, 100, 20_000][..]), select(&[0, 20_000][..]), 1..5usize, 0..30_000usize), 1..8),
    ) {
        let format = format(12, tight, 16, false);
        let (mut encoder, mut output) = (Encoder::new(format), Output::new());
        let (mut frames, mut written) = (Vec::new(), Vec::new());
        for (content, properties, slots, bytes) in steps {
            let properties = Properties::from_encoded(Some(vec![7; properties].into()));
            let frame = send(Message { properties, ..message("q", content) });
            encoder.encode(&frame, &mut output).unwrap();
            frames.push(frame);
            written.extend(write(&mut output, slots, bytes));
        }
        written.extend(drain(&mut output));
        prop_assert!(output.is_empty());
        assert_decodes(format, &written, &frames);
    }
}
