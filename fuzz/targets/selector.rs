//! Selectors, parsed and evaluated. No message may match both a selector and its negation.
//!
//! The input is a selector and, after a NUL, the text of the property `t`, which may serve as a pattern.

#![no_main]

use towline_fuzz::within_memory;
use towline_message::{Destination, Message, Value};
use towline_selector::Selector;

/// A selector may hold 100 regular expressions, each of 1 MiB when compiled.
const MAX_HEAP_BYTES: usize = 256 << 20;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let (text, property) = input.split_once('\0').unwrap_or((&input, "a_b%"));
    within_memory(MAX_HEAP_BYTES, || check(text, &message(property)));
});

fn check(text: &str, message: &Message) {
    let selector = match Selector::parse(text) {
        Ok(selector) => selector,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let is_match = selector.matches(message, 1);
    assert!(is_match || !text.trim_ascii().is_empty(), "a blank selector selects everything");
    // Wrapping may fail: it adds depth, and a prefix such as `convert_string_expressions:` must come first.
    let wrapped = |before: &str| Selector::parse(&format!("{before}({text})")).map(|it| it.matches(message, 1)).ok();
    assert!(wrapped("TRUE AND ").is_none_or(|same| same == is_match));
    assert!(!is_match || wrapped("NOT ") != Some(true));
}

fn message(text: &str) -> Message {
    let properties = [
        ("t", Value::String(text.into())),
        ("y", Value::Bool(true)),
        ("b", Value::Byte(i8::MIN)),
        ("s", Value::Short(-1)),
        ("i", Value::Int(i32::MIN)),
        ("l", Value::Long(i64::MIN)),
        ("f", Value::Float(f32::NAN)),
        ("d", Value::Double(2.5)),
        ("c", Value::Char(0xD800)),
        ("x", Value::Bytes(text.as_bytes().into())),
        ("v", Value::List([Value::Int(1), Value::String(text.into())].into_iter().collect())),
        ("n", Value::Null),
    ];
    Message {
        destination: Destination::queue("orders"),
        correlation_id: Some(text.into()),
        broker_path: vec!["east".into(), "west".into()],
        properties: properties.into_iter().collect(),
        ..Message::default()
    }
}
