//! Hessian streams, read as dynamic values, through serde and by skipping. What is read must be written, and read back
//! the same.

#![no_main]

use towline_fuzz::within_memory;
use towline_hessian::{Decoder, Encoder, Value};

/// References may expand a stream to 32 MiB of values, which the check holds twice and writes out twice.
const MAX_HEAP_BYTES: usize = 512 << 20;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    within_memory(MAX_HEAP_BYTES, || {
        let values = read_all(input, Decoder::value);
        assert!(read_all(input, Decoder::skip).len() >= values.len(), "what can be read can be skipped");
        read_all(input, Decoder::decode::<serde_json::Value>);
        values.iter().for_each(check_text);

        // Values are compared as bytes, since a NaN equals nothing.
        let written = write_all(&values);
        assert!(write_all(&read_all(&written, Decoder::value)) == written, "{values:?}");
    });
});

/// The values up to the end of the stream, or its first fault.
fn read_all<'a, T, E>(stream: &'a [u8], read: impl Fn(&mut Decoder<'a>) -> Result<T, E>) -> Vec<T> {
    let mut decoder = Decoder::new(stream);
    std::iter::from_fn(|| read(&mut decoder).ok()).collect()
}

fn write_all(values: &[Value]) -> Vec<u8> {
    let mut encoder = Encoder::new();
    values.iter().for_each(|value| encoder.value(value));
    encoder.into_bytes()
}

/// A string is tried as the text of each class that has one. What is made of it must keep its meaning through text.
fn check_text(value: &Value) {
    const CLASSES: [&str; 6] = [
        "java.math.BigDecimal",
        "java.math.BigInteger",
        "java.time.Duration",
        "java.time.Instant",
        "java.time.ZonedDateTime",
        "java.util.UUID",
    ];
    let Some(text) = value.to_text() else { return };
    for class in CLASSES {
        let parse = |text: &str| Value::from_text(class, text).expect("the class has a text form").ok();
        if let Some(object) = parse(&text) {
            assert_eq!(object.to_text().and_then(|text| parse(&text)), Some(object), "{text:?}");
        }
    }
}
