//! The bytes of each form.

use towline_hessian::{Decoder, Value};

use crate::{list, random_value, read, write};

#[test]
fn values_take_the_form_that_java_gives_them() {
    let ints = |items| Value::List { class: Some("[int".into()), items };
    let point = |x| Value::object("a.P", [("x", Value::Int(x))]);
    let forms: [(Value, &[u8]); _] = [
        (Value::Int(-16), b"\x80"),
        (Value::Int(47), b"\xbf"),
        (Value::Int(48), b"\xc8\x30"),
        (Value::Int(-2048), b"\xc0\x00"),
        (Value::Int(262_143), b"\xd7\xff\xff"),
        (Value::Int(-262_145), b"I\xff\xfb\xff\xff"),
        (Value::Long(-8), b"\xd8"),
        (Value::Long(16), b"\xf8\x10"),
        (Value::Long(-262_144), b"\x38\x00\x00"),
        (Value::Long(262_144), b"\x59\x00\x04\x00\x00"),
        (Value::Long(1 << 31), b"L\0\0\0\0\x80\0\0\0"),
        (Value::Double(0.0), b"\x5b"),
        (Value::Double(1.0), b"\x5c"),
        (Value::Double(-128.0), b"\x5d\x80"),
        (Value::Double(128.0), b"\x5e\x00\x80"),
        (Value::Double(12.25), b"\x5f\x00\x00\x2f\xda"),
        (Value::Double(-0.0), b"D\x80\0\0\0\0\0\0\0"),
        (Value::Date(120_000), b"\x4b\0\0\0\x02"),
        (Value::Date(-1), b"\x4a\xff\xff\xff\xff\xff\xff\xff\xff"),
        ("é😀".into(), b"\x03\xc3\xa9\xed\xa0\xbd\xed\xb8\x80"),
        (Value::Binary(vec![1, 2]), b"\x22\x01\x02"),
        (list(vec![Value::Null; 8]), b"\x58\x98NNNNNNNN"),
        (list([ints(vec![]), ints(vec![Value::Int(0)])]), b"\x7a\x70\x04[int\x71\x90\x90"),
        (Value::Map { class: None, entries: vec![("a".into(), Value::Bool(true))] }, b"H\x01aTZ"),
        (list([point(1), point(2)]), b"\x7aC\x03a.P\x91\x01x\x60\x91\x60\x92"),
    ];
    for (value, bytes) in forms {
        assert_eq!(write(&value), bytes, "{value:?}");
        assert_eq!(read(bytes), value);
    }
}

#[test]
fn a_long_string_is_not_cut_within_a_pair_of_surrogates() {
    let text = Value::String("x".repeat(0x7fff) + "😀");
    let bytes = write(&text);
    assert_eq!((&bytes[..3], bytes[3 + 0x7fff]), (&b"R\x7f\xff"[..], 2));
    assert_eq!(read(&bytes), text);
}

#[test]
fn forms_that_are_only_read() {
    assert_eq!(read(b"\x57\x90Z"), list([Value::Int(0)]));
    assert_eq!(read(b"A\x00\x01\x07\x21\x08"), Value::Binary(vec![7, 8]));
    assert_eq!(read(b"R\x00\x01\xed\xa0\xbd\x01\xed\xb8\x80"), "😀".into());
    assert_eq!(read(b"\x02\xed\xa0\xbd!").as_str().unwrap().trim_start_matches('\u{fffd}'), "!");
    let float =
        Value::object("com.alibaba.com.caucho.hessian.io.FloatHandle", [("_value", Value::Double(0.1_f32.into()))]);
    assert_eq!(read(&write(&float)), Value::Double(0.1));
    // The compact mode of hessian-lite 4.
    assert_eq!(read(b"C\x13java.time.LocalDate\x90\x60\xe1").to_text().unwrap(), "1970-01-02");
    let both = b"C\x17java.time.LocalDateTime\x92\x04date\x04time\x60\xe1\xe1";
    assert_eq!(read(both).to_text().unwrap(), "1970-01-02T00:00:00.000000001");
}

#[test]
fn the_values_of_a_stream_share_its_tables() {
    // A list with an object in it, another object, and then references to the first object and to the list.
    let mut decoder = Decoder::new(b"\x71\x02[aC\x03a.P\x91\x01x\x60\x91\x60\x92\x51\x91\x51\x90\x70\x90\x51\x93");
    let point = |x| Value::object("a.P", [("x", Value::Int(x))]);
    let array = |items| Value::List { class: Some("[a".into()), items };
    decoder.skip().unwrap();
    let rest: Vec<_> = (0..5).map(|_| decoder.value().unwrap()).collect();
    assert_eq!(rest, [point(2), point(1), array(vec![point(1)]), array(vec![]), array(vec![])]);
}

#[test]
fn any_value_comes_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let value = random_value(&mut random, 3);
        assert_eq!(read(&write(&value)), value);
    }
}
