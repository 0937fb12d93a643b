//! Bad and hostile input.

use serde::Deserialize;
use serde::de::IgnoredAny;
use towline_hessian::{Decoder, MAX_DEPTH, Value};

use crate::{list, random_value, read, write};

/// The error, which is the same with serde and without.
fn error(bytes: &[u8]) -> String {
    let message = Decoder::new(bytes).value().unwrap_err().to_string();
    assert!(Decoder::new(bytes).decode::<serde_json::Value>().unwrap_err().to_string().starts_with(&message));
    message
}

#[test]
fn a_cycle_is_cut_with_null() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Throwable {
        cause: Option<Box<Throwable>>,
    }
    // Two exceptions that caused each other, and then the second one again.
    let mut decoder = Decoder::new(b"C\x03a.E\x91\x05cause\x60\x60\x51\x90\x51\x91");
    let pair = || Throwable { cause: Some(Box::new(Throwable { cause: None })) };
    assert_eq!(decoder.decode_with_class().unwrap(), (Some("a.E".into()), pair()));
    assert_eq!(decoder.decode::<Throwable>().unwrap(), pair());
    assert_eq!(read(b"\x79\x51\x90"), list([Value::Null]));
}

#[test]
fn references_cannot_blow_the_data_up() {
    // Each list holds the one before it twice.
    let mut doubling = b"\x57\x78".to_vec();
    (1..45).for_each(|before| doubling.extend([0x7a, 0x51, 0x90 + before, 0x51, 0x90 + before]));
    doubling.push(b'Z');
    assert!(error(&doubling).contains("64 times as large"));
    Decoder::new(&doubling).decode::<IgnoredAny>().unwrap();

    // One byte repeats a name of 30,000.
    let long_names = write(&list(vec![Value::object("a.B", [("x".repeat(30_000).as_str(), Value::Null)]); 2000]));
    assert!(error(&long_names).contains("64 times as large"));
}

#[test]
fn usual_data_is_within_the_allowance() {
    let constant = write(&Value::object("com.example.orders.model.OrderStatus", [("name", "AWAITING_PAYMENT".into())]));
    let references = b"\x51\x91".repeat(500_000);
    let bytes = [&b"\x57"[..], &constant, &references, b"Z"].concat();
    assert_eq!(Decoder::new(&bytes).decode::<Vec<&str>>().unwrap().len(), 500_001);
}

#[test]
fn depth_is_bounded() {
    let nested = |depth| [b"\x79".repeat(depth), b"N".to_vec()].concat();
    read(&nested(MAX_DEPTH));
    assert_eq!(error(&nested(1_000_000)), "values nest more than 128 deep");
    assert!(Decoder::new(&nested(1_000_000)).skip().is_err());
    assert_eq!(read(&[b"C\x00\x90".repeat(100_000), b"N".to_vec()].concat()), Value::Null);
}

#[test]
fn malformed_data_is_named() {
    for (bytes, words) in [
        (&b""[..], "ends in the middle"),
        (b"\x58I\x7f\xff\xff\xff", "ends in the middle"),
        (b"C\x00I\x7f\xff\xff\xff", "ends in the middle"),
        (b"\x58\x8f", "is -1"),
        (b"\x51\x90", "value 0, which has not been defined"),
        (b"\x60", "class 0"),
        (b"\x70\x90", "type 0"),
        (b"\x01\xf0", "where a character should start"),
        (b"Z", "0x5a where a value should start"),
    ] {
        assert!(error(bytes).contains(words), "{bytes:?}");
    }
}

#[test]
fn damaged_data_never_panics() {
    let mut random = fastrand::Rng::with_seed(2);
    let library = [
        ("java.math.BigInteger", "-123456789012345678901"),
        ("java.time.ZonedDateTime", "2024-02-29T08:30:00+08:00[Asia/Shanghai]"),
        ("java.time.Instant", "2024-02-29T08:30:00.5Z"),
        ("java.time.Duration", "PT1.5S"),
    ];
    let library = library.map(|(class, text)| Value::from_text(class, text).unwrap().unwrap());
    let mut failures = 0;
    for round in 0..20_000 {
        let mut bytes = write(&list([library[round % 4].clone(), random_value(&mut random, 2)]));
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = [random.u8(..), 0x51, 0x90, b'L'][random.usize(..4)];
        }
        let is_readable = Decoder::new(&bytes).value().is_ok();
        assert!(!is_readable || Decoder::new(&bytes).skip().is_ok());
        failures += usize::from(Decoder::new(&bytes).decode::<serde_json::Value>().is_err());
    }
    assert!((1..20_000).contains(&failures));
}
