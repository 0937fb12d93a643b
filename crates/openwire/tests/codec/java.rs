//! Against frames that ActiveMQ 5.17's own marshallers wrote.
//!
//! For each `v*.bin`, the samples were copied into Java's command objects by field name, and marshalled.

use towline_openwire::{Command, Format};

use crate::samples::{format, seeded};
use crate::{assert_decodes, decode, encode};

/// Each version, and each mix of encoding, cache and stack traces.
const FORMATS: [(u8, bool, bool, bool); 15] = [
    (1, true, true, true),
    (2, false, false, false),
    (3, true, false, true),
    (4, false, true, false),
    (5, true, false, false),
    (6, false, true, true),
    (7, true, true, false),
    (8, false, false, true),
    (9, true, false, true),
    (10, false, false, false),
    (11, true, false, true),
    (12, true, true, true),
    (12, true, false, false),
    (12, false, true, false),
    (12, false, false, true),
];

pub(crate) fn golden(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/golden/{name}.bin", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn streams() -> impl Iterator<Item = (Format, u64, Vec<u8>)> {
    FORMATS.into_iter().map(|(version, tight, cached, traces)| {
        let encoding = if tight { "tight" } else { "loose" };
        let (cache, trace) = (if cached { "-cached" } else { "" }, if traces { "-traces" } else { "" });
        let bytes = golden(&format!("v{version:02}-{encoding}{cache}{trace}"));
        let seed = u64::from(version) * 2 + u64::from(tight);
        (format(version, tight, if cached { 1024 } else { 0 }, traces), seed, bytes)
    })
}

#[test]
fn we_read_what_java_writes() {
    for (format, seed, bytes) in streams() {
        assert_decodes(format, &bytes, &seeded(format, seed));
    }
}

/// With the cache, each sender chooses its own slots.
#[test]
fn without_the_cache_we_write_the_same_bytes() {
    for (format, seed, bytes) in streams().filter(|(format, ..)| format.cache_slots == 0) {
        assert!(encode(format, &seeded(format, seed)) == bytes, "{format:?}");
    }
}

/// Java opened a producer, refused to send a message that was too large, and sent a small one. That one finds its null
/// transaction in a slot that only the refused message had filled.
#[test]
fn a_slot_that_java_never_sent_holds_null() {
    let frames = decode(format(12, true, 1024, true), &golden("after-oversized")).unwrap();
    let Command::Message(envelope) = &frames[1].command else { panic!("{frames:?}") };
    assert_eq!((&envelope.transaction_id, envelope.message.id.to_string().as_str()), (&None, "c:1:2:3"));
}
