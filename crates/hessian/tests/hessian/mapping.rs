//! Rust's types through serde.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use towline_hessian::{Decoder, Encoder, Value};

use crate::{list, read, write};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "a.Node")]
struct Node {
    #[serde(skip_serializing_if = "Option::is_none")]
    color: Option<Color>,
    children: Vec<Node>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "a.Color")]
enum Color {
    Red,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "a.Shape")]
enum Shape {
    #[serde(rename = "a.Circle")]
    Circle { radius: i32 },
    #[serde(rename = "a.Node")]
    Tree(Node),
    #[serde(rename = "a.Dot")]
    Dot,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Plain {
    Unit,
    Newtype(i32),
    Tuple(i32, bool),
    Struct { a: i32 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "java.math.BigDecimal")]
struct Decimal<T>(T);

/// Gives its Java type, and what it is on the wire.
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) -> (Option<&'static str>, Value) {
    let mut encoder = Encoder::new();
    let java_type = encoder.encode(&value).unwrap();
    assert_eq!(Decoder::new(encoder.as_bytes()).decode::<T>().unwrap(), value);
    let dynamic = read(encoder.as_bytes());
    assert_eq!(write(&dynamic), encoder.as_bytes());
    (java_type, dynamic)
}

fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    Decoder::new(&write(value)).decode().map_err(|error| error.to_string())
}

#[test]
fn each_value_tells_its_java_type() {
    assert_eq!(round_trip(255_u8), (Some("short"), Value::Int(255)));
    assert_eq!(round_trip(Some(1_u32)), (Some("java.lang.Long"), Value::Long(1)));
    assert_eq!(round_trip(None::<i32>), (None, Value::Null));
    assert_eq!(round_trip(u128::MAX >> 1).0, Some("java.math.BigInteger"));
    assert_eq!(round_trip((1, true)).0, Some("java.util.List"));
    assert_eq!(round_trip(BTreeMap::from([(1, 'a')])).0, Some("java.util.Map"));
    assert_eq!(round_trip(Decimal(None::<i32>)), (Some("java.math.BigDecimal"), Value::Null));
    assert_eq!(round_trip(Decimal(1.5)).1.to_text().unwrap(), "1.5");
}

#[test]
fn a_class_is_defined_before_those_within_it_and_only_once() {
    let leaf = |color| Node { color, children: Vec::new() };
    let (java_type, value) = round_trip(Node { color: None, children: vec![leaf(Some(Color::Red)), leaf(None)] });
    let node = |color, children| Value::object("a.Node", [("color", color), ("children", children)]);
    let red = Value::object("a.Color", [("name", "Red".into())]);
    assert_eq!(java_type, Some("a.Node"));
    assert_eq!(value, node(Value::Null, list([node(red, list([])), node(Value::Null, list([]))])));
}

#[test]
fn variants_are_subclasses_or_tagged() {
    let circle = Value::object("a.Circle", [("radius", Value::Int(1))]);
    assert_eq!(round_trip(Shape::Circle { radius: 1 }), (Some("a.Shape"), circle));
    round_trip(vec![Shape::Dot, Shape::Tree(Node { color: None, children: Vec::new() }), Shape::Dot]);
    round_trip(vec![Plain::Newtype(1), Plain::Tuple(1, true), Plain::Struct { a: 1 }, Plain::Unit]);
}

#[test]
fn a_value_is_read_as_what_is_asked_for() {
    assert_eq!(decode(&Value::Date(1500)), Ok(1500));
    assert_eq!(decode(&Value::Date(1500)), Ok("1970-01-01T00:00:01.5Z".to_owned()));
    assert_eq!(decode(&Value::Binary(vec![1, 255])), Ok(vec![1_u8, 255]));
    assert_eq!(decode(&Value::object("a.Color", [("name", "Red".into())])), Ok("Red".to_owned()));
    let hiding = Value::object("a.Child", [("id", Value::Int(1)), ("id", Value::Null)]);
    assert_eq!(decode(&hiding), Ok(serde_json::json!({"id": 1})));
}

#[test]
fn errors_say_what_and_where() {
    let node = Value::object("a.Node", [("children", list([Value::Null]))]);
    assert_eq!(decode::<Node>(&node).unwrap_err(), "expected struct Node, found null, at .children[0]");
    assert_eq!(decode::<(i32,)>(&list(vec![Value::Int(1); 2])).unwrap_err(), "expected 1 items, found more");

    #[derive(Serialize)]
    #[serde(rename = "a.Node")]
    struct Impostor {
        other: i32,
    }
    let both = (Node { color: None, children: Vec::new() }, Impostor { other: 1 });
    for (result, message) in [
        (Encoder::new().encode(&both), "two structs with different fields are both named a.Node, at [1]"),
        (Encoder::new().encode(&u64::MAX), "18446744073709551615 does not fit a long"),
        (Encoder::new().encode(&'😀'), "'😀' does not fit a char; use a string"),
        (Encoder::new().encode(&Decimal("1e")), "expected a java.math.BigDecimal such as -12.50, found \"1e\""),
    ] {
        assert_eq!(result.unwrap_err().to_string(), message);
    }
}

#[test]
fn dates_keep_all_of_their_text() {
    for (class, text) in [
        ("java.util.Date", "9999-12-31T23:59:59.999Z"),
        ("java.time.Instant", "-009999-01-01T00:00:00.000000001Z"),
        ("java.time.OffsetDateTime", "2024-02-29T08:30:00+00:00"),
        ("java.time.OffsetDateTime", "2024-02-29T08:30:00-00:30"),
        ("java.time.ZonedDateTime", "1900-01-01T00:00:00+08:05:43[Asia/Shanghai]"),
    ] {
        assert_eq!(decode::<String>(&Value::from_text(class, text).unwrap().unwrap()).unwrap(), text);
    }
    assert_eq!(
        Value::from_text("java.util.Date", "9999-12-31T23:59:59+08:00"),
        Some(Ok(Value::Date(253_402_271_999_000)))
    );
}

#[test]
fn a_date_that_would_lose_a_part_is_refused() {
    for (class, text) in [
        ("java.time.LocalDate", "2024-02-29T23:30:00"),
        ("java.time.LocalTime", "08:30:00+08:00"),
        ("java.time.LocalTime", "2024-02-29T08:30:00"),
        ("java.time.LocalDateTime", "2024-02-29T08:30:00+08:00"),
        ("java.time.LocalDateTime", "2024-02-29T08:30:00[Asia/Shanghai]"),
        ("java.time.OffsetDateTime", "2024-02-29T08:30:00+19:00"),
    ] {
        assert!(Value::from_text(class, text).unwrap().unwrap_err().to_string().contains("such as"), "{text}");
    }
}
