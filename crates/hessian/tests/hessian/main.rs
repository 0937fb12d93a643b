//! The codec on its own. The tests of `towline-dubbo` put the same kinds of values through real Java.

mod limits;
mod mapping;
mod wire;

use towline_hessian::{Decoder, Encoder, Value};

fn write(value: &Value) -> Vec<u8> {
    let mut encoder = Encoder::new();
    encoder.value(value);
    encoder.into_bytes()
}

fn read(bytes: &[u8]) -> Value {
    let mut decoder = Decoder::new(bytes);
    let value = decoder.value().unwrap();
    assert!(decoder.is_at_end());
    value
}

fn list(items: impl IntoIterator<Item = Value>) -> Value {
    Value::List { class: None, items: items.into_iter().collect() }
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    let number = random.i64(..) >> random.u32(..64);
    let class = random.bool().then(|| format!("a.Class{}", random.u8(..20)));
    let parts = 0..random.usize(..10);
    match random.u8(..if depth == 0 { 8 } else { 11 }) {
        0 => Value::Null,
        1 => Value::Bool(random.bool()),
        2 => Value::Int(number as i32),
        3 => Value::Long(number),
        4 => Value::Double(number as f64 / [1.0, 1000.0, 3.0][random.usize(..3)]),
        5 => Value::Date(number),
        6 => Value::String(parts.map(|_| if random.bool() { random.char(..) } else { 'a' }).collect()),
        7 => Value::Binary(parts.map(|_| random.u8(..)).collect()),
        8 => Value::List { class, items: parts.map(|_| random_value(random, depth - 1)).collect() },
        9 => {
            let entries = parts.map(|_| (random_value(random, 0), random_value(random, depth - 1))).collect();
            Value::Map { class, entries }
        }
        _ => {
            let fields = parts.map(|index| (format!("f{index}"), random_value(random, depth - 1))).collect();
            Value::Object { class: class.unwrap_or_default(), fields }
        }
    }
}
